//! A policy as text that parses back to itself, whatever the default algorithm.

use core::fmt;

use super::Policy;
use crate::rule::{Algorithm, Rule};
use crate::time::NANOS_PER_SECOND as SECOND;
use crate::unit::Unit;

/// The units in which a period is printed. The longest comes first, so that the number is the smallest.
const TIMES: [(&str, u64); 6] = [
    ("day", 86_400 * SECOND),
    ("h", 3_600 * SECOND),
    ("min", 60 * SECOND),
    ("s", SECOND),
    ("ms", 1_000_000),
    ("us", 1_000),
];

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
        let (time, length) =
            TIMES.into_iter().find(|(_, length)| rate.period % length == 0).unwrap_or(("ns", 1));
        match rate.period / length {
            1 => write!(f, "/{time} {}", self.algorithm())?,
            number => write!(f, "/{number}{time} {}", self.algorithm())?,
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
