//! Calls on their way to a store, and what comes back.

use alloc::string::String;
use alloc::sync::Arc;
use alloc::vec::Vec;

use super::outage::Failure;
use super::scoped::{Ask, SCRIPT, SCRIPT_SHA};
use super::unscoped::{APPEND_SCRIPT, APPEND_SHA, FOLD_SCRIPT};
use super::{Settings, SharedPolicy, Store};
use crate::operation::Call;
use crate::{Decision, Key, Timestamp};

/// What a call came to.
#[derive(Clone, Debug, PartialEq, Eq)]
#[expect(clippy::large_enum_variant, reason = "most calls decide, and a box would cost them an allocation")]
pub enum Answer {
    /// Of a `reserve` or `peek`.
    Decided(Decision),
    /// Of a `status`: a snapshot with the state under the empty key, and the time of the call.
    State(Vec<u8>, Timestamp),
    /// The store has made any other call.
    Done,
    /// The store may not have made it, and the user chose to go on.
    Dropped,
    /// Make the call on the user's local limiter.
    Local,
    /// Raise the failure.
    Raise,
}

/// What follows a store's reply. `P` is what to send.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Next<P = String> {
    /// Every call has its answer.
    Done,
    /// Every call has its answer. Send a fold; the answers stand if that fails.
    Fold(P),
    /// No call took effect. Send them again.
    Resend(P),
    /// No call took effect this time, and it is too late to know that none did before.
    TooLate,
}

/// The end of a call. Each call has exactly one.
#[derive(Debug)]
pub struct Reply<T> {
    /// What the binding gave with the call, to find its caller by.
    pub caller: T,
    /// What to tell that caller.
    pub answer: Answer,
    /// Why the answer is not the store's.
    pub failure: Option<Failure>,
}

/// A script for Redis to run. Other stores take only the name and the argument.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Command {
    /// `EVALSHA` or `EVAL`.
    pub verb: &'static str,
    /// The script's SHA-1, or its text.
    pub script: &'static str,
    /// The names of its keys. Only Redis gets several.
    pub names: Vec<String>,
    /// The script's one argument.
    pub argument: String,
}

/// Commands to send together, as a pipeline if there are several.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Flight {
    /// What to report their results under.
    pub id: u32,
    /// At least one. Their order does not matter.
    pub commands: Vec<Command>,
}

/// A key, and whether it runs on supplied timestamps.
pub(super) type Subject = (Key, bool);

pub(super) struct Pending<T> {
    pub caller: T,
    pub shared: Arc<SharedPolicy>,
    pub call: Call,
    pub supplied: Option<Timestamp>,
    /// The tick from which the store has kept it waiting.
    pub since: u64,
}

/// What is sent for a request.
pub(super) enum Parcel {
    /// A script's argument.
    Unscoped(String),
    Scoped(Ask),
}

/// One line of calls on one key, from its first sending to the end of its fold.
pub(super) struct Request<T> {
    pub subject: Subject,
    /// The policy of one of its calls, which is that of all if there is no scope.
    pub shared: Arc<SharedPolicy>,
    pub parcel: Parcel,
    /// Whether its calls have their answers, and only its fold is left.
    pub is_fold: bool,
    /// Whether the server did not know the script.
    pub needs_script: bool,
    /// The line's calls in order, with `None` for those that have timed out.
    pub calls: Vec<Option<Pending<T>>>,
    /// Replies that wait for the fold, since a process that ends with them might never send it.
    pub held: Vec<Reply<T>>,
    /// Whether the key's later calls wait for it.
    pub holds_key: bool,
    /// The tick from which the store has kept its youngest call, or its fold, waiting.
    pub since: u64,
    pub first_sent: Timestamp,
}

impl<T> Request<T> {
    pub fn name(&self, settings: &Settings) -> String {
        settings.name(&self.shared, self.subject.0, self.subject.1)
    }
}

impl Command {
    /// There may be several `requests` only if they are scoped, and for Redis.
    pub(super) fn new<T>(settings: &Settings, requests: &[Request<T>]) -> Self {
        let (mut script, mut argument) = ((None, ""), String::with_capacity(128 * requests.len()));
        for request in requests {
            match &request.parcel {
                Parcel::Unscoped(text) => {
                    argument.push_str(text);
                    script =
                        if request.is_fold { (None, FOLD_SCRIPT) } else { (Some(APPEND_SHA), APPEND_SCRIPT) };
                }
                Parcel::Scoped(ask) if settings.store == Store::Redis => {
                    ask.spell(&mut argument);
                    script = (Some(SCRIPT_SHA), SCRIPT);
                }
                Parcel::Scoped(ask) => argument.push_str(&ask.line),
            }
        }
        let (verb, script) = match script {
            (Some(sha), _) if !requests.iter().any(|request| request.needs_script) => ("EVALSHA", sha),
            (_, text) => ("EVAL", text),
        };
        Self {
            verb,
            script,
            names: requests.iter().map(|request| request.name(settings)).collect(),
            argument,
        }
    }
}
