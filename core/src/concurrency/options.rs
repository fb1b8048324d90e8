//! What a user may set on a limit on work in flight.

use crate::error::{Error, ErrorKind};

/// The largest limit, limit for a key, and queue.
const MAX_SLOTS: u32 = 1_000_000;

/// More than one process serves at once, so that it binds only if the estimate has gone astray.
const DEFAULT_MAX_LIMIT: u32 = 10_000;

/// How much work may be in flight, and how much may wait. Each figure is at most 1,000,000.
///
/// ```
/// use tickgate::ConcurrencyOptions;
///
/// let database = ConcurrencyOptions::fixed(10).per_key(3).queue(50);
/// let service = ConcurrencyOptions::auto().max_limit(500);
/// ```
#[derive(Clone, Copy, Debug)]
#[must_use]
pub struct ConcurrencyOptions {
    fixed: Option<u32>,
    min_limit: Option<u32>,
    max_limit: Option<u32>,
    pub(super) per_key: Option<u32>,
    pub(super) queue: u32,
}

impl ConcurrencyOptions {
    /// At most `limit` at once. A limit of 0 admits nothing.
    pub const fn fixed(limit: u32) -> Self {
        Self { fixed: Some(limit), ..Self::auto() }
    }

    /// A limit that follows the latency and throughput of the work.
    pub const fn auto() -> Self {
        Self { fixed: None, min_limit: None, max_limit: None, per_key: None, queue: 0 }
    }

    /// The least that an automatic limit falls to. The default is 1.
    pub const fn min_limit(self, limit: u32) -> Self {
        Self { min_limit: Some(limit), ..self }
    }

    /// The most that an automatic limit rises to. The default is 10,000, or `min_limit` if that is more.
    pub const fn max_limit(self, limit: u32) -> Self {
        Self { max_limit: Some(limit), ..self }
    }

    /// The most slots that one key may hold.
    pub const fn per_key(self, limit: u32) -> Self {
        Self { per_key: Some(limit), ..self }
    }

    /// The most callers that may wait for a slot. The default is 0.
    pub const fn queue(self, callers: u32) -> Self {
        Self { queue: callers, ..self }
    }

    /// The least and the most that the limit can be, once every option is known to be in bounds.
    pub(super) const fn range(self) -> Result<(u32, u32), Error> {
        let (min, max) = match (self.fixed, self.min_limit, self.max_limit) {
            (Some(limit), None, None) => (limit, limit),
            (Some(_), _, _) => return Err(Error::plain(ErrorKind::FixedRange)),
            (None, None | Some(0), Some(0)) => (0, 0),
            (None, Some(0), _) => return Err(Error::number(ErrorKind::MinLimit, 0)),
            (None, None, None) => (1, DEFAULT_MAX_LIMIT),
            (None, None, Some(max)) => (1, max),
            (None, Some(min), None) => (min, greater(min, DEFAULT_MAX_LIMIT)),
            (None, Some(min), Some(max)) => (min, max),
        };
        let per_key = if let Some(limit) = self.per_key { limit } else { 0 };
        let greatest = greater(max, greater(per_key, self.queue));
        if greatest > MAX_SLOTS {
            return Err(Error::number(ErrorKind::Slots, greatest as u64));
        }
        if min > max { Err(Error::number(ErrorKind::MinLimit, min as u64)) } else { Ok((min, max)) }
    }
}

const fn greater(a: u32, b: u32) -> u32 {
    if a > b { a } else { b }
}
