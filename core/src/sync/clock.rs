//! Where a thread-safe limiter gets its time.

use alloc::sync::Arc;
use core::sync::atomic::AtomicU64;
use core::sync::atomic::Ordering::Relaxed;
use std::time::{Instant, SystemTime};

use crate::time::{Timestamp, saturating_nanos};

/// A source of timestamps. Any `Fn() -> Timestamp` is one, which suits tests and replays.
pub trait Clock {
    /// The time now.
    fn now(&self) -> Timestamp;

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
    start: Instant,
    wall: Arc<Wall>,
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
        let clock = Self { start: Instant::now(), wall: Arc::default() };
        clock.follow_wall_clock(0);
        clock
    }

    #[inline]
    fn elapsed(&self) -> u64 {
        saturating_nanos(self.start.elapsed())
    }

    #[cold]
    fn follow_wall_clock(&self, elapsed: u64) {
        self.catch_up(Timestamp::saturating(unix_nanos()));
        self.wall.next_reading.store(elapsed.saturating_add(WALL_CLOCK_INTERVAL), Relaxed);
    }
}

/// Unix time as the system has it now, which a limiter's clock may have run ahead of.
pub fn unix_nanos() -> u64 {
    SystemTime::UNIX_EPOCH.elapsed().map_or(0, saturating_nanos)
}

impl Clock for SystemClock {
    #[inline]
    fn now(&self) -> Timestamp {
        let elapsed = self.elapsed();
        if elapsed >= self.wall.next_reading.load(Relaxed) {
            self.follow_wall_clock(elapsed);
        }
        Timestamp::saturating(elapsed.saturating_add(self.wall.offset.load(Relaxed)))
    }

    fn catch_up(&self, to: Timestamp) {
        // `to` was read first, so a pause between the two readings cannot put the clock ahead.
        self.wall.offset.fetch_max(to.0.saturating_sub(self.elapsed()), Relaxed);
    }
}
