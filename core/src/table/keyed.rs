//! The calls on a keyed limiter.

use core::borrow::Borrow;
use core::time::Duration;

use super::{Memory, NoRoom, Stats, Table, note_verdict, state_of_mut};
use crate::bounds::check_span;
use crate::decision::Decision;
use crate::error::{Error, ErrorKind};
use crate::key::Key;
use crate::policy::{Cost, Policy, Unnamed};
use crate::status::Status;
use crate::time::{Moment, Timestamp};

/// A [`Policy`] for each of many keys, in bounded memory `M`.
///
/// Its calls are those of [`Limiter`](crate::Limiter), with a key first. It takes back idle keys
/// as new ones arrive, and a call that leaves nothing to remember adds no key.
///
/// ```
/// use tickgate::{Fixed, KeyedLimiter, OnFull, Timestamp};
///
/// // 16 keys of a token bucket take 16 * 6 words.
/// let mut logins = KeyedLimiter::<Fixed<[u64; 96]>>::fixed("3/minute".parse()?, OnFull::Evict, 7)?;
/// let now = Timestamp::ZERO;
/// assert!(logins.allow("alice", 3, now)?);
/// assert!(!logins.allow("alice", 1, now)?);
/// assert!(logins.allow("bob", 1, now)?);
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
#[derive(Clone)]
#[repr(C)]
pub struct KeyedLimiter<M, P = Policy> {
    pub(crate) table: Table<M>,
    pub(crate) policy: P,
}

impl<M: Memory, P: Borrow<Policy>> core::fmt::Debug for KeyedLimiter<M, P> {
    fn fmt(&self, f: &mut core::fmt::Formatter<'_>) -> core::fmt::Result {
        (f.debug_struct("KeyedLimiter"))
            .field("policy", self.policy())
            .field("stats", &self.stats())
            .finish_non_exhaustive()
    }
}

impl From<NoRoom> for Error {
    fn from(_: NoRoom) -> Self {
        Self::plain(ErrorKind::Full)
    }
}

/// Returns what the mixed table makes of a call, if it has the keys.
macro_rules! if_changed {
    ($changed:expr, |$table:ident, $plan:pat_param| $call:expr) => {
        #[cfg(feature = "alloc")]
        if let Some(crate::table::Changed { table: $table, plan: $plan }) = $changed {
            return $call;
        }
    };
}
pub(crate) use if_changed;

impl<M: Memory, P: Borrow<Policy>> KeyedLimiter<M, P> {
    /// The policy.
    #[inline]
    pub fn policy(&self) -> &Policy {
        self.policy.borrow()
    }

    /// The most keys that it will hold.
    pub fn capacity(&self) -> usize {
        if_changed!(self.table.memory.changed(), |table, plan| table.capacity(plan));
        self.table.memory.capacity()
    }

    /// The latest timestamp that it has been given, by a call that can change it or by a snapshot.
    pub fn time(&self) -> Timestamp {
        if_changed!(self.table.memory.changed(), |table, _| Timestamp(table.time));
        Timestamp(self.table.time)
    }

    /// Counts of keys and calls.
    pub fn stats(&self) -> Stats {
        if_changed!(self.table.memory.changed(), |table, _| table.stats());
        self.table.stats()
    }

    /// Charges every rule and returns true if every rule admits `cost`. A denial charges none.
    #[inline(always)]
    pub fn allow<'c>(
        &mut self,
        key: impl Into<Key>,
        cost: impl Into<Cost<'c>>,
        now: Timestamp,
    ) -> Result<bool, Error> {
        let (key, cost) = (key.into(), cost.into());
        if_changed!(self.table.memory.changed_mut(), |table, plan| table.allow_apart(plan, key, cost, now));
        let policy = self.policy.borrow();
        if let Some(amount) = policy.lone_amount(cost)
            && let Some(number) = self.table.find_inline(key)
        {
            return Ok(self.table.allow_at(
                number,
                now,
                #[inline(always)]
                |state, time| policy.allow_lone(state, time, amount),
            ));
        }
        self.allow_any(key, cost, now)
    }

    /// Like [`allow`](Self::allow), with what is left and how long to wait.
    #[inline]
    pub fn check<'c>(
        &mut self,
        key: impl Into<Key>,
        cost: impl Into<Cost<'c>>,
        now: Timestamp,
    ) -> Result<Decision, Error> {
        self.reserve(key, cost, Duration::ZERO, now)
    }

    /// The verdict of [`check`](Self::check), with nothing charged or changed.
    pub fn peek<'c>(
        &self,
        key: impl Into<Key>,
        cost: impl Into<Cost<'c>>,
        now: Timestamp,
    ) -> Result<Decision, Error> {
        if_changed!(self.table.memory.changed(), |table, plan| table.peek(
            plan,
            key.into(),
            cost.into(),
            now
        ));
        let policy = self.policy();
        let amounts = policy.amounts(cost.into(), Unnamed::OneRequest)?;
        let moment = Moment::glance(self.table.time, now);
        let state = self.table.state(key.into());
        let fit = policy.fit(state, moment.time, &amounts, 0);
        if state.is_empty()
            && fit.allowed
            && policy.counts(&amounts)
            && let Err(NoRoom { until }) = self.table.would_add(policy, moment.time)
        {
            return Ok(policy.refuse(moment, until));
        }
        Ok(policy.report(state, moment, fit))
    }

    /// Books the first moment that admits `cost`, if it is within `max_wait`.
    ///
    /// If the decision is `allowed`, go ahead after its `delay`. Later calls queue behind the booking.
    /// `Duration::MAX` books however far ahead.
    #[inline]
    pub fn reserve<'c>(
        &mut self,
        key: impl Into<Key>,
        cost: impl Into<Cost<'c>>,
        max_wait: Duration,
        now: Timestamp,
    ) -> Result<Decision, Error> {
        if_changed!(self.table.memory.changed_mut(), |table, plan| {
            table.reserve(plan, key.into(), cost.into(), max_wait, now)
        });
        self.reserve_unmixed(key, cost, max_wait, now)
    }

    /// `reserve` in a table of one policy, keeping the figures of only the first `RULES`.
    #[inline(always)]
    pub(super) fn reserve_unmixed<'c, const RULES: usize>(
        &mut self,
        key: impl Into<Key>,
        cost: impl Into<Cost<'c>>,
        max_wait: Duration,
        now: Timestamp,
    ) -> Result<Decision<RULES>, Error> {
        let cost = cost.into();
        let amounts: &[u64] = match self.policy().lone_amount(cost) {
            Some(amount) => &[amount],
            None => &self.policy().amounts(cost, Unnamed::OneRequest)?,
        };
        let max_wait = check_span(max_wait, ErrorKind::MaxWait)?;
        let moment = Moment::advance(&mut self.table.time, now);
        let key = key.into();
        let Some(number) = self.table.find_inline(key) else {
            return Ok(self.reserve_new(key, amounts, moment, max_wait));
        };
        let (policy, entry) = (self.policy.borrow(), self.table.memory.entry_mut(number));
        let fit = policy.book(state_of_mut(entry), moment.time, amounts, max_wait);
        note_verdict(entry, fit.allowed);
        self.table.calls.count(fit.allowed);
        Ok(policy.report_as(state_of_mut(entry), moment, fit))
    }

    /// Charges `cost` whatever is left, going into debt if need be.
    ///
    /// Fails with [`ErrorKind::Full`] if the key is new and is refused room.
    pub fn charge<'c>(
        &mut self,
        key: impl Into<Key>,
        cost: impl Into<Cost<'c>>,
        now: Timestamp,
    ) -> Result<(), Error> {
        if_changed!(self.table.memory.changed_mut(), |table, plan| table.charge(
            plan,
            key.into(),
            cost.into(),
            now
        ));
        let policy = self.policy.borrow();
        let amounts = policy.amounts(cost.into(), Unnamed::FREE)?;
        let time = Moment::advance(&mut self.table.time, now).time;
        if policy.counts(&amounts) {
            self.table.change(policy, key.into(), |state| policy.charge(state, time, &amounts))?;
        }
        Ok(())
    }

    /// Gives back `cost` that was charged at `charged_at`, a decision's `at`, if it still counts.
    pub fn refund<'c>(
        &mut self,
        key: impl Into<Key>,
        cost: impl Into<Cost<'c>>,
        charged_at: Timestamp,
        now: Timestamp,
    ) -> Result<(), Error> {
        if_changed!(self.table.memory.changed_mut(), |table, plan| {
            table.refund(plan, key.into(), cost.into(), charged_at, now)
        });
        let amounts = self.policy().amounts(cost.into(), Unnamed::FREE)?;
        let time = Moment::advance(&mut self.table.time, now).time;
        if let Some(number) = self.table.find(key.into()) {
            self.policy.borrow().refund(self.table.state_mut(number), time, &amounts, charged_at.0);
            self.table.notice(self.policy.borrow(), number);
        }
        Ok(())
    }

    /// Denies the key for at least `duration`. Only [`reset`](Self::reset) ends it sooner.
    ///
    /// Fails with [`ErrorKind::Full`] if the key is new and is refused room.
    pub fn block(&mut self, key: impl Into<Key>, duration: Duration, now: Timestamp) -> Result<(), Error> {
        if_changed!(self.table.memory.changed_mut(), |table, plan| table.block(
            plan,
            key.into(),
            duration,
            now
        ));
        let duration = check_span(duration, ErrorKind::BlockDuration)?;
        let time = Moment::advance(&mut self.table.time, now).time;
        if duration > 0 {
            self.table
                .change(self.policy.borrow(), key.into(), |state| Policy::block(state, time + duration))?;
        }
        Ok(())
    }

    /// Forgets the key's charges, bookings and block.
    pub fn reset(&mut self, key: impl Into<Key>, now: Timestamp) {
        if_changed!(self.table.memory.changed_mut(), |table, _| table.reset(key.into(), now));
        Moment::advance(&mut self.table.time, now);
        if let Some(number) = self.table.find(key.into()) {
            self.table.remove(number);
        }
    }

    /// What the key has used and has left under each rule. Changes nothing.
    pub fn status(&self, key: impl Into<Key>, now: Timestamp) -> Status {
        if_changed!(self.table.memory.changed(), |table, plan| table.status(plan, key.into(), now));
        self.policy().status(self.table.state(key.into()), Moment::glance(self.table.time, now))
    }

    /// Writes the count of each slice of the `rule`th rule to `out`, oldest first, and returns how
    /// many: `slices`, one more if strict, or 0 if the rule is no sliding window.
    pub fn slice_counts(
        &self,
        key: impl Into<Key>,
        rule: usize,
        now: Timestamp,
        out: &mut [u64],
    ) -> Result<usize, Error> {
        if_changed!(self.table.memory.changed(), |table, plan| table.slice_counts(
            plan,
            key.into(),
            rule,
            now,
            out
        ));
        let time = Moment::glance(self.table.time, now).time;
        self.policy().slice_counts(self.table.state(key.into()), rule, time, out)
    }

    /// `allow` for a new key, or for any policy and cost.
    #[inline(never)]
    pub(super) fn allow_any(&mut self, key: Key, cost: Cost<'_>, now: Timestamp) -> Result<bool, Error> {
        let policy = self.policy.borrow();
        let amounts = &policy.amounts(cost, Unnamed::OneRequest)?;
        let time = Moment::advance(&mut self.table.time, now).time;
        let allowed = if let Some(number) = self.table.find(key) {
            let entry = self.table.memory.entry_mut(number);
            let allowed = policy.allow(state_of_mut(entry), time, amounts);
            note_verdict(entry, allowed);
            allowed
        } else {
            policy.admits(&[], time, amounts)
                && (!policy.counts(amounts)
                    || self.table.add(policy, key, |state| policy.charge(state, time, amounts)).is_ok())
        };
        self.table.calls.count(allowed);
        Ok(allowed)
    }

    /// Inlined in firmware, where a second frame would add to the stack.
    #[cfg_attr(target_os = "none", inline(always))]
    #[cfg_attr(not(target_os = "none"), inline(never))]
    fn reserve_new<const RULES: usize>(
        &mut self,
        key: Key,
        amounts: &[u64],
        moment: Moment,
        max_wait: u64,
    ) -> Decision<RULES> {
        let policy = self.policy.borrow();
        let fit = policy.fit(&[], moment.time, amounts, max_wait);
        let decision = if fit.allowed && policy.counts(amounts) {
            let book = |state: &mut [u64]| {
                let fit = policy.book(state, moment.time, amounts, max_wait);
                policy.report_as(state, moment, fit)
            };
            self.table.add(policy, key, book).unwrap_or_else(|NoRoom { until }| policy.refuse(moment, until))
        } else {
            policy.report_as(&[], moment, fit)
        };
        self.table.calls.count(decision.allowed);
        decision
    }
}
