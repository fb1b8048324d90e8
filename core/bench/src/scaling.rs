//! The cost of `check` under each algorithm, as its state grows ten times.

use std::hint::black_box;

use tickgate::{Limiter, Policy, Timestamp};

use crate::timing::{header, race, repeat};

const CALLS: usize = 200_000;
const PERIOD_NS: u64 = 1_000_000_000;

/// Calls that keep `size` slices or entries in use: at the rate if `admit`, else on a full limit.
fn work(algorithm: &str, size: u64, admit: bool) -> impl FnMut(usize) -> usize {
    let slices = if algorithm == "sliding_window" { format!("slices={size}") } else { String::new() };
    let policy: Policy = format!("{size}/s {algorithm} {slices}").parse().unwrap();
    let (mut limiter, mut now) = (Limiter::new(policy), 0);
    // A little slower than the rate, which the sliding counter's estimate needs.
    let gap = PERIOD_NS / size * 21 / 20;
    let at = |now| Timestamp::from_nanos(now).unwrap();
    for _ in 0..size {
        now += gap;
        limiter.charge(1, at(now)).unwrap();
    }
    if !admit {
        limiter.charge(size, at(now)).unwrap();
    }
    move |calls| {
        repeat(calls, || {
            now += if admit { gap } else { 0 };
            black_box(limiter.check(1, at(now)).unwrap()).allowed
        })
    }
}

pub fn run() {
    header(&[
        "`Limiter::check`, ns",
        "Limit and slices",
        "Admit",
        "Admit, 10 times the size",
        "Deny",
        "Deny, 10 times the size",
    ]);
    for algorithm in tickgate::Algorithm::ALL.iter().map(|algorithm| algorithm.as_str()) {
        let size = if algorithm == "sliding_log" { 10_000 } else { 100 };
        print!("| `{algorithm}` | {size} |");
        for admit in [true, false] {
            let [small, large] = race(
                CALLS,
                admit,
                [&mut work(algorithm, size, admit), &mut work(algorithm, 10 * size, admit)],
            );
            print!(" {small:.1} | {large:.1} |");
        }
        println!();
    }
}
