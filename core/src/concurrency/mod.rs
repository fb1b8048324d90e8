//! Limits on work in flight.
//!
//! ```text
//!  Pool                who gets a slot next
//!   ├─ Holdings        what each key holds
//!   ├─ Queue           those who wait
//!   ├─ Shares          the slots kept back for light keys
//!   └─ Slots           the count, with no allocator: is there room for this priority?
//!       ├─ Estimator   what "auto" takes the limit to be
//!       ├─ Strain      whether callers keep being turned away
//!       └─ Priorities  the slots kept back for greater priorities
//! ```
//!
//! Start with `slots.rs`. Nothing here reads a clock or sleeps.

mod estimator;
#[cfg(any(feature = "std", feature = "bindings"))]
mod holdings;
mod limiter;
mod options;
#[cfg(any(feature = "std", feature = "bindings"))]
mod pool;
#[cfg(any(feature = "std", feature = "bindings"))]
mod queue;
mod reserve;
#[cfg(any(feature = "std", feature = "bindings"))]
mod shares;
mod slots;
mod strain;

pub use limiter::{ConcurrencyLimiter, Slot};
pub use options::ConcurrencyOptions;
#[cfg(any(feature = "std", feature = "bindings"))]
pub use pool::{Entry, Grant, Pool, Refusal};

/// How the work in a slot ended. Only an automatic limit learns from it.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Outcome {
    /// It was done, and its latency counts.
    Ok,
    /// It timed out, or what it called said that it is overloaded.
    Overloaded,
    /// It failed for another reason, or was cancelled. This teaches nothing.
    Ignored,
}

/// How full a limit on work in flight is.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct ConcurrencyStatus {
    /// The limit now.
    pub limit: u32,
    /// The slots that are taken. Just after an automatic limit has fallen, this may be above it.
    pub in_flight: u32,
    /// The callers in the queue.
    pub waiting: u32,
}
