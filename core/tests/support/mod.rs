//! Seeded policies and calls for the property tests.
#![allow(dead_code, reason = "each test binary uses a part")]

use std::time::Duration;

use fastrand::Rng;
use tickgate::{
    Algorithm, Clock, Cost, Decision, Growing, KeyedLimiter, Limiter, Memory, Policy, SyncKeyedLimiter,
    SyncLimiter, TableOptions, Timestamp,
};

pub const SECOND: u64 = 1_000_000_000;
pub const MINUTE: u64 = 60 * SECOND;
pub const CENTURY: u64 = 100 * 365 * 86_400 * SECOND;
pub const LAST: u64 = Timestamp::MAX.as_nanos();

pub fn at(nanos: u64) -> Timestamp {
    Timestamp::from_nanos(nanos).unwrap()
}

pub fn policy(text: &str) -> Policy {
    text.parse().unwrap_or_else(|error| panic!("{error}"))
}

pub fn keyed(text: &str) -> KeyedLimiter<Growing> {
    KeyedLimiter::new(policy(text), TableOptions::new()).unwrap()
}

/// How many of `calls` calls on each of eight threads return true.
pub fn hammer(calls: u64, call: impl Fn(u64, u64) -> bool + Sync) -> usize {
    std::thread::scope(|scope| {
        let call = &call;
        let spawn = |thread| scope.spawn(move || (0..calls).filter(|&nth| call(thread, nth)).count());
        (0..8).map(spawn).collect::<Vec<_>>().into_iter().map(|thread| thread.join().unwrap()).sum()
    })
}

/// A rule's parameters, in the open.
#[derive(Clone, Debug, PartialEq)]
pub struct Spec {
    pub unit: &'static str,
    pub algorithm: Algorithm,
    pub limit: u64,
    pub period: u64,
    pub burst: u64,
    pub aligned: bool,
    /// Only a fixed window has one.
    pub lockout: Option<u64>,
    pub slices: u64,
    pub strict: bool,
    pub caps: Vec<u64>,
}

impl Spec {
    /// A rule with a period of up to `max_period` ns, and several caps only if `may_cycle`.
    pub fn random(rng: &mut Rng, algorithm: Algorithm, max_period: u64, may_cycle: bool) -> Self {
        let limit = if rng.u8(..25) == 0 { 0 } else { rng.u64(1..=9) };
        let period = rng.u64(1..=max_period);
        let slices = rng.u64(1..=period.min(6));
        let cap_count = match rng.u8(..4) {
            0 => 1,
            1 if may_cycle => slices,
            _ => 0,
        };
        Self {
            unit: "requests",
            algorithm,
            limit,
            period,
            burst: if limit > 0 && rng.bool() { rng.u64(1..=12) } else { limit },
            aligned: rng.bool(),
            lockout: (algorithm == Algorithm::FixedWindow && rng.bool()).then(|| rng.u64(1..=2 * max_period)),
            slices,
            strict: rng.bool(),
            caps: (0..cap_count).map(|_| rng.u64(0..=6)).collect(),
        }
    }

    pub fn several(rng: &mut Rng, max_period: u64) -> Vec<Self> {
        let count = rng.usize(1..=3);
        let cycling = rng.usize(..count);
        let algorithm = |rng: &mut Rng| *rng.choice(Algorithm::ALL).unwrap();
        (0..count)
            .map(|index| {
                let algorithm = algorithm(rng);
                Self::random(rng, algorithm, max_period, index == cycling)
            })
            .collect()
    }

    pub fn text(&self) -> String {
        let flag = |set, word| if set { word } else { "" };
        let caps: Vec<_> = self.caps.iter().map(u64::to_string).collect();
        let options = match self.algorithm {
            Algorithm::TokenBucket if self.limit > 0 => format!("burst={}", self.burst),
            Algorithm::FixedWindow => {
                let lockout = self.lockout.map(|lockout| format!("lockout={lockout}ns"));
                format!("{} {}", flag(self.aligned, "aligned"), lockout.unwrap_or_default())
            }
            Algorithm::SlidingWindow => format!(
                "slices={} {} {}{}",
                self.slices,
                flag(self.strict, "strict"),
                flag(!caps.is_empty(), "caps="),
                caps.join(":")
            ),
            _ => String::new(),
        };
        let unit = if self.unit == "requests" { String::new() } else { format!(" {}", self.unit) };
        format!("{}{unit}/{}ns {} {options}", self.limit, self.period, self.algorithm)
    }

    pub fn is_bucket(&self) -> bool {
        matches!(self.algorithm, Algorithm::TokenBucket | Algorithm::LeakyBucket)
    }
}

pub fn text(specs: &[Spec]) -> String {
    specs.iter().map(Spec::text).collect::<Vec<_>>().join("; ")
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Op {
    Allow,
    Peek,
    Reserve { max_wait: u64 },
    Charge,
    Refund { charged_at: u64 },
    Block { duration: u64 },
    Reset,
}

#[derive(Clone, Copy, Debug)]
pub struct Call {
    pub op: Op,
    pub key: u64,
    pub cost: u64,
    pub now: u64,
}

#[derive(Clone, Debug, PartialEq)]
pub enum Answer {
    Verdict(bool),
    Decision(Box<Decision>),
    Done,
}

/// Endless calls from `start` on `keys` keys, with gaps and waits on the scale of `pace` ns.
/// Some timestamps go back.
pub fn calls(rng: &mut Rng, start: u64, pace: u64, keys: u64) -> impl Iterator<Item = Call> + use<> {
    let (mut rng, mut clock, mut recent) = (rng.fork(), start, [start; 4]);
    std::iter::repeat_with(move || {
        clock += if rng.bool() { 0 } else { rng.u64(..=pace) >> rng.u32(..4) };
        let now = if rng.u8(..10) == 0 { clock.saturating_sub(rng.u64(..=pace)) } else { clock };
        let op = match rng.u8(..40) {
            0..=9 => Op::Allow,
            10..=13 => Op::Peek,
            14..=23 => Op::Reserve { max_wait: 0 },
            24..=27 => Op::Reserve { max_wait: rng.u64(..=3 * pace) },
            28..=31 => Op::Charge,
            32..=35 => Op::Refund { charged_at: recent[rng.usize(..4)] },
            36..=37 => Op::Refund { charged_at: (clock + pace).saturating_sub(rng.u64(..=3 * pace)) },
            38 => Op::Block { duration: rng.u64(..=2 * pace) },
            _ => Op::Reset,
        };
        recent[rng.usize(..4)] = clock;
        let cost = if rng.bool() { 1 } else { rng.u64(0..=5) };
        Call { op, key: rng.u64(..keys), cost, now }
    })
}

/// Makes `call` on any limiter. It takes the arguments that come before the cost, and those that come last.
macro_rules! make {
    ($call:ident, $limiter:ident, [$($key:expr)?], [$($now:expr)?]) => {{
        let amounts: Vec<_> = $limiter.policy().units().map(|unit| $call.cost_in(unit)).collect();
        let cost = if let [amount] = *amounts { Cost::Amount(amount) } else { Cost::InOrder(&amounts) };
        let (decided, span) = (|decision| Answer::Decision(Box::new(decision)), Duration::from_nanos);
        let answer = match $call.op {
            Op::Allow => $limiter.allow($($key,)? cost $(, $now)?).map(Answer::Verdict),
            Op::Peek => $limiter.peek($($key,)? cost $(, $now)?).map(decided),
            Op::Reserve { max_wait } => $limiter.reserve($($key,)? cost, span(max_wait) $(, $now)?).map(decided),
            Op::Charge => $limiter.charge($($key,)? cost $(, $now)?).map(|()| Answer::Done),
            Op::Refund { charged_at } => {
                $limiter.refund($($key,)? cost, at(charged_at) $(, $now)?).map(|()| Answer::Done)
            }
            Op::Block { duration } => $limiter.block($($key,)? span(duration) $(, $now)?).map(|()| Answer::Done),
            Op::Reset => {
                $limiter.reset($($key,)? $($now)?);
                Ok(Answer::Done)
            }
        };
        answer.unwrap()
    }};
}

impl Call {
    /// Other units cost something else than requests, so that a mix-up shows.
    pub fn cost_in(self, unit: &str) -> u64 {
        if unit == "requests" { self.cost } else { self.cost * 2 % 5 }
    }

    pub fn on<M: Memory>(self, limiter: &mut KeyedLimiter<M>) -> Answer {
        make!(self, limiter, [self.key], [at(self.now)])
    }

    pub fn on_one(self, limiter: &mut Limiter<Vec<u64>>) -> Answer {
        make!(self, limiter, [], [at(self.now)])
    }

    /// The caller sets the clock.
    pub fn on_sync(self, limiter: &SyncKeyedLimiter<impl Clock>) -> Answer {
        make!(self, limiter, [self.key], [])
    }

    /// The caller sets the clock.
    pub fn on_sync_one(self, limiter: &SyncLimiter<impl Clock>) -> Answer {
        make!(self, limiter, [], [])
    }
}

impl Answer {
    pub fn decision(self) -> Decision {
        match self {
            Self::Decision(decision) => *decision,
            answer => panic!("{answer:?} is no decision"),
        }
    }
}
