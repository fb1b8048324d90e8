//! The core's line of waiters, with times in milliseconds. A wait that has no end is infinite.

use tickgate::bindings::{Line, Step, Ticket, booking_window};
use wasm_bindgen::prelude::wasm_bindgen;

use crate::decision;
use crate::exchange::{NANOS_PER_MILLI, nanos, put_numbers, room};

#[wasm_bindgen]
pub struct RawLine(Line);

#[wasm_bindgen]
impl RawLine {
    /// `None` if memory has run out.
    pub fn create() -> Option<RawLine> {
        room().ok().map(|()| Self(Line::default()))
    }

    /// A ticket, or 0 if memory has run out.
    pub fn join(&mut self, lease_until: f64) -> f64 {
        if self.0.make_room() { self.0.join(lease_until as u64) as f64 } else { 0.0 }
    }

    /// How many stand ahead, or -1 if memory has run out.
    pub fn renew(&mut self, ticket: f64, lease_until: f64) -> f64 {
        if self.0.make_room() { self.0.renew(ticket as Ticket, lease_until as u64) as f64 } else { -1.0 }
    }

    pub fn leave(&mut self, ticket: f64) {
        self.0.leave(ticket as Ticket);
    }

    /// The ticket whose turn it is, or 0 if nobody waits.
    pub fn head(&mut self, now: f64) -> f64 {
        self.0.head(now as u64).unwrap_or(0) as f64
    }
}

fn limited(time_left_ms: f64) -> Option<u64> {
    time_left_ms.is_finite().then(|| nanos(time_left_ms))
}

#[wasm_bindgen]
pub fn booking_window_ms(time_left_ms: f64) -> u32 {
    booking_window(limited(time_left_ms)).subsec_millis()
}

/// The index of the [`Step`] after the decision in the numbers. The first becomes the time to sleep.
#[wasm_bindgen]
pub fn next_step(time_left_ms: f64) -> u32 {
    let (step, sleep) = match Step::after(&decision::take(0), limited(time_left_ms)) {
        Step::Go(sleep) => (0, sleep),
        Step::Retry(sleep) => (1, sleep),
        Step::TimedOut => (2, 0),
        Step::Never => (3, 0),
    };
    put_numbers([sleep as f64 / NANOS_PER_MILLI as f64]);
    step
}
