//! Limiters that threads share, and that read a clock.

mod acquire;
mod clock;
mod concurrency;
mod counter;
mod keyed;
mod lent;
mod lone;
mod park;
mod single;

use std::sync::{Mutex, MutexGuard, PoisonError};

#[cfg(feature = "bindings")]
pub use acquire::Local;
pub use acquire::{AcquireError, Permit};
#[cfg(feature = "bindings")]
pub use clock::unix_nanos;
pub use clock::{Clock, SystemClock};
pub use concurrency::{SyncConcurrencyLimiter, SyncSlot};
pub use keyed::SyncKeyedLimiter;
pub use single::SyncLimiter;

/// Ignores poison: users' code never runs while a key's state is locked, and the limiter's own does not
/// panic.
#[inline]
pub fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}
