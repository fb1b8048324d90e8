//! One key, with each library's default constructor and clock.

use std::hint::black_box;

use governor::RateLimiter;
use governor::clock::Clock;
use tickgate::SyncLimiter;

use crate::setup::{ADMIT, Case, DENY};
use crate::timing::{cell, header, race, repeat, share};

const CALLS: usize = 1_000_000;

pub fn run() {
    header(&[
        "One key",
        "Verdict",
        "governor 0.10.4",
        "`SyncLimiter`",
        "governor, two threads",
        "`SyncLimiter`, two threads",
    ]);
    for case in [ADMIT, DENY] {
        let (peer, own) = (RateLimiter::direct(case.quota()), SyncLimiter::new(case.policy()));
        assert!(peer.check().is_ok() && own.allow(1) == Ok(true));
        // `black_box` makes each call load its state, as one between other work would.
        row("`allow`", case, || black_box(&peer).check().is_ok(), || black_box(&own).allow(1) == Ok(true));
        // Only this row uses governor's answer, so that it too works out the wait.
        let then = peer.clock().now();
        row(
            "`check`",
            case,
            || black_box(black_box(&peer).check().map_err(|denial| denial.wait_time_from(then))).is_ok(),
            || black_box(&black_box(&own).check(1)).is_ok_and(|decision| decision.allowed),
        );
    }
}

fn row(name: &str, case: Case, peer: impl Fn() -> bool + Sync, own: impl Fn() -> bool + Sync) {
    let [peer, own, peer_two, own_two] = race(
        CALLS,
        case.admit,
        [
            &mut |calls| repeat(calls, &peer),
            &mut |calls| repeat(calls, &own),
            &mut |calls| share(2, &vec![(); calls], |()| peer()),
            &mut |calls| share(2, &vec![(); calls], |()| own()),
        ],
    );
    let (own, own_two) = (cell(own, peer), cell(own_two, peer_two));
    println!("| {name} | {} | {peer:.1} | {own} | {peer_two:.1} | {own_two} |", case.name());
}
