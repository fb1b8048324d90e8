//! A growing table whose keys are under several policies. Read `shelves.rs` for where a key is,
//! `calls.rs` for the calls, and `room.rs` for who gets room.
//!
//! A call that finds its key under its own plan works on it in place, as in a plain table. Any other
//! takes the key's `Account`, and puts back what it has changed.

mod calls;
mod plans;
mod room;
mod shelves;

use alloc::boxed::Box;

use super::options::Bounds;
use super::{Cursors, Entries, Growing, OnFull, Quota, Stats, Table, Tally};
use crate::carry::{Account, Plan};
use crate::key::Key;
use crate::policy::Policy;
use shelves::Shelves;
pub(crate) use shelves::size_class;

/// A limiter's keys once it has met a second policy, and the plan of its own calls.
#[derive(Clone, Debug)]
pub(crate) struct Changed {
    pub table: MixedTable,
    pub plan: Plan,
}

#[derive(Clone, Debug)]
#[repr(C, align(64))] // What every call needs comes first, on one cache line.
pub(crate) struct MixedTable {
    pub time: u64,
    calls: Tally,
    shelves: Shelves,
    evictions: u64,
    refusals: u64,
    cursors: Cursors,
    on_full: OnFull,
    pub bounds: Bounds,
    quota: Quota,
    /// This table's share of the bytes.
    max_bytes: usize,
}

impl Table<Growing> {
    /// Hands the keys, which are under `policy`, to a mixed table, unless one has them. None is touched.
    pub fn mix(&mut self, policy: &Policy) -> &mut Changed {
        self.mix_shard(policy, Quota::own(self.memory.bounds.keys()), 1)
    }

    /// `mix` for one of `shards` tables, which share `quota`.
    pub fn mix_shard(&mut self, policy: &Policy, quota: Quota, shards: usize) -> &mut Changed {
        let changed = self.memory.changed.take().unwrap_or_else(|| {
            let Self { time, calls, evictions, refusals, cursors, on_full, .. } = *self;
            let (bounds, plan) = (self.memory.bounds, Plan::new(policy.clone()));
            let empty = Growing::new(policy.state_words(), Quota::own(0), bounds, self.memory.index().seed);
            let mut memory = core::mem::replace(&mut self.memory, empty);
            memory.quota = Quota::own(memory.capacity());
            quota.claim(memory.len());
            let (shelves, max_bytes) = (Shelves::new(memory, plan.clone()), bounds.bytes() / shards);
            let table = MixedTable {
                time,
                calls,
                shelves,
                evictions,
                refusals,
                cursors,
                on_full,
                bounds,
                quota,
                max_bytes,
            };
            Box::new(Changed { table, plan })
        });
        self.memory.changed.insert(changed)
    }
}

impl MixedTable {
    /// What a key under `plan` costs once it names it, while it remembers nothing.
    #[cfg(feature = "std")]
    pub fn key_bytes(plan: &Plan) -> usize {
        shelves::tagged_bytes(1 + plan.state_words())
    }

    pub fn capacity(&self, plan: &Plan) -> usize {
        self.bounds.keys().min(self.bounds.bytes() / self.shelves.bytes_for(plan)).max(1)
    }

    pub fn stats(&self) -> Stats {
        let Self { calls: Tally { admissions, denials }, evictions, refusals, .. } = *self;
        Stats { keys: self.shelves.len(), admissions, denials, evictions, refusals }
    }

    /// What the table holds for `key`, which is under `plan` if it is new.
    pub fn account(&self, plan: &Plan, key: Key) -> Account<'_> {
        let found = self.shelves.find(key).and_then(|place| self.shelves.account(place));
        found.unwrap_or_else(|| Account::new(plan.clone(), &[][..], alloc::vec::Vec::new()))
    }

    pub fn accounts(&self) -> impl Iterator<Item = (Key, Account<'_>)> {
        self.shelves
            .places()
            .filter_map(|place| Some((self.shelves.key(place), self.shelves.account(place)?)))
    }

    /// Forgets every key, and goes on from `time`, which may be earlier.
    pub fn restart(&mut self, time: u64) {
        (0..self.shelves.len()).for_each(|len| self.quota.give_back(len));
        self.shelves.clear();
        (self.time, self.cursors) = (time, Cursors::START);
    }

    #[cfg(feature = "bindings")]
    pub fn reseed(&mut self, seed: u64) {
        self.shelves.reseed(seed);
    }
}
