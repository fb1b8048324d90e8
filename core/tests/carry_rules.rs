//! The five rules of "Changing a policy" in docs/semantics.md, for every pair of algorithms. Each is held
//! against limiters that never change their policy, and not against a model.

#[path = "support/family.rs"]
mod family;
#[path = "support/guarantee.rs"]
mod guarantee;
mod support;

use family::{Family, SCALES, are_twins, families};
use support::{Answer, Call, Op, Spec, at, keyed, policy, text};
use tickgate::{Algorithm, Growing, KeyedLimiter, Limiter, RuleStatus};

const CHECK: Op = Op::Reserve { max_wait: 0 };

/// Shows `look` one key after each of its calls under the first policy, with a check at the limiter's time.
fn after_each_call(family: &mut Family, mut look: impl FnMut(&Family, &KeyedLimiter<Growing>, Call)) {
    let mut limiter = family.keyed();
    for (_, call) in family.calls(40, 1) {
        call.on(&mut limiter);
        look(family, &limiter, Call { op: CHECK, now: limiter.time().as_nanos(), ..call });
    }
}

fn changed(limiter: &KeyedLimiter<Growing>, specs: &[Spec]) -> KeyedLimiter<Growing> {
    let mut changed = limiter.clone();
    changed.set_policy(policy(&text(specs))).unwrap();
    changed
}

fn first_rule(limiter: &KeyedLimiter<Growing>, now: u64) -> RuleStatus {
    limiter.status(0, at(now)).rules()[0]
}

/// Puts a twin of `rule` at the head of each policy, in a unit that no other rule counts.
fn led_by_twins(mut family: Family, rule: Spec) -> Family {
    let mut specs = family.specs.clone();
    for rules in &mut specs {
        let twins = std::iter::repeat_with(|| family.with_other_limit(&rule));
        rules.insert(0, Spec { unit: "bytes", ..twins.into_iter().find(|twin| twin.limit > 0).unwrap() });
    }
    family.with(specs)
}

#[test]
fn a_window_or_log_decides_as_if_the_new_limit_had_always_applied() {
    let mut over_the_limit = 0;
    for family in families(8, SCALES).filter(|family| !family.specs[0][0].is_bucket()) {
        let rule = Spec { lockout: None, ..family.specs[0][0].clone() };
        let mut family = led_by_twins(family, rule);
        let (mut limiter, mut counter) =
            (family.keyed(), keyed(&Spec { limit: 99, ..family.specs[0][0].clone() }.text()));
        for (under, call) in family.calls(100, 1) {
            let call = Call { op: CHECK, now: call.now.max(limiter.time().as_nanos()), ..call };
            limiter.set_policy(family.policies[under].clone()).unwrap();
            let (status, limit) = (limiter.status(0, at(call.now)), family.specs[under][0].limit);
            if status.closed_for_ns == 0 {
                let (got, counted) = (status.rules()[0], first_rule(&counter, call.now));
                let remaining = counted.remaining.min(limit.saturating_sub(counted.used));
                assert_eq!(
                    (got.used, got.remaining, got.reset_after_ns),
                    (counted.used, remaining, counted.reset_after_ns),
                    "{family}: {call:?}"
                );
                over_the_limit += u32::from(got.used > limit);
            }
            if call.on(&mut limiter).decision().allowed {
                Call { op: Op::Charge, ..call }.on(&mut counter);
            }
        }
    }
    assert!(over_the_limit > 300, "{over_the_limit}");
}

#[test]
fn a_bucket_keeps_the_units_that_it_owes() {
    let mut debts = 0;
    for family in families(8, SCALES).filter(|family| family.specs[0][0].is_bucket()) {
        let rule = family.specs[0][0].clone();
        after_each_call(&mut led_by_twins(family, rule), |family, limiter, call| {
            let mut changed = changed(limiter, &family.specs[1]);
            let (owed, was_open) =
                (first_rule(limiter, call.now).used, changed.status(0, at(call.now)).closed_for_ns == 0);
            let cost = if call.on(&mut changed).decision().allowed { call.cost_in("bytes") } else { 0 };
            if was_open {
                assert_eq!(first_rule(&changed, call.now).used, owed + cost, "{family}: {call:?}");
                debts += u32::from(owed > 0);
            }
        });
    }
    assert!(debts > 1_000, "{debts}");
}

#[test]
fn any_other_rule_inherits_what_its_donor_has_used_as_one_charge() {
    let (mut inherited, mut started_new, mut moved) = (0, 0, 0);
    for mut family in families(8, SCALES) {
        after_each_call(&mut family, |family, limiter, call| {
            let (old, new) = (&family.specs[0], &family.specs[1]);
            let (before, mut changed) = (limiter.status(0, at(call.now)), changed(limiter, new));
            let after = changed.status(0, at(call.now));
            let has_moved = Call { cost: 0, ..call }.on(&mut changed).decision().allowed;
            for (index, rule) in new.iter().enumerate() {
                if after.closed_for_ns > 0 || old.iter().any(|old| are_twins(old, rule)) {
                    continue;
                }
                let donors = old.iter().zip(before.rules());
                let donor = donors
                    .filter(|(old, _)| old.unit == rule.unit && old.limit > 0 && old.period <= rule.period)
                    .map(|(old, status)| (old.period, status.used))
                    .max();
                let (used, mut alone) = (
                    donor.map_or(0, |(_, used)| used),
                    keyed(&Spec { lockout: None, ..rule.clone() }.text()),
                );
                alone.charge(0, used, at(call.now)).unwrap();
                let (got, expected) = (after.rules()[index], first_rule(&alone, call.now));
                assert_eq!(
                    (got.used, got.remaining),
                    (expected.used, expected.remaining),
                    "{family}: {call:?}"
                );
                for later in (0..4).map(|thirds| call.now + thirds * rule.period / 3).filter(|_| has_moved) {
                    let got = changed.status(0, at(later)).rules()[index];
                    assert_eq!(got, first_rule(&alone, later), "{family}: {call:?}");
                }
                inherited += u32::from(used > 0);
                moved += u32::from(used > 0 && has_moved);
                started_new += u32::from(donor.is_none() && before.rules()[0].used > 0);
            }
        });
    }
    assert!(inherited.min(started_new).min(moved) > 500, "{inherited}, {started_new}, {moved}");
}

#[test]
fn blocks_and_bookings_stay() {
    let mut held = 0;
    for mut family in families(8, SCALES) {
        let has_lockout = family.specs.iter().flatten().any(|rule| rule.lockout.is_some());
        let (mut limiter, mut closed_until, mut closed_under) = (family.keyed(), 0, 0);
        for (under, call) in family.calls(100, 1) {
            limiter.set_policy(family.policies[under].clone()).unwrap();
            let (time, was_closed_until) = (call.now.max(limiter.time().as_nanos()), closed_until);
            let opens_at = time + limiter.status(0, at(time)).closed_for_ns;
            assert!(opens_at == closed_until.max(time) || has_lockout && opens_at > closed_until, "{family}");
            held += u32::from(closed_until > time && under != closed_under);
            match (call.op, call.on(&mut limiter)) {
                (Op::Block { duration }, _) => closed_until = closed_until.max(time + duration),
                (Op::Reset, _) => closed_until = 0,
                (_, Answer::Verdict(allowed)) => assert!(!allowed || closed_until <= time, "{family}"),
                (Op::Reserve { .. }, Answer::Decision(decision)) if decision.allowed => {
                    assert!(decision.at.unwrap().as_nanos() >= closed_until, "{family}: {call:?}");
                    closed_until =
                        decision.at.filter(|&until| until > at(time)).map_or(0, |at| at.as_nanos());
                }
                _ => {}
            }
            closed_under = if closed_until > was_closed_until { under } else { closed_under };
        }
    }
    assert!(held > 500, "{held}");
}

#[test]
fn a_carry_ends_no_lockout() {
    let mut reopened = 0;
    for mut family in families(4, SCALES) {
        let (calls, mut specs) = (family.calls(60, 1), family.specs.clone());
        let (start, end) = (calls[0].1.now, calls.iter().map(|(_, call)| call.now + 1).max().unwrap());
        let locking = |limit, lockout| format!("; {limit} tries/1ns fixed_window lockout={lockout}ns");
        let heirs = [locking(9, end - start), locking(3, 1), "; 9 tries/1ns".into(), String::new()];
        family.rng.shuffle(&mut specs);
        let first = text(&specs[0]) + &locking(3, end - start);
        let mut limiter = keyed(&first);
        limiter.charge(0, &[("tries", 3)], at(start)).unwrap();
        let mut fixed = Limiter::new(policy(&first));
        fixed.charge(&[("tries", 3)], at(start)).unwrap();
        for (under, call) in calls {
            let next = policy(&(text(&specs[under]) + family.rng.choice(&heirs).unwrap()));
            limiter.set_policy(next.clone()).unwrap();
            fixed.set_policy(next, at(call.now)).unwrap();
            let call = Call { op: CHECK, cost: 1, ..call };
            for decision in [call.on(&mut limiter), call.on_one(&mut fixed)].map(Answer::decision) {
                assert!(
                    decision.retry_after_ns.is_none_or(|wait| call.now + wait >= end),
                    "{family}: {call:?}"
                );
                reopened += u32::from(decision.retry_after_ns == Some(end - call.now));
            }
        }
    }
    assert!(reopened > 3_000, "{reopened}");
}

#[test]
fn a_carry_starts_no_lockout() {
    const DAY: u64 = 86_400_000_000_000;
    let mut used_up = 0;
    for (nth, family) in families(4, SCALES).enumerate() {
        let mut specs = family.specs.clone();
        specs.iter_mut().flatten().for_each(|rule| rule.lockout = None);
        let Spec { unit, period, .. } = specs[0][0];
        let (algorithm, lockout) = (Algorithm::FixedWindow, Some(DAY));
        let roomy = Spec { algorithm, lockout, unit, period, limit: 9_999, ..specs[1][0].clone() };
        specs[1].insert(0, Spec { limit: 2, ..roomy.clone() });
        specs[0].extend((nth % 5 < 2).then_some(roomy));
        after_each_call(&mut family.with(specs), |family, limiter, call| {
            let mut changed = changed(limiter, &family.specs[1]);
            let mut fixed = Limiter::new(family.policies[1].clone());
            fixed.restore_carrying(&limiter.snapshot()).unwrap();
            Call { cost: 0, ..call }.on(&mut changed);
            Call { cost: 0, op: Op::Charge, ..call }.on(&mut changed);
            for status in [first_rule(&changed, call.now), fixed.status(at(call.now)).rules()[0]] {
                assert!(status.reset_after_ns < DAY, "{family}: {call:?}");
                used_up += u32::from(status.used >= 2);
            }
        });
    }
    assert!(used_up > 3_000, "{used_up}");
}

/// The calls that were admitted, each at the time of its charge. Nothing is refunded or reset.
fn admissions(family: &mut Family) -> Vec<(usize, Call)> {
    let (mut limiter, mut admitted) = (family.keyed(), Vec::new());
    for (under, call) in family.calls(150, 1) {
        limiter.set_policy(family.policies[under].clone()).unwrap();
        let op = match call.op {
            Op::Reserve { .. } | Op::Block { .. } => call.op,
            Op::Charge if family.rng.bool() => call.op,
            _ => CHECK,
        };
        if let Answer::Decision(decision) = (Call { op, ..call }).on(&mut limiter) {
            admitted.extend(decision.at.map(|at| (under, Call { op: CHECK, now: at.as_nanos(), ..call })));
        }
    }
    admitted
}

/// Asserts that `rule` alone would admit every call, and that they keep its guarantee. Returns whether they
/// ever used it up.
fn assert_within(rule: &Spec, admitted: &[Call], family: &Family) -> bool {
    // A limit of 0 admits a cost of 0, whatever a twin has used.
    let admitted = admitted.iter().filter(|call| call.cost_in(rule.unit) > 0);
    let charges: Vec<_> = admitted.clone().map(|call| (call.now, call.cost_in(rule.unit))).collect();
    let spans = guarantee::spans_at_the_bound(rule, &charges);
    let spans = spans.unwrap_or_else(|excess| panic!("{family}: {excess} under {}", rule.text()));
    // Where such a window opens depends on charges that are not among these.
    if rule.algorithm != Algorithm::FixedWindow || rule.aligned && rule.lockout.is_none() {
        let mut alone = keyed(&rule.text());
        for call in admitted {
            assert!(call.on(&mut alone).decision().allowed, "{family}: {call:?} under {}", rule.text());
        }
    }
    spans > 0
}

#[test]
fn policies_that_differ_only_in_limits_admit_no_more_than_the_larger_of_each() {
    let mut used_up = 0;
    for mut family in families(12, SCALES) {
        let mut rules = vec![family.specs[0][0].clone(), family.specs[1][0].clone()];
        // Which of two twins in one policy is which depends on their limits.
        rules.dedup_by(|one, other| {
            are_twins(&Spec { limit: 1, ..one.clone() }, &Spec { limit: 1, ..other.clone() })
        });
        let mut vary = |_| rules.iter().map(|rule| family.with_other_limit(rule)).collect();
        let specs = (0..3).map(&mut vary).collect();
        let mut family = family.with(specs);
        let admitted: Vec<_> = admissions(&mut family).into_iter().map(|(_, call)| call).collect();
        for (index, rule) in family.specs[0].iter().enumerate() {
            let most =
                |of: fn(&Spec) -> u64| family.specs.iter().map(|rules| of(&rules[index])).max().unwrap();
            let larger =
                Spec { limit: most(|rule| rule.limit), burst: most(|rule| rule.burst), ..rule.clone() };
            used_up += u32::from(assert_within(&larger, &admitted, &family));
        }
    }
    assert!(used_up > 100, "{used_up}");
}

#[test]
fn two_other_policies_admit_no_more_than_they_would_as_separate_limiters() {
    let mut used_up = 0;
    for family in families(24, SCALES) {
        let specs = family.specs[family.specs.len() - 2..].to_vec();
        let mut family = family.with(specs);
        if differ_only_in_limits(&family.specs[0], &family.specs[1]) {
            continue;
        }
        let admitted = admissions(&mut family);
        for (number, rules) in family.specs.iter().enumerate() {
            let own: Vec<_> =
                admitted.iter().filter(|(under, _)| *under == number).map(|&(_, call)| call).collect();
            used_up += rules.iter().filter(|rule| assert_within(rule, &own, &family)).count();
        }
    }
    assert!(used_up > 300, "{used_up}");
}

#[test]
fn among_several_policies_each_keeps_the_guarantees_of_its_largest_twins() {
    let mut used_up = 0;
    for mut family in families(24, SCALES) {
        let has_twin = |rules: &[Spec], rule| !Spec::is_bucket(rule) && twins_in(rules, rule) > 1;
        if family.specs.iter().any(|rules| rules.iter().any(|rule| has_twin(rules, rule))) {
            continue;
        }
        let admitted = admissions(&mut family);
        for (number, rules) in family.specs.iter().enumerate() {
            let own: Vec<_> =
                admitted.iter().filter(|(under, _)| *under == number).map(|&(_, call)| call).collect();
            for rule in rules {
                let twins =
                    family.specs.iter().flatten().filter(|twin| rule.is_bucket() && are_twins(rule, twin));
                let limit = twins.map(|twin| twin.limit).fold(rule.limit, u64::max);
                used_up += u32::from(assert_within(&Spec { limit, ..rule.clone() }, &own, &family));
            }
        }
    }
    assert!(used_up > 300, "{used_up}");
}

fn twins_in(rules: &[Spec], rule: &Spec) -> usize {
    rules.iter().filter(|twin| are_twins(rule, twin)).count()
}

fn differ_only_in_limits(one: &[Spec], other: &[Spec]) -> bool {
    one.iter().chain(other).all(|rule| rule.limit > 0 && twins_in(one, rule) == twins_in(other, rule))
}

#[test]
fn a_limit_of_zero_wipes_nothing() {
    let mut kept = 0;
    for mut family in families(4, SCALES) {
        after_each_call(&mut family, |family, limiter, call| {
            let zeros: Vec<_> =
                family.specs[1].iter().map(|rule| Spec { limit: 0, ..rule.clone() }).collect();
            let mut paused = changed(limiter, &zeros);
            for (op, cost) in [(CHECK, 1), (CHECK, 0), (Op::Charge, 3), (Op::Block { duration: 0 }, 0)] {
                Call { op, cost, ..call }.on(&mut paused);
            }
            let before = limiter.status(0, at(call.now));
            if before.closed_for_ns == 0 {
                let after = changed(&paused, &family.specs[0]).status(0, at(call.now));
                for (before, after) in before.rules().iter().zip(after.rules()) {
                    assert!(
                        after.used >= before.used && after.remaining <= before.remaining,
                        "{family}: {call:?}"
                    );
                    kept += u32::from(before.used > 0 && after == before);
                }
            }
        });
    }
    assert!(kept > 2_000, "{kept}");
}

#[test]
fn a_cut_denies_no_longer_than_the_key_had_left_until_idle() {
    let (mut far_over, mut far_over_in_fixed_storage) = (0, 0);
    for mut family in families(12, SCALES) {
        if family.specs[1].iter().any(|rule| !rule.caps.is_empty()) {
            continue;
        }
        after_each_call(&mut family, |family, limiter, call| {
            let old = limiter.status(0, at(call.now));
            let idle_at = call.now + old.rules().iter().map(|rule| rule.reset_after_ns).max().unwrap();
            let mut cut = changed(limiter, &family.specs[1]);
            let is_far_over =
                cut.status(0, at(call.now)).rules().iter().any(|rule| rule.used > 2 * rule.rate.limit());
            // A client that keeps asking must not push its turn back past that.
            for now in (0..4).map(|quarters| call.now + quarters * (idle_at - call.now) / 4) {
                let decision = Call { now, ..call }.on(&mut cut).decision();
                let Some(wait) = decision.retry_after_ns.filter(|_| !decision.allowed) else { break };
                assert!(now + wait <= idle_at, "{family}: {call:?}");
                far_over += u32::from(is_far_over);
            }

            let mut fixed = Limiter::new(family.policies[1].clone());
            fixed.restore_carrying(&limiter.snapshot()).unwrap();
            let counts_for = |rule: &Spec| match rule.algorithm {
                Algorithm::TokenBucket => {
                    (rule.period * rule.burst).div_ceil(rule.limit.max(1)).max(rule.period)
                }
                Algorithm::SlidingCounter | Algorithm::SlidingWindow => 2 * rule.period,
                _ => rule.period,
            };
            let opens_at = call.now + fixed.status(at(call.now)).closed_for_ns;
            let latest = idle_at.max(opens_at + family.specs[1].iter().map(counts_for).max().unwrap());
            if let Some(wait) = call.on_one(&mut fixed).decision().retry_after_ns {
                assert!(call.now + wait <= latest, "{family}: {call:?}");
                far_over_in_fixed_storage += u32::from(is_far_over);
            }
        });
    }
    assert!(far_over.min(far_over_in_fixed_storage) > 300, "{far_over}, {far_over_in_fixed_storage}");
}
