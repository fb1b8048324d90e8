//! The limiter against a model that follows docs/semantics.md word for word: it keeps every key
//! for ever, and finds each time by trying one nanosecond after another.

mod support;

use std::collections::{BTreeMap, HashMap};

use fastrand::Rng;
use support::{Answer, Call, Op, Spec, calls, keyed, text};
use tickgate::{Algorithm, Reason};

/// No wait in these tests is longer, unless it is for ever.
const HORIZON: u64 = 4_000;

#[derive(Clone)]
struct Meter {
    spec: Spec,
    /// A bucket's missing tokens times the period, as of `updated`.
    owed: u64,
    updated: u64,
    /// Counts by window start, slice, window number or timestamp.
    counts: BTreeMap<u64, u64>,
    /// A fixed window lasts at least until then.
    locked_until: u64,
}

impl Meter {
    fn is_bucket(&self) -> bool {
        matches!(self.spec.algorithm, Algorithm::TokenBucket | Algorithm::LeakyBucket)
    }

    fn owed(&self, time: u64) -> u64 {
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

    fn used(&self, time: u64) -> u64 {
        self.counts.iter().filter(|&(&place, _)| self.still_counts(place, time)).map(|(_, count)| count).sum()
    }

    fn admits(&self, time: u64, cost: u64) -> bool {
        let Spec { limit, period, burst, ref caps, .. } = self.spec;
        let current = self.counts.get(&self.place(time)).copied().unwrap_or(0);
        match self.spec.algorithm {
            Algorithm::TokenBucket => self.owed(time) + cost * period <= burst * period,
            Algorithm::LeakyBucket => self.owed(time) == 0 && cost <= limit,
            Algorithm::SlidingCounter => {
                (self.used(time) - current) * (period - time % period) + (current + cost) * period
                    <= limit * period
            }
            Algorithm::SlidingWindow if !caps.is_empty() => {
                self.used(time) + cost <= limit
                    && current + cost <= caps[self.place(time) as usize % caps.len()]
            }
            _ => self.used(time) + cost <= limit,
        }
    }

    fn charge(&mut self, time: u64, cost: u64) {
        if cost == 0 || self.spec.limit == 0 {
            return;
        }
        if self.is_bucket() {
            (self.owed, self.updated) = (self.owed(time) + cost * self.spec.period, time);
            return;
        }
        let before = self.clone();
        self.counts.retain(|&place, _| before.still_counts(place, time));
        *self.counts.entry(before.place(time)).or_default() += cost;
        if let Some(lockout) = self.spec.lockout
            && before.used(time) < self.spec.limit
            && self.used(time) >= self.spec.limit
        {
            self.locked_until = time + lockout;
        }
        if self.spec.algorithm == Algorithm::SlidingLog && self.counts.len() as u64 > self.spec.limit {
            let (_, oldest) = self.counts.pop_first().unwrap();
            *self.counts.first_entry().unwrap().get_mut() += oldest;
        }
    }

    fn refund(&mut self, time: u64, cost: u64, charged_at: u64) {
        (self.owed, self.updated) = (self.owed(time).saturating_sub(cost * self.spec.period), time);
        let place = self.place(charged_at.min(time));
        if self.still_counts(place, time) {
            self.counts.entry(place).and_modify(|count| *count = count.saturating_sub(cost));
            self.counts.retain(|_, count| *count > 0);
            if self.used(time) < self.spec.limit {
                self.locked_until = 0;
            }
        }
    }
}

#[derive(Clone)]
struct Key {
    closed_until: u64,
    meters: Vec<Meter>,
}

fn first(from: u64, holds: impl Fn(u64) -> bool) -> Option<u64> {
    (from..from + HORIZON).find(|&time| holds(time))
}

#[derive(Debug, PartialEq)]
struct Outcome {
    reason: Option<Reason>,
    at: Option<u64>,
    wait: Option<u64>,
    remaining: Vec<u64>,
    reset_after: u64,
    rule: usize,
}

impl Key {
    fn decide(&mut self, call: Call, time: u64, max_wait: u64, charge: bool) -> Outcome {
        let from = self.closed_until.max(time);
        let at = first(from, |at| self.meters.iter().all(|meter| meter.admits(at, call.cost)));
        let alone = |meter: &Meter| first(from, |at| meter.admits(at, call.cost)).unwrap_or(u64::MAX);
        let waits: Vec<_> = self.meters.iter().map(alone).collect();
        let booked = at.filter(|&at| at <= time + max_wait);
        if let Some(at) = booked.filter(|_| charge) {
            self.meters.iter_mut().for_each(|meter| meter.charge(at, call.cost));
            self.closed_until = at;
        }
        let closed = self.closed_until > time;
        let largest = |meter: &Meter| (0..20).rfind(|&cost| !closed && meter.admits(time, cost)).unwrap_or(0);
        let remaining: Vec<_> = self.meters.iter().map(largest).collect();
        let is_idle = |at| self.meters.iter().all(|meter| meter.owed(at) == 0 && meter.used(at) == 0);
        let idle_at = first(self.closed_until.max(time), is_idle).unwrap();
        let longest = *waits.iter().max().unwrap();
        let rule = if booked.is_none() && longest > from {
            waits.iter().position(|&wait| wait == longest)
        } else {
            remaining.iter().position(|left| Some(left) == remaining.iter().min())
        };
        let (reason, wait) = match (booked, at) {
            (Some(at), _) => (None, Some(if at > time { at - call.now } else { 0 })),
            (None, Some(at)) => {
                (Some(if closed { Reason::Closed } else { Reason::Limit }), Some(at - max_wait - call.now))
            }
            (None, None) => (Some(Reason::Never), None),
        };
        let reset_after = if idle_at > time { idle_at - call.now } else { 0 };
        Outcome { reason, at: booked, wait, remaining, reset_after, rule: rule.unwrap() }
    }
}

#[test]
fn every_field_of_every_decision_matches_the_model() {
    for seed in 0..400 {
        let mut rng = Rng::with_seed(seed);
        let specs = Spec::several(&mut rng, 30);
        let meter = |spec: &Spec| Meter {
            spec: spec.clone(),
            owed: 0,
            updated: 0,
            counts: BTreeMap::new(),
            locked_until: 0,
        };
        let new = Key { closed_until: 0, meters: specs.iter().map(meter).collect() };
        let (mut limiter, mut keys, mut latest) = (keyed(&text(&specs)), HashMap::new(), 0);
        for call in calls(&mut rng, 0, 20, 2).take(150) {
            let time = call.now.max(latest);
            latest = if let Op::Peek = call.op { latest } else { time };
            let key = keys.entry(call.key).or_insert_with(|| new.clone());
            let key_time = key.closed_until.max(time);
            let context = || format!("seed {seed}, {}: {call:?}", text(&specs));
            match (call.on(&mut limiter), call.op) {
                (Answer::Verdict(allowed), _) => {
                    assert_eq!(allowed, key.decide(call, time, 0, true).reason.is_none(), "{}", context());
                }
                (Answer::Decision(got), op) => {
                    let expected = match op {
                        Op::Reserve { max_wait } => key.decide(call, time, max_wait, true),
                        _ => key.decide(call, time, 0, false),
                    };
                    assert_eq!(Some(&got.remaining), expected.remaining.iter().min(), "{}", context());
                    let got = Outcome {
                        reason: got.reason,
                        at: got.at.map(|at| at.as_nanos()),
                        wait: if got.allowed { Some(got.delay_ns) } else { got.retry_after_ns },
                        remaining: got.rules().iter().map(|rule| rule.remaining).collect(),
                        reset_after: got.reset_after_ns,
                        rule: got.rule,
                    };
                    assert_eq!(got, expected, "{}", context());
                }
                (_, Op::Charge) => key.meters.iter_mut().for_each(|meter| meter.charge(key_time, call.cost)),
                (_, Op::Refund { charged_at }) => {
                    key.meters.iter_mut().for_each(|meter| meter.refund(key_time, call.cost, charged_at));
                }
                (_, Op::Block { duration }) => key.closed_until = key.closed_until.max(time + duration),
                _ => *key = new.clone(),
            }
        }
    }
}
