//! One key.

use std::hint::black_box;

use governor::RateLimiter;
use governor::clock::{FakeRelativeClock, MonotonicClock};
use tickgate::{Clock, SyncLimiter};

use crate::setup::{ADMIT, DENY, FakeClock};
use crate::timing::{cell, header, race, repeat, share};

const CALLS: usize = 1_000_000;

pub fn run() {
    header(&["One key, ns a call", "Verdict", "governor 0.10.4", "tickgate"]);
    for case in [ADMIT, DENY] {
        let row = |name, [peer, own]: [f64; 2]| {
            println!("| {name} | {} | {peer:.1} | {} |", case.name(), cell(own, peer))
        };
        let clock = black_box(FakeClock::default());
        let mut gate = case.bucket().gate();
        let sync = SyncLimiter::with_clock(case.policy(), FakeClock::default());
        let timed = SyncLimiter::new(case.policy());
        let peer = RateLimiter::direct_with_clock(case.quota(), FakeRelativeClock::default());
        let peer_timed = RateLimiter::direct_with_clock(case.quota(), MonotonicClock);
        assert!([gate.allow(1, clock.now()), sync.allow(1), timed.allow(1)] == [Ok(true); 3]);
        assert!(peer.check().is_ok() && peer_timed.check().is_ok());

        // `black_box` makes each call load and store its state, as one between other work would.
        let peer_calls = &mut |calls| repeat(calls, || black_box(&peer).check().is_ok());
        let own = &mut |calls| repeat(calls, || black_box(&mut gate).allow(1, clock.now()) == Ok(true));
        row("`Gate::allow`", race(CALLS, case.admit, [peer_calls, own]));
        let own = &mut |calls| {
            repeat(calls, || black_box(black_box(&mut gate).check(1, clock.now()).unwrap()).allowed)
        };
        row("`Gate::check`", race(CALLS, case.admit, [peer_calls, own]));
        let own = &mut |calls| repeat(calls, || black_box(&sync).allow(1) == Ok(true));
        row("`SyncLimiter::allow`", race(CALLS, case.admit, [peer_calls, own]));

        let peer_calls = &mut |calls| share(2, &vec![(); calls], |()| peer.check().is_ok());
        let own = &mut |calls| share(2, &vec![(); calls], |()| sync.allow(1) == Ok(true));
        row("`SyncLimiter::allow`, two threads", race(CALLS, case.admit, [peer_calls, own]));

        let peer_calls = &mut |calls| repeat(calls, || peer_timed.check().is_ok());
        let own = &mut |calls| repeat(calls, || timed.allow(1) == Ok(true));
        row("`SyncLimiter::allow`, monotonic clock", race(CALLS, case.admit, [peer_calls, own]));
    }
}
