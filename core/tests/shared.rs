//! The shared log in virtual time, where keys expire and folds come late. The Lua scripts are
//! tested on real servers, with the Python and JavaScript packages.

mod support;

use std::time::Duration;

use fastrand::Rng;
use support::{Op, SECOND, Spec, at, policy};
use tickgate::bindings::Amounts;
use tickgate::bindings::shared::{Answer, Call, Next, Record, Session, SharedError, SharedPolicy};
use tickgate::{Decision, Key};

const START: u64 = 1_800_000_000 * SECOND;
const MILLI: u64 = 1_000_000;

/// One key, kept as the scripts keep it.
#[derive(Default)]
struct Store {
    log: String,
    stamp: u64,
    expires_at_ms: u64,
}

impl Store {
    fn append(&mut self, request: &str, now: u64) -> String {
        let [magic, digest, generation, keep, extra, line] = request.split(' ').collect::<Vec<_>>()[..]
        else {
            panic!("malformed: {request}");
        };
        let live = self.expires_at_ms > now / MILLI;
        let log = if live { self.log.clone() } else { format!("{magic} {digest} {generation}\n") };
        self.stamp = (now / 1_000).max(self.stamp + 1);
        let reply = format!("{log}{line} {}\n", self.stamp);
        if keep != "0" {
            let kept = self.expires_at_ms.max(now / MILLI + keep.parse::<u64>().unwrap());
            (self.log, self.expires_at_ms) = (reply.clone(), kept + extra.parse::<u64>().unwrap());
        }
        reply
    }

    fn fold(&mut self, request: &str) {
        let (expires_at_ms, folded) = request.split_once(' ').unwrap();
        let same_generation = self.log.lines().next() == folded.lines().next();
        if let Some((_, rest)) = self.log.split_once(&folded[folded.len() - 18..]).filter(|_| same_generation)
        {
            if rest.is_empty() {
                self.expires_at_ms = expires_at_ms.parse().unwrap();
            }
            self.log = format!("{folded}{rest}");
        }
    }
}

fn shared(text: &str) -> SharedPolicy {
    SharedPolicy::new(policy(text)).unwrap()
}

fn spell(shared: &SharedPolicy, op: Op, cost: u64) -> String {
    let cost = Amounts::to_admit(shared.policy(), cost.into()).unwrap();
    let call = match op {
        Op::Allow => Call::reserve(cost, Duration::ZERO).unwrap(),
        Op::Reserve { max_wait } => Call::reserve(cost, Duration::from_nanos(max_wait)).unwrap(),
        Op::Peek => Call::peek(cost),
        Op::Charge => Call::charge(cost),
        Op::Refund { charged_at } => Call::refund(cost, at(charged_at)),
        Op::Block { duration } => Call::block(Duration::from_nanos(duration)).unwrap(),
        Op::Reset => Call::reset(),
    };
    call.spell(None)
}

fn keep(decision: &mut Option<Decision>) -> impl FnMut(Answer<'_>) {
    |answer| {
        if let Answer::Decided(decided) = answer {
            *decision = Some(*decided);
        }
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
            let mut decision = None;
            loop {
                let reply = store.append(&request, call.now);
                let next = session.read(&shared, reply.as_bytes(), 0, &mut keep(&mut decision)).unwrap();
                match next {
                    Next::Resend(again) => request = again,
                    Next::Fold(fold) => break late_folds.push(fold),
                    _ => break,
                }
            }
            assert_eq!(decision, expected, "seed {seed}: {text}: {call:?}");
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
            let mut decision = None;
            Session::new(0).read(&shared, &reply, 0, &mut keep(&mut decision)).unwrap();
            assert_eq!(decision, expected, "seed {seed}: {text}: {call:?}");
            stored = record.or(stored);
        }
    }
}

#[test]
fn a_stale_refund_is_sent_again_only_while_the_key_would_remember_it() {
    let (shared, mut session) = (shared("1/s"), Session::new(1));
    let request = session.request(&shared, spell(&shared, Op::Refund { charged_at: 0 }, 1).as_bytes());
    let reply = Store::default().append(&request, START);
    let mut read =
        |waited_ms| session.read(&shared, reply.as_bytes(), waited_ms, &mut |_| panic!("answered"));
    assert!(matches!(read(29_999), Ok(Next::Resend(_))));
    assert_eq!(read(30_000), Ok(Next::TooLate));
}

#[test]
fn a_silent_store_is_probed_once_a_second_until_it_replies() {
    let (shared, mut session) = (shared("1/s"), Session::new(1));
    for _ in 0..5 {
        assert!(session.may_ask(100));
        session.timed_out(100);
    }
    assert_eq!([1_099, 1_100, 1_101, 2_100].map(|now| session.may_ask(now)), [false, true, false, true]);
    let reply = Store::default().append(&session.request(&shared, b"c1,0"), START);
    session.read(&shared, reply.as_bytes(), 0, &mut |_| {}).unwrap();
    assert!(session.may_ask(2_101));
}

#[test]
fn names_are_frozen() {
    let shared = shared("10/second");
    let name = |key: Key| shared.name(key, false);
    assert_eq!(name("alice".into()), ":0b23b42c903a89df:alice");
    assert_eq!(name("12345678901234567890".into()), ":0b23b42c903a89df:12345678901234567890");
    assert_eq!(name("{a} %\0é".into()), ":0b23b42c903a89df:%7ba%7d%20%25%00%c3%a9");
    assert_eq!(name("alice@example.com".into()), ":0b23b42c903a89df:#58244df78e3ea8d4a789bbb22bde58");
    assert_eq!(shared.name(Key::default(), true), ":0b23b42c903a89dft:");
}

#[test]
fn no_reply_panics() {
    let (shared, mut session, mut store) =
        (shared("5/s; 9/m sliding_log"), Session::new(1), Store::default());
    let reply = store.append(&session.request(&shared, b"c1,0;x0;c2,5"), START);
    let Ok(Next::Resend(again)) = session.read(&shared, reply.as_bytes(), 0, &mut |_| {}) else { panic!() };
    let reply = store.append(&again, START + MILLI);
    let Ok(Next::Fold(fold)) = session.read(&shared, reply.as_bytes(), 0, &mut |_| {}) else { panic!() };
    store.fold(&fold);
    let reply =
        store.append(&session.request(&shared, b"r1,7;b9;d3,0@5;s0;p1,0"), START + SECOND).into_bytes();
    let (rng, mut refused) = (&mut Rng::with_seed(1), 0);
    for _ in 0..20_000 {
        let (mut altered, place) = (reply.clone(), rng.usize(..reply.len()));
        let inserted = vec![*rng.choice(b"0999 \n;#@,=cx\xff").unwrap(); rng.usize(..20)];
        altered.splice(place..(place + rng.usize(..4)).min(reply.len()), inserted);
        refused += usize::from(session.read(&shared, &altered, 0, &mut |_| {}).is_err());
    }
    assert!(refused > 10_000);
}

#[test]
fn a_long_log_cannot_be_shared() {
    assert!(SharedPolicy::new(policy("1000/s sliding_log")).is_ok());
    assert_eq!(SharedPolicy::new(policy("1/s; 1001/s sliding_log")).unwrap_err(), SharedError::LogLimit);
}
