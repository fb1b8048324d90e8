//! Several rules, all or nothing. This file holds them; `decide.rs` applies them to a key.

mod cost;
mod decide;
#[cfg(feature = "bindings")]
mod horizon;
mod lexer;
mod parse;
mod print;
mod slot;
mod worth;

use core::mem::MaybeUninit;

pub use cost::Cost;
pub(crate) use cost::Unnamed;
#[cfg(feature = "alloc")]
pub(crate) use decide::Fit;
pub(crate) use decide::closed_until;
pub use parse::ParseError;
use slot::{Placed, Slot};
#[cfg(feature = "alloc")]
pub(crate) use worth::Worth;

use crate::algorithm::{BUCKET_WORDS, FixedWindow, MAX_CAPS, Shape, SlidingCounter};
use crate::bounds::MAX_RULES;
use crate::error::{Error, ErrorKind, const_try};
use crate::invariant::in_bounds;
use crate::rule::Rule;
use crate::unit::Unit;

/// Only one rule may have several caps. So the pool needs room for one full set, and for one cap of
/// each other rule.
const CAP_POOL: usize = MAX_CAPS + MAX_RULES - 1;

const SEVERAL_CAP_CYCLES: Error = Error::plain(ErrorKind::SeveralCapCycles);

/// One to eight rules. A call is admitted only if every rule admits it, and then all are charged.
///
/// Parse one from text, or build it from rules in a `const`:
///
/// ```
/// use tickgate::{FixedWindow, Policy, Rate, TokenBucket, const_ok};
///
/// const POLICY: Policy = const_ok!(Policy::new(&[
///     const_ok!(TokenBucket::new(Rate::per_second(10))).rule(),
///     const_ok!(FixedWindow::aligned(Rate::per_day(1000))).rule(),
/// ]));
/// assert_eq!(POLICY, "10/second; 1,000/day fixed_window aligned".parse()?);
/// # Ok::<(), tickgate::ParseError>(())
/// ```
#[derive(Clone, PartialEq, Eq)]
#[repr(C)] // What every call reads comes first, in as few cache lines as can be.
pub struct Policy {
    rule_count: u8,
    unit_count: u8,
    cap_count: u8,
    has_cap_cycle: bool,
    state_words: u32,
    slots: [Slot; MAX_RULES],
    units: [Unit; MAX_RULES],
    caps: [u64; CAP_POOL],
}

impl Policy {
    /// A policy before its first rule. Its one word of state is the time until which a key is closed.
    const EMPTY: Self = Self {
        rule_count: 0,
        unit_count: 0,
        cap_count: 0,
        has_cap_cycle: false,
        state_words: 1,
        slots: [Slot::UNUSED; MAX_RULES],
        units: [Unit::REQUESTS; MAX_RULES],
        caps: [0; CAP_POOL],
    };

    /// A policy of these rules.
    // Out of line, the result is one more copy of a policy on a microcontroller's stack.
    #[cfg_attr(target_os = "none", inline(always))]
    pub const fn new(mut rules: &[Rule<'_>]) -> Result<Self, Error> {
        const_try!(check_count(rules.len()));
        let mut policy = Self::EMPTY;
        while let [rule, rest @ ..] = rules {
            const_try!(policy.push(rule));
            rules = rest;
        }
        Ok(policy)
    }

    /// Like [`new`](Self::new), with no copy of the policy or its rules on the stack. `place` is written only
    /// if all is well, so each rule is asked for twice. Not a public interface: it is for the C layer.
    #[doc(hidden)]
    #[inline]
    pub fn new_in<'r, E: From<Error>>(
        place: &mut MaybeUninit<Self>,
        mut rules: impl ExactSizeIterator<Item = Result<Rule<'r>, E>> + Clone,
    ) -> Result<(), E> {
        check_count(rules.len())?;
        let mut cycles = 0;
        for rule in rules.clone() {
            cycles += usize::from(rule?.has_cap_cycle());
        }
        if cycles > 1 {
            return Err(SEVERAL_CAP_CYCLES.into());
        }
        let policy = place.write(Self::EMPTY);
        rules.try_for_each(|rule| Ok(policy.push(&rule?)?))
    }

    /// The rules, in order.
    pub fn rules(&self) -> impl ExactSizeIterator<Item = Rule<'_>> {
        self.placed().map(|placed| placed.to_rule())
    }

    /// The units that the rules count, each once, in order of first use.
    pub fn units(&self) -> impl ExactSizeIterator<Item = &str> {
        self.unit_list().iter().map(Unit::as_str)
    }

    /// The words of storage that a [`Limiter`](crate::Limiter) needs.
    ///
    /// That is 1, plus for each rule: 2 for a bucket or a fixed window, 3 for a sliding counter or a
    /// window with a lockout, and the `state_words` of a sliding window or log.
    #[inline]
    pub const fn state_words(&self) -> usize {
        self.state_words as usize
    }

    /// How many counts `slice_counts` writes for a rule. Not a public interface:
    /// the C layer sizes its caller's buffer by it.
    #[doc(hidden)]
    pub fn slice_counts_len(&self, rule: usize) -> usize {
        match self.placed().nth(rule).map(|placed| &placed.slot.shape) {
            Some(Shape::SlidingWindow(window)) => window.reach() as usize,
            _ => 0,
        }
    }

    /// The policy whose rules `next` adds, one a call, until it returns false.
    pub(crate) fn collect<E>(mut next: impl FnMut(&mut Self) -> Result<bool, E>) -> Result<Self, E> {
        let mut policy = Self::EMPTY;
        while next(&mut policy)? {}
        Ok(policy)
    }

    pub(crate) const fn push(&mut self, rule: &Rule<'_>) -> Result<(), Error> {
        let (shape, words, caps): (_, _, &[u64]) = match rule.shape {
            Shape::TokenBucket(bucket) => (Shape::TokenBucket(bucket), BUCKET_WORDS, &[]),
            Shape::LeakyBucket(bucket) => (Shape::LeakyBucket(bucket), BUCKET_WORDS, &[]),
            Shape::FixedWindow(window) => (Shape::FixedWindow(window), FixedWindow::WORDS, &[]),
            Shape::SlidingCounter(counter) => (Shape::SlidingCounter(counter), SlidingCounter::WORDS, &[]),
            Shape::SlidingLog(log) => (Shape::SlidingLog(log), log.state_words(), &[]),
            Shape::ExtendedWindow(linked) => {
                (Shape::ExtendedWindow(linked), linked.window.state_words(), &[])
            }
            Shape::SlidingWindow(window) => {
                (Shape::SlidingWindow(window.with_checked_caps(&[])), window.state_words(), window.caps)
            }
        };
        if rule.has_cap_cycle() && core::mem::replace(&mut self.has_cap_cycle, true) {
            return Err(SEVERAL_CAP_CYCLES);
        }
        let slot = Slot {
            shape,
            start: self.state_words,
            end: self.state_words + words as u32,
            unit: self.intern(rule.unit),
            first_cap: self.cap_count,
            cap_count: caps.len() as u8,
        };
        if !append(&mut self.slots, &mut self.rule_count, slot) {
            return Err(Error::number(ErrorKind::RuleCount, MAX_RULES as u64 + 1));
        }
        self.state_words = slot.end;
        let mut caps = caps;
        while let [cap, rest @ ..] = caps {
            let pooled = append(&mut self.caps, &mut self.cap_count, *cap);
            debug_assert!(pooled, "the pool has room for every rule's caps");
            caps = rest;
        }
        Ok(())
    }

    /// The index of `unit`, which is added if it is new.
    const fn intern(&mut self, unit: Unit) -> u8 {
        let (mut index, mut known) = (0, self.unit_list());
        while let [first, rest @ ..] = known {
            if first.equals(&unit) {
                return index;
            }
            (index, known) = (index + 1, rest);
        }
        append(&mut self.units, &mut self.unit_count, unit);
        index
    }

    const fn unit_list(&self) -> &[Unit] {
        match self.units.split_at_checked(self.unit_count as usize) {
            Some((used, _)) => used,
            None => &[],
        }
    }

    #[inline]
    pub(crate) fn placed(&self) -> impl ExactSizeIterator<Item = Placed<'_>> {
        let slots = in_bounds(self.slots.get(..usize::from(self.rule_count)));
        slots.iter().map(|slot| Placed { policy: self, slot })
    }
}

#[inline]
const fn check_count(rules: usize) -> Result<(), Error> {
    if rules == 0 || rules > MAX_RULES {
        return Err(Error::number(ErrorKind::RuleCount, rules as u64));
    }
    Ok(())
}

/// Puts `item` after the first `len` of `items`, if there is room.
const fn append<T: Copy>(items: &mut [T], len: &mut u8, item: T) -> bool {
    let Some((_, [free, ..])) = items.split_at_mut_checked(*len as usize) else {
        return false;
    };
    *free = item;
    *len += 1;
    true
}
