//! How long a store must keep a key.
//!
//! Redis cannot tell when a key is idle, so each call brings a bound. They keep one invariant: a
//! key outlives its state, and outlives the end of a block or booking by a whole horizon. The
//! second half covers a `charge`, which counts from that end.

use super::replay::Replay;
use super::{SharedPolicy, once};
use crate::operation::{Call, Operation};
use crate::policy::closed_until;

const NANOS_PER_MILLI: u64 = 1_000_000;

/// Covers rounding, and Redis reading its clock apart for expiry and for `TIME`.
const MARGIN_MS: u64 = 1_000;

/// Supplied timestamps say nothing of real time, so their keys stay a day longer.
const SUPPLIED_MARGIN_MS: u64 = 86_400_000;

fn with_margin(nanos: u64, supplied: bool) -> u64 {
    nanos / NANOS_PER_MILLI + if supplied { SUPPLIED_MARGIN_MS } else { MARGIN_MS }
}

/// After some calls, a key must live at least `keep_ms`, and then `extra_ms` longer.
#[derive(Default)]
pub struct Lifetime {
    /// 0 if the calls change nothing.
    pub keep_ms: u64,
    pub extra_ms: u64,
}

impl Lifetime {
    pub fn cover(&mut self, shared: &SharedPolicy, call: &Call, supplied: bool) {
        let span = match call.operation {
            Operation::Peek | Operation::Status => return,
            Operation::Reserve | Operation::Block => call.argument + shared.horizon,
            Operation::Refund | Operation::Reset => once::MEMORY * 1_000,
            Operation::Charge => {
                // A bucket's debt adds up. Past 2^64 ns it is beyond any expiry, and saturates.
                let debt_ms = shared.policy.debt(&call.cost.values).div_ceil(NANOS_PER_MILLI);
                self.extra_ms = self.extra_ms.saturating_add(debt_ms);
                shared.horizon
            }
        };
        self.keep_ms = self.keep_ms.max(with_margin(span, supplied));
    }
}

impl Replay<'_> {
    /// The Unix time in milliseconds from which the store may drop the key, if no call follows.
    pub(super) fn expires_at_ms(&self) -> u64 {
        let (state, time) = (&self.limiter.storage, self.limiter.time);
        let mut needed = self.shared.policy.idle_at(state).max(time);
        if closed_until(state) > time {
            needed = needed.max(closed_until(state).saturating_add(self.shared.horizon));
        }
        let from = if self.supplied { self.stamp / 1_000 } else { time / NANOS_PER_MILLI };
        let remembered = self.lanes.0.iter().map(|receipt| (receipt.time + once::MEMORY) / 1_000 + MARGIN_MS);
        remembered.fold(from + with_margin(needed - time, self.supplied), u64::max)
    }
}
