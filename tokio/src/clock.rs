//! Timestamps that follow tokio's time.

use std::fmt;
use std::sync::Arc;
use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::Relaxed;

use tickgate::bindings::{saturating_nanos, unix_nanos};
use tickgate::{Clock, Timestamp};
use tokio::time::Instant;

/// How often the wall clock is read, in nanoseconds. Reading it on every call would double the cost.
const WALL_CLOCK_INTERVAL: u64 = 10_000_000;

/// A suspend, or a step of the wall clock, is followed once it comes to this many nanoseconds. Less may be
/// the time between two readings, which must not move a paused clock.
const LEAST_STEP: u64 = 250_000_000;

/// The clock of this crate's limiters: tokio's time, plus an offset that starts at Unix time and only rises.
///
/// It never steps back, it catches up after a suspend, and it stands still while tokio's time is paused.
#[derive(Clone)]
pub struct TokioClock(Arc<Source>);

enum Source {
    Tokio(Unix),
    Supplied(Box<dyn Fn() -> Timestamp + Send + Sync>),
}

struct Unix {
    start: Instant,
    /// The same moment, on the clock that no test pauses.
    real_start: std::time::Instant,
    offset: AtomicU64,
    next_reading: AtomicU64,
}

impl fmt::Debug for TokioClock {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("TokioClock").finish_non_exhaustive()
    }
}

impl TokioClock {
    pub(crate) fn new() -> Self {
        let (start, real_start) = (Instant::now(), std::time::Instant::now());
        let unix = Unix { start, real_start, offset: unix_nanos().into(), next_reading: 0.into() };
        Self(Source::Tokio(unix).into())
    }

    pub(crate) fn supplied(clock: impl Fn() -> Timestamp + Send + Sync + 'static) -> Self {
        Self(Source::Supplied(Box::new(clock)).into())
    }
}

impl Unix {
    #[cold]
    fn follow_wall_clock(&self, elapsed: u64) {
        let offset = unix_nanos().saturating_sub(saturating_nanos(self.real_start.elapsed()));
        if offset.saturating_sub(self.offset.load(Relaxed)) >= LEAST_STEP {
            self.offset.fetch_max(offset, Relaxed);
        }
        self.next_reading.store(elapsed.saturating_add(WALL_CLOCK_INTERVAL), Relaxed);
    }
}

impl Clock for TokioClock {
    #[inline]
    fn now(&self) -> Timestamp {
        let unix = match &*self.0 {
            Source::Tokio(unix) => unix,
            Source::Supplied(clock) => return clock(),
        };
        let elapsed = saturating_nanos(unix.start.elapsed());
        if elapsed >= unix.next_reading.load(Relaxed) {
            unix.follow_wall_clock(elapsed);
        }
        Timestamp::from_nanos(elapsed.saturating_add(unix.offset.load(Relaxed))).unwrap_or(Timestamp::MAX)
    }

    fn catch_up(&self, to: Timestamp) {
        if let Source::Tokio(unix) = &*self.0 {
            unix.offset
                .fetch_max(to.as_nanos().saturating_sub(saturating_nanos(unix.start.elapsed())), Relaxed);
        }
    }
}
