//! Whether to send a call again, and when.

use crate::http::reading::Reading;

/// The least wait before a first retry, even if the server asks for none. It doubles with each.
const LEAST_WAIT: f64 = 0.05;

/// Up to this share of a wait is added at random, so that clients which were refused together come back apart.
const JITTER: f64 = 0.25;

/// A second is enough for that, however long the wait.
const MOST_JITTER: f64 = 1.0;

/// What the sender knows of a call that has been answered.
#[derive(Clone, Copy, Debug)]
pub struct Attempt<'a> {
    /// How many times it has been sent before.
    pub retries: u32,
    /// Its HTTP method.
    pub method: &'a str,
    /// Whether its body can be sent again.
    pub is_replayable: bool,
    /// When its caller gives up, in nanoseconds, or `u64::MAX`.
    pub deadline: u64,
}

impl Attempt<'_> {
    /// A refused call took no effect. A 503 may come from a proxy, after the server has done the work.
    pub(super) fn may_repeat(&self, reading: &Reading) -> bool {
        let has_no_effect =
            ["GET", "HEAD", "OPTIONS"].iter().any(|safe| safe.eq_ignore_ascii_case(self.method));
        let is_harmless = reading.is_refusal || reading.retry_after.is_some() && has_no_effect;
        is_harmless && self.is_replayable && !reading.forbids_retry
    }

    /// How long to pause, if the server's wait is `held`. `chance` is from 0 to 1.
    pub(super) fn pause(&self, held: f64, chance: f64) -> f64 {
        let wait = held.max(LEAST_WAIT * f64::from(1 << self.retries.min(8)));
        wait + chance * (JITTER * wait).min(MOST_JITTER)
    }
}
