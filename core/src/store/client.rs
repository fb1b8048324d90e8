//! What to send to a store and when, as a state machine. A binding sends, and keeps one timer.
//!
//! ```text
//!  submit ─▶ the key's queue ─▶ take_off ─▶ a flight ─▶ land ─▶ replies
//!                                  ▲                      │
//!                                  └── a fold, a resend ──┘       tick ─▶ timeouts
//! ```
//!
//! A key has one request in flight, and the calls that come meanwhile share the next. Each reply
//! holds the calls before it, so a burst sent call by call would cost its square.
//!
//! A timeout must mean that the store is silent, and never that this process is busy, or a flood
//! would switch the limit off. So a call's wait starts again with each reply that moves it up the
//! queue. And waits are counted in ticks of the binding's timer, not read from a clock: a process
//! that was too busy to read a reply for ten seconds has let one tick pass.

use alloc::collections::{BTreeMap, VecDeque};
use alloc::string::String;
use alloc::vec::Vec;
use core::mem::take;

use super::outage::{Breaker, Cause, Fault, OnFailure};
use super::request::{Flight, Pending, Reply, Request, Script, Subject};
use super::{Next, Session, SharedError, SharedPolicy};
use crate::operation::Call;
use crate::{Key, Timestamp};

/// The most calls in a line. Some thousands of callers then need ten round trips, and a line still
/// takes Redis only microseconds to copy and checksum.
pub(crate) const MAX_LINE: usize = 512;

/// A timeout is this many ticks. It takes an event loop about twenty turns to connect and get a reply,
/// so even if each turn is longer than the whole timeout, the reply comes first.
const TICKS: u64 = 32;

/// A short timeout has fewer ticks. Timers are about a millisecond late, and that would add up.
const SHORTEST_TICK: u64 = 5_000_000;

/// Where the keys are.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Store {
    /// Redis or Valkey.
    Redis,
    /// A Durable Object for each key, which folds its own log.
    DurableObject,
}

/// What the user and the binding have chosen.
#[derive(Clone, Debug)]
pub struct Settings {
    /// Where the keys are.
    pub store: Store,
    /// Starts the name of every key.
    pub prefix: String,
    /// How long the store may be silent, in nanoseconds.
    pub timeout: u64,
    /// What follows if it is, or if it fails.
    pub on_failure: OnFailure,
    /// The most flights at once. It keeps a burst from queueing in the user's client, where we could
    /// not tell it from an outage.
    pub max_flights: usize,
    /// The most commands in a flight.
    pub max_commands: usize,
}

/// The calls on a key that have yet to be sent. A key has one while it is ready or has a request.
struct Queue<T> {
    calls: VecDeque<Pending<T>>,
    /// The tick of the last reply that moved them up. `None` while they wait for any flight to end.
    moved_at: Option<u64>,
}

/// One process's dealings with a store, for one limiter. `T` stands for a caller.
///
/// After each event, send what [`take_off`](Self::take_off) gives until it gives nothing. While it
/// [`is_busy`](Self::is_busy), call [`tick`](Self::tick) from a timer.
pub struct Client<T> {
    shared: SharedPolicy,
    settings: Settings,
    session: Session,
    breaker: Breaker,
    queues: BTreeMap<Subject, Queue<T>>,
    /// Keys that have calls and no request, in order of arrival.
    ready: VecDeque<Subject>,
    /// Folds and resends. They go before new calls, so that no load can keep a log from being folded.
    follow_ups: VecDeque<Request<T>>,
    flights: Vec<(u32, Vec<Request<T>>)>,
    last_flight: u32,
    ticks: u64,
    /// The tick of the last reply on any key.
    heard_at: u64,
    /// The tick at which the user's pool was last exhausted.
    crowded_at: Option<u64>,
    /// Whether to send nothing until the next tick or reply, for that reason.
    is_paused: bool,
    replies: Vec<Reply<T>>,
}

impl<T> Client<T> {
    /// `seed` must be random, if the user's client can send a command twice.
    pub fn new(shared: SharedPolicy, settings: Settings, seed: u64) -> Self {
        Self {
            shared,
            settings,
            session: Session::new(seed),
            breaker: Breaker::default(),
            queues: BTreeMap::new(),
            ready: VecDeque::new(),
            follow_ups: VecDeque::new(),
            flights: Vec::new(),
            last_flight: 0,
            ticks: 0,
            heard_at: 0,
            crowded_at: None,
            is_paused: false,
            replies: Vec::new(),
        }
    }

    /// A client with the same settings and no calls, as a forked child needs.
    pub fn twin(&self, seed: u64) -> Self {
        Self::new(self.shared.clone(), self.settings.clone(), seed)
    }

    /// The policy.
    pub fn shared(&self) -> &SharedPolicy {
        &self.shared
    }

    /// Takes a call, at the timestamp `supplied` or else the store's. Here and below, `now` is Unix
    /// time on a clock that never steps back.
    pub fn submit(&mut self, caller: T, key: Key, call: Call, supplied: Option<Timestamp>, now: Timestamp) {
        let pending = Pending { caller, call, supplied, since: self.ticks };
        if !self.breaker.may_ask(now) {
            return self.fail(pending, Cause::Resting, now);
        }
        let subject = (key, supplied.is_some());
        let queue = self.queues.entry(subject).or_insert_with(|| {
            self.ready.push_back(subject);
            Queue { calls: VecDeque::new(), moved_at: None }
        });
        queue.calls.push_back(pending);
    }

    /// The next commands to send, if there are any and there is room for them.
    pub fn take_off(&mut self, now: Timestamp) -> Option<Flight> {
        if self.is_paused || self.flights.len() >= self.settings.max_flights {
            return None;
        }
        let mut requests = Vec::new();
        while requests.len() < self.settings.max_commands
            && let Some(request) = self.follow_ups.pop_front().or_else(|| self.next_request(now))
        {
            requests.push(request);
        }
        if requests.is_empty() {
            return None;
        }
        let commands = requests.iter().map(|request| request.command(self.name(request.subject))).collect();
        self.last_flight = self.last_flight.wrapping_add(1);
        self.flights.push((self.last_flight, requests));
        Some(Flight { id: self.last_flight, commands })
    }

    /// Takes the result of each command of a flight. One that has been given up is ignored.
    pub fn land(&mut self, flight: u32, results: &[Result<&[u8], Fault>], now: Timestamp) {
        let Some(place) = self.flights.iter().position(|&(id, _)| id == flight) else {
            return;
        };
        let (_, requests) = self.flights.swap_remove(place);
        debug_assert_eq!(requests.len(), results.len());
        for (command, mut request) in requests.into_iter().enumerate() {
            let result = results.get(command).copied().unwrap_or(Err(Fault::Error));
            if let Ok(_) | Err(Fault::NoScript) = result {
                self.hear(request.subject);
            }
            match (result, request.script) {
                (Err(Fault::Crowded), _) if self.settings.store == Store::Redis => {
                    (self.crowded_at, self.is_paused) = (Some(self.ticks), true);
                    self.follow_ups.push_back(request);
                }
                // The answers stand without it, and a later caller folds instead.
                (_, Script::Fold) => self.finish(&mut request),
                (Ok(reply), _) => self.read(request, reply, now),
                (Err(Fault::NoScript), Script::Append) => {
                    self.follow_ups.push_back(Request { script: Script::AppendInFull, ..request });
                }
                (Err(Fault::NoScript | Fault::Error), _) => {
                    self.give_up(request, Cause::Error { command }, now)
                }
                (Err(Fault::Crowded), _) => self.give_up(request, Cause::Crowded, now),
                (Err(Fault::Refused), _) => {
                    let name = &self.name(request.subject);
                    self.give_up(request, Cause::Refused { command, name }, now);
                }
            }
        }
    }

    /// Whether any call or fold is under way.
    pub fn is_busy(&self) -> bool {
        !(self.queues.is_empty() && self.flights.is_empty() && self.follow_ups.is_empty())
    }

    /// The nanoseconds from one [`tick`](Self::tick) to the next.
    pub fn tick_length(&self) -> u64 {
        self.settings.timeout.div_ceil(self.patience())
    }

    /// Ends the calls whose time is up, and returns the flights that nobody waits for any more.
    pub fn tick(&mut self, now: Timestamp) -> Vec<u32> {
        (self.ticks, self.is_paused) = (self.ticks + 1, false);
        // A full pool says nothing of the store, unless it filled with calls that timed out.
        let is_crowded = self.crowded_at.is_some_and(|at| self.ticks - at <= self.patience());
        let cause = if is_crowded && self.breaker.is_content() { Cause::Crowded } else { Cause::Silent };
        self.expire_queues(cause, now);
        for mut request in take(&mut self.follow_ups) {
            if self.age(&mut request, cause, now) {
                self.finish(&mut request);
            } else {
                self.follow_ups.push_back(request);
            }
        }
        let mut given_up = Vec::new();
        for (id, mut requests) in take(&mut self.flights) {
            if requests.iter_mut().fold(true, |all, request| self.age(request, cause, now) & all) {
                if let Cause::Silent = cause {
                    self.breaker.timed_out(now);
                }
                requests.iter_mut().for_each(|request| self.finish(request));
                given_up.push(id);
            } else {
                self.flights.push((id, requests));
            }
        }
        given_up
    }

    /// The calls that have ended since this was last asked.
    pub fn take_replies(&mut self) -> Vec<Reply<T>> {
        take(&mut self.replies)
    }

    /// The timeout in ticks.
    fn patience(&self) -> u64 {
        (self.settings.timeout / SHORTEST_TICK).clamp(1, TICKS)
    }

    fn is_overdue(&self, since: u64) -> bool {
        self.ticks - since >= self.patience()
    }

    fn name(&self, (key, supplied): Subject) -> String {
        self.settings.prefix.clone() + &self.shared.name(key, supplied)
    }

    fn next_request(&mut self, now: Timestamp) -> Option<Request<T>> {
        loop {
            let subject = self.ready.pop_front()?;
            let queue = self.queues.get_mut(&subject)?;
            let moved_at = *queue.moved_at.get_or_insert(self.heard_at);
            let (mut line, mut calls, mut since) = (String::new(), Vec::new(), 0);
            for pending in queue.calls.drain(..queue.calls.len().min(MAX_LINE)) {
                pending.call.spell(pending.supplied, &mut line);
                since = pending.since.max(moved_at);
                calls.push(Some(Pending { since, ..pending }));
            }
            if calls.is_empty() {
                self.queues.remove(&subject);
                continue;
            }
            let argument = match self.settings.store {
                Store::Redis => self.session.request(&self.shared, line.as_bytes()),
                Store::DurableObject => line,
            };
            return Some(Request {
                subject,
                script: Script::Append,
                argument,
                calls,
                held: Vec::new(),
                holds_key: true,
                since,
                first_sent: now,
            });
        }
    }

    fn hear(&mut self, subject: Subject) {
        self.breaker.replied();
        (self.heard_at, self.is_paused) = (self.ticks, false);
        if let Some(moved_at) = self.queues.get_mut(&subject).and_then(|queue| queue.moved_at.as_mut()) {
            *moved_at = self.ticks;
        }
    }

    fn read(&mut self, mut request: Request<T>, reply: &[u8], now: Timestamp) {
        let (mut answers, waited_ms) = (Vec::new(), now.0.saturating_sub(request.first_sent.0) / 1_000_000);
        let fold = match self.session.read(&self.shared, reply, waited_ms, &mut answers) {
            Ok(Next::Resend(argument)) => return self.follow_ups.push_back(Request { argument, ..request }),
            Ok(Next::TooLate) => return self.give_up(request, Cause::Silent, now),
            Ok(_) if answers.len() != request.calls.len() => Err(SharedError::Damaged),
            Ok(Next::Done) => Ok(None),
            Ok(Next::Fold(fold)) => Ok(Some(fold).filter(|_| self.settings.store == Store::Redis)),
            Err(error) => Err(error),
        };
        if let Err(error) = fold {
            let name = &self.name(request.subject);
            return self.give_up(request, Cause::Unusable { error, name }, now);
        }
        let answered = take(&mut request.calls).into_iter().zip(answers);
        request.held = answered
            .filter_map(|(pending, answer)| Some(Reply { caller: pending?.caller, answer, failure: None }))
            .collect();
        match fold {
            Ok(Some(argument)) => self.follow_ups.push_front(Request {
                script: Script::Fold,
                argument,
                since: self.ticks,
                ..request
            }),
            _ => self.finish(&mut request),
        }
    }

    fn give_up(&mut self, mut request: Request<T>, cause: Cause<'_>, now: Timestamp) {
        take(&mut request.calls).into_iter().flatten().for_each(|pending| self.fail(pending, cause, now));
        self.finish(&mut request);
    }

    fn fail(&mut self, pending: Pending<T>, cause: Cause<'_>, now: Timestamp) {
        self.replies.push(self.settings.fail(&self.shared, pending, cause, now));
    }

    /// Passes on the request's replies, and lets the key's next calls go.
    fn finish(&mut self, request: &mut Request<T>) {
        debug_assert!(request.calls.iter().all(Option::is_none));
        self.replies.append(&mut request.held);
        if !take(&mut request.holds_key) {
            return;
        }
        match self.queues.get_mut(&request.subject) {
            Some(queue) if !queue.calls.is_empty() => {
                // Replies on other keys must not prolong the wait for a node that is silent.
                if request.script == Script::Fold || queue.moved_at == Some(self.ticks) {
                    queue.moved_at = None;
                }
                self.ready.push_back(request.subject);
            }
            _ => _ = self.queues.remove(&request.subject),
        }
    }

    /// Ends the request's calls whose time is up, and returns whether that of all of it is.
    fn age(&mut self, request: &mut Request<T>, cause: Cause<'_>, now: Timestamp) -> bool {
        if request.script == Script::Fold {
            // Nobody waits long for a fold.
            self.finish(request);
        }
        for place in &mut request.calls {
            if let Some(pending) = place.take_if(|pending| self.is_overdue(pending.since)) {
                self.fail(pending, cause, now);
            }
        }
        self.is_overdue(request.since)
    }

    fn expire_queues(&mut self, cause: Cause<'_>, now: Timestamp) {
        let mut queues = take(&mut self.queues);
        for queue in queues.values_mut() {
            let moved_at = queue.moved_at.unwrap_or(self.heard_at);
            while queue.calls.front().is_some_and(|pending| self.is_overdue(pending.since.max(moved_at)))
                && let Some(pending) = queue.calls.pop_front()
            {
                self.fail(pending, cause, now);
            }
        }
        self.queues = queues;
    }
}
