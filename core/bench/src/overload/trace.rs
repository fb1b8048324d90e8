//! The requests of a scenario. Every limiter meets the same ones.

use std::f64::consts::TAU;

use fastrand::Rng;

use super::scenario::Scenario;

/// Times are in nanoseconds.
#[derive(Clone, Copy)]
pub struct Request {
    pub arrival: u64,
    /// How long it takes with the service to itself.
    pub work: u64,
    pub phase: usize,
    pub key: &'static str,
    pub priority: i32,
}

/// Poisson arrivals, which do not slow down when the service does.
pub fn trace(scenario: &Scenario, seed: u64) -> Vec<Request> {
    let mut rng = Rng::with_seed(seed).fork();
    let mean = scenario.mean_ms * 1e6;
    let capacity = f64::from(scenario.workers) / mean / if scenario.is_contended { 2.0 } else { 1.0 };
    let mu = (mean / (1.0 + 39.0 * scenario.slow_share)).ln() - scenario.sigma.powi(2) / 2.0;
    let (mut requests, mut end) = (Vec::new(), 0.0);
    for (index, phase) in scenario.phases.iter().enumerate() {
        let mut now = end;
        end += phase.seconds * 1e9;
        loop {
            now += exponential(&mut rng) / (capacity * phase.load);
            if now >= end {
                break;
            }
            let normal = (2.0 * exponential(&mut rng)).sqrt() * (TAU * rng.f64()).cos();
            let factor = phase.slowdown * if rng.f64() < scenario.slow_share { 40.0 } else { 1.0 };
            let work = ((mu + scenario.sigma * normal).exp() * factor) as u64 + 1;
            requests.push(Request { arrival: now as u64, work, phase: index, key: "", priority: 0 });
        }
    }
    requests
}

fn exponential(rng: &mut Rng) -> f64 {
    -(1.0 - rng.f64()).ln()
}
