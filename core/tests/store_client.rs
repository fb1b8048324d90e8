//! What is sent to a store and when, in virtual time.

#[path = "support/redis.rs"]
mod redis;
#[path = "support/scenario.rs"]
mod scenario;
#[path = "support/scoped_redis.rs"]
mod scoped_redis;
#[path = "support/store.rs"]
mod store;
mod support;

use std::collections::{HashMap, VecDeque};
use std::sync::Arc;

use redis::MILLI;
use store::{START, settings, shared};
use support::{SECOND, at, policy};
use tickgate::bindings::store::{Answer, Client, Fault, Flight, OnFailure, Reply, Settings, SharedPolicy};
use tickgate::bindings::{Applied, Call, Keys, Operation, Plan};
use tickgate::{Decision, Key};

const SCOPES: [Option<&str>; 2] = [None, Some("api")];

/// A binding with a timeout of a second, and its server.
struct Process {
    client: Client<u64>,
    shared: Arc<SharedPolicy>,
    now: u64,
    latency: u64,
    /// As in scenarios/outages.txt.
    state: String,
    /// A key whose node never replies.
    dead_key: &'static str,
    keys: HashMap<String, redis::Store>,
    scoped_keys: scoped_redis::Redis,
    flights: VecDeque<(u64, Flight)>,
    tick_at: Option<u64>,
    commands: usize,
    longest_log: usize,
    /// Each reply, and when it came.
    replies: Vec<(Reply<u64>, u64)>,
}

impl Process {
    fn new(text: &str, scope: Option<&str>, on_failure: OnFailure, latency: u64) -> Self {
        Self {
            client: Client::new(Settings { on_failure, ..settings(scope) }, 1),
            shared: shared(text),
            now: START,
            latency,
            state: "up".into(),
            dead_key: "none",
            keys: HashMap::new(),
            scoped_keys: scoped_redis::Redis::default(),
            flights: VecDeque::new(),
            tick_at: None,
            commands: 0,
            longest_log: 0,
            replies: Vec::new(),
        }
    }

    fn call(&self, operation: Operation, cost: u64, argument: u64) -> Call {
        Call::new(operation, self.shared.policy(), cost.into(), argument).unwrap()
    }

    /// The caller is the time of the call.
    fn submit(&mut self, key: impl Into<Key>, call: Call) {
        self.client.submit(self.now, self.shared.clone(), (key.into(), call), None, at(self.now));
        self.follow();
    }

    fn check(&mut self, key: impl Into<Key>) {
        self.submit(key, self.call(Operation::Reserve, 1, 0));
    }

    fn follow(&mut self) {
        while let Some(flight) = self.client.take_off(at(self.now)) {
            self.commands += 1;
            if self.state != "silent" && !flight.commands[0].names[0].ends_with(self.dead_key) {
                self.flights.push_back((self.now + self.latency, flight));
            }
        }
        let next_tick = self.tick_at.unwrap_or(self.now + self.client.tick_length());
        self.tick_at = self.client.is_busy().then_some(next_tick);
        self.replies.extend(self.client.take_replies().into_iter().map(|reply| (reply, self.now)));
    }

    /// Runs until `span` has passed or nothing is under way. A timer that is due goes before a reply.
    fn run(&mut self, span: u64) {
        let end = self.now.saturating_add(span);
        while let Some(tick_at) = self.tick_at {
            let lands_at = self.flights.front().map_or(u64::MAX, |&(lands_at, _)| lands_at);
            self.now = self.now.max(tick_at.min(lands_at).min(end));
            if tick_at <= self.now {
                self.tick_at = None;
                self.client.tick(at(self.now));
            } else if lands_at <= self.now {
                let (_, flight) = self.flights.pop_front().unwrap();
                self.land(&flight);
            } else {
                return;
            }
            self.follow();
        }
    }

    fn land(&mut self, Flight { id, commands }: &Flight) {
        let key = self.keys.entry(commands[0].names[0].clone()).or_default();
        let is_scoped = self.client.settings().scope.is_some();
        let reply = match self.state.as_str() {
            "down" => Err(Fault::Error),
            "crowded" => Err(Fault::Crowded),
            "foreign" => Ok(if is_scoped { "1,0,1\n!" } else { "!" }.into()),
            _ if is_scoped => Ok(self.scoped_keys.run(&commands[0], self.now)),
            _ if commands[0].script.contains("KEEPTTL") => {
                key.fold(&commands[0].argument);
                Ok(String::new())
            }
            _ => Ok(key.append(&commands[0].argument, self.now)),
        };
        let log = self.scoped_keys.values.get(&commands[0].names[0]).map_or(&key.log, |value| &value.log);
        self.longest_log = self.longest_log.max(log.len());
        self.client.land(*id, &[reply.as_ref().map(String::as_bytes).map_err(|&fault| fault)], at(self.now));
    }

    /// How many calls were admitted, and how many degraded.
    fn tally(&self) -> (usize, usize) {
        let replies = || self.replies.iter().map(|(reply, _)| reply);
        let admitted =
            replies().filter(|reply| matches!(reply.answer, Answer::Decided(Decision { allowed: true, .. })));
        (admitted.count(), replies().filter(|reply| reply.failure.is_some()).count())
    }
}

fn fallback(text: &str) -> Keys {
    Keys(tickgate::KeyedLimiter::new(Plan::new(policy(text)), tickgate::TableOptions::new()).unwrap())
}

#[test]
fn scenarios() {
    for scope in SCOPES {
        let (mut process, mut local) = (Process::new("1/s", scope, OnFailure::Raise, MILLI), fallback("1/s"));
        scenario::play(include_str!("scenarios/outages.txt"), |words| {
            let cost = words.get(1).and_then(|cost| cost.parse().ok()).unwrap_or(1);
            let call = match *words {
                ["limiter", choice, ref text @ ..] => {
                    let index =
                        ["raise", "allow", "deny", "local"].iter().position(|name| *name == choice).unwrap();
                    let choice =
                        [OnFailure::Raise, OnFailure::Allow, OnFailure::Deny, OnFailure::Local][index];
                    (process, local) =
                        (Process::new(&text.join(" "), scope, choice, MILLI), fallback(&text.join(" ")));
                    return String::new();
                }
                ["store", state] => {
                    process.state = state.into();
                    return String::new();
                }
                ["asked"] => return (std::mem::take(&mut process.commands) > 0).to_string(),
                ["recover"] => {
                    process.now += SECOND;
                    process.submit("", process.call(Operation::Peek, 1, 0));
                    process.run(SECOND);
                    return process
                        .replies
                        .pop()
                        .unwrap()
                        .0
                        .failure
                        .map_or(String::new(), |failure| failure.message);
                }
                ["check", _] => process.call(Operation::Reserve, cost, 0),
                ["peek", _] => process.call(Operation::Peek, cost, 0),
                ["charge", _] => process.call(Operation::Charge, cost, 0),
                ["block"] => process.call(Operation::Block, 0, 60 * SECOND),
                ["reset"] => process.call(Operation::Reset, 0, 0),
                ["status"] => process.call(Operation::Status, 0, 0),
                _ => panic!("unknown step {words:?}"),
            };
            process.submit("", call);
            process.run(u64::MAX);
            let (Reply { answer, failure, .. }, now) = process.replies.pop().unwrap();
            let spell = |decision: Decision| {
                let verdict =
                    decision.reason.map_or("yes".into(), |reason| format!("no {}", reason.as_str()));
                verdict + if failure.is_some() { " degraded" } else { "" }
            };
            match answer {
                Answer::Decided(decision) => spell(decision),
                Answer::State(snapshot, now) => {
                    let mut copy = tickgate::Limiter::new(local.0.policy());
                    copy.restore(&snapshot).unwrap();
                    copy.status(now).rules()[0].used.to_string()
                }
                Answer::Done => "true".into(),
                Answer::Dropped => "false".into(),
                Answer::Local => match local
                    .apply(&Plan::new(local.0.policy().clone()), Key::default(), &call, at(now))
                    .unwrap()
                {
                    Applied::Decided(decision) => spell(decision),
                    Applied::Done => "false".into(),
                    Applied::Look => local.0.status("", at(now)).rules()[0].used.to_string(),
                },
                Answer::Raise => if failure.unwrap().is_of_value { "bad value" } else { "error" }.into(),
            }
        });
    }
}

#[test]
fn a_queue_that_outlasts_the_timeout_is_no_outage() {
    for scope in SCOPES {
        // One key, whose calls wait for each other; then many, which wait for a flight.
        for (keys, admitted) in [(1, 100), (400, 20_000)] {
            let mut process = Process::new("100/year", scope, OnFailure::Allow, 100 * MILLI);
            (0..20_000).for_each(|call| process.check(call % keys));
            process.run(u64::MAX);
            assert_eq!(process.tally(), (admitted, 0));
            assert!(process.now - START > 3 * SECOND && process.longest_log < 10_000);
        }
    }
}

#[test]
fn a_flood_on_one_key_does_not_delay_another() {
    for scope in SCOPES {
        let mut process = Process::new("15000/year", scope, OnFailure::Allow, 5 * MILLI);
        (0..20_000).for_each(|_| process.check("hot"));
        process.run(50 * MILLI);
        process.check("other");
        process.run(u64::MAX);
        let (_, answered_at) = process.replies.iter().find(|(reply, _)| reply.caller > START).unwrap();
        assert_eq!((answered_at - START, process.tally()), (55 * MILLI, (15_001, 0)));
    }
}

#[test]
fn a_process_that_is_too_busy_to_read_a_reply_has_no_outage() {
    for scope in SCOPES {
        let mut process = Process::new("1/year", scope, OnFailure::Allow, MILLI);
        (0..10).for_each(|_| process.check(""));
        process.now += 60 * SECOND;
        process.run(u64::MAX);
        assert_eq!(process.tally(), (1, 0));
    }
}

#[test]
fn a_silent_node_keeps_no_call_past_the_timeout_and_degrades_no_other() {
    for scope in SCOPES {
        let mut process = Process::new("1000/year", scope, OnFailure::Deny, MILLI);
        process.dead_key = "dead";
        for _ in 0..100 {
            ["dead", "live"].into_iter().for_each(|key| process.check(key));
            process.run(30 * MILLI);
        }
        process.run(u64::MAX);
        assert_eq!(process.tally(), (100, 100));
        for (reply, ended_at) in process.replies.iter().filter(|(reply, _)| reply.failure.is_some()) {
            assert!((960 * MILLI..=SECOND).contains(&(ended_at - reply.caller)));
        }
    }
}

#[test]
fn a_call_that_finds_the_pool_exhausted_is_sent_again() {
    for scope in SCOPES {
        let mut process = Process::new("1/year", scope, OnFailure::Allow, MILLI);
        process.state = "crowded".into();
        (0..3).for_each(|_| process.check(""));
        process.run(SECOND / 2);
        process.state = "up".into();
        process.run(u64::MAX);
        assert_eq!((process.tally(), process.replies.len()), ((1, 0), 3));
    }
}

#[test]
fn a_silent_store_is_probed_once_a_second() {
    for scope in SCOPES {
        let mut process = Process::new("1/year", scope, OnFailure::Deny, MILLI);
        process.state = "silent".into();
        for _ in 0..5 {
            process.check("");
            process.run(u64::MAX);
        }
        let (rested_at, before) = (process.now, process.commands);
        for (key, after) in [999, 1_000, 1_001, 2_000].into_iter().enumerate() {
            process.now = rested_at + after * MILLI;
            process.check(key);
            assert_eq!(process.commands - before, after as usize / 1_000);
        }
    }
}

#[test]
fn the_end_of_a_line_does_not_part_a_refund_from_the_check_after_it() {
    let mut process = Process::new("1000/30s sliding_log", Some("db"), OnFailure::Raise, MILLI);
    let (check, refund) = (process.call(Operation::Reserve, 1, 0), process.call(Operation::Refund, 1, 7));
    for call in [check; 511].into_iter().chain([refund, check]) {
        process.client.submit(0, process.shared.clone(), ("".into(), call), None, at(START));
    }
    process.follow();
    while process.replies.is_empty() {
        process.run(MILLI);
    }
    assert_eq!(process.replies.len(), 511);
}
