//! Two instructions that make a call quicker, on the processors that have them.

pub(crate) use chosen::*;

// Miri and an enclave may refuse them.
#[cfg(all(feature = "std", target_arch = "x86_64", not(any(miri, target_env = "sgx"))))]
mod chosen {
    pub use safe_arch::prefetch_t0 as prefetch;

    /// Reads the count of ticks since the processor started.
    pub const COUNTER: Option<fn() -> u64> = Some(safe_arch::read_timestamp_counter);
}

#[cfg(not(all(feature = "std", target_arch = "x86_64", not(any(miri, target_env = "sgx")))))]
mod chosen {
    #[inline(always)]
    pub fn prefetch<T>(_: &T) {}

    #[cfg(feature = "std")]
    pub const COUNTER: Option<fn() -> u64> = None;
}
