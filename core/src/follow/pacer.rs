//! A transport's waiters, first come, first served for each key. A binding sleeps, wakes and sends.
//!
//! ```text
//!  join ─▶ poll ─▶ (the user's own limiter) ─▶ depart ─▶ land ─▶ done, or a time to join again
//!           ▲                                    │
//!           └────── the server has spoken meanwhile
//! ```
//!
//! Whoever polls, lands or leaves also serves the others. Afterwards, wake those that
//! [`next_to_wake`](Pacer::next_to_wake) gives. Times at this interface are nanoseconds.

use alloc::collections::VecDeque;
use alloc::vec::Vec;
use core::hash::BuildHasher;

use foldhash::quality::FixedState;
use hashbrown::HashMap;

use super::server::Server;
use super::{Attempt, Costs, LONG_AGO, NEVER, nanos, seconds};
use crate::guard::outcome_of;
use crate::http::reading::Reading;
use crate::wait::Ticket;
use crate::{Key, Outcome};

/// How many of a key's calls may be cleared and not yet gone. It is enough to keep a store's line busy.
const MOST_CLEARED: usize = 64;

/// Each waiter looks for itself this often, in case those ahead have stalled or vanished.
const LOOK_WITHIN: f64 = 1.0;

/// Each waiter ahead adds this much to that time, up to this much in all. A long line then costs little.
const LOOK_LATER: (f64, f64) = (0.01, 30.0);

/// How often it looks where nobody can wake it, and what is added for each waiter ahead.
const LOOK_ISOLATED: (f64, f64) = (0.005, 0.000_5);

/// A cleared call loses its turn if its waiter does not look for this long, or then does not leave.
const UNCLAIMED: f64 = 2.0;
const UNUSED: f64 = 60.0;

/// A call that waited longer for its turn has a latency that says little about the server.
const NOTABLE_WAIT: f64 = 0.005;

/// Up to this many keys are kept for ever. Of more, those that have been idle for [`FORGET_AFTER`] go.
const KEPT_KEYS: usize = 256;
const FORGET_AFTER: f64 = 10.0;

/// What a user may set on a transport.
#[derive(Clone, Copy, Debug)]
pub struct Settings {
    /// Whether the user has given a limit, which then sets the pace where the server tells of none.
    pub has_policy: bool,
    /// How many times a refused call is sent again.
    pub retries: u32,
    /// The longest that the server can make a call wait, in nanoseconds.
    pub max_wait: u64,
    /// Waiters cannot wake each other, as the requests of a Worker cannot.
    pub is_isolated: bool,
    /// For jitter.
    pub seed: u64,
}

/// What to do with a response.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Landing {
    /// When to join again, or none if the response goes to the caller.
    pub retry_at: Option<u64>,
    /// How long to block the user's limiter, which others may share.
    pub block: u64,
    /// What it teaches an automatic limit on calls in flight.
    pub outcome: Outcome,
}

#[derive(Clone, Copy, Debug, PartialEq)]
enum Stage {
    /// It counts as in flight under this number, and loses its turn at this time.
    Cleared(u64, f64),
    /// It has been sent under this number, and whether it had to wait.
    Gone(u64, bool),
}

#[derive(Debug)]
struct Caller {
    ticket: Ticket,
    joined: f64,
    costs: Costs,
}

#[derive(Debug)]
struct Lane {
    server: Server,
    /// In order of their tickets.
    waiting: VecDeque<Caller>,
    served: Vec<(Caller, Stage)>,
    /// The waiter at the front, and when it will look next.
    alarm: (Ticket, f64),
    /// When the latest response came.
    answered: f64,
}

/// Paces the calls of one transport.
#[derive(Debug)]
pub struct Pacer {
    settings: Settings,
    lanes: HashMap<Key, Lane, FixedState>,
    sweep_at: usize,
    to_wake: VecDeque<Ticket>,
}

impl Pacer {
    /// One that knows no server.
    pub fn new(settings: Settings) -> Self {
        let lanes = HashMap::with_hasher(FixedState::with_seed(settings.seed));
        Self { settings, lanes, sweep_at: KEPT_KEYS, to_wake: VecDeque::new() }
    }

    /// How many entries there are in the lists that a call on `key` may grow.
    pub fn size(&self, key: Key) -> usize {
        self.lanes.len() + self.lanes.get(&key).map_or(0, |lane| lane.waiting.len() + lane.served.len())
    }

    /// Puts a call in line. Tickets rise in order of arrival. A retry takes a new one, or the same call
    /// would be first to try each time that the server may have room, and would use up its retries.
    pub fn join(&mut self, key: Key, ticket: Ticket, costs: Costs, now: u64) {
        let now = seconds(now);
        if self.lanes.len() >= self.sweep_at {
            self.lanes.retain(|_, lane| !lane.is_idle(now));
            self.sweep_at = KEPT_KEYS.max(2 * self.lanes.len());
        }
        let new = || Lane {
            server: Server::new(self.settings.has_policy),
            waiting: VecDeque::new(),
            served: Vec::new(),
            alarm: (0, NEVER),
            answered: LONG_AGO,
        };
        self.lanes.entry(key).or_insert_with(new).enqueue(Caller { ticket, joined: now, costs });
    }

    /// The next step for a waiter.
    pub fn poll(&mut self, key: Key, ticket: Ticket, now: u64) -> Poll {
        let now = seconds(now);
        let next_turn = self.serve(key, Some(ticket), now);
        let Some(lane) = self.lanes.get_mut(&key) else { return Poll::Unknown };
        let Ok(ahead) = lane.waiting.binary_search_by_key(&ticket, |caller| caller.ticket) else {
            return match lane.served.iter_mut().find(|(caller, _)| caller.ticket == ticket) {
                Some((_, Stage::Cleared(_, expires))) => {
                    *expires = now + UNUSED;
                    Poll::Cleared
                }
                _ => Poll::Unknown,
            };
        };
        let until = match (self.settings.is_isolated, ahead) {
            (true, _) => now + (LOOK_ISOLATED.0 + LOOK_ISOLATED.1 * ahead as f64).min(LOOK_WITHIN),
            (false, 0) => next_turn.min(now + LOOK_WITHIN),
            (false, _) => now + LOOK_WITHIN + (LOOK_LATER.0 * ahead as f64).min(LOOK_LATER.1),
        };
        if ahead == 0 {
            lane.alarm = (ticket, until);
        }
        // Rounding must not wake it before its turn.
        Poll::Sleep(nanos(until) + 1_000)
    }

    /// Whether the call may be sent now. If not, give back what the user's limiter charged, and poll again.
    pub fn depart(&mut self, key: Key, ticket: Ticket, now: u64) -> bool {
        let now = seconds(now);
        let Some(lane) = self.lanes.get_mut(&key) else { return false };
        let Some((caller, Stage::Cleared(order, _))) = lane.take(ticket) else { return false };
        let since = caller.joined.max(lane.answered);
        let is_too_long = lane.server.held_until > since + seconds(self.settings.max_wait);
        let order = if is_too_long { Some(order) } else { lane.server.send_late(order, now) };
        match order {
            Some(order) => {
                let has_waited = now - caller.joined > NOTABLE_WAIT;
                lane.served.push((caller, Stage::Gone(order, has_waited)));
            }
            None => lane.enqueue(caller),
        }
        self.serve(key, Some(ticket), now);
        order.is_some()
    }

    /// How long a call has been in flight, which its [`Reading`] needs.
    pub fn latency(&self, key: Key, ticket: Ticket, now: u64) -> u64 {
        let latency = |lane: &Lane| match lane.served.iter().find(|(caller, _)| caller.ticket == ticket)? {
            (_, Stage::Gone(order, _)) => Some(lane.server.latency(*order, seconds(now))),
            _ => None,
        };
        self.lanes.get(&key).and_then(latency).map_or(0, nanos)
    }

    /// Takes the response to a call.
    pub fn land(
        &mut self,
        key: Key,
        ticket: Ticket,
        reading: &Reading,
        attempt: Attempt<'_>,
        now: u64,
    ) -> Landing {
        let Settings { retries, max_wait, seed, .. } = self.settings;
        let mut landing = Landing { retry_at: None, block: 0, outcome: Outcome::Ignored };
        let Some(lane) = self.lanes.get_mut(&key) else { return landing };
        let Some((_, Stage::Gone(order, has_waited))) = lane.take(ticket) else { return landing };
        let Some(call) = lane.server.withdraw(order) else { return landing };
        let (chance, now) =
            (FixedState::with_seed(seed).hash_one((ticket, now)) as f64 / u64::MAX as f64, seconds(now));
        lane.answered = now;
        landing.outcome = match (lane.server.hear(&call, reading, now), outcome_of(reading.status)) {
            (true, _) => Outcome::Overloaded,
            (false, Outcome::Ok) if has_waited || reading.is_refusal => Outcome::Ignored,
            (false, outcome) => outcome,
        };
        landing.block = reading.retry_after.filter(|&wait| wait <= max_wait).unwrap_or(0);
        if attempt.retries < retries && attempt.may_repeat(reading) {
            let turn = lane.turn_by(now + seconds(max_wait), &call.costs, now);
            let retry_at = nanos(now + attempt.pause(lane.server.held_until - now, chance));
            let is_in_time = turn.is_some_and(|turn| retry_at.max(nanos(turn)) < attempt.deadline);
            landing.retry_at = is_in_time.then_some(retry_at);
        }
        self.serve(key, None, now);
        landing
    }

    /// Ends a call that has no response, at any stage. After [`land`](Self::land) it does nothing.
    pub fn leave(&mut self, key: Key, ticket: Ticket, now: u64) {
        let Some(lane) = self.lanes.get_mut(&key) else { return };
        match (lane.waiting.binary_search_by_key(&ticket, |caller| caller.ticket), lane.take(ticket)) {
            (Ok(place), _) => drop(lane.waiting.remove(place)),
            (_, Some((_, Stage::Cleared(order, _)))) => drop(lane.server.withdraw(order)),
            (_, Some((_, Stage::Gone(order, _)))) => lane.server.lose(order, seconds(now)),
            (Err(_), None) => return,
        }
        self.serve(key, None, seconds(now));
    }

    /// A waiter that should poll.
    pub fn next_to_wake(&mut self) -> Option<Ticket> {
        self.to_wake.pop_front()
    }

    /// Clears those whose turn has come, and returns the next turn.
    fn serve(&mut self, key: Key, poller: Option<Ticket>, now: f64) -> f64 {
        let Some(lane) = self.lanes.get_mut(&key) else { return NEVER };
        let mut wake = |ticket| {
            self.to_wake.extend(Some(ticket).filter(|_| !self.settings.is_isolated && poller != Some(ticket)))
        };
        let mut cleared = lane.drop_vanished(now);
        while let Some(front) = lane.waiting.front() {
            // Past the bound, calls go one at a time and get the server's own answer.
            let since = front.joined.max(lane.answered).max(lane.server.last_sent());
            let turn = lane.turn_by(since + seconds(self.settings.max_wait), &front.costs, now);
            let turn = turn.unwrap_or_else(|| lane.server.latest_flight() + LOOK_WITHIN);
            if turn > now || cleared >= MOST_CLEARED {
                let turn = if turn > now { turn } else { NEVER };
                if lane.alarm.0 != front.ticket || turn < lane.alarm.1 {
                    lane.alarm = (front.ticket, turn);
                    wake(front.ticket);
                }
                return turn;
            }
            if let Some(caller) = lane.waiting.pop_front() {
                wake(caller.ticket);
                let order = lane.server.send(caller.costs.clone(), now);
                lane.served.push((caller, Stage::Cleared(order, now + UNCLAIMED)));
                cleared += 1;
            }
        }
        NEVER
    }
}

/// What a waiter does next.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Poll {
    /// Take a turn of the user's limiter, and then call [`Pacer::depart`].
    Cleared,
    /// Poll again at this time, or when woken.
    Sleep(u64),
    /// It is not in line, or has lost its turn. Call [`Pacer::join`], and poll again.
    Unknown,
}

impl Lane {
    /// When a call may go, unless that is after `latest`. Retry-After counts for more than a reset that is.
    fn turn_by(&self, latest: f64, costs: &Costs, now: f64) -> Option<f64> {
        let (turn, held) = (self.server.turn(costs, now), self.server.held_until);
        [turn, if held > now { held } else { NEVER }].into_iter().find(|&time| time <= latest)
    }

    fn enqueue(&mut self, caller: Caller) {
        self.waiting.insert(self.waiting.partition_point(|ahead| ahead.ticket < caller.ticket), caller);
    }

    fn take(&mut self, ticket: Ticket) -> Option<(Caller, Stage)> {
        let place = self.served.iter().position(|(caller, _)| caller.ticket == ticket)?;
        Some(self.served.swap_remove(place))
    }

    /// Returns how many calls are still cleared.
    fn drop_vanished(&mut self, now: f64) -> usize {
        let mut cleared = 0;
        self.served.retain(|&(_, stage)| match stage {
            Stage::Cleared(order, expires) if expires < now => {
                self.server.withdraw(order);
                false
            }
            Stage::Cleared(..) => {
                cleared += 1;
                true
            }
            Stage::Gone(order, _) => self.server.may_be_in_flight(order),
        });
        cleared
    }

    fn is_idle(&self, now: f64) -> bool {
        self.waiting.is_empty() && self.server.last_sent() < now - FORGET_AFTER && self.server.is_idle(now)
    }
}
