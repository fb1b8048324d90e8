//! The limiters that take `&mut self` and a timestamp, beside governor on a fake clock.

use std::hash::Hash;
use std::hint::black_box;

use governor::RateLimiter;
use governor::clock::FakeRelativeClock;
use tickgate::{Clock, Key, KeyedLimiter, TableOptions};

use crate::setup::{ADMIT, DENY, FakeClock, address_key, number_key, traffic};
use crate::timing::{cell, header, race, repeat};

const CALLS: usize = 1_000_000;

pub fn run() {
    header(&["With no clock", "governor, admit", "tickgate", "governor, deny", "tickgate"]);
    let [admit, deny] = [ADMIT, DENY].map(|case| {
        let (clock, [mut allowing, mut checking]) =
            (black_box(FakeClock::default()), [(); 2].map(|()| case.bucket().gate()));
        let peer = RateLimiter::direct_with_clock(case.quota(), FakeRelativeClock::default());
        let by_peer = || black_box(&peer).check().is_ok();
        let mut by_allow = || black_box(&mut allowing).allow(1, clock.now()) == Ok(true);
        let mut by_check = || black_box(&black_box(&mut checking).check(1, clock.now())).unwrap().allowed;
        assert!(by_peer() && by_allow() && by_check());
        race(
            CALLS,
            case.admit,
            [&mut |calls| repeat(calls, by_peer), &mut |calls| repeat(calls, &mut by_allow), &mut |calls| {
                repeat(calls, &mut by_check)
            }],
        )
    });
    row("`Gate::allow`", [admit, deny].map(|[peer, allow, _]| [peer, allow]));
    row("`Gate::check`", [admit, deny].map(|[peer, _, check]| [peer, check]));
    for (keys, count) in [(1_000, "1,000"), (100_000, "100,000")] {
        row(&format!("`KeyedLimiter::allow`, {count} `u64`"), keyed(keys, number_key, |&key| key.into()));
        row(&format!("`KeyedLimiter::allow`, {count} IPv4 text"), keyed(keys, address_key, |key| key.into()));
    }
}

fn keyed<K: Clone + Eq + Hash>(
    keys: usize,
    make: fn(usize) -> K,
    borrow: impl Fn(&K) -> Key,
) -> [[f64; 2]; 2] {
    let (traffic, clock) = (traffic(keys, make), black_box(FakeClock::default()));
    [ADMIT, DENY].map(|case| {
        let (peer, mut own) =
            (case.governor_keyed(), KeyedLimiter::new(case.policy(), TableOptions::new()).unwrap());
        let by_peer = |key: &K| peer.check_key(key).is_ok();
        let mut by_own = |key: &K| own.allow(borrow(key), 1, clock.now()) == Ok(true);
        assert!((0..keys).map(make).all(|key| by_peer(&key) && by_own(&key)));
        race(
            traffic.len(),
            case.admit,
            [&mut |_| traffic.iter().filter(|key| by_peer(key)).count(), &mut |_| {
                traffic.iter().filter(|key| by_own(key)).count()
            }],
        )
    })
}

fn row(name: &str, verdicts: [[f64; 2]; 2]) {
    let cells = verdicts.map(|[peer, own]| format!("{peer:.1} | {}", cell(own, peer)));
    println!("| {name} | {} |", cells.join(" | "));
}
