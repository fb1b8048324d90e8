//! How much of a limit is in use.

use crate::bounds::MAX_RULES;
use crate::rate::Rate;
use crate::time::NANOS_PER_SECOND;

/// One rule's state for one key.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct RuleStatus {
    /// The rule's limit and period.
    pub rate: Rate,
    /// What still counts, rounded up. For a bucket, what has yet to refill or drain.
    pub used: u64,
    /// The largest cost that the rule would admit. 0 while the key is closed.
    pub remaining: u64,
    /// Nanoseconds until the key is open and this rule counts nothing.
    pub reset_after_ns: u64,
}

impl RuleStatus {
    pub(crate) const BLANK: Self =
        Self { rate: Rate::per_second(0), used: 0, remaining: 0, reset_after_ns: 0 };

    /// `used` over the period, per second.
    ///
    /// For a window or a log this is the traffic of the last period. A bucket remembers only what
    /// has yet to refill, so steady traffic below its limit reads lower than it is.
    pub fn observed_per_second(&self) -> f64 {
        self.used as f64 * NANOS_PER_SECOND as f64 / self.rate.period as f64
    }
}

/// A key's state under each rule of a policy.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Status {
    /// Nanoseconds until a block or the last booking ends. 0 if the key is open.
    pub closed_for_ns: u64,
    pub(crate) rule_count: usize,
    pub(crate) rules: [RuleStatus; MAX_RULES],
}

impl Status {
    /// Each rule's state, in the policy's order.
    pub fn rules(&self) -> &[RuleStatus] {
        self.rules.get(..self.rule_count).unwrap_or(&[])
    }
}
