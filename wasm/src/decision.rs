//! A decision as numbers, in the layout that `../ts/decision.ts` reads and writes.
//!
//! A span takes two: its milliseconds, rounded up, and the nanoseconds that rounding added. A timestamp takes
//! one, as the bits of its nanoseconds.

use tickgate::bindings::{decided_at, decision_with, hints};
use tickgate::{Decision, Reason};

use crate::exchange::{NANOS_PER_MILLI, nanos, numbers, timestamp};

/// 0 if allowed, or the reason's number.
const VERDICT: usize = 0;
const REMAINING: usize = 1;
const RULE: usize = 2;
/// The delay if allowed, else the wait before a retry, which is -1 for never.
const WAIT: usize = 3;
const RESET_AFTER: usize = 5;
const NOW: usize = 7;
const AT: usize = 8;
/// For each of several rules: what remains, the time until it resets, and its hint for headers.
/// A lone rule has only the last here.
const RULES: usize = 9;
const PER_RULE: usize = 4;

/// In the order of `REASONS` there.
fn number(reason: Reason) -> f64 {
    reason.pick([1.0, 2.0, 3.0, 4.0])
}

#[inline]
fn set(slot: usize, value: f64) {
    if let Some(slot) = numbers().get(slot) {
        slot.set(value);
    }
}

fn get(slot: usize) -> f64 {
    numbers().get(slot).map_or(0.0, |slot| slot.get())
}

#[inline]
fn set_span(slot: usize, nanos: u64) {
    let ms = nanos.div_ceil(NANOS_PER_MILLI);
    set(slot, ms as i64 as f64);
    set(slot + 1, (ms * NANOS_PER_MILLI - nanos) as i32 as f64);
}

fn get_span(slot: usize) -> u64 {
    nanos(get(slot)).wrapping_sub(get(slot + 1) as u64)
}

#[inline(never)]
pub fn put(decision: &Decision) {
    put_inline(decision);
}

#[inline(always)]
pub fn put_inline(decision: &Decision) {
    set(VERDICT, decision.reason.map_or(0.0, number));
    set(REMAINING, decision.remaining as i64 as f64);
    set(RULE, decision.rule as f64);
    match decision.retry_after_ns {
        Some(wait) => set_span(WAIT, wait.max(decision.delay_ns)),
        None => set(WAIT, -1.0),
    }
    set_span(RESET_AFTER, decision.reset_after_ns);
    set(NOW, f64::from_bits(decided_at(decision).as_nanos()));
    if let Some(at) = decision.at {
        set(AT, f64::from_bits(at.as_nanos()));
    }
    match (decision.rules(), hints(decision)) {
        ([_], &[hint, ..]) => set(RULES + 3, hint.into()),
        (rules, hint) => {
            for ((rule, &hint), at) in rules.iter().zip(hint).zip((RULES..).step_by(PER_RULE)) {
                set(at, rule.remaining as f64);
                set_span(at + 1, rule.reset_after_ns);
                set(at + 3, hint.into());
            }
        }
    }
}

/// As much of a decision as headers and waiters read. JavaScript writes even a lone rule's figures.
pub fn take(rule_count: usize) -> Decision {
    let rules = (0..rule_count).map(|index| RULES + PER_RULE * index);
    let rules = rules.map(|at| (get(at) as u64, get_span(at + 1), get(at + 3) as u32));
    let mut decision = decision_with(timestamp(get(NOW).to_bits()), rules);
    decision.allowed = get(VERDICT) == 0.0;
    decision.reason = Some(Reason::Closed).filter(|&closed| get(VERDICT) == number(closed));
    decision.rule = get(RULE) as usize;
    if decision.allowed {
        decision.delay_ns = get_span(WAIT);
    } else {
        decision.retry_after_ns = (get(WAIT) >= 0.0).then(|| get_span(WAIT));
    }
    decision
}
