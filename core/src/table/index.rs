//! A hash index from keys to entry numbers, by linear probing over 32-bit slots.
//!
//! A slot is 0, or holds its entry's number plus one in the low bits and some of the hash in the
//! rest, so that a probe rarely touches an entry but the right one. There are always more slots
//! than entries.
//!
//! ```text
//! hash    | high half: picks the home slot |      tag      |    unused    |
//! slot                                     |      tag      |  number + 1  |
//!                                                           `number_mask`
//!
//! position     0     1     2     3     4     5
//! slots     |  .  |  A  |  B  |  C  |  D  |  .  |    A, B and D have home 1, and C has home 3.
//! remove A  |  .  |  B  |  D  |  C  |  .  |  .  |    C stays, as it would come before its home.
//! ```
//!
//! A probe runs from the home slot to the first free one, around the end if need be. So a removal
//! closes its gap, and leaves no marker that later probes would have to pass.

use core::hash::BuildHasher;

use foldhash::quality::FixedState;

use crate::key::Key;
use crate::wide::join;

/// How keys map to slots. The slots themselves are lent to each call.
#[derive(Clone, Copy)]
pub(crate) struct Index {
    pub seed: u64,
    /// The bits of a slot that hold its number.
    number_mask: u32,
}

impl Index {
    pub const fn new(seed: u64, capacity: usize) -> Self {
        Self { seed, number_mask: u32::MAX >> (capacity as u32 | 1).leading_zeros() }
    }

    #[inline]
    pub fn hash(self, Key([low, high]): Key) -> u64 {
        // The hash multiplies the two words, and mixes its seed into the low one only. The high one
        // gets it here, so that whoever chooses keys can predict neither.
        FixedState::with_seed(self.seed).hash_one(join([low, high ^ self.seed.rotate_left(32)]))
    }

    /// The position and number of the first entry with this hash that `is_wanted`, or else the
    /// free position that ends the search.
    #[inline(always)]
    pub fn probe(
        self,
        slots: &[u32],
        hash: u64,
        is_wanted: impl Fn(usize) -> bool,
    ) -> Result<(usize, usize), usize> {
        let mut position = home(slots, hash);
        while let Some(&slot @ 1..) = slots.get(position) {
            if slot ^ hash as u32 <= self.number_mask && is_wanted(self.number(slot)) {
                return Ok((position, self.number(slot)));
            }
            position = after(slots, position);
        }
        Err(position)
    }

    pub fn insert(self, slots: &mut [u32], key: Key, number: usize) {
        debug_assert!(number < self.number_mask as usize, "an entry's number is out of bounds");
        let hash = self.hash(key);
        if let Err(free) = self.probe(slots, hash, |_| false) {
            set(slots, free, hash as u32 & !self.number_mask | (number as u32 + 1));
        }
    }

    /// Removes entry `number`, and moves later slots back so that no probe meets a gap.
    pub fn remove(self, slots: &mut [u32], number: usize, key_at: impl Fn(usize) -> Key) {
        let found = self.probe(slots, self.hash(key_at(number)), |found| found == number);
        debug_assert!(found.is_ok(), "an entry is missing from the index");
        let Ok((mut gap, _)) = found else {
            return;
        };
        let mut position = after(slots, gap);
        while let Some(&slot @ 1..) = slots.get(position) {
            let home = home(slots, self.hash(key_at(self.number(slot))));
            // A slot may move back to the gap unless that is before its home. Wrapping subtraction
            // compares the two distances rightly even if the run goes around the end.
            if position.wrapping_sub(home) >= position.wrapping_sub(gap) {
                set(slots, gap, slot);
                gap = position;
            }
            position = after(slots, position);
        }
        set(slots, gap, 0);
    }

    #[inline]
    fn number(self, slot: u32) -> usize {
        (slot & self.number_mask).wrapping_sub(1) as usize
    }
}

/// The seed stays out of logs.
impl core::fmt::Debug for Index {
    fn fmt(&self, f: &mut core::fmt::Formatter<'_>) -> core::fmt::Result {
        f.write_str("Index")
    }
}

#[inline]
fn home(slots: &[u32], hash: u64) -> usize {
    (((hash >> 32) * slots.len() as u64) >> 32) as usize
}

#[inline]
fn after(slots: &[u32], position: usize) -> usize {
    if position + 1 == slots.len() { 0 } else { position + 1 }
}

fn set(slots: &mut [u32], position: usize, value: u32) {
    debug_assert!(position < slots.len(), "a slot is out of bounds");
    if let Some(slot) = slots.get_mut(position) {
        *slot = value;
    }
}

#[cfg(test)]
mod tests;
