//! What a key would have under a policy that it is not under, and the answers while it stays.

use alloc::vec::Vec;

use super::heir::{Heir, Source};
use super::kin::{Pairs, donors, list, pair};
use crate::algorithm::Shape;
use crate::bounds::{MAX_COUNT, MAX_RULES};
use crate::decision::{Decision, RuleDecision};
use crate::error::{Error, ErrorKind};
use crate::policy::{Fit, Policy};
use crate::status::{RuleStatus, Status};
use crate::time::{Moment, Timestamp};

pub(super) struct Prospect<'a> {
    policy: &'a Policy,
    /// The key's own rules, and then those that it remembers.
    pub sources: Vec<Source<'a>>,
    own: usize,
    pub pairs: Pairs,
    pub heirs: Vec<Heir<'a>>,
    time: u64,
    /// Whether a lockout that no heir has closes the key.
    is_locked: bool,
    /// The key's time, after any such lockout.
    pub key_time: u64,
}

impl<'a> Prospect<'a> {
    /// The key owns the first `own` of `sources`, and none of the rest is idle at `time`.
    pub fn new(
        policy: &'a Policy,
        sources: Vec<Source<'a>>,
        own: usize,
        closed_until: u64,
        time: u64,
    ) -> Self {
        let (owned, remembered) = sources.split_at_checked(own).unwrap_or_default();
        let (old, new) = (list(owned.iter().map(|source| source.rule)), list(policy.rules()));
        let pairs = pair(&old, &new);
        let heir = |(&rule, pair): (&crate::Rule<'a>, Option<usize>)| {
            let mut heir = Heir { rule, twins: Vec::new(), donors: Vec::new() };
            let twins = remembered.iter().filter(|source| rule.is_twin_of(&source.rule));
            match (pair.and_then(|pair| owned.get(pair)), rule.is_bucket()) {
                (Some(&pair), false) => heir.twins.push(pair),
                (Some(pair), true) => heir.twins.extend(twins.filter(|twin| twin.rule == rule).chain([pair])),
                (None, false) => heir.twins.extend(twins.max_by_key(|twin| twin.idle_at())),
                (None, true) => heir.twins.extend(twins),
            }
            if pair.is_none() {
                heir.donors.extend(donors(&old, &rule).filter_map(|index| owned.get(index)));
                if old.iter().any(|old| old.unit == rule.unit && !old.keeps_state()) {
                    heir.donors
                        .extend(remembered.iter().filter(|source| rule.may_inherit_from(&source.rule)));
                }
            }
            heir
        };
        let heirs: Vec<_> = new.iter().zip(pairs).map(heir).collect();
        let is_taken = |index| heirs.iter().flat_map(|heir| &heir.twins).any(|twin| twin.index == index);
        let untaken = sources.iter().filter(|source| !is_taken(source.index));
        let locked_until =
            untaken.map(|source| source.rule.steps().locked_until(source.words)).fold(0, u64::max);
        let key_time = closed_until.max(time);
        let (is_locked, key_time) = (locked_until > key_time, key_time.max(locked_until));
        Self { policy, sources, own, pairs, heirs, time, is_locked, key_time }
    }

    /// Whether a move would lose nothing, and keep the key from nothing for longer.
    pub fn is_harmless(&self) -> bool {
        let is_harmless = |heir: &Heir<'_>| {
            let (steps, words) = (heir.rule.steps(), heir.words(self.time, self.key_time));
            heir.rule.keeps_state()
                && (!heir.rule.is_log() || heir.admits(self.key_time, 0))
                && steps.idle_at(&words) <= heir.idle_at().max(self.key_time)
        };
        !self.is_locked && self.heirs.iter().all(is_harmless)
    }

    /// Whether the key would be over no limit.
    pub fn is_within_limits(&self) -> bool {
        !self.is_locked && self.heirs.iter().all(|heir| heir.admits(self.key_time, 0))
    }

    /// Whether the key goes on remembering `source` if it moves.
    pub fn outlives_move(&self, source: &Source<'_>) -> bool {
        let mut heirs = self.heirs.iter().zip(self.pairs);
        if source.index < self.own {
            let pair = heirs.find(|&(_, pair)| pair == Some(source.index));
            pair.is_none_or(|(heir, _)| heir.outruns(source) && !self.differs_only_in_limits())
        } else if source.rule.is_bucket() {
            !heirs.any(|(heir, _)| heir.rule == source.rule)
        } else {
            !heirs.any(|(heir, pair)| pair.is_none() && heir.rule.is_twin_of(&source.rule))
        }
    }

    fn differs_only_in_limits(&self) -> bool {
        self.heirs.len() == self.own && self.pairs.iter().flatten().count() == self.own
    }

    /// Each heir, with the part of a call's cost that it counts.
    pub fn costs(&self, amounts: &[u64]) -> impl Iterator<Item = (&Heir<'a>, u64)> {
        self.heirs.iter().zip(self.policy.placed().map(|rule| rule.cost(amounts)))
    }

    pub fn fit(&self, amounts: &[u64], max_wait: u64) -> Fit {
        let (mut at, mut held_by) = (self.key_time, None);
        for ((heir, cost), index) in self.costs(amounts).zip(0..) {
            let earliest = heir.earliest(self.key_time, cost);
            if earliest > at {
                (at, held_by) = (earliest, Some(index));
            }
        }
        // Caps may deny later what they admit now. Only one rule has several, so this soon ends.
        while at <= Timestamp::MAX.0
            && let Some((heir, cost)) = self.costs(amounts).find(|&(heir, cost)| !heir.admits(at, cost))
        {
            at = heir.earliest(at + 1, cost);
        }
        Fit::new(self.time, at, max_wait, held_by)
    }

    pub fn report(&self, moment: Moment, fit: Fit) -> Decision {
        fit.decision(moment, self.key_time, self.heirs.iter().map(|heir| self.figures(heir, moment)))
    }

    pub fn status(&self, moment: Moment) -> Status {
        let mut rules = [RuleStatus::BLANK; MAX_RULES];
        for (status, heir) in rules.iter_mut().zip(&self.heirs) {
            let (RuleDecision { remaining, reset_after_ns }, _) = self.figures(heir, moment);
            let used = heir.rule.steps().used(&heir.words(self.time, self.key_time), self.time);
            *status =
                RuleStatus { rate: heir.rule.rate(), used: used.min(MAX_COUNT), remaining, reset_after_ns };
        }
        Status { closed_for_ns: moment.wait_for(self.key_time), rule_count: self.heirs.len(), rules }
    }

    pub fn slice_counts(&self, rule: usize, out: &mut [u64]) -> Result<usize, Error> {
        let heir = self.heirs.get(rule).ok_or(Error::number(ErrorKind::RuleIndex, rule as u64))?;
        match heir.rule.shape {
            Shape::SlidingWindow(window) => {
                window.slice_counts(&heir.words(self.time, self.key_time), self.time, out)
            }
            _ => Ok(0),
        }
    }

    fn figures(&self, heir: &Heir<'_>, moment: Moment) -> (RuleDecision, u32) {
        let left = heir.rule.steps().remaining_with_hint(&heir.words(self.time, self.key_time), self.time);
        RuleDecision::of_key(moment, self.key_time, left, heir.idle_at())
    }
}

impl Heir<'_> {
    /// Whether it is a bucket that refills faster than its `twin`.
    pub fn outruns(&self, twin: &Source<'_>) -> bool {
        self.rule.is_bucket() && self.rule.rate().limit > twin.rule.rate().limit
    }
}
