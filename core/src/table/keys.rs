//! A growing table that several handles share, each with a plan of its own.

use core::time::Duration;

use super::{Entries, Growing, KeyedLimiter, note_verdict, state_of_mut};
use crate::carry::Plan;
use crate::decision::Decision;
use crate::error::Error;
use crate::key::Key;
use crate::policy::Cost;
use crate::status::Status;
use crate::time::{Moment, Timestamp};

/// The calls of a [`KeyedLimiter`], each under a plan that the table has been told to expect.
#[derive(Debug)]
pub struct Keys(pub KeyedLimiter<Growing, Plan>);

/// Until the table is mixed, every plan is the limiter's own.
macro_rules! under {
    ($plan:ident, $keys:ident.$borrow:ident().$method:ident($($argument:expr),*)) => {
        match $keys.0.table.memory.changed.$borrow() {
            Some(changed) => changed.table.$method($plan, $($argument),*),
            None => {
                debug_assert!(*$plan == $keys.0.policy, "the table does not expect this plan");
                $keys.0.$method($($argument),*)
            }
        }
    };
}

#[cfg_attr(feature = "bindings", expect(missing_docs, reason = "each is documented on the limiter"))]
impl Keys {
    /// Makes ready for calls under `plan`. Fails if `max_bytes` does not hold one key of it.
    #[cfg(feature = "bindings")]
    pub fn expect(&mut self, plan: &Plan) -> Result<(), Error> {
        self.0.table.memory.bounds.capacity(plan)?;
        if *plan != self.0.policy {
            self.0.table.mix(&self.0.policy);
        }
        Ok(())
    }

    /// Whether a `status`, which cannot fail, will get the memory that it needs to carry `key`.
    #[cfg(feature = "bindings")]
    pub fn has_memory_for(&self, plan: &Plan, key: Key) -> bool {
        let changed = self.0.table.memory.changed.as_ref();
        changed.is_none_or(|changed| changed.table.account(plan, key).has_memory_for(plan))
    }

    #[inline(always)]
    pub fn allow(&mut self, plan: &Plan, key: Key, cost: Cost<'_>, now: Timestamp) -> Result<bool, Error> {
        let table = &mut self.0.table;
        if let Some(changed) = &mut table.memory.changed {
            return changed.table.allow(plan, key, cost, now);
        }
        // The caller's plan is in the cache, where each shard's copy of it may not be.
        debug_assert!(*plan == self.0.policy, "the table does not expect this plan");
        if let Some(amount) = plan.lone_amount(cost)
            && let Some(number) = table.find_inline(key)
        {
            return Ok(table.allow_at(
                number,
                now,
                #[inline(always)]
                |state, time| plan.allow_lone(state, time, amount),
            ));
        }
        self.0.allow_any(key, cost, now)
    }

    #[inline]
    pub fn reserve(
        &mut self,
        plan: &Plan,
        key: Key,
        cost: Cost<'_>,
        max_wait: Duration,
        now: Timestamp,
    ) -> Result<Decision, Error> {
        // As in `allow`, the commonest call goes by the plan's own copy of its rule.
        let table = &mut self.0.table;
        if table.memory.changed.is_none()
            && max_wait.is_zero()
            && let Some(amount) = plan.lone_amount(cost)
            && let Some(number) = table.find_inline(key)
        {
            let (moment, entry) = (Moment::advance(&mut table.time, now), table.memory.entry_mut(number));
            let decision = plan.reserve(state_of_mut(entry), moment, &[amount], 0);
            note_verdict(entry, decision.allowed);
            table.calls.count(decision.allowed);
            return Ok(decision);
        }
        under!(plan, self.as_mut().reserve(key, cost, max_wait, now))
    }

    pub fn peek(&self, plan: &Plan, key: Key, cost: Cost<'_>, now: Timestamp) -> Result<Decision, Error> {
        under!(plan, self.as_ref().peek(key, cost, now))
    }

    pub fn charge(&mut self, plan: &Plan, key: Key, cost: Cost<'_>, now: Timestamp) -> Result<(), Error> {
        under!(plan, self.as_mut().charge(key, cost, now))
    }

    pub fn refund(
        &mut self,
        plan: &Plan,
        key: Key,
        cost: Cost<'_>,
        charged_at: Timestamp,
        now: Timestamp,
    ) -> Result<(), Error> {
        under!(plan, self.as_mut().refund(key, cost, charged_at, now))
    }

    pub fn block(&mut self, plan: &Plan, key: Key, duration: Duration, now: Timestamp) -> Result<(), Error> {
        under!(plan, self.as_mut().block(key, duration, now))
    }

    pub fn reset(&mut self, _: &Plan, key: Key, now: Timestamp) {
        self.0.reset(key, now);
    }

    pub fn status(&self, plan: &Plan, key: Key, now: Timestamp) -> Status {
        under!(plan, self.as_ref().status(key, now))
    }

    pub fn slice_counts(
        &self,
        plan: &Plan,
        key: Key,
        rule: usize,
        now: Timestamp,
        out: &mut [u64],
    ) -> Result<usize, Error> {
        under!(plan, self.as_ref().slice_counts(key, rule, now, out))
    }
}
