//! A policy and one key.

use core::borrow::Borrow;
use core::time::Duration;

use crate::bounds::check_span;
use crate::carry::{carry_in_place, list};
use crate::decision::Decision;
use crate::error::{Error, ErrorKind, const_try};
use crate::gate::check_storage;
use crate::policy::{Cost, Policy, Unnamed};
use crate::status::Status;
use crate::time::{Moment, Timestamp};

/// A [`Policy`] for one caller, with its state in storage `S`.
///
/// It never goes back in time: a call with an earlier timestamp than one before it is decided at
/// the later one. `P` may be a reference, to leave the policy in flash or to share it.
///
/// ```
/// use tickgate::{Limiter, Timestamp};
///
/// let mut llm = Limiter::<[u64; 5]>::fixed("500/minute; 30k tokens/minute".parse()?)?;
/// let now = Timestamp::ZERO;
/// let decision = llm.check(&[("tokens", 4000)], now)?;
/// if let Some(charged_at) = decision.at {
///     llm.refund(&[("tokens", 2500)], charged_at, now)?; // the call used only 1,500
/// }
/// assert_eq!(llm.status(now).rules()[1].remaining, 28_500);
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
#[derive(Clone, Debug)]
#[repr(C)] // What calls write comes first, beside a lock if there is one.
pub struct Limiter<S, P = Policy> {
    pub(crate) time: u64,
    pub(crate) storage: S,
    pub(crate) policy: P,
}

impl<const WORDS: usize> Limiter<[u64; WORDS]> {
    /// A limiter that holds its state inline. Fails if `WORDS` is below [`Policy::state_words`].
    pub const fn fixed(policy: Policy) -> Result<Self, Error> {
        const_try!(check_storage(WORDS, policy.state_words()));
        Ok(Self { time: 0, storage: [0; WORDS], policy })
    }
}

#[cfg(feature = "alloc")]
impl<P: Borrow<Policy>> Limiter<alloc::vec::Vec<u64>, P> {
    /// A limiter that holds its state on the heap.
    pub fn new(policy: P) -> Self {
        Self { time: 0, storage: alloc::vec![0; policy.borrow().state_words()], policy }
    }
}

impl<S: AsRef<[u64]> + AsMut<[u64]>, P: Borrow<Policy>> Limiter<S, P> {
    /// A limiter that keeps its state in `storage`, of at least [`Policy::state_words`].
    pub fn with_storage(policy: P, mut storage: S) -> Result<Self, Error> {
        check_storage(storage.as_ref().len(), policy.borrow().state_words())?;
        storage.as_mut().fill(0);
        Ok(Self { time: 0, storage, policy })
    }

    /// The policy.
    #[inline]
    pub fn policy(&self) -> &Policy {
        self.policy.borrow()
    }

    /// Charges every rule and returns true if every rule admits `cost`. A denial charges none.
    #[inline(always)]
    pub fn allow<'c>(&mut self, cost: impl Into<Cost<'c>>, now: Timestamp) -> Result<bool, Error> {
        let cost = cost.into();
        let Some(amount) = self.policy().lone_amount(cost) else {
            return self.allow_any(cost, now);
        };
        let time = Moment::advance(&mut self.time, now).time;
        Ok(self.policy.borrow().allow_lone(self.storage.as_mut(), time, amount))
    }

    #[inline(never)]
    fn allow_any(&mut self, cost: Cost<'_>, now: Timestamp) -> Result<bool, Error> {
        let amounts = self.policy().amounts(cost, Unnamed::OneRequest)?;
        let time = Moment::advance(&mut self.time, now).time;
        Ok(self.policy.borrow().allow(self.storage.as_mut(), time, &amounts))
    }

    /// Like [`allow`](Self::allow), with what is left and how long to wait.
    #[inline]
    pub fn check<'c>(&mut self, cost: impl Into<Cost<'c>>, now: Timestamp) -> Result<Decision, Error> {
        self.reserve(cost, Duration::ZERO, now)
    }

    /// The verdict of [`check`](Self::check), with nothing charged or changed.
    pub fn peek<'c>(&self, cost: impl Into<Cost<'c>>, now: Timestamp) -> Result<Decision, Error> {
        let amounts = self.policy().amounts(cost.into(), Unnamed::OneRequest)?;
        Ok(self.policy().peek(self.storage.as_ref(), Moment::glance(self.time, now), &amounts, 0))
    }

    /// Books the first moment that admits `cost`, if it is within `max_wait`.
    ///
    /// If the decision is `allowed`, go ahead after its `delay`. Later calls queue behind the booking.
    /// `Duration::MAX` books however far ahead.
    #[inline]
    pub fn reserve<'c>(
        &mut self,
        cost: impl Into<Cost<'c>>,
        max_wait: Duration,
        now: Timestamp,
    ) -> Result<Decision, Error> {
        self.reserve_as(cost, max_wait, now)
    }

    /// `reserve`, keeping the figures of only the first `RULES`. Not a public interface: the C layer
    /// reports none, and saves their stack.
    #[doc(hidden)]
    #[inline]
    pub fn reserve_as<'c, const RULES: usize>(
        &mut self,
        cost: impl Into<Cost<'c>>,
        max_wait: Duration,
        now: Timestamp,
    ) -> Result<Decision<RULES>, Error> {
        let cost = cost.into();
        let amounts: &[u64] = match self.policy().lone_amount(cost) {
            Some(amount) => &[amount],
            None => &self.policy().amounts(cost, Unnamed::OneRequest)?,
        };
        let max_wait = check_span(max_wait, ErrorKind::MaxWait)?;
        let moment = Moment::advance(&mut self.time, now);
        let (policy, state) = (self.policy.borrow(), self.storage.as_mut());
        let fit = policy.book(state, moment.time, amounts, max_wait);
        Ok(policy.report_as(state, moment, fit))
    }

    /// Charges `cost` whatever is left, going into debt if need be.
    pub fn charge<'c>(&mut self, cost: impl Into<Cost<'c>>, now: Timestamp) -> Result<(), Error> {
        let amounts = self.policy().amounts(cost.into(), Unnamed::FREE)?;
        let time = Moment::advance(&mut self.time, now).time;
        self.policy.borrow().charge(self.storage.as_mut(), time, &amounts);
        Ok(())
    }

    /// Gives back `cost` that was charged at `charged_at`, a decision's `at`, if it still counts.
    pub fn refund<'c>(
        &mut self,
        cost: impl Into<Cost<'c>>,
        charged_at: Timestamp,
        now: Timestamp,
    ) -> Result<(), Error> {
        let amounts = self.policy().amounts(cost.into(), Unnamed::FREE)?;
        let time = Moment::advance(&mut self.time, now).time;
        self.policy.borrow().refund(self.storage.as_mut(), time, &amounts, charged_at.0);
        Ok(())
    }

    /// Denies every call for at least `duration`. Only [`reset`](Self::reset) ends it sooner.
    pub fn block(&mut self, duration: Duration, now: Timestamp) -> Result<(), Error> {
        let duration = check_span(duration, ErrorKind::BlockDuration)?;
        let time = Moment::advance(&mut self.time, now).time;
        Policy::block(self.storage.as_mut(), time + duration);
        Ok(())
    }

    /// Forgets every charge, booking and block.
    pub fn reset(&mut self, now: Timestamp) {
        Moment::advance(&mut self.time, now);
        self.storage.as_mut().fill(0);
    }

    /// What is used and what is left under each rule. Changes nothing.
    pub fn status(&self, now: Timestamp) -> Status {
        self.policy().status(self.storage.as_ref(), Moment::glance(self.time, now))
    }

    /// Writes the count of each slice of the `rule`th rule to `out`, oldest first, and returns how
    /// many: `slices`, one more if strict, or 0 if the rule is no sliding window.
    pub fn slice_counts(&self, rule: usize, now: Timestamp, out: &mut [u64]) -> Result<usize, Error> {
        self.policy().slice_counts(self.storage.as_ref(), rule, Moment::glance(self.time, now).time, out)
    }
}

/// The kinds of storage in which a limiter can change its policy.
trait Storage: AsRef<[u64]> + AsMut<[u64]> {
    fn grow(&mut self, _words: usize) {}
}

impl<const WORDS: usize> Storage for [u64; WORDS] {}
impl<S: AsRef<[u64]> + AsMut<[u64]> + ?Sized> Storage for &mut S {}
#[cfg(feature = "alloc")]
impl Storage for alloc::boxed::Box<[u64]> {}

#[cfg(feature = "alloc")]
impl Storage for alloc::vec::Vec<u64> {
    fn grow(&mut self, words: usize) {
        self.resize(words.max(self.len()), 0);
    }
}

#[expect(private_bounds, reason = "it only tells a vector, which can grow, from the rest")]
impl<S: Storage, P: Borrow<Policy>> Limiter<S, P> {
    /// Decides by `policy` from now on. What has been used comes with it, and a block or a lockout stays.
    ///
    /// The state is carried at once, and the old rules are forgotten. A debt is cut to what a bucket
    /// holds or refills in a period, so that a lower limit does not deny for ever.
    ///
    /// The storage is an array, a box, a borrow or a vector, which grows. With too little of it, this
    /// fails and changes nothing.
    ///
    /// ```
    /// use tickgate::{Limiter, Timestamp};
    ///
    /// let mut limiter = Limiter::<[u64; 3]>::fixed("20/day".parse()?)?;
    /// assert!(limiter.allow(20, Timestamp::ZERO)?);
    /// limiter.set_policy("19/day".parse()?, Timestamp::ZERO)?;
    /// assert!(!limiter.allow(1, Timestamp::ZERO)?);
    /// # Ok::<(), Box<dyn std::error::Error>>(())
    /// ```
    pub fn set_policy(&mut self, policy: P, now: Timestamp) -> Result<(), Error> {
        let (old, new) = (self.policy.borrow(), policy.borrow());
        self.storage.grow(new.state_words());
        check_storage(self.storage.as_ref().len(), new.state_words())?;
        let time = Moment::advance(&mut self.time, now).time;
        if old != new {
            carry_in_place(&list(old.rules()), &list(new.rules()), self.storage.as_mut(), time);
        }
        self.policy = policy;
        Ok(())
    }
}
