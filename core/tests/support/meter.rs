//! One rule as docs/semantics.md words it, with every count in the open.

use std::collections::BTreeMap;

use tickgate::Algorithm;

use crate::support::Spec;

#[derive(Clone, Debug)]
pub struct Meter {
    pub spec: Spec,
    /// A bucket's missing tokens times the period, as of `updated`.
    owed: u64,
    updated: u64,
    /// Counts by window start, slice, window number or timestamp.
    counts: BTreeMap<u64, u64>,
    /// A fixed window lasts at least until then.
    pub locked_until: u64,
}

impl Meter {
    pub fn new(spec: &Spec) -> Self {
        Self { spec: spec.clone(), owed: 0, updated: 0, counts: BTreeMap::new(), locked_until: 0 }
    }

    /// The same charges under a twin, as of `time`.
    pub fn under(&self, twin: &Spec, time: u64) -> Self {
        Self { spec: twin.clone(), owed: self.owed(time), updated: time, ..self.clone() }
    }

    /// What counts, rounded up.
    pub fn used(&self, time: u64) -> u64 {
        let period = self.spec.period;
        match self.spec.algorithm {
            _ if self.spec.is_bucket() => self.owed(time).div_ceil(period),
            Algorithm::SlidingCounter => {
                let current = self.current(time);
                current + ((self.counted(time) - current) * (period - time % period)).div_ceil(period)
            }
            _ => self.counted(time),
        }
    }

    /// The first time, from `from` on, at which nothing counts.
    pub fn idle_at(&self, from: u64) -> u64 {
        (from..).find(|&time| self.used(time) == 0).unwrap()
    }

    pub fn owed(&self, time: u64) -> u64 {
        self.owed.saturating_sub((time - self.updated) * self.spec.limit)
    }

    /// The count that a charge at `time` belongs to.
    fn place(&self, time: u64) -> u64 {
        let Spec { period, slices, aligned, .. } = self.spec;
        match self.spec.algorithm {
            Algorithm::FixedWindow => self
                .counts
                .keys()
                .copied()
                .find(|&start| start <= time && self.still_counts(start, time))
                .unwrap_or(if aligned { time / period * period } else { time }),
            Algorithm::SlidingWindow => time * slices / period,
            Algorithm::SlidingCounter => time / period,
            _ => time,
        }
    }

    fn still_counts(&self, place: u64, time: u64) -> bool {
        match self.spec.algorithm {
            Algorithm::SlidingWindow => {
                self.place(time) < place + self.spec.slices + u64::from(self.spec.strict)
            }
            Algorithm::SlidingCounter => self.place(time) < place + 2,
            _ => time < place + self.spec.period || time < self.locked_until,
        }
    }

    fn counted(&self, time: u64) -> u64 {
        self.counts.iter().filter(|&(&place, _)| self.still_counts(place, time)).map(|(_, count)| count).sum()
    }

    fn current(&self, time: u64) -> u64 {
        self.counts.get(&self.place(time)).copied().unwrap_or(0)
    }

    pub fn admits(&self, time: u64, cost: u64) -> bool {
        let Spec { limit, period, burst, ref caps, .. } = self.spec;
        let current = self.current(time);
        match self.spec.algorithm {
            Algorithm::TokenBucket => self.owed(time) + cost * period <= burst * period,
            Algorithm::LeakyBucket => self.owed(time) == 0 && cost <= limit,
            Algorithm::SlidingCounter => {
                (self.counted(time) - current) * (period - time % period) + (current + cost) * period
                    <= limit * period
            }
            Algorithm::SlidingWindow if !caps.is_empty() => {
                self.counted(time) + cost <= limit
                    && current + cost <= caps[self.place(time) as usize % caps.len()]
            }
            _ => self.counted(time) + cost <= limit && (cost == 0 || time >= self.locked_until),
        }
    }

    /// Charges `cost`. A lockout starts if that uses up `limit`.
    pub fn charge(&mut self, time: u64, cost: u64, limit: u64) {
        let before = self.counted(time);
        self.inherit(time, cost);
        if let Some(lockout) = self.spec.lockout
            && (before + 1..=self.counted(time)).contains(&limit)
        {
            self.locked_until = self.locked_until.max(time + lockout);
        }
        self.merge_oldest(time);
    }

    /// A charge that starts no lockout.
    pub fn inherit(&mut self, time: u64, cost: u64) {
        if cost == 0 || self.spec.limit == 0 {
            return;
        }
        if self.spec.is_bucket() {
            (self.owed, self.updated) = (self.owed(time) + cost * self.spec.period, time);
            return;
        }
        let place = self.place(time);
        self.expire(time);
        *self.counts.entry(place).or_default() += cost;
    }

    /// Leaves a log no more entries than its limit.
    pub fn merge_oldest(&mut self, time: u64) {
        self.expire(time);
        while self.spec.algorithm == Algorithm::SlidingLog && self.counts.len() as u64 > self.spec.limit {
            let (_, oldest) = self.counts.pop_first().unwrap();
            *self.counts.first_entry().unwrap().get_mut() += oldest;
        }
    }

    fn expire(&mut self, time: u64) {
        let before = self.clone();
        self.counts.retain(|&place, _| before.still_counts(place, time));
    }

    /// Leaves a bucket owing at most `most`, which is in units times the period.
    pub fn forgive(&mut self, time: u64, most: u64) {
        (self.owed, self.updated) = (self.owed(time).min(most), time);
    }

    /// Gives `cost` back. A lockout ends if that leaves less than `limit`.
    pub fn refund(&mut self, time: u64, cost: u64, charged_at: u64, limit: u64) {
        (self.owed, self.updated) = (self.owed(time).saturating_sub(cost * self.spec.period), time);
        let place = self.place(charged_at.min(time));
        if cost > 0 && self.counts.contains_key(&place) && self.still_counts(place, time) {
            self.counts.entry(place).and_modify(|count| *count = count.saturating_sub(cost));
            self.counts.retain(|_, count| *count > 0);
            if self.counted(time) < limit {
                self.locked_until = 0;
            }
        }
    }
}
