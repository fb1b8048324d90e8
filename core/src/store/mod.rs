//! One limit across many machines, without the I/O. Read this page, then `scoped/mod.rs` for
//! what a store holds, and `client.rs` for what is sent when.
//!
//! The core is deterministic, so a store only has to put calls in order. For each key it holds a
//! log: a snapshot, then the calls made since. It stamps new calls with its own time, appends them
//! and replies with the log, which the client replays to get its answers. Now and then a client
//! *folds* the log: it sends back a snapshot to take the place of the lines that it has replayed.
//!
//! The log has two versions, in `unscoped/` and `scoped/`. A version covers what a call means as well
//! as how it is spelled, so that all who replay a log agree. Both have these parts:
//!
//! ```text
//! call    = letter {amount ","} argument ["@" timestamp]   see spelling.rs
//! receipt = "#" lane "," count "," time                    see once.rs
//! stamp   = Unix time in microseconds
//! ```

mod client;
mod expiry;
mod lease;
mod name;
mod once;
mod outage;
mod request;
mod scoped;
mod sessions;
mod settings;
mod spelling;
mod text;
mod unscoped;

use alloc::string::{String, ToString};

pub use client::Client;
pub use expiry::Record;
pub use lease::lease_policy;
pub use name::Scope;
pub use outage::{Failure, Fault, OnFailure};
pub use request::{Answer, Command, Flight, Next, Reply};
pub use scoped::{Views, serve};
pub use settings::{Settings, Store};
pub use unscoped::Session;

use crate::carry::Plan;
use crate::{Algorithm, Key, Limiter, Policy};

/// A client that does not know a key reads all of the log's entries, at 21 bytes each.
const MAX_LOG_LIMIT: u64 = 1_000;

/// A policy or scope that cannot be shared, or a stored value that cannot be used.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum SharedError {
    /// A `sliding_log` is too long to send with a call.
    LogLimit,
    /// There would be too many leases to send with a call.
    LeaseLimit,
    /// A lease is too short or too long.
    LeaseLength,
    /// A scope is empty or too long.
    ScopeLength,
    /// Something else wrote the value.
    Foreign,
    /// The value has another version or policy.
    Version,
    /// The value has been altered.
    Damaged,
}

impl SharedError {
    /// The cause in words.
    pub const fn message(self) -> &'static str {
        match self {
            Self::LogLimit => {
                "a shared sliding_log limit must be at most 1,000 (use sliding_window strict for more)"
            }
            Self::LeaseLimit => {
                "a shared limit on work in flight, and its limit for a key, must be at most 1,000"
            }
            Self::LeaseLength => "a lease must be 1 ms to 100 years",
            Self::ScopeLength => "scope must be 1 to 200 bytes long",
            Self::Foreign => "the stored value was not written by tickgate",
            Self::Version => "the stored value has another format version or policy",
            Self::Damaged => "the stored value is damaged",
        }
    }

    /// Why `text` is no log of the version at hand. The short ones are a script's refusals.
    fn of_value(text: &[u8]) -> Self {
        match text {
            b"!damaged" => Self::Damaged,
            _ if text == b"!version" || text.starts_with(b"tickgate/") => Self::Version,
            _ => Self::Foreign,
        }
    }
}

/// A policy, with what every store needs to know of it.
#[derive(Clone, Debug)]
pub struct SharedPolicy {
    policy: Plan,
    /// How a scoped log spells it.
    text: String,
    digest: u64,
    /// How a log with no scope starts, up to its generation.
    header: String,
    /// The longest that an admitted call counts, in nanoseconds.
    horizon: u64,
}

impl SharedPolicy {
    /// Fails with [`SharedError::LogLimit`].
    pub fn new(policy: Policy) -> Result<Self, SharedError> {
        check_logs(&policy)?;
        // An empty snapshot is the policy's frozen spelling, and a long key is a digest.
        let Key([digest, _]) = Limiter::new(&policy).snapshot().as_slice().into();
        let mut header = String::from("tickgate/1 ");
        text::put_hex(&mut header, digest, 16);
        header.push(' ');
        let (text, horizon) = (policy.to_string(), policy.horizon());
        Ok(Self { text, digest, header, horizon, policy: Plan::new(policy) })
    }

    /// The policy.
    pub fn policy(&self) -> &Policy {
        &self.policy
    }

    /// The same, as limiters share it.
    pub fn plan(&self) -> &Plan {
        &self.policy
    }
}

fn check_logs(policy: &Policy) -> Result<(), SharedError> {
    let mut logs = policy.rules().filter(|rule| rule.algorithm() == Algorithm::SlidingLog);
    if logs.any(|rule| rule.rate().limit > MAX_LOG_LIMIT) { Err(SharedError::LogLimit) } else { Ok(()) }
}
