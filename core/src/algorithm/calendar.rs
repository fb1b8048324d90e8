//! Where days, weeks, months and years of the Gregorian calendar start, in Unix time.
//!
//! Days and months are numbered from 1 March of the year 0. So a leap day is the last of its year, and
//! no number is negative, even for a month that began before timestamp 0.

use crate::error::{Error, ErrorKind};
use crate::time::{NANOS_PER_DAY, NANOS_PER_MINUTE};
use crate::wide::div_rem;

const MINUTES_PER_DAY: u64 = 24 * 60;

/// The number of 1 January 1970.
const UNIX_EPOCH: u64 = 719_468;

/// The number of the first Monday.
const MONDAY: u64 = 5;

/// The number of the first January.
const JANUARY: u64 = 10;

/// The calendar repeats after 400 years.
const DAYS_PER_400_YEARS: u64 = 146_097;

/// No time zone is further from UTC than 14 hours.
const MAX_OFFSET: u32 = 14 * 60;

// A period is known by its nominal length in days, as in policy text.
const DAY: u16 = 1;
const WEEK: u16 = 7;
const MONTH: u16 = 30;
const YEAR: u16 = 365;

/// One kind of period, at a fixed distance from UTC.
#[derive(Clone, Copy)]
pub(crate) struct Calendar {
    /// The period's nominal length.
    pub days: u16,
    /// Minutes ahead of UTC.
    pub offset: i16,
    /// The day on which a month starts, from 1.
    pub starts: u8,
}

impl Calendar {
    /// The calendar in UTC whose nominal period is `period` nanoseconds.
    pub const fn new(period: u64) -> Result<Self, Error> {
        let (days, rest) = div_rem(period, NANOS_PER_DAY);
        if rest != 0 || days > YEAR as u64 || !matches!(days as u16, DAY | WEEK | MONTH | YEAR) {
            return Err(Error::plain(ErrorKind::CalendarPeriod));
        }
        Ok(Self { days: days as u16, offset: 0, starts: 1 })
    }

    pub const fn with_offset(self, minutes: i32) -> Result<Self, Error> {
        if minutes.unsigned_abs() > MAX_OFFSET {
            return Err(Error::plain(ErrorKind::Offset));
        }
        Ok(Self { offset: minutes as i16, ..self })
    }

    pub const fn with_start_day(self, day: u64) -> Result<Self, Error> {
        if self.days != MONTH || day == 0 || day > 31 {
            return Err(Error::number(ErrorKind::StartDay, day));
        }
        Ok(Self { starts: day as u8, ..self })
    }

    pub const fn nominal_period(self) -> u64 {
        self.days as u64 * NANOS_PER_DAY
    }

    /// A month may have 31 days, and a year 366.
    pub fn longest_period(self) -> u64 {
        self.nominal_period() + if self.days >= MONTH { NANOS_PER_DAY } else { 0 }
    }

    /// The start and the end of the period that holds `time`. A start before timestamp 0 reads as 0.
    pub fn period_at(self, time: u64) -> [u64; 2] {
        let epoch = (UNIX_EPOCH * MINUTES_PER_DAY).saturating_add_signed(self.offset.into());
        let day = quotient(epoch + quotient(time, NANOS_PER_MINUTE), MINUTES_PER_DAY);
        // The mean length gives a guess that is never too early, and at most two periods too late.
        let mut number = match self.days {
            MONTH => quotient(day * 400 * 12, DAYS_PER_400_YEARS) + 1,
            YEAR => quotient(day * 400, DAYS_PER_400_YEARS),
            days => quotient(day, days.into()),
        };
        while self.first_day(number) > day {
            number -= 1;
        }
        [number, number + 1].map(|number| {
            (self.first_day(number) * MINUTES_PER_DAY).saturating_sub(epoch).saturating_mul(NANOS_PER_MINUTE)
        })
    }

    /// The first day of the period with this `number`.
    fn first_day(self, number: u64) -> u64 {
        match self.days {
            DAY => number,
            WEEK => 7 * number + MONDAY,
            MONTH => (first_of_month(number) + u64::from(self.starts)).min(first_of_month(number + 1)) - 1,
            _ => first_of_month(12 * number + JANUARY),
        }
    }
}

fn first_of_month(month: u64) -> u64 {
    let (years, months) = div_rem(month, 12);
    let centuries = quotient(years, 100);
    let leap_days = years / 4 - centuries + centuries / 4;
    // From March on, every five months have 31, 30, 31, 30 and 31 days, which is 153.
    365 * years + leap_days + quotient(153 * months + 2, 5)
}

/// Firmware must not link the compiler's division.
#[inline]
fn quotient(dividend: u64, divisor: u64) -> u64 {
    div_rem(dividend, divisor).0
}
