//! Limiters that threads share, and that read a clock.

mod clock;
mod concurrency;
mod keyed;
mod lone;
mod single;

use std::sync::{Mutex, MutexGuard, PoisonError};

pub use clock::{Clock, SystemClock};
pub use concurrency::{SyncConcurrencyLimiter, SyncSlot};
pub use keyed::SyncKeyedLimiter;
pub use single::SyncLimiter;

/// Ignores poison: users' code never runs under a lock, and the limiter's own does not panic.
#[inline]
fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}
