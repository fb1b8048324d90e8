//! The fixed window with a calendar, a lockout, or both.
//!
//! Its state is the window's own end, its count and, if the rule has a lockout, the time until which the
//! key is locked out. The window lasts until the later of the two times. Nothing in the state depends on
//! the limit, so it means the same under another.

use core::time::Duration;

use super::calendar::Calendar;
use super::schedule::{Packed, Schedule};
use super::{FixedWindow, Linked, Mark, Shape, Steps, read, write};
use crate::bounds::{MAX_COUNT, MAX_SPAN, add_count};
use crate::error::{Error, ErrorKind, const_try};
use crate::rate::Rate;
use crate::time::{NEVER, saturating_nanos};

/// Set in the amount of a lockout's mark. The other bits say by how long it outlasts the window's own end.
const LOCKOUT_MARK: u64 = 1 << 63;

/// A [`FixedWindow`] that follows the calendar, has a lockout, or both.
///
/// It is a type of its own so that firmware with plain windows links neither.
///
/// ```
/// use core::time::Duration;
/// use tickgate::{ExtendedWindow, FixedWindow, Policy, Rate};
///
/// let plan = ExtendedWindow::calendar(Rate::per_month(10_000))?.with_offset(-8 * 60)?.with_start_day(15)?;
/// let logins = FixedWindow::new(Rate::per_minute(5))?.with_lockout(Duration::from_secs(3_600))?;
/// assert_eq!(
///     Policy::new(&[plan.rule(), logins.rule()])?,
///     "10k/month fixed_window calendar offset=-08:00 starts=15; 5/min fixed_window lockout=1h".parse()?
/// );
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct ExtendedWindow {
    limit: u64,
    schedule: Packed,
    /// 0 if there is none.
    pub(crate) lockout: u64,
}

impl FixedWindow {
    /// The charge that uses up the limit makes the window last at least `lockout` from then.
    #[inline]
    pub const fn with_lockout(self, lockout: Duration) -> Result<ExtendedWindow, Error> {
        self.extended().with_lockout(lockout)
    }

    /// The same window, which is yet to be given its lockout.
    #[inline]
    pub(crate) const fn extended(self) -> ExtendedWindow {
        let Rate { limit, period } = self.rate;
        let schedule =
            if self.aligned { Schedule::Aligned(period) } else { Schedule::FromFirstCharge(period) };
        ExtendedWindow { limit, schedule: schedule.pack(), lockout: 0 }
    }
}

impl ExtendedWindow {
    /// The most words that a state takes.
    pub(crate) const MAX_WORDS: usize = FixedWindow::WORDS + 1;

    /// Windows that are the days, weeks from Monday, months or years of UTC. Timestamps are Unix time.
    ///
    /// The rate is [`Rate::per_day`], [`per_week`](Rate::per_week), [`per_month`](Rate::per_month) or
    /// [`per_year`](Rate::per_year).
    #[inline]
    pub const fn calendar(rate: Rate) -> Result<Self, Error> {
        const_try!(rate.check());
        let schedule = Schedule::Calendar(const_try!(Calendar::new(rate.period)));
        Ok(Self { limit: rate.limit, schedule: schedule.pack(), lockout: 0 })
    }

    /// Puts the calendar up to 14 hours ahead of UTC, or behind it. It does not follow summer time.
    #[inline]
    pub const fn with_offset(self, minutes: i32) -> Result<Self, Error> {
        self.following(const_try!(self.own_calendar()).with_offset(minutes))
    }

    /// Starts each month of the calendar on `day`, from 1 to 31, or on its last day if it is shorter.
    #[inline]
    pub const fn with_start_day(self, day: u64) -> Result<Self, Error> {
        self.following(const_try!(self.own_calendar()).with_start_day(day))
    }

    /// The charge that uses up the limit makes the window last at least `lockout` from then.
    #[inline]
    pub const fn with_lockout(self, lockout: Duration) -> Result<Self, Error> {
        self.with_lockout_ns(saturating_nanos(lockout))
    }

    /// Making a `Duration` of nanoseconds would link the compiler's division.
    #[inline]
    pub(crate) const fn with_lockout_ns(self, lockout: u64) -> Result<Self, Error> {
        if lockout == 0 || lockout > MAX_SPAN {
            return Err(Error::nanos(ErrorKind::Lockout, lockout));
        }
        Ok(Self { lockout, ..self })
    }

    #[inline]
    pub(crate) const fn state_words(&self) -> usize {
        FixedWindow::WORDS + (self.lockout > 0) as usize
    }

    #[inline]
    pub(crate) const fn schedule(&self) -> Schedule {
        self.schedule.unpack()
    }

    #[inline]
    const fn own_calendar(&self) -> Result<Calendar, Error> {
        match self.schedule() {
            Schedule::Calendar(calendar) => Ok(calendar),
            _ => Err(Error::plain(ErrorKind::NoCalendar)),
        }
    }

    #[inline]
    const fn following(self, calendar: Result<Calendar, Error>) -> Result<Self, Error> {
        Ok(Self { schedule: Schedule::Calendar(const_try!(calendar)).pack(), ..self })
    }

    /// Counts `cost`, in a new window if none is open.
    fn count(&self, state: &mut [u64], time: u64, cost: u64) {
        let [end] = read(state);
        match self.used(state, time) {
            0 => write(state, [self.schedule().end_from(time), cost]),
            used => write(state, [end, add_count(used, cost)]),
        }
    }

    fn set_locked_until(&self, state: &mut [u64], until: u64) {
        if self.lockout > 0 {
            let [end, count] = read(state);
            write(state, [end, count, until]);
        }
    }

    /// Where a window that ended, or will end, at `end` does so on this timeline.
    fn imported_end(&self, end: u64, time: u64) -> u64 {
        let schedule = self.schedule();
        if end <= time { end } else { schedule.round_up(end).min(schedule.end_from(time)) }
    }
}

impl Steps for ExtendedWindow {
    #[inline]
    fn rate(&self) -> Rate {
        Rate::per_nanos(self.limit, self.schedule().nominal_period())
    }

    #[inline]
    fn words(&self) -> usize {
        self.state_words()
    }

    #[inline]
    fn shape(&self) -> Shape<'_> {
        Shape::ExtendedWindow(Linked::new(*self))
    }

    /// A later charge may start a lockout, but that call then has a horizon of its own.
    fn horizon(&self) -> u64 {
        self.schedule().longest_period().max(self.lockout)
    }

    fn earliest(&self, state: &[u64], time: u64, cost: u64) -> u64 {
        if cost > self.limit {
            NEVER
        } else if self.used(state, time) + cost > self.limit {
            self.idle_at(state)
        } else if cost > 0 {
            // A lockout that began under a lower limit holds though there is room.
            self.locked_until(state).max(time)
        } else {
            time
        }
    }

    fn admits(&self, state: &[u64], time: u64, cost: u64) -> bool {
        self.earliest(state, time, cost) == time
    }

    fn remaining(&self, state: &[u64], time: u64) -> u64 {
        if time < self.locked_until(state) { 0 } else { self.limit.saturating_sub(self.used(state, time)) }
    }

    fn used(&self, state: &[u64], time: u64) -> u64 {
        let [_, count] = read(state);
        if time < self.idle_at(state) { count } else { 0 }
    }

    fn idle_at(&self, state: &[u64]) -> u64 {
        let [end] = read(state);
        self.locked_until(state).max(end)
    }

    fn add(&self, state: &mut [u64], time: u64, cost: u64) {
        let used = self.used(state, time);
        self.count(state, time, cost);
        if used < self.limit && used + cost >= self.limit {
            self.lock(state, time.saturating_add(self.lockout));
        }
    }

    fn refund(&self, state: &mut [u64], time: u64, cost: u64, charged_at: u64) {
        let ([end], used) = (read(state), self.used(state, time));
        if cost == 0 || used == 0 || charged_at < self.schedule().start_for(end) {
            return;
        }
        let left = used.saturating_sub(cost);
        // A window refunded to 0 is closed, so the next charge opens a whole one.
        write(state, [if left > 0 { end } else { 0 }, left]);
        if left < self.limit {
            self.set_locked_until(state, 0);
        }
    }

    /// A mark that has ended is dropped. So a lockout that outlasts the window's own end comes last, and
    /// says when that was.
    fn export(&self, state: &[u64], emit: &mut dyn FnMut(Mark)) {
        let ([end, count], locked_until) = (read(state), self.locked_until(state));
        let overrun = locked_until.saturating_sub(end).min(!LOCKOUT_MARK);
        let lockout = Mark { until: locked_until, amount: LOCKOUT_MARK | overrun };
        if locked_until > 0 && overrun == 0 {
            emit(lockout);
        }
        emit(Mark { until: self.idle_at(state), amount: count });
        if overrun > 0 {
            emit(lockout);
        }
    }

    fn import(&self, state: &mut [u64], time: u64, mark: Mark) {
        if mark.amount & LOCKOUT_MARK == 0 {
            return write(state, [self.imported_end(mark.until, time), mark.amount.min(MAX_COUNT)]);
        }
        // It may have begun under a rule with a longer lockout than this one's.
        self.lock(state, mark.until.min(time.saturating_add(MAX_SPAN)));
        if let overrun @ 1.. = mark.amount ^ LOCKOUT_MARK {
            write(state, [self.imported_end(mark.until.saturating_sub(overrun), time)]);
        }
    }

    #[inline]
    fn locked_until(&self, state: &[u64]) -> u64 {
        if self.lockout == 0 {
            return 0;
        }
        let [_, _, until] = read(state);
        until
    }

    fn lock(&self, state: &mut [u64], until: u64) -> bool {
        self.set_locked_until(state, self.locked_until(state).max(until));
        self.lockout > 0
    }

    fn inherit(&self, state: &mut [u64], time: u64, cost: u64) {
        if cost > 0 && self.limit > 0 {
            self.count(state, time, cost);
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn window(limit: u64) -> ExtendedWindow {
        FixedWindow::new(Rate::per_nanos(limit, 100)).unwrap().extended().with_lockout_ns(50).unwrap()
    }

    #[test]
    fn a_lockout_holds_under_a_higher_limit() {
        // The lockout ends before the window's own end, and then after it.
        for (locked_at, remaining_after) in [(10, 7), (90, 9)] {
            let (mut state, mut imported, until) = ([0; 3], [0; 3], locked_at + 50);
            window(2).charge(&mut state, 0, 1);
            window(2).charge(&mut state, locked_at, 1);
            let higher = window(9);
            window(2).export(&state, &mut |mark| higher.import(&mut imported, locked_at, mark));
            assert_eq!(imported, state);
            assert_eq!([0, 1].map(|cost| higher.earliest(&state, locked_at, cost)), [locked_at, until]);
            assert_eq!([until - 1, until].map(|time| higher.remaining(&state, time)), [0, remaining_after]);
        }
    }

    #[test]
    fn what_is_inherited_starts_no_lockout_and_ends_none() {
        let (window, mut state) = (window(2), [0; 3]);
        window.inherit(&mut state, 10, 5);
        assert_eq!(state, [110, 5, 0]);

        let mut state = [0; 3];
        assert!(window.lock(&mut state, 500));
        window.inherit(&mut state, 10, 1);
        assert_eq!(state, [110, 1, 500]);
    }
}
