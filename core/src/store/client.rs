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
use alloc::sync::Arc;
use alloc::vec::Vec;
use core::mem::{swap, take};

use super::outage::{Breaker, Cause, Fault};
use super::request::{Answer, Command, Flight, Next, Parcel, Pending, Reply, Request, Subject};
use super::scoped::{Reading, Views, note_freed};
use super::sessions::AnySession;
use super::{Settings, SharedError, SharedPolicy, Store};
use crate::operation::{Call, Operation};
use crate::{Decision, Key, Timestamp};

/// The most calls in a line. Some thousands of callers then need ten round trips, and a line still
/// takes Redis only microseconds to copy and checksum.
const MAX_LINE: usize = 512;

// A round of waiters goes in one request.
const _: () = assert!(crate::wait::MAX_ROUND <= MAX_LINE);

/// A timeout is this many ticks. It takes an event loop about twenty turns to connect and get a reply,
/// so even if each turn is longer than the whole timeout, the reply comes first.
const TICKS: u64 = 32;

/// A short timeout has fewer ticks. Timers are about a millisecond late, and that would add up.
const SHORTEST_TICK: u64 = 5_000_000;

/// The calls on a key that have yet to be sent. A key has one while it is ready or has a request.
struct Queue<T> {
    calls: VecDeque<Pending<T>>,
    /// The tick of the last reply that moved them up. `None` while they wait for any flight to end.
    moved_at: Option<u64>,
}

/// One process's dealings with a store, for one limiter and its handles. `T` stands for a caller.
///
/// After each event, send what [`take_off`](Self::take_off) gives until it gives nothing. While it
/// [`is_busy`](Self::is_busy), call [`tick`](Self::tick) from a timer.
pub struct Client<T> {
    settings: Settings,
    session: AnySession,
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
    pub fn new(settings: Settings, seed: u64) -> Self {
        Self {
            session: AnySession::new(&settings, seed),
            settings,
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
        Self::new(self.settings.clone(), seed)
    }

    /// Its settings.
    pub fn settings(&self) -> &Settings {
        &self.settings
    }

    /// Exchanges what it knows of its keys for `views`. So twins can take turns with one set.
    pub fn swap_views(&mut self, views: &mut Views) {
        if let Some(own) = self.session.views() {
            swap(own, views);
        }
    }

    /// The denial of a call on the store's clock, if its key is being flooded. Otherwise `submit` the call.
    /// Here and below, `now` is Unix time on a clock that never steps back.
    #[inline]
    pub fn deny(&mut self, shared: &SharedPolicy, key: Key, call: &Call, now: Timestamp) -> Option<Decision> {
        // A file is read in microseconds, which is not worth an answer that may be out of date.
        let views = self.session.views().filter(|_| self.settings.store != Store::Sqlite)?;
        views.deny(key, &shared.policy, call, now)
    }

    /// Takes a call, at the timestamp `supplied` or else the store's.
    pub fn submit(
        &mut self,
        caller: T,
        shared: Arc<SharedPolicy>,
        (key, call): (Key, Call),
        supplied: Option<Timestamp>,
        now: Timestamp,
    ) {
        let pending = Pending { caller, shared, call, supplied, since: self.ticks };
        if !self.breaker.may_ask(now) {
            return self.fail(pending, Cause::Resting, now);
        }
        if call.operation.frees_quota() {
            note_freed(key);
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
        let Settings { store, max_keys, max_commands, .. } = self.settings;
        let is_one_command = store == Store::Redis && self.settings.scope.is_some() && max_keys > 1;
        let mut requests = Vec::new();
        while requests.len() < if is_one_command { max_keys } else { max_commands }
            && let Some(request) = self.follow_ups.pop_front().or_else(|| self.next_request(now))
        {
            requests.push(request);
        }
        if requests.is_empty() {
            return None;
        }
        let commands = requests.chunks(if is_one_command { max_keys } else { 1 });
        let commands = commands.map(|requests| Command::new(&self.settings, requests)).collect();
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
        debug_assert!(results.len() == 1 || results.len() == requests.len());
        let (keys, mut requests) =
            (if results.len() == 1 { requests.len() } else { 1 }, requests.into_iter());
        for command in 0..requests.len() / keys {
            let result = results.get(command).copied().unwrap_or(Err(Fault::Error));
            let mut readings = Reading::split(result.unwrap_or_default(), keys);
            for request in requests.by_ref().take(keys) {
                match result {
                    Ok(reply) => self.read(request, (reply, readings.next()), now),
                    Err(Fault::CrossSlot) if keys > 1 => {
                        self.settings.max_keys = 1;
                        self.follow_ups.push_back(request);
                    }
                    Err(fault) => self.meet(fault, request, command, now),
                }
            }
        }
    }

    /// Starts every wait again, as the store has been seen to work for others. That is load, not silence.
    pub fn hear_of_progress(&mut self) {
        let flying = self.flights.iter_mut().flat_map(|(_, requests)| requests);
        for request in flying.chain(&mut self.follow_ups) {
            request.since = self.ticks;
            request.calls.iter_mut().flatten().for_each(|pending| pending.since = self.ticks);
        }
        self.queues.values_mut().flat_map(|queue| &mut queue.moved_at).for_each(|at| *at = self.ticks);
        self.heard_at = self.ticks;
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

    fn next_request(&mut self, now: Timestamp) -> Option<Request<T>> {
        loop {
            let subject = self.ready.pop_front()?;
            let queue = self.queues.get_mut(&subject)?;
            let moved_at = *queue.moved_at.get_or_insert(self.heard_at);
            // A lease's renewal is a refund and a check, which must not be parted.
            let is_refund = |each: &Pending<T>| each.call.operation == Operation::Refund;
            let most = MAX_LINE - usize::from(queue.calls.get(MAX_LINE - 1).is_some_and(is_refund));
            let calls = queue.calls.drain(..queue.calls.len().min(most));
            let calls: Vec<_> =
                calls.map(|each| Some(Pending { since: each.since.max(moved_at), ..each })).collect();
            let Some(Some(youngest)) = calls.last() else {
                self.queues.remove(&subject);
                continue;
            };
            return Some(Request {
                subject,
                shared: youngest.shared.clone(),
                parcel: self.session.pack(subject, &calls, now),
                is_fold: false,
                needs_script: false,
                since: youngest.since,
                calls,
                held: Vec::new(),
                holds_key: true,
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

    fn meet(&mut self, fault: Fault, mut request: Request<T>, command: usize, now: Timestamp) {
        match fault {
            Fault::Crowded if self.settings.store == Store::Redis => {
                (self.crowded_at, self.is_paused) = (Some(self.ticks), true);
                self.follow_ups.push_back(request);
            }
            Fault::NoScript if !request.needs_script => {
                self.hear(request.subject);
                self.follow_ups.push_back(Request { needs_script: true, ..request });
            }
            // The answers stand without it, and a later caller folds instead.
            _ if request.is_fold => self.finish(&mut request),
            Fault::NoScript | Fault::CrossSlot | Fault::Error => {
                self.give_up(request, Cause::Error { command }, now);
            }
            Fault::Crowded => self.give_up(request, Cause::Crowded, now),
            Fault::Refused => {
                let name = &request.name(&self.settings);
                self.give_up(request, Cause::Refused { command, name }, now);
            }
        }
    }

    fn read(&mut self, mut request: Request<T>, reply: (&[u8], Option<Reading<'_>>), now: Timestamp) {
        self.hear(request.subject);
        request.needs_script = false;
        let mut answers = Vec::with_capacity(request.calls.len());
        let folds = match self.session.read(&mut request, reply, now, &mut answers) {
            _ if request.is_fold => return self.finish(&mut request),
            Ok(Next::Resend(())) => return self.follow_ups.push_back(request),
            Ok(Next::TooLate) => return self.give_up(request, Cause::Silent, now),
            Ok(_) if answers.len() != request.calls.len() => Err(SharedError::Damaged),
            Ok(Next::Done) => Ok(false),
            Ok(Next::Fold(())) => Ok(self.settings.store == Store::Redis),
            Err(error) => Err(error),
        };
        if let Err(error) = folds {
            let name = &request.name(&self.settings);
            return self.give_up(request, Cause::Unusable { error, name }, now);
        }
        let answered = take(&mut request.calls).into_iter().zip(answers);
        let replies = if folds == Ok(true) { &mut request.held } else { &mut self.replies };
        replies.extend(
            answered.filter_map(|(pending, answer)| {
                Some(Reply { caller: pending?.caller, answer, failure: None })
            }),
        );
        if folds == Ok(true) {
            return self.follow_ups.push_front(Request { is_fold: true, since: self.ticks, ..request });
        }
        self.finish(&mut request);
        self.deny_queue(request.subject, now);
    }

    /// Denies the calls that came during a flood while the store was being asked.
    fn deny_queue(&mut self, subject @ (key, supplied): Subject, now: Timestamp) {
        let Some(mut calls) =
            self.queues.get_mut(&subject).filter(|_| !supplied).map(|queue| take(&mut queue.calls))
        else {
            return;
        };
        while let Some(denial) =
            calls.front().and_then(|first| self.deny(&first.shared, key, &first.call, now))
            && let Some(Pending { caller, .. }) = calls.pop_front()
        {
            self.replies.push(Reply { caller, answer: Answer::Decided(denial), failure: None });
        }
        self.queues.entry(subject).and_modify(|queue| queue.calls = calls);
    }

    fn give_up(&mut self, mut request: Request<T>, cause: Cause<'_>, now: Timestamp) {
        take(&mut request.calls).into_iter().flatten().for_each(|pending| self.fail(pending, cause, now));
        self.finish(&mut request);
    }

    fn fail(&mut self, pending: Pending<T>, cause: Cause<'_>, now: Timestamp) {
        self.replies.push(self.settings.fail(pending, cause, now));
    }

    /// Passes on the request's replies, and lets the key's next calls go.
    fn finish(&mut self, request: &mut Request<T>) {
        debug_assert!(request.calls.iter().all(Option::is_none));
        if matches!(&request.parcel, Parcel::Scoped(ask) if ask.frees_quota()) {
            note_freed(request.subject.0);
        }
        self.replies.append(&mut request.held);
        if !take(&mut request.holds_key) {
            return;
        }
        match self.queues.get_mut(&request.subject) {
            Some(queue) if !queue.calls.is_empty() => {
                // Replies on other keys must not prolong the wait for a node that is silent.
                if request.is_fold || queue.moved_at == Some(self.ticks) {
                    queue.moved_at = None;
                }
                self.ready.push_back(request.subject);
            }
            _ => _ = self.queues.remove(&request.subject),
        }
    }

    /// Ends the request's calls whose time is up, and returns whether that of all of it is.
    fn age(&mut self, request: &mut Request<T>, cause: Cause<'_>, now: Timestamp) -> bool {
        if request.is_fold {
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
