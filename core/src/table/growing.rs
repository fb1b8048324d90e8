//! A table on the heap that grows without a pause.
//!
//! Entries live in small chunks, so none ever moves. A larger index is built a little at each
//! arrival, beside the one in use, and takes over when it is whole.

use alloc::vec::Vec;
use core::borrow::Borrow;

use super::chunks::Chunks;
use super::index::Index;
use super::{Entries, KEY_WORDS, KeyedLimiter, Quota, Table, TableOptions};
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
        let capacity = options.capacity(policy.borrow())?;
        let memory = Growing::new(policy.borrow(), Quota::own(capacity), options.seed_or_default());
        Ok(Self { table: Table::new(memory, options.on_full), policy })
    }
}

/// The memory of a [`KeyedLimiter`] that grows on the heap.
#[derive(Clone, Debug)]
pub struct Growing {
    chunks: Chunks,
    index: Index,
    slots: Vec<u32>,
    next: Option<NextIndex>,
    quota: Quota,
}

#[derive(Clone, Debug)]
struct NextIndex {
    slots: Vec<u32>,
    size: usize,
    /// Entries below this number are in it.
    linked: usize,
}

impl Growing {
    pub(crate) fn new(policy: &Policy, quota: Quota, seed: u64) -> Self {
        let chunks = Chunks::new(KEY_WORDS + policy.state_words());
        Self { chunks, index: Index::new(seed, quota.capacity), slots: Vec::new(), next: None, quota }
    }

    /// Changes the seed, which means indexing every key again.
    #[cfg(feature = "bindings")]
    pub(crate) fn reseed(&mut self, seed: u64) {
        self.index = Index::new(seed, self.quota.capacity);
        self.next = None;
        self.slots.fill(0);
        (0..self.len()).for_each(|number| self.link(number));
    }

    /// Does one arrival's share of the work on a larger index.
    fn grow_index(&mut self) {
        let len = self.len();
        if self.next.is_none() && len * 4 >= self.slots.len() * 3 {
            // The index grows only by half, and no further than a full table needs, to save memory.
            let size = (self.slots.len() * 3 / 2).min(self.quota.capacity * 3 / 2).max(MIN_SLOTS);
            let mut slots = Vec::new();
            if slots.try_reserve_exact(size).is_ok() {
                self.next = Some(NextIndex { slots, size, linked: 0 });
            }
        }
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

    #[cfg(feature = "std")]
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
}
