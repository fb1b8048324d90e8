//! Slots with keys and a queue, as a state machine. A binding sleeps and wakes.
//!
//! ```text
//!  enter ─▶ a grant, a refusal, or a ticket ─▶ next_to_wake ─▶ answer ─▶ a grant or a refusal
//!                                     └─▶ leave
//! ```

use alloc::collections::VecDeque;
use core::fmt;

use super::holdings::Holdings;
use super::queue::{Queue, Waiter};
use super::shares::Shares;
use super::slots::Slots;
use super::{ConcurrencyOptions, ConcurrencyStatus, Outcome};
use crate::error::Error;
use crate::key::Key;
use crate::time::Timestamp;

/// Why a caller got no slot.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Refusal {
    pub(crate) is_key_limit: bool,
    pub(crate) is_timeout: bool,
}

impl Refusal {
    /// Whether its key held all that one key may. A server answers that with 429, and the rest with 503.
    pub const fn is_key_limit(self) -> bool {
        self.is_key_limit
    }

    /// Whether it waited until its timeout.
    pub const fn is_timeout(self) -> bool {
        self.is_timeout
    }

    #[doc(hidden)]
    pub const fn message(self) -> &'static str {
        match (self.is_timeout, self.is_key_limit) {
            (true, _) => "the timeout passed before a slot was free",
            (false, true) => "the key has all the work in flight that per_key allows, and no room to wait",
            (false, false) => "there is no room for more work in flight, or to wait",
        }
    }
}

impl fmt::Display for Refusal {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(self.message())
    }
}

impl core::error::Error for Refusal {}

/// The right to one slot. It cannot be copied, so it is released at most once.
#[derive(Debug, Default)]
#[must_use]
pub struct Grant {
    pub(crate) key: Key,
    since: u64,
}

/// What became of a caller that may wait.
#[derive(Debug)]
#[must_use]
pub enum Entry {
    /// It need not wait, or cannot.
    Answered(Result<Grant, Refusal>),
    /// It has this ticket in the queue.
    Waiting(u64),
}

/// One limit on work in flight. After each call, wake those that [`next_to_wake`](Self::next_to_wake) gives.
#[derive(Debug)]
pub struct Pool {
    slots: Slots,
    holdings: Holdings,
    shares: Shares,
    per_key: u32,
    queue: Queue,
    max_waiting: u32,
    /// For waiters who are out of the queue, and have yet to hear of it.
    answers: VecDeque<(u64, Result<Grant, Refusal>)>,
    to_wake: VecDeque<u64>,
}

impl Pool {
    /// Fails if an option is out of bounds.
    pub fn new(options: ConcurrencyOptions) -> Result<Self, Error> {
        let (slots, per_key) = (Slots::new(options)?, options.per_key.unwrap_or(u32::MAX));
        Ok(Self {
            // Nobody should wait for what never comes.
            max_waiting: if slots.limit() == 0 || per_key == 0 { 0 } else { options.queue },
            slots,
            holdings: Holdings::default(),
            shares: Shares::default(),
            per_key,
            queue: Queue::default(),
            answers: VecDeque::new(),
            to_wake: VecDeque::new(),
        })
    }

    /// The limit, and how much of it is taken.
    pub fn status(&self) -> ConcurrencyStatus {
        ConcurrencyStatus {
            limit: self.slots.limit(),
            in_flight: self.slots.in_flight,
            waiting: self.queue.len(),
        }
    }

    /// Whether the time matters to the next call. If not, any earlier timestamp will do.
    #[inline]
    pub fn needs_time(&self) -> bool {
        !self.slots.is_fixed() || self.queue.len() > 0
    }

    /// A slot, for a caller that does not wait.
    #[inline]
    pub fn try_enter(&mut self, key: Key, priority: i32, now: Timestamp) -> Result<Grant, Refusal> {
        self.admit(key, priority, now).ok_or_else(|| self.refuse(key, priority, false))
    }

    /// A slot or a place in the queue, which is no use from `deadline` on.
    #[inline]
    pub fn enter(&mut self, key: Key, priority: i32, deadline: Timestamp, now: Timestamp) -> Entry {
        if let Some(grant) = self.admit(key, priority, now) {
            return Entry::Answered(Ok(grant));
        }
        if self.max_waiting == 0 || deadline <= now {
            return Entry::Answered(Err(self.refuse(key, priority, self.max_waiting > 0)));
        }
        let ticket = self.queue.push(key, priority, deadline.0);
        if self.queue.len() > self.max_waiting
            && let Some(shed) = self.queue.shed(&self.holdings, self.slots.strain.is_overloaded())
        {
            let refusal = self.refuse(shed.key, shed.priority, false);
            if shed.ticket == ticket {
                return Entry::Answered(Err(refusal));
            }
            self.tell(shed.ticket, Err(refusal));
        }
        Entry::Waiting(ticket)
    }

    /// A waiter whose answer has come.
    #[inline]
    pub fn next_to_wake(&mut self) -> Option<u64> {
        self.to_wake.pop_front()
    }

    /// Whether a waiter's answer has come.
    #[cfg(feature = "bindings")]
    pub fn has_answer(&self, ticket: u64) -> bool {
        self.answers.iter().any(|&(its, _)| its == ticket)
    }

    /// A waiter's answer, if it has come. It is given once.
    pub fn answer(&mut self, ticket: u64) -> Option<Result<Grant, Refusal>> {
        let place = self.answers.iter().position(|&(its, _)| its == ticket)?;
        self.answers.remove(place).map(|(_, answer)| answer)
    }

    /// A waiter gives up. A slot that has come for it meanwhile goes to the next.
    pub fn leave(&mut self, ticket: u64, now: Timestamp) -> Refusal {
        match (self.answer(ticket), self.queue.remove(ticket)) {
            (Some(Err(refusal)), _) => return refusal,
            (_, Some(Waiter { key, priority, .. })) => return self.refuse(key, priority, true),
            (Some(Ok(grant)), _) => self.release(grant, Outcome::Ignored, now),
            (None, None) => {}
        }
        Refusal { is_key_limit: false, is_timeout: true }
    }

    /// Frees a slot of this pool's, and serves those for whom there is now room.
    #[inline]
    pub fn release(&mut self, grant: Grant, outcome: Outcome, now: Timestamp) {
        self.slots.advance(now.0);
        self.holdings.remove(grant.key);
        if self.slots.free(grant.since, outcome, self.queue.len() > 0) {
            self.shares.age();
        }
        if self.slots.strain.is_calm() {
            self.shares.clear();
        }
        if self.queue.len() > 0 {
            self.serve();
        }
    }

    /// The free slots, while the default key may take and free them with nothing else to note.
    #[cfg(feature = "std")]
    #[inline]
    pub(crate) fn plain_room(&self) -> Option<u32> {
        let is_plain = !self.needs_time() && self.per_key == u32::MAX && self.slots.strain.is_calm();
        is_plain.then(|| self.slots.room())
    }

    /// Takes account of what the default key has done since `plain_room`, which left this much.
    #[cfg(feature = "std")]
    #[inline]
    pub(crate) fn set_plain_room(&mut self, room: u32) {
        let of_other_keys = self.slots.in_flight - self.holdings.of_default_key;
        self.slots.in_flight = self.slots.limit() - room;
        self.holdings.of_default_key = self.slots.in_flight - of_other_keys;
    }

    #[inline]
    fn admit(&mut self, key: Key, priority: i32, now: Timestamp) -> Option<Grant> {
        self.slots.advance(now.0);
        self.shares.note_call(key);
        if self.holdings.held(key) >= self.per_key {
            return None;
        }
        if !self.slots.has_room(priority, self.shares.kept_from(key, priority, &self.holdings)) {
            self.slots.note_full();
            return None;
        }
        Some(self.grant(key, priority))
    }

    #[inline]
    fn grant(&mut self, key: Key, priority: i32) -> Grant {
        self.shares.note_admission(key, priority, &self.holdings, self.slots.room());
        self.holdings.add(key);
        self.slots.take(priority);
        Grant { key, since: self.slots.time }
    }

    fn refuse(&mut self, key: Key, priority: i32, is_timeout: bool) -> Refusal {
        let is_key_limit = self.holdings.held(key) >= self.per_key;
        if is_key_limit {
            // No reserve would help it, but its lane of the queue may be standing.
            self.slots.strain.note_loss();
        } else {
            self.slots.note_refusal(priority);
            if self.slots.strain.is_overloaded() {
                self.shares.note_refusal(key, priority, &self.holdings, self.slots.limit());
            }
        }
        Refusal { is_key_limit, is_timeout }
    }

    fn serve(&mut self) {
        while self.slots.room() > 0 {
            let Self { slots, holdings, shares, per_key, queue, .. } = self;
            let fits = |key, priority, held| {
                held < *per_key && slots.has_room(priority, shares.kept_from(key, priority, holdings))
            };
            let Some(Waiter { ticket, key, priority, deadline }) =
                queue.pop(holdings, slots.strain.is_overloaded(), fits)
            else {
                return;
            };
            // Its timer may be late, as timers are under load.
            let answer = match deadline > self.slots.time {
                true => Ok(self.grant(key, priority)),
                false => Err(self.refuse(key, priority, true)),
            };
            self.tell(ticket, answer);
        }
    }

    fn tell(&mut self, ticket: u64, answer: Result<Grant, Refusal>) {
        self.answers.push_back((ticket, answer));
        self.to_wake.push_back(ticket);
    }
}
