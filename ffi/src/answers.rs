//! The structs in which C gets its answers. Their layouts are part of the ABI.

use tickgate::{Decision, RuleStatus, Timestamp};

use self::tickgate_reason::*;

/// Why a call was denied.
#[repr(u32)]
#[derive(Clone, Copy)]
pub enum tickgate_reason {
    /// It was allowed.
    TICKGATE_REASON_NONE = 0,
    /// A rule has too little left, for now.
    TICKGATE_REASON_LIMIT = 1,
    /// The key is blocked, or booked ahead.
    TICKGATE_REASON_CLOSED = 2,
    /// No wait would admit this cost.
    TICKGATE_REASON_NEVER = 3,
    /// The key is new, and the table has no room for it.
    TICKGATE_REASON_FULL = 4,
}

/// A verdict, and the state after the call. Waits run from the call's `now_ns`.
#[repr(C)]
pub struct tickgate_decision {
    /// Whether the call may go ahead: after `delay_ns`, if it was a booking.
    allowed: bool,
    /// The index of the rule that denies longest or, if none denies, has least left.
    rule: u8,
    /// 0.
    reserved: u16,
    /// Why it was denied.
    reason: tickgate_reason,
    /// The largest cost that would be admitted next: the least that any rule has left.
    remaining: u64,
    /// If denied, the least wait after which the same call is admitted, or TICKGATE_NEVER. Else 0.
    retry_after_ns: u64,
    /// The wait until the state is as good as new.
    reset_after_ns: u64,
    /// If a booking, the wait until its turn. Else 0.
    delay_ns: u64,
    /// If allowed, the time of the charge, which `refund` takes as `charged_at_ns`. Else 0.
    at_ns: u64,
}

impl<const RULES: usize> From<&Decision<RULES>> for tickgate_decision {
    #[inline]
    fn from(decision: &Decision<RULES>) -> Self {
        Self {
            allowed: decision.allowed,
            rule: decision.rule as u8,
            reserved: 0,
            reason: decision.reason.map_or(TICKGATE_REASON_NONE, |reason| {
                reason.pick([
                    TICKGATE_REASON_LIMIT,
                    TICKGATE_REASON_CLOSED,
                    TICKGATE_REASON_NEVER,
                    TICKGATE_REASON_FULL,
                ])
            }),
            remaining: decision.remaining,
            retry_after_ns: decision.retry_after_ns.unwrap_or(u64::MAX),
            reset_after_ns: decision.reset_after_ns,
            delay_ns: decision.delay_ns,
            at_ns: decision.at.map_or(0, Timestamp::as_nanos),
        }
    }
}

/// The state under one rule.
#[repr(C)]
pub struct tickgate_status {
    /// The rule's limit.
    limit: u64,
    /// The rule's period.
    period_ns: u64,
    /// What still counts, rounded up. For a bucket, what has yet to refill or drain.
    used: u64,
    /// The largest cost that the rule would admit. 0 during a block or a booking.
    remaining: u64,
    /// The wait until any block or booking has ended and this rule counts nothing.
    reset_after_ns: u64,
    /// The wait until a block or the last booking ends, or 0.
    closed_for_ns: u64,
}

impl tickgate_status {
    pub fn new(rule: &RuleStatus, closed_for_ns: u64) -> Self {
        Self {
            limit: rule.rate.limit(),
            period_ns: rule.rate.period_ns(),
            used: rule.used,
            remaining: rule.remaining,
            reset_after_ns: rule.reset_after_ns,
            closed_for_ns,
        }
    }
}
