//! A rule in its place: its part of a key's state, and the call to its algorithm.

use super::Policy;
use crate::algorithm::{LeakyBucket, Mark, Outlook, Shape, Steps};
use crate::const_ok;
use crate::error::Error;
use crate::invariant::in_bounds;
use crate::rate::Rate;
use crate::rule::Rule;
use crate::unit::Unit;

/// A rule as a policy stores it. Units and caps are pooled, to keep a policy small.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) struct Slot {
    pub shape: Shape<'static>,
    pub start: u32,
    pub end: u32,
    pub unit: u8,
    pub first_cap: u8,
    pub cap_count: u8,
}

impl Slot {
    /// Fills the slots past a policy's last rule. They are all alike, so that equal policies compare
    /// equal.
    pub const UNUSED: Self = Self {
        shape: Shape::LeakyBucket(const_ok!(LeakyBucket::new(Rate::per_nanos(0, 1)))),
        start: 0,
        end: 0,
        unit: 0,
        first_cap: 0,
        cap_count: 0,
    };
}

/// A rule of a policy. Its methods are the algorithm's steps, taking a key's whole state.
#[derive(Clone, Copy)]
pub(crate) struct Placed<'p> {
    pub(super) policy: &'p Policy,
    pub(super) slot: &'p Slot,
}

/// Evaluates `$step` with `$meter` as the rule's algorithm.
macro_rules! dispatch {
    ($placed:expr, |$meter:ident| $step:expr) => {
        match &$placed.slot.shape {
            Shape::TokenBucket($meter) => $step,
            Shape::LeakyBucket($meter) => $step,
            Shape::FixedWindow($meter) => $step,
            Shape::SlidingLog($meter) => $step,
            Shape::SlidingCounter($meter) => $step,
            Shape::SlidingWindow(window) => {
                let $meter = window.with_checked_caps($placed.caps());
                $step
            }
            Shape::ExtendedWindow(linked) => {
                let $meter = linked.steps();
                $step
            }
        }
    };
}

impl<'p> Placed<'p> {
    pub fn to_rule(self) -> Rule<'p> {
        let shape = match self.slot.shape {
            Shape::SlidingWindow(window) => Shape::SlidingWindow(window.with_checked_caps(self.caps())),
            shape => shape,
        };
        let unit = self.policy.units.get(usize::from(self.slot.unit));
        debug_assert!(self.slot.unit < self.policy.unit_count);
        Rule { shape, unit: unit.copied().unwrap_or(Unit::REQUESTS) }
    }

    /// Where the rule's words are in a key's state.
    #[cfg(feature = "alloc")]
    pub fn span(self) -> core::ops::Range<usize> {
        self.slot.start as usize..self.slot.end as usize
    }

    /// Whether the rule can deny later what it admits now.
    #[inline]
    pub fn has_cap_cycle(self) -> bool {
        self.slot.cap_count > 1
    }

    #[inline]
    pub fn is_extended_window(self) -> bool {
        matches!(self.slot.shape, Shape::ExtendedWindow(_))
    }

    /// The part of a call's cost that this rule counts.
    #[inline]
    pub fn cost(self, amounts: &[u64]) -> u64 {
        in_bounds(amounts.get(usize::from(self.slot.unit)).copied())
    }

    pub fn rate(self) -> Rate {
        dispatch!(self, |meter| meter.rate())
    }

    pub fn horizon(self) -> u64 {
        dispatch!(self, |meter| meter.horizon())
    }

    #[cfg(feature = "bindings")]
    pub fn debt(self, cost: u64) -> u64 {
        dispatch!(self, |meter| meter.debt(cost))
    }

    pub fn admits(self, state: &[u64], time: u64, cost: u64) -> bool {
        dispatch!(self, |meter| meter.admits(self.part(state), time, cost))
    }

    #[inline(never)]
    pub fn take(self, state: &mut [u64], time: u64, cost: u64) -> bool {
        dispatch!(self, |meter| meter.take(self.part_mut(state), time, cost))
    }

    pub fn earliest(self, state: &[u64], time: u64, cost: u64) -> u64 {
        dispatch!(self, |meter| meter.earliest(self.part(state), time, cost))
    }

    /// `earliest` from `time`, and a charge then if that is no later than `latest`.
    #[inline(never)]
    pub fn book(self, state: &mut [u64], time: u64, cost: u64, latest: u64) -> u64 {
        let part = self.part_mut(state);
        dispatch!(self, |meter| {
            let at = meter.earliest(part, time, cost);
            if at <= latest {
                meter.charge(part, at, cost);
            }
            at
        })
    }

    /// `remaining_with_hint` and `idle_at`, which every decision reports.
    #[cfg_attr(not(target_os = "none"), inline(always))]
    pub fn figures(self, state: &[u64], time: u64) -> ((u64, u32), u64) {
        let part = self.part(state);
        dispatch!(self, |meter| (meter.remaining_with_hint(part, time), meter.idle_at(part)))
    }

    pub fn more_after(self, outlook: Outlook) -> u64 {
        dispatch!(self, |meter| meter.more_after(outlook))
    }

    pub fn remaining(self, state: &[u64], time: u64) -> u64 {
        dispatch!(self, |meter| meter.remaining(self.part(state), time))
    }

    pub fn used(self, state: &[u64], time: u64) -> u64 {
        dispatch!(self, |meter| meter.used(self.part(state), time))
    }

    pub fn idle_at(self, state: &[u64]) -> u64 {
        dispatch!(self, |meter| meter.idle_at(self.part(state)))
    }

    pub fn charge(self, state: &mut [u64], time: u64, cost: u64) {
        dispatch!(self, |meter| meter.charge(self.part_mut(state), time, cost));
    }

    pub fn refund(self, state: &mut [u64], time: u64, cost: u64, charged_at: u64) {
        dispatch!(self, |meter| meter.refund(self.part_mut(state), time, cost, charged_at));
    }

    pub fn export(self, state: &[u64], emit: &mut dyn FnMut(Mark)) {
        dispatch!(self, |meter| meter.export(self.part(state), emit));
    }

    pub fn import(self, state: &mut [u64], time: u64, mark: Mark) {
        dispatch!(self, |meter| meter.import(self.part_mut(state), time, mark));
    }

    /// Writes nothing unless the rule is a sliding window.
    pub fn slice_counts(self, state: &[u64], time: u64, out: &mut [u64]) -> Result<usize, Error> {
        match &self.slot.shape {
            Shape::SlidingWindow(window) => window.slice_counts(self.part(state), time, out),
            _ => Ok(0),
        }
    }

    #[inline]
    fn caps(self) -> &'p [u64] {
        let first = usize::from(self.slot.first_cap);
        in_bounds(self.policy.caps.get(first..first + usize::from(self.slot.cap_count)))
    }

    /// The rule's words. An empty state is a new key, and so is its empty part.
    #[inline]
    fn part(self, state: &[u64]) -> &[u64] {
        debug_assert!(
            state.is_empty() || state.len() >= self.slot.end as usize,
            "a rule's words are out of bounds"
        );
        state.get(self.slot.start as usize..self.slot.end as usize).unwrap_or_default()
    }

    #[inline]
    fn part_mut(self, state: &mut [u64]) -> &mut [u64] {
        in_bounds(state.get_mut(self.slot.start as usize..self.slot.end as usize))
    }
}
