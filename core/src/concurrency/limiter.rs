//! A limit on work in flight that needs no allocator.

use core::cell::RefCell;

use super::slots::Slots;
use super::{ConcurrencyOptions, ConcurrencyStatus, Outcome};
use crate::error::{Error, ErrorKind, const_try};
use crate::time::Timestamp;

/// A limit on work in flight for one thread, with priorities, but no keys or queue.
///
/// ```
/// use tickgate::{ConcurrencyLimiter, ConcurrencyOptions, Outcome, Timestamp};
///
/// let pool = ConcurrencyLimiter::new(ConcurrencyOptions::fixed(1))?;
/// let slot = pool.try_acquire(0, Timestamp::ZERO).expect("it is idle");
/// assert!(pool.try_acquire(0, Timestamp::ZERO).is_none());
/// slot.release(Outcome::Ok, Timestamp::from_nanos(5_000_000)?);
/// assert_eq!(pool.status().in_flight, 0);
/// # Ok::<(), tickgate::Error>(())
/// ```
#[derive(Debug)]
pub struct ConcurrencyLimiter(RefCell<Slots>);

impl ConcurrencyLimiter {
    /// Fails if an option is out of bounds, or is `per_key` or `queue`.
    pub const fn new(options: ConcurrencyOptions) -> Result<Self, Error> {
        if options.per_key.is_some() || options.queue > 0 {
            return Err(Error::plain(ErrorKind::NoKeysOrQueue));
        }
        Ok(Self(RefCell::new(const_try!(Slots::new(options)))))
    }

    /// A slot, if there is room. Under overload, the last slots are kept for greater priorities.
    #[inline]
    pub fn try_acquire(&self, priority: i32, now: Timestamp) -> Option<Slot<'_>> {
        // No borrow outlives a call, so none fails. `borrow_mut` would link the code of a panic.
        let mut slots = self.0.try_borrow_mut().ok()?;
        slots.advance(now.0);
        if !slots.has_room(priority, 0) {
            slots.note_full();
            slots.note_refusal(priority);
            return None;
        }
        slots.take(priority);
        Some(Slot { limiter: self, since: slots.time, outcome: Outcome::Ignored })
    }

    /// The limit, and how much of it is taken.
    pub fn status(&self) -> ConcurrencyStatus {
        let (limit, in_flight) = self.0.try_borrow().map_or((0, 0), |slots| (slots.limit(), slots.in_flight));
        ConcurrencyStatus { limit, in_flight, waiting: 0 }
    }
}

/// One slot of a [`ConcurrencyLimiter`]. To drop it is to release it as [`Outcome::Ignored`].
#[derive(Debug)]
#[must_use = "the slot is free again as soon as it is dropped"]
pub struct Slot<'a> {
    limiter: &'a ConcurrencyLimiter,
    since: u64,
    outcome: Outcome,
}

impl Slot<'_> {
    /// Frees the slot, and tells an automatic limit how the work went.
    #[inline]
    pub fn release(mut self, outcome: Outcome, now: Timestamp) {
        self.outcome = outcome;
        if let Ok(mut slots) = self.limiter.0.try_borrow_mut() {
            slots.advance(now.0);
        }
    }
}

impl Drop for Slot<'_> {
    #[inline]
    fn drop(&mut self) {
        if let Ok(mut slots) = self.limiter.0.try_borrow_mut() {
            slots.free(self.since, self.outcome, false);
        }
    }
}
