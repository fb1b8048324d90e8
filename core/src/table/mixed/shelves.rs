//! Where a mixed table keeps its keys: on a few shelves, each a plain table with entries of one size.
//!
//! The first shelf is the table as it was before it met a second policy, and goes on holding the keys of
//! that policy. On the others an entry names its plan:
//!
//! ```text
//! key | tag | state                                                          padded with zeros
//! key | tag + REMEMBERS | state | forgets_at | {tag, rule index, words}      the same
//! ```
//!
//! Sizes are rounded up to four steps for each doubling. So ten thousand plans share a few shelves, and a
//! plan's size says on which one to look first.

use alloc::vec;
use alloc::vec::Vec;

use super::plans::Plans;
use crate::carry::{Account, Plan, Remembered};
use crate::invariant::in_bounds;
use crate::key::Key;
use crate::policy::Worth;
use crate::table::options::key_bytes;
use crate::table::{Entries, Growing, KEY_WORDS, OnFull, Quota, Table, key_of, state_of, was_denied};

/// Set in the tag of a key that remembers rules.
const REMEMBERS: u64 = 1;

/// A shelf's position, and an entry's number on it. Any removal may change the latter.
pub type Place = (usize, usize);

#[derive(Clone, Debug)]
#[repr(C)] // As in `MixedTable`.
pub struct Shelves {
    list: Vec<Shelf>,
    /// A copy, as the whole of `first` would not fit on that line.
    first_tag: u64,
    /// The position of the shelf for each size class. It is past the end if there is none.
    by_class: [u8; 256],
    first: Plan,
    plans: Plans,
    len: usize,
    bytes: usize,
}

#[derive(Clone, Debug)]
struct Shelf {
    table: Table<Growing>,
    key_bytes: usize,
}

/// The class of an entry with `words` after its key, and how many the entries of that class have.
fn class(words: usize) -> (u8, usize) {
    let shift = (words | 4).ilog2() - 2;
    let steps = (words + (1 << shift) - 1) >> shift;
    ((4 * shift as usize + steps) as u8, steps << shift)
}

/// The class of the keys under a policy with `state_words`, while they remember nothing.
pub fn size_class(state_words: usize) -> u8 {
    class(1 + state_words).0
}

/// What a key costs on any shelf but the first. Each may hold a sixteenth spare, where a plain table's bounds
/// allow for one spare chunk.
pub fn tagged_bytes(words: usize) -> usize {
    let (_, words) = class(words);
    key_bytes(words) + 8 * (KEY_WORDS + words) / 16
}

impl Shelves {
    pub fn new(memory: Growing, first: Plan) -> Self {
        let (len, words) = (memory.len(), first.state_words());
        let list = vec![Shelf { table: Table::new(memory, OnFull::Deny), key_bytes: key_bytes(words) }];
        Self {
            first_tag: first.tag,
            first,
            list,
            by_class: [u8::MAX; 256],
            plans: Plans::default(),
            len,
            bytes: len * key_bytes(words),
        }
    }

    pub fn len(&self) -> usize {
        self.len
    }

    pub fn bytes(&self) -> usize {
        self.bytes
    }

    /// The entry of `key` and where its state starts, if it is under `plan` and remembers nothing.
    #[inline(always)]
    pub fn settled(&mut self, plan: &Plan, key: Key) -> Option<(&mut [u64], usize)> {
        let is_first = plan.tag == self.first_tag;
        let position = if is_first { 0 } else { self.position(plan.class) };
        let table = &mut self.list.get_mut(position)?.table;
        let entry = table.memory.entry_mut(table.find_inline(key)?);
        (is_first || entry.get(KEY_WORDS) == Some(&plan.tag))
            .then_some((entry, KEY_WORDS + usize::from(!is_first)))
    }

    pub fn find(&self, key: Key) -> Option<Place> {
        let mut shelves = self.list.iter().enumerate().filter(|(_, shelf)| shelf.table.memory.len() > 0);
        shelves.find_map(|(position, shelf)| Some((position, shelf.table.find(key)?)))
    }

    /// The entry at `place` and where its state starts, if it is under `plan` and has nothing to forget.
    pub fn remembering(&mut self, place: Place, plan: &Plan, time: u64) -> Option<(&mut [u64], usize)> {
        let (its_plan, _, memory) = self.parts(place)?;
        let is_current = its_plan == plan && memory.first().is_none_or(|&forgets_at| forgets_at > time);
        is_current.then(|| (self.entry_mut(place), KEY_WORDS + usize::from(place.0 > 0)))
    }

    /// The place of the `nth` of all keys.
    pub fn nth(&self, mut nth: usize) -> Place {
        for (position, shelf) in self.list.iter().enumerate() {
            match nth.checked_sub(shelf.table.memory.len()) {
                Some(rest) => nth = rest,
                None => return (position, nth),
            }
        }
        in_bounds(None)
    }

    /// The inverse of `nth`.
    pub fn number(&self, (position, number): Place) -> usize {
        self.list.iter().take(position).map(|shelf| shelf.table.memory.len()).sum::<usize>() + number
    }

    pub fn places(&self) -> impl Iterator<Item = Place> {
        let shelves = self.list.iter().enumerate();
        shelves
            .flat_map(|(position, shelf)| (0..shelf.table.memory.len()).map(move |number| (position, number)))
    }

    pub fn key(&self, place: Place) -> Key {
        key_of(self.entry(place))
    }

    pub fn idle_at(&self, place: Place) -> u64 {
        let parts = self.parts(place);
        in_bounds(
            parts.map(|(plan, state, memory)| plan.idle_at(state).max(memory.first().copied().unwrap_or(0))),
        )
    }

    pub fn worth(&self, place: Place, time: u64) -> Option<Worth> {
        let (plan, state, memory) = self.parts(place)?;
        let own = plan.worth(state, time, was_denied(self.entry(place)));
        self.remembered(memory).try_fold(own, |worth, (plan, index, words)| {
            Some(worth.remembering(plan.placed().nth(index)?, words, time))
        })
    }

    pub fn account(&self, place: Place) -> Option<Account<'_>> {
        let (plan, state, memory) = self.parts(place)?;
        let mut remembered = Vec::new();
        for (plan, index, words) in self.remembered(memory) {
            remembered.push(Remembered { plan: plan.clone(), index, words: words.into() });
        }
        Some(Account::new(plan.clone(), state, remembered))
    }

    /// What a key under `plan` costs, if it remembers nothing.
    pub fn bytes_for(&self, plan: &Plan) -> usize {
        self.bytes_of(&Account::new(plan.clone(), &[][..], Vec::new()))
    }

    pub fn bytes_of(&self, account: &Account<'_>) -> usize {
        self.tagged_words(account).map_or(key_bytes(self.first.state_words()), tagged_bytes)
    }

    pub fn bytes_at(&self, (position, _): Place) -> usize {
        in_bounds(self.list.get(position).map(|shelf| shelf.key_bytes))
    }

    /// Puts the account of `key` in the place of its `old` one, if any. Only a failed allocation stops it.
    pub fn put(&mut self, key: Key, old: Option<Place>, account: &Account<'_>) -> Option<Place> {
        let position = self.tagged_words(account).map_or(Some(0), |words| self.shelf_for(words))?;
        self.plans.reserve(1 + account.remembered.len()).then_some(())?;
        let place = match old {
            Some(old) if old.0 == position => {
                self.release_plans(old);
                old
            }
            _ => {
                let place = (position, self.list.get_mut(position)?.table.append(key)?);
                (self.len, self.bytes) = (self.len + 1, self.bytes + self.bytes_at(place));
                old.into_iter().for_each(|old| self.remove(old));
                place
            }
        };
        self.write(place, account);
        Some(place)
    }

    pub fn remove(&mut self, place: Place) {
        self.release_plans(place);
        (self.len, self.bytes) = (self.len - 1, self.bytes - self.bytes_at(place));
        if let Some(Shelf { table, .. }) = self.list.get_mut(place.0) {
            table.remove(place.1);
            table.memory.trim();
        }
    }

    pub fn clear(&mut self) {
        self.list.iter_mut().for_each(|shelf| shelf.table.memory.clear());
        (self.plans, self.len, self.bytes) = (Plans::default(), 0, 0);
    }

    #[cfg(feature = "bindings")]
    pub fn reseed(&mut self, seed: u64) {
        self.list.iter_mut().for_each(|shelf| shelf.table.memory.reseed(seed));
    }

    pub fn entry_mut(&mut self, (position, number): Place) -> &mut [u64] {
        in_bounds(self.list.get_mut(position).map(|shelf| shelf.table.memory.entry_mut(number)))
    }

    fn entry(&self, (position, number): Place) -> &[u64] {
        in_bounds(self.list.get(position).map(|shelf| shelf.table.memory.entry(number)))
    }

    /// An entry's plan, its state, and what it remembers, from `forgets_at` on.
    fn parts(&self, place: Place) -> Option<(&Plan, &[u64], &[u64])> {
        let words = state_of(self.entry(place));
        if place.0 == 0 {
            return Some((&self.first, words, &[]));
        }
        let (&tag, words) = words.split_first()?;
        let plan = self.plans.get(tag & !REMEMBERS)?;
        let (state, rest) = words.split_at_checked(plan.state_words())?;
        Some((plan, state, if tag & REMEMBERS == 0 { &[] } else { rest }))
    }

    /// The plan, index and words of each rule in an entry's `memory`.
    fn remembered<'a>(&'a self, memory: &'a [u64]) -> impl Iterator<Item = (&'a Plan, usize, &'a [u64])> {
        let mut rest = memory.get(1..).unwrap_or_default();
        core::iter::from_fn(move || {
            let &[tag @ 1..=u64::MAX, index, ref tail @ ..] = rest else { return None };
            let (plan, index) = (self.plans.get(tag)?, index as usize);
            let (words, tail) = tail.split_at_checked(plan.placed().nth(index)?.span().len())?;
            rest = tail;
            Some((plan, index, words))
        })
    }

    fn write(&mut self, place: Place, account: &Account<'_>) {
        let Account { plan, state, remembered, .. } = account;
        debug_assert_eq!(state.len(), plan.state_words());
        if place.0 > 0 {
            remembered.iter().map(|each| &each.plan).chain([plan]).for_each(|plan| self.plans.hold(plan));
        }
        let mut free = self.entry_mut(place).iter_mut().skip(KEY_WORDS);
        let mut put = |words: &[u64]| words.iter().zip(&mut free).for_each(|(from, to)| *to = *from);
        if place.0 > 0 {
            put(&[plan.tag | if remembered.is_empty() { 0 } else { REMEMBERS }]);
        }
        put(state);
        put(&[account.forgets_at()]);
        for each in remembered {
            put(&[each.plan.tag, each.index as u64]);
            put(&each.words);
        }
        put(&[0]);
    }

    fn release_plans(&mut self, place: Place) {
        if place.0 > 0
            && let Some((plan, _, memory)) = self.parts(place)
        {
            let (own, tags) =
                (plan.tag, self.remembered(memory).map(|(plan, ..)| plan.tag).collect::<Vec<_>>());
            tags.into_iter().chain([own]).for_each(|tag| self.plans.release(tag));
        }
    }

    /// The words that an account needs after its key, unless it goes on the first shelf.
    fn tagged_words(&self, account: &Account<'_>) -> Option<usize> {
        let remembered: usize = account.remembered.iter().map(|each| 2 + each.words.len()).sum();
        let words = 1 + account.plan.state_words() + usize::from(remembered > 0) + remembered;
        (remembered > 0 || account.plan != self.first).then_some(words)
    }

    #[inline(always)]
    fn position(&self, class: u8) -> usize {
        in_bounds(self.by_class.get(usize::from(class)).copied()).into()
    }

    /// The position of the shelf for entries of `words`, which is added if it is new.
    fn shelf_for(&mut self, words: usize) -> Option<usize> {
        let (class, words) = class(words);
        if self.position(class) >= self.list.len() {
            let first = &self.list.first()?.table.memory;
            let memory =
                Growing::new(words, Quota::own(first.bounds.keys()), first.bounds, first.index().seed);
            self.list.try_reserve_exact(1).ok()?;
            *self.by_class.get_mut(usize::from(class))? = self.list.len() as u8;
            self.list.push(Shelf { table: Table::new(memory, OnFull::Deny), key_bytes: tagged_bytes(words) });
        }
        Some(self.position(class))
    }
}

#[cfg(test)]
mod tests {
    use super::class;

    #[test]
    fn a_class_has_one_size_that_holds_its_entries_and_wastes_at_most_a_quarter() {
        let mut last = class(4);
        for words in 4..2_000_000 {
            let (number, size) = class(words);
            assert!(words <= size && size - words <= words / 4, "{words}");
            assert!((number, size) == last || number == last.0 + 1 && size > last.1, "{words}");
            last = (number, size);
        }
    }
}
