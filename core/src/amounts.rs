//! A cost that has been checked against a policy, and so can be kept and sent.

use crate::policy::Unnamed;
use crate::{Cost, Error, MAX_RULES, Policy, Timestamp};

/// A checked cost: one amount for each of [`Policy::units`], then zeros.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Amounts {
    pub(crate) values: [u64; MAX_RULES],
    pub(crate) len: usize,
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

    /// The same cost under the policy `to`, less any unit that it does not count. A unit that is new
    /// there costs what it does in a call that leaves it out.
    pub(crate) fn translated(&self, from: &Policy, to: &Policy, unnamed: Unnamed<'_>) -> Result<Self, Error> {
        let is_counted = |&(unit, _): &(&str, u64)| to.units().any(|known| known == unit);
        let (mut named, mut len) = ([("", 0); MAX_RULES], 0);
        for (slot, amount) in named.iter_mut().zip(from.units().zip(self.values).filter(is_counted)) {
            (*slot, len) = (amount, len + 1);
        }
        Self::resolve(to, Cost::Named(named.get(..len).unwrap_or_default()), unnamed)
    }

    /// The amounts, in the order of [`Policy::units`].
    pub fn as_slice(&self) -> &[u64] {
        self.values.get(..self.len).unwrap_or_default()
    }

    /// Whether it is 0 in every unit.
    pub fn is_free(&self) -> bool {
        self.values == [0; MAX_RULES]
    }

    /// Whether a key with nothing charged would admit it at some time.
    pub fn can_fit(&self, policy: &Policy) -> bool {
        policy.fit(&[], 0, &self.values, 0).at <= Timestamp::MAX.0
    }

    fn resolve(policy: &Policy, cost: Cost<'_>, unnamed: Unnamed<'_>) -> Result<Self, Error> {
        Ok(Self { values: policy.amounts(cost, unnamed)?, len: policy.units().len() })
    }

    pub(crate) fn above(mut self, other: &Self) -> Self {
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
