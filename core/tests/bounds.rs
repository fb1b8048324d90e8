//! The edges: errors past each bound, saturation at it, and no panic anywhere.

mod support;

use std::time::Duration;

use fastrand::Rng;
use support::{CENTURY, LAST, SECOND, at, keyed, policy};
use tickgate::{
    Algorithm, Cost, ErrorKind, Fixed, KeyedLimiter, Limiter, MAX_AMOUNT, OnFull, Policy, Rate, Reason,
    SlidingLog, SlidingWindow, TableOptions, TickClock, Timestamp, TokenBucket,
};

#[test]
fn constructors_name_the_bound_that_was_passed() {
    let rate = Rate::per_second(10);
    let window = SlidingWindow::new(rate, 4).unwrap();
    let cycling = window.with_caps(&[1, 2]).unwrap().rule();
    let errors = [
        (Timestamp::from_nanos(LAST + 1).err(), ErrorKind::Timestamp),
        (Timestamp::from_duration(Duration::MAX).err(), ErrorKind::Timestamp),
        (TokenBucket::new(Rate::per_second(MAX_AMOUNT + 1)).err(), ErrorKind::Limit),
        (TokenBucket::new(Rate::new(1, Duration::ZERO)).err(), ErrorKind::Period),
        (TokenBucket::new(Rate::per_nanos(1, CENTURY + 1)).err(), ErrorKind::Period),
        (TokenBucket::with_burst(rate, 0).err(), ErrorKind::Burst),
        (TokenBucket::with_burst(Rate::per_nanos(1, CENTURY), 2).err(), ErrorKind::FillTime),
        (SlidingLog::new(Rate::per_day(100_001)).err(), ErrorKind::LogLimit),
        (SlidingLog::new(rate).unwrap().gate::<21>().err(), ErrorKind::Storage),
        (SlidingWindow::new(rate, 1_001).err(), ErrorKind::Slices),
        (window.with_caps(&[]).err(), ErrorKind::CapCount),
        (window.with_caps(&[1, 2, 3]).err(), ErrorKind::CapCount),
        (window.with_caps(&[MAX_AMOUNT + 1]).err(), ErrorKind::Cap),
        (window.rule().with_unit("per").err(), ErrorKind::UnitName),
        (window.rule().with_unit("seventeen_letters").err(), ErrorKind::UnitName),
        (Policy::new(&[]).err(), ErrorKind::RuleCount),
        (Policy::new(&[window.rule(); 9]).err(), ErrorKind::RuleCount),
        (Policy::new(&[cycling; 2]).err(), ErrorKind::SeveralCapCycles),
        (Limiter::<[u64; 2]>::fixed(policy("1/s")).err(), ErrorKind::Storage),
        (KeyedLimiter::<Fixed<[u64; 5]>>::fixed(policy("1/s"), OnFull::Evict, 0).err(), ErrorKind::Storage),
        (KeyedLimiter::new(policy("1/s"), TableOptions::new().max_keys(0)).err(), ErrorKind::MaxKeys),
        (KeyedLimiter::new(policy("1/s"), TableOptions::new().max_bytes(8)).err(), ErrorKind::MaxBytes),
        (TickClock::new(0, 32).err(), ErrorKind::TickRate),
        (TickClock::new(1, 33).err(), ErrorKind::TickWidth),
    ];
    for (error, kind) in errors {
        assert_eq!(error.map(|error| error.kind()), Some(kind));
    }
}

#[test]
fn a_bad_call_changes_nothing_not_even_the_time() {
    let mut limiter = keyed("5/min; 100 tokens/min");
    assert_eq!(limiter.allow("a", &[("tokens", 10)], at(1)), Ok(true));
    let (before, later, too_long) = (limiter.snapshot(), at(SECOND), Duration::from_nanos(CENTURY + 1));
    let errors = [
        (limiter.allow("a", 1, later).err(), ErrorKind::CostCount),
        (limiter.check("a", &[("requests", 1)], later).err(), ErrorKind::MissingUnit),
        (limiter.check("a", &[("tokens", 1), ("bytes", 1)], later).err(), ErrorKind::UnknownUnit),
        (limiter.charge("a", &[("tokens", 1), ("Tokens", 1)], later).err(), ErrorKind::RepeatedUnit),
        (limiter.refund("a", Cost::InOrder(&[1, MAX_AMOUNT + 1]), at(1), later).err(), ErrorKind::Cost),
        (limiter.reserve("a", &[("tokens", 1)], too_long, later).err(), ErrorKind::MaxWait),
        (limiter.block("a", Duration::MAX - Duration::from_nanos(1), later).err(), ErrorKind::BlockDuration),
        (limiter.slice_counts("a", 2, later, &mut []).err(), ErrorKind::RuleIndex),
    ];
    for (error, kind) in errors {
        assert_eq!(error.map(|error| error.kind()), Some(kind));
    }
    assert_eq!((limiter.snapshot(), limiter.stats().denials), (before, 0));
}

#[test]
fn messages_quote_the_text_and_say_what_was_expected() {
    let cases = [
        ("1/s; 10/fortnight; 2/s", r#"in "10/fortnight": expected a time: ns, "#),
        ("10MB/s", r#"in "10MB/s": expected only k, K or M joined to a number"#),
        ("1,000/s aligned", r#"in "1,000/s aligned": expected fixed_window before this option (at byte 8)"#),
        ("10/s \u{1b}[2J", r#"in "10/s \u{1b}[2J": expected an algorithm (token_bucket, "#),
        ("200k/day sliding_log", "(use sliding_window strict for more); got 200000"),
        (&"é".repeat(100), "éé...\": expected a whole number"),
        (&format!("1/s{}", " ".repeat(19_998)), "expected at most 20,000 bytes of text"),
    ];
    for (text, message) in cases {
        let error = text.parse::<Policy>().unwrap_err().to_string();
        assert!(error.contains(message), "{error}");
    }
}

#[test]
fn counts_and_debt_saturate() {
    for algorithm in ["fixed_window", "sliding_window", "sliding_log", "sliding_counter"] {
        let mut limiter = Limiter::new(policy(&format!("10/s {algorithm}")));
        (0..12).for_each(|_| limiter.charge(MAX_AMOUNT, at(0)).unwrap());
        (0..9).for_each(|_| limiter.refund(MAX_AMOUNT, at(0), at(0)).unwrap());
        assert_eq!(limiter.status(at(0)).rules()[0].used, (1 << 53) - 9 * MAX_AMOUNT, "{algorithm}");
    }
    let mut bucket = Limiter::new(policy("1/s"));
    bucket.charge(MAX_AMOUNT, at(7)).unwrap();
    let denied = bucket.check(1, at(7)).unwrap();
    assert_eq!((denied.retry_after_ns, denied.reset_after_ns), (Some(2 * CENTURY), 2 * CENTURY));
}

#[test]
fn a_log_whose_sum_passes_64_bits_still_denies_until_its_last_charge_ends() {
    let mut log = Limiter::new(policy("100000/s sliding_log"));
    for now in 0..40_000 {
        log.charge(MAX_AMOUNT, at(now)).unwrap();
        assert_eq!(log.peek(1, at(now)).unwrap().retry_after_ns, Some(SECOND));
    }
}

#[test]
fn a_turn_after_the_last_timestamp_is_never() {
    for algorithm in Algorithm::ALL {
        let mut limiter = Limiter::new(policy(&format!("1/100 years {algorithm}")));
        assert_eq!(limiter.allow(1, at(LAST)), Ok(true));
        let denied = limiter.reserve(1, Duration::from_nanos(CENTURY), at(0)).unwrap();
        assert_eq!((denied.reason, denied.reset_after_ns), (Some(Reason::Never), LAST), "{algorithm}");
    }
}

/// Tests build with overflow checks, so any wrap or bad index here is a panic.
#[test]
fn extreme_arguments_overflow_nothing() {
    let (amounts, spans) = ([0, 1, 3, MAX_AMOUNT], [0, 1, 1_000, CENTURY]);
    let times = [0, 1, CENTURY, LAST - CENTURY, LAST - 1, LAST];
    let shapes =
        ["", "leaky_bucket", "fixed_window", "fixed_window aligned", "sliding_counter", "sliding_log"];
    let windows = ["sliding_window slices=1 strict", "sliding_window slices=1000 caps=0:999999999999999"];
    let mut rng = Rng::with_seed(5);
    for _ in 0..4_000 {
        let (limit, period) = (rng.choice(amounts).unwrap(), rng.choice(spans).unwrap());
        let text = format!("{limit}/{period}ns {}", rng.choice([&shapes[..], &windows].concat()).unwrap());
        let Ok(parsed) = text.parse::<Policy>() else { continue };
        let mut limiter = KeyedLimiter::new(parsed, TableOptions::new().max_keys(2)).unwrap();
        for _ in 0..25 {
            let (key, cost) = (rng.u8(..3), rng.choice(amounts).unwrap());
            let (now, span) =
                (at(rng.choice(times).unwrap()), Duration::from_nanos(rng.choice(spans).unwrap()));
            match rng.u8(..7) {
                0 => limiter.charge(key, cost, now).unwrap(),
                1 => limiter.refund(key, cost, at(rng.choice(times).unwrap()), now).unwrap(),
                2 => limiter.block(key, span, now).unwrap(),
                3 => limiter.resume(&limiter.snapshot(), span, now).unwrap(),
                4 => limiter.restore(&limiter.snapshot()).unwrap(),
                5 => assert!(limiter.reserve(key, cost, span, now).unwrap().reset_after_ns <= LAST, "{text}"),
                _ => assert_eq!(
                    limiter.peek(key, cost, now).map(|got| got.allowed),
                    limiter.allow(key, cost, now)
                ),
            }
            assert!(limiter.status(key, now).rules()[0].used <= 1 << 53, "{text}");
            limiter.slice_counts(key, 0, now, &mut [0; 1_001]).unwrap();
        }
    }
}
