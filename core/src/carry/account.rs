//! One key that calls may reach under any policy: when it moves, and what a call does while it stays.

use alloc::borrow::Cow;
use alloc::vec::Vec;

use super::heir::Source;
use super::kin::list;
use super::plan::Plan;
use super::prospect::Prospect;
use crate::algorithm::{backlog, write};
use crate::decision::Decision;
use crate::error::Error;
use crate::invariant::in_bounds;
use crate::policy::{Policy, closed_until};
use crate::rule::Rule;
use crate::status::Status;
use crate::time::Moment;

/// A rule of a policy that a key is not under, and what counts against it there.
#[derive(Clone, Debug)]
pub(crate) struct Remembered<'a> {
    pub plan: Plan,
    pub index: usize,
    pub words: Cow<'a, [u64]>,
}

impl Remembered<'_> {
    pub fn rule(&self) -> Option<Rule<'_>> {
        self.plan.rules().nth(self.index)
    }

    pub fn idle_at(&self) -> u64 {
        in_bounds(self.rule().map(|rule| rule.steps().idle_at(&self.words)))
    }

    fn into_owned(self) -> Remembered<'static> {
        Remembered { words: self.words.into_owned().into(), ..self }
    }
}

/// A key's policy, its state there, and what it remembers. It borrows them until a call changes them.
#[derive(Clone, Debug)]
pub(crate) struct Account<'a> {
    pub plan: Plan,
    /// Empty for a new key.
    pub state: Cow<'a, [u64]>,
    pub remembered: Vec<Remembered<'a>>,
    /// Whether a call has changed it.
    pub is_changed: bool,
}

impl<'a> Account<'a> {
    pub fn new(plan: Plan, state: impl Into<Cow<'a, [u64]>>, remembered: Vec<Remembered<'a>>) -> Self {
        Self { plan, state: state.into(), remembered, is_changed: false }
    }

    pub fn into_owned(self) -> Account<'static> {
        let remembered = self.remembered.into_iter().map(Remembered::into_owned).collect();
        Account::new(self.plan, self.state.into_owned(), remembered)
    }

    /// The time from which it remembers nothing.
    pub fn forgets_at(&self) -> u64 {
        self.remembered.iter().map(Remembered::idle_at).fold(0, u64::max)
    }

    pub fn idle_at(&self) -> u64 {
        self.plan.idle_at(&self.state).max(self.forgets_at())
    }

    /// Whether a call under `plan` will get the memory that it asks for.
    ///
    /// In WebAssembly a failed allocation would end every limiter, and memory may well run out.
    pub fn has_memory_for(&self, plan: &Plan) -> bool {
        let remembered = self.remembered.iter().map(|each| each.words.len() + 64);
        let words = remembered.fold(1_024 + self.state.len() + plan.state_words(), usize::saturating_add);
        !cfg!(target_family = "wasm")
            || core::hint::black_box(&mut Vec::<u64>::new()).try_reserve_exact(4 * words).is_ok()
    }

    /// Forgets the rules that are idle at the key's time. Each call starts so.
    pub fn forget(&mut self, time: u64) {
        let (before, key_time) = (self.remembered.len(), closed_until(&self.state).max(time));
        self.remembered.retain(|remembered| remembered.idle_at() > key_time);
        self.is_changed |= self.remembered.len() < before;
    }

    /// A `reserve` if `charges`. Otherwise a `peek`, after which the account is to be dropped.
    pub fn decide(
        &mut self,
        plan: &Plan,
        moment: Moment,
        amounts: &[u64],
        max_wait: u64,
        charges: bool,
    ) -> Decision {
        self.approach(plan, moment.time);
        let fit = if self.plan == *plan {
            plan.fit(&self.state, moment.time, amounts, max_wait)
        } else {
            let prospect = self.prospect(plan, moment.time);
            let fit = prospect.fit(amounts, max_wait);
            if !fit.allowed {
                return prospect.report(moment, fit);
            }
            *self = self.moved(plan, &prospect, moment.time, fit.at);
            fit
        };
        if fit.allowed && charges {
            plan.charge(self.state_mut(), fit.at, amounts);
            Policy::block(self.state_mut(), fit.at);
        }
        plan.report(&self.state, moment, fit)
    }

    pub fn charge(&mut self, plan: &Plan, time: u64, amounts: &[u64]) {
        if self.move_if_within_limits(plan, time) {
            return plan.charge(self.state_mut(), time, amounts);
        }
        let key_time = closed_until(&self.state).max(time);
        let (mut charges, mut new) = (Vec::new(), Vec::new());
        for (index, (heir, cost)) in self.prospect(plan, time).costs(amounts).enumerate() {
            charges.extend(heir.twins.iter().map(|twin| (twin.index, index, cost)));
            if heir.twins.is_empty() {
                let mut words = alloc::vec![0; heir.rule.steps().words()];
                heir.rule.steps().charge(&mut words, key_time, cost);
                new.push(Remembered { plan: plan.clone(), index, words: words.into() });
            }
        }
        self.change_sources(plan, &charges, &|rule, words, cost| rule.steps().charge(words, key_time, cost));
        new.into_iter().for_each(|new| self.remember(new, time));
    }

    /// `approach` follows it.
    pub fn refund(&mut self, plan: &Plan, time: u64, amounts: &[u64], charged_at: u64) {
        self.forget(time);
        if self.plan == *plan {
            return plan.refund(self.state_mut(), time, amounts, charged_at);
        }
        let (key_time, mut refunds) = (closed_until(&self.state).max(time), Vec::new());
        for (index, (heir, cost)) in self.prospect(plan, time).costs(amounts).enumerate() {
            let sources = if heir.twins.is_empty() { &heir.donors } else { &heir.twins };
            refunds.extend(sources.iter().map(|source| (source.index, index, cost)));
        }
        self.change_sources(plan, &refunds, &|rule, words, cost| {
            rule.steps().refund(words, key_time, cost, charged_at.min(key_time));
        });
    }

    /// `approach` comes first.
    pub fn block(&mut self, until: u64) {
        Policy::block(self.state_mut(), until);
    }

    pub fn status(mut self, plan: &Plan, moment: Moment) -> Status {
        match self.move_if_within_limits(plan, moment.time) {
            true => plan.status(&self.state, moment),
            false => self.prospect(plan, moment.time).status(moment),
        }
    }

    pub fn slice_counts(
        mut self,
        plan: &Plan,
        rule: usize,
        time: u64,
        out: &mut [u64],
    ) -> Result<usize, Error> {
        match self.move_if_within_limits(plan, time) {
            true => plan.slice_counts(&self.state, rule, time, out),
            false => self.prospect(plan, time).slice_counts(rule, out),
        }
    }

    /// Moves the key if that is harmless. Failing that, its buckets refill no slower than `plan`'s.
    pub fn approach(&mut self, plan: &Plan, time: u64) {
        self.forget(time);
        if self.plan == *plan {
            return;
        }
        let prospect = self.prospect(plan, time);
        if prospect.is_harmless() {
            *self = self.moved(plan, &prospect, time, prospect.key_time);
        } else if let Some(hastened) = self.hastened(&prospect, time) {
            *self = hastened;
        }
    }

    /// Moves the key if only the limits of windows differ, as their words mean the same under either.
    pub fn move_if_unnoticed(&mut self, plan: &Plan, time: u64) {
        self.forget(time);
        let is_alike =
            |(old, new): (Rule<'_>, Rule<'_>)| old == new || !new.is_bucket() && new.is_twin_of(&old);
        if self.plan != *plan
            && self.remembered.is_empty()
            && self.plan.rules().len() == plan.rules().len()
            && self.plan.rules().zip(plan.rules()).all(is_alike)
        {
            self.approach(plan, time);
        }
    }

    /// Returns whether the key is now under `plan`.
    fn move_if_within_limits(&mut self, plan: &Plan, time: u64) -> bool {
        self.approach(plan, time);
        if self.plan != *plan {
            let prospect = self.prospect(plan, time);
            if prospect.is_within_limits() {
                *self = self.moved(plan, &prospect, time, prospect.key_time);
            }
        }
        self.plan == *plan
    }

    fn prospect<'p>(&'p self, plan: &'p Plan, time: u64) -> Prospect<'p> {
        let own =
            self.plan.placed().map(|rule| (rule.to_rule(), self.state.get(rule.span()).unwrap_or_default()));
        let remembered = self.remembered.iter().filter_map(|each| Some((each.rule()?, &*each.words)));
        let sources =
            own.chain(remembered).enumerate().map(|(index, (rule, words))| Source { index, rule, words });
        Prospect::new(plan, sources.collect(), self.plan.rules().len(), closed_until(&self.state), time)
    }

    /// The key as it is if it moves to `plan` at `key_time`.
    fn moved(&self, plan: &Plan, prospect: &Prospect<'_>, time: u64, key_time: u64) -> Self {
        let mut state = Vec::with_capacity(plan.state_words());
        state.push(key_time);
        for (heir, rule) in prospect.heirs.iter().zip(plan.placed()) {
            state.extend_from_slice(&heir.words(time, key_time));
            heir.rule.fit(in_bounds(state.get_mut(rule.span().start..)), key_time);
            state.resize(rule.span().end, 0);
        }
        let mut moved = Self { is_changed: true, ..Self::new(plan.clone(), state, Vec::new()) };
        for source in prospect.sources.iter().filter(|source| prospect.outlives_move(source)) {
            moved.remember(self.recall(source), time);
        }
        moved
    }

    /// The key with each bucket that its pair outruns replaced by that pair, if there is any.
    fn hastened(&self, prospect: &Prospect<'_>, time: u64) -> Option<Self> {
        let pairs = prospect.heirs.iter().zip(prospect.pairs);
        let pairs = pairs.filter_map(|(heir, pair)| Some((heir, prospect.sources.get(pair?)?)));
        let mut outrun = pairs.filter(|(heir, twin)| heir.outruns(twin)).peekable();
        outrun.peek()?;
        let (mut rules, mut hastened) = (list(self.plan.rules()), self.clone());
        let key_time = closed_until(&self.state).max(time);
        for (heir, twin) in outrun {
            *rules.get_mut(twin.index)? = heir.rule;
            let words = hastened.source_mut(twin.index);
            backlog::change_rate(twin.rule.rate(), heir.rule.rate(), words, time, key_time);
            if prospect.outlives_move(twin) {
                hastened.remember(self.recall(twin), time);
            }
        }
        write(hastened.state_mut(), [key_time]);
        hastened.plan = Plan::new(Policy::new(&rules).ok()?);
        Some(hastened)
    }

    /// The policy of a source, and its index there.
    fn origin(&self, source: usize) -> (&Plan, usize) {
        let remembered =
            source.checked_sub(self.plan.rules().len()).and_then(|index| self.remembered.get(index));
        remembered.map_or((&self.plan, source), |remembered| (&remembered.plan, remembered.index))
    }

    fn recall(&self, source: &Source<'_>) -> Remembered<'a> {
        let (plan, index) = self.origin(source.index);
        Remembered { plan: plan.clone(), index, words: source.words.to_vec().into() }
    }

    /// Of equal buckets only the one that owes most is kept, or each round of a deploy would add one.
    fn remember(&mut self, new: Remembered<'a>, time: u64) {
        if new.idle_at() <= closed_until(&self.state).max(time) {
            return;
        }
        self.is_changed = true;
        let bucket = new.rule().filter(Rule::is_bucket);
        match self.remembered.iter_mut().find(|known| bucket.is_some() && known.rule() == bucket) {
            Some(known) if backlog::end(&known.words) < backlog::end(&new.words) => *known = new,
            Some(_) => {}
            None => self.remembered.push(new),
        }
    }

    /// Applies `change` once to each source in `targets`, which gives it an heir in `plan` and a cost.
    fn change_sources(&mut self, plan: &Plan, targets: &[(usize, usize, u64)], change: &Change<'_>) {
        for (position, &(source, heir, cost)) in targets.iter().enumerate() {
            if !targets.iter().take(position).any(|&(earlier, ..)| earlier == source) {
                let (origin, index) = self.origin(source);
                let origin = origin.clone();
                if let Some(rule) = origin.rules().nth(index) {
                    // The caller's limit is the one that starts or ends a twin's lockout.
                    let twin =
                        plan.rules().nth(heir).filter(|heir| !heir.is_bucket() && heir.is_twin_of(&rule));
                    change(twin.unwrap_or(rule), self.source_mut(source), cost);
                }
            }
        }
    }

    fn source_mut(&mut self, source: usize) -> &mut [u64] {
        self.is_changed = true;
        let own = self.plan.rules().len();
        let span = self.plan.placed().nth(source).map(|rule| rule.span());
        in_bounds(match span {
            Some(span) => self.state_mut().get_mut(span),
            None => self.remembered.get_mut(source - own).map(|each| each.words.to_mut().as_mut_slice()),
        })
    }

    fn state_mut(&mut self) -> &mut [u64] {
        self.is_changed = true;
        let state = self.state.to_mut();
        state.resize(self.plan.state_words(), 0);
        state
    }
}

type Change<'a> = dyn Fn(Rule<'_>, &mut [u64], u64) + 'a;
