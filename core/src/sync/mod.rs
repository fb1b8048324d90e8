//! Limiters that threads share, and that read a clock.

mod acquire;
mod brief_lock;
mod clock;
mod concurrency;
mod counter;
mod keyed;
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

/// Keeps a value on cache lines of its own, so that threads which write beside it do not slow those that use
/// it. Processors fetch lines in pairs.
#[derive(Debug, Default)]
#[repr(align(128))]
struct Apart<T>(T);

impl<T> core::ops::Deref for Apart<T> {
    type Target = T;

    #[inline(always)]
    fn deref(&self) -> &T {
        &self.0
    }
}

/// Ignores poison: users' code never runs while a limiter's state is locked, and the limiter's own does not
/// panic.
#[inline]
pub fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}
