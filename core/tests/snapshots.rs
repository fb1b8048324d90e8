//! The snapshot format, its errors, and new timelines.

mod support;

use std::time::Duration;

use fastrand::Rng;
use support::{Answer, Call, Op, SECOND, Spec, at, calls, keyed, policy, text};
use tickgate::SnapshotErrorKind::{
    Damaged, Newer, NoRoom, NotASnapshot, OtherPolicy, ShortBuffer, Truncated,
};
use tickgate::{
    Algorithm, Growing, KeyedLimiter, Limiter, Policy, Rate, TableOptions, Timestamp, TokenBucket,
};

/// Written by format version 1. Never regenerate it: every later release must open it.
const VERSION_1: &[u8] = include_bytes!("fixtures/snapshot-v1.bin");
const POLICY: &str = "7/min burst=9; 700 bytes/min leaky_bucket; 20/h fixed_window; 30/day fixed_window aligned; \
                      12/min sliding_window slices=6 strict caps=8:9; 11/min sliding_log; 900 bytes/h sliding_counter";
const START: u64 = 1_798_000_000 * SECOND;
const LONG_KEY: &str = "a key too long to be held whole";

fn fixture_state() -> KeyedLimiter<Growing> {
    let mut limiter = keyed(POLICY);
    limiter.charge("alice", &[("bytes", 400)], at(START - 3_600 * SECOND)).unwrap();
    for (second, requests) in [(0, 2), (11, 1), (23, 3)] {
        limiter
            .charge("alice", &[("requests", requests), ("bytes", 101)], at(START + second * SECOND))
            .unwrap();
    }
    limiter.charge(42, &[("requests", 4)], at(START + 24 * SECOND)).unwrap();
    limiter.block(LONG_KEY, Duration::from_secs(900), at(START + 25 * SECOND)).unwrap();
    limiter
}

#[test]
fn version_1_opens_whole() {
    assert_eq!(Policy::from_snapshot(VERSION_1), Ok(policy(POLICY)));
    let (mut opened, now) = (keyed(POLICY), at(START + 25 * SECOND));
    opened.restore(VERSION_1).unwrap();
    let used = |key| opened.status(key, now).rules().iter().map(|rule| rule.used).collect::<Vec<_>>();
    assert_eq!(used("alice"), [4, 78, 6, 6, 6, 6, 523]);
    assert_eq!(used("42"), [4, 0, 4, 4, 4, 4, 0]);
    assert_eq!(opened.status(LONG_KEY, now).closed_for_ns, 900 * SECOND);
    assert_eq!(opened.status("alice", now), fixture_state().status("alice", now));
}

#[test]
fn the_same_calls_write_the_same_bytes() {
    assert_eq!(fixture_state().snapshot(), VERSION_1);
}

#[test]
fn a_cut_or_altered_snapshot_is_refused_without_allocating() {
    let mut limiter = keyed(POLICY);
    limiter.charge("bob", &[("requests", 1)], at(5)).unwrap();
    let (before, mut bytes) = (limiter.snapshot(), VERSION_1.to_vec());
    let heap = allocation_counter::measure(|| {
        for len in 0..bytes.len() {
            assert_eq!(limiter.restore(&bytes[..len]).unwrap_err().kind(), Truncated);
        }
        for bit in 0..8 * bytes.len() {
            bytes[bit / 8] ^= 1 << (bit % 8);
            let kind = limiter.restore(&bytes).unwrap_err().kind();
            let expected: &[_] = match bit / 8 {
                0..4 => &[NotASnapshot],
                4..6 => &[Newer, Damaged],
                6..14 => &[Truncated, Damaged],
                _ => &[Damaged],
            };
            assert!(expected.contains(&kind), "bit {bit}: {kind:?}");
            bytes[bit / 8] ^= 1 << (bit % 8);
        }
    });
    assert_eq!(heap.count_total, 0);
    assert_eq!(limiter.restore(&[VERSION_1, b"\n"].concat()).unwrap_err().kind(), Damaged);
    assert_eq!(limiter.snapshot(), before);
}

#[test]
fn errors_say_what_is_wrong() {
    let mut newer = VERSION_1.to_vec();
    newer[4] = 3;
    let error = keyed(POLICY).restore(&newer).unwrap_err();
    assert_eq!(error.to_string(), "the snapshot has format version 3, which needs a newer tickgate");

    let error = keyed("10/s").restore(&keyed("10/min").snapshot()).unwrap_err();
    assert_eq!(error.kind(), OtherPolicy);
    let both =
        r#"the snapshot has the policy "10/min token_bucket", but the limiter has "10/s token_bucket""#;
    assert_eq!(error.to_string(), both);

    let mut small = KeyedLimiter::new(policy(POLICY), TableOptions::new().max_keys(2)).unwrap();
    assert_eq!(small.restore(VERSION_1).unwrap_err().kind(), NoRoom);
    assert_eq!(Limiter::new(policy(POLICY)).restore(VERSION_1).unwrap_err().kind(), NoRoom);

    let mut blocked = Limiter::new(policy("1/s"));
    blocked.block(Duration::from_secs(5), at(0)).unwrap();
    let mut gate = TokenBucket::new(Rate::per_second(1)).unwrap().gate();
    assert_eq!(gate.restore(&blocked.snapshot()).unwrap_err().kind(), NoRoom);

    let mut buffer = vec![7; blocked.snapshot_len() - 1];
    assert_eq!(blocked.snapshot_into(&mut buffer).unwrap_err().kind(), ShortBuffer);
    assert!(buffer.iter().all(|&byte| byte == 7));
}

#[test]
fn a_new_timeline_with_the_same_boundaries_changes_no_wait() {
    // A multiple of every period up to 12 ns, times every count of caps.
    const SHIFT: u64 = 27_720 * 60 * 1_000;
    for seed in 0..300 {
        let mut rng = Rng::with_seed(seed);
        let text = text(&Spec::several(&mut rng, 12));
        let (mut old, mut new, mut calls) = (keyed(&text), keyed(&text), calls(&mut rng, SHIFT + 100, 6, 2));
        calls.by_ref().take(40).for_each(|call| drop(call.on(&mut old)));
        let elapsed = Duration::from_nanos(rng.u64(..8));
        let now = old.time().saturating_add(elapsed);
        new.resume(&old.snapshot(), elapsed, at(now.as_nanos() - SHIFT)).unwrap();
        old.reset("nobody", now);
        for call in calls.take(40) {
            let op = match call.op {
                Op::Refund { charged_at } => Op::Refund { charged_at: charged_at - SHIFT },
                op => op,
            };
            match (call.on(&mut old), Call { op, now: call.now - SHIFT, ..call }.on(&mut new)) {
                (Answer::Decision(old), Answer::Decision(new)) => assert_eq!(
                    (old.reason, old.delay_ns, old.retry_after_ns, old.rules()),
                    (new.reason, new.delay_ns, new.retry_after_ns, new.rules()),
                    "seed {seed}, {text}"
                ),
                (old, new) => assert_eq!(old, new, "seed {seed}, {text}"),
            }
        }
    }
}

#[test]
fn a_reset_of_the_clock_gives_no_quota_back() {
    for algorithm in Algorithm::ALL.iter().map(|algorithm| algorithm.as_str()).chain(["fixed_window aligned"])
    {
        let mut limiter = Limiter::new(policy(&format!("5/day {algorithm}")));
        assert_eq!(limiter.allow(5, at(START)), Ok(true));
        limiter.resume(&limiter.snapshot(), Duration::from_secs(60), Timestamp::ZERO).unwrap();
        let denied = limiter.check(5, Timestamp::ZERO).unwrap();
        assert!(
            (20 * 3_600 * SECOND..=48 * 3_600 * SECOND).contains(&denied.retry_after_ns.unwrap()),
            "{algorithm}"
        );
    }
}

#[test]
fn resuming_is_the_way_back_from_a_timestamp_far_in_the_future() {
    let mut limiter = keyed("1/s");
    assert_eq!(limiter.allow("alice", 1, at(START * 5)), Ok(true));
    assert_eq!(limiter.allow("alice", 1, at(START + 10 * SECOND)), Ok(false));
    limiter.resume(&limiter.snapshot(), Duration::ZERO, at(START)).unwrap();
    assert_eq!(limiter.check("alice", 1, at(START)).unwrap().retry_after_ns, Some(SECOND));
}
