//! One key, shared between threads.

use alloc::sync::Arc;
use alloc::vec::Vec;
use core::sync::atomic::AtomicU64;
use core::sync::atomic::Ordering::Relaxed;
use core::time::Duration;
use std::sync::Mutex;

use super::lone::LoneKey;
use super::{Clock, SystemClock, lock};
use crate::carry::Plan;
use crate::decision::Decision;
use crate::error::Error;
#[cfg(doc)]
use crate::limiter::Limiter;
use crate::policy::{Cost, Policy};
use crate::snapshot::{SnapshotError, Timeline};
use crate::status::Status;
use crate::time::Timestamp;

/// A [`Limiter`] that threads share through `&self`, and that reads its own clock.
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
    key: Arc<Mutex<LoneKey>>,
    /// A cost of 1 is denied before this time, so a flood of such calls need not queue for the
    /// lock. Written only under the lock.
    spent_until: Arc<AtomicU64>,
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
        Self { key: Mutex::new(LoneKey::new(plan.clone())).into(), spent_until: Arc::default(), plan, clock }
    }

    /// Another handle on the same state, which decides by `policy`. What has been used comes with it.
    ///
    /// To change the limit, use the new handle in place of the old. Calls on both make no quota.
    #[must_use]
    pub fn with_policy(&self, policy: Policy) -> Self
    where
        C: Clone,
    {
        let (key, clock) = (Arc::clone(&self.key), self.clock.clone());
        Self { key, spent_until: Arc::default(), plan: Plan::new(policy), clock }
    }

    /// The policy.
    pub fn policy(&self) -> &Policy {
        &self.plan
    }

    /// See [`Limiter::allow`].
    #[inline(always)]
    pub fn allow<'c>(&self, cost: impl Into<Cost<'c>>) -> Result<bool, Error> {
        let (cost, now) = (cost.into(), self.clock.now());
        let is_one = cost == Cost::Amount(1);
        if is_one && now.0 < self.spent_until.load(Relaxed) {
            return Ok(false);
        }
        let mut key = lock(&self.key);
        let allowed = key.allow(&self.plan, cost, now)?;
        if is_one && !allowed {
            key.note_spent(&self.plan, &self.spent_until, now);
        }
        Ok(allowed)
    }

    /// See [`Limiter::check`].
    #[inline]
    pub fn check<'c>(&self, cost: impl Into<Cost<'c>>) -> Result<Decision, Error> {
        self.reserve(cost, Duration::ZERO)
    }

    /// See [`Limiter::peek`].
    pub fn peek<'c>(&self, cost: impl Into<Cost<'c>>) -> Result<Decision, Error> {
        let (cost, now) = (cost.into(), self.clock.now());
        lock(&self.key).peek(&self.plan, cost, now)
    }

    /// See [`Limiter::reserve`].
    #[inline]
    pub fn reserve<'c>(&self, cost: impl Into<Cost<'c>>, max_wait: Duration) -> Result<Decision, Error> {
        let (cost, now) = (cost.into(), self.clock.now());
        lock(&self.key).reserve(&self.plan, cost, max_wait, now)
    }

    /// See [`Limiter::charge`].
    pub fn charge<'c>(&self, cost: impl Into<Cost<'c>>) -> Result<(), Error> {
        let (cost, now) = (cost.into(), self.clock.now());
        lock(&self.key).charge(&self.plan, cost, now)
    }

    /// See [`Limiter::refund`].
    pub fn refund<'c>(&self, cost: impl Into<Cost<'c>>, charged_at: Timestamp) -> Result<(), Error> {
        let (cost, now) = (cost.into(), self.clock.now());
        lock(&self.key).refund(&self.plan, cost, charged_at, now)
    }

    /// See [`Limiter::block`].
    pub fn block(&self, duration: Duration) -> Result<(), Error> {
        let now = self.clock.now();
        lock(&self.key).block(&self.plan, duration, now)
    }

    /// See [`Limiter::reset`].
    pub fn reset(&self) {
        let now = self.clock.now();
        lock(&self.key).reset(now);
    }

    /// See [`Limiter::status`].
    pub fn status(&self) -> Status {
        let now = self.clock.now();
        lock(&self.key).status(&self.plan, now)
    }

    /// See [`Limiter::slice_counts`].
    pub fn slice_counts(&self, rule: usize, out: &mut [u64]) -> Result<usize, Error> {
        let now = self.clock.now();
        lock(&self.key).slice_counts(&self.plan, rule, now, out)
    }

    /// See [`Limiter::snapshot`].
    pub fn snapshot(&self) -> Vec<u8> {
        lock(&self.key).snapshot(&self.plan)
    }

    /// See [`Limiter::restore`]. A clock that is behind the snapshot catches up.
    pub fn restore(&self, snapshot: &[u8]) -> Result<(), SnapshotError> {
        self.load(snapshot, None, false)
    }

    /// See [`Limiter::resume`].
    pub fn resume(&self, snapshot: &[u8], elapsed: Duration) -> Result<(), SnapshotError> {
        self.load(snapshot, Some(elapsed), false)
    }

    /// See [`Limiter::restore_carrying`]. A clock that is behind the snapshot catches up.
    pub fn restore_carrying(&self, snapshot: &[u8]) -> Result<(), SnapshotError> {
        self.load(snapshot, None, true)
    }

    /// See [`Limiter::resume_carrying`].
    pub fn resume_carrying(&self, snapshot: &[u8], elapsed: Duration) -> Result<(), SnapshotError> {
        self.load(snapshot, Some(elapsed), true)
    }

    /// With `elapsed`, on a new timeline.
    fn load(&self, snapshot: &[u8], elapsed: Option<Duration>, carry: bool) -> Result<(), SnapshotError> {
        let new = elapsed.map(|elapsed| Timeline::New { elapsed, now: self.clock.now() });
        let time = lock(&self.key).load(&self.plan, snapshot, new, carry)?;
        if new.is_none() {
            self.clock.catch_up(time);
        }
        Ok(())
    }
}
