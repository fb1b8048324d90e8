//! One key, shared between threads.

use alloc::sync::Arc;
use alloc::vec::Vec;
use core::sync::atomic::AtomicU64;
use core::sync::atomic::Ordering::Relaxed;
use core::time::Duration;

use super::acquire::Local;
use super::brief_lock::BriefLock;
use super::clock::quick_now;
use super::lone::LoneKey;
use super::{AcquireError, Apart, Clock, Permit, SystemClock};
use crate::carry::Plan;
use crate::decision::Decision;
use crate::error::Error;
use crate::key::Key;
use crate::operation::Operation;
use crate::policy::{Cost, Policy};
use crate::snapshot::{SnapshotError, Timeline};
use crate::status::Status;
use crate::time::Timestamp;
use crate::wait::{Ask, Booker, Lines};

/// One rate limit, with no keys. Threads share it through `&self`, and it reads its own clock.
///
/// A cost is a number or, if the policy counts several units, a list such as `&[("tokens", 500)]`: see
/// [`Cost`]. A denial is a value, and an [`Error`] means a bad argument.
///
/// ```
/// use tickgate::SyncLimiter;
///
/// let limiter = SyncLimiter::new("100/hour".parse()?);
/// std::thread::scope(|scope| {
///     for _ in 0..4 {
///         scope.spawn(|| assert_eq!(limiter.allow(25), Ok(true)));
///     }
/// });
/// assert!(!limiter.allow(1)?);
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
#[derive(Debug)]
pub struct SyncLimiter<C = SystemClock> {
    key: Arc<Apart<BriefLock<LoneKey>>>,
    /// A cost of 1 is denied before this time, so a flood of such calls need not queue for the
    /// lock. Written only under the lock.
    spent_until: Arc<Apart<AtomicU64>>,
    lines: Arc<Lines<Plan, AcquireError>>,
    plan: Plan,
    clock: C,
}

impl SyncLimiter {
    /// A limiter on the system's clock.
    pub fn new(policy: Policy) -> Self {
        Self::with_clock(policy, SystemClock::new())
    }
}

impl<C: Clock> SyncLimiter<C> {
    /// A limiter on `clock`.
    pub fn with_clock(policy: Policy, clock: C) -> Self {
        let plan = Plan::new(policy);
        let (key, lines) =
            (Apart(BriefLock::new(LoneKey::new(plan.clone()))).into(), Lines::new(false).into());
        Self { key, spent_until: Arc::default(), lines, plan, clock }
    }

    /// Another handle on the same state, which decides by `policy`. What has been used comes with it.
    ///
    /// To change the limit, use the new handle in place of the old. Calls on both make no quota.
    #[must_use]
    pub fn with_policy(&self, policy: Policy) -> Self
    where
        C: Clone,
    {
        let (key, lines, clock) = (Arc::clone(&self.key), Arc::clone(&self.lines), self.clock.clone());
        Self { key, spent_until: Arc::default(), lines, plan: Plan::new(policy), clock }
    }

    /// The policy.
    pub fn policy(&self) -> &Policy {
        &self.plan
    }

    /// Charges `cost` and returns true if every rule admits it. A denial charges nothing.
    ///
    /// It is faster than [`check`](Self::check). It fails if the cost is out of bounds, or does not match the
    /// policy's units.
    #[inline(always)]
    pub fn allow<'c>(&self, cost: impl Into<Cost<'c>>) -> Result<bool, Error> {
        let (cost, now) = (cost.into(), quick_now(&self.clock));
        let is_one = cost == Cost::Amount(1);
        if is_one && now.0 < self.spent_until.load(Relaxed) {
            return Ok(false);
        }
        let mut key = self.key.lock();
        let allowed = key.allow(&self.plan, cost, now)?;
        if is_one && !allowed {
            key.note_spent(&self.plan, &self.spent_until, now);
        }
        Ok(allowed)
    }

    /// Like [`allow`](Self::allow), with what is left and, for a denial, how long to wait.
    #[inline(always)]
    pub fn check<'c>(&self, cost: impl Into<Cost<'c>>) -> Result<Decision, Error> {
        let (cost, now) = (cost.into(), quick_now(&self.clock));
        self.key.lock().check(&self.plan, cost, now)
    }

    /// The decision that [`check`](Self::check) would make, with nothing charged or stored.
    pub fn peek<'c>(&self, cost: impl Into<Cost<'c>>) -> Result<Decision, Error> {
        let (cost, now) = (cost.into(), self.clock.now());
        self.key.lock().peek(&self.plan, cost, now)
    }

    /// Books the first moment that admits `cost`, if it is within `max_wait`. `Duration::MAX` books however
    /// far ahead.
    ///
    /// If the decision is `allowed`, go ahead after its `delay`. A denial's `delay` is 0. Later calls queue
    /// behind a booking even if it is refunded, so for a wait that may be given up use
    /// [`acquire`](Self::acquire).
    #[inline]
    pub fn reserve<'c>(&self, cost: impl Into<Cost<'c>>, max_wait: Duration) -> Result<Decision, Error> {
        let (cost, now) = (cost.into(), self.clock.now());
        self.key.lock().reserve(&self.plan, cost, max_wait, now)
    }

    /// Blocks the thread until `cost` is admitted, for at most `timeout`. `Duration::MAX` waits however long.
    ///
    /// Callers go in order of arrival, and a timeout loses no quota. A cost that can never fit
    /// fails at once. It sleeps in real time, whatever the limiter's clock. In a task, use `tickgate-tokio`.
    ///
    /// ```
    /// use std::time::Duration;
    /// use tickgate::SyncLimiter;
    ///
    /// let llm = SyncLimiter::new("500/minute; 30k tokens/minute".parse()?);
    /// let permit = llm.acquire(&[("tokens", 4_000)], Duration::MAX)?;
    /// permit.settle(&[("tokens", 1_200)])?; // what the call turned out to cost
    /// # Ok::<(), Box<dyn std::error::Error>>(())
    /// ```
    pub fn acquire<'c>(
        &self,
        cost: impl Into<Cost<'c>>,
        timeout: Duration,
    ) -> Result<Permit<'_>, AcquireError>
    where
        C: Sync,
    {
        Permit::acquire(self, Key::default(), cost.into(), timeout)
    }

    /// Charges `cost` whatever is left, going into debt if need be.
    pub fn charge<'c>(&self, cost: impl Into<Cost<'c>>) -> Result<(), Error> {
        let (cost, now) = (cost.into(), self.clock.now());
        self.key.lock().charge(&self.plan, cost, now)
    }

    /// Gives back `cost` that was charged at `charged_at`, a decision's `at`, if it still counts. Those who
    /// wait in [`acquire`](Self::acquire) see it at once.
    pub fn refund<'c>(&self, cost: impl Into<Cost<'c>>, charged_at: Timestamp) -> Result<(), Error> {
        let (cost, now) = (cost.into(), self.clock.now());
        self.key.lock().refund(&self.plan, cost, charged_at, now)?;
        self.hear(None, Operation::Refund);
        Ok(())
    }

    /// Denies every call for at least `duration`, and holds those who wait. `Duration::MAX` is 100 years.
    /// Only [`reset`](Self::reset) ends it sooner.
    pub fn block(&self, duration: Duration) -> Result<(), Error> {
        let now = self.clock.now();
        self.key.lock().block(&self.plan, duration, now)?;
        self.hear(None, Operation::Block);
        Ok(())
    }

    /// Forgets all charges, bookings and block.
    pub fn reset(&self) {
        let now = self.clock.now();
        self.key.lock().reset(now);
        self.hear(None, Operation::Reset);
    }

    /// What is used and what is left under each rule. Changes nothing.
    pub fn status(&self) -> Status {
        let now = self.clock.now();
        self.key.lock().status(&self.plan, now)
    }

    /// Writes the count of each slice of the `rule`th rule to `out`, oldest first, and returns how many:
    /// `slices`, one more if strict, or 0 if the rule is no sliding window.
    pub fn slice_counts(&self, rule: usize, out: &mut [u64]) -> Result<usize, Error> {
        let now = self.clock.now();
        self.key.lock().slice_counts(&self.plan, rule, now, out)
    }

    /// The policy, the time and all that still counts: versioned, checksummed, and the same bytes on every
    /// target. [`restore`](Self::restore) opens it.
    pub fn snapshot(&self) -> Vec<u8> {
        self.key.lock().snapshot(&self.plan)
    }

    /// Replaces all state with that of a snapshot of the same policy. The time since it was taken counts, and
    /// a clock that is behind it catches up.
    ///
    /// A snapshot that is damaged, too large or of another policy is an error that changes nothing.
    pub fn restore(&self, snapshot: &[u8]) -> Result<(), SnapshotError> {
        self.load(snapshot, None, false)
    }

    /// Like [`restore`](Self::restore), for a snapshot that was taken on a clock with another origin.
    /// `elapsed` is the time that has passed since its last call.
    pub fn resume(&self, snapshot: &[u8], elapsed: Duration) -> Result<(), SnapshotError> {
        self.load(snapshot, Some(elapsed), false)
    }

    /// Like [`restore`](Self::restore), for a snapshot of any policy. What has been used, and any block or
    /// lockout, comes with it as in [`with_policy`](Self::with_policy).
    pub fn restore_carrying(&self, snapshot: &[u8]) -> Result<(), SnapshotError> {
        self.load(snapshot, None, true)
    }

    /// Like [`resume`](Self::resume), for a snapshot of any policy. Use it if an update may have changed a
    /// limit.
    pub fn resume_carrying(&self, snapshot: &[u8], elapsed: Duration) -> Result<(), SnapshotError> {
        self.load(snapshot, Some(elapsed), true)
    }

    /// With `elapsed`, on a new timeline.
    fn load(&self, snapshot: &[u8], elapsed: Option<Duration>, carry: bool) -> Result<(), SnapshotError> {
        let new = elapsed.map(|elapsed| Timeline::New { elapsed, now: self.clock.now() });
        let time = self.key.lock().load(&self.plan, snapshot, new, carry)?;
        if new.is_none() {
            self.clock.catch_up(time);
        }
        self.hear(None, Operation::Reset);
        Ok(())
    }
}

impl<C: Clock> Local for SyncLimiter<C> {
    fn plan(&self) -> &Plan {
        &self.plan
    }

    fn waiters(&self) -> &Lines<Plan, AcquireError> {
        &self.lines
    }

    fn reserve_as(&self, ask: &Ask<Plan>, max_wait: Duration) -> Result<Decision, Error> {
        let now = self.clock.now();
        self.key.lock().reserve(&ask.terms, (&ask.cost).into(), max_wait, now)
    }

    fn charge_as(&self, ask: &Ask<Plan>) -> Result<(), Error> {
        let now = self.clock.now();
        self.key.lock().charge(&ask.terms, (&ask.cost).into(), now)
    }

    fn refund_as(&self, ask: &Ask<Plan>, charged_at: Timestamp) -> Result<(), Error> {
        let now = self.clock.now();
        self.key.lock().refund(&ask.terms, (&ask.cost).into(), charged_at, now)
    }
}
