//! Follows the orders of one key's [`Line`], for threads and tasks of Rust.

use alloc::vec::Vec;
use core::mem::replace;
use core::task::Waker;
use core::time::Duration;
use std::collections::HashMap;
use std::time::Instant;

use super::lines::{Ask, Booker, Progress, refundable};
use super::{FOREVER, Line, Setting, Step, Ticket, Waiter};
use crate::Decision;
use crate::operation::Operation;
use crate::sync::AcquireError;
use crate::time::saturating_nanos;

struct Caller<T, E> {
    waiter: Waiter,
    ask: Ask<T>,
    /// What its `reserve` came to. A booking is refunded if it does not go.
    answer: Option<Result<Decision, E>>,
    waker: Option<Waker>,
}

/// Those whom a call wakes are added to its `woken`, to be woken once the lock is free.
pub(super) struct Callers<T, E> {
    line: Line,
    callers: HashMap<Ticket, Caller<T, E>>,
    is_remote: bool,
    /// The line's time 0.
    origin: Instant,
}

impl<T, E> Callers<T, E> {
    pub fn new(is_remote: bool, origin: Instant) -> Self {
        let line = Line::new(Setting { is_remote, is_isolated: false });
        Self { line, callers: HashMap::new(), is_remote, origin }
    }

    pub fn is_empty(&self) -> bool {
        self.callers.is_empty()
    }

    pub fn add(&mut self, ticket: Ticket, group: u64, ask: Ask<T>, deadline: Option<Instant>) {
        let waiter = Waiter { ticket, group, deadline: deadline.map_or(FOREVER, |at| self.nanos(at)) };
        self.callers.insert(ticket, Caller { waiter, ask, answer: None, waker: None });
    }

    pub fn swap_waker(&mut self, ticket: Ticket, waker: Option<Waker>) -> Option<Waker> {
        replace(&mut self.callers.get_mut(&ticket)?.waker, waker)
    }

    /// Returns false if nobody wants it any more.
    pub fn answer(&mut self, ticket: Ticket, answer: Result<Decision, E>, now: Instant) -> bool {
        let is_wanted = self.line.answer(ticket, answer.as_ref().ok(), self.nanos(now));
        if let Some(caller) = self.callers.get_mut(&ticket).filter(|_| is_wanted) {
            caller.answer = Some(answer);
        }
        is_wanted
    }

    fn nanos(&self, at: Instant) -> u64 {
        saturating_nanos(at.saturating_duration_since(self.origin))
    }
}

impl<T, E: From<AcquireError>> Callers<T, E> {
    pub fn poll<B: Booker<Terms = T, Error = E> + ?Sized>(
        &mut self,
        booker: &B,
        ticket: Ticket,
        now: fn() -> Instant,
        woken: &mut Vec<Waker>,
    ) -> Progress<E> {
        while let Some(caller) = self.callers.get(&ticket) {
            let end = match self.line.poll(caller.waiter, self.nanos(now())) {
                Step::Sleep(FOREVER) => return Progress::Sleep(None),
                Step::Sleep(until) => {
                    return Progress::Sleep(self.origin.checked_add(Duration::from_nanos(until)));
                }
                Step::Ask(asker, max_wait) => {
                    let book =
                        |its: &Caller<T, E>| booker.book(&its.ask, asker, Duration::from_nanos(max_wait));
                    if let Some(answer) = self.callers.get(&asker).and_then(book) {
                        self.answer(asker, answer, now());
                    }
                    continue;
                }
                order @ (Step::Refund(_) | Step::Wake(_) | Step::Forget(_)) => {
                    self.obey(booker, order, woken);
                    continue;
                }
                Step::Go | Step::Failed => {
                    self.callers.get_mut(&ticket).and_then(|caller| caller.answer.take())
                }
                Step::TimedOut => Some(Err(AcquireError::TimedOut.into())),
                Step::Never => Some(Err(AcquireError::NeverFits.into())),
            };
            self.leave(booker, ticket, woken);
            return end.map_or(Progress::Left, Progress::Ended);
        }
        Progress::Left
    }

    pub fn leave<B: Booker<Terms = T> + ?Sized>(
        &mut self,
        booker: &B,
        ticket: Ticket,
        woken: &mut Vec<Waker>,
    ) {
        self.line.leave(ticket);
        self.give_back(booker, ticket);
        self.callers.remove(&ticket);
        self.follow(booker, woken);
    }

    pub fn hear<B: Booker<Terms = T> + ?Sized>(
        &mut self,
        booker: &B,
        operation: Operation,
        woken: &mut Vec<Waker>,
    ) {
        self.line.hear(operation);
        self.follow(booker, woken);
    }

    pub fn follow<B: Booker<Terms = T> + ?Sized>(&mut self, booker: &B, woken: &mut Vec<Waker>) {
        while let Some(order) = self.line.next_order() {
            self.obey(booker, order, woken);
        }
    }

    fn obey<B: Booker<Terms = T> + ?Sized>(&mut self, booker: &B, order: Step, woken: &mut Vec<Waker>) {
        match order {
            Step::Refund(ticket) => self.give_back(booker, ticket),
            Step::Wake(ticket) => {
                woken.extend(self.callers.get(&ticket).and_then(|caller| caller.waker.clone()))
            }
            _ => debug_assert!(false, "only a poll asks, and only an isolated line forgets"),
        }
    }

    fn give_back<B: Booker<Terms = T> + ?Sized>(&mut self, booker: &B, ticket: Ticket) {
        if let Some(caller) = self.callers.get_mut(&ticket)
            && let Some(charged_at) = caller.answer.take().and_then(|answer| refundable(&answer.ok()?))
        {
            booker.unbook(&caller.ask, charged_at);
            // A store's refund is heard of when it has been made.
            if !self.is_remote {
                self.line.hear(Operation::Refund);
            }
        }
    }
}
