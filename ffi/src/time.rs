//! Nanoseconds from C, and from a tick counter.

use core::time::Duration;

use tickgate::{TickClock, Timestamp};

use crate::lent::output;
use crate::opaque::{init, opaque, open_mut};
use crate::result::*;

#[inline(always)]
pub fn timestamp(nanos: u64) -> Result<Timestamp> {
    Ok(Timestamp::from_nanos(nanos)?)
}

/// `Duration::from_nanos`, without the kilobyte of flash that the compiler's division takes.
#[cfg_attr(target_os = "none", inline(never))]
pub fn duration(nanos: u64) -> Duration {
    const SECOND: u64 = 1_000_000_000;
    // 10^9 is 2^9 * 5^9. This reciprocal of 5^9 is exact for the 55 bits that the shift leaves.
    const RECIPROCAL: u128 = (1u128 << 76).div_ceil(SECOND as u128 >> 9);
    let seconds = ((u128::from(nanos >> 9) * RECIPROCAL) >> 76) as u64;
    // The `min` shows the compiler that `new` cannot carry, and so cannot panic.
    Duration::new(seconds, ((nanos - seconds * SECOND) as u32).min(SECOND as u32 - 1))
}

opaque! {
    /// Turns a wrapping tick counter into timestamps, without drift at any frequency.
    tickgate_clock(TickClock), TICKGATE_CLOCK_SIZE = 8 words, tag 0xC9
}

/// Starts a clock for a counter `bits` wide (1 to 32) that counts up `hertz` times a second.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn tickgate_clock_init(
    clock: *mut tickgate_clock,
    hertz: u32,
    bits: u32,
) -> tickgate_result {
    // SAFETY: by the contract, `clock` is ours to write.
    unsafe { init(clock, || Ok(TickClock::new(hertz, bits)?)) }
}

/// The time at which the counter read `ticks`, from when it first read 0.
///
/// Call it at least once in each wrap of the counter, and with readings in order: it takes every
/// change as a step forward. Bits past the counter's width are ignored.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn tickgate_clock_timestamp(
    clock: *mut tickgate_clock,
    ticks: u32,
    now_ns: *mut u64,
) -> tickgate_result {
    attempt(|| {
        // SAFETY: by the contract, both are ours alone during the call.
        let (clock, now_ns) = unsafe { (open_mut(clock)?, output(now_ns)?) };
        now_ns.write(clock.timestamp(ticks).as_nanos());
        Ok(())
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn duration_agrees_with_division() {
        let mut rng = fastrand::Rng::with_seed(1);
        for _ in 0..100_000 {
            let any = rng.u64(..) >> rng.u32(..64);
            let whole = any - any % 1_000_000_000;
            for nanos in [any, whole, whole.wrapping_sub(1)] {
                assert_eq!(duration(nanos), Duration::from_nanos(nanos));
            }
        }
    }
}
