//! What plans and a change of policy cost, beside a limiter that has one policy.

use std::hint::black_box;
use std::time::{Duration, Instant};

use tickgate::{KeyedLimiter, Policy, SyncKeyedLimiter, TableOptions, Timestamp};

use crate::setup::{FakeClock, address_key};
use crate::timing::{header, race};

const CALLS: usize = 500_000;
const RUNS: usize = 3;

pub fn run() {
    header(&["`SyncKeyedLimiter`, ns a call", "Rule", "Keys", "One policy", "3 plans", "10,000 plans"]);
    for (name, rule, keys, count) in [
        ("Token bucket", "/s", 10_000, "10,000"),
        ("Token bucket", "/s", 100_000, "100,000"),
        ("Calendar", "/month fixed_window calendar", 10_000, "10,000"),
    ] {
        let allow = plans(rule, keys, |limiter, key| limiter.allow(key, 1) == Ok(true));
        let check =
            plans(rule, keys, |limiter, key| black_box(&limiter.check(key, 1)).as_ref().unwrap().allowed);
        for (call, [plain, others @ ..]) in [("allow", allow), ("check", check)] {
            let [few, many] = others.map(|time| format!("{time:.1} ({:.2}x)", time / plain));
            println!("| `{call}` | {name} | {count} | {plain:.1} | {few} | {many} |");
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
        // Each call's best time. Work falls on the same call in every run, and the scheduler's pauses do not.
        let mut times = vec![Duration::MAX; 1 + keys.len()];
        let [bytes, ..] = [(); RUNS].map(|()| change(policy, &keys, &mut times));
        let [set, longest] =
            [&times[0], times[1..].iter().max().unwrap()].map(|time| time.as_secs_f64() * 1e3);
        let mean = times[1..].iter().sum::<Duration>().as_secs_f64() * 1e9 / keys.len() as f64;
        println!("| To `{policy}` | {set:.3} ms | {longest:.2} ms | {mean:.0} | {bytes:.0} |");
    }
}

/// Each key keeps to one plan, and every call is admitted.
fn plans(
    rule: &str,
    keys: usize,
    call: impl Fn(&SyncKeyedLimiter<FakeClock>, &str) -> bool + Copy,
) -> [f64; 3] {
    let mut rng = fastrand::Rng::with_seed(1);
    let picks = (0..CALLS).map(|_| rng.usize(..keys));
    let traffic: Vec<_> = picks.map(|nth| (nth, address_key(nth))).collect();
    let work = |plans: usize| {
        let policy = |nth| format!("{}{rule}", 1_000_000_000 + nth).parse().unwrap();
        let base =
            SyncKeyedLimiter::with_clock(policy(0), TableOptions::new(), FakeClock::default()).unwrap();
        let plan = |nth| base.with_policy(policy(1 + nth)).unwrap();
        let handles = if plans == 1 { vec![base] } else { (0..plans).map(plan).collect() };
        let calls: Vec<_> = traffic.iter().map(|(nth, key)| (nth % plans, key)).collect();
        move |_| calls.iter().filter(|&&(plan, key)| call(&handles[plan], key)).count()
    };
    race(CALLS, true, [&mut work(1), &mut work(3), &mut work(10_000)])
}

/// Lowers `best` to the times of `set_policy` and of the call that carries each key. Returns the bytes a key.
fn change(policy: &str, keys: &[String], best: &mut [Duration]) -> f64 {
    let mut kept = None;
    let heap = allocation_counter::measure(|| {
        let old: Policy = "20/day".parse().unwrap();
        let limiter = kept.insert(KeyedLimiter::new(old, TableOptions::new().seed(1)).unwrap());
        assert!(keys.iter().all(|key| limiter.allow(key, 20, Timestamp::ZERO) == Ok(true)));
        let (policy, start) = (policy.parse().unwrap(), Instant::now());
        limiter.set_policy(policy).unwrap();
        best[0] = best[0].min(start.elapsed());
        for (key, best) in keys.iter().zip(&mut best[1..]) {
            let start = Instant::now();
            let remaining = limiter.check(key, 1, Timestamp::ZERO).unwrap().remaining;
            *best = start.elapsed().min(*best);
            assert_eq!(remaining, 29);
        }
    });
    heap.bytes_current as f64 / keys.len() as f64
}
