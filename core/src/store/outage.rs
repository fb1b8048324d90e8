//! What a call comes to without its store, and when to stop asking one that is silent.

use alloc::format;
use alloc::string::String;

use super::request::{Answer, Pending, Reply};
use super::{Settings, SharedError, Store};
use crate::decision::Decision;
use crate::operation::Operation;
use crate::policy::Policy;
use crate::time::{Moment, NANOS_PER_SECOND, Timestamp};

/// How long a call that was denied for want of a store is told to wait, in nanoseconds. It matches
/// the probes, as no call before the next of them could do better.
const OUTAGE_RETRY: u64 = PROBE_EVERY;

/// One lost reply is no outage, but this many in a row are. Without a breaker every call of an outage
/// would wait, and would queue in the user's client to be charged when the store is back.
const TIMEOUTS_TO_REST: u32 = 5;

/// How often a resting client lets one call try the store, in nanoseconds.
const PROBE_EVERY: u64 = NANOS_PER_SECOND;

/// What the user chose for calls that the store does not answer.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum OnFailure {
    /// An error.
    Raise,
    /// Decide as for a new key.
    Allow,
    /// Decide as for a closed key.
    Deny,
    /// Ask a limiter in this process.
    Local,
}

/// Why a command has no reply, as a binding tells from its client's error.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Fault {
    /// Redis does not know the script.
    NoScript,
    /// Redis is a cluster after all, and the command's keys are in different slots.
    CrossSlot,
    /// Load has kept it out: the client's pool has no connection, or a Durable Object's queue no room.
    Crowded,
    /// It is no outage: a Durable Object cannot use what it has stored, or the program is at fault.
    Refused,
    /// Anything else.
    Error,
}

/// Why a call was not answered by the store.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Failure {
    /// The cause in words.
    pub message: String,
    /// The place in its flight of the command whose error is the cause, and should end the message.
    pub command: Option<usize>,
    /// Whether the key's value is at fault, and not the store.
    pub is_of_value: bool,
}

#[derive(Clone, Copy)]
pub(super) enum Cause<'a> {
    Silent,
    Resting,
    Crowded,
    Error { command: usize },
    Refused { command: usize, name: &'a str },
    Unusable { error: SharedError, name: &'a str },
}

impl Settings {
    pub(super) fn fail<T>(
        &self,
        Pending { caller, shared, call, supplied, .. }: Pending<T>,
        cause: Cause<'_>,
        now: Timestamp,
    ) -> Reply<T> {
        let failure = self.describe(cause);
        let now = supplied.unwrap_or(now);
        // Either way, a cost that can never fit is still told so.
        let decide = |closed_until| {
            let mut state = alloc::vec![0; shared.policy.state_words()];
            Policy::block(&mut state, closed_until);
            let decision = shared.policy.peek(&state, Moment::glance(0, now), &call.cost.values, 0);
            Answer::Decided(Decision { degraded: true, ..decision })
        };
        let answer = match self.on_failure {
            _ if failure.is_of_value => Answer::Raise,
            OnFailure::Raise => Answer::Raise,
            OnFailure::Local => Answer::Local,
            _ if call.operation == Operation::Status => Answer::Raise,
            _ if !call.operation.decides() => Answer::Dropped,
            // Load is what a limit is for, so it never switches one off.
            OnFailure::Allow if !matches!(cause, Cause::Crowded) => decide(0),
            OnFailure::Allow | OnFailure::Deny => decide(now.0 + OUTAGE_RETRY),
        };
        Reply { caller, answer, failure: Some(failure) }
    }

    fn describe(&self, cause: Cause<'_>) -> Failure {
        let store = match self.store {
            Store::Redis => "Redis",
            Store::DurableObject => "the Durable Object",
            Store::Sqlite => "SQLite",
        };
        let (message, command, is_of_value) = match cause {
            Cause::Silent => {
                let how = if self.store == Store::Sqlite {
                    "stayed locked or silent for"
                } else {
                    "gave no reply within"
                };
                (format!("{store} {how} {} ms", self.timeout.div_ceil(1_000_000)), None, false)
            }
            Cause::Resting => {
                (format!("{store} keeps timing out, so this call did not wait for it"), None, false)
            }
            Cause::Crowded => (format!("{store} or its client has no room for more calls"), None, false),
            Cause::Error { command } => (format!("{store} failed"), Some(command), false),
            Cause::Refused { command, name } => (format!("key \"{name}\""), Some(command), true),
            Cause::Unusable { error, name } => (format!("key \"{name}\": {}", error.message()), None, true),
        };
        Failure { message, command, is_of_value }
    }
}

#[derive(Default)]
pub(super) struct Breaker {
    timeouts: u32,
    probe_at: u64,
}

impl Breaker {
    pub fn replied(&mut self) {
        self.timeouts = 0;
    }

    pub fn timed_out(&mut self, now: Timestamp) {
        self.timeouts = self.timeouts.saturating_add(1);
        if self.timeouts == TIMEOUTS_TO_REST {
            self.probe_at = now.0 + PROBE_EVERY;
        }
    }

    /// Whether the store has answered since the last timeout.
    pub fn is_content(&self) -> bool {
        self.timeouts == 0
    }

    /// Whether a new call goes to the store, or fails at once.
    pub fn may_ask(&mut self, now: Timestamp) -> bool {
        if self.timeouts < TIMEOUTS_TO_REST {
            return true;
        }
        let probes = now.0 >= self.probe_at;
        if probes {
            self.probe_at = now.0 + PROBE_EVERY;
        }
        probes
    }
}
