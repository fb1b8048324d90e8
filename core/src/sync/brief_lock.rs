//! A lock for work that takes nanoseconds.
//!
//! The standard one needs a second atomic instruction as it is freed, to learn whether anyone sleeps, and that
//! takes longer than a decision. This one is freed by a plain store, so a waiter has to come back and look.

use core::panic::{RefUnwindSafe, UnwindSafe};
use core::time::Duration;
use std::sync::Mutex;

use spin::mutex::{SpinMutex, SpinMutexGuard};

/// How many pauses come between two looks. In that microsecond or less the holder keeps the cache lines for
/// several calls, so that all threads together get more done.
const PAUSES: u32 = 32;

/// After this many looks, some microseconds, the holder is likely to have lost its processor or to be at long
/// work, such as a snapshot.
const LOOKS: u32 = 16;

/// A waiter then leaves the processor to others, for twice as long each time. It sleeps, as a yield does
/// nothing for a holder of lower priority.
const FIRST_NAP: Duration = Duration::from_micros(20);

/// While a snapshot holds 64 shards, their waiters then wake too seldom to slow it.
const LONGEST_NAP: Duration = Duration::from_millis(2);

pub type Held<'a, T> = SpinMutexGuard<'a, T>;

#[derive(Debug)]
#[repr(C)] // The flag is beside the start of what it guards.
pub struct BriefLock<T> {
    guarded: SpinMutex<T>,
    /// Those who have looked in vain block here, so that however many they are, only one keeps looking.
    queue: Mutex<()>,
}

// As the standard lock is, so that a limiter can be called inside `catch_unwind`.
impl<T> UnwindSafe for BriefLock<T> {}
impl<T> RefUnwindSafe for BriefLock<T> {}

impl<T> BriefLock<T> {
    pub fn new(value: T) -> Self {
        Self { guarded: SpinMutex::new(value), queue: Mutex::new(()) }
    }

    #[inline(always)]
    pub fn lock(&self) -> Held<'_, T> {
        self.guarded.try_lock().unwrap_or_else(|| self.wait())
    }

    #[cold]
    #[inline(never)]
    fn wait(&self) -> Held<'_, T> {
        for _ in 0..LOOKS {
            (0..PAUSES).for_each(|_| core::hint::spin_loop());
            if let Some(held) = self.guarded.try_lock() {
                return held;
            }
        }
        let (_turn, mut nap) = (super::lock(&self.queue), FIRST_NAP);
        loop {
            if let Some(held) = self.guarded.try_lock() {
                return held;
            }
            std::thread::sleep(nap);
            nap = LONGEST_NAP.min(nap * 2);
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn waiters_that_have_queued_all_get_their_turn() {
        let lock = BriefLock::new(0);
        let held = lock.lock();
        std::thread::scope(|scope| {
            for _ in 0..50 {
                scope.spawn(|| (0..1_000).for_each(|_| *lock.lock() += 1));
            }
            while lock.queue.try_lock().is_ok() {
                std::thread::yield_now();
            }
            assert_eq!(*held, 0);
            drop(held);
        });
        assert_eq!(*lock.lock(), 50_000);
    }
}
