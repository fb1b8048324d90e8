//! What holds for any policy and any traffic.

#[path = "support/guarantee.rs"]
mod guarantee;
mod support;

use std::time::Duration;

use fastrand::Rng;
use support::{Answer, Call, Op, SECOND, Spec, at, calls, keyed, policy, text};
use tickgate::{
    Algorithm, ExtendedWindow, FixedWindow, Gate, KeyedLimiter, LeakyBucket, Limiter, Meter, OnFull, Rate,
    SlidingCounter, SlidingLog, SlidingWindow, TokenBucket,
};

const UNIX_NOW: u64 = 1_798_000_000 * SECOND;

#[test]
fn each_algorithm_keeps_its_guarantee_over_every_span() {
    for &algorithm in Algorithm::ALL {
        let mut spans_at_the_bound = 0;
        for seed in 0..150 {
            let mut rng = Rng::with_seed(seed);
            let spec = Spec::random(&mut rng, algorithm, [40, 10 * SECOND][seed as usize % 2], true);
            let (mut limiter, mut admitted) = (keyed(&spec.text()), Vec::new());
            for call in calls(&mut rng, UNIX_NOW, spec.period / 3 + 1, 1).take(300) {
                let op = if let Op::Reserve { .. } = call.op { call.op } else { Op::Reserve { max_wait: 0 } };
                if let Answer::Decision(decision) = (Call { op, ..call }).on(&mut limiter) {
                    admitted.extend(decision.at.map(|at| (at.as_nanos(), call.cost)));
                }
            }
            spans_at_the_bound += guarantee::spans_at_the_bound(&spec, &admitted)
                .unwrap_or_else(|excess| panic!("seed {seed}, {}: {excess}", spec.text()));
        }
        assert!(spans_at_the_bound > 100, "the traffic never pressed {algorithm}");
    }
}

/// Runs `test` on seeded policies of several rules, with traffic on `keys` keys.
fn for_random_traffic(keys: u64, mut test: impl FnMut(&str, &mut dyn Iterator<Item = Call>)) {
    for seed in 0..200 {
        let mut rng = Rng::with_seed(seed);
        let text = text(&Spec::several(&mut rng, 10 * SECOND));
        test(&text, &mut calls(&mut rng, UNIX_NOW, 3 * SECOND, keys).take(200));
    }
}

#[test]
fn a_denied_call_is_admitted_at_retry_after_and_not_a_nanosecond_sooner() {
    let mut denials = 0;
    for_random_traffic(2, |text, calls| {
        let mut limiter = keyed(text);
        for call in calls {
            let Answer::Decision(decision) = call.on(&mut limiter) else { continue };
            let Some(wait) = decision.retry_after_ns.filter(|_| !decision.allowed) else { continue };
            let allowed_after = |wait| match (Call { now: call.now + wait, ..call }).on(&mut limiter.clone())
            {
                Answer::Decision(retry) => retry.allowed,
                answer => panic!("{answer:?}"),
            };
            assert!(allowed_after(wait) && !allowed_after(wait - 1), "{text}: {call:?}");
            denials += 1;
        }
    });
    assert!(denials > 3_000);
}

#[test]
fn a_denial_charges_nothing() {
    let mut denials = 0;
    for_random_traffic(2, |text, calls| {
        let (mut limiter, mut spared) = (keyed(text), keyed(text));
        for call in calls {
            let answer = call.on(&mut limiter);
            let denied = match &answer {
                Answer::Verdict(allowed) => !allowed,
                Answer::Decision(decision) => !decision.allowed && !matches!(call.op, Op::Peek),
                Answer::Done => false,
            };
            if denied {
                // The other limiter learns the time, and nothing else.
                spared.reset("nobody", at(call.now));
                denials += 1;
            } else {
                assert_eq!(call.on(&mut spared), answer, "{text}: {call:?}");
            }
        }
    });
    assert!(denials > 3_000);
}

#[test]
fn dropping_idle_keys_changes_no_decision() {
    let mut dropped = 0;
    for_random_traffic(5, |text, calls| {
        let (mut limiter, mut forgetful) = (keyed(text), keyed(text));
        for call in calls {
            assert_eq!(call.on(&mut forgetful), call.on(&mut limiter), "{text}: {call:?}");
            let (time, before) = (forgetful.time(), forgetful.stats().keys);
            for key in 0..5 {
                if forgetful.peek(key, 0, time).unwrap().reset_after_ns == 0 {
                    forgetful.reset(key, time);
                }
            }
            dropped += before - forgetful.stats().keys;
        }
    });
    assert!(dropped > 1_000);
}

#[test]
fn snapshot_round_trips_change_no_decision() {
    for_random_traffic(3, |text, calls| {
        let (mut limiter, mut whole, mut by_key) = (keyed(text), keyed(text), keyed(text));
        for call in calls {
            let answer = call.on(&mut limiter);
            assert_eq!(call.on(&mut whole), answer, "{text}: {call:?}");
            assert_eq!(call.on(&mut by_key), answer, "{text}: {call:?}");
            let snapshot = whole.snapshot();
            whole = keyed(text);
            whole.restore(&snapshot).unwrap();
            assert_eq!(whole.snapshot(), snapshot);
            let snapshot = by_key.snapshot_key(call.key);
            by_key.reset(call.key, by_key.time());
            by_key.restore_key(call.key, &snapshot).unwrap();
        }
    });
}

#[test]
fn a_fixed_table_decides_as_a_growing_one() {
    for_random_traffic(12, |text, calls| {
        let storage = vec![u64::MAX; policy(text).table_words(12)];
        let mut fixed = KeyedLimiter::with_storage(policy(text), storage, OnFull::Deny, 3).unwrap();
        let mut growing = keyed(text);
        for call in calls {
            assert_eq!(call.on(&mut fixed), call.on(&mut growing), "{text}: {call:?}");
        }
    });
}

#[test]
fn a_limiter_decides_as_one_key_of_a_table() {
    for_random_traffic(1, |text, calls| {
        let (mut single, mut table) = (Limiter::new(policy(text)), keyed(text));
        for call in calls {
            assert_eq!(call.on_one(&mut single), call.on(&mut table), "{text}: {call:?}");
        }
        assert_eq!(single.snapshot(), table.snapshot_key(0));
    });
}

fn compare_gate(meter: impl Meter, text: &str) {
    let (mut gate, mut limiter) =
        (Gate::with_storage(meter, [u64::MAX; 40]).unwrap(), Limiter::new(policy(text)));
    macro_rules! agree {
        ($method:ident($($argument:expr),*)) => {{
            let (left, right) = (gate.$method($($argument),*).unwrap(), limiter.$method($($argument),*).unwrap());
            assert_eq!(
                (left.reason, left.at, left.retry_after_ns, left.reset_after_ns, left.rules()),
                (right.reason, right.at, right.retry_after_ns, right.reset_after_ns, right.rules()),
                "{text}"
            );
        }};
    }
    for call in calls(&mut Rng::with_seed(9), UNIX_NOW, SECOND, 1).take(3_000) {
        let (cost, now) = (call.cost, at(call.now));
        match call.op {
            Op::Allow => assert_eq!(gate.allow(cost, now), limiter.allow(cost, now)),
            Op::Peek => agree!(peek(cost, now)),
            Op::Reserve { .. } => agree!(check(cost, now)),
            Op::Charge => assert_eq!(gate.charge(cost, now), limiter.charge(cost, now)),
            Op::Refund { charged_at } => {
                assert_eq!(gate.refund(cost, at(charged_at), now), limiter.refund(cost, at(charged_at), now));
            }
            Op::Block { .. } => gate.restore(&limiter.snapshot()).unwrap(),
            Op::Reset => {
                gate.reset(now);
                limiter.reset(now);
            }
        }
        assert_eq!([gate.status(now)], limiter.status(now).rules(), "{text}");
        assert_eq!(gate.snapshot(), limiter.snapshot(), "{text}");
    }
}

#[test]
fn each_algorithm_alone_decides_as_in_a_policy() {
    let rate = Rate::new(7, Duration::from_secs(3));
    compare_gate(TokenBucket::with_burst(rate, 4).unwrap(), "7/3s burst=4");
    compare_gate(TokenBucket::new(Rate::per_second(0)).unwrap(), "0/s");
    compare_gate(LeakyBucket::new(rate).unwrap(), "7/3s leaky_bucket");
    compare_gate(FixedWindow::new(rate).unwrap(), "7/3s fixed_window");
    compare_gate(FixedWindow::aligned(rate).unwrap(), "7/3s fixed_window aligned");
    let locking = FixedWindow::aligned(rate).unwrap().with_lockout(Duration::from_secs(5)).unwrap();
    compare_gate(locking, "7/3s fixed_window aligned lockout=5s");
    compare_gate(ExtendedWindow::calendar(Rate::per_day(7)).unwrap(), "7/day fixed_window calendar");
    compare_gate(SlidingLog::new(rate).unwrap(), "7/3s sliding_log");
    compare_gate(SlidingCounter::new(rate).unwrap(), "7/3s sliding_counter");
    let window = SlidingWindow::new(rate, 14).unwrap().strict().with_caps(&[4, 1]).unwrap();
    compare_gate(window, "7/3s sliding_window slices=14 strict caps=4:1");
}

#[test]
fn a_policy_prints_as_text_that_parses_back_under_any_default() {
    for seed in 0..2_000 {
        let mut rng = Rng::with_seed(seed);
        let specs = Spec::several(&mut rng, 5);
        let time = rng.choice(["ns", "us", "ms", "s", "min", "h", "day", "week"]).unwrap();
        let written = policy(&text(&specs).replace("ns ", &format!("{time} ")).replacen('/', " tokens/", 1));
        assert_eq!(tickgate::Policy::parse(&written.to_string(), Algorithm::SlidingLog), Ok(written));
    }
}
