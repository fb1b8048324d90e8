//! Which key a full table gives up, in every kind of table and under every algorithm.

mod support;

use std::sync::Arc;
use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::Relaxed;

use fastrand::Rng;
use support::{SECOND, at, policy};
use tickgate::{
    Algorithm, Clock, Cost, Decision, Fixed, Growing, KeyedLimiter, OnFull, Stats, SyncKeyedLimiter,
    TableOptions, Timestamp,
};

const HOUR: u64 = 3_600 * SECOND;

#[derive(Clone, Copy, Debug)]
enum Kind {
    Fixed,
    Growing,
    Sharded,
}

const KINDS: [Kind; 3] = [Kind::Fixed, Kind::Growing, Kind::Sharded];

#[derive(Clone, Default)]
struct Dial(Arc<AtomicU64>);

impl Clock for Dial {
    fn now(&self) -> Timestamp {
        at(self.0.load(Relaxed))
    }
}

enum Table {
    Fixed(Box<KeyedLimiter<Fixed<Vec<u64>>>>),
    Growing(Box<KeyedLimiter<Growing>>),
    Sharded(Box<SyncKeyedLimiter<Dial>>, Dial),
}

/// Makes the same call on any kind of table, at the time `$now`.
macro_rules! call {
    ($table:expr, $now:expr, $method:ident($($argument:expr),*)) => {
        match $table {
            Table::Fixed(table) => table.$method($($argument,)* at($now)),
            Table::Growing(table) => table.$method($($argument,)* at($now)),
            Table::Sharded(table, dial) => {
                dial.0.store($now, Relaxed);
                table.$method($($argument),*)
            }
        }
    };
}

impl Table {
    fn new(kind: Kind, text: &str, keys: u64, on_full: OnFull) -> Self {
        let (policy, keys, dial) = (policy(text), keys as usize, Dial::default());
        let options = TableOptions::new().max_keys(keys).on_full(on_full).seed(1);
        match kind {
            Kind::Fixed => {
                let storage = vec![0; policy.table_words(keys)];
                Self::Fixed(KeyedLimiter::with_storage(policy, storage, on_full, 1).unwrap().into())
            }
            Kind::Growing => Self::Growing(KeyedLimiter::new(policy, options).unwrap().into()),
            Kind::Sharded => Self::Sharded(
                SyncKeyedLimiter::with_clock(policy, options, dial.clone()).unwrap().into(),
                dial,
            ),
        }
    }

    /// `check`, which `peek` must foretell.
    fn check<'c>(&mut self, key: u64, cost: impl Into<Cost<'c>> + Copy, now: u64) -> Decision {
        let peeked = call!(&mut *self, now, peek(key, cost)).unwrap();
        let checked = call!(&mut *self, now, check(key, cost)).unwrap();
        assert_eq!((peeked.reason, peeked.retry_after_ns), (checked.reason, checked.retry_after_ns));
        checked
    }

    fn stats(&self) -> Stats {
        match self {
            Self::Fixed(table) => table.stats(),
            Self::Growing(table) => table.stats(),
            Self::Sharded(table, _) => table.stats(),
        }
    }
}

/// Sends `calls` calls from each of many new keys, and checks that key 0 is as it was.
fn assert_survives_a_flood(
    table: &mut Table,
    keys: u64,
    cost: Cost<'_>,
    calls: u32,
    now: u64,
    context: &str,
) {
    let before = call!(&mut *table, now, status(0));
    for key in (1..=3 * keys).flat_map(|key| (0..calls).map(move |_| key)) {
        call!(&mut *table, now, allow(key, cost)).unwrap();
    }
    assert!(table.stats().evictions >= 2 * keys, "{context}");
    assert_eq!(call!(table, now, status(0)), before, "{context}");
}

#[test]
fn a_key_that_spent_its_day_outlasts_keys_that_spent_a_second() {
    let mut rng = Rng::with_seed(1);
    for kind in KINDS {
        let keys = if let Kind::Sharded = kind { 512 } else { 20 };
        for (long, case) in Algorithm::ALL.iter().flat_map(|long| (0..16).map(move |case| (long, case))) {
            let [swapped, nearly, denied, flood_is_denied] = [1, 2, 4, 8].map(|bit| case & bit != 0);
            let mut rules =
                [format!("1/s {}", rng.choice(Algorithm::ALL).unwrap()), format!("20/day {long}")];
            rules.rotate_left(usize::from(swapped));
            let text = rules.join("; ");
            for pause in [0, 5 * SECOND, 2 * HOUR] {
                let mut table = Table::new(kind, &text, keys, OnFull::Evict);
                let spent = if nearly { 18 } else { 20 };
                (1..=spent).for_each(|nth| call!(&mut table, 2 * nth * SECOND, charge(0, 1)).unwrap());
                let last = 2 * spent * SECOND;
                assert!(!denied || !table.check(0, 1, last).allowed);
                let (calls, context) =
                    (1 + u32::from(flood_is_denied), format!("{kind:?}, {text}, case {case}, {pause} ns"));
                assert_survives_a_flood(&mut table, keys, 1.into(), calls, last + pause, &context);
            }
        }
    }
}

#[test]
fn a_key_that_spent_a_short_rule_outlasts_keys_with_a_sliver_of_a_long_one() {
    for (kind, algorithm) in cases() {
        let text = format!("5/15min {algorithm}; 1000 tokens/day {algorithm}");
        let mut table = Table::new(kind, &text, 512, OnFull::Evict);
        call!(&mut table, 0, charge(0, &[("requests", 5)])).unwrap();
        assert_survives_a_flood(&mut table, 512, Cost::InOrder(&[1, 20]), 1, SECOND, &text);
    }
}

fn cases() -> impl Iterator<Item = (Kind, Algorithm)> {
    KINDS.into_iter().flat_map(|kind| Algorithm::ALL.iter().map(move |&algorithm| (kind, algorithm)))
}
