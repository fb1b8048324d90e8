//! Many keys, called in random order.

use std::hash::Hash;

use tickgate::{Clock, Key, KeyedLimiter, TableOptions};

use crate::setup::{ADMIT, DENY, FakeClock, address_key, long_key, number_key};
use crate::timing::{cell, header, race, share};

const CALLS: usize = 500_000;

pub fn run() {
    header(&[
        "Keys",
        "Verdict",
        "governor",
        "`KeyedLimiter`",
        "`SyncKeyedLimiter`",
        "governor, two threads",
        "`SyncKeyedLimiter`, two threads",
    ]);
    for (keys, count) in [(1_000, "1,000"), (100_000, "100,000"), (1_000_000, "1,000,000")] {
        rows(&format!("{count} `u64`"), keys, number_key, |&key| key.into());
        rows(&format!("{count} IPv4 text"), keys, address_key, |key| key.into());
    }
    rows("100,000 of 36 bytes", 100_000, long_key, |key| key.into());
}

fn rows<K: Clone + Eq + Hash + Send + Sync>(
    name: &str,
    keys: usize,
    make: fn(usize) -> K,
    borrow: impl Fn(&K) -> Key + Sync,
) {
    let mut rng = fastrand::Rng::with_seed(1);
    let traffic: Vec<_> = (0..CALLS).map(|_| make(rng.usize(..keys))).collect();
    for case in [ADMIT, DENY] {
        let (peer, sync, clock) = (case.governor_keyed(), case.sync_keyed(), FakeClock::default());
        let mut plain = KeyedLimiter::new(case.policy(), TableOptions::new()).unwrap();
        let by_peer = |key: &K| peer.check_key(key).is_ok();
        let by_sync = |key: &K| sync.allow(borrow(key), 1) == Ok(true);
        let mut by_plain = |key: &K| plain.allow(borrow(key), 1, clock.now()) == Ok(true);
        assert!((0..keys).map(make).all(|key| by_peer(&key) && by_sync(&key) && by_plain(&key)));
        let [peer, plain, sync, peer_two, sync_two] = race(
            CALLS,
            case.admit,
            [
                &mut |_| traffic.iter().filter(|key| by_peer(key)).count(),
                &mut |_| traffic.iter().filter(|key| by_plain(key)).count(),
                &mut |_| traffic.iter().filter(|key| by_sync(key)).count(),
                &mut |_| share(2, &traffic, by_peer),
                &mut |_| share(2, &traffic, by_sync),
            ],
        );
        let (plain, sync, sync_two) = (cell(plain, peer), cell(sync, peer), cell(sync_two, peer_two));
        println!("| {name} | {} | {peer:.1} | {plain} | {sync} | {peer_two:.1} | {sync_two} |", case.name());
    }
}
