//! Where a thread-safe limiter gets its time.

use alloc::sync::Arc;
use core::sync::atomic::AtomicU64;
use core::sync::atomic::Ordering::Relaxed;
use std::sync::LazyLock;
use std::time::{Instant, SystemTime};

use super::{Apart, counter};
use crate::time::{Timestamp, saturating_nanos};

/// A source of timestamps. Any `Fn() -> Timestamp` is one, which suits tests and replays.
pub trait Clock {
    /// The time now.
    fn now(&self) -> Timestamp;

    /// The clock itself, if it is the system's. That one has a quicker reading, which is safe under a lock.
    #[doc(hidden)]
    #[inline(always)]
    fn as_system(&self) -> Option<&SystemClock> {
        None
    }

    /// Told the time of a restored snapshot. A clock that is behind it may jump forward.
    fn catch_up(&self, _to: Timestamp) {}
}

impl<F: Fn() -> Timestamp> Clock for F {
    #[inline]
    fn now(&self) -> Timestamp {
        self()
    }
}

/// How often the wall clock is read, in nanoseconds. Reading it on every call would double the cost,
/// and at this interval a suspend is still noticed within 10 ms.
const WALL_CLOCK_INTERVAL: u64 = 10_000_000;

/// Monotonic time, plus an offset that starts at Unix time and only rises.
///
/// It never steps back, it catches up after a suspend, and aligned windows fall on UTC boundaries.
/// A clone is the same clock.
#[derive(Clone, Debug)]
pub struct SystemClock {
    wall: Arc<Apart<Wall>>,
}

#[derive(Debug, Default)]
struct Wall {
    offset: AtomicU64,
    next_reading: AtomicU64,
}

impl Default for SystemClock {
    fn default() -> Self {
        Self::new()
    }
}

impl SystemClock {
    /// A clock at the present Unix time.
    pub fn new() -> Self {
        let clock = Self { wall: Arc::default() };
        clock.follow_wall_clock(elapsed());
        clock
    }

    /// The time for an `allow` or a `check`. It may lag by under a microsecond, which a limiter bears anyway
    /// from calls that overtake each other. In one thread it never steps back.
    #[doc(hidden)]
    #[inline(always)]
    pub fn quick_now(&self) -> Timestamp {
        self.at(counter::stretched(elapsed))
    }

    #[inline(always)]
    fn at(&self, elapsed: u64) -> Timestamp {
        // Neither is above `Timestamp::MAX`, so the sum fits.
        let nanos = elapsed + self.wall.offset.load(Relaxed);
        if elapsed < self.wall.next_reading.load(Relaxed) && nanos <= Timestamp::MAX.0 {
            return Timestamp(nanos);
        }
        self.follow_wall_clock(elapsed)
    }

    #[cold]
    fn follow_wall_clock(&self, elapsed: u64) -> Timestamp {
        self.catch_up(Timestamp::saturating(unix_nanos()));
        self.wall.next_reading.store(elapsed + WALL_CLOCK_INTERVAL, Relaxed);
        Timestamp::saturating(elapsed + self.wall.offset.load(Relaxed))
    }
}

/// The quickest reading of any clock.
#[inline(always)]
pub fn quick_now(clock: &impl Clock) -> Timestamp {
    clock.as_system().map_or_else(|| clock.now(), SystemClock::quick_now)
}

/// Monotonic nanoseconds. All clocks count from one start, so that a thread's `counter` serves them all.
#[inline]
fn elapsed() -> u64 {
    static START: LazyLock<Instant> = LazyLock::new(Instant::now);
    saturating_nanos(START.elapsed())
}

/// Unix time as the system has it now, which a limiter's clock may have run ahead of.
pub fn unix_nanos() -> u64 {
    SystemTime::UNIX_EPOCH.elapsed().map_or(0, saturating_nanos)
}

impl Clock for SystemClock {
    #[inline]
    fn now(&self) -> Timestamp {
        let elapsed = elapsed();
        counter::note(elapsed);
        self.at(elapsed)
    }

    #[inline(always)]
    fn as_system(&self) -> Option<&SystemClock> {
        Some(self)
    }

    fn catch_up(&self, to: Timestamp) {
        // `to` was read first, so a pause between the two readings cannot put the clock ahead.
        self.wall.offset.fetch_max(to.0.saturating_sub(elapsed()), Relaxed);
    }
}
