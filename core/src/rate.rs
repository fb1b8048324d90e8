//! How much, in how long.

use core::time::Duration;

use crate::bounds::{MAX_AMOUNT, MAX_SPAN};
use crate::error::{Error, ErrorKind};
use crate::time::{NANOS_PER_DAY, NANOS_PER_SECOND, saturating_nanos};

/// A limit for each period. The two are kept apart, so no rate is ever rounded.
///
/// The algorithm that takes a rate checks its bounds.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Rate {
    pub(crate) limit: u64,
    pub(crate) period: u64,
}

impl Rate {
    /// `limit` in each `period`.
    pub const fn new(limit: u64, period: Duration) -> Self {
        Self::per_nanos(limit, saturating_nanos(period))
    }

    /// `limit` in each `period_ns` nanoseconds.
    pub const fn per_nanos(limit: u64, period_ns: u64) -> Self {
        Self { limit, period: period_ns }
    }

    /// `limit` a second.
    pub const fn per_second(limit: u64) -> Self {
        Self::per_nanos(limit, NANOS_PER_SECOND)
    }

    /// `limit` a minute.
    pub const fn per_minute(limit: u64) -> Self {
        Self::per_nanos(limit, 60 * NANOS_PER_SECOND)
    }

    /// `limit` an hour.
    pub const fn per_hour(limit: u64) -> Self {
        Self::per_nanos(limit, 3_600 * NANOS_PER_SECOND)
    }

    /// `limit` a day.
    pub const fn per_day(limit: u64) -> Self {
        Self::per_nanos(limit, NANOS_PER_DAY)
    }

    /// `limit` a week.
    pub const fn per_week(limit: u64) -> Self {
        Self::per_nanos(limit, 7 * NANOS_PER_DAY)
    }

    /// `limit` in 30 days, or in each month of a [calendar](crate::ExtendedWindow::calendar).
    pub const fn per_month(limit: u64) -> Self {
        Self::per_nanos(limit, 30 * NANOS_PER_DAY)
    }

    /// `limit` in 365 days, or in each year of a [calendar](crate::ExtendedWindow::calendar).
    pub const fn per_year(limit: u64) -> Self {
        Self::per_nanos(limit, 365 * NANOS_PER_DAY)
    }

    /// The amount in each period.
    pub const fn limit(self) -> u64 {
        self.limit
    }

    /// The period.
    pub const fn period(self) -> Duration {
        Duration::from_nanos(self.period)
    }

    /// The period in nanoseconds.
    pub const fn period_ns(self) -> u64 {
        self.period
    }

    #[inline]
    pub(crate) const fn check(self) -> Result<(), Error> {
        if self.limit > MAX_AMOUNT {
            return Err(Error::number(ErrorKind::Limit, self.limit));
        }
        if self.period == 0 || self.period > MAX_SPAN {
            return Err(Error::nanos(ErrorKind::Period, self.period));
        }
        Ok(())
    }
}
