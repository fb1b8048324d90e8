//! An exact rate limiter for tokio. It makes the same decisions as tickgate does in Python, JavaScript and C.
//!
//! | You need | Use | Feature |
//! |---|---|---|
//! | To wait for a turn, or to decide at once | [`Limiter`] | |
//! | To limit how much runs at once | [`ConcurrencyLimiter`] | |
//! | Middleware | `tower::RateLimitLayer` | `axum`, `tonic` or `tower` |
//! | A stream held to a byte rate | `io::ShapedReader`, `io::ShapedWriter` | `io` |
//! | One limit across machines and languages | `redis::RedisLimiter` | `redis` |
//!
//! ```
//! use tickgate_tokio::Limiter;
//!
//! # #[tokio::main(flavor = "current_thread")]
//! # async fn main() -> Result<(), Box<dyn std::error::Error>> {
//! let llm = Limiter::new("500/minute; 30k tokens/minute".parse()?);
//! let permit = llm.acquire("alice", &[("tokens", 4_000)]).await?; // waits its turn
//! permit.settle(&[("tokens", 1_200)])?; // and gives back what it did not use
//! # Ok(())
//! # }
//! ```
//!
//! A denial is a value, and bad input is an [`Error`]. Waiting needs a runtime with its timer enabled, and
//! panics without one, as `tokio::time::sleep` does.

#![forbid(unsafe_code)]
#![warn(missing_docs)]

mod clock;
mod concurrency;
mod error;
mod follow;
mod limiter;
#[cfg(any(feature = "redis", feature = "tower"))]
mod report;
mod wait;

#[cfg(feature = "io")]
pub mod io;
#[cfg(feature = "redis")]
pub mod redis;
#[cfg(feature = "tower")]
pub mod tower;

pub use clock::TokioClock;
pub use concurrency::{ConcurrencyLimiter, Slot};
pub use error::{Error, StoreError};
pub use limiter::{Limiter, Permit};
/// The core, for the types that are seldom named.
pub use tickgate;
pub use tickgate::{
    ConcurrencyOptions, ConcurrencyStatus, Cost, Decision, Key, OnFull, Outcome, Policy, Reason, Refusal,
    Status, TableOptions, Timestamp,
};

/// Runs the Rust in the manual.
#[cfg(doctest)]
#[doc = include_str!("../../docs/tokio.md")]
mod manual {}
