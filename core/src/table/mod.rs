//! A policy and many keys. Read `keyed.rs` for the calls, and this file for who gets room.
//!
//! Entries lie side by side, each a key's two words and then its state. A hash index (`index.rs`)
//! maps keys to entry numbers. `fixed.rs` and `growing.rs` say only where both are kept.

#[cfg(feature = "alloc")]
mod chunks;
mod fixed;
#[cfg(feature = "alloc")]
mod growing;
mod index;
mod keyed;
#[cfg(feature = "alloc")]
mod options;
#[cfg(feature = "alloc")]
mod quota;

pub use fixed::Fixed;
#[cfg(feature = "alloc")]
pub use growing::Growing;
pub(crate) use index::Index;
pub use keyed::KeyedLimiter;
#[cfg(feature = "alloc")]
pub use options::TableOptions;
#[cfg(feature = "alloc")]
pub(crate) use quota::Quota;

use crate::algorithm::{read, write};
use crate::invariant::in_bounds;
use crate::key::Key;
use crate::policy::Policy;
use crate::time::{NANOS_PER_SECOND, NEVER};

const KEY_WORDS: usize = 2;

/// Entry numbers must leave an index slot some bits for its tag.
const MAX_KEYS: usize = 1 << 28;

/// Set in a key's second word while its last call was denied. It guides eviction, and nothing else.
const DENIED: u64 = 1 << 63;

/// How many keys a full table weighs. They are spread across it, because neighbours arrived together
/// and tend to be alike.
const CANDIDATES: usize = 8;

/// How many keys each arrival checks for idleness. More than one, so that the table shrinks.
const SWEEP: usize = 2;

/// While there is room, a key stays this long after it is idle: a busy key under a generous limit
/// is idle between any two calls, and should not be dropped and added each time.
const GRACE: u64 = NANOS_PER_SECOND;

/// What a full table does with a new key when it finds no idle one.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum OnFull {
    /// Forget the least used of a few keys, closed keys last.
    #[default]
    Evict,
    /// Deny the new key with [`Reason::Full`](crate::Reason::Full).
    Deny,
}

/// What a keyed limiter has done so far.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct Stats {
    /// Keys held now, including idle ones that have not yet been taken back.
    pub keys: usize,
    /// Calls admitted.
    pub admissions: u64,
    /// Calls denied, for any reason.
    pub denials: u64,
    /// Keys forgotten while they were not idle.
    pub evictions: u64,
    /// New keys turned away by a full table.
    pub refusals: u64,
}

/// Where a keyed limiter keeps its keys: [`Fixed`] or `Growing`. Other crates cannot implement it.
#[expect(private_bounds, reason = "the table relies on these steps, so they stay in the crate")]
pub trait Memory: Entries {}

impl<M: Entries> Memory for M {}

pub(crate) trait Entries {
    fn len(&self) -> usize;
    fn capacity(&self) -> usize;
    fn has_room(&self) -> bool;
    fn index(&self) -> Index;
    fn slots(&self) -> &[u32];
    fn entry(&self, number: usize) -> &[u64];
    fn entry_mut(&mut self, number: usize) -> &mut [u64];
    /// Appends an entry that is not yet in the index, if there is room.
    fn push(&mut self) -> bool;
    /// Moves the last entry onto `number`. Neither is in the index.
    fn pop_onto(&mut self, number: usize);
    /// Puts an entry in the index, under the key that it holds.
    fn link(&mut self, number: usize);
    fn unlink(&mut self, number: usize);
    fn clear(&mut self);
}

#[inline]
fn key_of(entry: &[u64]) -> Key {
    debug_assert!(entry.len() > KEY_WORDS);
    let [low, high] = read(entry);
    Key([low, high & !DENIED])
}

#[inline]
fn state_of(entry: &[u64]) -> &[u64] {
    in_bounds(entry.get(KEY_WORDS..))
}

#[inline]
fn state_of_mut(entry: &mut [u64]) -> &mut [u64] {
    in_bounds(entry.get_mut(KEY_WORDS..))
}

#[inline]
fn note_verdict(entry: &mut [u64], allowed: bool) {
    debug_assert!(entry.len() > KEY_WORDS);
    if let [_, high, ..] = entry {
        *high = *high & !DENIED | if allowed { 0 } else { DENIED };
    }
}

/// No room for a new key, until the key that is nearest to idle gets there.
pub(crate) struct NoRoom {
    pub until: u64,
}

#[derive(Clone, Debug)]
#[repr(C)] // What every call writes comes first, beside a lock if there is one.
pub(crate) struct Table<M> {
    pub time: u64,
    admissions: u64,
    denials: u64,
    evictions: u64,
    refusals: u64,
    /// The next entry to check for idleness.
    sweep_at: usize,
    /// The first of a full table's next candidates.
    weigh_at: usize,
    /// The entry nearest to idle among those weighed, which a refused key was told to wait for.
    soonest: usize,
    on_full: OnFull,
    pub memory: M,
}

impl<M> Table<M> {
    pub const fn new(memory: M, on_full: OnFull) -> Self {
        Self {
            time: 0,
            admissions: 0,
            denials: 0,
            evictions: 0,
            refusals: 0,
            sweep_at: 0,
            weigh_at: 0,
            soonest: 0,
            on_full,
            memory,
        }
    }
}

impl<M: Entries> Table<M> {
    /// `find`, for the calls whose speed is worth a copy of it.
    #[cfg_attr(not(target_os = "none"), inline(always))]
    fn find_inline(&self, key: Key) -> Option<usize> {
        let (index, Key([low, high])) = (self.memory.index(), key);
        // Word by word: a wide comparison would wait for the key to be stored and loaded again.
        let has_key = |number| match *self.memory.entry(number) {
            [found_low, found_high, ..] => (found_low ^ low) | ((found_high ^ high) & !DENIED) == 0,
            _ => false,
        };
        index.probe(self.memory.slots(), index.hash(key), has_key).ok().map(|(_, number)| number)
    }

    #[inline(never)]
    pub fn find(&self, key: Key) -> Option<usize> {
        self.find_inline(key)
    }

    /// The state of `key`, which is empty if it is new.
    pub fn state(&self, key: Key) -> &[u64] {
        self.find(key).map_or(&[], |number| state_of(self.memory.entry(number)))
    }

    #[inline]
    pub fn state_mut(&mut self, number: usize) -> &mut [u64] {
        state_of_mut(self.memory.entry_mut(number))
    }

    pub fn entries(&self) -> impl Iterator<Item = (Key, &[u64])> {
        (0..self.memory.len())
            .map(|number| self.memory.entry(number))
            .map(|entry| (key_of(entry), state_of(entry)))
    }

    /// Applies `change` to the state of `key`, which is added if it is new.
    pub fn change<R>(
        &mut self,
        policy: &Policy,
        key: Key,
        change: impl FnOnce(&mut [u64]) -> R,
    ) -> Result<R, NoRoom> {
        match self.find(key) {
            Some(number) => Ok(change(self.state_mut(number))),
            None => self.add(policy, key, change),
        }
    }

    /// Adds `key`, which is new, and applies `change` to its state.
    pub fn add<R>(
        &mut self,
        policy: &Policy,
        key: Key,
        change: impl FnOnce(&mut [u64]) -> R,
    ) -> Result<R, NoRoom> {
        let number = match self.append(key) {
            Some(number) => number,
            None => self.displace(policy, key)?,
        };
        let result = change(self.state_mut(number));
        self.sweep(policy);
        Ok(result)
    }

    /// Adds `key`, which is new, if that takes no other key's place.
    pub fn append(&mut self, key: Key) -> Option<usize> {
        debug_assert!(self.find(key).is_none(), "a key is added twice");
        let number = self.memory.len();
        self.memory.push().then(|| self.occupy(number, key))
    }

    /// What `add` would say at `time`, changing nothing.
    pub fn would_add(&self, policy: &Policy, time: u64) -> Result<(), NoRoom> {
        if self.on_full == OnFull::Evict || self.memory.has_room() {
            return Ok(());
        }
        match self.nearest_to_idle(policy) {
            (until, _) if until > time => Err(NoRoom { until }),
            _ => Ok(()),
        }
    }

    pub fn remove(&mut self, number: usize) {
        let last = self.memory.len() - 1;
        self.memory.unlink(number);
        if number != last {
            self.memory.unlink(last);
        }
        self.memory.pop_onto(number);
        if number != last {
            self.memory.link(number);
        }
    }

    #[inline]
    fn count(&mut self, allowed: bool) {
        *(if allowed { &mut self.admissions } else { &mut self.denials }) += 1;
    }

    fn stats(&self) -> Stats {
        let Self { admissions, denials, evictions, refusals, .. } = *self;
        Stats { keys: self.memory.len(), admissions, denials, evictions, refusals }
    }

    fn occupy(&mut self, number: usize, key: Key) -> usize {
        let entry = self.memory.entry_mut(number);
        entry.fill(0);
        write(entry, key.0);
        self.memory.link(number);
        number
    }

    /// Gives `key` the entry of an idle key or, if the table evicts, of the one least worth keeping.
    fn displace(&mut self, policy: &Policy, key: Key) -> Result<usize, NoRoom> {
        let (idle_at, soonest) = self.nearest_to_idle(policy);
        let victim = if idle_at <= self.time {
            Some(soonest)
        } else if self.on_full == OnFull::Evict {
            self.least_worth_keeping(policy)
        } else {
            None
        };
        self.soonest = soonest;
        self.weigh_at = if self.weigh_at + 1 < self.memory.len() { self.weigh_at + 1 } else { 0 };
        let Some(victim) = victim else {
            self.refusals += 1;
            return Err(NoRoom { until: idle_at });
        };
        self.evictions += u64::from(idle_at > self.time);
        self.memory.unlink(victim);
        Ok(self.occupy(victim, key))
    }

    /// Up to `CANDIDATES` different entries.
    fn candidates(&self) -> impl Iterator<Item = usize> {
        let len = self.memory.len();
        let first = if self.weigh_at < len { self.weigh_at } else { 0 };
        (0..CANDIDATES.min(len)).map(move |nth| {
            // Uneven steps, or every candidate could fall on one phase of keys that arrived in turns.
            let nudge = (nth * (nth + 1) / 2 % CANDIDATES).min((len / CANDIDATES).saturating_sub(1));
            let number = first + (nth * len / CANDIDATES).max(nth) + nudge;
            number.checked_sub(len).unwrap_or(number)
        })
    }

    /// The soonest that a candidate is idle, and which it is.
    fn nearest_to_idle(&self, policy: &Policy) -> (u64, usize) {
        let promised = Some(self.soonest).filter(|&number| number < self.memory.len());
        (self.candidates().chain(promised))
            .map(|number| (policy.idle_at(state_of(self.memory.entry(number))), number))
            .fold((NEVER, 0), Ord::min)
    }

    fn least_worth_keeping(&self, policy: &Policy) -> Option<usize> {
        self.candidates().min_by_key(|&number| {
            let entry = self.memory.entry(number);
            let [_, high] = read(entry);
            policy.worth(state_of(entry), self.time, high & DENIED != 0)
        })
    }

    fn sweep(&mut self, policy: &Policy) {
        let Some(long_ago) = self.time.checked_sub(GRACE) else {
            return;
        };
        for _ in 0..SWEEP.min(self.memory.len()) {
            if self.sweep_at >= self.memory.len() {
                self.sweep_at = 0;
            }
            if policy.idle_at(state_of(self.memory.entry(self.sweep_at))) <= long_ago {
                self.remove(self.sweep_at);
            }
            // Also after a removal: the entry that moved here is the newest, and hardly idle.
            self.sweep_at += 1;
        }
    }
}
