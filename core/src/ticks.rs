//! Timestamps from a hardware tick counter.

use crate::error::{Error, ErrorKind};
use crate::time::{NANOS_PER_SECOND, Timestamp};
use crate::wide;

/// Turns a wrapping tick counter into timestamps, without drift at any frequency.
///
/// Give it a reading at least once in each wrap of the counter, and give readings in order: it
/// takes every change as a step forward.
///
/// ```
/// use tickgate::TickClock;
///
/// let mut clock = TickClock::new(32_768, 16)?;
/// assert_eq!(clock.timestamp(32_768).as_nanos(), 1_000_000_000);
/// assert_eq!(clock.timestamp(0).as_nanos(), 2_000_000_000); // wrapped
/// # Ok::<(), tickgate::Error>(())
/// ```
#[derive(Clone, Debug)]
pub struct TickClock {
    nanos: u64,
    /// The part of a nanosecond not yet counted, in `hertz`ths.
    fraction: u32,
    last_reading: u32,
    hertz: u32,
    mask: u32,
    /// A tick lasts `tick_nanos + tick_fraction / hertz` nanoseconds.
    tick_nanos: u32,
    tick_fraction: u32,
}

impl TickClock {
    /// A clock for a counter `bits` wide (1 to 32) that counts up `hertz` times a second.
    pub const fn new(hertz: u32, bits: u32) -> Result<Self, Error> {
        if hertz == 0 {
            return Err(Error::number(ErrorKind::TickRate, 0));
        }
        if bits == 0 || bits > u32::BITS {
            return Err(Error::number(ErrorKind::TickWidth, bits as u64));
        }
        let (tick_nanos, tick_fraction) = wide::div_rem(NANOS_PER_SECOND, hertz as u64);
        Ok(Self {
            nanos: 0,
            fraction: 0,
            last_reading: 0,
            hertz,
            mask: u32::MAX >> (u32::BITS - bits),
            tick_nanos: tick_nanos as u32,
            tick_fraction: tick_fraction as u32,
        })
    }

    /// The time of `reading`, from when the counter first read 0. Bits past its width are ignored.
    pub fn timestamp(&mut self, reading: u32) -> Timestamp {
        let ticks = u64::from(reading.wrapping_sub(self.last_reading) & self.mask);
        let fractions = u64::from(self.fraction) + ticks * u64::from(self.tick_fraction);
        let (carry, fraction) = wide::div_rem(fractions, u64::from(self.hertz));
        let now = Timestamp::saturating(self.nanos + ticks * u64::from(self.tick_nanos) + carry);
        self.nanos = now.0;
        self.fraction = fraction as u32;
        self.last_reading = reading;
        now
    }
}
