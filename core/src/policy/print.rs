//! A policy as text that parses back to itself, whatever the default algorithm.

use core::fmt;

use super::Policy;
use crate::rule::{Algorithm, Rule};
use crate::time::{NANOS_PER_DAY as DAY, NANOS_PER_SECOND as SECOND};
use crate::unit::Unit;

/// The units in which a period is printed. The longest comes first, so that the number is the smallest.
const TIMES: [(&str, u64); 6] = [
    ("day", DAY),
    ("h", 3_600 * SECOND),
    ("min", 60 * SECOND),
    ("s", SECOND),
    ("ms", 1_000_000),
    ("us", 1_000),
];

/// Only a calendar is printed in these. For any other rule they are just so many days.
const CALENDAR_TIMES: [(&str, u64); 3] = [("week", 7 * DAY), ("month", 30 * DAY), ("year", 365 * DAY)];

/// `nanos` as a whole number of the longest unit that allows it.
fn in_units(nanos: u64) -> (u64, &'static str) {
    let (time, length) =
        TIMES.into_iter().find(|(_, length)| nanos.is_multiple_of(*length)).unwrap_or(("ns", 1));
    (nanos / length, time)
}

impl fmt::Display for Algorithm {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(self.as_str())
    }
}

impl fmt::Display for Rule<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let (rate, options) = (self.rate(), self.options());
        write!(f, "{}", rate.limit)?;
        if self.unit != Unit::REQUESTS {
            write!(f, " {}", self.unit())?;
        }
        let named = CALENDAR_TIMES.into_iter().find(|&(_, length)| options.calendar && length == rate.period);
        match named.map_or(in_units(rate.period), |(time, _)| (1, time)) {
            (1, time) => write!(f, "/{time} {}", self.algorithm())?,
            (number, time) => write!(f, "/{number}{time} {}", self.algorithm())?,
        }
        if let Some(burst) = options.burst {
            write!(f, " burst={burst}")?;
        }
        if let Some(slices) = options.slices {
            write!(f, " slices={slices}")?;
        }
        if options.aligned {
            f.write_str(" aligned")?;
        }
        if options.calendar {
            f.write_str(" calendar")?;
        }
        if let Some(offset) = options.offset {
            let (sign, minutes) = (if offset < 0 { "-" } else { "+" }, u64::from(offset.unsigned_abs()));
            write!(f, " offset={sign}{:02}:{:02}", minutes / 60, minutes % 60)?;
        }
        if let Some(day) = options.starts {
            write!(f, " starts={day}")?;
        }
        if let Some((number, time)) = options.lockout.map(in_units) {
            write!(f, " lockout={number}{time}")?;
        }
        if options.strict {
            f.write_str(" strict")?;
        }
        for (index, cap) in options.caps.iter().enumerate() {
            write!(f, "{}{cap}", if index == 0 { " caps=" } else { ":" })?;
        }
        Ok(())
    }
}

impl fmt::Display for Policy {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        for (index, rule) in self.rules().enumerate() {
            write!(f, "{}{rule}", if index == 0 { "" } else { "; " })?;
        }
        Ok(())
    }
}

impl fmt::Debug for Policy {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "Policy(\"{self}\")")
    }
}
