//! A growing table that several handles share, each with a plan of its own.

use core::convert::identity;
use core::time::Duration;

use super::processor::prefetch;
use super::{Entries, Growing, KeyedLimiter, has_key, note_verdict, state_of_mut};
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

    /// What a table of this seed hashes `key` to.
    #[inline(always)]
    pub fn hash(&self, key: Key) -> u64 {
        self.0.table.memory.index().hash(key)
    }

    #[cfg(feature = "bindings")]
    #[inline(always)]
    pub fn allow(&mut self, plan: &Plan, key: Key, cost: Cost<'_>, now: Timestamp) -> Result<bool, Error> {
        self.allow_hashed(plan, key, self.hash(key), cost, || now)
    }

    /// `allow`, for a caller that has the key's `hash`. It reads `now` as late as it can.
    #[inline(always)]
    pub fn allow_hashed(
        &mut self,
        plan: &Plan,
        key: Key,
        hash: u64,
        cost: Cost<'_>,
        now: impl FnOnce() -> Timestamp,
    ) -> Result<bool, Error> {
        let (found, now) = self.find_plain(plan, key, hash, cost, now);
        match (found, &mut self.0.table.memory.changed) {
            (Some((number, amount)), _) => Ok(self.0.table.allow_at(
                number,
                now,
                #[inline(always)]
                |state, time| plan.allow_lone(state, time, amount),
            )),
            (None, Some(changed)) => changed.table.allow(plan, key, cost, now),
            (None, None) => self.0.allow_any(key, cost, now),
        }
    }

    /// `check`, as `allow_hashed` is `allow`. It gives the decision to `put`, so that it need not be copied.
    #[inline(always)]
    pub fn check_hashed<R>(
        &mut self,
        plan: &Plan,
        key: Key,
        hash: u64,
        cost: Cost<'_>,
        now: impl FnOnce() -> Timestamp,
        put: impl FnOnce(Decision) -> R,
    ) -> Result<R, Error> {
        let (found, now) = self.find_plain(plan, key, hash, cost, now);
        let Some((number, amount)) = found else {
            return self.reserve_any(plan, key, cost, Duration::ZERO, now).map(put);
        };
        let table = &mut self.0.table;
        let (moment, entry) = (Moment::advance(&mut table.time, now), table.memory.entry_mut(number));
        let decision = plan.reserve_lone(state_of_mut(entry), moment, amount, 0);
        note_verdict(entry, decision.allowed);
        table.calls.count(decision.allowed);
        Ok(put(decision.widen()))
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
        if max_wait.is_zero() {
            return self.check_hashed(plan, key, self.hash(key), cost, || now, identity);
        }
        self.reserve_any(plan, key, cost, max_wait, now)
    }

    #[inline(never)]
    fn reserve_any(
        &mut self,
        plan: &Plan,
        key: Key,
        cost: Cost<'_>,
        max_wait: Duration,
        now: Timestamp,
    ) -> Result<Decision, Error> {
        under!(plan, self.as_mut().reserve(key, cost, max_wait, now))
    }

    /// The entry and the amount of the commonest call, on a known key under a table's only rule; and its time.
    ///
    /// In a large table the entry takes longer to come from memory than all the rest of the call. So it is
    /// asked for first, and looked at only once the clock has been read.
    #[inline(always)]
    fn find_plain(
        &self,
        plan: &Plan,
        key: Key,
        hash: u64,
        cost: Cost<'_>,
        now: impl FnOnce() -> Timestamp,
    ) -> (Option<(usize, u64)>, Timestamp) {
        // Once the keys are in a mixed table, this memory is empty.
        let memory = &self.0.table.memory;
        debug_assert!(
            memory.changed.is_some() || *plan == self.0.policy,
            "the table does not expect this plan"
        );
        debug_assert!(hash == self.hash(key), "the hash has another seed");
        // The caller's plan is in the cache, where each shard's copy of it may not be.
        let Some(amount) = plan.lone_amount(cost) else {
            return (None, now());
        };
        let Ok((_, number)) = memory.index().probe(memory.slots(), hash, |_| true) else {
            return (None, now());
        };
        let entry = memory.entry(number);
        if let [first, .., last] = entry {
            prefetch(first);
            prefetch(last);
        }
        let now = now();
        (has_key(entry, key).then_some((number, amount)), now)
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
