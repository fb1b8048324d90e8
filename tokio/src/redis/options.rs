//! What a user may set on a shared limiter.

use std::fmt;
use std::sync::Arc;
use std::time::Duration;

use tickgate::Timestamp;
use tickgate::bindings::saturating_nanos;
use tickgate::bindings::store::{self, Scope, Settings, Store};

use crate::{Error, Limiter, StoreError, TokioClock};

const MAX_TIMEOUT: Duration = Duration::from_secs(86_400);

/// A connection is multiplexed, so a flight is one command, and many may be under way.
const MAX_FLIGHTS: usize = 256;

/// The most scoped keys in a command, which Redis runs with nothing in between.
const MAX_KEYS: usize = 64;

/// What a call does if Redis is down or slow. With any but `Raise`, a decision is then `degraded`.
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub enum OnFailure {
    /// It is an [`Error::Store`].
    #[default]
    Raise,
    /// It is decided as for a new key. Calls that decide nothing are dropped.
    Allow,
    /// It is denied, and told to retry after a second. Calls that decide nothing are dropped.
    Deny,
    /// It goes to a limiter in this process, with the same policy.
    Local,
    /// It goes to this limiter, which might hold one process's share. It must count the same units.
    Limiter(Limiter),
}

pub(super) type OnError = Arc<dyn Fn(&StoreError) + Send + Sync>;

/// The options of a [`RedisLimiter`](super::RedisLimiter).
#[derive(Clone)]
#[must_use]
pub struct RedisOptions {
    pub(super) scope: Option<String>,
    prefix: String,
    timeout: Duration,
    pub(super) on_failure: OnFailure,
    pub(super) on_error: Option<OnError>,
    pub(super) clock: Option<TokioClock>,
}

impl fmt::Debug for RedisOptions {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        (f.debug_struct("RedisOptions"))
            .field("scope", &self.scope)
            .field("prefix", &self.prefix)
            .field("timeout", &self.timeout)
            .field("on_failure", &self.on_failure)
            .finish_non_exhaustive()
    }
}

impl Default for RedisOptions {
    fn default() -> Self {
        Self::new()
    }
}

impl RedisOptions {
    /// No scope, the prefix `tickgate`, a timeout of a second, and an error if Redis fails.
    pub fn new() -> Self {
        let (prefix, timeout) = ("tickgate".into(), Duration::from_secs(1));
        Self { scope: None, prefix, timeout, on_failure: OnFailure::Raise, on_error: None, clock: None }
    }

    /// Names the limit, in 1 to 200 bytes. Limiters of one scope share usage, whatever their policies.
    ///
    /// **Give each limit one.** With none, all limiters with an equal policy share their keys, and another
    /// policy starts with fresh counts.
    pub fn scope(self, scope: impl Into<String>) -> Self {
        Self { scope: Some(scope.into()), ..self }
    }

    /// Starts every key's name, to keep applications apart in one store.
    pub fn prefix(self, prefix: impl Into<String>) -> Self {
        Self { prefix: prefix.into(), ..self }
    }

    /// The longest that a call waits for a silent store: above 0, and at most a day, which `Duration::MAX`
    /// means.
    pub fn timeout(self, timeout: Duration) -> Self {
        Self { timeout: if timeout == Duration::MAX { MAX_TIMEOUT } else { timeout }, ..self }
    }

    /// What a call does if Redis is down or slow.
    pub fn on_failure(self, on_failure: OnFailure) -> Self {
        Self { on_failure, ..self }
    }

    /// Hears of each call that Redis fails, whatever `on_failure` says. It must be quick, as other replies
    /// wait.
    pub fn on_error(self, on_error: impl Fn(&StoreError) + Send + Sync + 'static) -> Self {
        Self { on_error: Some(Arc::new(on_error)), ..self }
    }

    /// Takes timestamps from `clock` and not from Redis, for tests and replays. Such keys are apart from the
    /// rest.
    pub fn clock(self, clock: impl Fn() -> Timestamp + Send + Sync + 'static) -> Self {
        Self { clock: Some(TokioClock::supplied(clock)), ..self }
    }

    pub(super) fn settings(&self) -> Result<Settings, Error> {
        if self.timeout.is_zero() || self.timeout > MAX_TIMEOUT {
            return Err(Error::Mistake(format!(
                "timeout must be above 0 and at most a day; got {:?}",
                self.timeout
            )));
        }
        let scope = self.scope.as_ref().map(|scope| Scope::new(scope.as_bytes())).transpose();
        Ok(Settings {
            store: Store::Redis,
            prefix: self.prefix.clone(),
            scope: scope.map_err(|error| Error::Mistake(error.message().into()))?,
            timeout: saturating_nanos(self.timeout),
            on_failure: match self.on_failure {
                OnFailure::Raise => store::OnFailure::Raise,
                OnFailure::Allow => store::OnFailure::Allow,
                OnFailure::Deny => store::OnFailure::Deny,
                OnFailure::Local | OnFailure::Limiter(_) => store::OnFailure::Local,
            },
            max_flights: MAX_FLIGHTS,
            max_commands: 1,
            max_keys: MAX_KEYS,
        })
    }
}
