//! One limit of a layer, and its options.

use std::borrow::Cow;
use std::fmt;
use std::time::Duration;

use http::{request, response};
use tickgate::bindings::Amounts;
use tickgate::{Cost, Decision, Policy};

use super::rate::{Plans, Rate};
use crate::{ConcurrencyLimiter, Error, Limiter};

/// Not every server tells of a client that has hung up. After this long, most have.
const QUEUE_TIMEOUT: Duration = Duration::from_secs(10);

type Of<R> = Option<Box<dyn Fn(&request::Parts) -> R + Send + Sync>>;
type TextOf = Option<Box<dyn Fn(&request::Parts) -> Option<Cow<'_, str>> + Send + Sync>>;
type Settle = Box<dyn Fn(&request::Parts, &response::Parts) -> Option<RequestCost> + Send + Sync>;
type OnDecision = Box<dyn Fn(&request::Parts, &LimitDecision<'_>) + Send + Sync>;

/// What a request costs: a number or, if the policy counts several units, an array such as `[("tokens",
/// 500)]`.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct RequestCost(Spelling);

#[derive(Clone, Debug, PartialEq, Eq)]
enum Spelling {
    Amount(u64),
    Named(Vec<(&'static str, u64)>),
}

impl From<u64> for RequestCost {
    fn from(amount: u64) -> Self {
        Self(Spelling::Amount(amount))
    }
}

impl<const N: usize> From<[(&'static str, u64); N]> for RequestCost {
    fn from(named: [(&'static str, u64); N]) -> Self {
        Self(Spelling::Named(named.into()))
    }
}

impl RequestCost {
    #[inline]
    pub(super) fn as_cost(&self) -> Cost<'_> {
        match &self.0 {
            Spelling::Amount(amount) => Cost::Amount(*amount),
            Spelling::Named(named) => Cost::Named(named),
        }
    }
}

/// What one limit said of a request.
#[derive(Clone, Copy, Debug)]
#[non_exhaustive]
pub struct LimitDecision<'a> {
    /// The limit's name.
    pub name: &'a str,
    /// Who was limited.
    pub key: &'a str,
    /// For a limit on work in flight it has no rules, and its reason is `Full` for 503 and `Limit` for 429.
    pub decision: &'a Decision,
    /// Whether a denial is only one that would have been.
    pub dry_run: bool,
}

pub(super) enum Kind {
    Rate(Rate),
    Slots(ConcurrencyLimiter),
    /// Kept until the layer is built, so that there is one place to fail.
    Mistyped(Error),
}

/// One of a layer's limits: a limiter, and how a request is held to it.
///
/// Its functions get the head of the request. They cannot await, so have an earlier layer put what they need,
/// such as the user, in its extensions. A panic in `key`, `cost`, `policy` or `priority` charges nothing.
#[must_use]
pub struct Limit {
    pub(super) kind: Kind,
    pub(super) name: Option<String>,
    pub(super) dry_run: bool,
    key: TextOf,
    cost: Of<RequestCost>,
    policy: TextOf,
    plans: Plans,
    pub(super) settle: Option<Settle>,
    pub(super) on_decision: Option<OnDecision>,
    priority: Of<i32>,
    queue_timeout: Option<Duration>,
}

impl fmt::Debug for Limit {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Limit")
            .field("name", &self.name)
            .field("dry_run", &self.dry_run)
            .finish_non_exhaustive()
    }
}

impl From<&str> for Limit {
    fn from(policy: &str) -> Self {
        policy.parse::<Policy>().map_or_else(|error| Self::of(Kind::Mistyped(error.into())), Self::from)
    }
}

impl From<Policy> for Limit {
    fn from(policy: Policy) -> Self {
        Limiter::new(policy).into()
    }
}

impl From<Limiter> for Limit {
    fn from(limiter: Limiter) -> Self {
        Self::of(Kind::Rate(Rate::Local(limiter)))
    }
}

#[cfg(feature = "redis")]
impl From<crate::redis::RedisLimiter> for Limit {
    fn from(limiter: crate::redis::RedisLimiter) -> Self {
        Self::of(Kind::Rate(Rate::Redis(limiter)))
    }
}

impl From<ConcurrencyLimiter> for Limit {
    fn from(limiter: ConcurrencyLimiter) -> Self {
        Self::of(Kind::Slots(limiter))
    }
}

impl Limit {
    /// A limit on a [`Limiter`], a `RedisLimiter` or a [`ConcurrencyLimiter`], or on a new limiter of a
    /// policy or its text. Mistakes show when the layer is built.
    pub fn new(limiter: impl Into<Self>) -> Self {
        limiter.into()
    }

    fn of(kind: Kind) -> Self {
        Self {
            kind,
            name: None,
            dry_run: false,
            key: None,
            cost: None,
            policy: None,
            plans: Plans::default(),
            settle: None,
            on_decision: None,
            priority: None,
            queue_timeout: None,
        }
    }

    /// What the headers call it, in printable ASCII. Without one it is `default`, or `default1` and so on.
    pub fn name(self, name: impl Into<String>) -> Self {
        Self { name: Some(name.into()), ..self }
    }

    /// Who is limited. The default, and `None`, mean the client's address. `|_| Some("".into())` is one limit
    /// for the whole service.
    ///
    /// A key from a header is the client's own word. Authenticate it first, or keep a limit on the address
    /// too.
    pub fn key(self, key: impl Fn(&request::Parts) -> Option<Cow<'_, str>> + Send + Sync + 'static) -> Self {
        Self { key: Some(Box::new(key)), ..self }
    }

    /// What a request is charged before its handler runs. The default is 1. For a rate.
    pub fn cost<C: Into<RequestCost>>(
        self,
        cost: impl Fn(&request::Parts) -> C + Send + Sync + 'static,
    ) -> Self {
        Self { cost: Some(Box::new(move |request| cost(request).into())), ..self }
    }

    /// Gives the text of the request's policy, or `None` for the limiter's own. What the key has used comes
    /// with it. For a rate, which in Redis needs a scope.
    pub fn policy(
        self,
        policy: impl Fn(&request::Parts) -> Option<Cow<'_, str>> + Send + Sync + 'static,
    ) -> Self {
        Self { policy: Some(Box::new(policy)), ..self }
    }

    /// Decides, charges and reports, but denies nobody and sends no headers.
    pub fn dry_run(self, dry_run: bool) -> Self {
        Self { dry_run, ..self }
    }

    /// Gives the real cost from the heads of the request and its response, or `None` for the booked one. For
    /// a rate.
    ///
    /// The cost is booked first, so parallel tries cannot slip through. It stays if the handler panics, fails
    /// with no response or is cancelled. `|_, response| Some(u64::from(response.status == 401))` counts only
    /// failed logins.
    pub fn settle<C: Into<RequestCost>>(
        self,
        settle: impl Fn(&request::Parts, &response::Parts) -> Option<C> + Send + Sync + 'static,
    ) -> Self {
        Self {
            settle: Some(Box::new(move |request, response| settle(request, response).map(C::into))),
            ..self
        }
    }

    /// Hears what this limit said, before the handler runs. A panic in it is logged, and changes no verdict.
    pub fn on_decision(
        self,
        hear: impl Fn(&request::Parts, &LimitDecision<'_>) + Send + Sync + 'static,
    ) -> Self {
        Self { on_decision: Some(Box::new(hear)), ..self }
    }

    /// For a [`ConcurrencyLimiter`], which sheds the lower first. The default is 0.
    pub fn priority(self, priority: impl Fn(&request::Parts) -> i32 + Send + Sync + 'static) -> Self {
        Self { priority: Some(Box::new(priority)), ..self }
    }

    /// The longest wait in a [`ConcurrencyLimiter`]'s queue. The default is 10 seconds.
    pub fn queue_timeout(self, timeout: Duration) -> Self {
        Self { queue_timeout: Some(timeout), ..self }
    }

    /// Finds at start-up what the first request would.
    pub(super) fn check(&self) -> Result<(), Error> {
        let misplaced =
            |options: &[(&str, bool)], use_: &str| match options.iter().find(|(_, is_set)| *is_set) {
                Some((name, _)) => Err(Error::Mistake(format!("{name} is for {use_}"))),
                None => Ok(()),
            };
        match &self.kind {
            Kind::Mistyped(error) => Err(error.clone()),
            Kind::Slots(_) => misplaced(
                &[
                    ("cost", self.cost.is_some()),
                    ("policy", self.policy.is_some()),
                    ("settle", self.settle.is_some()),
                ],
                "a rate, not a limit on work in flight",
            ),
            Kind::Rate(rate) => {
                if self.cost.is_none() {
                    Amounts::to_admit(rate.plan(), Cost::Amount(1))?;
                }
                if self.policy.is_some() {
                    rate.with_policy(Policy::clone(rate.plan()))?;
                }
                misplaced(
                    &[("priority", self.priority.is_some()), ("queue_timeout", self.queue_timeout.is_some())],
                    "a ConcurrencyLimiter, not a rate",
                )
            }
        }
    }

    pub(super) fn key_of<'r>(&self, request: &'r request::Parts) -> Option<Cow<'r, str>> {
        self.key.as_ref().and_then(|key| key(request))
    }

    pub(super) fn cost_of(&self, request: &request::Parts) -> RequestCost {
        self.cost.as_ref().map_or(1.into(), |cost| cost(request))
    }

    /// The handle of `own` that has the request's policy.
    pub(super) fn rate_of(&self, own: &Rate, request: &request::Parts) -> Result<Rate, Error> {
        match self.policy.as_ref().and_then(|policy| policy(request)) {
            Some(text) => self.plans.get(own, &text),
            None => Ok(own.clone()),
        }
    }

    pub(super) fn priority_of(&self, request: &request::Parts) -> i32 {
        self.priority.as_ref().map_or(0, |priority| priority(request))
    }

    pub(super) fn patience(&self) -> Duration {
        if self.dry_run { Duration::ZERO } else { self.queue_timeout.unwrap_or(QUEUE_TIMEOUT) }
    }

    pub(super) fn has_key_or_cost(&self) -> bool {
        self.key.is_some() || self.cost.is_some()
    }

    /// Its limiter, if one `check` of it is all that a request needs.
    pub(super) fn as_plain(&self) -> Option<&Limiter> {
        let is_plain =
            !self.dry_run && self.policy.is_none() && self.settle.is_none() && self.on_decision.is_none();
        match &self.kind {
            Kind::Rate(Rate::Local(limiter)) if is_plain => Some(limiter),
            _ => None,
        }
    }
}
