//! What a table costs in memory, and the longest call while it grows.

use std::time::{Duration, Instant};

use tickgate::{KeyedLimiter, TableOptions, Timestamp};

use crate::setup::{DENY, address_key};
use crate::timing::header;

/// Spread so that no library is caught only just before it grows, or only just after.
const SIZES: [usize; 7] = [10_000, 22_000, 46_000, 100_000, 220_000, 460_000, 1_000_000];
const GROWTH_RUNS: usize = 3;

type Add = Box<dyn FnMut(&String) -> bool>;

fn governor() -> Add {
    let limiter = DENY.governor_keyed();
    Box::new(move |key| limiter.check_key(key).is_ok())
}

fn plain() -> Add {
    let mut limiter = KeyedLimiter::new(DENY.policy(), TableOptions::new()).unwrap();
    Box::new(move |key| limiter.allow(key, 1, Timestamp::ZERO) == Ok(true))
}

fn sync() -> Add {
    let limiter = DENY.sync_keyed();
    Box::new(move |key| limiter.allow(key, 1) == Ok(true))
}

fn bytes_a_key(new: fn() -> Add, keys: &[String]) -> f64 {
    let mut kept = None;
    let heap = allocation_counter::measure(|| assert!(keys.iter().all(kept.insert(new()))));
    heap.bytes_current as f64 / keys.len() as f64
}

fn longest_call(new: fn() -> Add, keys: &[String]) -> Duration {
    let mut add = new();
    let time = |key| {
        let start = Instant::now();
        assert!(add(key));
        start.elapsed()
    };
    keys.iter().map(time).max().unwrap()
}

pub fn run() {
    let keys: Vec<_> = (0..1_000_000).map(address_key).collect();
    header(&["IPv4 text keys", "Bytes a key, mean", "Least to most", "Longest call while growing"]);
    for (name, new) in
        [("governor", governor as fn() -> Add), ("`KeyedLimiter`", plain), ("`SyncKeyedLimiter`", sync)]
    {
        let mut bytes = SIZES.map(|size| bytes_a_key(new, &keys[..size]));
        bytes.sort_by(f64::total_cmp);
        let (mean, [least, .., most]) = (bytes.iter().sum::<f64>() / SIZES.len() as f64, bytes);
        // The best run, because the worst call of any one may be the scheduler's doing.
        let pause = (0..GROWTH_RUNS).map(|_| longest_call(new, &keys)).min().unwrap();
        println!("| {name} | {mean:.1} | {least:.1} to {most:.1} | {:.2} ms |", pause.as_secs_f64() * 1e3);
    }
}
