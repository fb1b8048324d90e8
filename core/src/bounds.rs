//! The bounds on every input. Within them, 128 bits hold every product.

use core::time::Duration;

use crate::error::{Error, ErrorKind};

/// The largest limit, burst, cost or cap. It is the largest integer of an HTTP structured field, so
/// that any of them fits in a header.
pub const MAX_AMOUNT: u64 = 999_999_999_999_999;

/// The most rules in a policy. Policies and decisions have room for them inline, so that neither needs
/// an allocator.
pub const MAX_RULES: usize = 8;

/// The longest period, wait or block: 100 years of 365 days, in nanoseconds. Two of them after the
/// latest timestamp still fit in 64 bits.
pub(crate) const MAX_SPAN: u64 = 100 * 365 * 86_400 * 1_000_000_000;

/// A count saturates here, so that JavaScript still reads it exactly.
pub(crate) const MAX_COUNT: u64 = 1 << 53;

#[inline]
pub(crate) const fn check_cost(cost: u64) -> Result<(), Error> {
    if cost > MAX_AMOUNT {
        return Err(Error::number(ErrorKind::Cost, cost));
    }
    Ok(())
}

/// `span` in nanoseconds, or an error of `kind` if it is too long. `Duration::MAX` is the longest that is
/// not.
#[inline]
pub(crate) const fn check_span(span: Duration, kind: ErrorKind) -> Result<u64, Error> {
    let nanos = crate::time::saturating_nanos(span);
    if nanos > MAX_SPAN {
        if matches!(span, Duration::MAX) {
            return Ok(MAX_SPAN);
        }
        return Err(Error::nanos(kind, nanos));
    }
    Ok(nanos)
}

/// `count + cost`, saturating at [`MAX_COUNT`].
#[inline]
pub(crate) fn add_count(count: u64, cost: u64) -> u64 {
    count.saturating_add(cost).min(MAX_COUNT)
}
