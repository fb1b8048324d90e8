//! The sliding log: a ledger with one entry for each timestamp charged.

use super::ledger::{self, Ledger};
use super::{Mark, Outlook, Shape, Steps};
use crate::error::{Error, ErrorKind, const_try};
use crate::rate::Rate;
use crate::time::NEVER;

/// A key's state takes 16 bytes for each unit of the limit, so this keeps it to 1.6 MB. A sliding
/// window suits larger limits.
const MAX_LIMIT: u64 = 100_000;

/// Remembers each charge for exactly one period.
///
/// It admits at most `limit` in any period, and denies nothing that fits.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct SlidingLog {
    rate: Rate,
}

impl SlidingLog {
    /// A log with a limit of at most 100,000.
    #[inline]
    pub const fn new(rate: Rate) -> Result<Self, Error> {
        const_try!(rate.check());
        if rate.limit > MAX_LIMIT {
            return Err(Error::number(ErrorKind::LogLimit, rate.limit));
        }
        Ok(Self { rate })
    }

    /// The words that a key's state takes: `2 * limit + 2`.
    #[inline]
    pub const fn state_words(&self) -> usize {
        ledger::words(self.rate.limit as usize)
    }

    /// The low bits that a wait of one period must lose to fit a hint. For a day they are 33 µs.
    #[inline]
    fn hint_shift(&self) -> u32 {
        u32::BITS.saturating_sub(self.rate.period.leading_zeros())
    }

    #[inline]
    fn expiry(&self, charged_at: u64) -> u64 {
        charged_at.saturating_add(self.rate.period)
    }
}

impl Steps for SlidingLog {
    #[inline]
    fn rate(&self) -> Rate {
        self.rate
    }

    #[inline]
    fn words(&self) -> usize {
        self.state_words()
    }

    #[inline]
    fn shape(&self) -> Shape<'_> {
        Shape::SlidingLog(*self)
    }

    fn horizon(&self) -> u64 {
        self.rate.period
    }

    fn earliest(&self, state: &[u64], time: u64, cost: u64) -> u64 {
        match self.rate.limit.checked_sub(cost) {
            Some(room) => Ledger::open(state).expiry_leaving(room, time).unwrap_or(time),
            None => NEVER,
        }
    }

    fn used(&self, state: &[u64], time: u64) -> u64 {
        Ledger::open(state).live_sum(time)
    }

    fn idle_at(&self, state: &[u64]) -> u64 {
        Ledger::open(state).newest().map_or(0, |(expiry, _)| expiry)
    }

    fn add(&self, state: &mut [u64], time: u64, cost: u64) {
        Ledger::open(state).add(time, self.expiry(time), cost);
    }

    fn refund(&self, state: &mut [u64], time: u64, cost: u64, charged_at: u64) {
        Ledger::open(state).refund(time, self.expiry(charged_at), cost);
    }

    fn export(&self, state: &[u64], emit: &mut dyn FnMut(Mark)) {
        Ledger::open(state).entries().for_each(|(until, amount)| emit(Mark { until, amount }));
    }

    fn import(&self, state: &mut [u64], time: u64, mark: Mark) {
        Ledger::open(state).add(0, mark.until.min(self.expiry(time)), mark.amount);
    }

    /// The hint is the wait until the oldest charge expires.
    #[inline]
    fn remaining_with_hint(&self, state: &[u64], time: u64) -> (u64, u32) {
        let (used, expiry) = Ledger::open(state).live_sum_and_expiry(time);
        (self.rate.limit.saturating_sub(used), ((expiry - time) >> self.hint_shift()) as u32)
    }

    fn more_after(&self, outlook: Outlook) -> u64 {
        u64::from(outlook.hint) << self.hint_shift()
    }
}
