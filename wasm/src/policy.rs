//! A policy, and the costs of calls under it.

use tickgate::bindings::{Amounts, Plan, can_fit};
use tickgate::{Algorithm, Cost, MAX_RULES, Policy};
use wasm_bindgen::prelude::wasm_bindgen;

use crate::exchange::{Outcome, numbers, print, put_numbers, room, succeeds, with_text};
use crate::operation::{Operation, staged_call};
use crate::packed::Packed;

/// What [`RawPolicy::resolve`] is asked for.
#[wasm_bindgen]
#[derive(Clone, Copy)]
pub enum Purpose {
    Admit,
    Adjust,
    Settle,
}

#[wasm_bindgen]
pub struct RawPolicy(pub(crate) Packed);

#[wasm_bindgen]
impl RawPolicy {
    /// Parses the input. `algorithm` is an index of [`Algorithm::ALL`].
    pub fn parse(len: usize, algorithm: usize) -> Option<RawPolicy> {
        let default = *Algorithm::ALL.get(algorithm)?;
        let parse = || -> Outcome<Self> {
            let policy = with_text(len, |text| Policy::parse(text, default))?;
            room()?;
            Ok(Self(Packed::new(Plan::new(policy))))
        };
        parse().ok()
    }

    /// Where its plan is, until it is freed.
    pub fn address(&self) -> usize {
        (&raw const *self.0).expose_provenance()
    }

    /// Outputs the policy's text, then a line for each rule: its limit, period, unit and algorithm.
    pub fn describe(&self) -> bool {
        succeeds(|| {
            print(&**self.0)?;
            self.0.rules().try_for_each(|rule| {
                let (limit, period) = (rule.rate().limit(), rule.rate().period_ns());
                print(&format_args!("\n{limit} {period} {} {}", rule.unit(), rule.algorithm().as_str()))
            })
        })
    }

    /// Turns a cost by name into one amount for each unit, in the numbers.
    ///
    /// The input has the names, each ended by a comma. Their amounts follow `MAX_RULES` numbers
    /// that hold the booked cost, if this is a settlement; its refund and then its charge result.
    pub fn resolve(&self, purpose: Purpose, len: usize) -> bool {
        with_text(len, |names| {
            // One name too many is enough for the error.
            let (mut named, mut count) = ([("", 0); MAX_RULES + 1], 0);
            let given = names.split_terminator(',').zip(numbers().iter().skip(MAX_RULES));
            for (slot, (name, amount)) in named.iter_mut().zip(given) {
                (*slot, count) = ((name, amount.get() as u64), count + 1);
            }
            self.put_amounts(purpose, Cost::Named(&named[..count])).is_ok()
        })
    }

    /// Puts in the numbers the amounts here of a cost in the units of `source`.
    pub fn translate(&self, source: &RawPolicy, operation: Operation, cost: f64) -> bool {
        succeeds(|| {
            let call = staged_call(&source.0, operation, cost, 0.0)?.translated(&source.0, &self.0)?;
            put_numbers(call.cost().as_slice().iter().map(|&amount| amount as f64));
            Ok(())
        })
    }

    /// Whether a new key would ever be admitted at this cost.
    pub fn fits(&self, cost: f64) -> bool {
        can_fit(&self.0, staged_cost(&self.0, cost, &mut None)).unwrap_or(false)
    }
}

impl RawPolicy {
    fn put_amounts(&self, purpose: Purpose, cost: Cost<'_>) -> Outcome {
        let policy = &**self.0;
        let (first, second) = match purpose {
            Purpose::Admit => (Amounts::to_admit(policy, cost)?, None),
            Purpose::Adjust => (Amounts::to_adjust(policy, cost)?, None),
            Purpose::Settle => {
                let booked = Amounts::to_admit(policy, staged_cost(policy, -1.0, &mut None))?;
                let settlement = booked.settle(policy, cost)?;
                (settlement.refund, Some(settlement.charge))
            }
        };
        let second = second.as_ref().map_or(&[][..], Amounts::as_slice);
        put_numbers(first.as_slice().iter().chain(second).map(|&amount| amount as f64));
        Ok(())
    }
}

/// A call's cost: `amount` or, if that is negative, the first of the numbers for each unit.
///
/// `buffer` starts as `None`, since filling an array is a call out of WASM.
#[inline]
pub fn staged_cost<'a>(policy: &Policy, amount: f64, buffer: &'a mut Option<[u64; MAX_RULES]>) -> Cost<'a> {
    if amount >= 0.0 {
        Cost::Amount(amount as i64 as u64)
    } else {
        Cost::InOrder(staged_amounts(policy, buffer))
    }
}

#[inline(never)]
fn staged_amounts<'a>(policy: &Policy, buffer: &'a mut Option<[u64; MAX_RULES]>) -> &'a [u64] {
    let amounts = buffer.insert([0; MAX_RULES]);
    amounts.iter_mut().zip(numbers()).for_each(|(amount, staged)| *amount = staged.get() as u64);
    amounts.get(..policy.units().len()).unwrap_or_default()
}
