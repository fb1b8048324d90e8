//! Who gets through at three times capacity.

use fastrand::Rng;
use tickgate::ConcurrencyOptions;

use super::SEED;
use super::queued::Queued;
use super::scenario::{Scenario, phase, usual};
use super::score::Trial;
use super::service::deadline;
use super::trace::Request;
use crate::timing::header;

const LOAD: f64 = 3.0;
const HEAVY_KEY: &str = "heavy";
const LIGHT_KEYS: [&str; 10] = ["a", "b", "c", "d", "e", "f", "g", "h", "i", "j"];

pub fn run() {
    header(&[
        "Three times capacity, % in time",
        "Queue",
        "Ten light keys, beside one with 90% of the load",
        "Goodput",
        "A high priority at half of capacity",
        "Goodput",
    ]);
    for workers in [10, 32] {
        let scenario = Scenario { workers, ..usual("fairness", &[phase(120.0, LOAD)]) };
        let (mut keyed, mut ranked) = (Trial::new(&scenario, SEED), Trial::new(&scenario, SEED));
        let mut rng = Rng::with_seed(SEED);
        for request in &mut keyed.requests {
            request.key = LIGHT_KEYS.get(usize::from(rng.u8(..100))).unwrap_or(&HEAVY_KEY);
        }
        for request in &mut ranked.requests {
            request.priority = (rng.f64() < 0.5 / LOAD).into();
        }
        let fixed = |limit| (format!("a limit of {limit}"), ConcurrencyOptions::fixed(limit));
        for (name, options) in
            [("auto".into(), ConcurrencyOptions::auto()), fixed(workers), fixed(2 * workers)]
        {
            for queue in [0, 50] {
                let light = cells(&keyed, options.queue(queue), |request| request.key != HEAVY_KEY);
                let high = cells(&ranked, options.queue(queue), |request| request.priority > 0);
                println!("| {workers} workers, {name} | {queue} | {light} | {high} |");
            }
        }
    }
}

fn cells(trial: &Trial, options: ConcurrencyOptions, is_favoured: fn(&Request) -> bool) -> String {
    let latencies = trial.play(Queued::new(options, deadline(trial.scenario)));
    let through = trial.percentage(&latencies, is_favoured, |latency| trial.is_in_time(latency));
    format!("{:.1} | {:.1}", through.expect("some are favoured"), trial.score(&latencies).goodput)
}
