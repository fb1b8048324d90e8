//! A table of one algorithm: that it decides as a keyed limiter does, and who gets room in it.

mod support;

use std::time::Duration;

use fastrand::Rng;
use support::{Op, SECOND, Spec, at, calls, policy};
use tickgate::{
    Algorithm, Decision, ErrorKind, FixedWindow, KeyedGate, KeyedLimiter, LeakyBucket, MAX_AMOUNT, Meter,
    OnFull, Rate, Reason, SlidingCounter, SlidingLog, SlidingWindow, TokenBucket,
};

/// Evaluates `$body` with `$meter` as the algorithm of a `Spec`.
macro_rules! with_meter {
    ($spec:ident, |$meter:ident| $body:expr) => {{
        macro_rules! run {
            ($made:expr) => {{
                let $meter = $made.unwrap();
                $body
            }};
        }
        let rate = Rate::per_nanos($spec.limit, $spec.period);
        let fixed = if $spec.aligned { FixedWindow::aligned(rate) } else { FixedWindow::new(rate) };
        let sliding = SlidingWindow::new(rate, $spec.slices).unwrap();
        let sliding = if $spec.strict { sliding.strict() } else { sliding };
        match ($spec.algorithm, $spec.lockout.map(Duration::from_nanos)) {
            (Algorithm::TokenBucket, _) if $spec.limit == 0 => run!(TokenBucket::new(rate)),
            (Algorithm::TokenBucket, _) => run!(TokenBucket::with_burst(rate, $spec.burst)),
            (Algorithm::LeakyBucket, _) => run!(LeakyBucket::new(rate)),
            (Algorithm::FixedWindow, None) => run!(fixed),
            (Algorithm::FixedWindow, Some(lockout)) => run!(fixed.unwrap().with_lockout(lockout)),
            (Algorithm::SlidingWindow, _) if $spec.caps.is_empty() => run!(Some(sliding)),
            (Algorithm::SlidingWindow, _) => run!(sliding.with_caps(&$spec.caps)),
            (Algorithm::SlidingLog, _) => run!(SlidingLog::new(rate)),
            _ => run!(SlidingCounter::new(rate)),
        }
    }};
}

/// The public parts of a decision, for any number of rules.
macro_rules! fields {
    ($of:ident) => {{
        let waits = ($of.delay_ns, $of.retry_after_ns, $of.reset_after_ns);
        ($of.allowed, $of.reason, $of.remaining, $of.at, waits, $of.rule, $of.rules())
    }};
}

fn table<A: Meter>(meter: A, keys: usize, on_full: OnFull) -> KeyedGate<A, Vec<u64>> {
    let words = keys * KeyedGate::<A, Vec<u64>>::key_words(&meter);
    KeyedGate::with_storage(meter, vec![u64::MAX; words], on_full).unwrap()
}

/// Plays the same calls on both kinds of table, each with `room`, and returns how many were refused it.
fn compare(rng: &mut Rng, spec: &Spec, meter: impl Meter, room: usize, keys: u64, on_full: OnFull) -> usize {
    let (mut gate, policy) = (table(meter, room, on_full), policy(&spec.text()));
    let storage = vec![0; policy.table_words(room)];
    let mut limiter = KeyedLimiter::with_storage(policy, storage, on_full, 1).unwrap();
    let (start, mut refused) = (rng.u64(..1 << 62) >> rng.u32(..62), 0);
    for call in calls(rng, start, spec.period / 2 + 1, keys).take(300) {
        let (key, cost, now) = (call.key, call.cost, at(call.now));
        let mut agree = |ours: Decision<1>, theirs: Decision| {
            assert_eq!(fields!(ours), fields!(theirs), "{} {call:?}", spec.text());
            refused += usize::from(ours.reason == Some(Reason::Full));
        };
        match call.op {
            Op::Allow => assert_eq!(gate.allow(key, cost, now), limiter.allow(key, cost, now), "{call:?}"),
            Op::Peek => agree(gate.peek(key, cost, now).unwrap(), limiter.peek(key, cost, now).unwrap()),
            Op::Reserve { .. } | Op::Block { .. } => {
                agree(gate.check(key, cost, now).unwrap(), limiter.check(key, cost, now).unwrap());
            }
            Op::Charge => assert_eq!(gate.charge(key, cost, now), limiter.charge(key, cost, now), "{call:?}"),
            Op::Refund { charged_at } => {
                gate.refund(key, cost, at(charged_at), now).unwrap();
                limiter.refund(key, cost, at(charged_at), now).unwrap();
            }
            Op::Reset => {
                gate.reset(key, now);
                limiter.reset(key, now);
            }
        }
    }
    assert_eq!(gate.evictions(), 0);
    refused
}

#[test]
fn it_decides_as_a_keyed_limiter_of_one_rule() {
    let mut rng = Rng::with_seed(1);
    for &algorithm in Algorithm::ALL {
        let mut refused = 0;
        for _ in 0..40 {
            let spec = Spec::random(&mut rng, algorithm, 60, true);
            // With up to eight keys, a full keyed limiter also reads them all.
            for (room, keys, on_full) in [(16, 16, OnFull::Evict), (rng.usize(1..=8), 12, OnFull::Deny)] {
                refused += with_meter!(spec, |meter| compare(&mut rng, &spec, meter, room, keys, on_full));
            }
        }
        assert!(refused > 100, "{algorithm} was refused room only {refused} times");
    }
}

#[test]
fn a_flood_of_new_keys_is_counted_and_frees_no_limited_key() {
    for &algorithm in Algorithm::ALL {
        for (limit, keys) in [(1, 2), (3, 2), (3, 16)] {
            let any = Spec::random(&mut Rng::with_seed(1), algorithm, 1, false);
            let spec = Spec { limit, burst: limit, period: SECOND, caps: vec![], ..any };
            with_meter!(spec, |meter| {
                let mut table = table(meter, keys, OnFull::Evict);
                assert_eq!(table.allow("abuser", limit, at(0)), Ok(true));
                // With a limit of 1, only its denial tells the abuser from the flood.
                assert!(limit > 1 || !table.allow("abuser", 1, at(0)).unwrap());
                assert!((0..100).all(|key| table.allow(key, 1, at(key)).unwrap()));
                assert_eq!(
                    table.check("abuser", 1, at(100)).unwrap().reason,
                    Some(Reason::Limit),
                    "{algorithm}"
                );
                assert_eq!(table.evictions(), 101 - keys as u64);
            });
        }
    }
}

#[test]
fn one_key_too_many_does_not_let_every_key_through() {
    for cost in [1, 100] {
        let mut table = table(TokenBucket::new(Rate::per_second(10 * cost)).unwrap(), 16, OnFull::Evict);
        let mut denials = [0; 17];
        for turn in 0..17 * 100 {
            let allowed = table.allow(turn % 17, cost, at(turn * SECOND / 1_000)).unwrap();
            denials[turn as usize % 17] += u32::from(!allowed);
        }
        assert!(denials.iter().filter(|&&count| count > 50).count() >= 15, "{denials:?}");
    }
}

#[test]
fn the_empty_key_is_one_like_any_other() {
    let mut table = FixedWindow::new(Rate::per_hour(1)).unwrap().gate().keyed::<12>(OnFull::Deny).unwrap();
    let verdicts = ["a", "", "b", "", "c"].map(|key| table.check(key, 1, at(0)).unwrap().reason);
    assert_eq!(verdicts, [None, None, None, Some(Reason::Limit), Some(Reason::Full)]);
}

#[test]
fn a_bad_argument_changes_nothing() {
    let bucket = TokenBucket::new(Rate::per_second(2)).unwrap();
    assert_eq!(bucket.gate().keyed::<3>(OnFull::Deny).unwrap_err().kind(), ErrorKind::Storage);
    let mut short = [7; 3];
    assert_eq!(
        KeyedGate::with_storage(bucket, &mut short, OnFull::Deny).unwrap_err().kind(),
        ErrorKind::Storage
    );
    assert_eq!(short, [7; 3]);

    let mut table = table(bucket, 1, OnFull::Evict);
    table.charge("held", 1, at(0)).unwrap();
    let (before, cost, later) = (format!("{table:?}"), MAX_AMOUNT + 1, at(SECOND));
    let errors = [
        table.allow("new", cost, later).err(),
        table.check("new", cost, later).err(),
        table.peek("new", cost, later).err(),
        table.charge("new", cost, later).err(),
        table.refund("held", cost, at(0), later).err(),
    ];
    assert_eq!(errors.map(|error| error.map(|error| error.kind())), [Some(ErrorKind::Cost); 5]);
    assert_eq!(format!("{table:?}"), before);
}
