//! An exact rate limiter that takes timestamps from its caller, and needs no `std` or allocator.
//!
//! All arithmetic is in integers, and no rate is rounded. A denied call is never charged, and is
//! told to the nanosecond when it will be admitted.
//!
//! # Which type
//!
//! | You need | One key | Many keys |
//! |---|---|---|
//! | One algorithm, in the least flash and RAM | [`Gate`] | [`KeyedGate`] |
//! | A [`Policy`] of several rules, with bookings and blocks | [`Limiter`] | [`KeyedLimiter`] |
//! | The same across threads, on a clock (feature `std`) | `SyncLimiter` | `SyncKeyedLimiter` |
//! | A limit on work in flight, not on a rate | [`ConcurrencyLimiter`] | `SyncConcurrencyLimiter` |
//!
//! With the feature `alloc`, `Limiter::new` and `KeyedLimiter::new` find their own memory. The crate
//! `tickgate-tokio` adds waiting in tasks, middleware, shaped streams and Redis.
//!
//! # A tour
//!
//! State a policy, and ask before each piece of work:
//!
//! ```
//! use core::time::Duration;
//! use tickgate::{Limiter, Reason, Timestamp};
//!
//! let mut limiter = Limiter::<[u64; 5]>::fixed("2/second; 100/hour fixed_window".parse()?)?;
//! let now = Timestamp::ZERO;
//! assert!(limiter.allow(2, now)?);
//!
//! // `check` also says why, and for how long.
//! let denied = limiter.check(1, now)?;
//! assert_eq!(denied.reason, Some(Reason::Limit));
//! assert_eq!(denied.retry_after(), Some(Duration::from_millis(500)));
//!
//! // "Later" and "never" are different answers.
//! assert_eq!(limiter.check(3, now)?.retry_after(), None);
//!
//! // `reserve` books the next turn, if it is near enough.
//! let booked = limiter.reserve(1, Duration::from_secs(1), now)?;
//! assert_eq!(booked.delay(), Duration::from_millis(500));
//!
//! // A snapshot carries the state across a restart, even if the clock starts again.
//! let mut saved = [0; 256];
//! let len = limiter.snapshot_into(&mut saved)?;
//! limiter.resume(&saved[..len], Duration::from_secs(60), Timestamp::ZERO)?;
//! assert_eq!(limiter.status(Timestamp::ZERO).rules()[1].used, 3);
//! # Ok::<(), Box<dyn std::error::Error>>(())
//! ```
//!
//! An [`Error`] always means a bad argument or a full table, never a denial. No function panics.

#![no_std]
#![forbid(unsafe_code)]
#![warn(missing_docs)]
// Firmware must link no panic code.
#![cfg_attr(not(test), warn(clippy::indexing_slicing, clippy::unwrap_used, clippy::expect_used))]

#[cfg(feature = "alloc")]
extern crate alloc;
#[cfg(feature = "std")]
extern crate std;

// Time, rates, errors and answers.
mod bounds;
mod decision;
mod error;
mod excerpt;
mod invariant;
mod rate;
mod status;
mod ticks;
mod time;
mod unit;
mod wide;
mod words;

// The algorithms, and each one alone.
mod algorithm;
mod gate;
mod keyed_gate;

// Policies, for one key and for many.
mod key;
mod limiter;
mod policy;
mod rule;
mod table;

// Work in flight, which is no rate.
mod concurrency;

// What is built on them.
mod carry;
pub mod http;
mod snapshot;
#[cfg(feature = "std")]
mod sync;

// What surrounds a decision in every language, as state machines that do no I/O.
#[cfg(any(feature = "std", feature = "bindings"))]
#[cfg_attr(not(feature = "bindings"), allow(dead_code))]
mod amounts;
#[cfg(feature = "bindings")]
#[doc(hidden)]
pub mod bindings;
#[cfg(feature = "bindings")]
mod follow;
#[cfg(feature = "bindings")]
mod guard;
#[cfg(any(feature = "std", feature = "bindings"))]
#[cfg_attr(not(feature = "bindings"), allow(dead_code))]
mod operation;
#[cfg(feature = "bindings")]
mod store;
#[cfg(any(feature = "std", feature = "bindings"))]
#[cfg_attr(not(feature = "bindings"), allow(dead_code))]
mod wait;

pub use algorithm::{
    ExtendedWindow, FixedWindow, LeakyBucket, Meter, SlidingCounter, SlidingLog, SlidingWindow, TokenBucket,
};
pub use bounds::{MAX_AMOUNT, MAX_RULES};
#[cfg(feature = "std")]
pub use concurrency::Refusal;
pub use concurrency::{ConcurrencyLimiter, ConcurrencyOptions, ConcurrencyStatus, Outcome, Slot};
pub use decision::{Decision, Reason, RuleDecision};
pub use error::{Error, ErrorKind};
pub use gate::Gate;
pub use key::Key;
pub use keyed_gate::KeyedGate;
pub use limiter::Limiter;
pub use policy::{Cost, ParseError, Policy};
pub use rate::Rate;
pub use rule::{Algorithm, Rule};
pub use snapshot::{SnapshotError, SnapshotErrorKind};
pub use status::{RuleStatus, Status};
#[cfg(feature = "std")]
pub use sync::{
    AcquireError, Clock, Permit, SyncConcurrencyLimiter, SyncKeyedLimiter, SyncLimiter, SyncSlot, SystemClock,
};
pub use table::{Fixed, KeyedLimiter, Memory, OnFull, Stats};
#[cfg(feature = "alloc")]
pub use table::{Growing, TableOptions};
pub use ticks::TickClock;
pub use time::Timestamp;

/// Runs the Rust in the manual.
#[cfg(doctest)]
#[doc = include_str!("../../README.md")]
#[doc = include_str!("../../docs/rust.md")]
mod manual {}
