//! `acquire`, its permit and `follow`, on a shared limiter.

use std::time::Duration;

use tickgate::bindings::wait::{Ask, Booker, Lines, Ticket, refundable};
use tickgate::bindings::{Amounts, Operation, Settlement, saturating_nanos};
use tickgate::{Cost, Decision, Key, Timestamp};
use tokio::time::Instant;

use super::RedisLimiter;
use super::limiter::NO_COST;
use super::link::Outcome;
use crate::Error;
use crate::follow::{Response, nothing};
#[cfg(feature = "tower")]
use crate::wait::Booking;
use crate::wait::{Waited, wait};

impl Waited for RedisLimiter {
    type Booker = Self;

    fn booker(&self) -> &Self {
        self
    }
}

impl Booker for RedisLimiter {
    type Terms = Self;
    type Error = Error;

    fn lines(&self) -> &Lines<Self, Error> {
        &self.common().lines
    }

    fn book(&self, ask: &Ask<Self>, ticket: Ticket, max_wait: Duration) -> Option<Result<Decision, Error>> {
        let call = match ask.terms.call(Operation::Reserve, (&ask.cost).into(), saturating_nanos(max_wait)) {
            Ok(call) => call,
            Err(error) => return Some(Err(error)),
        };
        let (key, cost) = (ask.key, ask.cost);
        let is_sent = ask.terms.send(key, call, move |terms, outcome| {
            let ask = Ask { key, terms: terms.clone(), cost };
            terms.answer(&ask, ticket, outcome.map(Outcome::decision), Instant::now().into_std());
        });
        (!is_sent).then_some(Err(Error::Shutdown))
    }

    fn unbook(&self, ask: &Ask<Self>, charged_at: Timestamp) {
        if let Ok(call) = ask.terms.call(Operation::Refund, (&ask.cost).into(), charged_at.as_nanos()) {
            ask.terms.send(ask.key, call, |_, _| {});
        }
    }
}

impl RedisLimiter {
    /// Waits until `cost` is admitted, however long that takes.
    ///
    /// This process's callers of one key go in the order in which they were first polled, and see another
    /// process's refund within a second. To drop the future loses no quota. A cost that can never fit is
    /// [`Error::NeverFits`] at once.
    pub fn acquire<'c>(
        &self,
        key: impl Into<Key>,
        cost: impl Into<Cost<'c>>,
    ) -> impl Future<Output = Result<RedisPermit, Error>> + Send {
        self.acquire_timeout(key, cost, Duration::MAX)
    }

    /// Like [`acquire`](Self::acquire), but it is [`Error::TimedOut`] after `timeout`. With 0 it still gets
    /// one try, unless someone ahead is being held.
    pub fn acquire_timeout<'c>(
        &self,
        key: impl Into<Key>,
        cost: impl Into<Cost<'c>>,
        timeout: Duration,
    ) -> impl Future<Output = Result<RedisPermit, Error>> + Send {
        let (key, cost) = (key.into(), Amounts::to_admit(self.policy(), cost.into()));
        async move {
            let ask = Ask { key, terms: self.clone(), cost: cost? };
            if !ask.cost.can_fit(self.policy()) {
                return Err(Error::NeverFits);
            }
            let decision = wait(self, &ask, timeout).await?;
            self.common().journal.note(self.policy(), key, &ask.cost, &decision);
            Ok(RedisPermit { ask, decision })
        }
    }

    /// Brings the key into line with a response's rate-limit headers, and holds it for any `Retry-After`, in
    /// every process. Gives false if Redis failed.
    ///
    /// `headers` are pairs of names and values, as a `&HeaderMap` gives. `charged_at` is the `at` of the
    /// call's permit; with it, later calls are allowed for.
    pub fn follow(
        &self,
        key: impl Into<Key>,
        status: u16,
        headers: impl IntoIterator<Item = (impl AsRef<[u8]>, impl AsRef<[u8]>)>,
        charged_at: Option<Timestamp>,
    ) -> impl Future<Output = Result<bool, Error>> + Send {
        let key = key.into();
        let response = Response::new(key, status, headers, charged_at);
        async move {
            let (response, journal) = (response?, &self.common().journal);
            let start = |operation, cost, argument| {
                Ok::<_, Error>(self.start(key, self.call(operation, cost, argument)?))
            };
            // Under the journal's lock, calls reach Redis in the order that it assumes.
            let (mark, peeking) = {
                let journal = journal.lock();
                (journal.mark(), start(Operation::Peek, nothing(self.policy()), 0)?)
            };
            let peeked = peeking.await?.decision();
            let mut started = Vec::new();
            {
                let mut journal = journal.lock();
                let correction = response.correct(&mut journal, self.policy(), &peeked, mark);
                // Processes that all charged the same difference would put the key into debt. A check cannot.
                if !correction.charge.is_free() {
                    started.push(
                        self.start(key, self.call(Operation::Reserve, (&correction.charge).into(), 0)?),
                    );
                }
                if correction.block > 0 {
                    started.push(start(Operation::Block, NO_COST, correction.block)?);
                }
            }
            Ok(all_confirmed(started).await? && !peeked.degraded)
        }
    }

    /// Sends a `peek` now.
    #[cfg(feature = "tower")]
    pub(crate) fn start_peek(
        &self,
        key: Key,
        cost: &Amounts,
    ) -> Result<impl Future<Output = Result<Decision, Error>> + use<>, Error> {
        Ok(self.start_with(key, self.call(Operation::Peek, cost.into(), 0)?, |_, outcome| outcome.decision()))
    }

    /// A `check` that is given back unless its result is taken and kept.
    #[cfg(feature = "tower")]
    pub(crate) async fn check_revocably(&self, key: Key, cost: Amounts) -> Result<Booking<Self>, Error> {
        let book = move |terms: &Self, outcome: Outcome| {
            Booking::new(terms.clone(), Ask { key, terms: terms.clone(), cost }, outcome.decision())
        };
        self.start_with(key, self.call(Operation::Reserve, (&cost).into(), 0)?, book).await
    }
}

async fn all_confirmed(started: Vec<impl Future<Output = Result<Outcome, Error>>>) -> Result<bool, Error> {
    let mut all = true;
    for each in started {
        all &= each.await?.confirmed();
    }
    Ok(all)
}

/// The admission that [`RedisLimiter::acquire`] waited for. To drop it gives no quota back.
#[derive(Debug)]
pub struct RedisPermit {
    pub(crate) ask: Ask<RedisLimiter>,
    pub(crate) decision: Decision,
}

impl RedisPermit {
    /// The decision that booked it.
    pub fn decision(&self) -> &Decision {
        &self.decision
    }

    /// Refunds or charges the difference from what was booked, now that `cost` is known. Gives false if Redis
    /// failed.
    ///
    /// A unit that is not named stays as booked. A `degraded` admission is never refunded.
    pub fn settle<'c>(self, cost: impl Into<Cost<'c>>) -> impl Future<Output = Result<bool, Error>> + Send {
        let Self { ask: Ask { key, terms: limiter, cost: booked }, decision } = self;
        let settlement = booked.settle(limiter.policy(), cost.into());
        async move {
            let (Settlement { refund, charge }, mut started) = (settlement?, Vec::new());
            // The charge goes first, so that the waiters whom the refund wakes see both.
            if !charge.is_free() {
                started.push(limiter.start(key, limiter.call(Operation::Charge, (&charge).into(), 0)?));
            }
            if let Some(at) = refundable(&decision).filter(|_| !refund.is_free()) {
                started.push(
                    limiter.start(key, limiter.call(Operation::Refund, (&refund).into(), at.as_nanos())?),
                );
            }
            all_confirmed(started).await
        }
    }
}
