//! One new rule, and what it would take from a key's old ones at any time.

use alloc::borrow::Cow;
use alloc::vec::Vec;

use crate::algorithm::{BUCKET_WORDS, Shape, SlidingWindow, backlog, ledger};
use crate::bounds::MAX_COUNT;
use crate::rule::Rule;
use crate::time::{NEVER, Timestamp};

/// A rule that a key owns or remembers, with its words.
#[derive(Clone, Copy)]
pub(super) struct Source<'a> {
    /// Its place among the key's own rules and then those that it remembers.
    pub index: usize,
    pub rule: Rule<'a>,
    pub words: &'a [u64],
}

impl Source<'_> {
    pub fn idle_at(&self) -> u64 {
        self.rule.steps().idle_at(self.words)
    }
}

pub(super) struct Heir<'a> {
    pub rule: Rule<'a>,
    /// Only a bucket has several.
    pub twins: Vec<Source<'a>>,
    pub donors: Vec<Source<'a>>,
}

impl<'a> Heir<'a> {
    /// When all that it takes from is idle.
    pub fn idle_at(&self) -> u64 {
        self.twins.iter().chain(&self.donors).map(Source::idle_at).fold(0, u64::max)
    }

    /// Its words, if the key moved at `key_time`. A log's have whatever length holds them.
    pub fn words(&self, time: u64, key_time: u64) -> Cow<'a, [u64]> {
        let mut words = match self.rule.is_bucket() {
            true => Cow::Owned(self.debt(time, key_time).into()),
            false => Cow::Borrowed(self.charges()),
        };
        let (steps, inherited) = (self.rule.steps(), self.inherited(&words, key_time));
        if inherited > 0 {
            let (words, mut len) = (words.to_mut(), steps.words());
            if self.rule.is_log() {
                self.rule.fit(words, key_time);
                len = words.len().max(ledger::words(0)) + 2;
            }
            words.resize(len, 0);
            steps.inherit(words, key_time, inherited);
        }
        words
    }

    /// Whether it would admit `cost`, if the key moved at `time`.
    pub fn admits(&self, time: u64, cost: u64) -> bool {
        let debt = self.rule.is_bucket().then(|| self.debt(time, time));
        let words = debt.as_ref().map_or(self.charges(), |debt| debt);
        match (self.rule.shape, self.inherited(words, time)) {
            (Shape::LeakyBucket(_), 1..) => false,
            // For every other algorithm, two charges at one time are the same as their sum.
            (_, inherited) => self.rule.steps().admits(words, time, cost + inherited),
        }
    }

    /// The first time, from `from` on, at which it `admits`; or `NEVER`.
    pub fn earliest(&self, from: u64, cost: u64) -> u64 {
        match self.rule.shape {
            _ if self.donors.is_empty() && !self.rule.is_bucket() => {
                self.rule.steps().earliest(self.charges(), from, cost)
            }
            Shape::SlidingWindow(window) if !window.caps.is_empty() => {
                self.earliest_slice(window, from, cost)
            }
            _ => first(from, self.idle_at(), &|time| self.admits(time, cost)),
        }
    }

    /// A slice may deny what the one before it admits, so each is searched by itself. That is at most
    /// the slices in which a twin counts, and then one turn of the caps.
    fn earliest_slice(&self, window: SlidingWindow<'_>, mut from: u64, cost: u64) -> u64 {
        let most = window.caps.iter().fold(0, |most, &cap| cap.max(most)).min(self.rule.rate().limit);
        let twin_idle_at = self.twins.first().map_or(0, Source::idle_at);
        while from <= Timestamp::MAX.0 {
            if from >= twin_idle_at {
                from = first(from, self.idle_at(), &|time| self.inherited(&[], time) + cost <= most);
            }
            if from == NEVER {
                break;
            }
            let next = window.next_slice_at(from);
            match first(from, next - 1, &|time| self.admits(time, cost)) {
                NEVER => from = next,
                found => return found,
            }
        }
        NEVER
    }

    fn charges(&self) -> &'a [u64] {
        self.twins.first().map_or(&[], |twin| twin.words)
    }

    fn debt(&self, time: u64, key_time: u64) -> [u64; BUCKET_WORDS] {
        let debts = self.twins.iter().map(|twin| {
            let mut words = crate::algorithm::read(twin.words);
            backlog::change_rate(twin.rule.rate(), self.rule.rate(), &mut words, time, key_time);
            words
        });
        debts.max_by_key(|words: &[u64; BUCKET_WORDS]| backlog::end(words)).unwrap_or_default()
    }

    /// What its donors have used at `time`, above what `words` count.
    fn inherited(&self, words: &[u64], time: u64) -> u64 {
        let used = self.donors.iter().map(|donor| donor.rule.steps().used(donor.words, time)).max();
        used.map_or(0, |used| used.min(MAX_COUNT).saturating_sub(self.rule.steps().used(words, time)))
    }
}

/// The first time from `from` to `last` that passes `test`, which no time fails after one has passed.
fn first(mut from: u64, last: u64, test: &dyn Fn(u64) -> bool) -> u64 {
    let mut passed = last.max(from).min(Timestamp::MAX.0);
    if from > passed || !test(passed) {
        return NEVER;
    }
    // Most calls fit at once.
    let mut probe = from;
    while from < passed {
        if test(probe) {
            passed = probe;
        } else {
            from = probe + 1;
        }
        probe = from.midpoint(passed);
    }
    passed
}
