//! What plans and a change of policy cost, beside a limiter that has one policy.

use std::hint::black_box;
use std::time::{Duration, Instant};

use tickgate::{KeyedLimiter, Policy, SyncKeyedLimiter, TableOptions, Timestamp};

use crate::setup::{ADMIT, FakeClock, address_key};
use crate::timing::{header, race};

const CALLS: usize = 500_000;
const RUNS: usize = 3;

pub fn run() {
    header(&["`SyncKeyedLimiter`, ns a call", "Keys", "One policy", "3 plans", "10,000 plans"]);
    for (keys, count) in [(10_000, "10,000"), (100_000, "100,000")] {
        let allow = plans(keys, |limiter, key| limiter.allow(key, 1) == Ok(true));
        let check = plans(keys, |limiter, key| black_box(&limiter.check(key, 1)).as_ref().unwrap().allowed);
        for (call, [plain, others @ ..]) in [("allow", allow), ("check", check)] {
            let [few, many] = others.map(|time| format!("{time:.1} ({:.2}x)", time / plain));
            println!("| `{call}` | {count} | {plain:.1} | {few} | {many} |");
        }
    }
    println!();
    let keys: Vec<_> = (0..1_000_000).map(address_key).collect();
    header(&[
        "From `20/day`, with 1,000,000 keys",
        "`set_policy`",
        "Longest call",
        "Mean call, ns",
        "Bytes a key after",
    ]);
    for policy in ["50/day", "50/day sliding_window"] {
        let runs = [(); RUNS].map(|()| change(policy, &keys));
        // The best run, because the worst call of any one may be the scheduler's doing.
        let best = |nth: usize| runs.iter().map(|(times, _)| times[nth]).min().unwrap().as_secs_f64();
        let (set, longest, mean, bytes) = (best(0) * 1e3, best(1) * 1e3, best(2) * 1e9, runs[0].1);
        println!("| To `{policy}` | {set:.3} ms | {longest:.2} ms | {mean:.0} | {bytes:.0} |");
    }
}

/// Each key keeps to one plan, and every call is admitted.
fn plans(keys: usize, call: impl Fn(&SyncKeyedLimiter<FakeClock>, &str) -> bool + Copy) -> [f64; 3] {
    let mut rng = fastrand::Rng::with_seed(1);
    let picks = (0..CALLS).map(|_| rng.usize(..keys));
    let traffic: Vec<_> = picks.map(|nth| (nth, address_key(nth))).collect();
    let work = |plans: usize| {
        let base = ADMIT.sync_keyed();
        let plan = |nth| base.with_policy(format!("{}/s burst=1000M", 1_001 + nth).parse().unwrap()).unwrap();
        let handles = if plans == 1 { vec![base] } else { (0..plans).map(plan).collect() };
        let calls: Vec<_> = traffic.iter().map(|(nth, key)| (nth % plans, key)).collect();
        move |_| calls.iter().filter(|&&(plan, key)| call(&handles[plan], key)).count()
    };
    race(CALLS, true, [&mut work(1), &mut work(3), &mut work(10_000)])
}

/// The time of `set_policy`, the longest and the mean of the calls that carry each key, and the memory then.
fn change(policy: &str, keys: &[String]) -> ([Duration; 3], f64) {
    let (mut times, mut kept) = ([Duration::ZERO; 3], None);
    let heap = allocation_counter::measure(|| {
        let old: Policy = "20/day".parse().unwrap();
        let limiter = kept.insert(KeyedLimiter::new(old, TableOptions::new()).unwrap());
        assert!(keys.iter().all(|key| limiter.allow(key, 20, Timestamp::ZERO) == Ok(true)));
        let (policy, start) = (policy.parse().unwrap(), Instant::now());
        limiter.set_policy(policy).unwrap();
        times[0] = start.elapsed();
        for key in keys {
            let start = Instant::now();
            let remaining = limiter.check(key, 1, Timestamp::ZERO).unwrap().remaining;
            let time = start.elapsed();
            assert_eq!(remaining, 29);
            (times[1], times[2]) = (times[1].max(time), times[2] + time);
        }
        times[2] /= keys.len() as u32;
    });
    (times, heap.bytes_current as f64 / keys.len() as f64)
}
