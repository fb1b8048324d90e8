//! The six algorithms. Read [`Steps`], then `token_bucket.rs`.
//!
//! An algorithm's type holds only its parameters. A key's state is a run of words that the caller
//! lends, so a million keys share one rule. Zeros, or no words at all, are a new key.

pub(crate) mod backlog;
mod calendar;
mod extended_window;
mod fixed_window;
mod leaky_bucket;
pub(crate) mod ledger;
mod linked;
mod schedule;
mod sliding_counter;
mod sliding_log;
mod sliding_window;
mod token_bucket;

pub(crate) use backlog::WORDS as BUCKET_WORDS;
pub use extended_window::ExtendedWindow;
pub use fixed_window::FixedWindow;
pub use leaky_bucket::LeakyBucket;
pub(crate) use linked::Linked;
pub(crate) use schedule::Schedule;
pub use sliding_counter::SlidingCounter;
pub use sliding_log::SlidingLog;
pub(crate) use sliding_window::MAX_CAPS;
#[cfg(feature = "bindings")]
pub(crate) use sliding_window::MAX_SLICES;
pub use sliding_window::SlidingWindow;
pub use token_bucket::TokenBucket;

use crate::rate::Rate;

/// One of the six algorithms, with its parameters. Other crates cannot implement it.
#[expect(private_bounds, reason = "the steps trust their arguments, so they stay in the crate")]
pub trait Meter: Steps {}

impl<A: Steps> Meter for A {}

/// Any one algorithm, with its parameters.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Shape<'caps> {
    TokenBucket(TokenBucket),
    LeakyBucket(LeakyBucket),
    FixedWindow(FixedWindow),
    SlidingWindow(SlidingWindow<'caps>),
    SlidingLog(SlidingLog),
    SlidingCounter(SlidingCounter),
    ExtendedWindow(Linked),
}

/// Something that counts against a key until a given time: a state as snapshots store it.
#[derive(Clone, Copy)]
pub(crate) struct Mark {
    pub until: u64,
    /// A window's count. For a bucket, how long before `until` it is idle, in `limit`ths of a ns.
    /// A lockout has a mark of its own, whose amount is no count and has its top bit set.
    pub amount: u64,
}

/// What a decision keeps of one rule's state.
#[derive(Clone, Copy)]
pub(crate) struct Outlook {
    pub time: u64,
    pub remaining: u64,
    /// The wait until nothing counts.
    pub idle_after: u64,
    pub hint: u32,
}

/// What the layers above need from an algorithm.
///
/// Times are nanoseconds, and saturate. A state's changes come in time order. Costs are in bounds.
pub(crate) trait Steps {
    fn rate(&self) -> Rate;

    /// The length of a state.
    fn words(&self) -> usize;

    /// The algorithm as a value that can hold any of the six.
    fn shape(&self) -> Shape<'_>;

    /// The longest that an admitted charge counts. The limit is above 0.
    fn horizon(&self) -> u64;

    /// The first time, from `time` on, that admits `cost`; or `NEVER`.
    fn earliest(&self, state: &[u64], time: u64, cost: u64) -> u64;

    /// What counts at `time`, rounded up.
    fn used(&self, state: &[u64], time: u64) -> u64;

    /// The time from which nothing counts.
    fn idle_at(&self, state: &[u64]) -> u64;

    /// The first time, from `time` on, at which nothing counts. Only short paths ask, so it is in no vtable.
    #[inline]
    fn idle_from(&self, state: &[u64], time: u64) -> u64
    where
        Self: Sized,
    {
        self.idle_at(state).max(time)
    }

    /// Counts `cost` at `time`. Both it and the limit are above 0.
    fn add(&self, state: &mut [u64], time: u64, cost: u64);

    /// Takes back `cost` that was charged at `charged_at`, which is no later than `time`.
    fn refund(&self, state: &mut [u64], time: u64, cost: u64, charged_at: u64);

    /// The state's marks, soonest first.
    fn export(&self, state: &[u64], emit: &mut dyn FnMut(Mark));

    /// Adds a mark that ends no sooner than those before it; the limit is above 0.
    ///
    /// On a new timeline a mark may end between two boundaries. It then counts until the later
    /// one, but never longer than a charge made at `time`.
    fn import(&self, state: &mut [u64], time: u64, mark: Mark);

    /// How much longer than the horizon a forced charge of `cost` can make a state count. The limit
    /// is above 0. Only a bucket's charges add up in time.
    #[cfg(feature = "bindings")]
    fn debt(&self, _cost: u64) -> u64 {
        0
    }

    /// The end of the state's latest lockout, which may have passed; or 0.
    fn locked_until(&self, _state: &[u64]) -> u64 {
        0
    }

    /// Locks a state out until at least `until`, or returns false if the rule has no lockout. The state
    /// is new or its window is open, as whatever it last counted lasts that long too.
    fn lock(&self, _state: &mut [u64], _until: u64) -> bool {
        false
    }

    /// A charge that starts no lockout.
    fn inherit(&self, state: &mut [u64], time: u64, cost: u64) {
        self.charge(state, time, cost);
    }

    /// Whether `earliest` is `time`.
    #[inline]
    fn admits(&self, state: &[u64], time: u64, cost: u64) -> bool {
        self.used(state, time).saturating_add(cost) <= self.rate().limit
    }

    /// The largest cost admitted at `time`.
    #[inline]
    fn remaining(&self, state: &[u64], time: u64) -> u64 {
        self.rate().limit.saturating_sub(self.used(state, time))
    }

    /// `remaining`, and a hint from which `more_after` can work without the state.
    #[inline]
    fn remaining_with_hint(&self, state: &[u64], time: u64) -> (u64, u32) {
        (self.remaining(state, time), 0)
    }

    /// The wait until more remains. By default nothing is freed until all is.
    fn more_after(&self, outlook: Outlook) -> u64 {
        outlook.idle_after
    }

    /// Charges `cost`, whatever is left.
    #[inline]
    fn charge(&self, state: &mut [u64], time: u64, cost: u64) {
        if cost > 0 && self.rate().limit > 0 {
            self.add(state, time, cost);
        }
    }

    /// Charges `cost` if it is admitted at `time`.
    #[inline]
    fn take(&self, state: &mut [u64], time: u64, cost: u64) -> bool {
        let admitted = self.admits(state, time, cost);
        if admitted {
            self.charge(state, time, cost);
        }
        admitted
    }
}

/// The first `N` words of a state, or zeros if it is empty.
#[inline]
pub(crate) fn read<const N: usize>(state: &[u64]) -> [u64; N] {
    debug_assert!(state.is_empty() || state.len() >= N, "a read is out of bounds");
    state.first_chunk().copied().unwrap_or([0; N])
}

#[inline]
pub(crate) fn write<const N: usize>(state: &mut [u64], words: [u64; N]) {
    debug_assert!(state.len() >= N, "a write is out of bounds");
    if let Some(first) = state.first_chunk_mut() {
        *first = words;
    }
}
