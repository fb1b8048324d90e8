//! The token bucket, kept as its backlog: the grains of time until it is full again.

use super::backlog::{self, backlog_steps};
use super::{Outlook, Shape, Steps};
use crate::bounds::{MAX_AMOUNT, MAX_SPAN};
use crate::error::{Error, ErrorKind, const_try};
use crate::rate::Rate;
use crate::time::NEVER;
use crate::wide::{div, div_ceil, excess, join, mul, mul_inline, split};

/// A bucket that starts full, holds `burst` and refills continuously at the rate.
///
/// It admits at most `burst + limit * span / period` in any span.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct TokenBucket {
    rate: Rate,
    /// The backlog of an empty bucket: `burst * period` grains.
    depth: [u64; 2],
}

impl TokenBucket {
    /// A bucket that holds the rate's limit.
    #[inline]
    pub const fn new(rate: Rate) -> Result<Self, Error> {
        const_try!(rate.check());
        Ok(Self { rate, depth: split(mul(rate.limit, rate.period)) })
    }

    /// A bucket that holds `burst`.
    #[inline]
    pub const fn with_burst(rate: Rate, burst: u64) -> Result<Self, Error> {
        const_try!(rate.check());
        if burst == 0 || burst > MAX_AMOUNT || rate.limit == 0 {
            return Err(Error::number(ErrorKind::Burst, burst));
        }
        let depth = mul(burst, rate.period);
        if depth > mul(MAX_SPAN, rate.limit) {
            return Err(Error::number(ErrorKind::FillTime, burst));
        }
        Ok(Self { rate, depth: split(depth) })
    }

    pub(crate) fn burst(&self) -> u64 {
        div(join(self.depth), self.rate.period)
    }
}

impl Steps for TokenBucket {
    backlog_steps!();

    #[inline]
    fn rate(&self) -> Rate {
        self.rate
    }

    #[inline]
    fn shape(&self) -> Shape<'_> {
        Shape::TokenBucket(*self)
    }

    /// The time that an empty bucket takes to fill.
    fn horizon(&self) -> u64 {
        div_ceil(join(self.depth), self.rate.limit)
    }

    #[inline]
    fn admits(&self, state: &[u64], time: u64, cost: u64) -> bool {
        backlog::grains(self.rate, state, time) + mul(cost, self.rate.period) <= join(self.depth)
    }

    /// `admits` and `charge` in one, for the path that most calls take: two products, no division.
    #[inline(always)]
    fn take(&self, state: &mut [u64], time: u64, cost: u64) -> bool {
        let now = mul_inline(time, self.rate.limit);
        let grains = excess(backlog::end(state), now) + mul_inline(cost, self.rate.period);
        let admitted = grains <= join(self.depth);
        if admitted {
            backlog::set_end(state, now + grains);
        }
        admitted
    }

    #[inline]
    fn earliest(&self, state: &[u64], time: u64, cost: u64) -> u64 {
        // The longest backlog that leaves room for `cost`.
        let Some(bearable) = join(self.depth).checked_sub(mul(cost, self.rate.period)) else {
            return NEVER;
        };
        let too_much = excess(backlog::grains(self.rate, state, time), bearable);
        time.saturating_add(div_ceil(too_much, self.rate.limit))
    }

    #[inline]
    fn remaining(&self, state: &[u64], time: u64) -> u64 {
        let held = excess(join(self.depth), backlog::grains(self.rate, state, time));
        div(held, self.rate.period)
    }

    /// It gains a unit at a time, so count back from when it is full.
    fn more_after(&self, outlook: Outlook) -> u64 {
        let later_units = self.burst().saturating_sub(outlook.remaining + 1);
        outlook
            .idle_after
            .saturating_sub(div_ceil(mul(later_units, self.rate.period), self.rate.limit.max(1)))
    }
}
