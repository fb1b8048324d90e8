//! Calls on their way to a store, and what comes back.

use alloc::string::String;
use alloc::vec::Vec;

use super::outage::Failure;
use super::session::{APPEND_SCRIPT, APPEND_SHA, FOLD_SCRIPT};
use crate::operation::Call;
use crate::{Decision, Key, Timestamp};

/// What a call came to.
#[derive(Clone, Debug, PartialEq, Eq)]
#[expect(clippy::large_enum_variant, reason = "most calls decide, and a box would cost them an allocation")]
pub enum Answer {
    /// Of a `reserve` or `peek`. It is degraded if the reply has a failure.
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

/// A script to run on one key. A Durable Object takes only the name and the argument.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Command {
    /// `EVALSHA` or `EVAL`.
    pub verb: &'static str,
    /// The script's SHA-1, or its text.
    pub script: &'static str,
    /// The key's name in the store.
    pub name: String,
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
    pub call: Call,
    pub supplied: Option<Timestamp>,
    /// The tick from which the store has kept it waiting.
    pub since: u64,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Script {
    Append,
    /// For a server that does not know the script yet.
    AppendInFull,
    Fold,
}

/// One line of calls on one key, from its first sending to the end of its fold.
pub(super) struct Request<T> {
    pub subject: Subject,
    pub script: Script,
    pub argument: String,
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
    pub fn command(&self, name: String) -> Command {
        let (verb, script) = match self.script {
            Script::Append => ("EVALSHA", APPEND_SHA),
            Script::AppendInFull => ("EVAL", APPEND_SCRIPT),
            Script::Fold => ("EVAL", FOLD_SCRIPT),
        };
        Command { verb, script, name, argument: self.argument.clone() }
    }
}
