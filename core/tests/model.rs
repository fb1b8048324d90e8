//! The limiter against a model that follows docs/semantics.md word for word, and keeps every key for ever.

#[path = "support/account.rs"]
mod account;
#[path = "support/family.rs"]
mod family;
#[path = "support/meter.rs"]
mod meter;
mod support;

use account::{Account, Applied};
use family::{SHORT, families};
use fastrand::Rng;
use support::{Answer, Call, Op, Spec, at, calls, keyed, text};
use tickgate::{KeyedLimiter, Memory, OnFull};

struct Model {
    keys: [Account; 2],
    time: u64,
}

impl Model {
    fn new(policy: &[Spec]) -> Self {
        let mut new = Account::default();
        new.reset(policy);
        Self { keys: [new.clone(), new], time: 0 }
    }

    /// Makes `call` on both, and then asks for the key's status.
    fn compare<M: Memory>(
        &mut self,
        limiter: &mut KeyedLimiter<M>,
        policy: &[Spec],
        call: Call,
        context: &dyn Fn() -> String,
    ) {
        let (time, key) = (call.now.max(self.time), &mut self.keys[call.key as usize]);
        self.time = if let Op::Peek = call.op { self.time } else { time };
        let before = key.clone();
        let context = || format!("{}\nunder {}: {call:?}\n{before:?}", context(), text(policy));
        match (call.on(limiter), call.op) {
            (Answer::Verdict(allowed), _) => {
                assert_eq!(
                    allowed,
                    key.decide(policy, call, time, 0, true).reason.is_none(),
                    "{}",
                    context()
                );
            }
            (Answer::Decision(got), op) => {
                let expected = match op {
                    Op::Reserve { max_wait } => key.decide(policy, call, time, max_wait, true),
                    _ => key.clone().decide(policy, call, time, 0, false),
                };
                let outcome = Applied {
                    reason: got.reason,
                    at: got.at.map(|at| at.as_nanos()),
                    wait: if got.allowed { Some(got.delay_ns) } else { got.retry_after_ns },
                    rules: got.rules().iter().map(|rule| (rule.remaining, rule.reset_after_ns)).collect(),
                    rule: got.rule,
                };
                assert_eq!(outcome, expected, "{}", context());
                assert_eq!(got.allowed, expected.reason.is_none());
                assert_eq!(Some(got.remaining), expected.rules.iter().map(|rule| rule.0).min());
                assert_eq!(Some(got.reset_after_ns), expected.rules.iter().map(|rule| rule.1).max());
            }
            (_, Op::Charge) => key.charge(policy, call, time),
            (_, Op::Refund { charged_at }) => key.refund(policy, call, time, charged_at),
            (_, Op::Block { duration }) => key.block(policy, time, duration),
            _ => key.reset(policy),
        }
        let (got, (closed_for, rules, used)) =
            (limiter.status(call.key, at(call.now)), key.status(policy, call, time));
        let figures = got.rules().iter().map(|rule| (rule.remaining, rule.reset_after_ns)).collect();
        assert_eq!((got.closed_for_ns, figures), (closed_for, rules), "status after {}", context());
        // The model knows a closed key only from the time at which it opens.
        if closed_for == 0 {
            assert_eq!(
                got.rules().iter().map(|rule| rule.used).collect::<Vec<_>>(),
                used,
                "status after {}",
                context()
            );
        }
    }
}

fn assert_often_seen(models: &[Model], clauses: &[&str]) {
    for clause in clauses {
        let count: u32 =
            models.iter().flat_map(|model| &model.keys).filter_map(|key| key.seen.get(clause)).sum();
        assert!(count > 50, "{clause}: {count}");
    }
}

#[test]
fn every_field_of_every_decision_matches_the_model() {
    for seed in 0..400 {
        let mut rng = Rng::with_seed(seed);
        let specs = Spec::several(&mut rng, 30);
        let (mut limiter, mut model) = (keyed(&text(&specs)), Model::new(&specs));
        for call in calls(&mut rng, 0, 20, 2).take(150) {
            model.compare(&mut limiter, &specs, call, &|| format!("seed {seed}"));
        }
    }
}

#[test]
fn keys_are_carried_as_in_the_model() {
    let mut models = Vec::new();
    for mut family in families(25, &[SHORT]) {
        let (mut limiter, mut model) = (family.keyed(), Model::new(&family.specs[0]));
        for (under, call) in family.calls(100, 2) {
            limiter.set_policy(family.policies[under].clone()).unwrap();
            model.compare(&mut limiter, &family.specs[under], call, &|| family.to_string());
        }
        models.push(model);
    }
    assert_often_seen(
        &models,
        &[
            "a move is harmless",
            "an admission moves",
            "a charge moves",
            "a denied key stays",
            "a charged key stays",
            "a bucket becomes its pair",
            "a lockout closes",
            "a remembered twin counts",
            "a remembered donor counts",
            "a donor is refunded",
        ],
    );
}

#[test]
fn keys_in_fixed_storage_move_at_once_as_in_the_model() {
    let mut models = Vec::new();
    for mut family in families(12, &[SHORT]) {
        let first = family.policies[0].clone();
        let mut limiter = KeyedLimiter::with_storage(first, [u64::MAX; 200], OnFull::Deny, 1).unwrap();
        let mut model = Model::new(&family.specs[0]);
        for (under, call) in family.calls(100, 2) {
            limiter.set_policy(family.policies[under].clone(), at(call.now)).unwrap();
            model.time = model.time.max(call.now);
            model.keys.iter_mut().for_each(|key| key.move_at_once(&family.specs[under], model.time));
            model.compare(&mut limiter, &family.specs[under], call, &|| family.to_string());
        }
        models.push(model);
    }
    assert_often_seen(&models, &["a lockout becomes a block", "a debt is cut", "an inheritance is cut"]);
}
