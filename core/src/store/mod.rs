//! One limit across many machines, without the I/O. Read this page, then `replay.rs` for
//! what a reply means, and `client.rs` for what is sent when.
//!
//! The core is deterministic, so a store only has to put calls in order. For each key it holds a
//! log: a snapshot, then the calls made since. It stamps new calls with its own time, appends them
//! and replies with the log, which the client replays to get its answers. Now and then a client
//! *folds* the log: it sends back a snapshot to take the place of the lines that it has replayed.
//!
//! Version 1 of the log is ASCII, with numbers in decimal:
//!
//! ```text
//! log     = "tickgate/1 " policy " " generation "\n" [state] {line}
//! state   = "=" base64 {";" receipt} " " stamp "\n"        a snapshot, and the receipts that count
//! line    = [receipt ";"] call {";" call} " " stamp "\n"
//! call    = letter {amount ","} argument ["@" timestamp]   see spelling.rs
//! receipt = "#" lane "," count "," time                    see once.rs
//! ```
//!
//! `policy` is 16 hex digits of a digest. `generation` is random, and tells a key from one of the
//! same name that has expired. A `stamp` is Unix time in microseconds. The version covers what a
//! call means as well as how it is spelled, so that all who replay a log agree.
//!
//! In Redis the log is followed by 8 hex digits of its SHA-1, and stamps have 16 digits and rise
//! strictly, so a stamp names a line. See `session.rs`. A Durable Object folds at every call, so it
//! holds a `state` and no `line`. See `durable.rs`.

mod client;
mod durable;
mod expiry;
mod name;
mod once;
mod outage;
mod replay;
mod request;
mod session;
mod spelling;
mod text;

use alloc::string::String;

pub(crate) use client::MAX_LINE;
pub use client::{Client, Settings, Store};
pub use durable::Record;
pub use outage::{Failure, Fault, OnFailure};
pub use request::{Answer, Command, Flight, Reply};
pub use session::{Next, Session};

use crate::{Algorithm, Key, Limiter, Policy};

/// Every reply carries the log's entries, at 21 bytes each.
const MAX_LOG_LIMIT: u64 = 1_000;

/// A policy that cannot be shared, or a stored value that cannot be used.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum SharedError {
    /// A `sliding_log` is too long to send with every call.
    LogLimit,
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
            Self::Foreign => "the stored value was not written by tickgate",
            Self::Version => "the stored value has another format version or policy",
            Self::Damaged => "the stored value is damaged",
        }
    }
}

/// A policy, with what every store needs to know of it.
#[derive(Clone, Debug)]
pub struct SharedPolicy {
    policy: Policy,
    digest: u64,
    /// How a log starts, up to its generation.
    header: String,
    /// The longest that an admitted call counts, in nanoseconds.
    horizon: u64,
}

impl SharedPolicy {
    /// Fails with [`SharedError::LogLimit`].
    pub fn new(policy: Policy) -> Result<Self, SharedError> {
        if policy
            .rules()
            .any(|rule| rule.algorithm() == Algorithm::SlidingLog && rule.rate().limit > MAX_LOG_LIMIT)
        {
            return Err(SharedError::LogLimit);
        }
        // An empty snapshot is the policy's frozen spelling, and a long key is a digest.
        let Key([digest, _]) = Limiter::new(&policy).snapshot().as_slice().into();
        let mut header = String::from("tickgate/1 ");
        text::put_hex(&mut header, digest, 16);
        header.push(' ');
        Ok(Self { digest, header, horizon: policy.horizon(), policy })
    }

    /// The policy.
    pub fn policy(&self) -> &Policy {
        &self.policy
    }
}
