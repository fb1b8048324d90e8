//! One request's way past the limits.
//!
//! A charge that is later refunded holds quota meanwhile, and on a store that is long enough to deny
//! other clients. So with several limits, all are first asked with `peek`, and a request that one of
//! them denies charges nothing. The rest are charged one by one, from the limit with least room. A
//! flood from one client then meets its own limit first, and takes from a wider one only what it can use.

use alloc::vec::Vec;

use super::Guard;
use crate::amounts::Amounts;
use crate::carry::Plan;
use crate::http::headers::severity;
use crate::wide::div;
use crate::{Algorithm, Decision, Policy};

/// What to do next for a request.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Step {
    /// Call `peek` on every limit, all at once, and pass each decision to [`Passage::answer`].
    Peek,
    /// Call `check` on this limit, and pass on its decision.
    Check(usize),
    /// Every limit has been charged.
    Admit,
    /// This limit denies longest. Give back what was charged, as after an error.
    Deny(usize),
}

#[derive(Clone, Debug)]
struct Entry {
    cost: Amounts,
    decision: Option<(Plan, Decision)>,
    is_checked: bool,
}

/// What each limit has said of one request.
#[derive(Clone, Debug, Default)]
pub struct Passage {
    entries: Vec<Entry>,
}

impl Passage {
    /// Adds the request's cost under the next limit.
    pub fn add(&mut self, cost: Amounts) {
        self.entries.push(Entry { cost, decision: None, is_checked: false });
    }

    /// Takes a limit's decision, and the plan under which it was made.
    pub fn answer(&mut self, limit: usize, plan: &Plan, decision: &Decision) {
        debug_assert!(limit < self.entries.len());
        if let Some(entry) = self.entries.get_mut(limit) {
            entry.decision = Some((plan.clone(), *decision));
        }
    }

    /// The next step, once the last has had its answers.
    pub fn step(&mut self, guard: &Guard) -> Step {
        debug_assert_eq!(self.entries.len(), guard.limits.len());
        if let [entry] = self.entries.as_mut_slice()
            && entry.decision.is_none()
        {
            entry.is_checked = true;
            return Step::Check(0);
        }
        if self.decisions().count() < guard.limits.len() {
            return Step::Peek;
        }
        let limits = || self.entries.iter().zip(&guard.limits).zip(self.decisions()).enumerate();
        let denials = limits().filter(|(_, (_, (_, decision)))| !decision.allowed);
        let worst = denials.min_by_key(|(_, (_, (_, decision)))| core::cmp::Reverse(severity(decision)));
        let next = match worst {
            Some((index, ((entry, limit), _))) if entry.is_checked || limit.is_remote => {
                return Step::Deny(index);
            }
            // A local limiter counts its denials, and keeps the keys that it denies.
            Some((index, _)) => Some(index),
            None => (limits().filter(|(_, ((entry, _), _))| !entry.is_checked))
                .min_by_key(|(_, ((entry, _), (plan, decision)))| room(plan, decision, &entry.cost))
                .map(|(index, _)| index),
        };
        let Some((index, entry)) = next.and_then(|index| Some((index, self.entries.get_mut(index)?))) else {
            return Step::Admit;
        };
        entry.is_checked = true;
        Step::Check(index)
    }

    pub(super) fn decisions(&self) -> impl Iterator<Item = &(Plan, Decision)> {
        self.entries.iter().filter_map(|entry| entry.decision.as_ref())
    }
}

/// How many more requests of this cost a limit would admit at once.
fn room(policy: &Policy, peeked: &Decision, cost: &Amounts) -> u64 {
    let rules = policy.placed().zip(peeked.rules());
    let each = rules.map(|(rule, figures)| match rule.cost(&cost.values) {
        0 => u64::MAX,
        _ if rule.to_rule().algorithm() == Algorithm::LeakyBucket => 1,
        cost => div(figures.remaining.into(), cost),
    });
    each.fold(u64::MAX, u64::min)
}
