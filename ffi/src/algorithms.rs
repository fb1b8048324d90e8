//! The six algorithms, each a C type of its own.

use core::ffi::c_void;

use tickgate::{
    FixedWindow, Gate, LeakyBucket, Rate, SlidingCounter, SlidingLog, SlidingWindow, TokenBucket,
};

use crate::answers::{tickgate_decision, tickgate_status};
use crate::gate::gate_calls;
use crate::lent::{self, Storage, output};
use crate::opaque::{init, opaque, open, open_mut};
use crate::result::*;
use crate::rule;
use crate::time::timestamp;

mod token_bucket {
    use super::*;

    opaque! {
        /// A bucket that starts full, holds `burst` and refills continuously.
        tickgate_token_bucket(Gate<TokenBucket>), TICKGATE_TOKEN_BUCKET_SIZE = 8 words, tag 0xC1
    }

    /// Starts a full bucket that gains `limit` in each period. A `burst` of 0 means `limit`.
    #[unsafe(no_mangle)]
    pub unsafe extern "C" fn tickgate_token_bucket_init(
        limiter: *mut tickgate_token_bucket,
        limit: u64,
        period_ns: u64,
        burst: u64,
    ) -> tickgate_result {
        let make = || Ok(rule::token_bucket(Rate::per_nanos(limit, period_ns), burst)?.gate());
        // SAFETY: by the contract, `limiter` is ours to write.
        unsafe { init(limiter, make) }
    }

    gate_calls!(tickgate_token_bucket);
}

mod leaky_bucket {
    use super::*;

    opaque! {
        /// Spaces calls evenly: each waits until all that was charged before it has drained.
        tickgate_leaky_bucket(Gate<LeakyBucket>), TICKGATE_LEAKY_BUCKET_SIZE = 8 words, tag 0xC2
    }

    /// Starts an empty bucket that drains `limit` in each period. No call may cost more than `limit`.
    #[unsafe(no_mangle)]
    pub unsafe extern "C" fn tickgate_leaky_bucket_init(
        limiter: *mut tickgate_leaky_bucket,
        limit: u64,
        period_ns: u64,
    ) -> tickgate_result {
        let make = || Ok(LeakyBucket::new(Rate::per_nanos(limit, period_ns))?.gate());
        // SAFETY: by the contract, `limiter` is ours to write.
        unsafe { init(limiter, make) }
    }

    gate_calls!(tickgate_leaky_bucket);
}

mod fixed_window {
    use super::*;

    opaque! {
        /// Counts up to the limit in a window one period long, then starts again from zero.
        tickgate_fixed_window(Gate<FixedWindow>), TICKGATE_FIXED_WINDOW_SIZE = 8 words, tag 0xC3
    }

    /// Starts a window that opens at the first charge. `flags` is 0 or TICKGATE_ALIGNED.
    #[unsafe(no_mangle)]
    pub unsafe extern "C" fn tickgate_fixed_window_init(
        limiter: *mut tickgate_fixed_window,
        limit: u64,
        period_ns: u64,
        flags: u32,
    ) -> tickgate_result {
        let make = || Ok(rule::fixed_window(Rate::per_nanos(limit, period_ns), flags)?.gate());
        // SAFETY: by the contract, `limiter` is ours to write.
        unsafe { init(limiter, make) }
    }

    gate_calls!(tickgate_fixed_window);
}

mod sliding_window {
    use super::*;

    opaque! {
        /// Cuts the period into aligned slices, and counts the latest of them.
        tickgate_sliding_window(Gate<SlidingWindow<'static>, Storage>),
        TICKGATE_SLIDING_WINDOW_SIZE = 12 words, tag 0xC4
    }

    /// Starts a window of 1 to 1,000 `slices`; 0 means 10. `flags` is 0 or TICKGATE_STRICT.
    ///
    /// `caps` may be NULL, with a `cap_count` of 0; see tickgate_rule. The limiter keeps `caps` and
    /// `storage`, which needs TICKGATE_SLIDING_WINDOW_WORDS(slices) words.
    #[unsafe(no_mangle)]
    pub unsafe extern "C" fn tickgate_sliding_window_init(
        limiter: *mut tickgate_sliding_window,
        limit: u64,
        period_ns: u64,
        slices: u32,
        flags: u32,
        caps: *const u64,
        cap_count: usize,
        storage: *mut c_void,
        storage_size: usize,
    ) -> tickgate_result {
        let make = || {
            // SAFETY: by the contract, both have these lengths and are left to the limiter.
            let (caps, storage) =
                unsafe { (lent::array(caps, cap_count)?, lent::storage(storage, storage_size)?) };
            let window = rule::sliding_window(Rate::per_nanos(limit, period_ns), slices, flags, caps)?;
            Ok(Gate::with_storage(window, storage.whole(window.state_words())?)?)
        };
        // SAFETY: by the contract, `limiter` is ours to write.
        unsafe { init(limiter, make) }
    }

    gate_calls!(tickgate_sliding_window);

    /// Writes the count of each slice, oldest first, and how many: `slices`, or one more if strict.
    #[unsafe(no_mangle)]
    pub unsafe extern "C" fn tickgate_sliding_window_slice_counts(
        limiter: *const tickgate_sliding_window,
        now_ns: u64,
        counts: *mut u64,
        capacity: usize,
        written: *mut usize,
    ) -> tickgate_result {
        attempt(|| {
            // SAFETY: by the contract, `counts` has `capacity` words, and it and `written` are ours alone.
            let (gate, counts, written) =
                unsafe { (open(limiter)?, lent::blank(counts, capacity)?, output(written)?) };
            let now = timestamp(now_ns)?;
            written.write(gate.slice_counts(now, counts.first(gate.slice_counts_len())?)?);
            Ok(())
        })
    }
}

mod sliding_log {
    use super::*;

    opaque! {
        /// Remembers each charge for exactly one period.
        tickgate_sliding_log(Gate<SlidingLog, Storage>), TICKGATE_SLIDING_LOG_SIZE = 8 words, tag 0xC5
    }

    /// Starts an empty log. It keeps `storage`, which needs TICKGATE_SLIDING_LOG_WORDS(limit) words.
    #[unsafe(no_mangle)]
    pub unsafe extern "C" fn tickgate_sliding_log_init(
        limiter: *mut tickgate_sliding_log,
        limit: u64,
        period_ns: u64,
        storage: *mut c_void,
        storage_size: usize,
    ) -> tickgate_result {
        let make = || {
            // SAFETY: by the contract, it has this size and is left to the limiter.
            let storage = unsafe { lent::storage(storage, storage_size) }?;
            let log = SlidingLog::new(Rate::per_nanos(limit, period_ns))?;
            Ok(Gate::with_storage(log, storage.whole(log.state_words())?)?)
        };
        // SAFETY: by the contract, `limiter` is ours to write.
        unsafe { init(limiter, make) }
    }

    gate_calls!(tickgate_sliding_log);
}

mod sliding_counter {
    use super::*;

    opaque! {
        /// Estimates the last period from two aligned windows, weighing the earlier by its overlap.
        tickgate_sliding_counter(Gate<SlidingCounter, [u64; 3]>),
        TICKGATE_SLIDING_COUNTER_SIZE = 8 words, tag 0xC6
    }

    /// Starts a counter over windows one period long.
    #[unsafe(no_mangle)]
    pub unsafe extern "C" fn tickgate_sliding_counter_init(
        limiter: *mut tickgate_sliding_counter,
        limit: u64,
        period_ns: u64,
    ) -> tickgate_result {
        let make = || Ok(SlidingCounter::new(Rate::per_nanos(limit, period_ns))?.gate());
        // SAFETY: by the contract, `limiter` is ours to write.
        unsafe { init(limiter, make) }
    }

    gate_calls!(tickgate_sliding_counter);
}
