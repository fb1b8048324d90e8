//! How long charges count, for a store that must know how long to keep a key.

use super::{Placed, Policy};

impl Policy {
    /// The longest that an admitted call counts, in nanoseconds.
    pub(crate) fn horizon(&self) -> u64 {
        self.longest(Placed::horizon)
    }

    /// The nanoseconds that a `charge` of `amounts` can add beyond the horizon. It saturates.
    pub(crate) fn debt(&self, amounts: &[u64]) -> u64 {
        self.longest(|rule| rule.debt(rule.cost(amounts)))
    }

    /// A rule with a limit of 0 keeps no state, so it is left out.
    fn longest<'p>(&'p self, span: impl Fn(Placed<'p>) -> u64) -> u64 {
        self.placed().filter(|rule| rule.rate().limit > 0).map(span).fold(0, u64::max)
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::bounds::MAX_AMOUNT;
    use crate::time::NANOS_PER_DAY;

    #[test]
    fn each_algorithm_gives_its_horizon_and_debt() {
        for (text, horizon, debt_of_five) in [
            ("3/100ns", 100, 167),
            ("3/100ns burst=7", 234, 167),
            ("3/100ns leaky_bucket", 100, 167),
            ("3/100ns fixed_window", 100, 0),
            ("3/100ns sliding_window slices=3", 100, 0),
            ("3/100ns sliding_window slices=3 strict", 134, 0),
            ("3/100ns sliding_log", 100, 0),
            ("3/100ns sliding_counter", 200, 0),
            ("3/100ns fixed_window lockout=70ns", 100, 0),
            ("3/100ns fixed_window aligned lockout=700ns", 700, 0),
            ("3/week fixed_window calendar", 7 * NANOS_PER_DAY, 0),
            ("3/month fixed_window calendar starts=31", 31 * NANOS_PER_DAY, 0),
            ("3/year fixed_window calendar lockout=1day", 366 * NANOS_PER_DAY, 0),
            ("0/day", 0, 0),
            ("0/day; 1/10ns; 3/100ns fixed_window", 100, 50),
        ] {
            let policy: Policy = text.parse().unwrap();
            assert_eq!((policy.horizon(), policy.debt(&[5])), (horizon, debt_of_five), "{text}");
        }
    }

    #[test]
    fn a_debt_follows_its_unit_and_saturates() {
        let policy: Policy = "1/10ns; 1 tokens/day".parse().unwrap();
        assert_eq!(policy.debt(&[3, 0]), 30);
        assert_eq!(policy.debt(&[0, MAX_AMOUNT]), u64::MAX);
    }
}
