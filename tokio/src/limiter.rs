//! The limiter that keeps its keys in this process.

use std::fmt;
use std::ops::Deref;
use std::sync::Arc;
use std::time::Duration;

use tickgate::bindings::Plan;
use tickgate::bindings::wait::{Ask, Local};
use tickgate::{Cost, Decision, Key, Policy, SyncKeyedLimiter, TableOptions, Timestamp};

use crate::follow::{Journal, Response, nothing};
use crate::wait::{Waited, wait};
use crate::{Error, TokioClock};

/// A rate limit for each of many keys, in this process. A clone is cheap, and is the same limiter.
///
/// A key is text, bytes, an integer or an address; with no keys to tell apart, pass `""`. A cost is a number
/// or, if the policy counts several units, a list such as `&[("tokens", 500)]`.
///
/// Calls that never wait, such as `allow`, `check`, `refund`, `block` and `snapshot`, are plain functions.
/// They are those of the [`SyncKeyedLimiter`] that it dereferences to.
///
/// ```
/// use std::time::Duration;
/// use tickgate_tokio::Limiter;
/// use tokio::time::Instant;
///
/// # #[tokio::main(flavor = "current_thread", start_paused = true)]
/// # async fn main() -> Result<(), Box<dyn std::error::Error>> {
/// let (limiter, start) = (Limiter::new("10/s burst=1".parse()?), Instant::now());
/// assert!(limiter.allow("alice", 1)?);
/// limiter.acquire("alice", 1).await?;
/// assert_eq!(start.elapsed(), Duration::from_millis(100)); // with tokio's time paused
/// # Ok(())
/// # }
/// ```
#[derive(Clone)]
pub struct Limiter(Arc<Handle>);

struct Handle {
    keys: SyncKeyedLimiter<TokioClock>,
    journal: Arc<Journal>,
}

impl fmt::Debug for Limiter {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Limiter").field("policy", self.policy()).finish_non_exhaustive()
    }
}

impl Deref for Limiter {
    type Target = SyncKeyedLimiter<TokioClock>;

    #[inline]
    fn deref(&self) -> &Self::Target {
        &self.0.keys
    }
}

impl Waited for Limiter {
    type Booker = SyncKeyedLimiter<TokioClock>;

    fn booker(&self) -> &Self::Booker {
        self
    }
}

impl Limiter {
    /// A limiter of at most 1,000,000 keys and 512 MB, which forgets a little-used key when it is full.
    pub fn new(policy: Policy) -> Self {
        Self::with_options(policy, TableOptions::new()).expect("the default bounds hold a key of any policy")
    }

    /// A limiter with other bounds. Fails if they hold no key.
    pub fn with_options(policy: Policy, options: TableOptions) -> Result<Self, Error> {
        Self::on(policy, options, TokioClock::new())
    }

    /// A limiter that takes its timestamps from `clock`, for tests and replays. It still sleeps in tokio's
    /// time.
    pub fn with_clock(
        policy: Policy,
        options: TableOptions,
        clock: impl Fn() -> Timestamp + Send + Sync + 'static,
    ) -> Result<Self, Error> {
        Self::on(policy, options, TokioClock::supplied(clock))
    }

    pub(crate) fn on(policy: Policy, options: TableOptions, clock: TokioClock) -> Result<Self, Error> {
        let keys = SyncKeyedLimiter::with_clock(policy, options, clock)?;
        Ok(Self(Handle { keys, journal: Arc::default() }.into()))
    }

    /// Another handle on the same keys and waiters, which decides by `policy`. What a key has used comes with
    /// it.
    ///
    /// Keep a handle for each plan or, to change the limit for all, use the new one in place of the old.
    pub fn with_policy(&self, policy: Policy) -> Result<Self, Error> {
        let keys = self.0.keys.with_policy(policy)?;
        Ok(Self(Handle { keys, journal: self.0.journal.clone() }.into()))
    }

    /// Waits until `cost` is admitted, however long that takes.
    ///
    /// Callers of one key go in the order in which they were first polled. To drop the future, as a timeout
    /// or `select!` does, loses no quota. A cost that can never fit is [`Error::NeverFits`] at once.
    pub fn acquire<'c>(
        &self,
        key: impl Into<Key>,
        cost: impl Into<Cost<'c>>,
    ) -> impl Future<Output = Result<Permit, Error>> + Send {
        self.acquire_timeout(key, cost, Duration::MAX)
    }

    /// Like [`acquire`](Self::acquire), but it is [`Error::TimedOut`] after `timeout`. With 0 it still gets
    /// one try, unless someone is ahead.
    pub fn acquire_timeout<'c>(
        &self,
        key: impl Into<Key>,
        cost: impl Into<Cost<'c>>,
        timeout: Duration,
    ) -> impl Future<Output = Result<Permit, Error>> + Send {
        let ask = self.ask(key.into(), cost.into());
        async move {
            let ask = ask?;
            let decision = match self.pass(&ask)? {
                Some(decision) => decision,
                // In a box, or every caller's future would be as large as this one.
                None => Box::pin(wait(self, &ask, timeout)).await?,
            };
            self.0.journal.note(&ask.terms, ask.key, &ask.cost, &decision);
            Ok(Permit { limiter: self.clone(), ask, decision })
        }
    }

    /// Brings the key into line with a response's rate-limit headers, and holds it for any `Retry-After`.
    ///
    /// `headers` are pairs of names and values, as a `&HeaderMap` gives. `charged_at` is the `at` of the
    /// call's permit; with it, later calls are allowed for. It never raises what a key has left.
    ///
    /// ```
    /// # #[tokio::main(flavor = "current_thread")]
    /// # async fn main() -> Result<(), Box<dyn std::error::Error>> {
    /// let github = tickgate_tokio::Limiter::new("5000/hour".parse()?);
    /// let permit = github.acquire("", 1).await?;
    /// github.follow("", 429, [("Retry-After", "30")], permit.decision().at)?;
    /// assert!(!github.allow("", 1)?);
    /// # Ok(())
    /// # }
    /// ```
    pub fn follow(
        &self,
        key: impl Into<Key>,
        status: u16,
        headers: impl IntoIterator<Item = (impl AsRef<[u8]>, impl AsRef<[u8]>)>,
        charged_at: Option<Timestamp>,
    ) -> Result<(), Error> {
        let key = key.into();
        let response = Response::new(key, status, headers, charged_at)?;
        // Held throughout, so that two responses cannot both charge the same difference.
        let mut journal = self.0.journal.lock();
        let (mark, peeked) = (journal.mark(), self.peek(key, nothing(self.policy()))?);
        let correction = response.correct(&mut journal, self.policy(), &peeked, mark);
        if !correction.charge.is_free() {
            self.charge(key, &correction.charge)?;
        }
        if correction.block > 0 {
            self.block(key, Duration::from_nanos(correction.block))?;
        }
        Ok(())
    }
}

/// The admission that [`Limiter::acquire`] waited for. To drop it gives no quota back.
#[derive(Debug)]
pub struct Permit {
    limiter: Limiter,
    ask: Ask<Plan>,
    decision: Decision,
}

impl Permit {
    /// The decision that booked it.
    pub fn decision(&self) -> &Decision {
        &self.decision
    }

    /// Refunds or charges the difference from what was booked, now that `cost` is known.
    ///
    /// A unit that is not named stays as booked. After an error, all of the booking does.
    pub fn settle<'c>(self, cost: impl Into<Cost<'c>>) -> Result<(), Error> {
        Ok(self.limiter.settle(&self.ask, &self.decision, cost.into())?)
    }
}
