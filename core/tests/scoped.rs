//! Scoped keys in virtual time, where several clients change policy, keys expire and folds come late.
//! The Lua script is tested on real servers, with the Python and JavaScript packages.

#[path = "support/family.rs"]
mod family;
#[path = "support/scoped_redis.rs"]
mod scoped_redis;
#[path = "support/store.rs"]
mod store;
mod support;

use std::sync::Arc;

use family::{Family, families};
use fastrand::Rng;
use scoped_redis::Redis;
use store::{START, call, settings, shared};
use support::{Op, SECOND, at};
use tickgate::bindings::store::{
    Answer, Client, Fault, Flight, Record, Reply, Scope, Settings, SharedError, SharedPolicy, Store, serve,
};
use tickgate::{Decision, Key};

const MILLI: u64 = 1_000_000;
const HOUR: u64 = 3_600 * SECOND;

/// A process, whose clock is apart from that of Redis.
struct Process {
    client: Client<()>,
    /// Redis's clock less its own.
    skew: i64,
}

impl Process {
    fn new(seed: u64) -> Self {
        Self { client: Client::new(settings(Some("api")), seed << 20), skew: 0 }
    }

    fn submit(&mut self, shared: &Arc<SharedPolicy>, key: impl Into<Key>, op: Op, now: u64) {
        self.client.submit((), shared.clone(), (key.into(), call(shared, op, 1)), None, at(now));
    }

    fn land(&mut self, redis: &mut Redis, flight: &Flight, now: u64) {
        let reply = redis.run(&flight.commands[0], now.saturating_add_signed(self.skew));
        self.client.land(flight.id, &[Ok(reply.as_bytes())], at(now));
    }

    /// Sends all that there is to send.
    fn settle(&mut self, redis: &mut Redis, now: u64) -> Vec<Option<Decision>> {
        while let Some(flight) = self.client.take_off(at(now)) {
            self.land(redis, &flight, now);
        }
        self.client.take_replies().into_iter().map(decision_in).collect()
    }

    /// Makes a call as a binding would, and gives whether it was admitted or done.
    fn make(&mut self, redis: &mut Redis, shared: &Arc<SharedPolicy>, key: &str, op: Op, now: u64) -> bool {
        if let Some(denial) = self.client.deny(shared, key.into(), &call(shared, op, 1), at(now)) {
            return denial.allowed;
        }
        self.submit(shared, key, op, now);
        self.settle(redis, now)[0].is_none_or(|decision| decision.allowed)
    }
}

fn decision_in(Reply { answer, failure, .. }: Reply<()>) -> Option<Decision> {
    assert_eq!(failure, None);
    if let Answer::Decided(decision) = answer { Some(decision) } else { None }
}

/// Calls on whole microseconds that never go back, each with its policy and a local limiter's decision.
fn history(family: &mut Family, stretch: u64) -> Vec<(Arc<SharedPolicy>, support::Call, Option<Decision>)> {
    let (mut local, mut latest) = (family.keyed(), 0);
    let policies: Vec<_> = family.policies.iter().map(|policy| shared(&policy.to_string())).collect();
    let step = |(under, mut call): (usize, support::Call)| {
        let moved = |time: u64| START + time * stretch / 1_000 * 1_000;
        latest = moved(call.now).max(latest);
        call.now = latest;
        call.op = match call.op {
            Op::Allow => Op::Reserve { max_wait: 0 },
            Op::Refund { charged_at } => Op::Refund { charged_at: moved(charged_at) },
            op => op,
        };
        local.set_policy(policies[under].policy().clone()).unwrap();
        let decision = match call.on(&mut local) {
            support::Answer::Decision(decision) => Some(*decision),
            _ => None,
        };
        (policies[under].clone(), call, decision)
    };
    family.calls(200, 1).into_iter().map(step).collect()
}

#[test]
fn changes_of_policy_expiry_late_folds_and_repeats_change_no_decision() {
    let (mut expiries, mut folds, mut late) = (0, 0, 0);
    for (seed, mut family) in families(8, &[10 * SECOND, 600 * SECOND]).enumerate() {
        let (rng, redis) = (&mut Rng::with_seed(seed as u64), &mut Redis::default());
        let (mut processes, mut strays) = ([1, 2, 3].map(Process::new), Vec::new());
        let (mut turn, stay, stretch) = (0, rng.u8(1..30), rng.u64(1..=4));
        for (nth, (shared, made, expected)) in history(&mut family, stretch).into_iter().enumerate() {
            if rng.u8(..stay) == 0 {
                turn = rng.usize(..3);
            }
            let (process, now) = (&mut processes[turn], made.now);
            let call = (Key::default(), call(&shared, made.op, made.cost));
            process.client.submit((), shared, call, None, at(now));
            while let Some(flight) = process.client.take_off(at(now)) {
                let command = flight.commands[0].clone();
                let is_fold = command.argument.contains("\t\t") && command.argument.contains("tickgate/2");
                // Sent again, any other line would be charged again.
                if is_fold || command.argument.contains("\t#") {
                    strays.push(command);
                }
                process.land(redis, &flight, now);
            }
            let answers: Vec<_> = process.client.take_replies().into_iter().map(decision_in).collect();
            assert_eq!(answers, [expected], "{family}: call {nth}: {made:?}");
            if rng.u8(..40) == 0 {
                *process = Process::new(4 + nth as u64);
            }
            if !strays.is_empty() && rng.u8(..8) == 0 {
                redis.run(&strays[rng.usize(..strays.len())], now);
                late += 1;
            }
        }
        (expiries, folds) = (expiries + redis.expiries, folds + redis.folds);
    }
    assert!(expiries.min(folds).min(late) > 1_000, "{expiries} expiries, {folds} folds, {late} late");
}

#[test]
fn a_store_that_folds_at_once_and_drops_expired_records_changes_no_decision() {
    let mut dropped = 0;
    for mut family in families(3, &[10 * SECOND, 600 * SECOND]) {
        let mut client = Client::new(Settings { store: Store::Sqlite, ..settings(Some("api")) }, 0);
        let mut stored = None::<Record>;
        for (shared, made, expected) in history(&mut family, 2) {
            dropped += stored.take_if(|record| record.expires_at_ms <= made.now / MILLI).iter().count();
            let call = (Key::default(), call(&shared, made.op, made.cost));
            client.submit((), shared, call, None, at(made.now));
            while let Some(Flight { id, commands }) = client.take_off(at(made.now)) {
                let log = stored.as_ref().map(|record| record.log.as_str());
                let (reply, record) = serve(log, &commands[0].argument, made.now / 1_000);
                client.land(id, &[Ok(reply.as_bytes())], at(made.now));
                stored = record.or(stored);
            }
            let answers: Vec<_> = client.take_replies().into_iter().map(decision_in).collect();
            assert_eq!(answers, [expected], "{family}: {made:?}");
        }
    }
    assert!(dropped > 300, "{dropped}");
}

#[test]
fn clients_whose_commands_cross_admit_exactly_the_limit() {
    for seed in 0..40 {
        let (rng, redis) = (&mut Rng::with_seed(seed), &mut Redis::default());
        let policies = ["150/year sliding_log", "150/year sliding_log; 900/year"].map(shared);
        let (mut processes, mut admitted) = ([1, 2, 3, 4].map(Process::new), 0);
        let (mut sent, mut replies) = (Vec::new(), Vec::new());
        for step in 0..6_000 {
            let (turn, now) = (rng.usize(..4), START + step * 1_000);
            if step < 4_000 && rng.u8(..8) == 0 {
                processes[turn].submit(&policies[turn % 2], "crossed", Op::Allow, now);
            }
            sent.extend(processes[turn].client.take_off(at(now)).map(|flight| (turn, flight)));
            if !sent.is_empty() && rng.bool() {
                let (turn, flight) = sent.swap_remove(rng.usize(..sent.len()));
                replies.push((turn, flight.id, redis.run(&flight.commands[0], now)));
            }
            if !replies.is_empty() && rng.bool() {
                let (turn, id, reply) = replies.swap_remove(rng.usize(..replies.len()));
                let client = &mut processes[turn].client;
                client.land(id, &[Ok(reply.as_bytes())], at(now));
                admitted +=
                    client.take_replies().into_iter().flat_map(decision_in).filter(|d| d.allowed).count();
            }
        }
        assert!(processes.iter().all(|process| !process.client.is_busy()));
        assert_eq!(admitted, 150, "seed {seed}");
        assert!(redis.folds > 0);
    }
}

#[test]
fn a_clock_that_steps_back_an_hour_leaves_the_rate_as_it_was() {
    // In a flood, and with calls too few to be one.
    for gap in [MILLI, 150 * MILLI] {
        let (redis, process, shared) = (&mut Redis::default(), &mut Process::new(1), shared("5/s"));
        let mut admitted_in = |seconds: std::ops::Range<u64>, skew| {
            process.skew = skew;
            let times = (START + seconds.start * SECOND..START + seconds.end * SECOND).step_by(gap as usize);
            times.filter(|&now| process.make(redis, &shared, "stepped", Op::Allow, now)).count()
        };
        admitted_in(0..10, 0);
        assert!((48..=50).contains(&admitted_in(10..20, -(HOUR as i64))));
    }
}

#[test]
fn a_flood_writes_nothing_and_costs_a_few_bytes_a_call() {
    for text in ["100/hour", "1000/hour sliding_log"] {
        let (redis, process, shared) = (&mut Redis::default(), &mut Process::new(1), shared(text));
        while process.make(redis, &shared, "flooded", Op::Allow, START) {}
        let (values, bytes) = (redis.values.clone(), redis.bytes);
        let mut calls = (0..10_000).map(|nth| START + nth * MILLI);
        assert!(!calls.any(|now| process.make(redis, &shared, "flooded", Op::Allow, now)));
        assert_eq!(redis.values, values);
        assert!(redis.bytes - bytes < 2 * 10_000, "{}", redis.bytes - bytes);
    }
}

#[test]
fn a_denial_at_hand_is_the_one_that_redis_would_give() {
    let (redis, process, shared) = (&mut Redis::default(), &mut Process::new(1), shared("3/minute; 9/hour"));
    (0..20).for_each(|_| _ = process.make(redis, &shared, "at hand", Op::Allow, START));
    let now = START + 30 * MILLI;
    let at_hand = process.client.deny(&shared, "at hand".into(), &call(&shared, Op::Allow, 1), at(now));
    process.submit(&shared, "at hand", Op::Allow, now);
    assert_eq!(process.settle(redis, now), [Some(at_hand.unwrap())]);
}

#[test]
fn in_a_flood_its_own_changes_show_at_once_and_those_of_others_in_a_tenth_of_a_second() {
    let (tight, loose) = (shared("2/year"), shared("3/year"));
    for (free, is_ours) in
        [Op::Reset, Op::Refund { charged_at: START }].map(|op| [(op, true), (op, false)]).concat()
    {
        let (redis, [mut process, mut other]) = (&mut Redis::default(), [1, 2].map(Process::new));
        (0..20).for_each(|_| _ = process.make(redis, &tight, "freed", Op::Allow, START));
        let commands = redis.commands;
        assert!(!process.make(redis, &tight, "freed", Op::Allow, START));
        assert_eq!(redis.commands, commands);
        // Another process shares no memory, so it does its work on another name.
        let name = if is_ours { "freed" } else { "elsewhere" };
        let rename = |redis: &mut Redis, from: &str, to: &str| {
            let value = redis.values.remove(&format!(":api={from}")).unwrap();
            redis.values.insert(format!(":api={to}"), value);
        };
        rename(redis, "freed", name);
        other.make(redis, &tight, name, free, START);
        rename(redis, name, "freed");
        assert_eq!(process.make(redis, &tight, "freed", Op::Allow, START), is_ours);
        assert!(is_ours || process.make(redis, &tight, "freed", Op::Allow, START + 100 * MILLI));
        let now = START + 100 * MILLI;
        (0..20).for_each(|_| _ = process.make(redis, &tight, "freed", Op::Allow, now));
        assert!(process.make(redis, &loose, "freed", Op::Allow, now));
    }
}

#[test]
fn a_view_stops_denying_when_redis_stops_answering() {
    let (redis, process, shared) = (&mut Redis::default(), &mut Process::new(1), shared("1/year"));
    (0..20).for_each(|_| _ = process.make(redis, &shared, "unheard", Op::Allow, START));
    let mut denies = |after| {
        process
            .client
            .deny(&shared, "unheard".into(), &call(&shared, Op::Allow, 1), at(START + after))
            .is_some()
    };
    assert_eq!([49, 50, 99, 100, 101].map(|ms| denies(ms * MILLI)), [true, false, true, false, false]);
}

#[test]
fn keys_go_together_unless_redis_turns_out_to_be_a_cluster() {
    let (redis, shared) = (&mut Redis::default(), shared("1/year"));
    let client = Client::new(Settings { max_keys: 64, ..settings(Some("api")) }, 1);
    let process = &mut Process { client, skew: 0 };
    (0..100).for_each(|key| process.submit(&shared, key, Op::Allow, START));
    assert_eq!((process.settle(redis, START).len(), redis.commands), (100, 2));
    (100..110).for_each(|key| process.submit(&shared, key, Op::Allow, START));
    let flight = process.client.take_off(at(START)).unwrap();
    process.client.land(flight.id, &[Err(Fault::CrossSlot)], at(START));
    let admitted = process.settle(redis, START).into_iter().flatten().filter(|each| each.allowed);
    assert_eq!((admitted.count(), redis.commands), (10, 12));
}

#[test]
fn a_reply_holds_only_what_is_new_and_a_log_stays_short() {
    let (redis, process) = (&mut Redis::default(), &mut Process::new(1));
    let shared = shared("100000/hour");
    for nth in 0..1_000 {
        assert!(process.make(redis, &shared, "busy", Op::Allow, START + nth * MILLI));
        assert!(redis.values[":api=busy"].log.len() < 1_100);
    }
    assert_eq!(redis.commands, 1_000);
    assert!(redis.bytes < 150 * 1_000, "{}", redis.bytes);
}

#[test]
fn an_altered_log_is_refused_and_never_panics() {
    let (redis, process) = (&mut Redis::default(), &mut Process::new(1));
    let shared = shared("50/s; 90/m sliding_log");
    let ops = [Op::Reset, Op::Allow, Op::Refund { charged_at: START }, Op::Block { duration: 9 }, Op::Charge];
    ops.into_iter().for_each(|op| _ = process.make(redis, &shared, "altered", op, START));
    let (log, rng) = (redis.values[":api=altered"].log.clone(), &mut Rng::with_seed(1));
    let is_refused = |log: &str| serve(Some(log), "", START / 1_000).0.contains("\n!");
    assert!(log.contains("\n=") && !is_refused(&log));
    let mut taken = 0;
    for _ in 0..20_000 {
        let (mut altered, place) = (log.clone(), rng.usize(..log.len()));
        let inserted =
            rng.choice(["0", "9", " ", "\n", ";", "#", "@", ",", "=", "[", "]", "x", "é"]).unwrap();
        altered
            .replace_range(place..(place + rng.usize(..4)).min(log.len()), &inserted.repeat(rng.usize(..20)));
        taken += usize::from(altered != log && !is_refused(&altered));
    }
    // Nothing guards a stamp's microseconds, which move a call by less than a second.
    assert!(taken < 100, "{taken}");
}

#[test]
fn names_are_frozen() {
    let name = |scope, key: Key, supplied| settings(Some(scope)).name(&shared("1/s"), key, supplied);
    assert_eq!(name("api", "alice".into(), false), ":api=alice");
    assert_eq!(name("api", "a=b~{c}".into(), true), ":api~a%3db%7e%7bc%7d");
    assert_eq!(name("v1/log in:é=", 7.into(), false), ":v1/log%20in%3a%c3%a9%3d=7");
    assert_eq!(name("api", "alice@example.com".into(), false), ":api=#58244df78e3ea8d4a789bbb22bde58");
    assert_eq!(
        [0, 201].map(|len| Scope::new(&vec![b'a'; len])),
        [Err(SharedError::ScopeLength), Err(SharedError::ScopeLength)]
    );
}

#[test]
fn a_line_that_must_be_sent_again_has_not_moved_a_supplied_time() {
    let (redis, mut process, shared) = (&mut Redis::default(), Process::new(1), shared("1/s"));
    // A process that has had no reply cannot date its reset, so the first copy is stale.
    let check = Op::Reserve { max_wait: 0 };
    for (op, supplied) in [(Op::Reset, 0), (check, 0), (check, SECOND), (check, 2 * SECOND)] {
        let call = (Key::default(), call(&shared, op, 1));
        process.client.submit((), shared.clone(), call, Some(at(supplied)), at(START));
    }
    let decisions = process.settle(redis, START).into_iter().flatten();
    assert_eq!(decisions.map(|decision| decision.allowed).collect::<Vec<_>>(), [true; 3]);
}
