//! A policy and many keys. Read `keyed.rs` for the calls, and `room.rs` for who gets room.
//!
//! Entries lie side by side, each a key's two words and then its state. A hash index (`index.rs`)
//! maps keys to entry numbers. `fixed.rs` and `growing.rs` say only where both are kept.
//!
//! A growing table that meets a second policy hands its keys to `mixed/`, so that one which never does
//! pays nothing for it.

#[cfg(feature = "alloc")]
mod chunks;
mod fixed;
#[cfg(feature = "alloc")]
mod growing;
mod index;
mod keyed;
#[cfg(any(feature = "std", feature = "bindings"))]
mod keys;
#[cfg(feature = "alloc")]
mod mixed;
#[cfg(feature = "alloc")]
mod options;
#[cfg(any(feature = "std", feature = "bindings"))]
pub(crate) mod processor;
#[cfg(feature = "alloc")]
mod quota;
mod room;
mod tour;

pub use fixed::Fixed;
#[cfg(feature = "alloc")]
pub use growing::Growing;
pub(crate) use index::Index;
pub use keyed::KeyedLimiter;
pub(crate) use keyed::if_changed;
#[cfg(any(feature = "std", feature = "bindings"))]
pub use keys::Keys;
#[cfg(feature = "alloc")]
pub(crate) use mixed::{Changed, MixedTable, size_class};
#[cfg(feature = "std")]
pub(crate) use options::Bounds;
#[cfg(feature = "alloc")]
pub use options::TableOptions;
#[cfg(feature = "alloc")]
pub(crate) use quota::Quota;
use room::{Cursors, NoRoom};

use crate::algorithm::{read, write};
use crate::invariant::in_bounds;
use crate::key::Key;
use crate::policy::Policy;
use crate::time::{Moment, Timestamp};

/// An entry starts with its [`Key`], which is two words at any length.
pub(crate) const KEY_WORDS: usize = 2;

/// An index slot has 32 bits for an entry's number and a tag. This many keys leave the tag three, which
/// still spare a probe most reads of other entries.
const MAX_KEYS: usize = 1 << 28;

/// Set in a key's second word while its last call was denied, to guide eviction. No key uses this bit,
/// so the flag takes no memory.
pub(crate) const DENIED: u64 = 1 << 63;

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

pub(crate) trait Entries: Sized {
    fn len(&self) -> usize;
    fn capacity(&self) -> usize;
    fn has_room(&self) -> bool;
    /// Whether other tables draw on the same room as this one, and little of it is left.
    fn shares_scarce_room(&self) -> bool {
        false
    }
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
    /// Where the keys are, once the table has met a second policy.
    #[cfg(feature = "alloc")]
    fn changed(&self) -> Option<&Changed> {
        None
    }
    #[cfg(feature = "alloc")]
    fn changed_mut(&mut self) -> Option<&mut Changed> {
        None
    }
    /// The table itself, if it is one that can hold keys under several policies.
    #[cfg(feature = "alloc")]
    fn growing(_table: &mut Table<Self>) -> Option<&mut Table<Growing>> {
        None
    }
}

#[inline]
fn key_of(entry: &[u64]) -> Key {
    debug_assert!(entry.len() > KEY_WORDS);
    let [low, high] = read(entry);
    Key([low, high & !DENIED])
}

/// Word by word: a wide comparison would wait for the key to be stored and loaded again, and in firmware
/// would link `memcmp`.
#[inline(always)]
pub(crate) fn has_key(entry: &[u64], Key([low, high]): Key) -> bool {
    match *entry {
        [found_low, found_high, ..] => (found_low ^ low) | ((found_high ^ high) & !DENIED) == 0,
        _ => false,
    }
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

fn was_denied(entry: &[u64]) -> bool {
    let [_, high] = read(entry);
    high & DENIED != 0
}

/// It is apart from the entries, so that a call can be counted while its entry is in hand.
#[derive(Clone, Copy, Debug)]
struct Tally {
    admissions: u64,
    denials: u64,
}

impl Tally {
    #[inline]
    fn count(&mut self, allowed: bool) {
        *(if allowed { &mut self.admissions } else { &mut self.denials }) += 1;
    }
}

#[derive(Clone, Debug)]
#[repr(C)] // What every call needs comes first, beside a lock if there is one.
pub(crate) struct Table<M> {
    pub time: u64,
    calls: Tally,
    pub memory: M,
    evictions: u64,
    refusals: u64,
    cursors: Cursors,
    on_full: OnFull,
}

impl<M> Table<M> {
    pub const fn new(memory: M, on_full: OnFull) -> Self {
        Self {
            time: 0,
            calls: Tally { admissions: 0, denials: 0 },
            evictions: 0,
            refusals: 0,
            cursors: Cursors::START,
            on_full,
            memory,
        }
    }
}

impl<M: Entries> Table<M> {
    /// `find`, for the calls whose speed is worth a copy of it.
    #[cfg_attr(not(target_os = "none"), inline(always))]
    fn find_inline(&self, key: Key) -> Option<usize> {
        let (index, is_wanted) = (self.memory.index(), |number| has_key(self.memory.entry(number), key));
        index.probe(self.memory.slots(), index.hash(key), is_wanted).ok().map(|(_, number)| number)
    }

    /// Lets `allow` decide on the state of entry `number` at the table's time, and notes the verdict.
    #[inline(always)]
    fn allow_at(
        &mut self,
        number: usize,
        now: Timestamp,
        allow: impl FnOnce(&mut [u64], u64) -> bool,
    ) -> bool {
        let time = Moment::advance(&mut self.time, now).time;
        let entry = self.memory.entry_mut(number);
        let allowed = allow(state_of_mut(entry), time);
        note_verdict(entry, allowed);
        self.calls.count(allowed);
        allowed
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
        self.notice(policy, number);
        self.sweep(policy);
        self.restock(policy);
        Ok(result)
    }

    /// Adds `key`, which is new, if that takes no other key's place.
    pub fn append(&mut self, key: Key) -> Option<usize> {
        debug_assert!(self.find(key).is_none(), "a key is added twice");
        let number = self.memory.len();
        self.memory.push().then(|| self.occupy(number, key))
    }

    /// Forgets every key, and goes on from `time`, which may be earlier.
    pub fn restart(&mut self, time: u64) {
        self.memory.clear();
        (self.time, self.cursors) = (time, Cursors::START);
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

    fn stats(&self) -> Stats {
        let Self { calls: Tally { admissions, denials }, evictions, refusals, .. } = *self;
        Stats { keys: self.memory.len(), admissions, denials, evictions, refusals }
    }

    fn occupy(&mut self, number: usize, key: Key) -> usize {
        let entry = self.memory.entry_mut(number);
        entry.fill(0);
        write(entry, key.0);
        self.memory.link(number);
        number
    }
}
