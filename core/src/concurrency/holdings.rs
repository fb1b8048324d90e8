//! How many slots each key holds.

use hashbrown::HashMap;
use hashbrown::hash_map::Entry;

use crate::key::Key;

#[derive(Debug, Default)]
pub struct Holdings {
    /// Only keys that hold a slot, so the limit bounds it.
    by_key: HashMap<Key, u32>,
    /// Counted apart, so that callers with no key pay for no hash.
    pub of_default_key: u32,
}

impl Holdings {
    #[inline]
    pub fn held(&self, key: Key) -> u32 {
        if key == Key::default() { self.of_default_key } else { self.by_key.get(&key).copied().unwrap_or(0) }
    }

    #[inline]
    pub fn add(&mut self, key: Key) {
        if key == Key::default() {
            self.of_default_key += 1;
        } else {
            *self.by_key.entry(key).or_default() += 1;
        }
    }

    #[inline]
    pub fn remove(&mut self, key: Key) {
        if key == Key::default() {
            self.of_default_key -= 1;
        } else if let Entry::Occupied(mut held) = self.by_key.entry(key) {
            *held.get_mut() -= 1;
            if *held.get() == 0 {
                held.remove();
            }
        }
    }
}
