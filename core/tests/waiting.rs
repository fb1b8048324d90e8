//! The line of waiters, in virtual time.

#[path = "support/scenario.rs"]
mod scenario;
mod support;
#[path = "support/waiters.rs"]
mod waiters;

use fastrand::Rng;
use support::SECOND;
use tickgate::bindings::wait::Step;
use tickgate::bindings::{Operation, can_fit};
use waiters::{MILLI, Waiters};

#[test]
fn scenarios() {
    let (mut line, mut names) = (Waiters::new("1/s", None, false), Vec::<String>::new());
    scenario::play(include_str!("scenarios/waiting.txt"), |words| {
        let number = |index: usize| words.get(index).map(|word| word.parse::<u64>().unwrap());
        let span = |index| number(index).map(|millis| millis * MILLI);
        match words[0] {
            "policy" => (line, names) = (Waiters::new(&words[1..].join(" "), None, false), Vec::new()),
            "acquire" if !can_fit(&line.plan, number(2).unwrap().into()).unwrap() => {
                return format!("{}@{}:never", words[1], line.now / MILLI);
            }
            "acquire" => {
                names.push(words[1].into());
                line.join(0, number(2).unwrap(), span(3));
            }
            "cancel" => line.cancel(1 + names.iter().position(|name| name == words[1]).unwrap() as u64),
            "charge" => line.operate(Operation::Charge, number(1).unwrap(), 0),
            "refund" => line.operate(Operation::Refund, number(1).unwrap(), 0),
            "block" => line.operate(Operation::Block, 0, span(1).unwrap()),
            "reset" => line.operate(Operation::Reset, 0, 0),
            "advance" => line.advance(span(1).unwrap()),
            "stall" => line.now += span(1).unwrap(),
            "used" => return line.used().to_string(),
            other => panic!("unknown step {other}"),
        }
        line.advance(0);
        let spell = |(ticket, end, at)| {
            let how = if end == Step::TimedOut { ":timeout" } else { "" };
            format!("{}@{}{how}", names[ticket as usize - 1], at / MILLI)
        };
        line.ended.drain(..).map(spell).collect::<Vec<_>>().join(" ")
    });
}

#[test]
fn a_store_is_asked_for_many_waiters_at_once() {
    for (is_isolated, timeout) in [(false, SECOND), (true, SECOND), (false, 0), (true, 0)] {
        let mut line = Waiters::new("1000000/s", Some(5 * MILLI), is_isolated);
        (0..500).for_each(|_| _ = line.join(0, 1, Some(timeout)));
        line.advance(SECOND);
        assert_eq!(line.went().len(), 500);
        assert!(line.round_trips.len() <= 6, "{:?}", line.round_trips);
    }
}

#[test]
fn a_slow_store_does_not_lower_the_rate() {
    let mut line = Waiters::new("2000/s leaky_bucket", Some(20 * MILLI), false);
    (0..2_000).for_each(|_| _ = line.join(0, 1, None));
    line.advance(SECOND * 115 / 100);
    assert_eq!(line.went().len(), 2_000);
    assert!(line.went().iter().all(|&(ticket, at)| at >= (ticket - 1) * MILLI / 2));
}

#[test]
fn on_a_store_a_small_cost_does_not_pass_a_large_one() {
    let mut line = Waiters::new("10/10s", Some(MILLI), false);
    [1, 1, 10, 1, 1].into_iter().for_each(|cost| _ = line.join(0, cost, None));
    line.advance(10 * SECOND);
    let seconds: Vec<_> = line.went().iter().map(|&(ticket, at)| (ticket, at / SECOND)).collect();
    assert_eq!(seconds, [(1, 0), (2, 0), (3, 2), (4, 3), (5, 4)]);
}

#[test]
fn a_stalled_group_saves_up_no_turns_and_holds_up_no_other() {
    for latency in [None, Some(MILLI)] {
        let mut line = Waiters::new("20/s leaky_bucket", latency, false);
        (0..30).for_each(|_| _ = line.join(0, 1, None));
        let thread = line.join(1, 1, None);
        line.advance(10 * MILLI);
        line.stalled = vec![0];
        line.advance(2 * SECOND);
        assert!(matches!(line.went()[..], [(1, _), (second, at)] if second == thread && at < SECOND / 2));
        line.stalled.clear();
        line.advance(2 * SECOND);
        let times: Vec<_> = line.went().iter().map(|&(_, at)| at).collect();
        // A store keeps the one turn that was booked before the stall.
        let most_at_once = if latency.is_some() { 2 } else { 1 };
        assert_eq!(times.len(), 31);
        assert!(
            times.windows(most_at_once + 1).all(|run| run[most_at_once] - run[0] > 45 * MILLI),
            "{times:?}"
        );
    }
}

#[test]
fn isolated_waiters_pass_those_that_vanish_and_lose_no_quota_to_them() {
    for latency in [None, Some(MILLI)] {
        let mut line = Waiters::new("10/s leaky_bucket; 100/day fixed_window", latency, true);
        line.stalled = vec![1];
        [0, 1, 0, 1, 1, 0].into_iter().for_each(|group| _ = line.join(group, 1, None));
        line.advance(SECOND);
        assert_eq!(line.went().iter().map(|&(ticket, _)| ticket).collect::<Vec<_>>(), [1, 3, 6]);
        assert_eq!((line.used(), line.is_empty()), (3, true));
        // They were only late.
        line.stalled.clear();
        line.advance(SECOND);
        assert_eq!((line.went().len(), line.used()), (6, 6));
    }
}

#[test]
fn whatever_happens_every_wait_ends_and_only_those_who_go_are_charged() {
    let mut timeouts = 0;
    for seed in 0..400 {
        let rng = &mut Rng::with_seed(seed);
        let (latency, is_isolated, stalls) =
            (rng.bool().then(|| rng.u64(1..20 * MILLI)), rng.bool(), rng.bool());
        let groups = if stalls { 3 } else { 1 };
        let mut line = Waiters::new("300/s burst=5; 1M/day fixed_window", latency, is_isolated);
        // An open window, which no refund closes.
        line.operate(Operation::Charge, 1, 0);
        let costs: Vec<_> = (0..80).map(|_| rng.u64(1..=5)).collect();
        let mut cancelled = Vec::new();
        for &cost in &costs {
            let timeout = rng.bool().then(|| rng.u64(..4) * rng.u64(..50 * MILLI));
            let ticket = line.join(rng.u64(..groups), cost, timeout);
            match rng.u8(..20) {
                0..4 => {
                    cancelled.push(rng.u64(ticket.saturating_sub(5)..=ticket));
                    line.cancel(*cancelled.last().unwrap());
                }
                4 => line.operate(Operation::Block, 0, 10 * MILLI),
                5 | 6 if stalls => {
                    line.stalled = vec![rng.u64(..4)];
                    line.advance(rng.u64(..SECOND));
                }
                _ => {}
            }
            line.advance(rng.u64(..10 * MILLI));
        }
        line.stalled.clear();
        line.advance(30 * SECOND);
        let has_ended = |ticket| cancelled.contains(&ticket) || line.ended.iter().any(|end| end.0 == ticket);
        assert!(line.is_empty() && (1..=80).all(has_ended), "seed {seed}");
        let went: Vec<_> = line.went().iter().map(|&(ticket, _)| ticket).collect();
        let charged: u64 = went.iter().map(|&ticket| costs[ticket as usize - 1]).sum();
        assert_eq!(line.used(), 1 + charged, "seed {seed}");
        // Isolated waiters that a store admits together wake on timers of their own.
        assert!(stalls || is_isolated && latency.is_some() || went.is_sorted(), "seed {seed}: {went:?}");
        timeouts += line.ended.len() - went.len();
    }
    assert!(timeouts > 1_000);
}
