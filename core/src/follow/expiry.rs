//! When calls stop counting against a quota: one period after the server took them.
//!
//! That holds for a window that a call opens, and for a log. It tells the time far better than a reset
//! in whole seconds, which would waste up to half of a limit for each second.

use alloc::collections::VecDeque;

use super::{LONG_AGO, NEVER};

/// More calls than this are merged, and then count until the latest of them ends.
const KEPT: usize = 512;

/// The next call may reach the server faster than the last did.
const MARGIN: f64 = 0.004;

/// Each refusal multiplies the gap between calls that go on a guess by this, and each success undoes a little.
const CAUTION: (f64, f64) = (2.0, 0.95);

/// A second call that is answered within this time of the first is taken to end with it.
const SOON: f64 = 0.25;

/// A refuted guess is tried again when this many windows have suggested it, and then at each doubling.
const FIRST_RETRIAL: u32 = 2;

#[derive(Debug)]
pub struct Expiry {
    pub period: Option<f64>,
    /// The server has stated the period, or has taken a call that went by it.
    is_confirmed: bool,
    /// The longest guess that a refusal has shown to be too short.
    refuted: f64,
    /// How many windows have suggested such a guess since. Another client may have caused that refusal.
    doubts: u32,
    caution: f64,
    is_new: bool,
    /// When each response came, and what its call took.
    answered: VecDeque<(f64, f64)>,
}

impl Expiry {
    pub fn new(stated_period: Option<f64>) -> Self {
        let is_confirmed = stated_period.is_some();
        Self {
            period: stated_period,
            is_confirmed,
            refuted: 0.0,
            doubts: 0,
            is_new: true,
            caution: 1.0,
            answered: VecDeque::new(),
        }
    }

    /// The call that opened a window suggests this period. An aligned window is met at any age, so a shorter
    /// one counts only if the call went as the last window ended.
    pub fn guess(&mut self, period: f64, is_at_start: bool) {
        let known = self.period.unwrap_or(0.0);
        if is_at_start && period < known && period <= self.refuted {
            self.doubts += 1;
            if self.doubts >= FIRST_RETRIAL && self.doubts.is_power_of_two() {
                self.refuted = 0.0;
            }
        }
        if period > known || is_at_start && period < known && period > self.refuted {
            (self.period, self.is_confirmed) = (Some(period), false);
        }
    }

    /// A call has gone with no credit and before the reset. Calls of others `may_explain` a refusal.
    pub fn hear_of_guess(&mut self, is_refusal: bool, may_explain: bool) {
        if is_refusal && !self.is_confirmed && !may_explain {
            self.refuted = self.period.unwrap_or(0.0);
            self.period = Some(self.refuted + 1.0);
        }
        self.is_confirmed |= !is_refusal;
        self.caution = (self.caution * if is_refusal { CAUTION.0 } else { CAUTION.1 }).max(1.0);
    }

    pub fn caution(&self) -> f64 {
        self.caution
    }

    pub fn note(&mut self, answered: f64, amount: f64) {
        // The first call goes alone, and a sliding counter may have it in a window of its own, where it
        // counts for longer.
        if let Some((first, _)) =
            self.answered.front_mut().filter(|(first, _)| self.is_new && *first < answered)
        {
            *first = if answered < *first + SOON { answered } else { *first };
            self.is_new = false;
        }
        if self.answered.len() == KEPT
            && let Some((_, oldest)) = self.answered.pop_front()
            && let Some((_, next)) = self.answered.front_mut()
        {
            *next += oldest;
        }
        self.answered.push_back((answered, amount));
    }

    /// Forgets what has ended by `now`, and returns what still counts.
    pub fn counting(&mut self, now: f64, quickest: f64) -> f64 {
        let life = self.life(quickest).unwrap_or(0.0);
        while self.answered.front().is_some_and(|&(answered, _)| answered + life <= now) {
            self.answered.pop_front();
        }
        self.total()
    }

    /// The first time at which no more than `most` counts, unless the period is unknown.
    pub fn down_to(&self, most: f64, quickest: f64) -> Option<f64> {
        let life = self.life(quickest)?;
        if most < 0.0 {
            return Some(NEVER);
        }
        let mut kept = 0.0;
        let last_to_end = self.answered.iter().rev().find(|(_, amount)| {
            kept += amount;
            kept > most
        });
        Some(last_to_end.map_or(LONG_AGO, |(answered, _)| answered + life))
    }

    pub fn has_ended_any(&self, time: f64, quickest: f64) -> bool {
        self.answered
            .front()
            .zip(self.life(quickest))
            .is_some_and(|((answered, _), life)| answered + life <= time + MARGIN)
    }

    fn total(&self) -> f64 {
        self.answered.iter().map(|(_, amount)| amount).sum()
    }

    /// From a response until a call may leave to take its place. No call is answered in under `quickest`.
    fn life(&self, quickest: f64) -> Option<f64> {
        self.period.map(|period| period + MARGIN - quickest)
    }
}
