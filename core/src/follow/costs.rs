//! What a call costs, in any units. No policy need name them, as a server may count what no policy does.

use alloc::vec::Vec;

use crate::amounts::Amounts;
use crate::bounds::{MAX_AMOUNT, MAX_RULES};
use crate::unit::Unit;
use crate::{Cost, Error, ErrorKind, Policy};

/// A checked cost by unit. It is one request unless it says otherwise.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Costs(Vec<(Unit, u64)>);

impl Costs {
    /// A lone amount is in the unit of `policy`, or in requests if there is none.
    pub fn new(policy: Option<&Policy>, cost: Cost<'_>) -> Result<Self, Error> {
        match (cost, policy) {
            (Cost::Named(named), _) => Self::named(named.iter().copied()),
            (_, Some(policy)) => Self::named(policy.units().zip(Amounts::to_admit(policy, cost)?.values)),
            (Cost::Amount(amount), None) | (Cost::InOrder(&[amount, ..]), None) => {
                Self::named([("requests", amount)].into_iter())
            }
            (Cost::InOrder(_), None) => Ok(Self::default()),
        }
    }

    fn named<'a>(named: impl Iterator<Item = (&'a str, u64)>) -> Result<Self, Error> {
        let check = |(index, (name, amount)): (usize, (&str, u64))| match amount {
            _ if index >= MAX_RULES => Err(Error::text(ErrorKind::UnknownUnit, name.as_bytes())),
            0..=MAX_AMOUNT => Ok((Unit::new(name.as_bytes())?, amount)),
            _ => Err(Error::number(ErrorKind::Cost, amount)),
        };
        let mut costs = named.enumerate().map(check).collect::<Result<Vec<_>, _>>()?;
        // The commonest cost then takes no memory.
        costs.retain(|&cost| cost != (Unit::REQUESTS, 1));
        costs.shrink_to_fit();
        Ok(Self(costs))
    }

    /// The amount of `unit`, if the caller has said.
    pub(super) fn stated(&self, unit: Unit) -> Option<f64> {
        let found = self.0.iter().find(|&&(known, _)| known == unit);
        found.map(|&(_, amount)| amount as f64).or((unit == Unit::REQUESTS).then_some(1.0))
    }

    /// The amount of `unit`, or 1 for a call whose amount only the server knows.
    pub(super) fn weight(&self, unit: Unit) -> f64 {
        self.stated(unit).unwrap_or(1.0)
    }
}
