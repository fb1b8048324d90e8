//! Monotonic time for a busy thread, told by the processor's counter between readings of the system's clock.
//!
//! Reading the system's clock takes longer than a decision. The counter takes half as long, but it may
//! jump, stop or change pace at a suspend or a migration. So it is trusted for microseconds at a time, and its
//! errors never add up.

use core::cell::Cell;

use crate::table::processor::COUNTER;

/// How many ticks one reading of the system's clock is stretched over: 26 µs at 2.5 GHz. The readings then
/// take under 1% of a busy thread's time.
const STRETCH: u64 = 1 << 16;

/// The most nanoseconds between two readings that give a pace. A thread that calls less often has nothing
/// to gain. It also bounds how far a faulty counter can put the time ahead.
const MAX_BASELINE: u64 = 200_000;

/// A reading that took more ticks than this was interrupted, so nobody knows at which tick it was true.
const MAX_READING: u64 = 1 << 10;

std::thread_local! {
    static THREAD: Stretcher = const { Stretcher::new() };
}

/// The time of `system`, or less than a microsecond before it. It never steps back in one thread.
#[inline(always)]
pub fn stretched(system: fn() -> u64) -> u64 {
    match COUNTER {
        Some(counter) => THREAD.with(|thread| thread.now(counter, system)),
        None => system(),
    }
}

/// Keeps this thread's later times from falling before `nanos`, which it has read from the system.
#[inline]
pub fn note(nanos: u64) {
    if COUNTER.is_some() {
        THREAD.with(|thread| thread.advance(nanos));
    }
}

/// The system's time, and the ticks on either side of it.
#[derive(Clone, Copy)]
struct Reading {
    before: u64,
    nanos: u64,
    after: u64,
}

struct Stretcher {
    reading: Cell<Reading>,
    /// The nanoseconds in `STRETCH` ticks.
    pace: Cell<u64>,
    /// How many ticks the reading serves for: none while the pace is not known.
    reach: Cell<u64>,
    latest: Cell<u64>,
}

impl Stretcher {
    const fn new() -> Self {
        // No time is near enough to this one to give a pace.
        let reading = Cell::new(Reading { before: 0, nanos: 1 << 63, after: 0 });
        Self { reading, pace: Cell::new(0), reach: Cell::new(0), latest: Cell::new(0) }
    }

    #[inline(always)]
    fn now(&self, counter: impl Fn() -> u64, system: impl Fn() -> u64) -> u64 {
        let (tick, reading) = (counter(), self.reading.get());
        let since = tick.wrapping_sub(reading.after);
        if since < self.reach.get()
            && let nanos = reading.nanos + since * self.pace.get() / STRETCH
            && nanos >= self.latest.get()
        {
            self.latest.set(nanos);
            return nanos;
        }
        self.read(tick, counter, system)
    }

    #[cold]
    #[inline(never)]
    fn read(&self, before: u64, counter: impl Fn() -> u64, system: impl Fn() -> u64) -> u64 {
        let (earlier, nanos, after) = (self.reading.get(), system(), counter());
        // The outer ticks make the pace a little slow, so that the time is never ahead.
        let (ticks, baseline) = (after.wrapping_sub(earlier.before), nanos.wrapping_sub(earlier.nanos));
        if ticks >= STRETCH && after.wrapping_sub(before) <= MAX_READING {
            self.reading.set(Reading { before, nanos, after });
            self.pace.set(baseline.min(MAX_BASELINE) * STRETCH / ticks);
            self.reach.set(if baseline <= MAX_BASELINE { STRETCH } else { 0 });
        }
        self.advance(nanos)
    }

    #[inline(always)]
    fn advance(&self, nanos: u64) -> u64 {
        self.latest.set(self.latest.get().max(nanos));
        self.latest.get()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Calls for 50 ms of virtual time. Returns the most that the time was behind and ahead, and the share
    /// of calls that read the system's clock.
    fn play(tick_at: impl Fn(u64) -> u64) -> (u64, u64, f64) {
        let (stretcher, mut rng) = (Stretcher::new(), fastrand::Rng::with_seed(1));
        let (time, readings, interruption) = (Cell::new(1_000_000_000), Cell::new(0), Cell::new(0));
        let pass = |nanos| time.replace(time.get() + nanos);
        let (mut behind, mut ahead, mut latest, mut calls) = (0, 0, 0, 0);
        while time.get() < 1_050_000_000 {
            interruption.set(if rng.u32(..20) == 0 { rng.u64(..50_000) } else { 0 });
            let start = pass(rng.u64(..200));
            let system = || {
                readings.set(readings.get() + 1);
                pass(interruption.get() * (readings.get() % 2));
                pass(30 + interruption.get() * (1 - readings.get() % 2))
            };
            let now = stretcher.now(|| tick_at(pass(10)), system);
            assert!(now >= latest, "the time stepped back");
            (behind, ahead) =
                (behind.max(start.saturating_sub(now)), ahead.max(now.saturating_sub(time.get())));
            (latest, calls) = (now, calls + 1);
        }
        (behind, ahead, readings.get() as f64 / f64::from(calls))
    }

    #[test]
    fn a_steady_counter_spares_most_readings_and_is_never_ahead() {
        for ticks_in_10_ns in [10, 25, 57] {
            let (behind, ahead, share) = play(|time| time * ticks_in_10_ns / 10);
            assert!(behind < 1_000 && ahead == 0 && share < 0.03, "{behind} {ahead} {share}");
        }
    }

    #[test]
    fn a_faulty_counter_is_never_far_out() {
        let faults: [fn(u64) -> u64; 5] = [
            // It jumps ahead, starts again, keeps stopping, changes pace, and differs between two cores.
            |time| time * 3 + ((time / 1_000_000) << 40),
            |time| time % 3_000_000 * 3,
            |time| time / 150_000 * 150_000 + (time % 150_000).min(50_000) * 3,
            |time| time + time / 400_000 * 800_000 + (time % 400_000).min(200_000) * 4,
            |time| time * 3 + time / 7_000 % 2 * 40_000,
        ];
        for fault in faults {
            let (behind, ahead, _) = play(fault);
            assert!(behind <= MAX_BASELINE && ahead <= MAX_BASELINE, "{behind} {ahead}");
        }
    }
}
