//! What middleware makes of a limit on work in flight.

use crate::concurrency::Outcome;
use crate::time::{Moment, NANOS_PER_SECOND};
use crate::{Decision, Reason};

/// Nobody can tell when a slot will be free. This is the least wait that `Retry-After` can spell.
pub(super) const RETRY_SECONDS: u64 = 1;

/// What came of asking for a request's slot.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Taken {
    /// It has one.
    Yes,
    /// Its key has all that it may.
    KeyLimit,
    /// There is no room.
    Full,
}

impl Taken {
    /// From what a binding knows.
    pub fn new(has_slot: bool, is_key_limit: bool) -> Self {
        match (has_slot, is_key_limit) {
            (true, _) => Self::Yes,
            (false, true) => Self::KeyLimit,
            (false, false) => Self::Full,
        }
    }

    /// The same as a decision, for users' functions. It has no rules, and nothing remains.
    pub fn decision(self) -> Decision {
        let moment = Moment { now: 0, time: 0 };
        let refusal = Decision::verdict(moment, RETRY_SECONDS * NANOS_PER_SECOND, 0);
        match self {
            Self::Yes => Decision::verdict(moment, 0, 0),
            Self::KeyLimit => refusal,
            Self::Full => Decision { reason: Some(Reason::Full), ..refusal },
        }
    }
}

/// What a response that was sent in full teaches an automatic limit.
pub fn outcome_of(status: u16) -> Outcome {
    match status {
        503 | 504 => Outcome::Overloaded,
        // Neither did the work, so its latency is not that of the work.
        429 | 500.. => Outcome::Ignored,
        _ => Outcome::Ok,
    }
}
