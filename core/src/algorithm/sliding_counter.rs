//! The sliding counter: this aligned window's count, plus a fading share of the one before.

use super::{Mark, Outlook, Shape, Steps, read, write};
use crate::bounds::add_count;
use crate::error::{Error, const_try};
use crate::rate::Rate;
use crate::time::NEVER;
use crate::wide::{div, div_ceil, div_rem, mul};

/// Estimates the last period from two aligned windows, weighing the earlier by its overlap.
///
/// It admits at most `limit` in each aligned window; between them it is an estimate.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct SlidingCounter {
    rate: Rate,
}

/// The state: the counts of two successive windows.
struct Counts {
    /// The number of the first window in which `current` no longer counts: its own, plus two.
    expiry: u64,
    current: u64,
    previous: u64,
}

impl Counts {
    /// The state, moved on so that `current` expires at `expiry`.
    #[inline]
    fn rolled(state: &[u64], expiry: u64) -> Self {
        let [stored, current, previous] = read(state);
        match expiry.saturating_sub(stored) {
            0 => Self { expiry: stored, current, previous },
            1 => Self { expiry, current: 0, previous: current },
            _ => Self { expiry, current: 0, previous: 0 },
        }
    }

    #[inline]
    fn store(self, state: &mut [u64]) {
        write(state, [self.expiry, self.current, self.previous]);
    }

    #[inline]
    fn add(state: &mut [u64], expiry: u64, cost: u64) {
        let counts = Self::rolled(state, expiry);
        Self { current: add_count(counts.current, cost), ..counts }.store(state);
    }
}

impl SlidingCounter {
    /// A state has a word for each field of `Counts`.
    pub(crate) const WORDS: usize = 3;

    /// A counter over windows one period long.
    #[inline]
    pub const fn new(rate: Rate) -> Result<Self, Error> {
        const_try!(rate.check());
        Ok(Self { rate })
    }

    /// The expiry of a charge at `time`, and what is left of its window.
    #[inline]
    fn locate(&self, time: u64) -> (u64, u64) {
        let (window, elapsed) = div_rem(time, self.rate.period);
        (window + 2, self.rate.period - elapsed)
    }

    /// What counts with `left` of the window to go.
    #[inline]
    fn estimate(&self, counts: &Counts, left: u64) -> u64 {
        counts.current + div_ceil(mul(counts.previous, left), self.rate.period)
    }

    #[inline]
    fn start_of(&self, window: u64) -> u64 {
        window.saturating_mul(self.rate.period)
    }
}

impl Steps for SlidingCounter {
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
        Shape::SlidingCounter(*self)
    }

    /// A charge counts in its own window, and fades through the next.
    fn horizon(&self) -> u64 {
        2 * self.rate.period
    }

    #[inline]
    fn earliest(&self, state: &[u64], time: u64, cost: u64) -> u64 {
        let Some(room) = self.rate.limit.checked_sub(cost) else {
            return NEVER;
        };
        let (expiry, left) = self.locate(time);
        let counts = Counts::rolled(state, expiry);
        // Wait for one count to fade until it fits: the previous, or in the next window this one.
        let (fading, room, gone_in) = match room.checked_sub(counts.current) {
            Some(room) => (counts.previous, room, left),
            None => (counts.current, room, left + self.rate.period),
        };
        let bearable_overlap = div(mul(room, self.rate.period), fading);
        time.saturating_add(gone_in.saturating_sub(bearable_overlap))
    }

    #[inline]
    fn used(&self, state: &[u64], time: u64) -> u64 {
        let (expiry, left) = self.locate(time);
        self.estimate(&Counts::rolled(state, expiry), left)
    }

    #[inline]
    fn idle_at(&self, state: &[u64]) -> u64 {
        match read(state) {
            [_, 0, 0] => 0,
            [expiry, 0, _] => self.start_of(expiry - 1),
            [expiry, _, _] => self.start_of(expiry),
        }
    }

    #[inline]
    fn add(&self, state: &mut [u64], time: u64, cost: u64) {
        Counts::add(state, self.locate(time).0, cost);
    }

    fn refund(&self, state: &mut [u64], time: u64, cost: u64, charged_at: u64) {
        let mut counts = Counts::rolled(state, self.locate(time).0);
        match counts.expiry - self.locate(charged_at).0 {
            0 => counts.current = counts.current.saturating_sub(cost),
            1 => counts.previous = counts.previous.saturating_sub(cost),
            _ => return,
        }
        counts.store(state);
    }

    fn export(&self, state: &[u64], emit: &mut dyn FnMut(Mark)) {
        let [expiry, current, previous] = read(state);
        for (expiry, amount) in [(expiry.saturating_sub(1), previous), (expiry, current)] {
            if amount > 0 {
                emit(Mark { until: self.start_of(expiry), amount });
            }
        }
    }

    fn import(&self, state: &mut [u64], time: u64, mark: Mark) {
        let expiry = div_ceil(u128::from(mark.until), self.rate.period);
        Counts::add(state, expiry.min(self.locate(time).0), mark.amount);
    }

    /// The hint is the previous window's count. One that does not fit fades a unit in under a second.
    #[inline]
    fn remaining_with_hint(&self, state: &[u64], time: u64) -> (u64, u32) {
        let (expiry, left) = self.locate(time);
        let counts = Counts::rolled(state, expiry);
        (
            self.rate.limit.saturating_sub(self.estimate(&counts, left)),
            counts.previous.min(u32::MAX.into()) as u32,
        )
    }

    /// Rebuilds the counts, and asks them.
    fn more_after(&self, Outlook { time, remaining, hint, .. }: Outlook) -> u64 {
        let (expiry, left) = self.locate(time);
        let fading = self.estimate(&Counts { expiry, current: 0, previous: hint.into() }, left);
        let current = self.rate.limit.saturating_sub(remaining + fading);
        let at = self.earliest(&[expiry, current, hint.into()], time, remaining + 1);
        if at == NEVER { 0 } else { at - time }
    }
}
