//! One key, shared between threads.

use alloc::vec::Vec;
use core::sync::atomic::AtomicU64;
use core::sync::atomic::Ordering::Relaxed;
use core::time::Duration;
use std::sync::{Mutex, MutexGuard};

use super::{Clock, SystemClock, lock};
use crate::decision::Decision;
use crate::error::Error;
use crate::limiter::Limiter;
use crate::policy::{Cost, Policy};
use crate::snapshot::SnapshotError;
use crate::status::Status;
use crate::time::{NEVER, Timestamp};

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
    limiter: Mutex<Limiter<Vec<u64>>>,
    /// A cost of 1 is denied before this time, so a flood of such calls need not queue for the
    /// lock. Written only under the lock.
    spent_until: AtomicU64,
    /// A copy that is read without the lock.
    policy: Policy,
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
        let limiter = Mutex::new(Limiter::new(policy.clone()));
        Self { limiter, spent_until: AtomicU64::new(0), policy, clock }
    }

    /// The policy.
    pub fn policy(&self) -> &Policy {
        &self.policy
    }

    /// See [`Limiter::allow`].
    #[inline(always)]
    pub fn allow<'c>(&self, cost: impl Into<Cost<'c>>) -> Result<bool, Error> {
        let (cost, now) = (cost.into(), self.clock.now());
        let is_one = cost == Cost::Amount(1);
        if is_one && now.0 < self.spent_until.load(Relaxed) {
            return Ok(false);
        }
        let mut limiter = lock(&self.limiter);
        let allowed = limiter.allow(cost, now)?;
        if is_one && !allowed {
            self.note_spent(&limiter, now);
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
        lock(&self.limiter).peek(cost, now)
    }

    /// See [`Limiter::reserve`].
    #[inline]
    pub fn reserve<'c>(&self, cost: impl Into<Cost<'c>>, max_wait: Duration) -> Result<Decision, Error> {
        let (cost, now) = (cost.into(), self.clock.now());
        lock(&self.limiter).reserve(cost, max_wait, now)
    }

    /// See [`Limiter::charge`].
    pub fn charge<'c>(&self, cost: impl Into<Cost<'c>>) -> Result<(), Error> {
        let (cost, now) = (cost.into(), self.clock.now());
        lock(&self.limiter).charge(cost, now)
    }

    /// See [`Limiter::refund`].
    pub fn refund<'c>(&self, cost: impl Into<Cost<'c>>, charged_at: Timestamp) -> Result<(), Error> {
        let (cost, now) = (cost.into(), self.clock.now());
        self.lock_to_free().refund(cost, charged_at, now)
    }

    /// See [`Limiter::block`].
    pub fn block(&self, duration: Duration) -> Result<(), Error> {
        let now = self.clock.now();
        lock(&self.limiter).block(duration, now)
    }

    /// See [`Limiter::reset`].
    pub fn reset(&self) {
        let now = self.clock.now();
        self.lock_to_free().reset(now);
    }

    /// See [`Limiter::status`].
    pub fn status(&self) -> Status {
        let now = self.clock.now();
        lock(&self.limiter).status(now)
    }

    /// See [`Limiter::slice_counts`].
    pub fn slice_counts(&self, rule: usize, out: &mut [u64]) -> Result<usize, Error> {
        let now = self.clock.now();
        lock(&self.limiter).slice_counts(rule, now, out)
    }

    /// See [`Limiter::snapshot`].
    pub fn snapshot(&self) -> Vec<u8> {
        lock(&self.limiter).snapshot()
    }

    /// See [`Limiter::restore`]. A clock that is behind the snapshot catches up.
    pub fn restore(&self, snapshot: &[u8]) -> Result<(), SnapshotError> {
        let time = {
            let mut limiter = self.lock_to_free();
            limiter.restore(snapshot)?;
            limiter.time
        };
        self.clock.catch_up(Timestamp(time));
        Ok(())
    }

    /// See [`Limiter::resume`].
    pub fn resume(&self, snapshot: &[u8], elapsed: Duration) -> Result<(), SnapshotError> {
        let now = self.clock.now();
        self.lock_to_free().resume(snapshot, elapsed, now)
    }

    #[cold]
    fn note_spent(&self, limiter: &Limiter<Vec<u64>>, now: Timestamp) {
        if let Ok(decision) = limiter.peek(1, now) {
            self.spent_until.store(decision.retry_after_ns.map_or(NEVER, |wait| now.0 + wait), Relaxed);
        }
    }

    /// The lock, for a call that may give quota back.
    fn lock_to_free(&self) -> MutexGuard<'_, Limiter<Vec<u64>>> {
        let limiter = lock(&self.limiter);
        self.spent_until.store(0, Relaxed);
        limiter
    }
}
