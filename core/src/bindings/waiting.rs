//! The logic of `acquire`, without the sleeping: whose turn it is, and what to do with it.
//!
//! Waiters for one key stand in a [`Line`]. Only its head calls `reserve`, with
//! [`booking_window`] as `max_wait`, and follows the [`Step`] that the decision gives. So a waiter
//! is charged only when its turn is near: leaving is free, and refunds and blocks reach it.

use alloc::collections::VecDeque;
use core::time::Duration;

use crate::Decision;

/// How far ahead the head of a line books. A timer that is late by less does not lower the rate.
const BOOK_AHEAD: Duration = Duration::from_millis(5);

/// The `max_wait` for a waiter with `time_left` nanoseconds until its timeout, if it has one.
pub fn booking_window(time_left: Option<u64>) -> Duration {
    time_left.map_or(BOOK_AHEAD, |left| BOOK_AHEAD.min(Duration::from_nanos(left)))
}

/// What the head of a line does after its `reserve`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Step {
    /// It is booked: leave the line, sleep this many nanoseconds, and go.
    Go(u64),
    /// Sleep this many nanoseconds, or until a refund or reset, and try again.
    Retry(u64),
    /// Its time is up.
    TimedOut,
    /// The cost can never fit.
    Never,
}

impl Step {
    /// A waiter stays until its timeout even if its turn seems later, as a refund may bring it near.
    pub fn after(decision: &Decision, time_left: Option<u64>) -> Self {
        match (decision.retry_after_ns, time_left) {
            _ if decision.allowed => Self::Go(decision.delay_ns),
            (None, _) => Self::Never,
            (Some(_), Some(0)) => Self::TimedOut,
            // The booking window reached the deadline, so only a refund can help.
            (Some(_), Some(left)) if booking_window(time_left) < BOOK_AHEAD => Self::Retry(left),
            (Some(wait), left) => Self::Retry(wait.min(left.unwrap_or(u64::MAX))),
        }
    }
}

/// A place in a [`Line`]. Later ones are greater.
pub type Ticket = u64;

/// Waiters in order of arrival.
///
/// A waiter that can vanish without leaving holds a lease, and is skipped once that runs out.
/// Others pass `u64::MAX`.
#[derive(Clone, Debug, Default)]
pub struct Line {
    /// Tickets in order, each with the end of its lease.
    places: VecDeque<(Ticket, u64)>,
    issued: Ticket,
    /// Calls to `leave` since their places were last cleared away.
    departures: usize,
}

impl Line {
    /// Whether there is memory for the next `join` or `renew`, which would abort without it.
    pub fn make_room(&mut self) -> bool {
        self.places.try_reserve(1).is_ok()
    }

    /// Joins at the back.
    pub fn join(&mut self, lease_until: u64) -> Ticket {
        self.issued += 1;
        self.places.push_back((self.issued, lease_until));
        self.issued
    }

    /// Extends a lease, and returns how many stand ahead. One that ran out gets its place back.
    pub fn renew(&mut self, ticket: Ticket, lease_until: u64) -> usize {
        let ahead = self.ahead_of(ticket);
        match self.places.get_mut(ahead) {
            Some((found, lease)) if *found == ticket => *lease = lease_until,
            _ => self.places.insert(ahead, (ticket, lease_until)),
        }
        ahead
    }

    /// Leaves the line. So that this costs no more in a long one, the place stays a while with a
    /// lease that has run out.
    pub fn leave(&mut self, ticket: Ticket) {
        let ahead = self.ahead_of(ticket);
        if let Some((_, lease)) = self.places.get_mut(ahead).filter(|(found, _)| *found == ticket) {
            *lease = 0;
            self.departures += 1;
        }
        if self.departures * 2 > self.places.len() {
            self.places.retain(|&(_, lease)| lease > 0);
            self.departures = 0;
        }
    }

    /// Whose turn it is at `now`, after dropping heads whose lease has run out.
    pub fn head(&mut self, now: u64) -> Option<Ticket> {
        while self.places.front()?.1 < now.max(1) {
            self.places.pop_front();
        }
        self.places.front().map(|&(ticket, _)| ticket)
    }

    fn ahead_of(&self, ticket: Ticket) -> usize {
        match self.places.front() {
            Some(&(first, _)) if first >= ticket => 0,
            _ => self.places.partition_point(|&(other, _)| other < ticket),
        }
    }
}
