//! Handles with different policies, on one thread-safe limiter.

mod support;

use std::time::Duration;

use support::{at, hammer, policy};
use tickgate::{Algorithm, SyncKeyedLimiter, SyncLimiter, TableOptions};

#[test]
fn threads_on_several_handles_admit_exactly_the_largest_limit() {
    for &algorithm in Algorithm::ALL {
        let largest = if algorithm == Algorithm::LeakyBucket { 1 } else { 300 };
        let plans = [100, 300, 200].map(|limit| policy(&format!("{limit}/h {algorithm}")));
        let single = SyncLimiter::with_clock(plans[0].clone(), || at(0));
        let handles = plans.clone().map(|plan| single.with_policy(plan));
        assert_eq!(
            hammer(450, |thread, _| handles[thread as usize % 3].allow(1).unwrap()),
            largest,
            "{algorithm}"
        );

        // Each call makes its handle, so that the table meets its second policy while others call.
        let keyed = SyncKeyedLimiter::with_clock(plans[0].clone(), TableOptions::new(), || at(0)).unwrap();
        let handle = |thread: u64| keyed.with_policy(plans[thread as usize % 3].clone()).unwrap();
        assert_eq!(
            hammer(450, |thread, nth| handle(thread).allow(nth % 3, 1).unwrap()),
            3 * largest,
            "{algorithm}"
        );
        assert_eq!(keyed.stats().denials as usize, 3_600 - 3 * largest);
    }
}

#[test]
fn a_flooded_handle_sees_at_once_what_another_gives_back() {
    for other in ["3/h fixed_window", "5/h fixed_window", "0/h; 3/h fixed_window", "5/h sliding_log"] {
        for way in 0..3 {
            let flooded = SyncLimiter::with_clock(policy("3/h fixed_window"), || at(0));
            let (other, empty) = (flooded.with_policy(policy(other)), flooded.snapshot());
            assert_eq!([3, 1, 1].map(|cost| flooded.allow(cost).unwrap()), [true, false, false]);
            match way {
                0 => other.refund(1, at(0)).unwrap(),
                1 => other.reset(),
                _ => other.restore_carrying(&empty).unwrap(),
            }
            assert_eq!(flooded.allow(1), Ok(true), "{}, {way}", other.policy());
        }
    }
}

#[test]
fn a_flooded_handle_sees_at_once_that_another_moved_the_key_to_a_faster_bucket() {
    let now = std::cell::Cell::new(0);
    let slow = SyncLimiter::with_clock(policy("1/100ns"), || at(now.get()));
    assert_eq!([1, 1, 1].map(|cost| slow.allow(cost).unwrap()), [true, false, false]);
    slow.with_policy(policy("10/100ns")).block(Duration::ZERO).unwrap();
    now.set(9);
    assert_eq!(slow.allow(1), Ok(false));
    now.set(10);
    assert_eq!(slow.allow(1), Ok(true));
}
