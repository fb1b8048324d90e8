//! How much a full table would lose by forgetting a key.

use super::{Placed, Policy, closed_until};
use crate::wide::{div, mul};

/// Greater is more worth keeping. The fields are compared in order.
#[derive(PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct Worth {
    closed: bool,
    /// The greatest [`weight`] under any rule.
    weight: u64,
    /// Whether its last call was denied, and a rule still has nothing left.
    limited: bool,
    idle_at: u64,
}

impl Policy {
    /// The worth at `time` of a key whose last call was `denied`, or was not.
    pub(crate) fn worth(&self, state: &[u64], time: u64, denied: bool) -> Worth {
        let (mut heaviest, mut limited) = (0, false);
        for rule in self.placed().filter(|rule| rule.rate().limit > 0) {
            let limits = denied && rule.remaining(state, time) == 0;
            heaviest = heaviest.max(weight(rule, rule.used(state, time), limits));
            limited |= limits;
        }
        Worth { closed: closed_until(state) > time, weight: heaviest, limited, idle_at: self.idle_at(state) }
    }
}

#[cfg(feature = "alloc")]
impl Worth {
    /// Counts in the `words` of a rule that the key remembers.
    pub(crate) fn remembering(self, rule: Placed<'_>, words: &[u64], time: u64) -> Self {
        let alone = rule.to_rule();
        let (used, idle_at) = (alone.steps().used(words, time), alone.steps().idle_at(words));
        Self {
            weight: self.weight.max(weight(rule, used, false)),
            idle_at: self.idle_at.max(idle_at),
            ..self
        }
    }
}

/// The rule's horizon, times the square of the share of it that `used` takes to earn.
///
/// The horizon puts a spent day above a spent second, though both are wholly used. The square puts
/// a spent minute above a hundredth of a day. A rule that `limits` the key counts as at least
/// half used, because a leaky bucket or a cap denies when little is.
fn weight(rule: Placed<'_>, used: u64, limits: bool) -> u64 {
    let (rate, horizon) = (rule.rate(), rule.horizon());
    // A whole limit is worth its lockout, however short the period.
    let period = if rule.is_extended_window() { horizon } else { rate.period };
    let earned_in = div(mul(used, period), rate.limit).max(if limits { horizon / 2 } else { 0 });
    div(mul(earned_in, earned_in), horizon)
}
