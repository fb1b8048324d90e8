//! Points in time.

use core::time::Duration;

use crate::error::{Error, ErrorKind};

pub(crate) const NANOS_PER_SECOND: u64 = 1_000_000_000;
pub(crate) const NANOS_PER_MINUTE: u64 = 60 * NANOS_PER_SECOND;
pub(crate) const NANOS_PER_DAY: u64 = 86_400 * NANOS_PER_SECOND;

/// The answer to "when?" if there is none. It is later than every time, so `max` and `min` need no
/// special case. Any time past [`Timestamp::MAX`] means the same.
pub(crate) const NEVER: u64 = u64::MAX;

/// Nanoseconds from an origin of your choice, at most 2^63 - 1.
///
/// Aligned windows start on multiples of their length from the origin, so Unix time puts them on
/// UTC boundaries.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Timestamp(pub(crate) u64);

impl Timestamp {
    /// The origin.
    pub const ZERO: Self = Self(0);
    /// The latest timestamp, 292 years after the origin.
    pub const MAX: Self = Self(i64::MAX as u64);

    /// The time `nanos` after the origin. Fails past [`Timestamp::MAX`].
    #[inline]
    pub const fn from_nanos(nanos: u64) -> Result<Self, Error> {
        if nanos > Self::MAX.0 {
            return Err(Error::nanos(ErrorKind::Timestamp, nanos));
        }
        Ok(Self(nanos))
    }

    /// The time `since_origin` after the origin. Fails past [`Timestamp::MAX`].
    #[inline]
    pub const fn from_duration(since_origin: Duration) -> Result<Self, Error> {
        Self::from_nanos(saturating_nanos(since_origin))
    }

    /// Nanoseconds since the origin.
    #[inline]
    pub const fn as_nanos(self) -> u64 {
        self.0
    }

    /// This time plus `span`, or [`Timestamp::MAX`].
    #[inline]
    #[must_use]
    pub const fn saturating_add(self, span: Duration) -> Self {
        Self::saturating(self.0.saturating_add(saturating_nanos(span)))
    }

    #[inline]
    pub(crate) const fn saturating(nanos: u64) -> Self {
        if nanos > Self::MAX.0 { Self::MAX } else { Self(nanos) }
    }
}

/// `span` in nanoseconds, or `u64::MAX`.
#[cfg_attr(target_os = "none", inline(never))]
#[cfg_attr(not(target_os = "none"), inline)]
pub const fn saturating_nanos(span: Duration) -> u64 {
    span.as_secs().saturating_mul(NANOS_PER_SECOND).saturating_add(span.subsec_nanos() as u64)
}

/// The two times of one call.
#[derive(Clone, Copy)]
pub(crate) struct Moment {
    /// The caller's timestamp, from which waits are measured.
    pub now: u64,
    /// The limiter's time, at which the call is decided. Never before `now`.
    pub time: u64,
}

impl Moment {
    /// A call that leaves the limiter's time as it is.
    #[inline]
    pub fn glance(latest: u64, now: Timestamp) -> Self {
        Self { now: now.0, time: latest.max(now.0) }
    }

    /// A call that moves the limiter's time forward.
    #[inline]
    pub fn advance(latest: &mut u64, now: Timestamp) -> Self {
        let moment = Self::glance(*latest, now);
        *latest = moment.time;
        moment
    }

    /// The caller's wait for `until`: 0 if the limiter's time has reached it.
    #[inline]
    pub fn wait_for(self, until: u64) -> u64 {
        if until > self.time { Timestamp::saturating(until - self.now).0 } else { 0 }
    }
}
