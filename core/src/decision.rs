//! The answer to a call.

use core::time::Duration;

use crate::bounds::MAX_RULES;
use crate::time::{Moment, Timestamp};

/// Why a call was denied.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Reason {
    /// A rule has too little left, for now.
    Limit,
    /// The key is blocked, or booked ahead.
    Closed,
    /// No wait would admit this cost.
    Never,
    /// The key is new, and the table has no room for it.
    Full,
}

impl Reason {
    /// `"limit"`, `"closed"`, `"never"` or `"full"`.
    pub const fn as_str(self) -> &'static str {
        self.pick(["limit", "closed", "never", "full"])
    }

    /// An exhaustive match for the bindings: a new reason stops each of them from compiling.
    #[doc(hidden)]
    #[inline]
    pub const fn pick<T: Copy>(self, [limit, closed, never, full]: [T; 4]) -> T {
        match self {
            Self::Limit => limit,
            Self::Closed => closed,
            Self::Never => never,
            Self::Full => full,
        }
    }
}

/// One rule's part in a [`Decision`].
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct RuleDecision {
    /// The largest cost that the rule would admit next. 0 while the key is closed.
    pub remaining: u64,
    /// Nanoseconds until the key is open and this rule counts nothing.
    pub reset_after_ns: u64,
}

/// A verdict, and the key's state after the call. Waits run from the caller's timestamp.
///
/// A [`Gate`](crate::Gate) has one rule, so it returns the smaller `Decision<1>`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[must_use = "a denied call is not an error: test `allowed`"]
#[non_exhaustive]
pub struct Decision<const RULES: usize = MAX_RULES> {
    /// Whether the call may go ahead, after `delay_ns` if it was a booking.
    pub allowed: bool,
    /// Why not.
    pub reason: Option<Reason>,
    /// The least that any rule has left.
    pub remaining: u64,
    /// If allowed, the time of the charge, which `refund` takes as `charged_at`.
    pub at: Option<Timestamp>,
    /// If a booking, the wait until its turn. Otherwise 0, **also for a denial**: test `allowed` first.
    pub delay_ns: u64,
    /// If denied, the least wait after which the same call is admitted, or `None` for never.
    /// If allowed, 0.
    pub retry_after_ns: Option<u64>,
    /// The wait until the key is as good as new.
    pub reset_after_ns: u64,
    /// The index of the rule that denies longest or, if none denies, has least left.
    pub rule: usize,
    /// Whether a shared limiter decided without its store. No limiter of this crate sets it.
    pub degraded: bool,
    pub(crate) now: u64,
    pub(crate) rule_count: u8,
    pub(crate) rules: [RuleDecision; RULES],
    /// What each rule's algorithm needs to tell when it has more left. Only headers ask that, so a
    /// decision does not pay for the arithmetic.
    pub(crate) hints: [u32; RULES],
}

impl<const RULES: usize> Decision<RULES> {
    /// `delay_ns` as a duration. It is 0 for a denial, so to wait for a turn use `acquire` instead.
    pub const fn delay(&self) -> Duration {
        Duration::from_nanos(self.delay_ns)
    }

    /// `retry_after_ns` as a duration.
    pub fn retry_after(&self) -> Option<Duration> {
        self.retry_after_ns.map(Duration::from_nanos)
    }

    /// `reset_after_ns` as a duration.
    pub const fn reset_after(&self) -> Duration {
        Duration::from_nanos(self.reset_after_ns)
    }

    /// Each rule's figures, in the policy's order.
    pub fn rules(&self) -> &[RuleDecision] {
        self.rules.get(..usize::from(self.rule_count)).unwrap_or(&[])
    }

    /// The verdict on a call that first fits at `at`. The caller adds the rules' figures.
    #[inline]
    pub(crate) fn verdict(moment: Moment, at: u64, max_wait: u64) -> Self {
        let never = at > Timestamp::MAX.0;
        let allowed = !never && at <= moment.time + max_wait;
        let (reason, retry_after_ns) = if allowed {
            (None, Some(0))
        } else if never {
            (Some(Reason::Never), None)
        } else {
            (Some(Reason::Limit), Some(at - max_wait - moment.now))
        };
        Self {
            allowed,
            reason,
            remaining: 0,
            at: allowed.then_some(Timestamp(at)),
            delay_ns: if allowed { moment.wait_for(at) } else { 0 },
            retry_after_ns,
            reset_after_ns: 0,
            rule: 0,
            degraded: false,
            now: moment.now,
            rule_count: 0,
            rules: [RuleDecision::default(); RULES],
            hints: [0; RULES],
        }
    }

    /// Sets `hints` for the rule that is pushed next.
    #[inline]
    pub(crate) fn note_hint(&mut self, hint: u32) {
        if let Some(slot) = self.hints.get_mut(usize::from(self.rule_count)) {
            *slot = hint;
        }
    }

    /// Adds the next rule's figures.
    #[inline]
    pub(crate) fn push(&mut self, rule: RuleDecision) {
        if self.rule_count == 0 || rule.remaining < self.remaining {
            self.remaining = rule.remaining;
            self.rule = usize::from(self.rule_count);
        }
        self.reset_after_ns = self.reset_after_ns.max(rule.reset_after_ns);
        if let Some(slot) = self.rules.get_mut(usize::from(self.rule_count)) {
            *slot = rule;
        }
        self.rule_count += 1;
    }
}

impl Decision<1> {
    /// The decision of one algorithm alone, on a call that first fits at `at`.
    #[inline]
    pub(crate) fn alone(moment: Moment, at: u64, figures: RuleDecision) -> Self {
        let mut decision = Self::verdict(moment, at, 0);
        decision.push(figures);
        decision
    }

    #[inline]
    pub(crate) fn widen<const RULES: usize>(self) -> Decision<RULES> {
        let rules = core::array::from_fn(|index| self.rules.get(index).copied().unwrap_or_default());
        let hints = core::array::from_fn(|index| self.hints.get(index).copied().unwrap_or(0));
        Decision {
            allowed: self.allowed,
            reason: self.reason,
            remaining: self.remaining,
            at: self.at,
            delay_ns: self.delay_ns,
            retry_after_ns: self.retry_after_ns,
            reset_after_ns: self.reset_after_ns,
            rule: self.rule,
            degraded: self.degraded,
            now: self.now,
            rule_count: self.rule_count,
            rules,
            hints,
        }
    }
}
