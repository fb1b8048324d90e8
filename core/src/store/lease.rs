//! Work in flight across machines.
//!
//! A lease is a charge to a shared `sliding_log` whose period is the lease's length, so the slots of a
//! process that dies come back by themselves. To release one is to refund it. To renew one is to refund
//! it and then check, in one line of the log, so that nobody can take the slot in between. The other
//! order would merge two entries of a full log, and leak a slot.

use core::time::Duration;

use super::{MAX_LOG_LIMIT, SharedError};
use crate::{Policy, Rate, SlidingLog};

/// A shorter lease could end before its taker had heard of it.
const SHORTEST: Duration = Duration::from_millis(1);

/// The policy of a log that holds at most `limit` leases of this `length`.
pub fn lease_policy(limit: u64, length: Duration) -> Result<Policy, SharedError> {
    if limit > MAX_LOG_LIMIT {
        return Err(SharedError::LeaseLimit);
    }
    let log = SlidingLog::new(Rate::new(limit, length)).ok().filter(|_| length >= SHORTEST);
    log.and_then(|log| Policy::new(&[log.rule()]).ok()).ok_or(SharedError::LeaseLength)
}
