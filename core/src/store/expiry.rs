//! How long a store must keep a key.
//!
//! Redis cannot tell when a key is idle, so each call brings a bound. They keep one invariant: a
//! key outlives its state, and outlives the end of a block or booking by a whole horizon. The
//! second half covers a `charge`, which counts from that end.

use alloc::string::String;

use super::SharedPolicy;
use super::once::{Lanes, MEMORY};
use crate::operation::{Call, Operation};

pub const NANOS_PER_MILLI: u64 = 1_000_000;

/// Covers rounding, and Redis reading its clock apart for expiry and for `TIME`.
pub const MARGIN_MS: u64 = 1_000;

/// Supplied timestamps say nothing of real time, so their keys stay a day longer.
const SUPPLIED_MARGIN_MS: u64 = 86_400_000;

fn with_margin(nanos: u64, supplied: bool) -> u64 {
    nanos / NANOS_PER_MILLI + if supplied { SUPPLIED_MARGIN_MS } else { MARGIN_MS }
}

/// What a store that folds at once keeps of a key.
#[derive(Debug, PartialEq, Eq)]
pub struct Record {
    /// A log with a state and no lines.
    pub log: String,
    /// The Unix time from which it may be deleted.
    pub expires_at_ms: u64,
}

/// After some calls, a key must live at least `keep_ms`, and then `extra_ms` longer.
#[derive(Clone, Copy, Default)]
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
            Operation::Refund | Operation::Reset => MEMORY * 1_000,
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

/// How long to keep a key that is idle in `idle_in` and open in `closed_for`, from a line with this `stamp`.
/// Those and its policy's `horizon` are in nanoseconds.
pub fn kept_ms(
    idle_in: u64,
    (closed_for, horizon): (u64, u64),
    lanes: &Lanes,
    stamp: u64,
    supplied: bool,
) -> u64 {
    let needed = idle_in.max(if closed_for > 0 { closed_for.saturating_add(horizon) } else { 0 });
    let remembered =
        lanes.remembered(stamp).map(|receipt| (receipt.time + MEMORY - stamp) / 1_000 + MARGIN_MS);
    remembered.fold(with_margin(needed, supplied), u64::max)
}
