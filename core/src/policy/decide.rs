//! Every operation on one key's state, written once for all rules and all kinds of memory.
//!
//! The state is the time until which the key is closed, then each rule's words. An empty slice
//! reads as a new key, so a table can decide before it finds room.

use super::{Placed, Policy};
use crate::algorithm::{Shape, Steps, read, write};
use crate::bounds::{MAX_COUNT, MAX_RULES};
use crate::decision::{Decision, Reason, RuleDecision};
use crate::error::{Error, ErrorKind};
use crate::status::{RuleStatus, Status};
use crate::time::{Moment, Timestamp};

/// When a call first fits, and the rule that holds it back longest, if any does.
#[derive(Clone, Copy)]
pub(crate) struct Fit {
    pub allowed: bool,
    pub at: u64,
    max_wait: u64,
    held_by: Option<u8>,
}

impl Fit {
    /// A call at `time` that first fits at `at`.
    #[inline(always)]
    pub fn new(time: u64, at: u64, max_wait: u64, held_by: Option<u8>) -> Self {
        Self { allowed: at <= latest_turn(time, max_wait), at, max_wait, held_by }
    }

    /// The decision, given each rule's figures and hint after the call.
    #[inline(always)]
    pub fn decision<const RULES: usize>(
        self,
        moment: Moment,
        closed_until: u64,
        rules: impl Iterator<Item = (RuleDecision, u32)>,
    ) -> Decision<RULES> {
        let mut decision = Decision::verdict(moment, self.at, self.max_wait);
        for (figures, hint) in rules {
            decision.note_hint(hint);
            decision.push(figures);
        }
        if !decision.allowed {
            decision.rule = self.held_by.map_or(decision.rule, usize::from);
            if decision.reason == Some(Reason::Limit) && closed_until > moment.time {
                decision.reason = Some(Reason::Closed);
            }
        }
        decision
    }
}

#[inline]
pub(crate) fn closed_until(state: &[u64]) -> u64 {
    let [until] = read(state);
    until
}

/// The time at which a key's changes take effect: after its block and its bookings.
#[inline]
fn key_time(state: &[u64], time: u64) -> u64 {
    closed_until(state).max(time)
}

#[inline]
fn latest_turn(time: u64, max_wait: u64) -> u64 {
    Timestamp::saturating(time + max_wait).0
}

impl Policy {
    /// Knowing that there is one rule takes 40% off a full decision. In firmware, the flash
    /// that a second path takes matters more.
    #[inline]
    fn is_worth_a_shortcut(&self) -> bool {
        !cfg!(target_os = "none") && self.rule_count == 1
    }

    /// Whether a call at `time` would be admitted.
    pub(crate) fn admits(&self, state: &[u64], time: u64, amounts: &[u64]) -> bool {
        closed_until(state) <= time && self.placed().all(|rule| rule.admits(state, time, rule.cost(amounts)))
    }

    /// `allow` under one rule. No other rule can deny, so it decides and charges in one step.
    #[inline(always)]
    pub(crate) fn allow_lone(&self, state: &mut [u64], time: u64, amount: u64) -> bool {
        debug_assert!(self.rule_count == 1 && state.len() >= self.state_words());
        let ([slot, ..], [closed_until, part @ ..]) = (&self.slots, &mut *state) else {
            return false;
        };
        *closed_until <= time
            && match &slot.shape {
                Shape::TokenBucket(bucket) => bucket.take(part, time, amount),
                _ => Placed { policy: self, slot }.take(state, time, amount),
            }
    }

    pub(crate) fn allow(&self, state: &mut [u64], time: u64, amounts: &[u64]) -> bool {
        let admitted = self.admits(state, time, amounts);
        if admitted {
            self.charge(state, time, amounts);
        }
        admitted
    }

    /// Finds when a call first fits, and charges it then if that is within `max_wait`.
    #[cfg_attr(not(target_os = "none"), inline(always))]
    pub(crate) fn book(&self, state: &mut [u64], time: u64, amounts: &[u64], max_wait: u64) -> Fit {
        let fit =
            if let (true, [slot, ..], &[amount, ..]) = (self.is_worth_a_shortcut(), &self.slots, amounts) {
                let (from, latest) = (key_time(state, time), latest_turn(time, max_wait));
                let at = Placed { policy: self, slot }.book(state, from, amount, latest);
                Fit { allowed: at <= latest, at, max_wait, held_by: None }
            } else {
                self.book_by_all(state, time, amounts, max_wait)
            };
        if fit.allowed {
            write(state, [fit.at]);
        }
        fit
    }

    #[inline(never)]
    fn book_by_all(&self, state: &mut [u64], time: u64, amounts: &[u64], max_wait: u64) -> Fit {
        let fit = self.fit(state, time, amounts, max_wait);
        if fit.allowed {
            self.charge(state, fit.at, amounts);
        }
        fit
    }

    /// The verdict of a `reserve`, with nothing charged.
    pub(crate) fn peek(&self, state: &[u64], moment: Moment, amounts: &[u64], max_wait: u64) -> Decision {
        self.report(state, moment, self.fit(state, moment.time, amounts, max_wait))
    }

    /// The denial of a new key by a table that has no room until `room_at`.
    pub(crate) fn refuse<const RULES: usize>(&self, moment: Moment, room_at: u64) -> Decision<RULES> {
        let mut decision = Decision::verdict(moment, room_at.max(moment.time + 1), 0);
        decision.reason = Some(Reason::Full);
        decision.rule_count = self.rule_count;
        decision
    }

    pub(crate) fn charge(&self, state: &mut [u64], time: u64, amounts: &[u64]) {
        let time = key_time(state, time);
        for rule in self.placed() {
            rule.charge(state, time, rule.cost(amounts));
        }
    }

    pub(crate) fn refund(&self, state: &mut [u64], time: u64, amounts: &[u64], charged_at: u64) {
        let time = key_time(state, time);
        for rule in self.placed() {
            rule.refund(state, time, rule.cost(amounts), charged_at.min(time));
        }
    }

    pub(crate) fn block(state: &mut [u64], until: u64) {
        write(state, [key_time(state, until)]);
    }

    pub(crate) fn status(&self, state: &[u64], moment: Moment) -> Status {
        let mut rules = [RuleStatus::BLANK; MAX_RULES];
        for (status, rule) in rules.iter_mut().zip(self.placed()) {
            let (RuleDecision { remaining, reset_after_ns }, _) = figures(rule, state, moment);
            let used = rule.used(state, moment.time).min(MAX_COUNT);
            *status = RuleStatus { rate: rule.rate(), used, remaining, reset_after_ns };
        }
        let closed_for_ns = moment.wait_for(closed_until(state));
        Status { closed_for_ns, rule_count: usize::from(self.rule_count), rules }
    }

    pub(crate) fn slice_counts(
        &self,
        state: &[u64],
        rule: usize,
        time: u64,
        out: &mut [u64],
    ) -> Result<usize, Error> {
        let placed = self.placed().nth(rule).ok_or(Error::number(ErrorKind::RuleIndex, rule as u64))?;
        placed.slice_counts(state, time, out)
    }

    /// Whether charging `amounts` would leave anything to remember.
    pub(crate) fn counts(&self, amounts: &[u64]) -> bool {
        self.placed().any(|rule| rule.cost(amounts) > 0 && rule.rate().limit > 0)
    }

    /// The time from which the key cannot be told from a new one.
    pub(crate) fn idle_at(&self, state: &[u64]) -> u64 {
        self.placed().map(|rule| rule.idle_at(state)).fold(closed_until(state), u64::max)
    }

    pub(crate) fn fit(&self, state: &[u64], time: u64, amounts: &[u64], max_wait: u64) -> Fit {
        let from = key_time(state, time);
        let (mut at, mut held_by) = (from, None);
        for (rule, index) in self.placed().zip(0..) {
            let earliest = rule.earliest(state, from, rule.cost(amounts));
            if earliest > at {
                (at, held_by) = (earliest, Some(index));
            }
        }
        // A rule with several caps may deny later what it admits now, so it is asked again from
        // `at`. Every other rule goes on admitting, and a policy has at most one such rule.
        if self.has_cap_cycle && at > from && at <= Timestamp::MAX.0 {
            for rule in self.placed().filter(|rule| rule.has_cap_cycle()) {
                at = rule.earliest(state, at, rule.cost(amounts));
            }
        }
        Fit::new(time, at, max_wait, held_by)
    }

    /// The decision on a call, from its fit and the state after it.
    #[inline(always)]
    pub(crate) fn report(&self, state: &[u64], moment: Moment, fit: Fit) -> Decision {
        self.report_as(state, moment, fit)
    }

    /// `report`, keeping the figures of only the first `RULES`.
    #[inline(never)]
    pub(crate) fn report_as<const RULES: usize>(
        &self,
        state: &[u64],
        moment: Moment,
        fit: Fit,
    ) -> Decision<RULES> {
        if self.is_worth_a_shortcut() {
            self.report_on::<1>(1, state, moment, fit).widen()
        } else {
            self.report_on(MAX_RULES, state, moment, fit)
        }
    }

    #[inline(always)]
    fn report_on<const RULES: usize>(
        &self,
        most_rules: usize,
        state: &[u64],
        moment: Moment,
        fit: Fit,
    ) -> Decision<RULES> {
        let rules = self.placed().take(most_rules).map(
            #[inline(always)]
            |rule| figures(rule, state, moment),
        );
        fit.decision(moment, closed_until(state), rules)
    }
}

#[cfg_attr(not(target_os = "none"), inline(always))]
fn figures(rule: Placed<'_>, state: &[u64], moment: Moment) -> (RuleDecision, u32) {
    let (closed_until, (left, idle_at)) = (closed_until(state), rule.figures(state, moment.time));
    RuleDecision::of_key(moment, closed_until, left, idle_at)
}

impl RuleDecision {
    /// A rule's figures and hint, from what its algorithm says and whether the key is closed.
    #[inline(always)]
    pub(crate) fn of_key(moment: Moment, closed_until: u64, left: (u64, u32), idle_at: u64) -> (Self, u32) {
        let (remaining, hint) = if closed_until > moment.time { (0, 0) } else { left };
        (Self { remaining, reset_after_ns: moment.wait_for(idle_at.max(closed_until)) }, hint)
    }
}
