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
use super::{DENIED, Entries, OnFull, Table, state_of};
use crate::algorithm::read;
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
const SWEEP: usize = 2;

/// While there is room, a key stays this long after it is idle. A busy key under a generous limit
/// is idle between any two calls, and should not be dropped and added each time.
const GRACE: u64 = NANOS_PER_SECOND;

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
    soonest: usize,
    tour: Tour,
    /// The time from which a search is worth making.
    search_from: u64,
}

impl Cursors {
    pub const START: Self = Self { sweep_at: 0, weigh_at: 0, soonest: 0, tour: Tour::START, search_from: 0 };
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
            self.least_worth_keeping(policy)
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

    /// Takes note of a key that is new or refunded, as it may be idle before any seen so far.
    pub(super) fn notice(&mut self, policy: &Policy, number: usize) {
        if self.time < self.cursors.search_from {
            let idle_at = self.idle_at(policy, number);
            if idle_at < self.cursors.search_from {
                (self.cursors.search_from, self.cursors.soonest) = (idle_at, number);
            }
        }
    }

    /// Checks the next few entries, and takes back those that have long been idle.
    pub(super) fn sweep(&mut self, policy: &Policy) {
        let Some(long_ago) = self.time.checked_sub(GRACE) else {
            return;
        };
        for _ in 0..SWEEP.min(self.memory.len()) {
            let number = if self.cursors.sweep_at < self.memory.len() { self.cursors.sweep_at } else { 0 };
            if self.idle_at(policy, number) <= long_ago {
                self.remove(number);
            }
            // A removal moves the newest entry here. It is unlikely to be idle, so it is skipped.
            self.cursors.sweep_at = number + 1;
        }
    }

    /// Gives the room of idle keys to the other shards, which cannot look in this one.
    pub(super) fn restock(&mut self, policy: &Policy) {
        for _ in 0..SWEEP {
            if self.time < self.cursors.search_from || !self.memory.shares_scarce_room() {
                return;
            }
            let (idle_at, cursors) = self.look(policy, self.time);
            self.cursors = cursors;
            if idle_at <= self.time {
                self.remove(cursors.soonest);
            }
        }
    }

    /// Looks for a key that is idle at `time`, and failing that for the nearest to idle.
    ///
    /// Returns when it is idle, and the cursors after the look, whose `soonest` is its entry. It
    /// changes nothing, so that `peek` can look exactly where `check` will.
    fn look(&self, policy: &Policy, time: u64) -> (u64, Cursors) {
        let (len, mut next) = (self.memory.len(), self.cursors);
        let searches = time >= next.search_from;
        let mut idle_at = NEVER;
        let mut is_idle = |number| {
            (idle_at, next.soonest) = (idle_at, next.soonest).min((self.idle_at(policy, number), number));
            idle_at <= time
        };
        let found = (self.cursors.soonest < len && is_idle(self.cursors.soonest))
            || (searches && next.tour.next_of(len, SEARCH).any(&mut is_idle))
            || self.candidates().any(is_idle);
        if found || searches {
            next.search_from = idle_at;
        }
        next.weigh_at = if next.weigh_at + 1 < len { next.weigh_at + 1 } else { 0 };
        (idle_at, next)
    }

    fn idle_at(&self, policy: &Policy, number: usize) -> u64 {
        policy.idle_at(state_of(self.memory.entry(number)))
    }

    /// Up to `CANDIDATES` different entries. They are spread across the table, because neighbours
    /// arrived together and tend to be alike.
    fn candidates(&self) -> impl Iterator<Item = usize> {
        let len = self.memory.len();
        let first = if self.cursors.weigh_at < len { self.cursors.weigh_at } else { 0 };
        (0..CANDIDATES.min(len)).map(move |nth| {
            // If two kinds of key arrived in turns, even steps could pick only one kind. So each
            // candidate is moved on by a different small amount, which stops short of the next.
            let nudge = (nth * (nth + 1) / 2 % CANDIDATES).min((len / CANDIDATES).saturating_sub(1));
            let number = first + (nth * len / CANDIDATES).max(nth) + nudge;
            number.checked_sub(len).unwrap_or(number)
        })
    }

    fn least_worth_keeping(&self, policy: &Policy) -> Option<usize> {
        self.candidates().min_by_key(|&number| {
            let entry = self.memory.entry(number);
            let [_, high] = read(entry);
            policy.worth(state_of(entry), self.time, high & DENIED != 0)
        })
    }
}
