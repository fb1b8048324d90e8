//! An automatic limit on work in flight, beside tower-acc's at their defaults, in a seeded simulation.

mod fairness;
mod limiters;
mod queued;
mod scenario;
mod score;
mod service;
mod trace;

use std::ops::Range;

use tickgate::{ConcurrencyLimiter, ConcurrencyOptions};
use tower_acc::{Aimd, Gradient2, Vegas};

use self::limiters::Peer;
use self::queued::Queued;
use self::scenario::Scenario;
use self::score::{Score, Trial, mean};
use crate::timing::header;

const SEED: u64 = 1;

/// The estimator was tuned on none of these. Whoever tunes it again should use others.
const HELD_OUT: Range<u64> = 6_000_000..6_001_000;

/// Two of the peer's algorithms stop at a limit of 200 by default, so smaller services get a row too.
const SMALL_SERVICE: u32 = 150;

const CONTENDERS: [&str; 4] = ["tickgate", "tower-acc 0.1.1 AIMD", "Gradient2", "Vegas"];

pub fn run() {
    println!(
        "A cell is goodput as a percentage of the best fixed limit's / p99 latency over that of no load /"
    );
    println!("the percentage refused while the service could have taken everything.\n");
    table("Scenario", &scenario::named());
    table("Shape", &scenario::shapes());
    bursts_with_a_queue();
    random();
    fairness::run();
}

fn contest(scenario: &Scenario, seed: u64) -> [Score; 4] {
    let trial = Trial::new(scenario, seed);
    let own = ConcurrencyLimiter::new(ConcurrencyOptions::auto()).expect("the defaults are valid");
    let latencies = [
        trial.play(&own),
        trial.play(Peer::<Aimd>::default()),
        trial.play(Peer::<Gradient2>::default()),
        trial.play(Peer::<Vegas>::default()),
    ];
    latencies.map(|latencies| trial.score(&latencies))
}

fn contenders_header(title: &str) {
    header(&[&[title], &CONTENDERS[..]].concat());
}

fn table(title: &str, scenarios: &[Scenario]) {
    contenders_header(title);
    for scenario in scenarios {
        let cells = contest(scenario, SEED).map(|score| score.to_string());
        println!("| {} | {} |", scenario.name, cells.join(" | "));
    }
    println!();
}

fn bursts_with_a_queue() {
    header(&["`bursts`, with a queue of", "tickgate"]);
    let scenario = scenario::bursts();
    let trial = Trial::new(&scenario, SEED);
    for queue in [50, 100, 200, 400, 1000] {
        let pool = Queued::new(ConcurrencyOptions::auto().queue(queue), service::deadline(&scenario));
        println!("| {queue} | {} |", trial.score(&trial.play(pool)));
    }
    println!();
}

fn random() {
    let play = |index| {
        let scenario = scenario::random(index);
        (scenario.workers, contest(&scenario, index))
    };
    let results: Vec<_> = HELD_OUT.map(play).collect();
    let row = |name: &str, most_workers, figure: fn(&[&Score]) -> Option<f64>| {
        let cells = [0, 1, 2, 3].map(|contender| {
            let chosen = results.iter().filter(|(workers, _)| *workers <= most_workers);
            let scores: Vec<_> = chosen.map(|(_, scores)| &scores[contender]).collect();
            figure(&scores).map_or("-".into(), |figure| format!("{figure:.1}"))
        });
        println!("| {name} | {} |", cells.join(" | "));
    };
    let mean_goodput = |scores: &[&Score]| mean(scores.iter().map(|score| score.goodput));
    contenders_header(&format!("{} random scenarios", results.len()));
    row("Mean goodput", u32::MAX, mean_goodput);
    row(&format!("Mean goodput, up to {SMALL_SERVICE} workers"), SMALL_SERVICE, mean_goodput);
    row("Least goodput", u32::MAX, |scores| scores.iter().map(|score| score.goodput).reduce(f64::min));
    row("Percentage of scenarios under 85", u32::MAX, |scores| {
        mean(scores.iter().map(|score| if score.goodput < 85.0 { 100.0 } else { 0.0 }))
    });
    row("Mean p99", u32::MAX, |scores| mean(scores.iter().map(|score| score.p99)));
    row("Mean wrongly refused", u32::MAX, |scores| {
        mean(scores.iter().filter_map(|score| score.wrongly_refused))
    });
    println!();
}
