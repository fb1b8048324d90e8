//! What the language bindings need of the core, and users do not. Not a stable interface.

use crate::algorithm::MAX_SLICES;
pub use crate::amounts::{Amounts, Settlement};
use crate::bounds::check_span;
pub use crate::carry::Plan;
pub use crate::operation::{Applied, Argument, Call, Operation};
#[cfg(feature = "std")]
pub use crate::sync::{lock, unix_nanos};
pub use crate::table::Keys;
pub use crate::time::saturating_nanos;
use crate::{Cost, Decision, Error, ErrorKind, Key, Policy, RuleDecision, Timestamp};

/// Work in flight, with keys and a queue.
pub mod concurrency {
    pub use crate::concurrency::{Entry, Grant, Pool, Refusal};
}

/// Calling other people's APIs by what they say of their limits.
pub mod follow {
    pub use crate::follow::{
        Attempt, Correction, Costs, Journal, Landing, Pacer, Poll, Settings, latency, wall_time,
    };
    pub use crate::http::reading::{Figures, Reading, Wait};
}

/// Several limits on one request.
pub mod guard {
    pub use crate::guard::{
        Binding, Guard, GuardError, HEADER_NAMES, Headers, Kind, Passage, Step, Taken, gather, merge,
        outcome_of, slack,
    };
}

/// One limit across many machines.
pub mod store {
    pub use crate::store::{
        Answer, Client, Command, Failure, Fault, Flight, Next, OnFailure, Record, Reply, Scope, Session,
        Settings, SharedError, SharedPolicy, Store, Views, lease_policy, serve,
    };
}

/// The line of those who wait for one key.
pub mod wait {
    #[cfg(feature = "std")]
    pub use crate::sync::Local;
    #[cfg(feature = "std")]
    pub use crate::wait::{Ask, Booker, Lines, Progress, refundable};
    pub use crate::wait::{Line, Setting, Step, Ticket, Waiter};
}

/// The most counts that `slice_counts` gives. A strict window has one more than its slices.
pub const MAX_SLICE_COUNTS: usize = MAX_SLICES as usize + 1;

/// Whether a key with nothing charged would admit `cost` at some time.
pub fn can_fit(policy: &Policy, cost: Cost<'_>) -> Result<bool, Error> {
    Ok(Amounts::to_admit(policy, cost)?.can_fit(policy))
}

/// A `max_wait` or a block as a [`Call`] takes it, which refuses one that is too long.
pub fn span_nanos(span: core::time::Duration) -> u64 {
    check_span(span, ErrorKind::MaxWait).unwrap_or(saturating_nanos(span))
}

/// A key's two words, the same for every spelling of it.
pub fn key_words(key: Key) -> [u64; 2] {
    key.0
}

/// Changes a table's seed, for runtimes that have no randomness until the first call.
pub fn reseed(keys: &mut Keys, seed: u64) {
    keys.0.table.memory.reseed(seed);
}

/// The caller's timestamp, from which a decision's waits run.
pub fn decided_at(decision: &Decision) -> Timestamp {
    Timestamp(decision.now)
}

/// For each rule, what headers need besides its figures.
pub fn hints(decision: &Decision) -> &[u32] {
    &decision.hints
}

/// An admission at `now` with each rule's `remaining`, `reset_after_ns` and hint.
/// A binding that keeps decisions in its own language sets the public fields on it, to hand one back.
pub fn decision_with(now: Timestamp, rules: impl IntoIterator<Item = (u64, u64, u32)>) -> Decision {
    let mut decision = Decision::verdict(crate::time::Moment::glance(0, now), now.0, 0);
    for (remaining, reset_after_ns, hint) in rules {
        decision.note_hint(hint);
        decision.push(RuleDecision { remaining, reset_after_ns });
    }
    decision
}
