//! A snapshot that is read under its own policies, whatever the limiter's is.

use super::read::{DAMAGED, Opened, Reader, Record, Timeline, unwrap_frame};
use super::{OWN_POLICY, SnapshotError};
use crate::algorithm::Mark;
use crate::bounds::MAX_SPAN;
use crate::carry::{Handover, list};
use crate::invariant::in_bounds;
use crate::key::Key;
use crate::policy::Policy;
use crate::rule::Rule;

/// The most words of an algorithm that keeps no ledger.
const FEW_WORDS: usize = 3;

/// A snapshot whose frame has been checked. Go through its `keys` once before loading any.
pub(crate) struct Stored<'a> {
    pub policy: Policy,
    keys: Reader<'a>,
    taken_at: u64,
    pub time: u64,
    old_time: u64,
}

/// What a key has under one policy: its own, or one rule that it remembers.
pub(crate) struct Part<'a> {
    pub policy: &'a Policy,
    pub opened: Opened<'a>,
    pub record: Record<'a>,
}

/// What is done with each key or part. An error ends the reading.
type Visit<'v, T> = &'v mut dyn FnMut(T, &Part<'_>) -> Result<(), SnapshotError>;

impl<'a> Stored<'a> {
    pub fn new(bytes: &'a [u8], timeline: Timeline) -> Result<Self, SnapshotError> {
        let (taken_at, mut keys) = unwrap_frame(bytes)?;
        let (policy, (time, old_time)) = (keys.policy().ok_or(DAMAGED)?, timeline.times(taken_at));
        Ok(Self { policy, keys, taken_at, time, old_time })
    }

    /// Passes each key's own part and then those that it remembers, with how many more it has.
    pub fn parts(&self, visit: Visit<'_, u32>) -> Result<(), SnapshotError> {
        let mut unread = self.keys;
        while !unread.is_empty() {
            let mut word = || unread.word().ok_or(DAMAGED);
            let (low, high, closed_until) = (word()?, word()?, word()?);
            if closed_until > self.taken_at + MAX_SPAN {
                return Err(DAMAGED);
            }
            let head = (Key([low, high & !OWN_POLICY]), closed_until);
            if high & OWN_POLICY == 0 {
                visit(0, &self.part(&self.policy, head, &mut unread)?)?;
                continue;
            }
            let remembered = unread.array().map(u32::from_le_bytes).ok_or(DAMAGED)?;
            for left in (0..=remembered).rev() {
                let policy = unread.policy().filter(|policy| left == remembered || policy.rules().len() == 1);
                visit(left, &self.part(policy.as_ref().ok_or(DAMAGED)?, head, &mut unread)?)?;
            }
        }
        Ok(())
    }

    /// Passes the own part of each key, unless that is idle.
    pub fn keys(&self, visit: Visit<'_, Key>) -> Result<(), SnapshotError> {
        let mut is_own = true;
        self.parts(&mut |left, part| match core::mem::replace(&mut is_own, left == 0) {
            true if part.record.is_live => visit(part.record.key, part),
            _ => Ok(()),
        })
    }

    /// Checks the keys, and that fixed storage for `capacity` holds them.
    pub fn check(&self, capacity: usize) -> Result<(), SnapshotError> {
        let mut count = 0;
        self.keys(&mut |_, _| {
            count += 1;
            Ok(())
        })?;
        SnapshotError::unless_held(count, count <= capacity)
    }

    fn part<'p>(
        &self,
        policy: &'p Policy,
        head: (Key, u64),
        unread: &mut Reader<'a>,
    ) -> Result<Part<'p>, SnapshotError>
    where
        'a: 'p,
    {
        let opened = Opened::with_times(policy, *unread, self.time, self.old_time);
        let record = opened.record_after(head, unread).ok_or(DAMAGED)?;
        Ok(Part { policy, opened, record })
    }
}

impl Part<'_> {
    /// Carries the key at once to the `new` rules, if it `may_close` until the time that this returns.
    /// Their `words` are as they were if not.
    pub fn carry(&self, new: &[Rule<'_>], words: &mut [u64], may_close: &dyn Fn(u64) -> bool) -> Option<u64> {
        let (old, key_time) = (list(self.policy.rules()), self.opened.key_time(&self.record));
        let import = |index, rule: &Rule<'_>, words: &mut [u64]| {
            if rule.rate().limit > 0 {
                self.marks(index, &mut |mark| rule.steps().import(words, key_time, mark));
            }
        };
        // There may be no room for an old ledger, but its marks are simply counts.
        let few_words = |index: usize| {
            let (rule, mut words) =
                (old.get(index).filter(|rule| rule.steps().words() <= FEW_WORDS)?, [0; FEW_WORDS]);
            import(index, rule, &mut words);
            Some((rule.steps(), words))
        };
        let usage = |index, time| {
            let (mut used, mut idle_at) = (0u64, 0);
            match few_words(index) {
                Some((steps, words)) => (used, idle_at) = (steps.used(&words, time), steps.idle_at(&words)),
                None => self.marks(index, &mut |Mark { until, amount }| {
                    (used, idle_at) = (used.saturating_add(if until > time { amount } else { 0 }), until);
                }),
            }
            (used, idle_at)
        };
        let locked_until = |index| few_words(index).map_or(0, |(steps, words)| steps.locked_until(&words));
        let handover = Handover::new((&old, new), (key_time, self.opened.time), &locked_until, &usage);
        if !may_close(handover.closed_until) {
            return None;
        }
        words.fill(0);
        let mut rest = &mut *words;
        for (rule, pair) in new.iter().zip(handover.pairs) {
            let words = in_bounds(rest.split_off_mut(..rule.steps().words()));
            if let Some((index, twin)) = pair.and_then(|pair| Some((pair, old.get(pair)?))) {
                import(index, if rule.is_bucket() { twin } else { rule }, words);
            }
        }
        handover.finish(words);
        Some(handover.closed_until)
    }

    /// `carry`, into a key's `state` under `policy`.
    pub fn carry_into(&self, policy: &Policy, state: &mut [u64]) {
        if let [closed_until, words @ ..] = state {
            *closed_until = in_bounds(self.carry(&list(policy.rules()), words, &|_| true));
        }
    }

    fn marks(&self, rule: usize, each: &mut dyn FnMut(Mark)) {
        self.opened.marks(&self.record, &mut |index, mark| {
            if index == rule {
                each(mark);
            }
        });
    }
}
