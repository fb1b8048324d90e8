//! Moving a key at once, for storage that can neither name a key's policy nor remember a rule.

use super::kin::{Pairs, donors, pair};
use crate::algorithm::{Shape, backlog, write};
use crate::bounds::{MAX_COUNT, MAX_RULES, MAX_SPAN};
use crate::invariant::in_bounds;
use crate::policy::closed_until;
use crate::rule::Rule;
use crate::words::{copy_within, rotate_left};

/// What passes from a key's old rules to its new ones. It is read first, as the new words take the
/// place of the old.
pub(crate) struct Handover<'a> {
    old: &'a [Rule<'a>],
    new: &'a [Rule<'a>],
    pub pairs: Pairs,
    /// For each new rule with no pair: what its donors have used, and when they are idle.
    inherited: [(u64, u64); MAX_RULES],
    /// Includes any lockout that has no pair.
    pub closed_until: u64,
    time: u64,
}

impl<'a> Handover<'a> {
    /// `locked_until` and `usage` take an old rule's index. The second gives what is used at a time,
    /// and when the rule is idle.
    pub fn new(
        (old, new): (&'a [Rule<'a>], &'a [Rule<'a>]),
        (closed_until, time): (u64, u64),
        locked_until: &dyn Fn(usize) -> u64,
        usage: &dyn Fn(usize, u64) -> (u64, u64),
    ) -> Self {
        let pairs = pair(old, new);
        let unpaired = (0..old.len()).filter(|&index| !pairs.contains(&Some(index)));
        let locked_until = unpaired.map(locked_until).fold(0, u64::max);
        let closed_until = closed_until.max(locked_until.min(time + MAX_SPAN));
        let mut inherited = [(0, 0); MAX_RULES];
        for ((rule, pair), most) in new.iter().zip(pairs).zip(&mut inherited) {
            for donor in donors(old, rule).filter(|_| pair.is_none()) {
                let (used, idle_at) = usage(donor, closed_until.max(time));
                *most = (most.0.max(used.min(MAX_COUNT)), most.1.max(idle_at));
            }
        }
        Self { old, new, pairs, inherited, closed_until, time }
    }

    /// Completes the new rules' `words`, in which each has its pair's words, or zeros.
    pub fn finish(&self, mut words: &mut [u64]) {
        let key_time = self.closed_until.max(self.time);
        for ((rule, pair), (used, mut idle_at)) in self.new.iter().zip(self.pairs).zip(self.inherited) {
            let (steps, rate) = (rule.steps(), rule.rate());
            let part = in_bounds(words.split_off_mut(..steps.words()));
            if !rule.is_bucket() {
                steps.inherit(part, key_time, used.min(rate.limit));
                continue;
            }
            if let Some(twin) = pair.and_then(|pair| self.old.get(pair)) {
                if twin == rule {
                    continue;
                }
                idle_at = backlog::idle_at(twin.rate(), part);
                backlog::change_rate(twin.rate(), rate, part, self.time, key_time);
            }
            steps.inherit(part, key_time, used);
            let burst = if let Shape::TokenBucket(bucket) = rule.shape { bucket.burst() } else { 0 };
            backlog::forgive(rate, part, key_time, burst.max(rate.limit), idle_at);
        }
    }
}

/// Carries a key's `state`, which has room for the words of either policy.
pub(crate) fn carry_in_place(old: &[Rule<'_>], new: &[Rule<'_>], state: &mut [u64], time: u64) {
    let closed_until = closed_until(state);
    let words = in_bounds(state.get_mut(1..));
    let part = |index: usize| {
        let rule = old.get(index)?;
        let start = length(old.get(..index)?);
        Some((rule.steps(), words.get(start..start + rule.steps().words())?))
    };
    let handover = Handover::new(
        (old, new),
        (closed_until, time),
        &|index| in_bounds(part(index).map(|(steps, part)| steps.locked_until(part))),
        &|index, time| {
            in_bounds(part(index).map(|(steps, part)| (steps.used(part, time), steps.idle_at(part))))
        },
    );
    let kept = gather(&handover, words);
    spread(new, kept, words);
    handover.finish(words);
    write(state, [handover.closed_until]);
}

fn length(rules: &[Rule<'_>]) -> usize {
    rules.iter().map(|rule| rule.steps().words()).sum()
}

/// Brings the words of each pair to the front, in the new order. Returns how many each new rule keeps.
fn gather(handover: &Handover<'_>, words: &mut [u64]) -> [usize; MAX_RULES] {
    let Handover { old, new, pairs, closed_until, time, .. } = *handover;
    let mut starts: [usize; MAX_RULES] = core::array::from_fn(|index| old.get(..index).map_or(0, length));
    let (mut kept, mut gathered) = ([0; MAX_RULES], 0);
    for ((rule, pair), kept) in new.iter().zip(pairs).zip(&mut kept) {
        let Some((twin, &start)) = pair.and_then(|pair| old.get(pair).zip(starts.get(pair))) else {
            continue;
        };
        let len = twin.steps().words();
        rule.fit(in_bounds(words.get_mut(start..start + len)), closed_until.max(time));
        *kept = len.min(rule.steps().words());
        rotate_left(in_bounds(words.get_mut(gathered..start + *kept)), start - gathered);
        starts.iter_mut().filter(|other| (gathered..start).contains(other)).for_each(|other| *other += *kept);
        gathered += *kept;
    }
    kept
}

/// Moves the gathered words to their rules' places, last first, and zeroes the rest.
fn spread(new: &[Rule<'_>], kept: [usize; MAX_RULES], words: &mut [u64]) {
    let (mut from, mut end) = (kept.iter().sum::<usize>(), length(new));
    for (rule, &kept) in new.iter().zip(&kept).rev() {
        let start = end - rule.steps().words();
        from -= kept;
        copy_within(words, from, start, kept);
        in_bounds(words.get_mut(start + kept..end)).fill(0);
        end = start;
    }
}
