//! What the Python and JavaScript packages share, and users do not need. Not a stable interface.

pub mod shared;
mod waiting;

use core::borrow::Borrow;

pub use waiting::{Line, Step, Ticket, booking_window};

use crate::algorithm::MAX_SLICES;
use crate::policy::Unnamed;
use crate::{
    Cost, Decision, Error, Growing, Key, KeyedLimiter, MAX_RULES, Policy, RuleDecision, TableOptions,
    Timestamp,
};

/// The most counts that `slice_counts` gives. A strict window has one more than its slices.
pub const MAX_SLICE_COUNTS: usize = MAX_SLICES as usize + 1;

/// A checked cost: one amount for each of [`Policy::units`], then zeros.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Amounts {
    values: [u64; MAX_RULES],
    len: usize,
}

impl Amounts {
    /// The cost of a `check`, `peek`, `reserve` or `acquire`.
    pub fn to_admit(policy: &Policy, cost: Cost<'_>) -> Result<Self, Error> {
        Self::resolve(policy, cost, Unnamed::OneRequest)
    }

    /// The cost of a `charge` or `refund`.
    pub fn to_adjust(policy: &Policy, cost: Cost<'_>) -> Result<Self, Error> {
        Self::resolve(policy, cost, Unnamed::FREE)
    }

    /// What to refund and what to charge when a call booked at this cost turns out to cost
    /// `actual`. A unit that `actual` does not name stays as booked.
    pub fn settle(&self, policy: &Policy, actual: Cost<'_>) -> Result<Settlement, Error> {
        let actual = Self::resolve(policy, actual, Unnamed::Default(&self.values))?;
        Ok(Settlement { refund: self.above(&actual), charge: actual.above(self) })
    }

    /// The amounts, in the order of [`Policy::units`].
    pub fn as_slice(&self) -> &[u64] {
        self.values.get(..self.len).unwrap_or_default()
    }

    fn resolve(policy: &Policy, cost: Cost<'_>, unnamed: Unnamed<'_>) -> Result<Self, Error> {
        Ok(Self { values: policy.amounts(cost, unnamed)?, len: policy.units().len() })
    }

    fn above(mut self, other: &Self) -> Self {
        self.values.iter_mut().zip(other.values).for_each(|(own, other)| *own = own.saturating_sub(other));
        self
    }
}

impl<'a> From<&'a Amounts> for Cost<'a> {
    fn from(amounts: &'a Amounts) -> Self {
        Self::InOrder(amounts.as_slice())
    }
}

/// The difference between a booked cost and the actual one.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Settlement {
    /// Booked and not used.
    pub refund: Amounts,
    /// Used and not booked.
    pub charge: Amounts,
}

/// Whether a key with nothing charged would admit `cost` at some time.
///
/// It takes the policy as the binding's own table holds it, so that the two share their code.
pub fn can_fit<P: Borrow<Policy>>(policy: P, cost: Cost<'_>) -> Result<bool, Error> {
    let empty = KeyedLimiter::new(policy, TableOptions::new().seed(0))?;
    Ok(empty.peek(Key::default(), cost, Timestamp::ZERO)?.retry_after_ns.is_some())
}

/// A key's two words, the same for every spelling of it.
pub fn key_words(key: Key) -> [u64; 2] {
    key.0
}

/// Changes a table's seed, for runtimes that have no randomness until the first call.
pub fn reseed<P: Borrow<Policy>>(limiter: &mut KeyedLimiter<Growing, P>, seed: u64) {
    limiter.table.memory.reseed(seed);
}

/// The caller's timestamp, from which a decision's waits run.
pub fn decided_at(decision: &Decision) -> Timestamp {
    Timestamp(decision.now)
}

/// An admission at `now` with these `remaining` and `reset_after_ns` for each rule. A binding that
/// keeps decisions in its own language sets the public fields on it, to ask for headers.
pub fn decision_with(now: Timestamp, rules: impl IntoIterator<Item = (u64, u64)>) -> Decision {
    let mut decision = Decision::verdict(crate::time::Moment::glance(0, now), now.0, 0);
    for (remaining, reset_after_ns) in rules {
        decision.push(RuleDecision { remaining, reset_after_ns });
    }
    decision
}
