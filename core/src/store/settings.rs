//! What a client is told before its first call.

use alloc::string::String;

use super::{OnFailure, Scope};

/// Where the keys are.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Store {
    /// Redis or Valkey.
    Redis,
    /// A Durable Object for each key, which folds its own log.
    DurableObject,
    /// A file, whose logs the binding folds. All its keys have the scoped format.
    Sqlite,
}

/// What the user and the binding have chosen.
#[derive(Clone, Debug)]
pub struct Settings {
    /// Where the keys are.
    pub store: Store,
    /// Starts the name of every key.
    pub prefix: String,
    /// Without one, every call must have the same policy.
    pub scope: Option<Scope>,
    /// How long the store may be silent, in nanoseconds.
    pub timeout: u64,
    /// What follows if it is, or if it fails.
    pub on_failure: OnFailure,
    /// The most flights at once. It keeps a burst from queueing in the user's client, where we could
    /// not tell it from an outage.
    pub max_flights: usize,
    /// The most commands in a flight, if each has one key.
    pub max_commands: usize,
    /// The most scoped keys in one command to Redis. Above 1, that command is the whole flight.
    pub max_keys: usize,
}

impl Settings {
    pub(super) fn has_scoped_format(&self) -> bool {
        self.scope.is_some() || self.store == Store::Sqlite
    }
}
