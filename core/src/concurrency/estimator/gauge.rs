//! Measures latency and load, one window of replies at a time.
//!
//! A mean latency swings with a few slow replies, and a minimum with one fast one. So the gauge follows the
//! *typical* latency, which is close to a median: each reply pulls it by a bounded step.

use super::ratio::{ONE, Ratio, scale};

/// A longer latency, 208 days, counts as this. In 256ths of a nanosecond it is still a valid divisor.
const MAX_NANOS: u64 = 1 << 54;

/// A window has at least this many replies, and at least one for each slot in use, so that it shows the
/// whole pool.
const MIN_REPLIES: u64 = 24;

/// The nth reply of a window pulls the typical latency by at most this over n. Above 1, what earlier
/// windows left behind is forgotten faster than noise averages out.
const PULL: Ratio = (2, 1);

/// A window goes on until it has this many replies for each unit of their variance. The typical latency
/// is then good to about a seventh.
const PRECISION: u64 = 48;

/// A window ends early once it is 4 standard errors from what was expected. This is their square.
const SURPRISE: u64 = 16;

/// A reply this many times faster than the mean, such as a cache hit, never met the queue that matters.
/// Much less would also drop the fast half of ordinary work with a heavy tail.
const TOO_FAST: u64 = 48;

/// The mean follows about this many replies, enough to include the rare slow ones.
const MEAN_REPLIES: u64 = 128;

/// A pool that is full less than once in this many replies is only being brushed by chance peaks.
const PRESSED_SHARE: u64 = 24;

/// More than one reply in this many overloaded is more than a heavy tail explains.
const FAILURE_SHARE: u64 = 7;

/// Failures are a share of at least this many replies, and of half of the pool, so that a few cut nothing.
const FAILURE_REPLIES: u64 = 48;

/// What one window showed.
pub struct Reading {
    /// The typical latency, in 256ths of a nanosecond, as are all lengths of time.
    pub latency: u64,
    /// The mean work in flight, in 256ths of a slot.
    pub busy: u64,
    /// How long it lasted, without the time that the pool was idle.
    pub span: u64,
    pub times_full: u64,
    /// Whether the pool was full often enough for the limit to matter.
    pub is_pressed: bool,
    pub is_failing: bool,
}

#[derive(Clone, Debug)]
struct Window {
    start: u64,
    times_full: u32,
    // Of the calls that began in it. Older ones met another limit.
    replies: u32,
    overloaded: u32,
    in_flight: u64,
    scatter: u64,
    // Of the calls that ended in it, which include the slowest.
    ended: u32,
    nanos: u64,
}

#[derive(Clone, Debug)]
pub struct Gauge {
    window: Window,
    pub typical: u64,
    pub mean: u64,
    /// With no typical latency to pull yet, a window takes its mean.
    pub is_cold: bool,
}

impl Window {
    const fn at(start: u64) -> Self {
        let (replies, overloaded, in_flight, scatter) = (0, 0, 0, 0);
        Self { start, times_full: 0, replies, overloaded, in_flight, scatter, ended: 0, nanos: 0 }
    }
}

impl Gauge {
    pub const COLD: Self = Self { window: Window::at(0), typical: ONE, mean: 0, is_cold: true };

    pub fn note_full(&mut self) {
        self.window.times_full = self.window.times_full.saturating_add(1);
    }

    /// Notes a reply, and returns whether it counts towards the window.
    pub fn note_reply(&mut self, now: u64, since: u64, in_flight: u32, is_overloaded: bool) -> bool {
        let window = &mut self.window;
        // An instant 503 is no sign of speed.
        let least = if is_overloaded { self.typical / ONE } else { 1 };
        let nanos = now.saturating_sub(since).max(least).min(MAX_NANOS);
        let latency = nanos * ONE;
        window.ended = window.ended.saturating_add(1);
        window.nanos = window.nanos.saturating_add(nanos).min(i64::MAX as u64);
        // Timeouts would leave the mean so high that every reply after them looked too fast.
        if !is_overloaded {
            self.mean = self.mean - self.mean / MEAN_REPLIES + latency / MEAN_REPLIES;
        }
        if since < window.start || latency < scale(self.mean, (1, TOO_FAST)) && !is_overloaded {
            return false;
        }
        window.replies += 1;
        window.overloaded += u32::from(is_overloaded);
        window.in_flight += u64::from(in_flight);
        if self.is_cold {
            self.typical = scale(window.nanos, (ONE, window.ended.into()));
        } else {
            let pull = scale(distance(latency, self.typical), PULL);
            let weight = u64::from(window.replies) * ONE + ONE / 2;
            let step = if latency > self.typical { (weight + pull, weight) } else { (weight, weight + pull) };
            self.typical = scale(self.typical, step).max(ONE);
            window.scatter += pull * pull;
        }
        true
    }

    /// What the window shows, once it is long enough to show anything.
    pub fn reading(&self, now: u64) -> Option<Reading> {
        let Window { start, times_full, replies, overloaded, in_flight, nanos, .. } = self.window;
        let (replies, weighted) = (u64::from(replies), u64::from(overloaded) * FAILURE_SHARE);
        let is_failing = weighted > replies.max(FAILURE_REPLIES) && 2 * weighted * replies > in_flight;
        if !is_failing && (replies < MIN_REPLIES || replies * replies < in_flight) {
            return None;
        }
        let busy = scale(in_flight, (ONE, replies));
        let span = scale(nanos, (ONE * ONE, busy)).min(now.saturating_sub(start).saturating_mul(ONE));
        let times_full = u64::from(times_full);
        let is_pressed = times_full * PRESSED_SHARE > replies;
        Some(Reading { latency: self.typical, busy, span, times_full, is_pressed, is_failing })
    }

    /// Whether the typical latency is precise, or too far from `expected` for that to matter.
    pub fn is_clear(&self, expected: u64) -> bool {
        let (replies, gap) = (u64::from(self.window.replies), distance(self.typical, expected));
        self.window.scatter
            <= scale(replies * replies, (scale(gap, (gap, SURPRISE)) + ONE * ONE / PRECISION, 1))
    }

    pub fn next_window(&mut self, now: u64) {
        self.window = Window::at(now);
    }
}

/// From 0 for equals to 256 for any vast ratio, so that no one reply counts for much.
fn distance(a: u64, b: u64) -> u64 {
    scale(a.abs_diff(b), (ONE, a.max(b)))
}
