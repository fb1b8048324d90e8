//! A limiter's lines, one for each key that has waiters, for threads and tasks of Rust.
//!
//! A limiter that is a [`Booker`] gets all of `acquire` but the sleeping.

use alloc::vec::Vec;
use core::fmt;
use core::sync::atomic::AtomicUsize;
use core::sync::atomic::Ordering::Relaxed;
use core::task::Waker;
use core::time::Duration;
use std::collections::HashMap;
use std::sync::Mutex;
use std::time::Instant;

use super::Ticket;
use super::callers::Callers;
use crate::amounts::Amounts;
use crate::operation::Operation;
use crate::sync::{AcquireError, lock};
use crate::{Decision, Key, Timestamp};

/// What a waiter wants.
#[derive(Clone, Debug)]
pub struct Ask<Terms> {
    /// Whose line it stands in.
    pub key: Key,
    /// The policy of the handle that it came by.
    pub terms: Terms,
    /// Its cost under that policy.
    pub cost: Amounts,
}

/// A limiter, as its lines call it. They hold their lock meanwhile, so it must not call them back.
pub trait Booker {
    /// A policy, in the form that the limiter needs.
    type Terms;
    /// Why a wait fails.
    type Error: From<AcquireError>;

    /// The lines that all its handles share.
    fn lines(&self) -> &Lines<Self::Terms, Self::Error>;

    /// Calls `reserve`. A store gives `None`, and its decision to [`answer`](Self::answer) later.
    fn book(
        &self,
        ask: &Ask<Self::Terms>,
        ticket: Ticket,
        max_wait: Duration,
    ) -> Option<Result<Decision, Self::Error>>;

    /// Calls `refund`.
    fn unbook(&self, ask: &Ask<Self::Terms>, charged_at: Timestamp);

    /// Puts a waiter at the end of its key's line, and polls it once. Unless that ends its wait, it must
    /// poll again to be woken, and [`leave`](Self::leave) if it stops early.
    fn join(
        &self,
        ask: Ask<Self::Terms>,
        group: u64,
        timeout: Duration,
        now: fn() -> Instant,
    ) -> (Ticket, Progress<Self::Error>) {
        let (lines, start) = (self.lines(), now());
        lines.change(|all, woken| {
            all.last_ticket += 1;
            let (key, ticket) = (ask.key, all.last_ticket);
            let line = all.by_key.entry(key).or_insert_with(|| Callers::new(lines.is_remote, start));
            line.add(ticket, group, ask, start.checked_add(timeout));
            // Before the limiter is asked, so that whoever refunds after that sees a line.
            lines.count.store(all.by_key.len(), Relaxed);
            (ticket, all.with(key, |line| line.poll(self, ticket, now, woken)).unwrap_or(Progress::Left))
        })
    }

    /// Serves the line, and says what has become of this waiter.
    fn poll(&self, key: Key, ticket: Ticket, waker: &Waker, now: fn() -> Instant) -> Progress<Self::Error> {
        let poll = |line: &mut Callers<_, _>, woken: &mut _| {
            line.swap_waker(ticket, Some(waker.clone()));
            line.poll(self, ticket, now, woken)
        };
        let progress = self.lines().change(|all, woken| all.with(key, |line| poll(line, woken)));
        progress.unwrap_or(Progress::Left)
    }

    /// Takes a waiter out, if it is still in, and gives back any booking. It is woken to see that.
    fn leave(&self, key: Key, ticket: Ticket) {
        self.lines().change(|all, woken| {
            all.with(key, |line| {
                woken.extend(line.swap_waker(ticket, None));
                line.leave(self, ticket, woken);
            })
        });
    }

    /// Takes a store's answer to [`book`](Self::book).
    fn answer(
        &self,
        ask: &Ask<Self::Terms>,
        ticket: Ticket,
        answer: Result<Decision, Self::Error>,
        now: Instant,
    ) {
        let charged_at = answer.as_ref().ok().and_then(refundable);
        let is_wanted = self.lines().change(|all, woken| {
            all.with(ask.key, |line| {
                let is_wanted = line.answer(ticket, answer, now);
                line.follow(self, woken);
                is_wanted
            })
        });
        if let Some(charged_at) = charged_at.filter(|_| is_wanted != Some(true)) {
            self.unbook(ask, charged_at);
        }
    }

    /// Tells the line of `key`, or every line, of an operation that has been made.
    fn hear(&self, key: Option<Key>, operation: Operation) {
        if self.lines().count.load(Relaxed) == 0 {
            return;
        }
        self.lines().change(|all, woken| {
            let tell = |line: &mut Callers<_, _>| line.hear(self, operation, woken);
            match key {
                Some(key) => all.by_key.get_mut(&key).into_iter().for_each(tell),
                None => all.by_key.values_mut().for_each(tell),
            }
        });
    }
}

/// When `decision` charged, if it is sure to have. A refund of what a failed store never charged
/// would make quota.
pub fn refundable(decision: &Decision) -> Option<Timestamp> {
    decision.at.filter(|_| !decision.degraded)
}

/// What a poll came to.
#[expect(clippy::large_enum_variant, reason = "it is only ever returned")]
pub enum Progress<E> {
    /// Sleep until woken, or until this time.
    Sleep(Option<Instant>),
    /// The wait is over, and the waiter is out of the line.
    Ended(Result<Decision, E>),
    /// It had left already.
    Left,
}

/// The waiters of a limiter.
pub struct Lines<T, E> {
    is_remote: bool,
    /// How many keys have a line, so that calls need no lock while nobody waits.
    count: AtomicUsize,
    all: Mutex<All<T, E>>,
}

impl<T, E> fmt::Debug for Lines<T, E> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Lines").field("count", &self.count).finish_non_exhaustive()
    }
}

impl<T, E> Lines<T, E> {
    /// If the limiter `is_remote`, it answers later.
    pub fn new(is_remote: bool) -> Self {
        let all = Mutex::new(All { by_key: HashMap::new(), last_ticket: 0 });
        Self { is_remote, count: AtomicUsize::new(0), all }
    }

    /// Whether anybody waits for `key`.
    pub fn has(&self, key: Key) -> bool {
        self.count.load(Relaxed) > 0 && lock(&self.all).by_key.contains_key(&key)
    }

    fn change<R>(&self, change: impl FnOnce(&mut All<T, E>, &mut Vec<Waker>) -> R) -> R {
        let (mut all, mut woken) = (lock(&self.all), Vec::new());
        let result = change(&mut all, &mut woken);
        self.count.store(all.by_key.len(), Relaxed);
        drop(all);
        woken.into_iter().for_each(Waker::wake);
        result
    }
}

struct All<T, E> {
    by_key: HashMap<Key, Callers<T, E>>,
    last_ticket: Ticket,
}

impl<T, E> All<T, E> {
    /// Makes a call on the line of `key`, and drops the line if that empties it.
    fn with<R>(&mut self, key: Key, call: impl FnOnce(&mut Callers<T, E>) -> R) -> Option<R> {
        let line = self.by_key.get_mut(&key)?;
        let result = call(line);
        if line.is_empty() {
            self.by_key.remove(&key);
        }
        Some(result)
    }
}
