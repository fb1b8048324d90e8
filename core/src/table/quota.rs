//! The bound on a growing table's keys, which the shards of a thread-safe limiter share.

#[cfg(feature = "std")]
use core::sync::atomic::{AtomicUsize, Ordering::Relaxed};

/// Shards try to keep one part in this many of their capacity free in the pool. That covers the
/// chance differences between the smallest shards, and a table that is less full pays nothing for it.
#[cfg(feature = "std")]
const RESERVE_PARTS: usize = 16;

/// How many keys a table may hold.
#[derive(Clone, Debug)]
pub(crate) struct Quota {
    pub capacity: usize,
    /// For a shard: how many keys are its own, and the pool from which it takes the rest.
    #[cfg(feature = "std")]
    shared: Option<(usize, std::sync::Arc<AtomicUsize>)>,
}

impl Quota {
    pub fn own(capacity: usize) -> Self {
        Self {
            capacity,
            #[cfg(feature = "std")]
            shared: None,
        }
    }

    /// Whether a table of `len` keys may take one more.
    pub fn allows(&self, len: usize) -> bool {
        #[cfg(feature = "std")]
        if let Some(pool) = self.pool(len) {
            return pool.load(Relaxed) > 0;
        }
        len < self.capacity
    }

    /// Whether the pool is low, and a shard of `len` keys would add to it by dropping one.
    pub fn is_scarce(&self, _len: usize) -> bool {
        #[cfg(feature = "std")]
        if let Some(pool) = self.pool(_len.saturating_sub(1)) {
            return pool.load(Relaxed) < self.capacity / RESERVE_PARTS;
        }
        false
    }

    pub fn take(&self, len: usize) -> bool {
        #[cfg(feature = "std")]
        if let Some(pool) = self.pool(len) {
            return pool.fetch_update(Relaxed, Relaxed, |free| free.checked_sub(1)).is_ok();
        }
        len < self.capacity
    }

    /// Takes the places of a table that already has `len` keys, and is known to fit.
    pub fn claim(&self, _len: usize) {
        #[cfg(feature = "std")]
        if let Some((own, pool)) = &self.shared {
            pool.fetch_sub(_len.saturating_sub(*own), Relaxed);
        }
    }

    /// Undoes `take(len)`.
    pub fn give_back(&self, _len: usize) {
        #[cfg(feature = "std")]
        if let Some(pool) = self.pool(_len) {
            pool.fetch_add(1, Relaxed);
        }
    }
}

#[cfg(feature = "std")]
impl Quota {
    /// A quota for each of `shards` to clone, so that together they hold `capacity` however keys
    /// fall. A few keys are each one's own, so that it always has some to choose a victim from.
    pub fn shared(capacity: usize, shards: usize) -> Self {
        if shards == 1 {
            return Self::own(capacity);
        }
        let own = super::room::CANDIDATES.min(capacity / shards);
        let pool = AtomicUsize::new(capacity - own * shards);
        Self { capacity, shared: Some((own, pool.into())) }
    }

    fn pool(&self, len: usize) -> Option<&AtomicUsize> {
        self.shared.as_ref().filter(|(own, _)| len >= *own).map(|(_, pool)| &**pool)
    }
}
