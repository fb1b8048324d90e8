//! What a user may set on a table that grows.

use super::chunks::CHUNK_WORDS;
use super::{KEY_WORDS, MAX_KEYS, OnFull};
use crate::error::{Error, ErrorKind};
use crate::policy::Policy;

/// What a key may cost beyond its entry. While a larger index is built, the two take under 14 bytes a
/// key, and the rest covers the list of chunks.
const OVERHEAD_BYTES: usize = 16;

/// The bounds of a table that grows.
///
/// ```
/// use tickgate::{OnFull, TableOptions};
///
/// let options = TableOptions::new().max_keys(50_000).on_full(OnFull::Deny);
/// ```
#[derive(Clone, Copy, Debug)]
#[must_use]
pub struct TableOptions {
    pub(crate) bounds: Bounds,
    pub(crate) on_full: OnFull,
    seed: Option<u64>,
}

impl Default for TableOptions {
    fn default() -> Self {
        Self::new()
    }
}

impl TableOptions {
    /// At most 1,000,000 keys and 512 MB, evicting when full.
    pub const fn new() -> Self {
        Self {
            bounds: Bounds { max_keys: 1_000_000, max_bytes: 512_000_000 },
            on_full: OnFull::Evict,
            seed: None,
        }
    }

    /// Holds at most this many keys. No table holds more than 2^28.
    pub const fn max_keys(self, max_keys: usize) -> Self {
        Self { bounds: Bounds { max_keys, ..self.bounds }, ..self }
    }

    /// Holds no more keys than fit in this many bytes.
    pub const fn max_bytes(self, max_bytes: usize) -> Self {
        Self { bounds: Bounds { max_bytes, ..self.bounds }, ..self }
    }

    /// What to do with a new key when there is no room.
    pub const fn on_full(self, on_full: OnFull) -> Self {
        Self { on_full, ..self }
    }

    /// Seeds the hash. With `std` the default is random. Without it the default is 0, so give a
    /// random one if others choose the keys.
    pub const fn seed(self, seed: u64) -> Self {
        Self { seed: Some(seed), ..self }
    }

    pub(crate) fn seed_or_default(&self) -> u64 {
        #[cfg(feature = "std")]
        let default = || std::hash::BuildHasher::hash_one(&std::hash::RandomState::new(), ());
        #[cfg(not(feature = "std"))]
        let default = u64::default;
        self.seed.unwrap_or_else(default)
    }
}

#[derive(Clone, Copy, Debug)]
pub(crate) struct Bounds {
    max_keys: usize,
    max_bytes: usize,
}

/// What a key costs, if its entry has `words` after the key's own.
pub(super) fn key_bytes(words: usize) -> usize {
    8 * (KEY_WORDS + words) + OVERHEAD_BYTES
}

impl Bounds {
    /// The most keys, if all are under `policy`.
    pub fn capacity(self, policy: &Policy) -> Result<usize, Error> {
        let key_bytes = key_bytes(policy.state_words());
        if self.max_keys == 0 {
            return Err(Error::plain(ErrorKind::MaxKeys));
        }
        if self.max_bytes < key_bytes {
            return Err(Error::needed(ErrorKind::MaxBytes, key_bytes));
        }
        Ok(self.keys().min(self.bytes() / key_bytes).max(1))
    }

    /// Fails unless keys may take this many bytes.
    #[cfg(feature = "std")]
    pub fn check_bytes(self, bytes: usize) -> Result<(), Error> {
        let needed = bytes + (8 * CHUNK_WORDS).min(bytes);
        if bytes > self.bytes() { Err(Error::needed(ErrorKind::MaxBytes, needed)) } else { Ok(()) }
    }

    pub fn keys(self) -> usize {
        self.max_keys.min(MAX_KEYS)
    }

    /// The bytes that keys may take. A chunk that grows may be held twice for a moment.
    pub fn bytes(self) -> usize {
        self.max_bytes - (8 * CHUNK_WORDS).min(self.max_bytes / 2)
    }
}
