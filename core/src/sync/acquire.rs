//! Waiting for a turn in a thread, and settling what it cost.

use core::fmt;
use core::time::Duration;
use std::time::Instant;

use super::park::{park_until, unparker};
use crate::amounts::{Amounts, Settlement};
use crate::carry::Plan;
use crate::decision::{Decision, Reason};
use crate::error::Error;
use crate::key::Key;
use crate::operation::Operation;
use crate::policy::Cost;
use crate::time::Timestamp;
use crate::wait::{Ask, Booker, Lines, Progress, Ticket};

/// Why `acquire` gave no permit. Nothing stays charged.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum AcquireError {
    /// The cost is out of bounds, or does not match the policy's units.
    Invalid(Error),
    /// No wait would admit the cost.
    NeverFits,
    /// The timeout passed first.
    TimedOut,
}

impl From<Error> for AcquireError {
    fn from(error: Error) -> Self {
        Self::Invalid(error)
    }
}

impl fmt::Display for AcquireError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Invalid(error) => error.fmt(f),
            Self::NeverFits => f.write_str("cost is more than the policy can ever admit"),
            Self::TimedOut => f.write_str("the timeout passed before the rate limit admitted the call"),
        }
    }
}

impl core::error::Error for AcquireError {}

/// A limiter in this process. Its calls here tell no line of themselves.
pub trait Local {
    /// The handle's policy.
    fn plan(&self) -> &Plan;
    /// The lines that all its handles share.
    fn waiters(&self) -> &Lines<Plan, AcquireError>;
    /// `reserve`, under the policy of the ask.
    fn reserve_as(&self, ask: &Ask<Plan>, max_wait: Duration) -> Result<Decision, Error>;
    /// `charge`, likewise.
    fn charge_as(&self, ask: &Ask<Plan>) -> Result<(), Error>;
    /// `refund`, likewise.
    fn refund_as(&self, ask: &Ask<Plan>, charged_at: Timestamp) -> Result<(), Error>;

    /// Checks the arguments of an `acquire`.
    fn ask(&self, key: Key, cost: Cost<'_>) -> Result<Ask<Plan>, Error> {
        Ok(Ask { key, cost: Amounts::to_admit(self.plan(), cost)?, terms: self.plan().clone() })
    }

    /// The admission, if there is quota and nobody is ahead. Most calls then need no line.
    fn pass(&self, ask: &Ask<Plan>) -> Result<Option<Decision>, AcquireError> {
        if self.waiters().has(ask.key) {
            return if ask.cost.can_fit(&ask.terms) { Ok(None) } else { Err(AcquireError::NeverFits) };
        }
        match self.reserve_as(ask, Duration::ZERO)? {
            Decision { reason: Some(Reason::Never), .. } => Err(AcquireError::NeverFits),
            decision => Ok(decision.allowed.then_some(decision)),
        }
    }

    /// Refunds or charges the difference between what `booking` charged and the `actual` cost.
    fn settle(&self, ask: &Ask<Plan>, booking: &Decision, actual: Cost<'_>) -> Result<(), Error> {
        let Settlement { refund, charge } = ask.cost.settle(&ask.terms, actual)?;
        // The charge goes first, so that the waiters whom the refund wakes see both.
        if !charge.is_free() {
            self.charge_as(&Ask { cost: charge, ..ask.clone() })?;
        }
        if let Some(charged_at) = booking.at.filter(|_| !refund.is_free()) {
            self.refund_as(&Ask { cost: refund, ..ask.clone() }, charged_at)?;
            self.hear(Some(ask.key), Operation::Refund);
        }
        Ok(())
    }
}

impl<L: Local + ?Sized> Booker for L {
    type Terms = Plan;
    type Error = AcquireError;

    fn lines(&self) -> &Lines<Plan, AcquireError> {
        self.waiters()
    }

    fn book(&self, ask: &Ask<Plan>, _: Ticket, max_wait: Duration) -> Option<Result<Decision, AcquireError>> {
        Some(self.reserve_as(ask, max_wait).map_err(AcquireError::Invalid))
    }

    fn unbook(&self, ask: &Ask<Plan>, charged_at: Timestamp) {
        let refunded = self.refund_as(ask, charged_at);
        debug_assert!(refunded.is_ok(), "the cost has been checked");
    }
}

/// The admission that `acquire` waited for. To drop it gives no quota back.
pub struct Permit<'a> {
    limiter: &'a (dyn Local + Sync),
    ask: Ask<Plan>,
    decision: Decision,
}

impl fmt::Debug for Permit<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Permit").field("decision", &self.decision).finish_non_exhaustive()
    }
}

impl<'a> Permit<'a> {
    /// The decision that booked it.
    pub fn decision(&self) -> &Decision {
        &self.decision
    }

    /// Refunds or charges the difference from what was booked, now that `cost` is known.
    ///
    /// A unit that is not named stays as booked. After an error, all of the booking does.
    pub fn settle<'c>(self, cost: impl Into<Cost<'c>>) -> Result<(), Error> {
        self.limiter.settle(&self.ask, &self.decision, cost.into())
    }

    pub(super) fn acquire(
        limiter: &'a (dyn Local + Sync),
        key: Key,
        cost: Cost<'_>,
        timeout: Duration,
    ) -> Result<Self, AcquireError> {
        let ask = limiter.ask(key, cost)?;
        let decision = match limiter.pass(&ask)? {
            Some(decision) => decision,
            None => wait(limiter, ask.clone(), timeout)?,
        };
        Ok(Self { limiter, ask, decision })
    }
}

/// The system runs or stalls all threads together.
const THREADS: u64 = 0;

fn wait(limiter: &dyn Local, ask: Ask<Plan>, timeout: Duration) -> Result<Decision, AcquireError> {
    let (key, waker) = (ask.key, unparker());
    let ticket = match limiter.join(ask, THREADS, timeout, Instant::now) {
        (_, Progress::Ended(end)) => return end,
        (ticket, _) => ticket,
    };
    loop {
        match limiter.poll(key, ticket, &waker, Instant::now) {
            Progress::Sleep(until) => park_until(until),
            Progress::Ended(end) => return end,
            // Only the waiter itself could have left.
            Progress::Left => return Err(AcquireError::TimedOut),
        }
    }
}
