//! A policy that limiters, handles and keys can share.

use core::borrow::Borrow;
use core::ops::Deref;

use siphasher::sip128::{Hasher128, SipHasher24};

use crate::algorithm::{Shape, Steps, TokenBucket};
use crate::bounds::MAX_AMOUNT;
use crate::decision::{Decision, RuleDecision};
use crate::invariant::in_bounds;
use crate::policy::{Cost, Fit, Policy, closed_until};
use crate::snapshot::put_policy;
use crate::table::size_class;
use crate::time::Moment;

// `Rc` would keep a limiter from being sent to another thread.
#[cfg(target_has_atomic = "ptr")]
type Held = alloc::sync::Arc<Policy>;
#[cfg(not(target_has_atomic = "ptr"))]
type Held = alloc::boxed::Box<Policy>;

/// A policy, with the one word by which a key names it. A clone is cheap.
#[derive(Clone, Debug)]
pub struct Plan {
    policy: Held,
    /// A digest, so that equal policies agree on it with no registry or lock between them. It is even and
    /// above 0, which leaves a table a flag and an end mark.
    pub(crate) tag: u64,
    // The rest are copies of what the commonest call needs. With thousands of plans, following the pointer
    // is a cache miss that takes longer than the decision.
    state_words: usize,
    pub(crate) class: u8,
    lone_bucket: Option<TokenBucket>,
}

impl Plan {
    /// Its tag is the same for equal policies.
    pub fn new(policy: Policy) -> Self {
        let mut hasher = SipHasher24::new();
        put_policy(&mut |bytes| core::hash::Hasher::write(&mut hasher, bytes), &policy);
        let lone_bucket = match policy.rules().next().map(|rule| rule.shape) {
            Some(Shape::TokenBucket(bucket)) if policy.rules().len() == 1 => Some(bucket),
            _ => None,
        };
        let tag = hasher.finish128().h1 & !1 | 2;
        let state_words = policy.state_words();
        Self { tag, state_words, class: size_class(state_words), lone_bucket, policy: policy.into() }
    }

    /// See [`Policy::state_words`].
    #[inline]
    pub fn state_words(&self) -> usize {
        self.state_words
    }

    #[inline(always)]
    pub(crate) fn lone_amount(&self, cost: Cost<'_>) -> Option<u64> {
        match cost {
            Cost::Amount(amount @ ..=MAX_AMOUNT) if self.lone_bucket.is_some() => Some(amount),
            _ => self.policy.lone_amount(cost),
        }
    }

    #[inline(always)]
    pub(crate) fn allow_lone(&self, state: &mut [u64], time: u64, amount: u64) -> bool {
        match (&self.lone_bucket, state) {
            (Some(bucket), [closed_until, words @ ..]) => {
                *closed_until <= time && bucket.take(words, time, amount)
            }
            (_, state) => self.policy.allow_lone(state, time, amount),
        }
    }

    /// `Policy::book`, and then `Policy::report`.
    #[inline(always)]
    pub(crate) fn reserve(
        &self,
        state: &mut [u64],
        moment: Moment,
        amounts: &[u64],
        max_wait: u64,
    ) -> Decision {
        if let (Some(_), &[amount, ..]) = (&self.lone_bucket, amounts) {
            return self.reserve_lone(state, moment, amount, max_wait).widen();
        }
        let fit = self.policy.book(state, moment.time, amounts, max_wait);
        self.policy.report(state, moment, fit)
    }

    /// `reserve` under one rule.
    #[inline(always)]
    pub(crate) fn reserve_lone(
        &self,
        state: &mut [u64],
        moment: Moment,
        amount: u64,
        max_wait: u64,
    ) -> Decision<1> {
        let (fit, (left, idle_at)) = match (&self.lone_bucket, &mut *state) {
            (Some(bucket), [closed_until, words @ ..]) => {
                let at = bucket.earliest(words, moment.time.max(*closed_until), amount);
                let fit = Fit::new(moment.time, at, max_wait, None);
                if fit.allowed {
                    bucket.charge(words, at, amount);
                    *closed_until = at;
                }
                (fit, (bucket.remaining_with_hint(words, moment.time), bucket.idle_from(words, moment.time)))
            }
            _ => {
                let fit = self.policy.book(state, moment.time, &[amount], max_wait);
                (fit, in_bounds(self.policy.placed().next().map(|rule| rule.figures(state, moment.time))))
            }
        };
        let figures = RuleDecision::of_key(moment, closed_until(state), left, idle_at);
        fit.decision(moment, closed_until(state), [figures].into_iter())
    }
}

impl PartialEq for Plan {
    #[inline]
    fn eq(&self, other: &Self) -> bool {
        self.tag == other.tag
    }
}

impl Deref for Plan {
    type Target = Policy;

    #[inline]
    fn deref(&self) -> &Policy {
        &self.policy
    }
}

impl Borrow<Policy> for Plan {
    #[inline]
    fn borrow(&self) -> &Policy {
        self
    }
}
