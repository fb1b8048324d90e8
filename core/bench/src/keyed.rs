//! Many keys, called in random order, with each library's default constructor and clock.

use std::hash::Hash;
use std::hint::black_box;

use governor::RateLimiter;
use tickgate::{Key, SyncKeyedLimiter, TableOptions};

use crate::setup::{ADMIT, Case, DENY, address_key, long_key, number_key, traffic};
use crate::timing::{cell, header, race, share};

pub fn run() {
    header(&[
        "Keys",
        "Verdict",
        "governor",
        "`allow`",
        "`check`",
        "governor, two threads",
        "`allow`, two threads",
    ]);
    for (keys, count) in [(1_000, "1,000"), (100_000, "100,000"), (1_000_000, "1,000,000")] {
        for case in [ADMIT, DENY] {
            row(&format!("{count} `u64`"), case, keys, number_key, |&key| key.into());
            row(&format!("{count} IPv4 text"), case, keys, address_key, |key| key.into());
        }
    }
    row("100,000 of 36 bytes", ADMIT, 100_000, long_key, |key| key.into());
}

fn row<K: Clone + Eq + Hash + Send + Sync>(
    name: &str,
    case: Case,
    keys: usize,
    make: fn(usize) -> K,
    borrow: impl Fn(&K) -> Key + Sync,
) {
    let (peer, traffic) = (RateLimiter::keyed(case.quota()), traffic(keys, make));
    let own = SyncKeyedLimiter::new(case.policy(), TableOptions::new()).unwrap();
    let by_peer = |key: &K| peer.check_key(key).is_ok();
    let by_allow = |key: &K| own.allow(borrow(key), 1) == Ok(true);
    let by_check = |key: &K| black_box(&own.check(borrow(key), 1)).is_ok_and(|decision| decision.allowed);
    assert!((0..keys).map(make).all(|key| by_peer(&key) && by_allow(&key)));
    let [peer, allow, check, peer_two, allow_two] = race(
        traffic.len(),
        case.admit,
        [
            &mut |_| traffic.iter().filter(|key| by_peer(key)).count(),
            &mut |_| traffic.iter().filter(|key| by_allow(key)).count(),
            &mut |_| traffic.iter().filter(|key| by_check(key)).count(),
            &mut |_| share(2, &traffic, by_peer),
            &mut |_| share(2, &traffic, by_allow),
        ],
    );
    let (allow, check, allow_two) = (cell(allow, peer), cell(check, peer), cell(allow_two, peer_two));
    println!("| {name} | {} | {peer:.1} | {allow} | {check} | {peer_two:.1} | {allow_two} |", case.name());
}
