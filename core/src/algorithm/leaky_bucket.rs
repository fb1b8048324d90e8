//! The leaky bucket: a call goes when the backlog before it has drained.

use super::backlog::{self, backlog_steps};
use super::{Shape, Steps};
use crate::error::{Error, const_try};
use crate::rate::Rate;
use crate::time::NEVER;

/// Spaces calls evenly: each waits until all that was charged before it has drained at the rate.
///
/// It admits the rate, plus one call. In a policy, `reserve` is its queue.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct LeakyBucket {
    rate: Rate,
}

impl LeakyBucket {
    /// A bucket that drains at `rate`. No call may cost more than its limit.
    #[inline]
    pub const fn new(rate: Rate) -> Result<Self, Error> {
        const_try!(rate.check());
        Ok(Self { rate })
    }
}

impl Steps for LeakyBucket {
    backlog_steps!();

    #[inline]
    fn rate(&self) -> Rate {
        self.rate
    }

    #[inline]
    fn shape(&self) -> Shape<'_> {
        Shape::LeakyBucket(*self)
    }

    /// A call is admitted only with no backlog, and costs at most the limit.
    fn horizon(&self) -> u64 {
        self.rate.period
    }

    #[inline]
    fn admits(&self, state: &[u64], time: u64, cost: u64) -> bool {
        cost <= self.rate.limit && backlog::grains(self.rate, state, time) == 0
    }

    #[inline]
    fn earliest(&self, state: &[u64], time: u64, cost: u64) -> u64 {
        if cost > self.rate.limit {
            return NEVER;
        }
        self.idle_from(state, time)
    }

    #[inline]
    fn remaining(&self, state: &[u64], time: u64) -> u64 {
        if self.admits(state, time, 0) { self.rate.limit } else { 0 }
    }
}
