//! A rate limiter of either kind, as a request calls it.

use std::collections::HashMap;
use std::pin::Pin;
use std::sync::Mutex;

use tickgate::bindings::wait::{Ask, Local};
use tickgate::bindings::{Amounts, Plan, lock};
use tickgate::{Cost, Decision, Key, Policy};

#[cfg(feature = "redis")]
use crate::redis::{RedisLimiter, RedisPermit};
use crate::wait::Booking;
use crate::{Error, Limiter};

/// Past this many, policies are parsed again when they are next used.
const KEPT_POLICIES: usize = 1_024;

#[derive(Clone)]
pub enum Rate {
    Local(Limiter),
    #[cfg(feature = "redis")]
    Redis(RedisLimiter),
}

/// A call that has been begun, so that those on a store overlap.
#[expect(clippy::large_enum_variant, reason = "a box would cost a local call an allocation")]
pub enum Peek {
    Done(Decision),
    #[cfg_attr(not(feature = "redis"), expect(dead_code))]
    Sent(Pin<Box<dyn Future<Output = Result<Decision, Error>> + Send>>),
}

impl Peek {
    pub async fn decision(self) -> Result<Decision, Error> {
        match self {
            Self::Done(decision) => Ok(decision),
            Self::Sent(reply) => reply.await,
        }
    }
}

/// What a `check` charged, which is given back unless it is kept.
pub enum Charge {
    Local(Booking<Limiter>),
    #[cfg(feature = "redis")]
    Redis(Booking<RedisLimiter>),
}

impl Charge {
    pub fn decision(&self) -> Decision {
        match self {
            Self::Local(booking) => booking.decision,
            #[cfg(feature = "redis")]
            Self::Redis(booking) => booking.decision,
        }
    }

    pub fn keep(self) {
        _ = match self {
            Self::Local(booking) => booking.keep(),
            #[cfg(feature = "redis")]
            Self::Redis(booking) => booking.keep(),
        };
    }
}

impl Rate {
    pub fn plan(&self) -> &Plan {
        match self {
            Self::Local(limiter) => limiter.plan(),
            #[cfg(feature = "redis")]
            Self::Redis(limiter) => limiter.shared_policy().plan(),
        }
    }

    pub fn with_policy(&self, policy: Policy) -> Result<Self, Error> {
        match self {
            Self::Local(limiter) => limiter.with_policy(policy).map(Self::Local),
            #[cfg(feature = "redis")]
            Self::Redis(limiter) => limiter.with_policy(policy).map(Self::Redis),
        }
    }

    pub fn peek(&self, key: Key, cost: &Amounts) -> Result<Peek, Error> {
        Ok(match self {
            Self::Local(limiter) => Peek::Done(limiter.peek(key, cost)?),
            #[cfg(feature = "redis")]
            Self::Redis(limiter) => Peek::Sent(Box::pin(limiter.start_peek(key, cost)?)),
        })
    }

    pub async fn check(&self, key: Key, cost: Amounts) -> Result<Charge, Error> {
        Ok(match self {
            Self::Local(limiter) => {
                let ask = Ask { key, terms: limiter.plan().clone(), cost };
                Charge::Local(Booking::new(limiter.clone(), ask, limiter.check(key, &cost)?))
            }
            #[cfg(feature = "redis")]
            Self::Redis(limiter) => Charge::Redis(limiter.check_revocably(key, cost).await?),
        })
    }

    pub async fn settle(
        &self,
        key: Key,
        cost: Amounts,
        decision: Decision,
        actual: Cost<'_>,
    ) -> Result<(), Error> {
        match self {
            Self::Local(limiter) => {
                Ok(limiter.settle(&Ask { key, terms: limiter.plan().clone(), cost }, &decision, actual)?)
            }
            #[cfg(feature = "redis")]
            Self::Redis(limiter) => RedisPermit { ask: Ask { key, terms: limiter.clone(), cost }, decision }
                .settle(actual)
                .await
                .map(drop),
        }
    }
}

/// A limiter's handles, by the text of their policies.
#[derive(Default)]
pub struct Plans(Mutex<HashMap<String, Rate>>);

impl Plans {
    pub fn get(&self, own: &Rate, text: &str) -> Result<Rate, Error> {
        if let Some(known) = lock(&self.0).get(text) {
            return Ok(known.clone());
        }
        let rate = own.with_policy(text.parse()?)?;
        let mut known = lock(&self.0);
        if known.len() >= KEPT_POLICIES {
            known.clear();
        }
        known.insert(text.into(), rate.clone());
        Ok(rate)
    }
}
