//! One round of asking the limiter: for whom, how far ahead, and what the answers mean.
//!
//! A local limiter is asked for one waiter at a time. A store is asked for several at once, or the
//! line would move by one for each round trip.

use alloc::vec::Vec;

use super::{BOOK_AHEAD, MAX_ROUND, Step, Ticket};
use crate::Decision;

/// After a round that admits everyone, the next is this many times as large. A store cannot be told
/// to stop at a denial, so those admitted behind one are refunded, and a round should seldom overshoot.
const GROWTH: usize = 4;

/// The most that a slow store adds to [`BOOK_AHEAD`]. The further a waiter books, the later others
/// learn of a block.
const MAX_LEAD: u64 = 100_000_000;

/// No word comes of a refund in another process, so a line on a store asks again this often.
const REMOTE_RETRY: u64 = 1_000_000_000;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Answer {
    /// The wait ends this way, at this time.
    Ends(Step, u64),
    /// A call with the same `max_wait` fits after this long.
    Denied(u64),
}

impl Answer {
    /// `now` is read after the call, so that nobody goes early.
    pub fn of(decision: Option<&Decision>, now: u64) -> Self {
        match decision.map(|decision| (decision.allowed, decision.delay_ns, decision.retry_after_ns)) {
            None => Self::Ends(Step::Failed, now),
            Some((true, delay, _)) => Self::Ends(Step::Go, now.saturating_add(delay)),
            Some((false, _, Some(wait))) => Self::Denied(wait),
            Some((false, _, None)) => Self::Ends(Step::Never, now),
        }
    }
}

#[derive(Debug, Default)]
pub struct Round {
    /// Empty between rounds.
    pub tickets: Vec<Ticket>,
    pub unanswered: usize,
    pub asked_at: u64,
    pub answered_at: u64,
    /// Whether quota was freed meanwhile, so that a denial may no longer hold.
    pub is_outdated: bool,
    /// How many the next round may have besides the front.
    pub spare: usize,
    /// How long the last one took. Each books that much further ahead, to last until the next.
    pub lead: u64,
}

impl Round {
    pub fn is_open(&self) -> bool {
        !self.tickets.is_empty()
    }

    pub fn max_wait(&self, deadline: u64) -> u64 {
        (BOOK_AHEAD + self.lead).min(deadline.saturating_sub(self.asked_at))
    }

    /// A waiter stays until its deadline even if its turn seems later, as a refund may bring it near.
    pub fn retry_at(&self, deadline: u64, wait: u64, is_remote: bool) -> u64 {
        // If it could have booked up to its deadline, only a refund can help.
        let wait = if self.max_wait(deadline) < BOOK_AHEAD + self.lead { u64::MAX } else { wait };
        self.asked_at.saturating_add(if is_remote { wait.min(REMOTE_RETRY) } else { wait }).min(deadline)
    }

    /// Sizes the next round on a store, after this one settled `passed` waiters.
    pub fn learn(&mut self, passed: usize, met_denial: bool) {
        self.spare = if met_denial { passed } else { (passed * GROWTH).saturating_sub(1) }.min(MAX_ROUND - 1);
        self.lead = self.answered_at.saturating_sub(self.asked_at).min(MAX_LEAD);
    }
}
