//! What holds for any traffic while the policy keeps changing.

#[path = "support/family.rs"]
mod family;
mod support;

use std::cell::Cell;

use family::{SCALES, families};
use support::{Answer, Call, Op, at};
use tickgate::{
    Fixed, Growing, KeyedLimiter, Limiter, OnFull, Policy, SyncKeyedLimiter, SyncLimiter, TableOptions,
};

const CHECK: Op = Op::Reserve { max_wait: 0 };

fn growing(policy: &Policy) -> KeyedLimiter<Growing> {
    KeyedLimiter::new(policy.clone(), TableOptions::new().seed(1)).unwrap()
}

/// Whether a key is under another policy than the limiter's, or remembers rules.
fn is_unsettled(limiter: &KeyedLimiter<Growing>, key: u64) -> bool {
    Limiter::new(limiter.policy()).restore(&limiter.snapshot_key(key)).is_err()
}

#[test]
fn a_denied_call_is_admitted_at_retry_after_and_not_a_nanosecond_sooner() {
    let mut denials = 0;
    for mut family in families(12, SCALES) {
        let mut limiter = family.keyed();
        for (under, call) in family.calls(100, 1) {
            limiter.set_policy(family.policies[under].clone()).unwrap();
            let (Answer::Decision(decision), CHECK) = (call.on(&mut limiter), call.op) else {
                continue;
            };
            let Some(wait) = decision.retry_after_ns.filter(|_| !decision.allowed) else { continue };
            let allowed_after =
                |wait| Call { now: call.now + wait, ..call }.on(&mut limiter.clone()).decision().allowed;
            assert!(allowed_after(wait) && !allowed_after(wait - 1), "{family}: {call:?}");
            denials += u32::from(is_unsettled(&limiter, 0));
        }
    }
    assert!(denials > 1_000, "{denials}");
}

#[test]
fn peek_and_status_agree_with_check() {
    let mut carried = 0;
    for mut family in families(8, SCALES) {
        let mut limiter = family.keyed();
        for (under, call) in family.calls(100, 1) {
            limiter.set_policy(family.policies[under].clone()).unwrap();
            let peeked = Call { op: Op::Peek, ..call }.on(&mut limiter).decision();
            let checked = Call { op: CHECK, ..call }.on(&mut limiter.clone()).decision();
            assert!(checked.allowed || peeked == checked, "{family}: {call:?}");
            assert_eq!((peeked.reason, peeked.at), (checked.reason, checked.at), "{family}: {call:?}");
            let status = limiter.status(0, at(call.now));
            for (rule, peeked) in status.rules().iter().zip(peeked.rules()) {
                assert_eq!(rule.remaining, peeked.remaining, "{family}: {call:?}");
            }
            let costs: Vec<_> = family.specs[under].iter().map(|rule| call.cost_in(rule.unit)).collect();
            if !costs.contains(&0) {
                let fits = status.rules().iter().zip(costs).all(|(rule, cost)| cost <= rule.remaining);
                assert_eq!(checked.allowed, fits, "{family}: {call:?}");
            }
            carried += u32::from(is_unsettled(&limiter, 0));
            call.on(&mut limiter);
        }
    }
    assert!(carried > 5_000, "{carried}");
}

#[test]
fn dropping_idle_keys_changes_no_decision() {
    let mut dropped = 0;
    for mut family in families(6, SCALES) {
        let (mut limiter, mut forgetful) = (family.keyed(), family.keyed());
        let empty = family.policies.iter().map(|policy| growing(policy).snapshot_len()).collect::<Vec<_>>();
        for (under, call) in family.calls(100, 3) {
            limiter.set_policy(family.policies[under].clone()).unwrap();
            forgetful.set_policy(family.policies[under].clone()).unwrap();
            assert_eq!(call.on(&mut forgetful), call.on(&mut limiter), "{family}: {call:?}");
            let before = forgetful.stats().keys;
            for key in 0..3 {
                if forgetful.snapshot_key(key).len() == empty[under] {
                    forgetful.reset(key, forgetful.time());
                }
            }
            dropped += before - forgetful.stats().keys;
        }
    }
    assert!(dropped > 1_000, "{dropped}");
}

#[test]
fn snapshots_change_no_decision_and_carrying_one_equals_set_policy() {
    let mut unsettled = 0;
    for mut family in families(8, SCALES) {
        let [mut limiter, mut whole, mut by_key, mut carried] = [(); 4].map(|()| family.keyed());
        for (under, call) in family.calls(80, 2) {
            let policy = &family.policies[under];
            for each in [&mut limiter, &mut whole, &mut by_key] {
                each.set_policy(policy.clone()).unwrap();
            }
            let snapshot = std::mem::replace(&mut carried, growing(policy)).snapshot();
            carried.restore_carrying(&snapshot).unwrap();

            let snapshot = std::mem::replace(&mut whole, growing(policy)).snapshot();
            whole.restore(&snapshot).unwrap();
            assert_eq!(whole.snapshot_len(), snapshot.len(), "{family}: {call:?}");

            let snapshot = by_key.snapshot_key(call.key);
            by_key.reset(call.key, by_key.time());
            by_key.restore_key(call.key, &snapshot).unwrap();

            unsettled += u32::from(is_unsettled(&limiter, call.key));
            let answer = call.on(&mut limiter);
            for (name, each) in [("carried", &mut carried), ("whole", &mut whole), ("by key", &mut by_key)] {
                assert_eq!(call.on(each), answer, "{name}, {family}: {call:?}");
            }
        }
    }
    assert!(unsettled > 5_000, "{unsettled}");
}

#[test]
fn a_fixed_table_a_limiter_a_key_and_their_snapshots_all_carry_alike() {
    const KEYS: u64 = 5;
    let (mut grown, mut shrunk) = (0, 0);
    for mut family in families(8, SCALES) {
        // The storage only just holds the keys, so that every move overlaps.
        let words = family.policies.iter().map(|policy| policy.table_words(KEYS as usize)).max().unwrap();
        let fixed = |policy: &Policy| -> KeyedLimiter<Fixed<Vec<u64>>> {
            KeyedLimiter::with_storage(policy.clone(), vec![u64::MAX; words], OnFull::Deny, 3).unwrap()
        };
        let (mut table, mut reopened) = (fixed(&family.policies[0]), fixed(&family.policies[0]));
        let mut singles = vec![Limiter::new(family.policies[0].clone()); KEYS as usize];
        for (under, call) in family.calls(100, KEYS) {
            let (policy, now) = (&family.policies[under], at(call.now).max(table.time()));
            grown += u32::from(table.stats().keys > 2 && policy.state_words() > table.policy().state_words());
            shrunk +=
                u32::from(table.stats().keys > 2 && policy.state_words() < table.policy().state_words());
            table.set_policy(policy.clone(), now).unwrap();

            reopened.reset("nobody", now);
            let snapshot = std::mem::replace(&mut reopened, fixed(policy)).snapshot();
            reopened.restore_carrying(&snapshot).unwrap();

            let mut single = Limiter::new(policy.clone());
            single.reset(now);
            single.restore_carrying(&singles[call.key as usize].snapshot()).unwrap();
            singles.iter_mut().for_each(|single| single.set_policy(policy.clone(), now).unwrap());

            let answer = call.on(&mut table);
            assert_eq!(call.on_one(&mut singles[call.key as usize]), answer, "{family}: {call:?}");
            assert_eq!(call.on(&mut reopened), answer, "{family}: {call:?}");
            assert_eq!(call.on_one(&mut single), answer, "{family}: {call:?}");
        }
    }
    assert!(grown.min(shrunk) > 1_000, "{grown}, {shrunk}");
}

#[test]
fn handles_decide_as_a_table_whose_policy_is_set() {
    let mut unsettled = 0;
    for mut family in families(6, SCALES) {
        let now = Cell::new(0);
        let (clock, first) = (|| at(now.get()), family.policies[0].clone());
        let keyed =
            SyncKeyedLimiter::with_clock(first.clone(), TableOptions::new().max_keys(600), clock).unwrap();
        let keyed: Vec<_> =
            family.policies.iter().map(|policy| keyed.with_policy(policy.clone()).unwrap()).collect();
        let lone = SyncLimiter::with_clock(first, clock);
        let lone: Vec<_> = family.policies.iter().map(|policy| lone.with_policy(policy.clone())).collect();
        let mut table = family.keyed();
        for (under, call) in family.calls(120, 2) {
            now.set(call.now.max(now.get()));
            let (call, other) = (Call { now: now.get(), ..call }, family.rng.usize(..lone.len()));
            // Looks through another handle must change nothing, and snapshots must keep all.
            let peek = Call { op: Op::Peek, key: 0, ..call };
            assert_eq!(peek.on_sync_one(&lone[other]), peek.on_sync(&keyed[other]), "{family}: {call:?}");
            assert_eq!(
                lone[other].status().rules()[0].remaining,
                keyed[other].status(0).rules()[0].remaining
            );
            match family.rng.u8(..12) {
                0 => lone[under].restore_carrying(&lone[other].snapshot()).unwrap(),
                1 => keyed[under].restore_carrying(&keyed[other].snapshot()).unwrap(),
                2 => keyed[under].restore_key(0, &lone[under].snapshot()).unwrap(),
                3 => lone[under].restore(&keyed[under].snapshot_key(0)).unwrap(),
                _ => {}
            }

            table.set_policy(family.policies[under].clone()).unwrap();
            unsettled += u32::from(is_unsettled(&table, call.key));
            let answer = call.on(&mut table);
            assert_eq!(call.on_sync(&keyed[under]), answer, "{family}: {call:?}");
            if call.key == 0 {
                assert_eq!(call.on_sync_one(&lone[under]), answer, "{family}: {call:?}");
            }
        }
    }
    assert!(unsettled > 5_000, "{unsettled}");
}
