//! Seeded policies that have something in common, and calls that switch among them.
#![allow(dead_code, reason = "each test binary uses a part")]

use fastrand::Rng;
use tickgate::{Algorithm, Growing, KeyedLimiter, Policy, TableOptions};

use crate::support::{Call, SECOND, Spec, calls, policy, text};

/// Periods so short that calls often fall on a boundary.
pub const SHORT: u64 = 16;

/// Short periods, and ones that no limit divides.
pub const SCALES: &[u64] = &[SHORT, 10 * SECOND];

/// Two to four policies. The first two are led by a given pair of algorithms.
pub struct Family {
    pub specs: Vec<Vec<Spec>>,
    pub policies: Vec<Policy>,
    pub rng: Rng,
    seed: u64,
    max_period: u64,
}

/// `each` families for every ordered pair of algorithms. Their longest periods take turns from `scales`.
pub fn families(each: u64, scales: &[u64]) -> impl Iterator<Item = Family> {
    let count = Algorithm::ALL.len();
    (0..each as usize * count * count).map(move |seed| {
        let pair = [seed % count, seed / count % count].map(|index| Algorithm::ALL[index]);
        Family::new(seed as u64, pair, scales[seed / count / count % scales.len()])
    })
}

impl Family {
    fn new(seed: u64, [first, second]: [Algorithm; 2], max_period: u64) -> Self {
        let mut family =
            Self { specs: Vec::new(), policies: Vec::new(), rng: Rng::with_seed(seed), seed, max_period };
        let mut old = vec![family.rule(first, &[])];
        for _ in 0..family.rng.usize(..4) / 2 {
            old.push(family.any_rule(&old));
        }
        let mut new = old.clone();
        new[0] = match first == second && family.rng.bool() {
            true => family.with_other_limit(&old[0]),
            false => Spec { unit: old[0].unit, ..family.rule(second, &old) },
        };
        if family.rng.bool() {
            family.vary(&mut new);
        }
        let mut specs = vec![old, new];
        for _ in 0..family.rng.usize(..=2) {
            let mut varied = family.rng.choice(&specs).unwrap().clone();
            (0..family.rng.usize(1..=2)).for_each(|_| family.vary(&mut varied));
            specs.push(varied);
        }
        family.with(specs)
    }

    /// The same family with only these policies.
    pub fn with(self, mut specs: Vec<Vec<Spec>>) -> Self {
        for rules in &mut specs {
            // Only one rule of a policy may have several caps.
            rules
                .iter_mut()
                .filter(|rule| rule.caps.len() > 1)
                .skip(1)
                .for_each(|rule| rule.caps.truncate(1));
        }
        Self { policies: specs.iter().map(|rules| policy(&text(rules))).collect(), specs, ..self }
    }

    /// The same rule with any limit and burst, which now and then is 0.
    pub fn with_other_limit(&mut self, rule: &Spec) -> Spec {
        let Spec { limit, burst, .. } = Spec::random(&mut self.rng, rule.algorithm, 1, false);
        tidy(Spec { limit, burst, ..rule.clone() })
    }

    /// A growing table under the first policy.
    pub fn keyed(&self) -> KeyedLimiter<Growing> {
        KeyedLimiter::new(self.policies[0].clone(), TableOptions::new().seed(self.seed)).unwrap()
    }

    /// `count` calls on `keys` keys, each with the number of its policy.
    pub fn calls(&mut self, count: usize, keys: u64) -> Vec<(usize, Call)> {
        let (mut under, stay) = (0, self.rng.choice([1, 4, 12]).unwrap());
        let pace = self.max_period / self.rng.u64(2..=5);
        let calls = calls(&mut self.rng, 100 * self.max_period, pace, keys).take(count);
        let switch = |call| {
            if self.rng.u8(..stay) == 0 {
                under = self.rng.usize(..self.specs.len());
            }
            (under, call)
        };
        calls.map(switch).collect()
    }

    /// It often has the period of one of `others`, as twins and tied donors do.
    fn rule(&mut self, algorithm: Algorithm, others: &[Spec]) -> Spec {
        let mut rule = Spec::random(&mut self.rng, algorithm, self.max_period, true);
        if let Some(other) = self.rng.choice(others)
            && other.period >= rule.slices
            && self.rng.bool()
        {
            rule.period = other.period;
        }
        tidy(Spec { unit: if self.rng.u8(..6) == 0 { "tokens" } else { "requests" }, ..rule })
    }

    fn any_rule(&mut self, others: &[Spec]) -> Spec {
        let algorithm = *self.rng.choice(Algorithm::ALL).unwrap();
        self.rule(algorithm, others)
    }

    fn vary(&mut self, rules: &mut Vec<Spec>) {
        let index = self.rng.usize(..rules.len());
        match self.rng.u8(..10) {
            0 => rules[index] = tidy(Spec { limit: 0, ..rules[index].clone() }),
            1 => rules[index] = self.any_rule(rules),
            2 if rules.len() > 1 => drop(rules.remove(index)),
            3 if rules.len() > 1 => self.rng.shuffle(rules),
            4 if rules.len() < 4 => rules.push(self.any_rule(rules)),
            5 if rules.len() < 4 => rules.push(self.with_other_limit(&rules[index])),
            6 if rules.len() < 4 => rules.insert(0, rules[index].clone()),
            _ => rules[index] = self.with_other_limit(&rules[index]),
        }
    }
}

impl std::fmt::Display for Family {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(f, "seed {}, {:?}", self.seed, self.specs.iter().map(|rules| text(rules)).collect::<Vec<_>>())
    }
}

/// Clears what the algorithm ignores, so that equal rules have equal specs.
fn tidy(spec: Spec) -> Spec {
    let is = |algorithm| spec.algorithm == algorithm;
    let (has_burst, has_slices) =
        (is(Algorithm::TokenBucket) && spec.limit > 0, is(Algorithm::SlidingWindow));
    Spec {
        burst: if has_burst { spec.burst } else { spec.limit },
        aligned: spec.aligned && is(Algorithm::FixedWindow),
        slices: if has_slices { spec.slices } else { 1 },
        strict: spec.strict && has_slices,
        caps: if has_slices { spec.caps } else { Vec::new() },
        ..spec
    }
}

pub fn are_twins(one: &Spec, other: &Spec) -> bool {
    one.limit > 0
        && other.limit > 0
        && Spec { limit: other.limit, burst: other.burst, ..one.clone() } == *other
}
