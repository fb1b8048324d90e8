//! Room for bursts: peaks that fill the pool and slow the service, but pass before they are overload.

use super::gauge::Reading;
use super::ratio::{ONE, Ratio, scale, slots};

/// After a burst, a slot is added for each so many callers that found none, up to half of the limit. More
/// would let one chance peak lengthen the queue of the next overload.
const CALLERS_PER_SLOT: u64 = 4;

/// Each window keeps this share of the room, so that it outlasts lulls of hundreds of latencies.
const MEMORY: Ratio = (511, 512);

#[derive(Clone, Copy, Debug)]
pub struct Bursts {
    /// Those that have found the pool full since the service was last at ease.
    callers: u32,
    room: u32,
}

impl Bursts {
    pub const NONE: Self = Self { callers: 0, room: 0 };

    /// In 256ths of a slot.
    pub fn room(self) -> u64 {
        self.room.into()
    }

    pub fn after(self, reading: &Reading, is_quick: bool, limit: u32) -> Self {
        let (callers, room) = (u64::from(self.callers), scale(self.room(), MEMORY));
        let (callers, room) = match (is_quick, reading.is_pressed) {
            (false, _) => (callers + reading.times_full, room),
            (true, true) => (callers, room),
            (true, false) => (0, room + (callers * ONE / CALLERS_PER_SLOT).min(slots(limit) / 2)),
        };
        Self { callers: callers.try_into().unwrap_or(u32::MAX), room: room.try_into().unwrap_or(u32::MAX) }
    }
}
