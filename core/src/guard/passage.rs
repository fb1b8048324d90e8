//! One request's way past the limits.
//!
//! A charge that is later refunded holds quota meanwhile, and on a store that is long enough to deny
//! other clients. So with several limits, all are first asked with `peek`, and a request that one of
//! them denies charges nothing. The rest are charged one by one, from the limit with least room. A
//! flood from one client then meets its own limit first, and takes from a wider one only what it can use.
//!
//! Slots are taken between the two. So a request that a rate would deny neither waits for a slot nor holds
//! one, and a request that is shed is charged nothing.
//!
//! Dry runs are charged last, once the request is sure to go. Each then counts what it would if it alone
//! were switched on, and none has a say in what another limit is charged.

use alloc::vec::Vec;
use core::cmp::Reverse;

use super::{Guard, Limit, Taken};
use crate::amounts::Amounts;
use crate::bounds::MAX_AMOUNT;
use crate::carry::Plan;
use crate::http::headers::severity;
use crate::wide::div;
use crate::{Algorithm, Decision, Policy};

/// What to do next for a request.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Step {
    /// Call `peek` on every rate, all at once, and pass each decision to [`Passage::answer`].
    Peek,
    /// Ask this limit for a slot, and tell [`Passage::take`]. A dry run does not wait for one.
    Take(usize),
    /// Call `check` on this limit, and pass on its decision.
    Check(usize),
    /// Every limit whose decision allows the request has been charged, and may be settled. Only a dry
    /// run's can be a denial.
    Admit,
    /// This limit denies longest, and the response has this status. Give back what was charged or
    /// taken, as after an error.
    Deny(usize, u16),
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
    taken: Option<Taken>,
}

/// A rate, and the last thing that it said.
pub(super) struct Answer<'a> {
    index: usize,
    entry: &'a Entry,
    pub limit: &'a Limit,
    pub plan: &'a Plan,
    pub decision: &'a Decision,
}

impl Answer<'_> {
    /// A local limiter is asked even if it will deny: it counts its denials, and keeps the keys that it
    /// denies.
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
    /// Adds the request's cost under the next limit. A limit on work in flight ignores it.
    pub fn add(&mut self, cost: Amounts) {
        self.entries.push(Entry { cost, decision: None, is_checked: false, taken: None });
    }

    /// Takes a limit's decision, and the plan under which it was made.
    pub fn answer(&mut self, limit: usize, plan: &Plan, decision: &Decision) {
        debug_assert!(limit < self.entries.len());
        if let Some(entry) = self.entries.get_mut(limit) {
            entry.decision = Some((plan.clone(), *decision));
        }
    }

    /// Takes what came of asking a limit for a slot.
    pub fn take(&mut self, limit: usize, taken: Taken) {
        debug_assert!(limit < self.entries.len());
        if let Some(entry) = self.entries.get_mut(limit) {
            entry.taken = Some(taken);
        }
    }

    /// The next step, once the last has had its answers.
    pub fn step(&mut self, guard: &Guard) -> Step {
        debug_assert_eq!(self.entries.len(), guard.limits.len());
        if let [entry] = self.entries.as_mut_slice()
            && entry.decision.is_none()
            && guard.limits.iter().all(|limit| limit.is_rate)
        {
            entry.is_checked = true;
            return Step::Check(0);
        }
        if self.answers(guard).count() + self.slots(guard).count() < guard.limits.len() {
            return Step::Peek;
        }
        if let Some((index, taken)) = self.refusal(guard) {
            return Step::Deny(index, if taken == Taken::Full { 503 } else { 429 });
        }
        let to_take = |is_dry_run| {
            let mut slots = self.slots(guard);
            slots
                .find(|(_, limit, taken)| limit.is_dry_run == is_dry_run && taken.is_none())
                .map(|(index, ..)| index)
        };
        let denial = self.worst(guard).filter(|worst| !worst.decision.allowed && !worst.limit.is_dry_run);
        if let (None, Some(index)) = (&denial, to_take(false)) {
            return Step::Take(index);
        }
        let next = match denial {
            Some(denial) if denial.needs_check() => Some(denial.index),
            Some(denial) => return Step::Deny(denial.index, 429),
            None => (self.answers(guard).filter(Answer::needs_check))
                .min_by_key(|each| (each.limit.is_dry_run, room(each.plan, each.decision, &each.entry.cost)))
                .map(|each| each.index),
        };
        let Some(index) = next else {
            return to_take(true).map_or(Step::Admit, Step::Take);
        };
        if let Some(entry) = self.entries.get_mut(index) {
            entry.is_checked = true;
        }
        Step::Check(index)
    }

    /// The limit whose decision a handler is shown, once the passage has ended.
    pub fn binding(&self, guard: &Guard) -> Option<Binding> {
        if let Some((limit, _)) = self.refusal(guard) {
            return Some(Binding { limit, slack: 0 });
        }
        // A slot says nothing of what is left, so it binds only if no layer has a rate.
        let Some(Answer { index, limit, decision, .. }) = self.worst(guard) else {
            let (limit, ..) = self.slots(guard).min_by_key(|(_, limit, _)| limit.is_dry_run)?;
            return Some(Binding { limit, slack: 3 * MAX_AMOUNT });
        };
        Some(Binding {
            limit: index,
            slack: slack(decision) + if limit.is_dry_run { MAX_AMOUNT + 2 } else { 0 },
        })
    }

    /// The limit that has refused the request a slot, if one has.
    pub(super) fn refusal(&self, guard: &Guard) -> Option<(usize, Taken)> {
        let mut enforced = self.slots(guard).filter(|(_, limit, _)| !limit.is_dry_run);
        enforced.find_map(|(index, _, taken)| Some((index, taken.filter(|&taken| taken != Taken::Yes)?)))
    }

    fn slots<'a>(&'a self, guard: &'a Guard) -> impl Iterator<Item = (usize, &'a Limit, Option<Taken>)> {
        let all = self.entries.iter().zip(&guard.limits).enumerate();
        all.filter(|(_, (_, limit))| !limit.is_rate)
            .map(|(index, (entry, limit))| (index, limit, entry.taken))
    }

    /// The rate that denies longest or has least left. It is a dry run only if all are.
    fn worst<'a>(&'a self, guard: &'a Guard) -> Option<Answer<'a>> {
        self.answers(guard).min_by_key(|each| (each.limit.is_dry_run, Reverse(severity(each.decision))))
    }

    pub(super) fn answers<'a>(&'a self, guard: &'a Guard) -> impl Iterator<Item = Answer<'a>> {
        self.entries.iter().zip(&guard.limits).enumerate().filter_map(|(index, (entry, limit))| {
            entry.decision.as_ref().map(|(plan, decision)| Answer { index, limit, entry, plan, decision })
        })
    }
}

/// The [`Binding::slack`] of a rate that is no dry run.
#[inline]
pub fn slack(decision: &Decision) -> u64 {
    if decision.allowed { decision.remaining + 1 } else { 0 }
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
