//! One key as docs/semantics.md words it, under any policy. It finds each time by trying one nanosecond
//! after another.

use std::collections::BTreeMap;

use tickgate::{Algorithm, Reason};

use crate::family::are_twins;
use crate::meter::Meter;
use crate::support::{Call, Spec};

#[derive(Clone, Debug, Default)]
pub struct Account {
    closed_until: u64,
    /// Its own rules, and then those that it remembers.
    meters: Vec<Meter>,
    own: usize,
    /// How often each clause of the rule has applied.
    pub seen: BTreeMap<&'static str, u32>,
}

/// A new rule, and the places of the meters that it takes from.
struct Heir<'a> {
    spec: &'a Spec,
    pair: Option<usize>,
    twins: Vec<usize>,
    donors: Vec<usize>,
}

#[derive(Debug, PartialEq)]
pub struct Applied {
    pub reason: Option<Reason>,
    pub at: Option<u64>,
    pub wait: Option<u64>,
    /// Each rule's `remaining` and `reset_after`.
    pub rules: Vec<(u64, u64)>,
    pub rule: usize,
}

/// The wait until the key is open, each rule's `remaining` and `reset_after`, and what each has used.
pub type Standing = (u64, Vec<(u64, u64)>, Vec<u64>);

impl Account {
    pub fn reset(&mut self, policy: &[Spec]) {
        (self.closed_until, self.meters, self.own) =
            (0, policy.iter().map(Meter::new).collect(), policy.len());
    }

    pub fn decide(
        &mut self,
        policy: &[Spec],
        call: Call,
        time: u64,
        max_wait: u64,
        charges: bool,
    ) -> Applied {
        self.move_if_harmless(policy, time);
        let heirs = self.heirs(policy, time);
        let from = self.opens_at(&heirs, time);
        // From then on, a turn of the caps is all that can change.
        let idle_at = self.meters.iter().map(|meter| meter.idle_at(from)).fold(from, u64::max);
        let mut times = from..=idle_at + policy.iter().map(|spec| spec.period).fold(0, u64::max);
        let admits = |heir: &Heir, at| self.would_have(heir, at).admits(at, call.cost_in(heir.spec.unit));
        let alone = |heir| times.clone().find(|&at| admits(heir, at)).unwrap_or(u64::MAX);
        let waits: Vec<_> = heirs.iter().map(alone).collect();
        let at = times.find(|&at| heirs.iter().all(|heir| admits(heir, at)));
        let booked = at.filter(|&at| at <= time + max_wait);
        if !self.is_under(policy) {
            self.note(if booked.is_some() { "an admission moves" } else { "a denied key stays" });
            self.note_if(from > self.key_time(time), "a lockout closes");
        }
        if let Some(at) = booked {
            self.closed_until = at;
            self.move_to(policy, &heirs, at);
            if charges {
                self.charge(policy, call, at);
            }
        }
        let (closed_for, rules, _) = self.standing(policy, call.now, time);
        let longest = *waits.iter().max().unwrap();
        let rule = if booked.is_none() && longest > from {
            waits.iter().position(|&wait| wait == longest)
        } else {
            (0..rules.len()).min_by_key(|&index| rules[index].0)
        };
        let (reason, wait) = match (booked, at) {
            (Some(at), _) => (None, Some(if at > time { at - call.now } else { 0 })),
            (None, Some(at)) => (
                Some(if closed_for > 0 { Reason::Closed } else { Reason::Limit }),
                Some(at - max_wait - call.now),
            ),
            (None, None) => (Some(Reason::Never), None),
        };
        Applied { reason, at: booked, wait, rules, rule: rule.unwrap() }
    }

    pub fn charge(&mut self, policy: &[Spec], call: Call, time: u64) {
        self.move_if_harmless(policy, time);
        let (heirs, key_time) = (self.heirs(policy, time), self.key_time(time));
        if self.opens_at(&heirs, time) == key_time
            && heirs.iter().all(|heir| self.would_have(heir, key_time).admits(key_time, 0))
        {
            self.note_if(!self.is_under(policy), "a charge moves");
            self.move_to(policy, &heirs, key_time);
        }
        let (mut charged, mut new) = (Vec::new(), Vec::new());
        self.note_if(!self.is_under(policy), "a charged key stays");
        for Heir { spec, twins, .. } in self.heirs(policy, time) {
            if twins.is_empty() {
                let mut alone = Meter::new(spec);
                alone.charge(key_time, call.cost_in(spec.unit), spec.limit);
                new.push(alone);
            }
            for twin in twins {
                if !charged.contains(&twin) {
                    self.meters[twin].charge(key_time, call.cost_in(spec.unit), spec.limit);
                    charged.push(twin);
                }
            }
        }
        new.into_iter().for_each(|meter| self.remember(meter, key_time));
    }

    pub fn refund(&mut self, policy: &[Spec], call: Call, time: u64, charged_at: u64) {
        let (key_time, mut refunded) = (self.key_time(time), Vec::new());
        for Heir { spec, twins, donors, .. } in self.heirs(policy, time) {
            for &source in if twins.is_empty() { &donors } else { &twins } {
                if !refunded.contains(&source) {
                    self.note_if(twins.is_empty(), "a donor is refunded");
                    let meter = &mut self.meters[source];
                    let limit = if are_twins(spec, &meter.spec) { spec.limit } else { meter.spec.limit };
                    meter.refund(key_time, call.cost_in(spec.unit), charged_at, limit);
                    refunded.push(source);
                }
            }
        }
        self.move_if_harmless(policy, time);
    }

    pub fn block(&mut self, policy: &[Spec], time: u64, duration: u64) {
        self.move_if_harmless(policy, time);
        self.closed_until = self.closed_until.max(time + duration);
    }

    pub fn status(&self, policy: &[Spec], call: Call, time: u64) -> Standing {
        let mut after = self.clone();
        after.charge(policy, Call { cost: 0, ..call }, time);
        after.standing(policy, call.now, time)
    }

    /// The move in fixed storage.
    pub fn move_at_once(&mut self, policy: &[Spec], time: u64) {
        if self.is_under(policy) {
            return;
        }
        let heirs = self.heirs(policy, time);
        let key_time = self.opens_at(&heirs, time);
        self.note_if(key_time > self.key_time(time), "a lockout becomes a block");
        let mut meters = Vec::new();
        for heir in &heirs {
            let Spec { limit, period, burst, .. } = *heir.spec;
            let mut meter = self.would_have(heir, key_time);
            let used = meter.used(key_time);
            if heir.spec.is_bucket() {
                let refilled = (self.sources_idle_at(heir, key_time) - key_time) * limit;
                meter.forgive(key_time, refilled.max(burst.max(limit) * period));
                self.note_if(meter.used(key_time) < used, "a debt is cut");
            } else if heir.pair.is_none() {
                meter = Meter::new(heir.spec);
                meter.inherit(key_time, used.min(limit));
                self.note_if(limit < used, "an inheritance is cut");
            }
            meter.merge_oldest(key_time);
            meters.push(meter);
        }
        (self.closed_until, self.meters, self.own) = (key_time, meters, policy.len());
    }

    fn standing(&mut self, policy: &[Spec], now: u64, time: u64) -> Standing {
        let heirs = self.heirs(policy, time);
        let (opens_at, wait) =
            (self.opens_at(&heirs, time), |until| if until > time { until - now } else { 0 });
        let figures = |heir| {
            let meter = self.would_have(heir, opens_at);
            let remaining = (0..20).rfind(|&cost| opens_at == time && meter.admits(time, cost)).unwrap_or(0);
            ((remaining, wait(self.sources_idle_at(heir, opens_at))), meter.used(opens_at))
        };
        let (rules, used) = heirs.iter().map(figures).unzip();
        (wait(opens_at), rules, used)
    }

    fn key_time(&self, time: u64) -> u64 {
        self.closed_until.max(time)
    }

    fn is_under(&self, policy: &[Spec]) -> bool {
        self.meters[..self.own].iter().map(|meter| &meter.spec).eq(policy)
    }

    /// Forgets what is idle, and finds what each rule of `policy` takes from.
    fn heirs<'a>(&mut self, policy: &'a [Spec], time: u64) -> Vec<Heir<'a>> {
        let (key_time, remembered) = (self.key_time(time), self.meters.split_off(self.own));
        self.meters.extend(remembered.into_iter().filter(|meter| meter.used(key_time) > 0));
        if self.is_under(policy) {
            let itself =
                |(index, spec)| Heir { spec, pair: Some(index), twins: vec![index], donors: Vec::new() };
            return policy.iter().enumerate().map(itself).collect();
        }
        let mut pairs = vec![None; policy.len()];
        for only_equal in [true, false] {
            for (index, spec) in policy.iter().enumerate() {
                let is_free_twin = |&own: &usize| {
                    let old = &self.meters[own].spec;
                    are_twins(spec, old) && (spec == old || !only_equal) && !pairs.contains(&Some(own))
                };
                pairs[index] = pairs[index].or((0..self.own).find(is_free_twin));
            }
        }
        let heirs: Vec<_> =
            policy.iter().zip(pairs).map(|(spec, pair)| self.heir(spec, pair, key_time)).collect();
        for heir in &heirs {
            self.note_if(heir.twins.iter().any(|&twin| twin >= self.own), "a remembered twin counts");
            self.note_if(heir.donors.iter().any(|&donor| donor >= self.own), "a remembered donor counts");
        }
        heirs
    }

    fn heir<'a>(&self, spec: &'a Spec, pair: Option<usize>, key_time: u64) -> Heir<'a> {
        let (own, remembered, old) =
            (0..self.own, self.own..self.meters.len(), |at: usize| &self.meters[at].spec);
        let twins = remembered.clone().filter(|&at| are_twins(spec, old(at)));
        let twins = match (pair, spec.is_bucket()) {
            (Some(pair), false) => vec![pair],
            (None, false) => twins.max_by_key(|&at| self.meters[at].idle_at(key_time)).into_iter().collect(),
            (Some(pair), true) => twins.filter(|&at| old(at) == spec).chain([pair]).collect(),
            (None, true) => twins.collect(),
        };
        let may_give = |&at: &usize| {
            let Spec { unit, limit, period, .. } = *old(at);
            pair.is_none() && spec.limit > 0 && limit > 0 && unit == spec.unit && period <= spec.period
        };
        let longest = own.clone().filter(may_give).map(|at| old(at).period).max();
        let mut donors: Vec<_> =
            own.clone().filter(may_give).filter(|&at| Some(old(at).period) == longest).collect();
        if own.into_iter().any(|at| old(at).limit == 0 && old(at).unit == spec.unit) {
            donors.extend(remembered.filter(may_give));
        }
        Heir { spec, pair, twins, donors }
    }

    /// What the rule would have if the key moved at `time`.
    fn would_have(&self, heir: &Heir, time: u64) -> Meter {
        let twin = heir.twins.iter().map(|&twin| &self.meters[twin]).max_by_key(|twin| twin.owed(time));
        let mut meter = twin.map_or(Meter::new(heir.spec), |twin| twin.under(heir.spec, time));
        let donated = heir.donors.iter().map(|&donor| self.meters[donor].used(time)).fold(0, u64::max);
        meter.inherit(time, donated.saturating_sub(meter.used(time)));
        meter
    }

    fn sources_idle_at(&self, heir: &Heir, from: u64) -> u64 {
        heir.twins.iter().chain(&heir.donors).map(|&at| self.meters[at].idle_at(from)).fold(from, u64::max)
    }

    /// The key's time, or the end of a lockout in a rule whose charges no heir has.
    fn opens_at(&self, heirs: &[Heir], time: u64) -> u64 {
        let is_carried =
            !self.meters[..self.own].iter().map(|meter| &meter.spec).eq(heirs.iter().map(|heir| heir.spec));
        let left = (0..self.meters.len())
            .filter(|at| is_carried && !heirs.iter().any(|heir| heir.twins.contains(at)));
        left.map(|at| self.meters[at].locked_until).fold(self.key_time(time), u64::max)
    }

    fn move_if_harmless(&mut self, policy: &[Spec], time: u64) {
        let (heirs, key_time) = (self.heirs(policy, time), self.key_time(time));
        if self.is_under(policy) {
            return;
        }
        let is_harmless = |heir: &Heir| {
            let meter = self.would_have(heir, key_time);
            heir.spec.limit > 0
                && (heir.spec.algorithm != Algorithm::SlidingLog || meter.used(key_time) <= heir.spec.limit)
                && meter.idle_at(key_time) <= self.sources_idle_at(heir, key_time)
        };
        if self.opens_at(&heirs, time) == key_time && heirs.iter().all(is_harmless) {
            self.note("a move is harmless");
            return self.move_to(policy, &heirs, key_time);
        }
        for heir in &heirs {
            if let Some(pair) = self.outrun_pair(heir) {
                self.note("a bucket becomes its pair");
                let old = self.meters[pair].clone();
                self.meters[pair] = old.under(heir.spec, key_time);
                if !self.are_all_paired(&heirs) {
                    self.remember(old, key_time);
                }
            }
        }
    }

    /// The heir's pair, if that is a bucket with a lower limit.
    fn outrun_pair(&self, heir: &Heir) -> Option<usize> {
        heir.pair.filter(|&pair| heir.spec.is_bucket() && self.meters[pair].spec.limit < heir.spec.limit)
    }

    fn are_all_paired(&self, heirs: &[Heir]) -> bool {
        heirs.len() == self.own && heirs.iter().all(|heir| heir.pair.is_some())
    }

    fn move_to(&mut self, policy: &[Spec], heirs: &[Heir], time: u64) {
        if self.is_under(policy) {
            return;
        }
        let is_remembered = |&at: &usize| {
            let old = &self.meters[at].spec;
            match heirs.iter().find(|heir| heir.pair == Some(at)) {
                Some(heir) => self.outrun_pair(heir).is_some() && !self.are_all_paired(heirs),
                None if at < self.own => true,
                None if old.is_bucket() => !policy.contains(old),
                None => !heirs.iter().any(|heir| heir.pair.is_none() && are_twins(heir.spec, old)),
            }
        };
        let remembered: Vec<_> =
            (0..self.meters.len()).filter(is_remembered).map(|at| self.meters[at].clone()).collect();
        (self.meters, self.own) =
            (heirs.iter().map(|heir| self.would_have(heir, time)).collect(), policy.len());
        remembered.into_iter().for_each(|meter| self.remember(meter, time));
    }

    fn remember(&mut self, meter: Meter, time: u64) {
        match self.meters[self.own..]
            .iter_mut()
            .find(|known| meter.spec.is_bucket() && known.spec == meter.spec)
        {
            Some(known) if known.owed(time) < meter.owed(time) => *known = meter,
            None if meter.used(time) > 0 => self.meters.push(meter),
            _ => {}
        }
    }

    fn note(&mut self, clause: &'static str) {
        self.note_if(true, clause);
    }

    fn note_if(&mut self, applies: bool, clause: &'static str) {
        if applies {
            *self.seen.entry(clause).or_default() += 1;
        }
    }
}
