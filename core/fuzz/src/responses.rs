//! Whatever a server says, nothing panics and no call waits for ever.

use tickgate::bindings::follow::{Attempt, Costs, Journal, Pacer, Poll, Reading, Settings};
use tickgate::{Cost, Key, KeyedLimiter, Policy, TableOptions, Timestamp};

const SECOND: u64 = 1_000_000_000;
const WALL: u64 = 1_800_000_000 * SECOND;
const LONGEST_WAIT: u64 = 35 * 86_400 * SECOND;
const MAX_WAIT: u64 = 5 * SECOND;

/// `text` is responses with blank lines between them. Each is a status, and then its headers.
pub fn follow(text: &str) {
    let settings =
        Settings { has_policy: false, retries: 3, max_wait: MAX_WAIT, is_isolated: false, seed: 0 };
    let (mut pacer, key, mut now) = (Pacer::new(settings), Key::from("host"), WALL);
    for (ticket, response) in (1..8).zip(text.split("\n\n")) {
        let Some(status) = response.lines().next().and_then(|line| line.parse().ok()) else { return };
        let reading = Reading::new(status, response.lines().filter_map(|line| line.split_once(':')), now, 0);
        let resets = reading.quotas.iter().filter_map(|quota| Some(quota.reset?.nanos));
        assert!(resets.chain(reading.retry_after).all(|wait| wait <= LONGEST_WAIT));
        correct(&reading);

        now = send(&mut pacer, key, ticket, now) + SECOND / 50;
        let attempt = Attempt { retries: 0, method: "GET", is_replayable: true, deadline: u64::MAX };
        let landing = pacer.land(key, ticket, &reading, attempt, now);
        assert!(landing.block <= MAX_WAIT && landing.retry_at.is_none_or(|at| at <= now + MAX_WAIT + SECOND));
    }
    send(&mut pacer, key, 8, now);
}

/// Returns when the call left.
fn send(pacer: &mut Pacer, key: Key, ticket: u64, start: u64) -> u64 {
    let stated = [("tokens", 500)];
    let cost = Cost::Named(&stated[..ticket as usize % 2]);
    let mut now = start;
    pacer.join(key, ticket, Costs::new(None, cost).unwrap(), now);
    while let Poll::Sleep(until) = pacer.poll(key, ticket, now) {
        assert!(now < until && until <= start + MAX_WAIT + SECOND);
        now = until;
    }
    assert!(pacer.depart(key, ticket, now));
    now
}

fn correct(reading: &Reading) {
    let policy: Policy = "100/min; 9000 tokens/min".parse().unwrap();
    let limiter = KeyedLimiter::new(&policy, TableOptions::new().max_keys(4).seed(0)).unwrap();
    let peeked = limiter.peek("", Cost::InOrder(&[0, 0]), Timestamp::ZERO).unwrap();
    let correction = Journal::default().correct(&policy, "".into(), (&peeked, 0), reading, None);
    assert!(correction.block <= LONGEST_WAIT);
    assert!(matches!(correction.charge.as_slice(), [0..=100, 0..=9_000]));
}
