//! One request's way past the limits.
//!
//! A charge that is later refunded holds quota meanwhile, and on a store that is long enough to deny
//! other clients. So with several limits, all are first asked with `peek`, and a request that one of
//! them denies charges nothing. The rest are charged one by one, from the limit with least room. A
//! flood from one client then meets its own limit first, and takes from a wider one only what it can use.
//!
//! Dry runs are charged last, once the request is sure to go. Each then counts what it would if it alone
//! were switched on, and none has a say in what another limit is charged.

use alloc::vec::Vec;
use core::cmp::Reverse;

use super::{Guard, Limit};
use crate::amounts::Amounts;
use crate::bounds::MAX_AMOUNT;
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
    /// Every limit whose decision allows the request has been charged, and may be settled. Only a dry
    /// run's can be a denial.
    Admit,
    /// This limit denies longest. Give back what was charged, as after an error.
    Deny(usize),
}

/// The limit that binds a request.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Binding {
    /// Its place among the guard's.
    pub limit: usize,
    /// Of nested layers, the one with least binds. It is below 2^53, so JavaScript can hold it.
    pub slack: u64,
}

#[derive(Clone, Debug)]
struct Entry {
    cost: Amounts,
    decision: Option<(Plan, Decision)>,
    is_checked: bool,
}

/// A limit, and the last thing that it said.
pub(super) struct Answer<'a> {
    index: usize,
    entry: &'a Entry,
    pub limit: &'a Limit,
    pub plan: &'a Plan,
    pub decision: &'a Decision,
}

impl Answer<'_> {
    /// A local limiter is asked even if it will deny: it counts its denials, and keeps the keys that it denies.
    fn needs_check(&self) -> bool {
        !self.entry.is_checked && (self.decision.allowed || !self.limit.is_remote)
    }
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
        if self.answers(guard).count() < guard.limits.len() {
            return Step::Peek;
        }
        let next = match self.worst(guard).filter(|worst| !worst.decision.allowed && !worst.limit.is_dry_run)
        {
            Some(denial) if denial.needs_check() => Some(denial.index),
            Some(denial) => return Step::Deny(denial.index),
            None => (self.answers(guard).filter(Answer::needs_check))
                .min_by_key(|each| (each.limit.is_dry_run, room(each.plan, each.decision, &each.entry.cost)))
                .map(|each| each.index),
        };
        let Some((index, entry)) = next.and_then(|index| Some((index, self.entries.get_mut(index)?))) else {
            return Step::Admit;
        };
        entry.is_checked = true;
        Step::Check(index)
    }

    /// The limit whose decision a handler is shown, once the passage has ended.
    pub fn binding(&self, guard: &Guard) -> Option<Binding> {
        let Answer { index, limit, decision, .. } = self.worst(guard)?;
        let room = if decision.allowed { decision.remaining + 1 } else { 0 };
        Some(Binding { limit: index, slack: room + if limit.is_dry_run { MAX_AMOUNT + 2 } else { 0 } })
    }

    /// The limit that denies longest or has least left. It is a dry run only if all are.
    fn worst<'a>(&'a self, guard: &'a Guard) -> Option<Answer<'a>> {
        self.answers(guard).min_by_key(|each| (each.limit.is_dry_run, Reverse(severity(each.decision))))
    }

    pub(super) fn answers<'a>(&'a self, guard: &'a Guard) -> impl Iterator<Item = Answer<'a>> {
        self.entries.iter().zip(&guard.limits).enumerate().filter_map(|(index, (entry, limit))| {
            entry.decision.as_ref().map(|(plan, decision)| Answer { index, limit, entry, plan, decision })
        })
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
