//! A table on the heap that grows without a pause.
//!
//! Entries live in small chunks, so none ever moves. A larger index is built a little at each
//! arrival, beside the one in use, and takes over when it is whole.

use alloc::boxed::Box;
use alloc::vec::Vec;
use core::borrow::Borrow;

use super::chunks::Chunks;
use super::index::Index;
use super::options::Bounds;
use super::{Changed, Entries, KEY_WORDS, KeyedLimiter, Quota, Table, TableOptions};
use crate::carry::Plan;
use crate::error::Error;
use crate::policy::Policy;

/// The size of the first index. It is one cache line, so a smaller one would save next to nothing.
const MIN_SLOTS: usize = 16;

/// How many slots of the next index one arrival zeroes. That is 16 kB, which takes microseconds.
const ZERO_STEP: usize = 4_096;

/// How many entries one arrival links into the next index. That takes microseconds, and the index is
/// whole before the table has grown by 3%.
const LINK_STEP: usize = 48;

impl<P: Borrow<Policy>> KeyedLimiter<Growing, P> {
    /// A limiter that allocates as keys arrive, within the bounds of `options`.
    pub fn new(policy: P, options: TableOptions) -> Result<Self, Error> {
        let quota = Quota::own(options.bounds.capacity(policy.borrow())?);
        let words = policy.borrow().state_words();
        let memory = Growing::new(words, quota, options.bounds, options.seed_or_default());
        Ok(Self { table: Table::new(memory, options.on_full), policy })
    }

    /// Decides by `policy` from now on. What a key has used comes with it, at its next call.
    ///
    /// It takes the same short time for any number of keys. It fails, and changes nothing, if `max_bytes`
    /// does not hold one key of the policy.
    ///
    /// ```
    /// use tickgate::{KeyedLimiter, Policy, TableOptions, Timestamp};
    ///
    /// let mut limiter = KeyedLimiter::new("20/day".parse::<Policy>()?, TableOptions::new())?;
    /// assert!(limiter.allow("acme", 20, Timestamp::ZERO)?);
    /// limiter.set_policy("50/day".parse()?)?;
    /// assert_eq!(limiter.peek("acme", 1, Timestamp::ZERO)?.remaining, 30);
    /// # Ok::<(), Box<dyn std::error::Error>>(())
    /// ```
    pub fn set_policy(&mut self, policy: P) -> Result<(), Error> {
        self.table.memory.bounds.capacity(policy.borrow())?;
        if policy.borrow() != self.policy() {
            self.table.mix(self.policy.borrow()).plan = Plan::new(policy.borrow().clone());
        }
        self.policy = policy;
        Ok(())
    }
}

/// The memory of a [`KeyedLimiter`] that grows on the heap.
#[derive(Clone, Debug)]
#[repr(C)] // What every call reads comes first.
pub struct Growing {
    pub(crate) changed: Option<Box<Changed>>,
    chunks: Chunks,
    index: Index,
    slots: Vec<u32>,
    next: Option<NextIndex>,
    pub(crate) quota: Quota,
    pub(crate) bounds: Bounds,
}

#[derive(Clone, Debug)]
struct NextIndex {
    slots: Vec<u32>,
    size: usize,
    /// Entries below this number are in it.
    linked: usize,
}

impl Growing {
    /// Each entry has a key and then `words`.
    pub(crate) fn new(words: usize, quota: Quota, bounds: Bounds, seed: u64) -> Self {
        let (chunks, index) = (Chunks::new(KEY_WORDS + words), Index::new(seed, quota.capacity));
        Self { chunks, index, slots: Vec::new(), next: None, quota, bounds, changed: None }
    }

    /// Changes the seed, which means indexing every key again.
    #[cfg(feature = "bindings")]
    pub(crate) fn reseed(&mut self, seed: u64) {
        self.index = Index::new(seed, self.quota.capacity);
        self.next = None;
        self.slots.fill(0);
        self.changed.iter_mut().for_each(|changed| changed.table.reseed(seed));
        (0..self.len()).for_each(|number| self.link(number));
    }

    /// Does one arrival's share of the work on a larger index.
    fn grow_index(&mut self) {
        let len = self.len();
        if self.next.is_none() && len * 4 >= self.slots.len() * 3 {
            // The index grows only by half, and no further than a full table needs, to save memory.
            self.start_index((self.slots.len() * 3 / 2).min(self.quota.capacity * 3 / 2));
        }
        self.build_index();
    }

    /// Frees what removed keys have left, for a table that shares its bytes with others. A smaller index
    /// is built a little at each call, as a larger one is.
    pub(crate) fn trim(&mut self) {
        self.chunks.trim();
        if self.next.is_none() && self.slots.len() > (self.len() * 5 / 2).max(MIN_SLOTS) {
            self.start_index(self.len() * 3 / 2);
        }
        self.build_index();
    }

    fn start_index(&mut self, size: usize) {
        let (mut slots, size) = (Vec::new(), size.max(MIN_SLOTS));
        if slots.try_reserve_exact(size).is_ok() {
            self.next = Some(NextIndex { slots, size, linked: 0 });
        }
    }

    fn build_index(&mut self) {
        let len = self.len();
        let Some(next) = &mut self.next else {
            return;
        };
        next.slots.resize(next.size.min(next.slots.len() + ZERO_STEP), 0);
        if next.slots.len() < next.size {
            return;
        }
        let linked = len.min(next.linked + LINK_STEP);
        for number in next.linked..linked {
            self.index.insert(&mut next.slots, self.chunks.key(number), number);
        }
        next.linked = linked;
        if let Some(next) = self.next.take_if(|_| linked == len) {
            self.slots = next.slots;
        }
    }

    /// Applies `change` to each index that holds entry `number`.
    fn in_indexes(&mut self, number: usize, change: impl Fn(&mut [u32], &Chunks)) {
        change(&mut self.slots, &self.chunks);
        if let Some(next) = self.next.as_mut().filter(|next| number < next.linked) {
            change(&mut next.slots, &self.chunks);
        }
    }
}

impl Entries for Growing {
    #[inline]
    fn len(&self) -> usize {
        self.chunks.len()
    }

    fn capacity(&self) -> usize {
        self.quota.capacity
    }

    fn has_room(&self) -> bool {
        self.quota.allows(self.len())
    }

    fn shares_scarce_room(&self) -> bool {
        self.quota.is_scarce(self.len())
    }

    #[inline]
    fn index(&self) -> Index {
        self.index
    }

    #[inline]
    fn slots(&self) -> &[u32] {
        &self.slots
    }

    #[inline]
    fn entry(&self, number: usize) -> &[u64] {
        self.chunks.entry(number)
    }

    #[inline]
    fn entry_mut(&mut self, number: usize) -> &mut [u64] {
        self.chunks.entry_mut(number)
    }

    /// A failed allocation leaves the table full, as if it had reached its bounds.
    fn push(&mut self) -> bool {
        let len = self.len();
        if !self.quota.take(len) {
            return false;
        }
        self.grow_index();
        let pushed = len < self.slots.len() - self.slots.len() / 8 && self.chunks.push(self.quota.capacity);
        if !pushed {
            self.quota.give_back(len);
        }
        pushed
    }

    fn pop_onto(&mut self, number: usize) {
        self.chunks.pop_onto(number);
        let len = self.len();
        self.quota.give_back(len);
        if let Some(next) = &mut self.next {
            next.linked = next.linked.min(len);
        }
    }

    fn link(&mut self, number: usize) {
        let index = self.index;
        self.in_indexes(number, |slots, chunks| index.insert(slots, chunks.key(number), number));
    }

    fn unlink(&mut self, number: usize) {
        let index = self.index;
        self.in_indexes(number, |slots, chunks| index.remove(slots, number, |other| chunks.key(other)));
    }

    fn clear(&mut self) {
        (0..self.len()).for_each(|len| self.quota.give_back(len));
        self.chunks.clear();
        (self.slots, self.next) = (Vec::new(), None);
    }

    #[inline]
    fn changed(&self) -> Option<&Changed> {
        self.changed.as_deref()
    }

    #[inline]
    fn changed_mut(&mut self) -> Option<&mut Changed> {
        self.changed.as_deref_mut()
    }

    fn growing(table: &mut Table<Self>) -> Option<&mut Table<Self>> {
        Some(table)
    }
}
