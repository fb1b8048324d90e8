//! Calling other people's APIs by what they say of their limits.
//!
//! A [`Pacer`] is what a transport asks before each call. It sends what the server has said is left,
//! and guesses only at when there will be more. Start reading at `quota/turn.rs`.
//!
//! ```text
//!  Pacer ─ a line of waiters for each key
//!    └─ Server ─ the calls in flight, and Retry-After
//!         ├─ Quota ─ one limit that the headers tell of
//!         │    ├─ Refill ─ whether it refills steadily, and how fast
//!         │    ├─ Expiry ─ when our own calls stop counting
//!         │    └─ Price ─ how much of it one of our calls takes
//!         └─ Blind ─ the pace where no header explains a refusal
//! ```
//!
//! A [`Journal`] is the smaller thing behind a limiter's `follow`: it turns one response into a charge
//! and a block.
//!
//! These are estimates of another machine's state, so unlike a limiter they use floats. Times are seconds.

mod blind;
mod costs;
mod expiry;
mod journal;
mod pacer;
mod price;
mod quota;
mod refill;
mod retry;
mod server;

pub use costs::Costs;
pub use journal::{Correction, Journal, latency, wall_time};
pub use pacer::{Landing, Pacer, Poll, Settings};
pub use retry::Attempt;

use crate::time::NANOS_PER_SECOND;

const NEVER: f64 = f64::INFINITY;
const LONG_AGO: f64 = f64::NEG_INFINITY;

fn seconds(nanos: u64) -> f64 {
    nanos as f64 / NANOS_PER_SECOND as f64
}

/// What is negative gives 0, and [`NEVER`] gives `u64::MAX`.
fn nanos(seconds: f64) -> u64 {
    (seconds * NANOS_PER_SECOND as f64) as u64
}

/// A call that has been let go, and has no response yet.
#[derive(Clone, Debug)]
struct Flight {
    /// Rises with each call to one server.
    order: u64,
    sent: f64,
    costs: Costs,
}
