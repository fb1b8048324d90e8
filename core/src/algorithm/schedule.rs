//! When a fixed window opens, and when it ends by itself.

use super::calendar::Calendar;
use crate::wide::div_rem;

#[derive(Clone, Copy)]
pub(crate) enum Schedule {
    /// A window opens at the first charge, and lasts this long.
    FromFirstCharge(u64),
    /// Windows open on multiples of this period.
    Aligned(u64),
    Calendar(Calendar),
}

/// A schedule in one word, so that a rule with a lockout is no larger than any other.
///
/// A period is below 2^62, which leaves the top two bits to tell the three kinds apart.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) struct Packed(u64);

const ALIGNED: u64 = 1 << 62;
const CALENDAR: u64 = 1 << 63;

impl Packed {
    #[inline]
    pub const fn unpack(self) -> Schedule {
        let Self(word) = self;
        if word & CALENDAR != 0 {
            let (days, offset, starts) = (word as u16, (word >> 16) as i16, (word >> 32) as u8);
            Schedule::Calendar(Calendar { days, offset, starts })
        } else if word & ALIGNED != 0 {
            Schedule::Aligned(word ^ ALIGNED)
        } else {
            Schedule::FromFirstCharge(word)
        }
    }
}

impl Schedule {
    #[inline]
    pub(super) const fn pack(self) -> Packed {
        Packed(match self {
            Self::FromFirstCharge(period) => period,
            Self::Aligned(period) => ALIGNED | period,
            Self::Calendar(Calendar { days, offset, starts }) => {
                CALENDAR | (starts as u64) << 32 | (offset as u16 as u64) << 16 | days as u64
            }
        })
    }

    #[inline]
    pub fn nominal_period(self) -> u64 {
        match self {
            Self::FromFirstCharge(period) | Self::Aligned(period) => period,
            Self::Calendar(calendar) => calendar.nominal_period(),
        }
    }

    pub fn longest_period(self) -> u64 {
        match self {
            Self::FromFirstCharge(period) | Self::Aligned(period) => period,
            Self::Calendar(calendar) => calendar.longest_period(),
        }
    }

    /// The end of a window opened by a charge at `time`.
    pub fn end_from(self, time: u64) -> u64 {
        match self {
            Self::FromFirstCharge(period) => time.saturating_add(period),
            Self::Aligned(period) => (time - div_rem(time, period).1).saturating_add(period),
            Self::Calendar(calendar) => {
                let [_, end] = calendar.period_at(time);
                end
            }
        }
    }

    /// The start of the window that ends at `end`.
    pub fn start_for(self, end: u64) -> u64 {
        match self {
            Self::FromFirstCharge(period) | Self::Aligned(period) => end.saturating_sub(period),
            Self::Calendar(calendar) => {
                let [start, _] = calendar.period_at(end.saturating_sub(1));
                start
            }
        }
    }

    /// The first time, from `time` on, at which a window can end.
    pub fn round_up(self, time: u64) -> u64 {
        match self {
            Self::FromFirstCharge(_) => time,
            Self::Aligned(_) | Self::Calendar(_) => self.end_from(time.saturating_sub(1)),
        }
    }
}
