//! A table in storage of a fixed size: one word of index for each key, then the entries.

use core::borrow::Borrow;
use core::ops::Range;
use core::time::Duration;

use super::index::Index;
use super::{
    Cursors, Entries, KEY_WORDS, KeyedLimiter, MAX_KEYS, OnFull, Table, key_of, state_of, state_of_mut,
};
use crate::carry::{carry_in_place, list};
use crate::decision::Decision;
use crate::error::{Error, const_try};
use crate::gate::check_storage;
use crate::invariant::in_bounds;
use crate::key::Key;
use crate::policy::{Cost, Policy};
use crate::time::{Moment, Timestamp};
use crate::wide::div;
use crate::words::copy_within;

/// The memory of a [`KeyedLimiter`] that never allocates: an array, or storage that you lend.
#[derive(Clone, Debug)]
pub struct Fixed<S> {
    storage: S,
    index: Index,
    stride: usize,
    capacity: usize,
    len: usize,
}

impl Policy {
    /// The words of storage in which a fixed table holds `keys`: `keys * (state_words + 3)`.
    pub const fn table_words(&self, keys: usize) -> usize {
        keys.saturating_mul(1 + KEY_WORDS + self.state_words())
    }
}

impl<S> Fixed<S> {
    const fn new(policy: &Policy, zeroed: S, words: usize, seed: u64) -> Self {
        let keys = div(words as u128, policy.table_words(1) as u64) as usize;
        let capacity = if keys < MAX_KEYS { keys } else { MAX_KEYS };
        let stride = KEY_WORDS + policy.state_words();
        Self { storage: zeroed, index: Index::new(seed, capacity), stride, capacity, len: 0 }
    }
}

impl<const WORDS: usize> KeyedLimiter<Fixed<[u64; WORDS]>> {
    /// A limiter that holds as many keys inline as `WORDS` allow: see [`Policy::table_words`].
    ///
    /// If others choose the keys, give a random `seed`, so that they cannot slow lookups down.
    pub const fn fixed(policy: Policy, on_full: OnFull, seed: u64) -> Result<Self, Error> {
        const_try!(check_storage(WORDS, policy.table_words(1)));
        Ok(Self { table: Table::new(Fixed::new(&policy, [0; WORDS], WORDS, seed), on_full), policy })
    }
}

impl<S: AsRef<[u64]> + AsMut<[u64]>, P: Borrow<Policy>> KeyedLimiter<Fixed<S>, P> {
    /// Like [`fixed`](KeyedLimiter::fixed), with the keys in `storage`.
    pub fn with_storage(policy: P, storage: S, on_full: OnFull, seed: u64) -> Result<Self, Error> {
        let words = storage.as_ref().len();
        check_storage(words, policy.borrow().table_words(1))?;
        let mut memory = Fixed::new(policy.borrow(), storage, words, seed);
        memory.clear();
        Ok(Self { table: Table::new(memory, on_full), policy })
    }

    /// `reserve`, keeping the figures of only the first `RULES`. Not a public interface: the C layer
    /// reports none, and saves their stack.
    #[doc(hidden)]
    #[inline]
    pub fn reserve_as<'c, const RULES: usize>(
        &mut self,
        key: Key,
        cost: impl Into<Cost<'c>>,
        max_wait: Duration,
        now: Timestamp,
    ) -> Result<Decision<RULES>, Error> {
        self.reserve_unmixed(key, cost, max_wait, now)
    }

    /// Decides by `policy` from now on, and carries every key to it at once.
    ///
    /// It fails, and changes nothing, if the storage does not hold the keys that are not idle. As with
    /// [`Limiter::set_policy`](crate::Limiter::set_policy), debts are cut and old rules are forgotten.
    pub fn set_policy(&mut self, policy: P, now: Timestamp) -> Result<(), Error> {
        let (old, new, table) = (self.policy.borrow(), policy.borrow(), &mut self.table);
        let time = Moment::glance(table.time, now).time;
        let is_live = |state: &[u64]| old.idle_at(state) > time;
        let live = table.entries().filter(|(_, state)| is_live(state)).count();
        check_storage(table.memory.storage.as_ref().len(), new.table_words(live.max(1)))?;
        if old != new {
            table.memory.carry(old, new, time, &is_live);
            table.cursors = Cursors::START;
        }
        (table.time, self.policy) = (time, policy);
        Ok(())
    }
}

impl<S: AsRef<[u64]> + AsMut<[u64]>> Fixed<S> {
    /// Lays the keys that are live out again under `new`. The storage holds them all.
    fn carry(&mut self, old: &Policy, new: &Policy, time: u64, is_live: &dyn Fn(&[u64]) -> bool) {
        let words = self.storage.as_mut();
        let Fixed { index, stride, capacity, .. } = Fixed::new(new, (), words.len(), self.index.seed);
        // The entries first go to the very front, as the index before them changes its size.
        let mut len = 0;
        for start in (0..self.len).map(|number| self.capacity + number * self.stride) {
            if is_live(state_of(in_bounds(words.get(start..start + self.stride)))) {
                copy_within(words, start, len * self.stride, self.stride);
                len += 1;
            }
        }
        let (old, new) = (list(old.rules()), list(new.rules()));
        for nth in 0..len {
            // Each is carried in the larger of its two places, in the order that overwrites no other.
            let number = if stride > self.stride { len - 1 - nth } else { nth };
            let larger = span(number, stride.max(self.stride));
            copy_within(words, number * self.stride, larger.start, self.stride);
            carry_in_place(&old, &new, state_of_mut(in_bounds(words.get_mut(larger.clone()))), time);
            copy_within(words, larger.start, number * stride, stride);
        }
        copy_within(words, 0, capacity, len * stride);
        (self.index, self.stride, self.capacity) = (index, stride, capacity);
        self.clear();
        self.len = len;
        (0..len).for_each(|number| self.link(number));
    }
}

#[inline]
fn span(number: usize, stride: usize) -> Range<usize> {
    number * stride..(number + 1) * stride
}

impl<S: AsMut<[u64]>> Fixed<S> {
    #[inline]
    fn split(&mut self) -> (&mut [u32], &mut [u64]) {
        let (slots, entries) = in_bounds(self.storage.as_mut().split_at_mut_checked(self.capacity));
        (in_bounds(bytemuck::try_cast_slice_mut(slots).ok()), entries)
    }
}

impl<S: AsRef<[u64]> + AsMut<[u64]>> Entries for Fixed<S> {
    #[inline]
    fn len(&self) -> usize {
        self.len
    }

    fn capacity(&self) -> usize {
        self.capacity
    }

    fn has_room(&self) -> bool {
        self.len < self.capacity
    }

    #[inline]
    fn index(&self) -> Index {
        self.index
    }

    #[inline]
    fn slots(&self) -> &[u32] {
        let words = in_bounds(self.storage.as_ref().get(..self.capacity));
        in_bounds(bytemuck::try_cast_slice(words).ok())
    }

    #[inline]
    fn entry(&self, number: usize) -> &[u64] {
        debug_assert!(number < self.len, "an entry is out of bounds");
        let entries = in_bounds(self.storage.as_ref().get(self.capacity..));
        in_bounds(entries.get(span(number, self.stride)))
    }

    #[inline]
    fn entry_mut(&mut self, number: usize) -> &mut [u64] {
        debug_assert!(number < self.len, "an entry is out of bounds");
        let span = span(number, self.stride);
        in_bounds(self.split().1.get_mut(span))
    }

    fn push(&mut self) -> bool {
        let room = self.has_room();
        self.len += usize::from(room);
        room
    }

    fn pop_onto(&mut self, number: usize) {
        debug_assert!(number < self.len, "an entry is out of bounds");
        self.len -= 1;
        let spans = [span(number, self.stride), span(self.len, self.stride)];
        // The spans overlap if `number` is the last entry, and then nothing has to move.
        if let Ok([to, from]) = self.split().1.get_disjoint_mut(spans) {
            to.iter_mut().zip(from).for_each(|(to, from)| *to = *from);
        }
    }

    fn link(&mut self, number: usize) {
        let (index, key) = (self.index, key_of(self.entry(number)));
        index.insert(self.split().0, key, number);
    }

    fn unlink(&mut self, number: usize) {
        let (index, stride) = (self.index, self.stride);
        let (slots, entries) = self.split();
        index.remove(slots, number, |number| key_of(in_bounds(entries.get(span(number, stride)))));
    }

    fn clear(&mut self) {
        self.split().0.fill(0);
        self.len = 0;
    }
}
