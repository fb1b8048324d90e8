//! The state of the sliding log and the sliding window: a ring of counts in order of expiry.
//!
//! Each entry holds a running total in place of its own count. So any sum is one subtraction, and
//! a read finds what has expired by a short search, without having to remove it. Expiries are
//! nanoseconds for the log, and slice numbers for the window.
//!
//! A state is a header of two words, then the ring. This one has room for four entries, and counts
//! 2 until 50, 1 until 60 and 4 until 70:
//!
//! ```text
//!  head << 32 | len   base     slot 0     slot 1     slot 2     slot 3
//! +-----------------+------+----------+----------+----------+----------+
//! | head 2, len 3   |  10  |  70, 17  |   free   |  50, 12  |  60, 13  |   expiry, total
//! +-----------------+------+----------+----------+----------+----------+
//!                             newest                oldest
//! ```
//!
//! `base` is the total before the oldest entry. At 55 that entry has expired, and the sum is
//! 17 - 12. Totals wrap; only their differences matter.

use super::{read, write};
use crate::bounds::{MAX_COUNT, add_count};
use crate::invariant::in_bounds;
use crate::words::rotate_left;

/// The largest sum that a ledger keeps. One more charge cannot take it to 2^64, where the difference of
/// two totals would wrap to a small number.
const MAX_SUM: u64 = u64::MAX - MAX_COUNT;

pub const fn words(entries: usize) -> usize {
    entries.saturating_mul(2).saturating_add(2)
}

pub struct Ledger<S> {
    state: S,
    head: usize,
    len: usize,
    base: u64,
}

impl<S: AsRef<[u64]>> Ledger<S> {
    #[inline]
    pub fn open(state: S) -> Self {
        let [ends, base] = read(state.as_ref());
        let ledger = Self { state, head: (ends >> 32) as usize, len: ends as u32 as usize, base };
        debug_assert!(ledger.len <= ledger.capacity() && ledger.head < ledger.capacity().max(1));
        ledger
    }

    /// The sum of the entries that count at `now`.
    #[inline]
    pub fn live_sum(&self, now: u64) -> u64 {
        self.sum_from(self.expired(now))
    }

    /// `live_sum`, and the expiry of the oldest of those entries, or `now` if there is none.
    #[inline]
    pub fn live_sum_and_expiry(&self, now: u64) -> (u64, u64) {
        let oldest = self.expired(now);
        (self.sum_from(oldest), if oldest < self.len { self.expiry(oldest) } else { now })
    }

    /// The expiry that first leaves at most `room`; `None` if that holds at `now` already.
    #[inline]
    pub fn expiry_leaving(&self, room: u64, now: u64) -> Option<u64> {
        let must_go = |index| self.sum_from(index) > room;
        // The answer is usually near the oldest entry, but a debt puts it at the newest.
        let newest = self.len.checked_sub(1)?;
        let last_to_go = if must_go(newest) { newest } else { self.leading(must_go).checked_sub(1)? };
        Some(self.expiry(last_to_go)).filter(|&expiry| expiry > now)
    }

    /// The expiry and count of the newest entry.
    #[inline]
    pub fn newest(&self) -> Option<(u64, u64)> {
        let index = self.len.checked_sub(1)?;
        Some((self.expiry(index), self.count(index)))
    }

    /// Every entry's expiry and count, oldest first.
    pub fn entries(&self) -> impl Iterator<Item = (u64, u64)> {
        (0..self.len).map(|index| (self.expiry(index), self.count(index)))
    }

    #[inline]
    fn capacity(&self) -> usize {
        (self.state.as_ref().len() / 2).saturating_sub(1)
    }

    #[inline]
    fn slot(&self, index: usize) -> usize {
        let slot = self.head + index;
        slot.checked_sub(self.capacity()).unwrap_or(slot)
    }

    #[inline]
    fn entry(&self, index: usize) -> [u64; 2] {
        in_bounds(self.state.as_ref().as_chunks().0.get(1 + self.slot(index)).copied())
    }

    #[inline]
    fn expiry(&self, index: usize) -> u64 {
        let [expiry, _] = self.entry(index);
        expiry
    }

    #[inline]
    fn total_before(&self, index: usize) -> u64 {
        index.checked_sub(1).map_or(self.base, |previous| self.entry(previous)[1])
    }

    #[inline]
    fn count(&self, index: usize) -> u64 {
        self.total_before(index + 1).wrapping_sub(self.total_before(index))
    }

    #[inline]
    fn sum_from(&self, index: usize) -> u64 {
        self.total_before(self.len).wrapping_sub(self.total_before(index))
    }

    #[inline]
    fn expired(&self, now: u64) -> usize {
        self.leading(|index| self.expiry(index) <= now)
    }

    /// How many of the oldest entries pass `test`, which no entry passes after one has failed.
    ///
    /// Steps double until they overshoot, so the cost follows the answer and not the length.
    #[inline]
    fn leading(&self, test: impl Fn(usize) -> bool) -> usize {
        let (mut passed, mut failed, mut step) = (0, self.len, 1);
        while passed < failed {
            let probe = passed + (step - 1).min((failed - passed) / 2);
            if test(probe) {
                passed = probe + 1;
                step *= 2;
            } else {
                failed = probe;
            }
        }
        passed
    }
}

impl Ledger<&mut [u64]> {
    /// Drops what has expired at `now`, and counts `cost` until `expiry`, the latest so far.
    pub fn add(mut self, now: u64, expiry: u64, cost: u64) {
        debug_assert!(cost <= MAX_COUNT && expiry > now);
        self.drop_oldest(self.expired(now));
        let total = self.total_before(self.len);
        match self.newest() {
            Some((newest, count)) if newest >= expiry => {
                let added = add_count(count, cost) - count;
                self.set(self.len - 1, [newest, total.wrapping_add(added)]);
            }
            _ => {
                let displaced = (self.len == self.capacity()).then(|| self.pop_oldest());
                self.set(self.len, [expiry, total.wrapping_add(cost)]);
                self.len += 1;
                if let Some(count) = displaced {
                    self.add_to_oldest(count);
                }
            }
        }
        // Only a log charged thousands of saturated counts gets here.
        while self.len > 1 && self.sum_from(0) > MAX_SUM {
            let count = self.pop_oldest();
            self.add_to_oldest(count);
        }
        self.close();
    }

    /// Takes up to `cost` off the entry with this `expiry`, if it still counts at `now`.
    pub fn refund(mut self, now: u64, expiry: u64, cost: u64) {
        let index = self.leading(|index| self.expiry(index) < expiry);
        if expiry <= now || index == self.len || self.expiry(index) != expiry {
            return;
        }
        let count = self.count(index);
        let emptied = usize::from(cost >= count);
        self.len -= emptied;
        for later in index..self.len {
            let [expiry, total] = self.entry(later + emptied);
            self.set(later, [expiry, total.wrapping_sub(cost.min(count))]);
        }
        self.close();
    }

    /// Moves the entries to the front, and merges the oldest until there are at most `room`. The
    /// words are then a ledger of any capacity from `room` up.
    pub fn pack(mut self, now: u64, room: usize) {
        if self.len > room {
            self.drop_oldest(self.expired(now));
        }
        while self.len > room.max(1) {
            let count = self.pop_oldest();
            self.add_to_oldest(count);
        }
        rotate_left(in_bounds(self.state.get_mut(words(0)..)), 2 * self.head);
        self.head = 0;
        self.close();
    }

    #[inline]
    fn set(&mut self, index: usize, entry: [u64; 2]) {
        debug_assert!(index < self.capacity(), "an entry is out of bounds");
        let slot = 1 + self.slot(index);
        if let Some(pair) = self.state.as_chunks_mut().0.get_mut(slot) {
            *pair = entry;
        }
    }

    #[inline]
    fn drop_oldest(&mut self, entries: usize) {
        self.base = self.total_before(entries);
        self.head = self.slot(entries);
        self.len -= entries;
    }

    fn pop_oldest(&mut self) -> u64 {
        let count = self.count(0);
        self.drop_oldest(1);
        count
    }

    fn add_to_oldest(&mut self, count: u64) {
        self.base = self.total_before(1).wrapping_sub(add_count(self.count(0), count));
    }

    #[inline]
    fn close(self) {
        write(self.state, [(self.head as u64) << 32 | self.len as u64, self.base]);
    }
}

#[cfg(test)]
mod tests;
