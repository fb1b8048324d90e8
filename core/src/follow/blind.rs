//! The pace of calls where no header tells of a limit: a slow start, and then what refusals teach.

use super::{LONG_AGO, NEVER};

/// While no response comes, more calls may go after each span of this length: one more or, if the user has
/// given a policy, twice as many.
const PATIENCE: f64 = 1.0;

/// What each success adds to the calls allowed in flight, without figures and with them. Even figures are
/// taken up in steps, as the first does not show what a call costs, or who else is calling.
const GROWTH: (f64, f64) = (0.5, 3.0);

/// After a refusal the pace is this share of what got through, over a time that includes the wait.
const BACK_OFF: f64 = 0.97;

/// Each success shortens the gap between calls by this much, times the successes since the refusal. So the
/// pace rises by a twentieth in 100 calls, and doubles in 370.
const PROBING: f64 = 0.000_01;

/// A gap this short is no limit.
const SHORTEST_GAP: f64 = 0.000_05;

/// A timer that is late by less than this does not lower the pace.
const CATCH_UP: f64 = 0.005;

#[derive(Debug)]
pub struct Blind {
    /// How many calls may be in flight.
    allowance: f64,
    heard_at: f64,
    /// Between calls, once one has been refused.
    gap: f64,
    next: f64,
    /// When the present run of calls began, and how many have got through.
    since: f64,
    successes: u32,
}

impl Blind {
    pub const NEW: Self =
        Self { allowance: 1.0, heard_at: LONG_AGO, gap: 0.0, next: LONG_AGO, since: NEVER, successes: 0 };

    /// The time from which a call may go.
    pub fn turn(&self, in_flight: usize, has_policy: bool) -> f64 {
        let allowed = self.allowance as usize;
        if in_flight < allowed {
            return self.next;
        }
        let spans = if has_policy { (in_flight / allowed).ilog2() as usize } else { in_flight - allowed };
        self.next.max(self.heard_at + PATIENCE * (spans + 1) as f64)
    }

    pub fn send(&mut self, in_flight: usize, now: f64) {
        if in_flight == 0 {
            self.heard_at = now;
        }
        // Time spent idle says nothing of the limit.
        if self.since > now || in_flight == 0 && now > self.next + 60.0 {
            (self.since, self.successes) = (now, 0);
        }
        self.next = self.next.max(now - CATCH_UP) + self.gap;
    }

    /// A call has got through.
    pub fn succeed(&mut self, has_figures: bool, has_policy: bool, in_flight: usize, now: f64) {
        self.heard_at = now;
        self.allowance = match (has_figures, has_policy) {
            (true, _) => self.allowance.max(in_flight as f64) + GROWTH.1,
            (false, true) if self.gap == 0.0 => NEVER,
            // An allowance that is not used has not been put to the test.
            (false, _) if self.allowance > 2.0 * (in_flight + 1) as f64 => self.allowance,
            (false, _) => self.allowance.max(in_flight as f64) + GROWTH.0,
        };
        self.successes = self.successes.saturating_add(1);
        self.gap *= 1.0 - (PROBING * f64::from(self.successes)).min(0.5);
        if self.gap < SHORTEST_GAP {
            self.gap = 0.0;
        }
    }

    /// The first refusal of a run, after which nothing goes until `resume`.
    pub fn refuse(&mut self, resume: f64) {
        if self.successes > 0 {
            self.gap = (resume - self.since) / f64::from(self.successes) / BACK_OFF;
        }
        self.restart(resume);
    }

    /// One call goes first at `resume`, to see whether the server has room again.
    pub fn restart(&mut self, resume: f64) {
        *self = Self { gap: self.gap, heard_at: resume, ..Self::NEW };
    }
}
