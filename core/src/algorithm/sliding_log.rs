//! The sliding log: a ledger with one entry for each timestamp charged.

use super::ledger::{self, Ledger};
use super::{Mark, Steps};
use crate::error::{Error, ErrorKind, const_try};
use crate::gate::Gate;
use crate::rate::Rate;
use crate::rule::{Rule, Shape};
use crate::time::NEVER;

/// A key's state takes 16 bytes for each unit of the limit.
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

    /// A limiter with this algorithm alone. Fails if `WORDS` is below [`Self::state_words`].
    pub const fn gate<const WORDS: usize>(self) -> Result<Gate<Self, [u64; WORDS]>, Error> {
        const_try!(crate::gate::check_storage(WORDS, self.state_words()));
        Ok(Gate::from_parts(self, [0; WORDS]))
    }

    /// This algorithm as a rule of a policy.
    pub const fn rule(self) -> Rule<'static> {
        Rule::new(Shape::SlidingLog(self))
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

    fn to_rule(&self) -> Rule<'_> {
        self.rule()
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
}
