//! The count of work in flight, and whether there is room for more.

use super::estimator::Estimator;
use super::reserve::Priorities;
use super::strain::Strain;
use super::{ConcurrencyOptions, Outcome};
use crate::error::{Error, const_try};

/// Reserves age after this many releases, or `limit` if that is more. So callers that come once in 500
/// releases still find the last slot of theirs.
const RELEASES_TO_AGE: u32 = 64;

/// A cut takes one slot in this many releases, which priorities that want half of the capacity can bear.
const RELEASES_TO_CUT: u32 = 4;

#[derive(Clone, Debug)]
enum Limit {
    Fixed(u32),
    Auto(Estimator),
}

#[derive(Clone, Debug)]
pub struct Slots {
    limit: Limit,
    pub in_flight: u32,
    /// The latest timestamp so far. An earlier one counts as this.
    pub time: u64,
    pub strain: Strain,
    priorities: Priorities,
    /// When an automatic limit is cut, nobody could start until the excess had ended. So the cut reaches all
    /// but the lowest priority by degrees. This is what is left of it, in releases.
    grace: u32,
    /// Work that began before this met the old limit, and would mislead the estimator about the new.
    graced_until: u64,
    releases_since_ageing: u32,
}

impl Slots {
    pub const fn new(options: ConcurrencyOptions) -> Result<Self, Error> {
        let (min, max) = const_try!(options.range());
        Ok(Self {
            limit: if min == max { Limit::Fixed(max) } else { Limit::Auto(Estimator::new(min, max)) },
            in_flight: 0,
            time: 0,
            strain: Strain::CALM,
            priorities: Priorities::NONE,
            grace: 0,
            graced_until: 0,
            releases_since_ageing: 0,
        })
    }

    #[inline]
    pub fn limit(&self) -> u32 {
        self.limit_for_lowest() + self.grace / RELEASES_TO_CUT
    }

    #[inline]
    fn limit_for_lowest(&self) -> u32 {
        match &self.limit {
            Limit::Fixed(limit) => *limit,
            Limit::Auto(estimator) => estimator.limit(),
        }
    }

    #[inline]
    #[cfg(any(feature = "std", feature = "bindings"))]
    pub fn is_fixed(&self) -> bool {
        matches!(self.limit, Limit::Fixed(_))
    }

    #[inline]
    pub fn room(&self) -> u32 {
        self.limit().saturating_sub(self.in_flight)
    }

    #[inline]
    pub fn advance(&mut self, now: u64) {
        self.time = self.time.max(now);
    }

    /// Whether a caller may start, if it must also leave `kept_for_keys` free.
    #[inline]
    pub fn has_room(&self, priority: i32, kept_for_keys: u32) -> bool {
        let has_grace = self.grace > 0 && self.priorities.outranks_any(priority);
        let limit = if has_grace { self.limit() } else { self.limit_for_lowest() };
        // No reserve takes the last slot, so an idle pool admits anyone.
        let reserves_apply = self.strain.is_overloaded() && self.in_flight > 0;
        let kept =
            if reserves_apply { self.priorities.kept_from(priority, limit) + kept_for_keys } else { 0 };
        self.in_flight + kept < limit
    }

    /// Takes a slot, once `has_room`.
    #[inline]
    pub fn take(&mut self, priority: i32) {
        debug_assert!(self.in_flight < self.limit());
        if let Limit::Auto(estimator) = &mut self.limit {
            estimator.started(self.time, self.in_flight);
            if self.in_flight >= estimator.limit() {
                self.graced_until = self.time + 1;
            }
        }
        if self.strain.is_overloaded() {
            self.priorities.note_admission(priority, self.room());
        }
        self.in_flight += 1;
    }

    /// A caller has found no room. It may yet wait.
    pub fn note_full(&mut self) {
        if let Limit::Auto(estimator) = &mut self.limit {
            estimator.found_full(self.time);
        }
    }

    /// A caller goes away for want of room.
    pub fn note_refusal(&mut self, priority: i32) {
        self.strain.note_loss();
        // Its reserve is then ready if this turns out to be overload.
        self.priorities.note_refusal(priority, self.limit());
    }

    /// Frees a slot that was taken at `since`, and returns whether reserves have aged.
    #[inline]
    pub fn free(&mut self, since: u64, outcome: Outcome, has_waiters: bool) -> bool {
        // Only C can get here with none in flight, by setting up a pool that is in use.
        let Some(left) = self.in_flight.checked_sub(1) else { return false };
        if matches!(self.limit, Limit::Auto(_)) {
            self.learn(since, outcome);
        }
        self.in_flight = left;
        !self.strain.is_calm() && self.ease(has_waiters)
    }

    // Apart, so that freeing a slot of a fixed limit is small enough to inline.
    #[inline(never)]
    fn learn(&mut self, since: u64, outcome: Outcome) {
        let Limit::Auto(estimator) = &mut self.limit else { return };
        let before = RELEASES_TO_CUT * estimator.limit() + self.grace;
        let is_stale = since < self.graced_until && outcome == Outcome::Ok;
        let outcome = if is_stale { Outcome::Ignored } else { outcome };
        estimator.finished(self.time, since.min(self.time), self.in_flight, outcome);
        let is_ranked = self.strain.is_overloaded() && self.priorities.are_several();
        let cut = before.saturating_sub(RELEASES_TO_CUT * estimator.limit() + 1);
        self.grace = if is_ranked { cut } else { 0 };
    }

    fn ease(&mut self, has_waiters: bool) -> bool {
        self.strain.note_release(has_waiters);
        if self.in_flight == 0 && !has_waiters {
            self.strain = Strain::CALM;
        }
        if self.strain.is_calm() {
            self.priorities = Priorities::NONE;
        }
        self.releases_since_ageing += 1;
        let is_due = self.releases_since_ageing >= RELEASES_TO_AGE.max(self.limit());
        if is_due {
            self.releases_since_ageing = 0;
            self.priorities.age();
        }
        is_due
    }
}
