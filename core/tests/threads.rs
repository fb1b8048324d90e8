//! The thread-safe limiters.

mod support;

use std::sync::atomic::{AtomicU64, Ordering};
use std::time::{Duration, SystemTime};

use fastrand::Rng;
use support::{Answer, LAST, Op, SECOND, Spec, at, calls, hammer, keyed, policy, text};
use tickgate::{Algorithm, Clock, Limiter, OnFull, SyncKeyedLimiter, SyncLimiter, SystemClock, TableOptions};

#[test]
fn threads_admit_exactly_the_limit() {
    for &algorithm in Algorithm::ALL {
        let limit = if algorithm == Algorithm::LeakyBucket { 1 } else { 5_000 };
        let policy = policy(&format!("5000/90 years {algorithm}; 7000/90 years"));
        let single = SyncLimiter::new(policy.clone());
        let mixed =
            |_, nth| if nth % 2 == 0 { single.allow(1).unwrap() } else { single.check(1).unwrap().allowed };
        assert_eq!(hammer(3_000, mixed), limit, "{algorithm}");
        let keyed = SyncKeyedLimiter::new(policy, TableOptions::new()).unwrap();
        assert_eq!(hammer(6_000, |_, nth| keyed.allow(nth % 3, 1).unwrap()), 3 * limit, "{algorithm}");
        assert_eq!(keyed.stats().denials as usize, 48_000 - 3 * limit);
    }
}

#[test]
fn shards_share_max_keys_exactly() {
    for max_keys in [2, 700, 5_000] {
        for on_full in [OnFull::Evict, OnFull::Deny] {
            let options = TableOptions::new().max_keys(max_keys).on_full(on_full);
            let limiter = SyncKeyedLimiter::with_clock(policy("3/h"), options, || at(0)).unwrap();
            assert_eq!(limiter.allow("abuser", 3), Ok(true));
            let admitted = hammer(5_000, |thread, nth| limiter.allow(thread << 32 | nth, 1).unwrap());
            assert_eq!(admitted, if on_full == OnFull::Evict { 40_000 } else { max_keys - 1 });
            assert_eq!(limiter.stats().keys, max_keys);
            assert_eq!(limiter.allow("abuser", 1), Ok(false));

            let snapshot = limiter.snapshot();
            let reopened = SyncKeyedLimiter::with_clock(policy("3/h"), options, || at(0)).unwrap();
            for _ in 0..2 {
                reopened.restore(&snapshot).unwrap();
                assert_eq!(reopened.snapshot(), snapshot, "the seed must not show");
            }
        }
    }
}

#[test]
fn shards_decide_as_one_table_for_timestamps_in_order() {
    for seed in 0..50 {
        let mut rng = Rng::with_seed(seed);
        let (text, time) = (text(&Spec::several(&mut rng, 10 * SECOND)), AtomicU64::new(0));
        let clock = || at(time.load(Ordering::Relaxed));
        let sharded = SyncKeyedLimiter::with_clock(policy(&text), TableOptions::new(), clock).unwrap();
        let mut plain = keyed(&text);
        for mut call in calls(&mut rng, 0, SECOND, 6).take(300) {
            call.now = time.fetch_max(call.now, Ordering::Relaxed).max(call.now);
            let (key, cost, span) = (call.key, call.cost, Duration::from_nanos);
            let answer = match call.op {
                Op::Allow => sharded.allow(key, cost).map(Answer::Verdict),
                Op::Peek => sharded.peek(key, cost).map(|got| Answer::Decision(got.into())),
                Op::Reserve { max_wait } => {
                    sharded.reserve(key, cost, span(max_wait)).map(|got| Answer::Decision(got.into()))
                }
                Op::Charge => sharded.charge(key, cost).map(|()| Answer::Done),
                Op::Refund { charged_at } => sharded.refund(key, cost, at(charged_at)).map(|()| Answer::Done),
                Op::Block { duration } => sharded.block(key, span(duration)).map(|()| Answer::Done),
                Op::Reset => {
                    sharded.reset(key);
                    Ok(Answer::Done)
                }
            };
            assert_eq!(answer.unwrap(), call.on(&mut plain), "{text}: {call:?}");
            assert_eq!(sharded.status(key), plain.status(key, at(call.now)));
        }
    }
}

#[test]
fn a_shared_limiter_decides_as_a_plain_one_for_timestamps_in_order() {
    for seed in 0..200 {
        let mut rng = Rng::with_seed(seed);
        let (text, time) = (text(&Spec::several(&mut rng, 10 * SECOND)), AtomicU64::new(0));
        let shared = SyncLimiter::with_clock(policy(&text), || at(time.load(Ordering::Relaxed)));
        let (mut plain, mut saved) = (keyed(&text), shared.snapshot());
        for mut call in calls(&mut rng, 0, SECOND, 1).take(300) {
            call.now = time.fetch_max(call.now, Ordering::Relaxed).max(call.now);
            match (call.op, call.on(&mut plain)) {
                (Op::Refund { charged_at }, _) => shared.refund(call.cost, at(charged_at)).unwrap(),
                (Op::Block { duration }, _) => shared.block(Duration::from_nanos(duration)).unwrap(),
                (Op::Charge, _) => shared.charge(call.cost).unwrap(),
                (Op::Reset, _) => shared.reset(),
                (Op::Reserve { max_wait }, Answer::Decision(decision)) => {
                    assert_eq!(shared.reserve(call.cost, Duration::from_nanos(max_wait)), Ok(*decision));
                }
                (Op::Peek, _) => {
                    plain.restore_key(0, &saved).unwrap();
                    shared.restore(&std::mem::replace(&mut saved, shared.snapshot())).unwrap();
                }
                (_, answer) => assert_eq!(shared.allow(call.cost).map(Answer::Verdict), Ok(answer), "{text}"),
            }
        }
    }
}

#[test]
fn a_check_under_one_rule_decides_as_a_plain_limiter_does() {
    for seed in 0..300 {
        let (mut rng, time) = (Rng::with_seed(seed), AtomicU64::new(0));
        let algorithm = Algorithm::ALL[seed as usize % Algorithm::ALL.len()];
        let text = Spec::random(&mut rng, algorithm, 10 * SECOND, true).text();
        let clock = || at(time.load(Ordering::Relaxed));
        let single = SyncLimiter::with_clock(policy(&text), clock);
        let sharded = SyncKeyedLimiter::with_clock(policy(&text), TableOptions::new(), clock).unwrap();
        let (mut plain, start) = (Limiter::new(policy(&text)), [0, LAST - 200 * SECOND][rng.usize(..2)]);
        // A denied `allow(1)` need not keep its time, which would show once the clock steps back.
        for call in calls(&mut rng, start, SECOND, 1).take(200).filter(|call| call.op != Op::Allow) {
            time.store(call.now, Ordering::Relaxed);
            let answers = if call.op == (Op::Reserve { max_wait: 0 }) {
                [single.check(call.cost), sharded.check(0, call.cost)]
                    .map(|got| Answer::Decision(got.unwrap().into()))
            } else {
                [call.on_sync_one(&single), call.on_sync(&sharded)]
            };
            let expected = call.on_one(&mut plain);
            assert!(answers.iter().all(|answer| *answer == expected), "{text}: {call:?}: {answers:?}");
        }
    }
}

#[test]
fn threads_whose_times_cross_still_get_a_whole_burst() {
    for _ in 0..20 {
        let limiter = SyncLimiter::new(policy("4000/90 years"));
        assert_eq!(hammer(500, |_, _| limiter.allow(1).unwrap()), 4_000);
        assert!(!limiter.allow(1).unwrap());
    }
}

#[test]
fn a_limiter_may_be_called_inside_catch_unwind() {
    let single = SyncLimiter::new(policy("1/h"));
    let sharded = SyncKeyedLimiter::new(policy("1/h"), TableOptions::new()).unwrap();
    let verdicts = std::panic::catch_unwind(|| [single.allow(1), sharded.allow("a", 1)]);
    assert_eq!(verdicts.unwrap(), [Ok(true); 2]);
}

#[test]
fn a_busy_thread_keeps_to_the_system_clock() {
    let (clock, mut latest) = (SystemClock::new(), at(0));
    let limiter = SyncLimiter::with_clock(policy("1000000000/s"), clock.clone());
    for _ in 0..200 {
        let before = clock.now();
        for _ in 0..500 {
            let now = limiter.check(1).unwrap().at.unwrap();
            assert!(now >= latest.max(before));
            latest = now;
        }
        // The bound that holds whatever the processor's counter does.
        assert!(latest <= clock.now().saturating_add(Duration::from_micros(200)));
    }
}

#[test]
fn the_system_clock_reads_unix_time_and_only_moves_forward() {
    let unix = || SystemTime::UNIX_EPOCH.elapsed().unwrap().as_secs();
    let (before, clock) = (unix(), SystemClock::new());
    let first = clock.now();
    assert!((before - 1..=unix()).contains(&(first.as_nanos() / SECOND)));
    clock.catch_up(at(0));
    assert!(clock.now() >= first);
    let tomorrow = first.saturating_add(Duration::from_secs(86_400));
    clock.catch_up(tomorrow);
    assert!(clock.now() >= tomorrow);
}

#[test]
fn a_snapshot_from_the_future_does_not_stop_the_clock() {
    let mut ahead = keyed("1/h");
    ahead.charge("", 1, SystemClock::new().now().saturating_add(Duration::from_secs(86_400))).unwrap();
    let single = SyncLimiter::new(policy("1/h"));
    single.restore(&ahead.snapshot()).unwrap();
    let sharded = SyncKeyedLimiter::new(policy("1/h"), TableOptions::new()).unwrap();
    sharded.restore(&ahead.snapshot()).unwrap();
    for decision in [single.check(1).unwrap(), sharded.check("", 1).unwrap()] {
        assert!((1..=3_600 * SECOND).contains(&decision.retry_after_ns.unwrap()), "{decision:?}");
    }
}

#[test]
fn resume_counts_the_time_that_it_is_told_on_any_clock() {
    let mut before = keyed("10/10s");
    before.charge("", 10, at(500 * SECOND)).unwrap();
    let (snapshot, slept) = (before.snapshot(), Duration::from_secs(3));
    for now in [0, 9_000 * SECOND] {
        for (text, carries, left) in [("10/10s", false, 3), ("20/10s", true, 13)] {
            let single = SyncLimiter::with_clock(policy(text), || at(now));
            let sharded =
                SyncKeyedLimiter::with_clock(policy(text), TableOptions::new(), || at(now)).unwrap();
            sharded.charge("gone", 1).unwrap();
            let resumed = [single.resume(&snapshot, slept), sharded.resume(&snapshot, slept)];
            assert_eq!(resumed.map(|result| result.is_err()), [carries; 2]);
            if carries {
                assert_eq!(sharded.status("gone").rules()[0].used, 1);
                single.resume_carrying(&snapshot, slept).unwrap();
                sharded.resume_carrying(&snapshot, slept).unwrap();
            }
            for status in [single.status(), sharded.status("")] {
                assert_eq!(status.rules()[0].remaining, left, "{text} at {now}");
            }
            assert_eq!(sharded.status("gone").rules()[0].used, 0);
        }
    }
}

#[test]
fn a_snapshot_of_one_key_opens_under_another_name_or_none() {
    let make = |text| SyncKeyedLimiter::with_clock(policy(text), TableOptions::new(), || at(0)).unwrap();
    let (free, to) = (make("5/h"), make("5/h"));
    let used = |key| to.status(key).rules()[0].used;
    free.charge("alice", 3).unwrap();
    free.charge("bob", 1).unwrap();
    to.charge("carol", 4).unwrap();
    let alice = free.snapshot_key("alice");
    to.restore_key("dave", &alice).unwrap();
    assert_eq!(["alice", "bob", "carol", "dave"].map(used), [0, 0, 4, 3]);

    let single = SyncLimiter::with_clock(policy("5/h"), || at(0));
    single.restore(&alice).unwrap();
    assert_eq!(single.snapshot(), alice);

    for bad in [free.snapshot(), make("6/h").snapshot_key("alice"), alice[..alice.len() - 1].to_vec()] {
        assert!(to.restore_key("carol", &bad).is_err());
    }
    assert_eq!(used("carol"), 4);
    to.restore_key("carol", &free.snapshot_key("nobody")).unwrap();
    assert_eq!(used("carol"), 0);

    // A key that is under another plan takes that with it.
    assert!(free.with_policy(policy("50/h")).unwrap().allow("alice", 20).unwrap());
    to.restore_key("alice", &free.snapshot_key("alice")).unwrap();
    assert_eq!(to.with_policy(policy("50/h")).unwrap().status("alice").rules()[0].used, 23);
    assert_eq!(used("dave"), 3);
}
