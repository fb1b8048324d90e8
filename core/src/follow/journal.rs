//! A limiter's `follow`: what to charge a key, and how long to block it, after one response.

use alloc::collections::VecDeque;

use super::{Costs, nanos, seconds};
use crate::amounts::Amounts;
use crate::bounds::MAX_RULES;
use crate::http::reading::{Figures, Reading};
use crate::time::NANOS_PER_SECOND;
use crate::{Algorithm, Decision, Key, Policy, Rule, Timestamp};

const YEAR_2001: u64 = 1_000_000_000 * NANOS_PER_SECOND;

/// How many admissions are remembered, over all keys.
const KEPT: usize = 1_024;

/// The block after a refusal that gives no time.
const PLAIN_REFUSAL: u64 = NANOS_PER_SECOND;

/// A rule is another limit than the server's if it allows this many times as much, and lasts
/// [`MUCH_LONGER`] times as long. A policy that is merely wrong is nearer.
const MUCH_MORE: u64 = 4;
const MUCH_LONGER: u64 = 10;

/// Where the server names no limit, the period alone must tell.
const FAR_LONGER: u64 = 100;

#[derive(Debug)]
struct Entry {
    key: Key,
    at: Timestamp,
    costs: Costs,
    is_followed: bool,
}

/// What to do to a key: first the charge, and then the block.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Correction {
    /// All zeros if there is none.
    pub charge: Amounts,
    /// In nanoseconds.
    pub block: u64,
}

/// The Unix time by which to read a response's dates: the limiter's own, unless that has another origin.
pub fn wall_time(peeked: &Decision, system: u64) -> u64 {
    if peeked.now >= YEAR_2001 { peeked.now } else { system }
}

/// How long ago the answered call was charged, or 0 if that is not known.
pub fn latency(peeked: &Decision, charged_at: Option<Timestamp>) -> u64 {
    charged_at.map_or(0, |at| peeked.now.saturating_sub(at.0))
}

/// The latest calls that `acquire` has admitted. A key's own state does not say which came after a
/// response's.
#[derive(Debug, Default)]
pub struct Journal {
    admitted: VecDeque<Entry>,
    /// The latest charges that it has asked for, and how many there have been.
    charges: VecDeque<(Key, Amounts)>,
    charge_count: u64,
}

impl Journal {
    /// Remembers an admission.
    pub fn note(&mut self, key: Key, at: Timestamp, costs: Costs) {
        if self.admitted.len() == KEPT {
            self.admitted.pop_front();
        }
        self.admitted.push_back(Entry { key, at, costs, is_followed: false });
    }

    /// How many admissions it remembers.
    pub fn size(&self) -> usize {
        self.admitted.len()
    }

    /// Read it just before the peek. A store answers later, and other responses may be followed meanwhile.
    pub fn mark(&self) -> u64 {
        self.charge_count
    }

    /// `peeked` is the key's state at `mark`, and `charged_at` the time of the call that has been answered.
    pub fn correct(
        &mut self,
        policy: &Policy,
        key: Key,
        (peeked, mark): (&Decision, u64),
        reading: &Reading,
        charged_at: Option<Timestamp>,
    ) -> Correction {
        let at = charged_at.unwrap_or(Timestamp(peeked.now));
        let own = self
            .admitted
            .iter_mut()
            .find(|entry| (entry.key, Some(entry.at)) == (key, charged_at) && !entry.is_followed);
        let costs = own.map_or_else(Costs::default, |own| {
            own.is_followed = true;
            own.costs.clone()
        });
        let since = self.admitted.iter().filter(|entry| {
            entry.key == key && (at.0..=peeked.now).contains(&entry.at.0) && charged_at.is_some()
        });
        let is_outdated = since.clone().any(|entry| entry.is_followed && entry.at > at);
        let mut charge = Amounts { values: [0; MAX_RULES], len: policy.units().len() };
        let mut block = 0;
        for figures in reading.quotas.iter().filter(|_| !is_outdated) {
            let unanswered = since.clone().filter(|entry| !entry.is_followed);
            let in_flight: f64 = unanswered.filter_map(|entry| entry.costs.stated(figures.unit)).sum();
            let rate = refill_rate(figures);
            let refilled = rate.unwrap_or(0.0) * seconds(peeked.now.saturating_sub(at.0));
            let level = (figures.remaining as f64 + refilled).min(capacity(figures)) - in_flight;
            let shortfall = costs.weight(figures.unit).max(1.0) - level;
            if shortfall > 0.0 {
                let reset = figures.reset.map_or(0, |reset| reset.nanos);
                block = block.max(rate.map_or(reset, |rate| nanos(shortfall / rate).min(reset)));
            }
            for (unit, amount) in policy.units().zip(&mut charge.values) {
                if unit == figures.unit() {
                    *amount = surplus(policy, peeked, figures, level as u64).max(*amount);
                }
            }
        }
        self.discount(key, mark, &mut charge);
        let unexplained = if reading.is_refusal && block == 0 { PLAIN_REFUSAL } else { block };
        Correction { charge, block: reading.retry_after.unwrap_or(unexplained) }
    }

    /// Takes off `charge` what has been charged since `mark`, and remembers the rest.
    fn discount(&mut self, key: Key, mark: u64, charge: &mut Amounts) {
        let unseen = self.charges.iter().rev().take(self.charge_count.saturating_sub(mark) as usize);
        for (_, earlier) in unseen.filter(|(its, _)| *its == key) {
            *charge = charge.above(earlier);
        }
        if !charge.is_free() {
            self.charges.drain(..self.charges.len().saturating_sub(KEPT - 1));
            self.charges.push_back((key, *charge));
            self.charge_count += 1;
        }
    }
}

fn capacity(figures: &Figures) -> f64 {
    figures.limit.unwrap_or(0).max(figures.remaining) as f64
}

/// In units a second, if the server refills steadily.
fn refill_rate(figures: &Figures) -> Option<f64> {
    let used = figures.limit?.saturating_sub(figures.remaining + figures.slack);
    let reset = figures.reset?.nanos;
    (figures.is_bucket && used > 0 && reset > 0).then(|| used as f64 / seconds(reset))
}

/// How much more than `level` the key has left. A charge goes to every rule of the unit, so it is 0 if
/// one of them should not have it.
fn surplus(policy: &Policy, peeked: &Decision, figures: &Figures, level: u64) -> u64 {
    let rules = policy.rules().zip(peeked.rules()).filter(|(rule, _)| rule.unit() == figures.unit());
    let left = rules.map(|(rule, state)| if takes_charge(&rule, figures) { state.remaining } else { 0 });
    left.min().unwrap_or(0).saturating_sub(level)
}

/// A leaky bucket has no burst to cut. A day's quota must not pay for the server's limit on each second.
fn takes_charge(rule: &Rule<'_>, figures: &Figures) -> bool {
    let until_reset = figures.reset.map_or(0, |reset| reset.nanos);
    let whole = refill_rate(figures).map(|rate| nanos(capacity(figures) / rate));
    let times_longer =
        rule.rate().period / figures.window.or(whole).unwrap_or(until_reset).max(NANOS_PER_SECOND);
    let is_another = match figures.limit {
        Some(limit) => times_longer > MUCH_LONGER && rule.rate().limit > MUCH_MORE * limit,
        None => times_longer > FAR_LONGER,
    };
    rule.algorithm() != Algorithm::LeakyBucket && !is_another
}
