//! A growing table's entries, in small allocations so that growth never copies them all.

use alloc::vec::Vec;
use core::ops::Range;

use super::key_of;
use crate::invariant::in_bounds;
use crate::key::Key;

/// The most words in a chunk, unless one entry needs more. Copying 16 kB makes no pause, and the list
/// of chunks stays a small part of the table.
pub const CHUNK_WORDS: usize = 2_048;

/// Entries of `stride` words, `1 << shift` to a chunk.
#[derive(Clone, Debug)]
pub struct Chunks {
    list: Vec<Vec<u64>>,
    stride: usize,
    shift: u32,
    len: usize,
}

impl Chunks {
    pub fn new(stride: usize) -> Self {
        let shift = (CHUNK_WORDS / stride).checked_ilog2().unwrap_or(0);
        Self { list: Vec::new(), stride, shift, len: 0 }
    }

    #[inline]
    pub fn len(&self) -> usize {
        self.len
    }

    pub fn clear(&mut self) {
        *self = Self::new(self.stride);
    }

    #[inline]
    fn locate(&self, number: usize) -> (usize, Range<usize>) {
        let start = (number & ((1 << self.shift) - 1)) * self.stride;
        (number >> self.shift, start..start + self.stride)
    }

    #[inline]
    pub fn entry(&self, number: usize) -> &[u64] {
        debug_assert!(number < self.len, "an entry is out of bounds");
        let (chunk, span) = self.locate(number);
        in_bounds(self.list.get(chunk).and_then(|chunk| chunk.get(span)))
    }

    #[inline]
    pub fn entry_mut(&mut self, number: usize) -> &mut [u64] {
        debug_assert!(number < self.len, "an entry is out of bounds");
        let (chunk, span) = self.locate(number);
        in_bounds(self.list.get_mut(chunk).and_then(|chunk| chunk.get_mut(span)))
    }

    #[inline]
    pub fn key(&self, number: usize) -> Key {
        key_of(self.entry(number))
    }

    pub fn push(&mut self, capacity: usize) -> bool {
        let (chunk, span) = self.locate(self.len);
        if chunk == self.list.len() && self.list.try_reserve(1).is_ok() {
            self.list.push(Vec::new());
        }
        let Some(chunk) = self.list.get_mut(chunk) else {
            return false;
        };
        if chunk.len() < span.end {
            // A small table grows by a sixteenth, so that it holds little that it does not use.
            let to_chunk_end = (1 << self.shift) - (self.len & ((1 << self.shift) - 1));
            let entries = (1 + self.len / 16).min(to_chunk_end).min(capacity - self.len);
            if chunk.try_reserve_exact(entries * self.stride).is_err() {
                return false;
            }
            chunk.resize(span.start + entries * self.stride, 0);
        }
        self.len += 1;
        true
    }

    pub fn pop_onto(&mut self, number: usize) {
        debug_assert!(number < self.len, "an entry is out of bounds");
        self.len -= 1;
        let ((to_chunk, to), (from_chunk, from)) = (self.locate(number), self.locate(self.len));
        if let Ok([to_chunk, from_chunk]) = self.list.get_disjoint_mut([to_chunk, from_chunk]) {
            if let (Some(to), Some(from)) = (to_chunk.get_mut(to), from_chunk.get(from)) {
                to.copy_from_slice(from);
            }
        } else if let Some(chunk) = self.list.get_mut(to_chunk) {
            chunk.copy_within(from, to.start);
        }
        // One chunk stays spare, or a table at a chunk's edge would allocate for every key.
        self.list.truncate(from_chunk + 2);
    }

    /// Frees spare room, if there is more of it than `push` would have made.
    pub fn trim(&mut self) {
        let last = self.list.last().map_or(0, Vec::len) / self.stride;
        if (self.list.len().saturating_sub(1) << self.shift) + last > self.len + self.len / 16 {
            let (chunk, span) = self.locate(self.len + self.len / 32);
            self.list.truncate(chunk + 1);
            if let Some(chunk) = self.list.get_mut(chunk) {
                chunk.truncate(span.start);
                chunk.shrink_to_fit();
            }
        }
    }
}
