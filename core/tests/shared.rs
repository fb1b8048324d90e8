//! Keys with no scope in virtual time, where keys expire and folds come late. The Lua scripts are
//! tested on real servers, with the Python and JavaScript packages.

#[path = "support/redis.rs"]
mod redis;
#[path = "support/store.rs"]
mod store;
mod support;

use fastrand::Rng;
use redis::{MILLI, Store};
use store::{START, settings, shared};
use support::{Op, SECOND, Spec, policy};
use tickgate::bindings::store::{Answer, Next, Record, Session, SharedError, SharedPolicy};
use tickgate::{Decision, Key};

fn spell(shared: &SharedPolicy, op: Op, cost: u64) -> String {
    let mut line = String::new();
    store::call(shared, op, cost).spell(None, &mut line);
    line
}

fn decision_in(answers: &[Answer]) -> Option<Decision> {
    match answers {
        [Answer::Decided(decision)] => Some(*decision),
        _ => None,
    }
}

/// Calls on whole microseconds that rise, as a server stamps them, each with a local limiter's decision.
fn history(rng: &mut Rng, text: &str, pace: u64) -> Vec<(support::Call, Option<Decision>)> {
    let (mut local, mut latest) = (support::keyed(text), 0);
    let step = |mut call: support::Call| {
        latest = (call.now / MILLI * MILLI).max(latest + MILLI);
        call.now = latest;
        if let Op::Allow = call.op {
            call.op = Op::Reserve { max_wait: 0 };
        }
        match call.on(&mut local) {
            support::Answer::Decision(decision) => (call, Some(*decision)),
            _ => (call, None),
        }
    };
    support::calls(rng, START, pace, 1).take(300).map(step).collect()
}

#[test]
fn expiry_late_folds_and_repeats_change_no_decision() {
    let (mut expiries, mut folds) = (0, 0);
    for seed in 0..300 {
        let rng = &mut Rng::with_seed(seed);
        let text = support::text(&Spec::several(rng, 600 * SECOND));
        let (shared, mut store, mut session) = (shared(&text), Store::default(), Session::new(seed << 32));
        let (mut late_folds, mut repeats) = (Vec::new(), Vec::new());
        let pace = rng.u64(1..=900) * SECOND;
        for (call, expected) in history(rng, &text, pace) {
            expiries += usize::from(store.expires_at_ms < call.now / MILLI);
            let mut request = session.request(&shared, spell(&shared, call.op, call.cost).as_bytes());
            let mut answers = Vec::new();
            loop {
                let reply = store.append(&request, call.now);
                let next = session.read(&shared, reply.as_bytes(), 0, &mut answers).unwrap();
                match next {
                    Next::Resend(again) => request = again,
                    Next::Fold(fold) => break late_folds.push(fold),
                    _ => break,
                }
            }
            assert_eq!(decision_in(&answers), expected, "seed {seed}: {text}: {call:?}");
            repeats.extend(request.contains('#').then_some(request));
            if !repeats.is_empty() && rng.u8(..8) == 0 {
                store.append(&repeats[rng.usize(..repeats.len())], call.now);
            }
            if !late_folds.is_empty() && rng.u8(..3) > 0 {
                store.fold(&late_folds.swap_remove(rng.usize(..late_folds.len())));
                folds += 1;
            }
        }
    }
    assert!(expiries > 1_000 && folds > 1_000, "{expiries} expiries, {folds} folds");
}

#[test]
fn a_durable_object_that_drops_expired_records_changes_no_decision() {
    for seed in 0..100 {
        let rng = &mut Rng::with_seed(seed);
        let text = support::text(&Spec::several(rng, 600 * SECOND));
        let (shared, mut stored) = (shared(&text), None::<Record>);
        for (call, expected) in history(rng, &text, 400 * SECOND) {
            stored.take_if(|record| record.expires_at_ms <= call.now / MILLI);
            let log = stored.as_ref().map(|record| record.log.as_bytes());
            let (reply, record) =
                shared.serve(log, spell(&shared, call.op, call.cost).as_bytes(), call.now / MILLI).unwrap();
            let mut answers = Vec::new();
            Session::new(0).read(&shared, &reply, 0, &mut answers).unwrap();
            assert_eq!(decision_in(&answers), expected, "seed {seed}: {text}: {call:?}");
            stored = record.or(stored);
        }
    }
}

#[test]
fn a_key_outlives_a_long_month_a_leap_year_and_a_lockout() {
    const DAY: u64 = 86_400 * SECOND;
    // 1 January 2028.
    const NOW: u64 = 21_184 * DAY;
    for (text, days) in [
        ("1/month fixed_window calendar", 31),
        ("1/year fixed_window calendar", 366),
        ("1/s fixed_window lockout=100year", 36_500),
    ] {
        for op in [Op::Allow, Op::Charge] {
            let (shared, mut store) = (shared(text), Store::default());
            let call = spell(&shared, op, 1);
            store.append(&Session::new(1).request(&shared, call.as_bytes()), NOW);
            let record = shared.serve(None, call.as_bytes(), NOW / MILLI).unwrap().1.unwrap();
            for expires_at_ms in [store.expires_at_ms, record.expires_at_ms] {
                assert_eq!((expires_at_ms * MILLI - NOW) / DAY, days, "{text}: {op:?}");
            }
        }
    }
}

#[test]
fn a_stale_refund_is_sent_again_only_while_the_key_would_remember_it() {
    let (shared, mut session) = (shared("1/s"), Session::new(1));
    let request = session.request(&shared, spell(&shared, Op::Refund { charged_at: 0 }, 1).as_bytes());
    let reply = Store::default().append(&request, START);
    let mut answers = Vec::new();
    let mut read = |waited_ms| session.read(&shared, reply.as_bytes(), waited_ms, &mut answers);
    assert!(matches!(read(29_999), Ok(Next::Resend(_))));
    assert_eq!(read(30_000), Ok(Next::TooLate));
    assert_eq!(answers, []);
}

#[test]
fn names_are_frozen() {
    let shared = shared("10/second");
    let name = |key: Key| settings(None).name(&shared, key, false);
    assert_eq!(name("alice".into()), ":0b23b42c903a89df:alice");
    assert_eq!(name("12345678901234567890".into()), ":0b23b42c903a89df:12345678901234567890");
    assert_eq!(name("{a} %\0é".into()), ":0b23b42c903a89df:%7ba%7d%20%25%00%c3%a9");
    assert_eq!(name("alice@example.com".into()), ":0b23b42c903a89df:#58244df78e3ea8d4a789bbb22bde58");
    assert_eq!(settings(None).name(&shared, Key::default(), true), ":0b23b42c903a89dft:");
}

#[test]
fn no_reply_panics() {
    let (shared, mut session, mut store) =
        (shared("5/s; 9/m sliding_log"), Session::new(1), Store::default());
    let reply = store.append(&session.request(&shared, b"c1,0;x0;c2,5"), START);
    let Ok(Next::Resend(again)) = session.read(&shared, reply.as_bytes(), 0, &mut Vec::new()) else {
        panic!()
    };
    let reply = store.append(&again, START + MILLI);
    let Ok(Next::Fold(fold)) = session.read(&shared, reply.as_bytes(), 0, &mut Vec::new()) else { panic!() };
    store.fold(&fold);
    let reply =
        store.append(&session.request(&shared, b"r1,7;b9;d3,0@5;s0;p1,0"), START + SECOND).into_bytes();
    let (rng, mut refused) = (&mut Rng::with_seed(1), 0);
    for _ in 0..20_000 {
        let (mut altered, place) = (reply.clone(), rng.usize(..reply.len()));
        let inserted = vec![*rng.choice(b"0999 \n;#@,=cx\xff").unwrap(); rng.usize(..20)];
        altered.splice(place..(place + rng.usize(..4)).min(reply.len()), inserted);
        refused += usize::from(session.read(&shared, &altered, 0, &mut Vec::new()).is_err());
    }
    assert!(refused > 10_000);
}

#[test]
fn a_long_log_cannot_be_shared() {
    assert!(SharedPolicy::new(policy("1000/s sliding_log")).is_ok());
    assert_eq!(SharedPolicy::new(policy("1/s; 1001/s sliding_log")).unwrap_err(), SharedError::LogLimit);
}
