//! A limit on work in flight, shared between threads and tasks.

use alloc::borrow::Cow;
use alloc::sync::Arc;
use alloc::vec::Vec;
use core::future::{pending, poll_fn};
use core::pin::pin;
use core::sync::atomic::AtomicU32;
use core::sync::atomic::Ordering::{AcqRel, Relaxed, Release};
use core::task::{Poll, Waker};
use core::time::Duration;
use std::collections::HashMap;
use std::sync::Mutex;
use std::time::Instant;

use super::park::{park_until, unparker};
use super::{Clock, SystemClock, lock};
use crate::concurrency::{ConcurrencyOptions, ConcurrencyStatus, Entry, Grant, Outcome, Pool, Refusal};
use crate::error::Error;
use crate::key::Key;
use crate::time::Timestamp;

/// In place of a count of free slots: every call must take the lock.
const LOCKED: u32 = u32::MAX;

/// A limit on work in flight, with keys, priorities and a queue. A clone is the same limiter.
///
/// ```
/// use std::time::Duration;
/// use tickgate::{ConcurrencyOptions, Outcome, SyncConcurrencyLimiter};
///
/// let pool = SyncConcurrencyLimiter::new(ConcurrencyOptions::fixed(10).per_key(1).queue(50))?;
/// let slot = pool.acquire("alice", 0, Duration::from_millis(200))?;
/// assert!(pool.try_acquire("alice", 0).is_err_and(|refusal| refusal.is_key_limit()));
/// slot.release(Outcome::Ok);
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
#[derive(Debug)]
pub struct SyncConcurrencyLimiter<C = SystemClock>(Arc<Shared<C>>);

#[derive(Debug)]
struct Shared<C> {
    /// The free slots, while the default key may take them without the lock. Otherwise `LOCKED`.
    room: AtomicU32,
    state: Mutex<State>,
    /// Whether every call needs the time. Reading it would take longer than the rest of most calls.
    is_timed: bool,
    clock: C,
}

#[derive(Debug)]
struct State {
    pool: Pool,
    wakers: HashMap<u64, Waker>,
}

impl<C> Clone for SyncConcurrencyLimiter<C> {
    fn clone(&self) -> Self {
        Self(self.0.clone())
    }
}

impl SyncConcurrencyLimiter {
    /// A limiter on the system's clock. Fails if an option is out of bounds.
    pub fn new(options: ConcurrencyOptions) -> Result<Self, Error> {
        Self::with_clock(options, SystemClock::new())
    }
}

impl<C: Clock> SyncConcurrencyLimiter<C> {
    /// A limiter on `clock`.
    pub fn with_clock(options: ConcurrencyOptions, clock: C) -> Result<Self, Error> {
        let pool = Pool::new(options)?;
        let (room, is_timed) = (pool.plain_room().unwrap_or(LOCKED).into(), pool.needs_time());
        let state = Mutex::new(State { pool, wakers: HashMap::new() });
        Ok(Self(Arc::new(Shared { room, state, is_timed, clock })))
    }

    /// A slot, if there is room now. With no keys to tell apart, pass `""`. A greater priority goes first.
    #[inline]
    pub fn try_acquire(&self, key: impl Into<Key>, priority: i32) -> Result<SyncSlot<'_, C>, Refusal> {
        let key = key.into();
        let grant = match self.take_plainly(key) {
            Some(grant) => grant,
            None => self.locked(self.now(), |state, now| state.pool.try_enter(key, priority, now))?,
        };
        Ok(self.slot(grant))
    }

    /// Blocks in the queue for at most `timeout` of real time, or with `Duration::MAX` however long. A full
    /// queue refuses at once.
    pub fn acquire(
        &self,
        key: impl Into<Key>,
        priority: i32,
        timeout: Duration,
    ) -> Result<SyncSlot<'_, C>, Refusal> {
        let place = match self.enter(key.into(), priority) {
            Entry::Answered(answer) => return answer.map(|grant| self.slot(grant)),
            Entry::Waiting(ticket) => Place { limiter: self, ticket: Some(ticket) },
        };
        place.block(timeout).map(|grant| self.slot(grant))
    }

    /// Waits in the queue, on any runtime. To drop the future, as a timeout does, is to leave the queue.
    #[inline]
    pub fn acquire_async(
        &self,
        key: impl Into<Key>,
        priority: i32,
    ) -> impl Future<Output = Result<SyncSlot<'_, C>, Refusal>> {
        self.acquire_until(key.into(), priority, pending())
    }

    /// Like `acquire_async`, but it gives up when `timeout` is ready. Not a public interface.
    #[doc(hidden)]
    #[inline]
    pub async fn acquire_until(
        &self,
        key: Key,
        priority: i32,
        timeout: impl Future<Output = ()>,
    ) -> Result<SyncSlot<'_, C>, Refusal> {
        let mut place = match self.enter(key, priority) {
            Entry::Answered(answer) => return answer.map(|grant| self.slot(grant)),
            Entry::Waiting(ticket) => Place { limiter: self, ticket: Some(ticket) },
        };
        let mut timeout = pin!(timeout);
        let answer = poll_fn(|context| match place.poll(context.waker()) {
            Poll::Pending => timeout.as_mut().poll(context).map(|()| Err(place.leave())),
            answer => answer,
        });
        answer.await.map(|grant| self.slot(grant))
    }

    /// The limit, how much of it is taken, and how many wait.
    pub fn status(&self) -> ConcurrencyStatus {
        self.locked(Timestamp::ZERO, |state, _| state.pool.status())
    }

    #[inline]
    fn enter(&self, key: Key, priority: i32) -> Entry {
        match self.take_plainly(key) {
            Some(grant) => Entry::Answered(Ok(grant)),
            None => {
                self.locked(self.now(), |state, now| state.pool.enter(key, priority, Timestamp::MAX, now))
            }
        }
    }

    #[inline]
    fn slot(&self, grant: Grant) -> SyncSlot<'_, C> {
        SyncSlot { limiter: Cow::Borrowed(self), grant: Some(grant), outcome: Outcome::Ignored }
    }

    #[inline]
    fn take_plainly(&self, key: Key) -> Option<Grant> {
        let less = |room: u32| room.checked_sub(1).filter(|_| room != LOCKED);
        (key == Key::default() && self.0.room.fetch_update(AcqRel, Relaxed, less).is_ok())
            .then(Grant::default)
    }

    #[inline]
    fn free(&self, grant: Grant, outcome: Outcome) {
        let more = |room: u32| room.checked_add(1);
        if grant.key != Key::default() || self.0.room.fetch_update(AcqRel, Relaxed, more).is_err() {
            self.locked(self.now(), |state, now| state.pool.release(grant, outcome, now));
        }
    }

    #[inline]
    fn now(&self) -> Timestamp {
        if self.0.is_timed { self.0.clock.now() } else { Timestamp::ZERO }
    }

    /// Makes a call on the pool, and then wakes those that it has answered.
    fn locked<R>(&self, now: Timestamp, call: impl FnOnce(&mut State, Timestamp) -> R) -> R {
        let (mut state, room) = (lock(&self.0.state), &self.0.room);
        // Only the lock's holder makes it other than `LOCKED`, so the cheap test is enough.
        if room.load(Relaxed) != LOCKED {
            state.pool.set_plain_room(room.swap(LOCKED, AcqRel));
        }
        let result = call(&mut state, now);
        if let Some(free) = state.pool.plain_room() {
            room.store(free, Release);
        }
        let mut woken = Vec::new();
        while let Some(ticket) = state.pool.next_to_wake() {
            woken.extend(state.wakers.remove(&ticket));
        }
        drop(state);
        woken.into_iter().for_each(Waker::wake);
        result
    }
}

/// A caller's place in the queue, which it leaves when dropped.
struct Place<'a, C: Clock> {
    limiter: &'a SyncConcurrencyLimiter<C>,
    ticket: Option<u64>,
}

impl<C: Clock> Place<'_, C> {
    fn poll(&mut self, waker: &Waker) -> Poll<Result<Grant, Refusal>> {
        let (Some(ticket), waker) = (self.ticket, waker.clone()) else { return Poll::Pending };
        // A waker is users' code, so it is dropped outside the lock.
        let (answer, _unused) =
            self.limiter.locked(Timestamp::ZERO, |state, _| match state.pool.answer(ticket) {
                Some(answer) => (Poll::Ready(answer), Some(waker)),
                None => (Poll::Pending, state.wakers.insert(ticket, waker)),
            });
        self.ticket = self.ticket.filter(|_| answer.is_pending());
        answer
    }

    fn block(mut self, timeout: Duration) -> Result<Grant, Refusal> {
        let (deadline, waker) = (Instant::now().checked_add(timeout), unparker());
        loop {
            if let Poll::Ready(answer) = self.poll(&waker) {
                return answer;
            }
            if deadline.is_some_and(|deadline| deadline <= Instant::now()) {
                return Err(self.leave());
            }
            park_until(deadline);
        }
    }

    fn leave(&mut self) -> Refusal {
        let ticket = self.ticket.take().unwrap_or_default();
        let leave = |state: &mut State, now| (state.pool.leave(ticket, now), state.wakers.remove(&ticket));
        self.limiter.locked(self.limiter.now(), leave).0
    }
}

impl<C: Clock> Drop for Place<'_, C> {
    fn drop(&mut self) {
        if self.ticket.is_some() {
            self.leave();
        }
    }
}

/// One slot of a [`SyncConcurrencyLimiter`].
///
/// To drop it is to release it as [`Outcome::Ignored`], as suits `?`, a panic or a cancelled task. An
/// automatic limit learns only from [`release`](Self::release).
#[derive(Debug)]
#[must_use = "the slot is free again as soon as it is dropped"]
pub struct SyncSlot<'a, C: Clock = SystemClock> {
    limiter: Cow<'a, SyncConcurrencyLimiter<C>>,
    grant: Option<Grant>,
    outcome: Outcome,
}

impl<C: Clock> SyncSlot<'_, C> {
    /// Frees the slot, and tells an automatic limit how the work went.
    #[inline]
    pub fn release(mut self, outcome: Outcome) {
        self.outcome = outcome;
    }

    /// The same slot with a handle of its own on the limiter, to move into a thread or a task.
    pub fn into_owned(mut self) -> SyncSlot<'static, C> {
        let limiter = Cow::Owned(SyncConcurrencyLimiter::clone(&self.limiter));
        SyncSlot { limiter, grant: self.grant.take(), outcome: self.outcome }
    }
}

impl<C: Clock> Drop for SyncSlot<'_, C> {
    #[inline]
    fn drop(&mut self) {
        if let Some(grant) = self.grant.take() {
            self.limiter.free(grant, self.outcome);
        }
    }
}
