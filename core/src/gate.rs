//! One algorithm and one key, so that firmware links only what it calls.

use crate::algorithm::{
    BUCKET_WORDS, ExtendedWindow, FixedWindow, LeakyBucket, Meter, SlidingCounter, SlidingLog, SlidingWindow,
    TokenBucket,
};
use crate::bounds::{MAX_COUNT, check_cost};
use crate::decision::{Decision, RuleDecision};
use crate::error::{Error, ErrorKind, const_try};
use crate::invariant::in_bounds;
use crate::status::RuleStatus;
use crate::time::{Moment, Timestamp};

/// The smallest limiter: one algorithm and its state.
///
/// Each algorithm's `gate` method makes one, in a `const` if you like. To book ahead, to block or
/// to combine limits, use a [`Limiter`](crate::Limiter).
///
/// ```
/// use core::time::Duration;
/// use tickgate::{Rate, Timestamp, TokenBucket};
///
/// let mut gate = TokenBucket::new(Rate::per_second(2))?.gate();
/// let now = Timestamp::ZERO;
/// assert!(gate.allow(2, now)?);
/// assert_eq!(gate.check(1, now)?.retry_after(), Some(Duration::from_millis(500)));
/// # Ok::<(), tickgate::Error>(())
/// ```
#[derive(Clone, Debug)]
pub struct Gate<A, S = [u64; 2]> {
    pub(crate) meter: A,
    pub(crate) time: u64,
    storage: S,
}

pub(crate) const fn check_storage(words: usize, needed: usize) -> Result<(), Error> {
    if words < needed {
        return Err(Error::needed(ErrorKind::Storage, needed));
    }
    Ok(())
}

impl<A, S> Gate<A, S> {
    #[inline]
    pub(crate) const fn from_parts(meter: A, zeroed: S) -> Self {
        Self { meter, time: 0, storage: zeroed }
    }
}

impl<A: Meter, S: AsRef<[u64]> + AsMut<[u64]>> Gate<A, S> {
    /// A gate that keeps its state in `storage`, such as a `&mut [u64]` or a `Vec<u64>`.
    pub fn with_storage(meter: A, mut storage: S) -> Result<Self, Error> {
        check_storage(storage.as_ref().len(), meter.words())?;
        storage.as_mut().fill(0);
        Ok(Self::from_parts(meter, storage))
    }

    /// Charges `cost` and returns true if it fits. A denial charges nothing.
    #[inline(always)]
    pub fn allow(&mut self, cost: u64, now: Timestamp) -> Result<bool, Error> {
        check_cost(cost)?;
        let time = Moment::advance(&mut self.time, now).time;
        let (meter, state) = self.parts();
        Ok(meter.take(state, time, cost))
    }

    /// Like [`allow`](Self::allow), with what is left and how long to wait.
    #[inline]
    pub fn check(&mut self, cost: u64, now: Timestamp) -> Result<Decision<1>, Error> {
        check_cost(cost)?;
        let moment = Moment::advance(&mut self.time, now);
        let ((meter, state), time) = (self.parts(), moment.time);
        let at = if take(meter, state, time, cost) { time } else { earliest(meter, state, time, cost) };
        Ok(self.decision(moment, at))
    }

    /// The verdict of [`check`](Self::check), with nothing charged or changed.
    #[inline]
    pub fn peek(&self, cost: u64, now: Timestamp) -> Result<Decision<1>, Error> {
        check_cost(cost)?;
        let moment = Moment::glance(self.time, now);
        Ok(self.decision(moment, earliest(&self.meter, self.state(), moment.time, cost)))
    }

    /// Charges `cost` whatever is left, going into debt if need be.
    pub fn charge(&mut self, cost: u64, now: Timestamp) -> Result<(), Error> {
        check_cost(cost)?;
        let time = Moment::advance(&mut self.time, now).time;
        let (meter, state) = self.parts();
        meter.charge(state, time, cost);
        Ok(())
    }

    /// Gives back `cost` that was charged at `charged_at`, a decision's `at`, if it still counts.
    pub fn refund(&mut self, cost: u64, charged_at: Timestamp, now: Timestamp) -> Result<(), Error> {
        check_cost(cost)?;
        let time = Moment::advance(&mut self.time, now).time;
        let (meter, state) = self.parts();
        meter.refund(state, time, cost, charged_at.0.min(time));
        Ok(())
    }

    /// Forgets every charge.
    pub fn reset(&mut self, now: Timestamp) {
        Moment::advance(&mut self.time, now);
        self.parts().1.fill(0);
    }

    /// What is used and what is left. Changes nothing.
    pub fn status(&self, now: Timestamp) -> RuleStatus {
        let moment = Moment::glance(self.time, now);
        let RuleDecision { remaining, reset_after_ns } = figures(&self.meter, self.state(), moment);
        let used = self.meter.used(self.state(), moment.time).min(MAX_COUNT);
        RuleStatus { rate: self.meter.rate(), used, remaining, reset_after_ns }
    }

    #[inline]
    pub(crate) fn state(&self) -> &[u64] {
        in_bounds(self.storage.as_ref().get(..self.meter.words()))
    }

    #[inline]
    pub(crate) fn parts(&mut self) -> (&A, &mut [u64]) {
        (&self.meter, in_bounds(self.storage.as_mut().get_mut(..self.meter.words())))
    }

    #[inline]
    fn decision(&self, moment: Moment, at: u64) -> Decision<1> {
        Decision::alone(moment, at, figures(&self.meter, self.state(), moment))
    }
}

// The three parts of a decision. On the smallest cores they take less flash apart. Elsewhere they share
// their products.

#[cfg_attr(not(target_has_atomic = "32"), inline(never))]
#[cfg_attr(target_has_atomic = "32", inline(always))]
pub(crate) fn take(meter: &impl Meter, state: &mut [u64], time: u64, cost: u64) -> bool {
    meter.take(state, time, cost)
}

#[cfg_attr(not(target_has_atomic = "32"), inline(never))]
#[cfg_attr(target_has_atomic = "32", inline(always))]
pub(crate) fn earliest(meter: &impl Meter, state: &[u64], time: u64, cost: u64) -> u64 {
    meter.earliest(state, time, cost)
}

#[cfg_attr(not(target_has_atomic = "32"), inline(never))]
#[cfg_attr(target_has_atomic = "32", inline(always))]
pub(crate) fn figures(meter: &impl Meter, state: &[u64], moment: Moment) -> RuleDecision {
    RuleDecision {
        remaining: meter.remaining(state, moment.time),
        reset_after_ns: moment.wait_for(meter.idle_from(state, moment.time)),
    }
}

impl<S: AsRef<[u64]> + AsMut<[u64]>> Gate<SlidingWindow<'_>, S> {
    /// Writes the count of each slice in the window to `out`, oldest first, and returns how many:
    /// `slices`, or one more if strict.
    pub fn slice_counts(&self, now: Timestamp, out: &mut [u64]) -> Result<usize, Error> {
        self.meter.slice_counts(self.state(), Moment::glance(self.time, now).time, out)
    }

    /// How many counts `slice_counts` writes. Not a public interface:
    /// the C layer sizes its caller's buffer by it.
    #[doc(hidden)]
    pub fn slice_counts_len(&self) -> usize {
        self.meter.reach() as usize
    }
}

impl TokenBucket {
    /// A limiter with this algorithm alone.
    #[inline]
    pub const fn gate(self) -> Gate<Self> {
        Gate::from_parts(self, [0; BUCKET_WORDS])
    }
}

impl LeakyBucket {
    /// A limiter with this algorithm alone.
    #[inline]
    pub const fn gate(self) -> Gate<Self> {
        Gate::from_parts(self, [0; BUCKET_WORDS])
    }
}

impl FixedWindow {
    /// A limiter with this algorithm alone.
    #[inline]
    pub const fn gate(self) -> Gate<Self> {
        Gate::from_parts(self, [0; Self::WORDS])
    }
}

impl ExtendedWindow {
    /// A limiter with this algorithm alone.
    #[inline]
    pub const fn gate(self) -> Gate<Self, [u64; 3]> {
        Gate::from_parts(self, [0; Self::MAX_WORDS])
    }
}

impl SlidingWindow<'_> {
    /// A limiter with this algorithm alone. Fails if `WORDS` is below [`Self::state_words`].
    pub const fn gate<const WORDS: usize>(self) -> Result<Gate<Self, [u64; WORDS]>, Error> {
        const_try!(check_storage(WORDS, self.state_words()));
        Ok(Gate::from_parts(self, [0; WORDS]))
    }
}

impl SlidingLog {
    /// A limiter with this algorithm alone. Fails if `WORDS` is below [`Self::state_words`].
    pub const fn gate<const WORDS: usize>(self) -> Result<Gate<Self, [u64; WORDS]>, Error> {
        const_try!(check_storage(WORDS, self.state_words()));
        Ok(Gate::from_parts(self, [0; WORDS]))
    }
}

impl SlidingCounter {
    /// A limiter with this algorithm alone.
    #[inline]
    pub const fn gate(self) -> Gate<Self, [u64; 3]> {
        Gate::from_parts(self, [0; Self::WORDS])
    }
}
