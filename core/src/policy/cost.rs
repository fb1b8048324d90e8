//! What a call costs, in each unit of a policy.

use core::num::NonZero;

use super::Policy;
use crate::bounds::{MAX_AMOUNT, MAX_RULES, check_cost};
use crate::error::{Error, ErrorKind};
use crate::unit::Unit;

/// What a call costs. Calls take anything that converts: `3`, or `&[("tokens", 500)]`.
///
/// An amount is a `u64`, a `NonZero` of an unsigned type, or a reference to an unsigned integer, as in
/// `&chunk.len()`. Other integers do not convert by value, or Rust would read a literal cost as an `i32`,
/// and `5_000_000_000` would not fit.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Cost<'a> {
    /// One amount, for a policy with one unit.
    Amount(u64),
    /// Amounts by the unit's name.
    ///
    /// `allow`, `check`, `peek` and `reserve` need every unit but `requests`, which costs 1.
    /// `charge` and `refund` leave out what is not named.
    Named(&'a [(&'a str, u64)]),
    /// One amount for each of [`Policy::units`], in that order.
    InOrder(&'a [u64]),
}

impl From<u64> for Cost<'_> {
    #[inline]
    fn from(amount: u64) -> Self {
        Self::Amount(amount)
    }
}

macro_rules! cost_from_unsigned {
    ($($unsigned:ty),*) => {$(
        impl From<&$unsigned> for Cost<'_> {
            #[inline]
            fn from(amount: &$unsigned) -> Self {
                Self::Amount(u64::try_from(*amount).unwrap_or(u64::MAX))
            }
        }

        impl From<NonZero<$unsigned>> for Cost<'_> {
            #[inline]
            fn from(amount: NonZero<$unsigned>) -> Self {
                (&amount.get()).into()
            }
        }
    )*};
}
cost_from_unsigned!(u8, u16, u32, u64, u128, usize);

impl<'a> From<&'a [(&'a str, u64)]> for Cost<'a> {
    fn from(named: &'a [(&'a str, u64)]) -> Self {
        Self::Named(named)
    }
}

impl<'a, const N: usize> From<&'a [(&'a str, u64); N]> for Cost<'a> {
    fn from(named: &'a [(&'a str, u64); N]) -> Self {
        Self::Named(named)
    }
}

/// A checked cost: one amount for each unit, in the policy's order.
type CheckedCost = [u64; MAX_RULES];

/// What a unit costs if the call does not name it.
#[derive(Clone, Copy)]
pub(crate) enum Unnamed<'a> {
    /// Requests cost 1, and any other unit is an error.
    OneRequest,
    Default(&'a CheckedCost),
}

impl Unnamed<'_> {
    /// A unit that is not named costs nothing, as `charge` and `refund` need.
    pub const FREE: Self = Self::Default(&[0; MAX_RULES]);
}

impl Policy {
    /// Inlined in firmware, so that it links only the kinds of cost that it gives.
    #[cfg_attr(target_os = "none", inline(always))]
    #[cfg_attr(not(target_os = "none"), inline(never))]
    pub(crate) fn amounts(&self, cost: Cost<'_>, unnamed: Unnamed<'_>) -> Result<CheckedCost, Error> {
        match cost {
            Cost::Amount(amount) => self.amounts_in_order(&[amount]),
            Cost::InOrder(amounts) => self.amounts_in_order(amounts),
            Cost::Named(named) => self.amounts_by_name(named, unnamed),
        }
    }

    /// The amount of a plain, valid cost under a policy of one rule.
    ///
    /// Most calls are such, and take far less time if their cost stays in a register. Firmware
    /// would rather have the flash that a second path takes.
    #[inline(always)]
    pub(crate) fn lone_amount(&self, cost: Cost<'_>) -> Option<u64> {
        match cost {
            Cost::Amount(amount) | Cost::InOrder(&[amount])
                if !cfg!(target_os = "none") && self.rule_count == 1 && amount <= MAX_AMOUNT =>
            {
                Some(amount)
            }
            _ => None,
        }
    }

    #[inline]
    fn amounts_in_order(&self, given: &[u64]) -> Result<CheckedCost, Error> {
        if given.len() != usize::from(self.unit_count) {
            return Err(Error::needed(ErrorKind::CostCount, usize::from(self.unit_count)));
        }
        let mut amounts = [0; MAX_RULES];
        for (slot, &amount) in amounts.iter_mut().zip(given) {
            check_cost(amount)?;
            *slot = amount;
        }
        Ok(amounts)
    }

    fn amounts_by_name(&self, named: &[(&str, u64)], unnamed: Unnamed<'_>) -> Result<CheckedCost, Error> {
        let mut given = [None; MAX_RULES];
        for &(name, amount) in named {
            let unit = Unit::new(name.as_bytes()).ok();
            let (_, slot) = (self.unit_list().iter().zip(&mut given))
                .find(|&(known, _)| Some(*known) == unit)
                .ok_or_else(|| Error::text(ErrorKind::UnknownUnit, name.as_bytes()))?;
            check_cost(amount)?;
            if slot.replace(amount).is_some() {
                return Err(Error::text(ErrorKind::RepeatedUnit, name.as_bytes()));
            }
        }
        let mut amounts = match unnamed {
            Unnamed::OneRequest => [0; MAX_RULES],
            Unnamed::Default(amounts) => *amounts,
        };
        for ((slot, given), unit) in amounts.iter_mut().zip(given).zip(self.unit_list()) {
            match (given, unnamed) {
                (Some(amount), _) => *slot = amount,
                (None, Unnamed::Default(_)) => {}
                (None, Unnamed::OneRequest) if *unit == Unit::REQUESTS => *slot = 1,
                (None, Unnamed::OneRequest) => {
                    return Err(Error::text(ErrorKind::MissingUnit, unit.as_bytes()));
                }
            }
        }
        Ok(amounts)
    }
}
