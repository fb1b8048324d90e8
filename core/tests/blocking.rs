//! `acquire` in threads. The clocks stand still, so only a refund, a reset or a timeout ends a wait.

mod support;

use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::SeqCst;
use std::thread;
use std::time::Duration;

use support::{at, hammer, policy};
use tickgate::{AcquireError, ErrorKind, SyncKeyedLimiter, SyncLimiter, TableOptions};

const FOREVER: Duration = Duration::MAX;

#[test]
fn a_permit_settles_each_unit() {
    let limiter = SyncLimiter::with_clock(policy("5/hour; 1000 tokens/hour"), || at(0));
    let used = || limiter.status().rules().iter().map(|rule| rule.used).collect::<Vec<_>>();
    let permit = limiter.acquire(&[("tokens", 400)], FOREVER).unwrap();
    assert_eq!((permit.decision().remaining, used()), (4, vec![1, 400]));
    permit.settle(&[("tokens", 100)]).unwrap();
    limiter.acquire(&[("tokens", 100)], FOREVER).unwrap().settle(&[("tokens", 300)]).unwrap();
    assert_eq!(used(), [2, 400]);
    let error = limiter.acquire(&[("tokens", 50)], FOREVER).unwrap().settle(&[("tokns", 0)]).unwrap_err();
    assert_eq!((error.kind(), used()), (ErrorKind::UnknownUnit, vec![3, 450]));
}

#[test]
fn a_wait_that_fails_names_its_cause_and_charges_nothing() {
    let limiter = SyncKeyedLimiter::with_clock(policy("2/hour"), TableOptions::new(), || at(0)).unwrap();
    limiter.acquire("a", 1, Duration::ZERO).unwrap();
    assert_eq!(limiter.acquire("a", 3, FOREVER).unwrap_err(), AcquireError::NeverFits);
    for timeout in [Duration::ZERO, Duration::from_millis(5)] {
        assert_eq!(limiter.acquire("a", 2, timeout).unwrap_err(), AcquireError::TimedOut);
    }
    let error = limiter.acquire("a", &[("bytes", 1)], FOREVER).unwrap_err();
    assert!(matches!(error, AcquireError::Invalid(error) if error.kind() == ErrorKind::UnknownUnit));
    assert_eq!(limiter.status("a").rules()[0].used, 1);
}

#[test]
fn threads_go_in_order_as_quota_is_given_back() {
    let free = SyncKeyedLimiter::with_clock(policy("3/year"), TableOptions::new(), || at(0)).unwrap();
    let (other, snapshot) = (free.with_policy(policy("3/year")).unwrap(), free.snapshot());
    free.charge("a", 3).unwrap();
    let (went, order) = std::sync::mpsc::channel();
    thread::scope(|scope| {
        let start = |cost| {
            let (free, went) = (&free, went.clone());
            scope.spawn(move || went.send(free.acquire("a", cost, FOREVER).map(|_| cost)));
        };
        start(3);
        // Once somebody is ahead, even a cost of 0 has to wait.
        while free.acquire("a", 0, Duration::ZERO).is_ok() {
            thread::yield_now();
        }
        assert_eq!(free.acquire("a", 4, FOREVER).unwrap_err(), AcquireError::NeverFits);
        start(1);
        other.refund("a", 2, at(0)).unwrap();
        assert!(free.acquire("b", 1, Duration::ZERO).is_ok());
        other.reset("a");
        assert_eq!(order.recv(), Ok(Ok(3)));
        other.refund("a", 1, at(0)).unwrap();
        assert_eq!(order.recv(), Ok(Ok(1)));
        start(2);
        while free.acquire("a", 0, Duration::ZERO).is_ok() {
            thread::yield_now();
        }
        other.restore(&snapshot).unwrap();
        assert_eq!(order.recv(), Ok(Ok(2)));
    });
}

#[test]
fn no_refund_is_missed_and_none_admits_two() {
    let (limiter, inside) = (SyncLimiter::with_clock(policy("1/year"), || at(0)), AtomicUsize::new(0));
    let alone = hammer(300, |_, _| {
        let permit = limiter.acquire(1, FOREVER).unwrap();
        let is_alone = inside.fetch_add(1, SeqCst) == 0;
        thread::yield_now();
        inside.fetch_sub(1, SeqCst);
        permit.settle(0).unwrap();
        is_alone
    });
    assert_eq!(alone, 8 * 300);
}

#[test]
fn a_thread_sleeps_until_its_turn() {
    let limiter = SyncLimiter::new(policy("100/s leaky_bucket"));
    let turns: Vec<_> = (0..4).map(|_| limiter.acquire(1, FOREVER).unwrap().decision().at.unwrap()).collect();
    assert!(turns.windows(2).all(|pair| pair[1].as_nanos() - pair[0].as_nanos() >= 10_000_000));
    assert_eq!(limiter.status().closed_for_ns, 0);
}
