//! A shared limiter, and its calls that wait only for Redis.

use std::collections::BTreeSet;
use std::fmt;
use std::sync::Arc;
use std::time::Duration;

use redis::aio::ConnectionLike;
use tickgate::bindings::store::SharedPolicy;
use tickgate::bindings::wait::Lines;
use tickgate::bindings::{Call, Operation, span_nanos};
use tickgate::{Clock, Cost, Decision, Key, Policy, Status, TableOptions, Timestamp};
use tokio::runtime::Handle;
use tokio::sync::mpsc::{UnboundedSender, unbounded_channel};
use tokio::sync::oneshot;

use super::link::{Errand, Link, Outcome};
use super::{OnFailure, RedisOptions};
use crate::follow::Journal;
use crate::{Error, Limiter, TokioClock};

/// A rate limit whose keys are in Redis or Valkey. A clone is cheap, and is the same limiter.
///
/// It has the policies and decisions of a [`Limiter`], and its calls are awaited. Time comes from Redis.
/// Calls that come together share a command, and a flood on a scoped key is denied with no round trip.
///
/// A call is sent when its future is first polled. It then takes effect even if the future is dropped, except
/// that of `acquire`, which loses no quota.
///
/// ```no_run
/// use tickgate_tokio::redis::{OnFailure, RedisLimiter, RedisOptions};
///
/// # #[tokio::main]
/// # async fn main() -> Result<(), Box<dyn std::error::Error>> {
/// let connection = redis::Client::open("redis://127.0.0.1")?.get_connection_manager().await?;
/// let options = RedisOptions::new().scope("api").on_failure(OnFailure::Local);
/// let limiter = RedisLimiter::new(connection, "100/minute".parse()?, options)?;
/// let decision = limiter.check("alice", 1).await?;
/// println!("{} {} {}", decision.allowed, decision.remaining, decision.degraded);
/// # Ok(())
/// # }
/// ```
#[derive(Clone)]
pub struct RedisLimiter(Arc<Terms>);

/// What is a handle's own.
struct Terms {
    policy: Arc<SharedPolicy>,
    fallback: Option<Limiter>,
    common: Arc<Common>,
}

pub(super) struct Common {
    options: RedisOptions,
    errands: UnboundedSender<Errand>,
    pub lines: Lines<RedisLimiter, Error>,
    pub journal: Journal,
}

impl fmt::Debug for RedisLimiter {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        (f.debug_struct("RedisLimiter"))
            .field("policy", &self.policy().to_string())
            .field("scope", &self.common().options.scope)
            .finish_non_exhaustive()
    }
}

impl RedisLimiter {
    /// A limiter on `connection`, which it sends nothing yet. It starts a task on the present runtime.
    ///
    /// Give it a `ConnectionManager` or a `ClusterConnection`, which connect again after an outage. A
    /// `MultiplexedConnection` does not. Set its response timeout to `None`, or a check whose reply is late
    /// is sent again, and may be charged twice.
    ///
    /// Fails if an option is out of bounds, or a `sliding_log` is above 1,000.
    pub fn new(
        connection: impl ConnectionLike + Clone + Send + 'static,
        policy: Policy,
        options: RedisOptions,
    ) -> Result<Self, Error> {
        let runtime = Handle::try_current().map_err(|error| Error::Mistake(error.to_string()))?;
        let link = Link::new(connection, options.settings()?, options.on_error.clone());
        let (errands, received) = unbounded_channel();
        let common = Common { options, errands, lines: Lines::new(true), journal: Journal::default() };
        let limiter = Self::under(policy, common.into(), None)?;
        runtime.spawn(link.run(received));
        Ok(limiter)
    }

    /// Another handle on the same keys, connection and waiters, which decides by `policy`. What a key has
    /// used comes with it. It needs a scope.
    pub fn with_policy(&self, policy: Policy) -> Result<Self, Error> {
        if self.common().options.scope.is_none() {
            let message = "with_policy needs a limiter that was made with a scope; without one, another policy \
                would have other keys and fresh counts";
            return Err(Error::Mistake(message.into()));
        }
        Self::under(policy, self.0.common.clone(), self.fallback())
    }

    fn under(policy: Policy, common: Arc<Common>, local: Option<&Limiter>) -> Result<Self, Error> {
        let shared =
            SharedPolicy::new(policy.clone()).map_err(|error| Error::Mistake(error.message().into()))?;
        let fallback = match (&common.options.on_failure, local) {
            (OnFailure::Limiter(own), _) => {
                // Otherwise the first call of an outage would be the one to find out.
                let [ours, its] =
                    [&policy, own.policy()].map(|policy| policy.units().collect::<BTreeSet<_>>());
                if ours != its {
                    return Err(Error::Mistake(format!(
                        "the on_failure limiter must count {ours:?}, not {its:?}"
                    )));
                }
                Some(own.clone())
            }
            (OnFailure::Local, Some(local)) => Some(local.with_policy(policy)?),
            (OnFailure::Local, None) => {
                let clock = common.options.clock.clone().unwrap_or_else(TokioClock::new);
                Some(Limiter::on(policy, TableOptions::new(), clock)?)
            }
            (OnFailure::Raise | OnFailure::Allow | OnFailure::Deny, _) => None,
        };
        Ok(Self(Terms { policy: shared.into(), fallback, common }.into()))
    }

    /// The policy.
    pub fn policy(&self) -> &Policy {
        self.0.policy.policy()
    }

    /// Charges `cost` and gives true if every rule admits it. A denial charges nothing.
    pub fn allow<'c>(
        &self,
        key: impl Into<Key>,
        cost: impl Into<Cost<'c>>,
    ) -> impl Future<Output = Result<bool, Error>> + Send {
        let decided = self.check(key, cost);
        async { Ok(decided.await?.allowed) }
    }

    /// Like [`allow`](Self::allow), with what is left and, for a denial, how long to wait.
    pub fn check<'c>(
        &self,
        key: impl Into<Key>,
        cost: impl Into<Cost<'c>>,
    ) -> impl Future<Output = Result<Decision, Error>> + Send {
        self.reserve(key, cost, Duration::ZERO)
    }

    /// The decision that [`check`](Self::check) would make, with nothing charged or stored.
    pub fn peek<'c>(
        &self,
        key: impl Into<Key>,
        cost: impl Into<Cost<'c>>,
    ) -> impl Future<Output = Result<Decision, Error>> + Send {
        self.run(key.into(), self.call(Operation::Peek, cost.into(), 0), Outcome::decision)
    }

    /// Books the first moment that admits `cost`, if it is within `max_wait`. `Duration::MAX` books however
    /// far ahead.
    ///
    /// If the decision is `allowed`, go ahead after its `delay`. For a wait that may be given up, use
    /// [`acquire`](Self::acquire).
    pub fn reserve<'c>(
        &self,
        key: impl Into<Key>,
        cost: impl Into<Cost<'c>>,
        max_wait: Duration,
    ) -> impl Future<Output = Result<Decision, Error>> + Send {
        self.run(
            key.into(),
            self.call(Operation::Reserve, cost.into(), span_nanos(max_wait)),
            Outcome::decision,
        )
    }

    /// Charges `cost` whatever is left. Gives false if Redis failed.
    pub fn charge<'c>(
        &self,
        key: impl Into<Key>,
        cost: impl Into<Cost<'c>>,
    ) -> impl Future<Output = Result<bool, Error>> + Send {
        self.run(key.into(), self.call(Operation::Charge, cost.into(), 0), Outcome::confirmed)
    }

    /// Gives back `cost` that was charged at `charged_at`, the `at` of a decision that is not `degraded`.
    /// Gives false if Redis failed.
    pub fn refund<'c>(
        &self,
        key: impl Into<Key>,
        cost: impl Into<Cost<'c>>,
        charged_at: Timestamp,
    ) -> impl Future<Output = Result<bool, Error>> + Send {
        let call = self.call(Operation::Refund, cost.into(), charged_at.as_nanos());
        self.run(key.into(), call, Outcome::confirmed)
    }

    /// Denies the key everywhere for at least `duration`. `Duration::MAX` is 100 years. Gives false if Redis
    /// failed.
    pub fn block(
        &self,
        key: impl Into<Key>,
        duration: Duration,
    ) -> impl Future<Output = Result<bool, Error>> + Send {
        self.run(key.into(), self.call(Operation::Block, NO_COST, span_nanos(duration)), Outcome::confirmed)
    }

    /// Forgets the key's charges, bookings and block. Gives false if Redis failed.
    pub fn reset(&self, key: impl Into<Key>) -> impl Future<Output = Result<bool, Error>> + Send {
        self.run(key.into(), self.call(Operation::Reset, NO_COST, 0), Outcome::confirmed)
    }

    /// What the key has used and has left under each rule. Changes nothing.
    pub fn status(&self, key: impl Into<Key>) -> impl Future<Output = Result<Status, Error>> + Send {
        self.run(key.into(), self.call(Operation::Status, NO_COST, 0), Outcome::status)
    }

    async fn run<R>(&self, key: Key, call: Result<Call, Error>, read: fn(Outcome) -> R) -> Result<R, Error> {
        self.start(key, call?).await.map(read)
    }

    pub(crate) fn call(&self, operation: Operation, cost: Cost<'_>, argument: u64) -> Result<Call, Error> {
        Ok(Call::new(operation, self.policy(), cost, argument)?)
    }

    /// Sends the call now.
    pub(super) fn start(&self, key: Key, call: Call) -> impl Future<Output = Result<Outcome, Error>> + use<> {
        self.start_with(key, call, |_, outcome| outcome)
    }

    /// `wrap` runs even if the future has been dropped.
    pub(super) fn start_with<R: Send + 'static, W: FnOnce(&Self, Outcome) -> R + Send + 'static>(
        &self,
        key: Key,
        call: Call,
        wrap: W,
    ) -> impl Future<Output = Result<R, Error>> + use<R, W> {
        let (sender, receiver) = oneshot::channel();
        self.send(key, call, |limiter, outcome| {
            _ = sender.send(outcome.map(|outcome| wrap(limiter, outcome)))
        });
        async { receiver.await.unwrap_or(Err(Error::Shutdown)) }
    }

    /// Returns false, and drops `then`, if the link's task is gone.
    pub(super) fn send(
        &self,
        key: Key,
        call: Call,
        then: impl FnOnce(&Self, Result<Outcome, Error>) + Send + 'static,
    ) -> bool {
        let supplied = self.common().options.clock.as_ref().map(Clock::now);
        let errand = Errand { limiter: self.clone(), key, call, supplied, then: Some(Box::new(then)) };
        self.common().errands.send(errand).map_err(|mut unsent| unsent.0.then = None).is_ok()
    }

    pub(super) fn common(&self) -> &Common {
        &self.0.common
    }

    pub(crate) fn shared_policy(&self) -> &Arc<SharedPolicy> {
        &self.0.policy
    }

    pub(crate) fn fallback(&self) -> Option<&Limiter> {
        self.0.fallback.as_ref()
    }
}

pub(super) const NO_COST: Cost<'static> = Cost::Amount(0);
