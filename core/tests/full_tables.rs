//! Which key a full table gives up, in every kind of table and under every algorithm.

mod support;

use std::cell::Cell;
use std::sync::Arc;
use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::Relaxed;

use fastrand::Rng;
use support::{SECOND, at, policy};
use tickgate::{
    Algorithm, Clock, Cost, Decision, Fixed, Growing, KeyedLimiter, OnFull, Reason, Stats, SyncKeyedLimiter,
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

    /// How many of these new keys are refused.
    fn refusals(&mut self, keys: std::ops::Range<u64>, now: u64) -> u64 {
        keys.filter(|&key| self.check(key, 1, now).reason == Some(Reason::Full)).count() as u64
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

/// Keys are idle this long after a call, but not yet so long that arrivals take them back unasked.
const SOON: u64 = SECOND / 2;

/// A full table in which the keys that `is_idle` picks are idle at `SOON`. Also how many those are.
fn filled(
    (kind, algorithm): (Kind, Algorithm),
    keys: u64,
    on_full: OnFull,
    mut is_idle: impl FnMut(u64) -> bool,
) -> (Table, u64) {
    let mut table = Table::new(kind, &format!("2/100ms {algorithm}"), keys, on_full);
    let mut idle = 0;
    for key in 0..keys {
        call!(&mut table, 0, charge(key, 1)).unwrap();
        if is_idle(key) {
            idle += 1;
        } else {
            call!(&mut table, 0, block(key, std::time::Duration::from_nanos(HOUR))).unwrap();
        }
    }
    assert_eq!(table.stats().keys as u64, keys);
    (table, idle)
}

#[test]
fn newcomers_use_up_a_tenth_of_idle_keys_wherever_they_lie() {
    let mut rng = Rng::with_seed(2);
    for case in cases() {
        let (mut all_refused, mut all_idle) = (0, 0);
        for layout in ["scattered", "every tenth", "short runs", "first", "middle", "last"] {
            for now in [SOON, 10 * SECOND] {
                let keys = rng.u64(4_000..9_000);
                let (mut table, idle) = filled(case, keys, OnFull::Deny, |key| match layout {
                    "scattered" => rng.u8(..10) == 0,
                    "every tenth" => key % 10 == 0,
                    "short runs" => key / 50 % 10 == 0,
                    "first" => key * 10 / keys == 0,
                    "middle" => key * 10 / keys == 5,
                    _ => key * 10 / keys == 9,
                });
                let most = idle * 9 / 10;
                let refused = table.refusals(keys..keys + most, now);
                assert!(refused * 100 < most, "{case:?}, {layout}, {now}: {refused} of {most}");
                let refused = refused + table.refusals(keys + most..keys + idle, now);
                (all_refused, all_idle) = (all_refused + refused, all_idle + idle);
                assert_eq!(table.stats().evictions, 0);
            }
        }
        // The very last idle keys may lie in shards that no newcomer reaches.
        assert!(all_refused * 100 < all_idle, "{case:?}: {all_refused} of {all_idle}");
    }
}

#[test]
fn idle_keys_are_found_after_a_flood_that_found_none() {
    let mut rng = Rng::with_seed(3);
    for case in cases() {
        let (mut table, idle) = filled(case, 5_000, OnFull::Deny, |_| rng.u8(..10) == 0);
        assert_eq!(table.refusals(10_000..12_000, 0), 2_000);
        let refused = table.refusals(20_000..20_000 + idle / 2, SOON);
        assert!(refused * 100 < idle / 2, "{case:?}: {refused} of {}", idle / 2);
    }
}

#[test]
fn a_run_of_keys_that_refunds_made_idle_is_found() {
    for (kind, algorithm) in cases() {
        let mut table = Table::new(kind, &format!("2/hour {algorithm}"), 20_000, OnFull::Deny);
        assert_eq!(table.refusals(0..21_000, 0), 1_000);
        (5_000..7_000).for_each(|key| call!(&mut table, 0, refund(key, 1, at(0))).unwrap());
        let refused = table.refusals(30_000..31_800, 0);
        assert!(refused < 18, "{kind:?}, {algorithm}: {refused}");
    }
}

#[test]
fn a_table_that_stays_nine_tenths_busy_refuses_hardly_anyone() {
    const KEYS: u64 = 4_096;
    let mut rng = Rng::with_seed(4);
    for kind in KINDS {
        // A key is busy for a microsecond for each unit of its cost, and one arrives each microsecond.
        for spread in [0, KEYS * 8 / 10] {
            let mut table = Table::new(kind, "1000000/s", KEYS, OnFull::Deny);
            for key in 0..10 * KEYS {
                let _ = table.check(key, KEYS * 9 / 10 - spread + rng.u64(..=2 * spread), key * 1_000);
            }
            let stats = table.stats();
            assert!(stats.refusals * 100 < 9 * KEYS, "{kind:?}, {spread}: {stats:?}");
        }
    }
}

#[test]
fn a_table_that_evicts_takes_idle_keys_first() {
    let mut rng = Rng::with_seed(5);
    for case in cases() {
        let (mut table, idle) = filled(case, 5_000, OnFull::Evict, |_| rng.u8(..10) == 0);
        assert_eq!(table.refusals(10_000..10_000 + idle / 2, SOON), 0);
        assert!(table.stats().evictions * 100 < idle / 2, "{case:?}: {:?}", table.stats());
    }
}

#[test]
fn a_small_table_finds_its_only_idle_key() {
    for (keys, kind) in (1..=64).flat_map(|keys| KINDS.map(|kind| (keys, kind))) {
        for only in 0..keys {
            let (mut table, _) =
                filled((kind, Algorithm::TokenBucket), keys, OnFull::Deny, |key| key == only);
            assert_eq!([100, 101].map(|key| table.check(key, 1, SOON).allowed), [true, false]);
        }
    }
}

/// Storage that counts how often it is read, which is once for each entry and each lookup.
struct Counted<'a>(Vec<u64>, &'a Cell<u64>);

impl AsRef<[u64]> for Counted<'_> {
    fn as_ref(&self) -> &[u64] {
        self.1.set(self.1.get() + 1);
        &self.0
    }
}

impl AsMut<[u64]> for Counted<'_> {
    fn as_mut(&mut self) -> &mut [u64] {
        &mut self.0
    }
}

#[test]
fn a_flood_against_busy_keys_searches_once() {
    let (policy, reads) = (policy("1/hour"), Cell::new(0));
    let storage = Counted(vec![0; policy.table_words(10_000)], &reads);
    let mut table = KeyedLimiter::with_storage(policy, storage, OnFull::Deny, 1).unwrap();
    assert!((0..10_000).all(|key| table.allow(key, 1, at(key)).unwrap()));
    let mut refuse = |key: u64| {
        reads.set(0);
        assert_eq!(table.allow(key, 1, at(key * 1_000_000)), Ok(false));
        reads.get()
    };
    assert!((100..150).contains(&refuse(10_000)));
    assert!((10_001..20_000).all(|key| refuse(key) < 15));
}
