//! Carrying at the bounds of every value. Overflow checks are on, so a wrapped sum panics.

mod support;

use std::time::Duration;

use fastrand::Rng;
use support::{Answer, CENTURY, Call, LAST, Op, SECOND, at};
use tickgate::{KeyedLimiter, Limiter, MAX_AMOUNT, Policy, TableOptions};

fn extreme_policy(rng: &mut Rng, periods: [u64; 2]) -> Policy {
    loop {
        let rule = |_| {
            let [limit, other] = [(); 2].map(|()| rng.choice([0, 1, 1, 40, MAX_AMOUNT, MAX_AMOUNT]).unwrap());
            let period = rng.choice(periods).unwrap();
            match rng.u8(..12) {
                0 | 1 => format!("{limit}/{period}ns"),
                2 => format!("{limit}/{period}ns burst={other}"),
                3 => format!("{limit}/{period}ns leaky_bucket"),
                4 => format!("{limit}/{period}ns fixed_window"),
                5 => format!("{limit}/{period}ns fixed_window aligned lockout={CENTURY}ns"),
                6 => format!("{limit}/year fixed_window calendar offset=-14:00 lockout=1ns"),
                7 => format!("{limit}/{period}ns sliding_window slices={} strict", period.min(1_000)),
                8 => format!("{limit}/{period}ns sliding_window slices=2 caps={other}:1"),
                9 => format!("{limit}/{period}ns sliding_window slices=1 caps={other}"),
                10 => format!("{limit}/{period}ns sliding_log"),
                _ => format!("{limit}/{period}ns sliding_counter"),
            }
        };
        let rules: Vec<_> = (0..3).map(rule).collect();
        if let Ok(policy) = rules[..rng.usize(1..=3)].join("; ").parse() {
            return policy;
        }
    }
}

#[test]
fn the_largest_values_neither_panic_nor_hang_nor_spoil_a_snapshot() {
    let (mut admitted, mut delayed, mut at_the_end) = (0, 0, 0);
    for seed in 0..1_000 {
        let mut rng = Rng::with_seed(seed);
        let periods = [(); 2].map(|()| rng.choice([1, 2, SECOND, CENTURY - 1, CENTURY]).unwrap());
        let policies = [(); 3].map(|()| extreme_policy(&mut rng, periods));
        let mut table = KeyedLimiter::new(policies[0].clone(), TableOptions::new()).unwrap();
        let mut single = Limiter::new(policies[0].clone());
        let mut now = rng.choice([0, 0, LAST - 2 * CENTURY, LAST - CENTURY, LAST - 5]).unwrap();
        for _ in 0..40 {
            let span = rng.choice([0, 1, SECOND, CENTURY]).unwrap();
            now = LAST.min(now + if rng.u8(..8) == 0 { span } else { 0 });
            let op = match rng.u8(..12) {
                0..=1 => Op::Peek,
                2..=6 => Op::Reserve { max_wait: span },
                7..=9 => Op::Charge,
                10 => Op::Refund { charged_at: rng.choice([0, now, LAST]).unwrap() },
                _ => Op::Block { duration: span },
            };
            let call = Call { op, key: 0, cost: rng.choice([0, 1, 1, MAX_AMOUNT]).unwrap(), now };
            let policy = rng.choice(&policies).unwrap();
            table.set_policy(policy.clone()).unwrap();
            single.set_policy(policy.clone(), at(now)).unwrap();
            for answer in [call.on(&mut table), call.on_one(&mut single)] {
                if let Answer::Decision(decision) = answer {
                    admitted += u32::from(decision.allowed && call.cost == MAX_AMOUNT);
                    delayed += u32::from(decision.retry_after_ns > Some(CENTURY));
                    at_the_end += u32::from(now == LAST);
                }
            }
            table.status(0, at(now));
            for snapshot in [table.snapshot(), single.snapshot()] {
                let (mut table, mut single) =
                    (table.clone(), Limiter::new(rng.choice(&policies).unwrap().clone()));
                let (elapsed, now) = (Duration::from_nanos(span), rng.choice([0, LAST]).unwrap());
                let opened = match rng.bool() {
                    true => table.restore_carrying(&snapshot).and(single.restore_carrying(&snapshot)),
                    false => (table.resume_carrying(&snapshot, elapsed, at(now)))
                        .and(single.resume_carrying(&snapshot, elapsed, at(now))),
                };
                assert_eq!(opened, Ok(()), "seed {seed}");
                Call { now, ..call }.on(&mut table);
                Call { now, ..call }.on_one(&mut single);
            }
        }
    }
    assert!(admitted.min(delayed).min(at_the_end) > 200, "{admitted}, {delayed}, {at_the_end}");
}
