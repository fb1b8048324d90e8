//! How a limiter did, beside the best fixed limit in hindsight.

use std::fmt;

use super::limiters::{Fixed, Limiter};
use super::scenario::Scenario;
use super::service::{Latencies, deadline, play};
use super::trace::{Request, trace};

/// The fixed limits that are tried, as multiples of the workers.
const FIXED_LIMITS: [f64; 8] = [0.5, 1.0, 1.25, 1.5, 2.0, 3.0, 5.0, 10.0];

pub struct Score {
    /// Replies in time, as a percentage of the best fixed limit's.
    pub goodput: f64,
    /// The 99th percentile of latency, over that of no load.
    pub p99: f64,
    /// The percentage refused while the service could have taken everything, if it ever could.
    pub wrongly_refused: Option<f64>,
}

impl fmt::Display for Score {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let wrong = self.wrongly_refused.map_or("-".into(), |wrong| format!("{wrong:.1}"));
        write!(f, "{:.1} / {:.1} / {wrong}", self.goodput, self.p99)
    }
}

/// One trace of a scenario, and the marks that it sets.
pub struct Trial<'a> {
    pub scenario: &'a Scenario,
    pub requests: Vec<Request>,
    best: usize,
}

impl<'a> Trial<'a> {
    pub fn new(scenario: &'a Scenario, seed: u64) -> Self {
        let mut trial = Self { scenario, requests: trace(scenario, seed), best: 0 };
        for multiple in FIXED_LIMITS {
            let limit = (f64::from(scenario.workers) * multiple).ceil() as u32;
            trial.best = trial.best.max(trial.count_in_time(&trial.play(Fixed(limit))));
        }
        trial
    }

    pub fn play(&self, limiter: impl Limiter) -> Latencies {
        play(self.scenario, &self.requests, limiter)
    }

    pub fn score(&self, latencies: &Latencies) -> Score {
        let no_load = p99(self.requests.iter().map(|request| request.work));
        let is_calm = |request: &Request| self.scenario.phases[request.phase].is_calm();
        Score {
            goodput: 100.0 * self.count_in_time(latencies) as f64 / self.best as f64,
            p99: p99(latencies.iter().flatten().copied()) / no_load,
            wrongly_refused: self.percentage(latencies, is_calm, |latency| latency.is_none()),
        }
    }

    /// Of the requests that are `chosen`, if any are, the percentage whose latency `counts`.
    pub fn percentage(
        &self,
        latencies: &Latencies,
        chosen: impl Fn(&Request) -> bool,
        counts: impl Fn(Option<u64>) -> bool,
    ) -> Option<f64> {
        let chosen = self.requests.iter().zip(latencies).filter(|(request, _)| chosen(request));
        mean(chosen.map(|(_, &latency)| if counts(latency) { 100.0 } else { 0.0 }))
    }

    pub fn is_in_time(&self, latency: Option<u64>) -> bool {
        latency.is_some_and(|latency| latency <= deadline(self.scenario))
    }

    fn count_in_time(&self, latencies: &Latencies) -> usize {
        latencies.iter().filter(|&&latency| self.is_in_time(latency)).count()
    }
}

pub fn mean(values: impl Iterator<Item = f64>) -> Option<f64> {
    let (count, sum) = values.fold((0, 0.0), |(count, sum), value| (count + 1, sum + value));
    (count > 0).then(|| sum / f64::from(count))
}

fn p99(values: impl Iterator<Item = u64>) -> f64 {
    let mut values: Vec<_> = values.collect();
    let place = values.len() * 99 / 100;
    *values.select_nth_unstable(place).1 as f64
}
