//! One limit across processes and machines, in Redis or Valkey.
//!
//! Its keys are those of tickgate's Python and JavaScript packages, so all three can share a limit.

mod flight;
mod limiter;
mod link;
mod options;
mod pacing;

pub use limiter::RedisLimiter;
pub use options::{OnFailure, RedisOptions};
pub use pacing::RedisPermit;
