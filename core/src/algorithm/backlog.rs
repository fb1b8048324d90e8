//! The state of both buckets: the moment at which all that was charged has been worked off.
//!
//! One unit takes `period / limit` nanoseconds, which is rarely a whole number. So time is counted
//! here in *grains* of `1 / limit` ns: a unit is exactly `period` grains, and nothing is rounded.

use super::{Mark, read, write};
use crate::bounds::{MAX_COUNT, MAX_SPAN};
use crate::rate::Rate;
use crate::wide::{div_ceil, excess, join, mul, split};

/// The end of a backlog is a time multiplied by a limit, which takes 128 bits.
pub const WORDS: usize = 2;

/// How far past a key's time its debt may reach, in nanoseconds. It is twice the longest time to fill a
/// bucket, so that even the slowest one can go a whole burst into debt.
const MAX_DEBT: u64 = 2 * MAX_SPAN;

/// When the backlog ends, in grains from the origin.
#[inline(always)]
pub fn end(state: &[u64]) -> u128 {
    join(read(state))
}

#[inline]
pub fn set_end(state: &mut [u64], end: u128) {
    write(state, split(end));
}

/// The grains still to work off at `time`.
#[cfg_attr(not(target_has_atomic = "32"), inline(never))]
#[cfg_attr(target_has_atomic = "32", inline)]
pub fn grains(rate: Rate, state: &[u64], time: u64) -> u128 {
    excess(end(state), mul(time, rate.limit))
}

#[inline]
pub fn units(rate: Rate, state: &[u64], time: u64) -> u64 {
    div_ceil(grains(rate, state, time), rate.period).min(MAX_COUNT)
}

#[inline]
pub fn idle_at(rate: Rate, state: &[u64]) -> u64 {
    div_ceil(end(state), rate.limit)
}

/// A backlog mostly fits in one word where its end does not, and so is quicker to divide.
#[inline]
pub fn idle_from(rate: Rate, state: &[u64], time: u64) -> u64 {
    time.saturating_add(div_ceil(grains(rate, state, time), rate.limit))
}

#[cfg_attr(target_os = "none", inline(never))]
#[cfg_attr(not(target_os = "none"), inline)]
pub fn add(rate: Rate, state: &mut [u64], time: u64, cost: u64) {
    let grains = (grains(rate, state, time) + mul(cost, rate.period)).min(mul(MAX_DEBT, rate.limit));
    set_end(state, mul(time, rate.limit) + grains);
}

/// A refund may move the end into the past. That reads as no backlog, so it makes no extra quota.
#[inline]
pub fn refund(rate: Rate, state: &mut [u64], cost: u64) {
    set_end(state, end(state).saturating_sub(mul(cost, rate.period)));
}

/// The nanoseconds that `cost` takes to work off.
#[cfg(feature = "bindings")]
pub fn drain_time(rate: Rate, cost: u64) -> u64 {
    div_ceil(mul(cost, rate.period), rate.limit)
}

/// Makes a backlog under `old` the same grains under `new`, which has the same period.
///
/// They are counted at `key_time`, where a booking may have been charged. If none are left by then,
/// those at `time` are kept, only so that a status still shows them.
pub fn change_rate(old: Rate, new: Rate, state: &mut [u64], time: u64, key_time: u64) {
    if old != new {
        let opening = mul(key_time, new.limit);
        let end = match grains(old, state, key_time) {
            0 => (mul(time, new.limit) + grains(old, state, time)).min(opening),
            owed => (opening + owed).min(latest_end(new, key_time)),
        };
        set_end(state, end);
    }
}

/// Forgives what is owed at `time` above `units`, unless it is worked off by `until`.
pub fn forgive(rate: Rate, state: &mut [u64], time: u64, units: u64, until: u64) {
    let latest = (mul(time, rate.limit) + mul(units, rate.period)).max(mul(until, rate.limit));
    set_end(state, end(state).min(latest));
}

pub fn export(rate: Rate, state: &[u64], emit: &mut dyn FnMut(Mark)) {
    let until = idle_at(rate, state);
    emit(Mark { until, amount: mul(until, rate.limit).saturating_sub(end(state)) as u64 });
}

pub fn import(rate: Rate, state: &mut [u64], time: u64, mark: Mark) {
    let end = mul(mark.until, rate.limit).saturating_sub(u128::from(mark.amount));
    set_end(state, end.min(latest_end(rate, time)));
}

#[inline]
fn latest_end(rate: Rate, time: u64) -> u128 {
    mul(time, rate.limit) + mul(MAX_DEBT, rate.limit)
}

/// The steps that the two buckets share.
macro_rules! backlog_steps {
    () => {
        #[inline]
        fn words(&self) -> usize {
            backlog::WORDS
        }

        #[inline]
        fn used(&self, state: &[u64], time: u64) -> u64 {
            backlog::units(self.rate, state, time)
        }

        #[inline]
        fn idle_at(&self, state: &[u64]) -> u64 {
            backlog::idle_at(self.rate, state)
        }

        #[inline]
        fn idle_from(&self, state: &[u64], time: u64) -> u64 {
            backlog::idle_from(self.rate, state, time)
        }

        #[inline]
        fn add(&self, state: &mut [u64], time: u64, cost: u64) {
            backlog::add(self.rate, state, time, cost);
        }

        #[inline]
        fn refund(&self, state: &mut [u64], _time: u64, cost: u64, _charged_at: u64) {
            backlog::refund(self.rate, state, cost);
        }

        #[cfg(feature = "bindings")]
        fn debt(&self, cost: u64) -> u64 {
            backlog::drain_time(self.rate, cost)
        }

        fn export(&self, state: &[u64], emit: &mut dyn FnMut(super::Mark)) {
            backlog::export(self.rate, state, emit);
        }

        fn import(&self, state: &mut [u64], time: u64, mark: super::Mark) {
            backlog::import(self.rate, state, time, mark);
        }
    };
}
pub(super) use backlog_steps;
