//! Which old rule a new one takes from.

use crate::algorithm::ledger::Ledger;
use crate::algorithm::{Shape, Steps};
use crate::bounds::MAX_RULES;
use crate::rule::{Options, Rule};

/// The rules of one policy.
type RuleList<'a> = heapless::Vec<Rule<'a>, MAX_RULES>;

pub(crate) fn list<'a>(rules: impl Iterator<Item = Rule<'a>>) -> RuleList<'a> {
    let mut list = RuleList::new();
    for rule in rules {
        let pushed = list.push(rule);
        debug_assert!(pushed.is_ok(), "a policy has no more rules than this");
    }
    list
}

/// For each new rule, the index of the old one that it is paired with.
pub(super) type Pairs = [Option<usize>; MAX_RULES];

/// Equal rules go first, so that a new order of the same rules changes nothing.
pub(super) fn pair(old: &[Rule<'_>], new: &[Rule<'_>]) -> Pairs {
    let mut pairs = [None; MAX_RULES];
    for must_equal in [true, false] {
        for (index, rule) in new.iter().enumerate() {
            let found = old.iter().enumerate().position(|(candidate, twin)| {
                rule.is_twin_of(twin) && (rule == twin || !must_equal) && !pairs.contains(&Some(candidate))
            });
            if let Some(pair @ None) = pairs.get_mut(index) {
                *pair = found;
            }
        }
    }
    pairs
}

/// The indexes of the old rules that `rule` inherits from, if it has no pair.
pub(super) fn donors(old: &[Rule<'_>], rule: &Rule<'_>) -> impl Iterator<Item = usize> {
    let period = |old: &Rule<'_>| rule.may_inherit_from(old).then(|| old.rate().period);
    let longest = old.iter().filter_map(period).max();
    let is_donor = move |&(_, old): &(_, _)| longest.is_some() && period(old) == longest;
    old.iter().enumerate().filter(is_donor).map(|(index, _)| index)
}

impl Rule<'_> {
    /// A carry is rare, so it calls every algorithm through one pointer, which takes least code.
    pub(crate) fn steps(&self) -> &dyn Steps {
        match &self.shape {
            Shape::TokenBucket(meter) => meter,
            Shape::LeakyBucket(meter) => meter,
            Shape::FixedWindow(meter) => meter,
            Shape::SlidingWindow(meter) => meter,
            Shape::SlidingLog(meter) => meter,
            Shape::SlidingCounter(meter) => meter,
            Shape::ExtendedWindow(linked) => linked.steps(),
        }
    }

    /// Only a bucket's words depend on its limit.
    pub(crate) fn is_bucket(&self) -> bool {
        matches!(self.shape, Shape::TokenBucket(_) | Shape::LeakyBucket(_))
    }

    /// Only a log's number of words depends on its limit.
    pub(super) fn is_log(&self) -> bool {
        matches!(self.shape, Shape::SlidingLog(_))
    }

    /// A rule with a limit of 0 does not.
    pub(super) fn keeps_state(&self) -> bool {
        self.rate().limit > 0
    }

    pub(super) fn is_twin_of(&self, other: &Rule<'_>) -> bool {
        self.may_inherit_from(other)
            && (self.algorithm(), self.rate().period) == (other.algorithm(), other.rate().period)
            && Options { burst: None, ..self.options() } == Options { burst: None, ..other.options() }
    }

    pub(super) fn may_inherit_from(&self, old: &Rule<'_>) -> bool {
        self.keeps_state()
            && old.keeps_state()
            && self.unit == old.unit
            && old.rate().period <= self.rate().period
    }

    /// Lays a twin's `words` out so that they can be cut or padded to this rule's length.
    pub(super) fn fit(&self, words: &mut [u64], key_time: u64) {
        if self.is_log() && !words.is_empty() {
            Ledger::open(words).pack(key_time, self.rate().limit as usize);
        }
    }
}
