//! Who gets room in a table, and when idle keys are taken back.
//!
//! All of it is done by new keys as they arrive, a bounded amount by each. A full table looks for an
//! idle key in three places, and stops at the first that it finds:
//!
//! 1. The key that is nearest to idle of those seen, which a refused key was told to wait for.
//! 2. A search along the [`Tour`]. After one fails there is no other until a key seen is idle, so
//!    that a flood against a table of busy keys stays cheap.
//! 3. A few candidates, which are also those from which a table that evicts picks its victim.

use super::tour::Tour;
use super::{Entries, OnFull, Table, state_of, was_denied};
use crate::key::Key;
use crate::policy::Policy;
use crate::time::{NANOS_PER_SECOND, NEVER};

/// How many keys a full table weighs against each other. Even if half of all keys are worth
/// keeping, only one arrival in 256 finds no other kind among eight.
pub(super) const CANDIDATES: usize = 8;

/// The most keys that a search reads. If a tenth of the keys are idle, it reads ten on average,
/// and about one search in a million finds none.
const SEARCH: usize = 128;

/// How many keys each arrival may take back. It is more than the one that an arrival adds, so that
/// a table of idle keys shrinks.
pub(super) const SWEEP: usize = 2;

/// While there is room, a key stays this long after it is idle. A busy key under a generous limit
/// is idle between any two calls, and should not be dropped and added each time.
pub(super) const GRACE: u64 = NANOS_PER_SECOND;

/// No room for a new key, until the key that is nearest to idle gets there.
pub(crate) struct NoRoom {
    pub until: u64,
}

/// Where each way of looking for idle keys goes on from.
#[derive(Clone, Copy, Debug)]
pub(super) struct Cursors {
    /// The next entry that an arrival checks for idleness.
    sweep_at: usize,
    /// The first of the next candidates.
    weigh_at: usize,
    /// The entry that is nearest to idle of those seen.
    pub soonest: usize,
    tour: Tour,
    /// The time from which a search is worth making.
    search_from: u64,
}

impl Cursors {
    pub const START: Self = Self { sweep_at: 0, weigh_at: 0, soonest: 0, tour: Tour::START, search_from: 0 };

    /// Whether a search at `time` could find anything.
    pub fn is_due(&self, time: u64) -> bool {
        time >= self.search_from
    }

    /// Takes note of a key that is new or refunded, as it may be idle before any seen so far.
    #[inline(always)]
    pub fn notice(&mut self, time: u64, number: usize, idle_at: impl FnOnce() -> u64) {
        if !self.is_due(time) {
            let idle_at = idle_at();
            if idle_at < self.search_from {
                (self.search_from, self.soonest) = (idle_at, number);
            }
        }
    }

    /// The next of `len` entries to check for idleness.
    #[inline(always)]
    pub fn next_to_sweep(&mut self, len: usize) -> usize {
        let number = if self.sweep_at < len { self.sweep_at } else { 0 };
        // A removal moves the newest entry here. It is unlikely to be idle, so it is skipped.
        self.sweep_at = number + 1;
        number
    }

    /// Looks among `len` entries for one that is idle at `time`, and failing that for the nearest to idle.
    ///
    /// Returns when it is idle, and the cursors after the look, whose `soonest` is its entry. It
    /// changes nothing, so that `peek` can look exactly where `check` will.
    #[inline(always)]
    pub fn look(&self, len: usize, time: u64, idle_at_of: impl Fn(usize) -> u64) -> (u64, Self) {
        let (mut next, searches, mut idle_at) = (*self, self.is_due(time), NEVER);
        let mut is_idle = |number| {
            (idle_at, next.soonest) = (idle_at, next.soonest).min((idle_at_of(number), number));
            idle_at <= time
        };
        let found = (self.soonest < len && is_idle(self.soonest))
            || (searches && next.tour.next_of(len, SEARCH).any(&mut is_idle))
            || self.candidates(len).any(is_idle);
        if found || searches {
            next.search_from = idle_at;
        }
        next.weigh_at = if next.weigh_at + 1 < len { next.weigh_at + 1 } else { 0 };
        (idle_at, next)
    }

    /// Up to `CANDIDATES` different entries. They are spread across the table, because neighbours
    /// arrived together and tend to be alike.
    pub fn candidates(&self, len: usize) -> impl Iterator<Item = usize> {
        let first = if self.weigh_at < len { self.weigh_at } else { 0 };
        (0..CANDIDATES.min(len)).map(move |nth| {
            // If two kinds of key arrived in turns, even steps could pick only one kind. So each
            // candidate is moved on by a different small amount, which stops short of the next.
            let nudge = (nth * (nth + 1) / 2 % CANDIDATES).min((len / CANDIDATES).saturating_sub(1));
            let number = first + (nth * len / CANDIDATES).max(nth) + nudge;
            number.checked_sub(len).unwrap_or(number)
        })
    }
}

impl<M: Entries> Table<M> {
    /// What `add` would say at `time`, changing nothing.
    pub fn would_add(&self, policy: &Policy, time: u64) -> Result<(), NoRoom> {
        if self.on_full == OnFull::Evict || self.memory.has_room() {
            return Ok(());
        }
        match self.look(policy, time) {
            (until, _) if until > time => Err(NoRoom { until }),
            _ => Ok(()),
        }
    }

    /// Gives `key` the entry of an idle key or, if the table evicts, of the one least worth keeping.
    pub(super) fn displace(&mut self, policy: &Policy, key: Key) -> Result<usize, NoRoom> {
        let (idle_at, cursors) = self.look(policy, self.time);
        let victim = if idle_at <= self.time {
            Some(cursors.soonest)
        } else if self.on_full == OnFull::Evict {
            let worth = |&number: &usize| {
                let entry = self.memory.entry(number);
                policy.worth(state_of(entry), self.time, was_denied(entry))
            };
            self.cursors.candidates(self.memory.len()).min_by_key(worth)
        } else {
            None
        };
        self.cursors = cursors;
        let Some(victim) = victim else {
            self.refusals += 1;
            return Err(NoRoom { until: idle_at });
        };
        self.evictions += u64::from(idle_at > self.time);
        self.memory.unlink(victim);
        Ok(self.occupy(victim, key))
    }

    pub(super) fn notice(&mut self, policy: &Policy, number: usize) {
        self.cursors.notice(self.time, number, || idle_at(&self.memory, policy, number));
    }

    /// Checks the next few entries, and takes back those that have long been idle.
    pub(super) fn sweep(&mut self, policy: &Policy) {
        let Some(long_ago) = self.time.checked_sub(GRACE) else {
            return;
        };
        for _ in 0..SWEEP.min(self.memory.len()) {
            let number = self.cursors.next_to_sweep(self.memory.len());
            if idle_at(&self.memory, policy, number) <= long_ago {
                self.remove(number);
            }
        }
    }

    /// Gives the room of idle keys to the other shards, which cannot look in this one.
    pub(super) fn restock(&mut self, policy: &Policy) {
        for _ in 0..SWEEP {
            if !self.cursors.is_due(self.time) || !self.memory.shares_scarce_room() {
                return;
            }
            let (idle_at, cursors) = self.look(policy, self.time);
            self.cursors = cursors;
            if idle_at <= self.time {
                self.remove(cursors.soonest);
            }
        }
    }

    fn look(&self, policy: &Policy, time: u64) -> (u64, Cursors) {
        self.cursors.look(self.memory.len(), time, |number| idle_at(&self.memory, policy, number))
    }
}

fn idle_at(memory: &impl Entries, policy: &Policy, number: usize) -> u64 {
    policy.idle_at(state_of(memory.entry(number)))
}
