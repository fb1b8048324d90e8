//! The fixed window. Its state is the end of the open window, and the count in it.

use super::{Mark, Shape, Steps, read, write};
use crate::bounds::add_count;
use crate::error::{Error, const_try};
use crate::rate::Rate;
use crate::time::NEVER;
use crate::wide::div_rem;

/// Counts up to the limit in a window one period long, then starts again from zero.
///
/// It admits `limit` in each window, and so twice that across a boundary.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct FixedWindow {
    pub(super) rate: Rate,
    pub(crate) aligned: bool,
}

impl FixedWindow {
    /// A state has a word for the window's end, and one for its count.
    pub(crate) const WORDS: usize = 2;

    /// A window that opens at the first charge.
    #[inline]
    pub const fn new(rate: Rate) -> Result<Self, Error> {
        const_try!(rate.check());
        Ok(Self { rate, aligned: false })
    }

    /// Windows that open on multiples of the period from timestamp 0.
    #[inline]
    pub const fn aligned(rate: Rate) -> Result<Self, Error> {
        const_try!(rate.check());
        Ok(Self { rate, aligned: true })
    }

    /// The end of a window opened by a charge at `time`.
    #[inline]
    fn end_from(&self, time: u64) -> u64 {
        let elapsed = if self.aligned { div_rem(time, self.rate.period).1 } else { 0 };
        (time - elapsed).saturating_add(self.rate.period)
    }
}

impl Steps for FixedWindow {
    #[inline]
    fn rate(&self) -> Rate {
        self.rate
    }

    #[inline]
    fn words(&self) -> usize {
        Self::WORDS
    }

    #[inline]
    fn shape(&self) -> Shape<'_> {
        Shape::FixedWindow(*self)
    }

    fn horizon(&self) -> u64 {
        self.rate.period
    }

    #[inline]
    fn earliest(&self, state: &[u64], time: u64, cost: u64) -> u64 {
        if cost > self.rate.limit {
            NEVER
        } else if self.admits(state, time, cost) {
            time
        } else {
            self.idle_at(state)
        }
    }

    #[inline]
    fn used(&self, state: &[u64], time: u64) -> u64 {
        let [end, count] = read(state);
        if time < end { count } else { 0 }
    }

    #[inline]
    fn idle_at(&self, state: &[u64]) -> u64 {
        let [end] = read(state);
        end
    }

    #[inline]
    fn add(&self, state: &mut [u64], time: u64, cost: u64) {
        let [end, count] = read(state);
        if time < end {
            write(state, [end, add_count(count, cost)]);
        } else {
            write(state, [self.end_from(time), cost]);
        }
    }

    fn refund(&self, state: &mut [u64], time: u64, cost: u64, charged_at: u64) {
        let [end, count] = read(state);
        if time < end && end.saturating_sub(self.rate.period) <= charged_at {
            // A window refunded to 0 is closed, so the next charge opens a whole one.
            write(state, if count > cost { [end, count - cost] } else { [0, 0] });
        }
    }

    fn export(&self, state: &[u64], emit: &mut dyn FnMut(Mark)) {
        let [until, amount] = read(state);
        emit(Mark { until, amount });
    }

    fn import(&self, state: &mut [u64], time: u64, mark: Mark) {
        let end = if self.aligned { self.end_from(mark.until.saturating_sub(1)) } else { mark.until };
        write(state, [end.min(self.end_from(time)), mark.amount]);
    }
}
