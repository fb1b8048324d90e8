//! Whether a quota refills steadily, and how fast.
//!
//! A bucket and a window can send the same headers. But a window's reset stands still as it is used,
//! while a bucket's moves away, in proportion to what has been used.

use core::ops::Range;

use super::NEVER;

/// Rates that differ by more than this factor are not those of one bucket.
const TOLERANCE: f64 = 2.0;

/// The word of a family is taken only for a reset this far off. A nearer one is cheap to wait for.
const FAR_OFF: f64 = 2.0;

#[derive(Debug)]
pub struct Refill {
    /// The rates that fit every response so far. None does once `start` is well above `end`.
    fitting: Range<f64>,
    /// The least rate that fits the latest response.
    latest: f64,
    is_shown: bool,
}

impl Refill {
    pub const UNKNOWN: Self = Self { fitting: 0.0..NEVER, latest: 0.0, is_shown: false };

    /// An amount in `used` is to be back after a time in `reset`.
    pub fn hear(&mut self, used: Range<f64>, reset: Range<f64>, is_said_to_be_bucket: bool) {
        if used.start > 0.0 && reset.end > 0.0 {
            self.latest = used.start / reset.end;
            let most = if reset.start > 0.0 { used.end / reset.start } else { NEVER };
            self.fitting = self.fitting.start.max(self.latest)..self.fitting.end.min(most);
            self.is_shown |= is_said_to_be_bucket && reset.start > FAR_OFF;
        }
    }

    /// The reset has moved away before its time had come.
    pub fn see_reset_move(&mut self) {
        self.is_shown = true;
    }

    /// In units a second, unless it is surely no bucket.
    pub fn possible_rate(&self) -> Option<f64> {
        (self.latest > 0.0 && self.fitting.start <= TOLERANCE * self.fitting.end).then_some(self.latest)
    }

    /// In units a second, once it has shown itself to be a bucket.
    pub fn rate(&self) -> Option<f64> {
        self.possible_rate().filter(|_| self.is_shown)
    }

    /// Whether the reset has always stood still.
    pub fn is_window(&self) -> bool {
        !self.is_shown
    }
}
