//! Room and memory in a table whose keys are under several policies.

mod support;

use std::cell::Cell;
use std::time::Duration;

use fastrand::Rng;
use support::{SECOND, at, keyed, policy};
use tickgate::{
    ErrorKind, KeyedLimiter, Limiter, OnFull, Policy, Reason, SnapshotErrorKind, SyncKeyedLimiter,
    TableOptions,
};

/// Keys take from 3 to over 100 words under these, and more if they remember one.
const PLANS: [&str; 4] = ["9/h", "9/h fixed_window; 5/min", "9/h sliding_window", "50/h sliding_log"];

/// Policies are outside `max_bytes`, and so is what a table or shard needs with no keys.
const POLICY_BYTES: usize = size_of::<Policy>() + 100;
const SHARD_BYTES: usize = 5_000;

#[test]
fn max_keys_holds_under_several_policies() {
    for (max_keys, on_full) in
        [1, 9, 700, 3_000].into_iter().flat_map(|max| [(max, OnFull::Evict), (max, OnFull::Deny)])
    {
        let options = TableOptions::new().max_keys(max_keys).on_full(on_full).seed(1);
        let mut table = KeyedLimiter::new(policy(PLANS[0]), options).unwrap();
        let sharded = SyncKeyedLimiter::with_clock(policy(PLANS[0]), options, || at(0)).unwrap();
        for key in 0..max_keys.div_ceil(2) {
            assert_eq!((table.allow(key, 1, at(0)), sharded.allow(key, 1)), (Ok(true), Ok(true)));
        }
        let (plans, mut admitted) = (PLANS.map(policy), [max_keys.div_ceil(2); 2]);
        let handles = plans.clone().map(|plan| sharded.with_policy(plan).unwrap());
        for key in max_keys..4 * max_keys {
            table.set_policy(plans[key % 4].clone()).unwrap();
            let peeked = [table.peek(key, 1, at(0)), handles[key % 4].peek(key, 1)];
            let checked = [table.check(key, 1, at(0)), handles[key % 4].check(key, 1)];
            for ((peeked, checked), admitted) in peeked.into_iter().zip(checked).zip(&mut admitted) {
                let reason = checked.unwrap().reason;
                assert!(
                    reason == peeked.unwrap().reason && reason.is_none_or(|reason| reason == Reason::Full)
                );
                *admitted += usize::from(reason.is_none());
            }
        }
        let displaced = (2 * max_keys + max_keys.div_ceil(2)) as u64;
        for (stats, admitted) in [table.stats(), sharded.stats()].into_iter().zip(admitted) {
            let expected = if on_full == OnFull::Evict { (displaced, 0) } else { (0, displaced) };
            assert_eq!((stats.keys, (stats.evictions, stats.refusals)), (max_keys, expected), "{on_full:?}");
            assert_eq!(admitted as u64, max_keys as u64 + stats.evictions);
        }
        if on_full == OnFull::Deny {
            assert_eq!(handles[3].check(0, 1).unwrap().remaining, 48, "a key that moves keeps its place");
        }
    }
}

/// Fills a table under each plan in turn, first with the same keys and then with new ones.
fn fill(keys: usize, mut allow: impl FnMut(usize, usize)) {
    for (round, plan) in [0, 1, 2, 3, 0, 3, 2, 1, 0].into_iter().enumerate() {
        (0..keys).for_each(|key| allow(plan, key + round.saturating_sub(3) * keys));
    }
}

#[test]
fn max_bytes_holds_as_keys_change_size() {
    let plans = PLANS.map(policy);
    for (max_bytes, on_full) in
        [40_000, 1_200_000].into_iter().flat_map(|max| [(max, OnFull::Evict), (max, OnFull::Deny)])
    {
        let options = TableOptions::new().max_bytes(max_bytes).on_full(on_full).seed(1);
        let mut table = KeyedLimiter::new(&plans[0], options).unwrap();
        let sharded = SyncKeyedLimiter::with_clock(plans[0].clone(), options, || at(0)).unwrap();
        let keys = table.capacity() + 50;
        let alone = allocation_counter::measure(|| {
            fill(keys, |plan, key| {
                table.set_policy(&plans[plan]).unwrap();
                table.allow(key, 1, at(0)).unwrap();
            });
        });
        let shared = allocation_counter::measure(|| {
            let handles = plans.clone().map(|plan| sharded.with_policy(plan).unwrap());
            fill(keys, |plan, key| assert!(handles[plan].allow(key, 1).is_ok()));
        });
        for (heap, stats, shards) in
            [(alone, table.stats(), 1), (shared, sharded.stats(), (keys / 256).min(64))]
        {
            let outside = PLANS.len() * POLICY_BYTES + shards * SHARD_BYTES;
            assert!((max_bytes / 2..max_bytes + outside).contains(&(heap.bytes_max as usize)), "{heap:?}");
            assert!(stats.evictions + stats.refusals > 0, "the table was never full");
        }
    }
}

#[test]
fn a_key_with_no_room_to_grow_is_refused_and_keeps_what_it_had() {
    let options = TableOptions::new().max_bytes(4_000).on_full(OnFull::Deny);
    let mut limiter = KeyedLimiter::new(policy("9/h"), options).unwrap();
    (0..limiter.capacity()).for_each(|key| limiter.charge(key, 2, at(0)).unwrap());
    limiter.set_policy(policy("50/h sliding_log")).unwrap();
    assert_eq!(limiter.peek(0, 1, at(0)).unwrap().reason, Some(Reason::Full));
    assert_eq!(limiter.check(0, 1, at(0)).unwrap().reason, Some(Reason::Full));
    assert_eq!(limiter.charge(0, 1, at(0)).unwrap_err().kind(), ErrorKind::Full);
    limiter.refund(0, 1, at(0), at(0)).unwrap();
    limiter.block(0, Duration::from_secs(1), at(0)).unwrap();
    let status = limiter.status(0, at(0));
    assert_eq!((status.closed_for_ns, status.rules()[0].used), (SECOND, 1));
    assert_eq!(limiter.allow(0, 1, at(3_600 * SECOND)), Ok(true), "idle keys make room");
    assert_eq!(limiter.stats().evictions, 0);
}

#[test]
fn a_flood_under_one_policy_frees_no_key_that_another_limits() {
    let options = TableOptions::new().max_keys(100).seed(1);
    let mut limiter = KeyedLimiter::new(policy("3/day fixed_window"), options).unwrap();
    assert_eq!([limiter.allow("stays", 3, at(0)), limiter.allow("moves", 3, at(0))], [Ok(true), Ok(true)]);
    limiter.set_policy(policy("9/min")).unwrap();
    assert_eq!(limiter.allow("moves", 0, at(0)), Ok(true));
    assert!((0..5_000).all(|key| limiter.allow(key, 1, at(0)).unwrap()));
    limiter.set_policy(policy("3/day fixed_window")).unwrap();
    assert_eq!([limiter.allow("stays", 1, at(0)), limiter.allow("moves", 1, at(0))], [Ok(false), Ok(false)]);
}

#[test]
fn idle_keys_are_taken_back_under_any_policy_but_not_while_they_remember() {
    let (now, options) = (Cell::new(0), TableOptions::new().max_keys(200_000).seed(1));
    let first = SyncKeyedLimiter::with_clock(policy("1/day"), options, || at(now.get())).unwrap();
    assert_eq!(first.allow("remembers", 1), Ok(true));
    let handles =
        ["2/s", "2/s sliding_log", "2/s sliding_window"].map(|text| first.with_policy(policy(text)).unwrap());
    assert_eq!(handles[0].allow("remembers", 1), Ok(true));
    (0..10_000).for_each(|key| assert_eq!(handles[key % 3].allow(key, 1), Ok(true)));
    for key in 10_000..50_000 {
        now.set(now.get() + SECOND / 10);
        assert_eq!(handles[0].allow(key, 1), Ok(true));
    }
    assert!(first.stats().keys < 500 && first.stats().evictions == 0, "{:?}", first.stats());
    assert_eq!(first.allow("remembers", 1), Ok(false));
}

#[test]
fn no_key_is_lost_while_keys_move_between_sizes() {
    let extras = ["", "; 999/s", "; 999/s sliding_window", "; 999/s sliding_counter; 999/s"];
    let plans = extras.map(|extra| policy(&format!("999/day fixed_window{extra}")));
    let mut limiter = KeyedLimiter::new(&plans[0], TableOptions::new().seed(1)).unwrap();
    let (mut rng, mut counts) = (Rng::with_seed(3), [0; 3_000]);
    for step in 0..40_000 {
        let (key, now) = (rng.usize(..counts.len()), at(step * SECOND / 1_000));
        limiter.set_policy(rng.choice(&plans).unwrap()).unwrap();
        if rng.u8(..100) < if step / 10_000 == 2 { 90 } else { 10 } {
            limiter.reset(key, now);
            counts[key] = 0;
        } else {
            counts[key] += 1;
            assert_eq!(limiter.check(key, 1, now).unwrap().rules()[0].remaining, 999 - counts[key]);
        }
    }
    assert_eq!(limiter.stats().keys, counts.iter().filter(|&&count| count > 0).count());
}

#[test]
fn a_policy_that_no_handle_holds_and_no_key_uses_is_freed() {
    let now = Cell::new(0);
    let first =
        SyncKeyedLimiter::with_clock(policy("1/s"), TableOptions::new().max_keys(500), || at(now.get()))
            .unwrap();
    let handle = |limit: u64| first.with_policy(policy(&format!("{limit}/{}ms", 1_000 - limit))).unwrap();
    let held = |calls: &dyn Fn(u64)| allocation_counter::measure(|| (1..=400).for_each(calls)).bytes_current;
    let (all, few) = (400 * size_of::<Policy>() as i64, 40 * POLICY_BYTES as i64);
    assert!(held(&|limit| drop(handle(limit))) < few);

    let use_each = |limit| assert_eq!(handle(limit).allow(limit, 1), Ok(true));
    assert!(held(&use_each) > all);
    assert!(held(&|key| first.reset(key)) < -all, "a reset");

    held(&use_each);
    assert!(held(&|key| assert!(first.allow(key, 0).unwrap())).abs() < few, "the keys remember their rules");
    now.set(10 * SECOND);
    assert!(held(&|key| assert!(first.allow(key, 1).unwrap())) < few - all, "a call that forgets");

    held(&|key| first.reset(key));
    held(&use_each);
    let arrive = |nth| {
        now.set(now.get() + 10 * SECOND);
        (0..5).for_each(|key| assert!(first.allow(1_000 * nth + key, 1).unwrap()));
    };
    assert!(held(&arrive) < few - all, "keys that are taken back");
}

#[test]
fn a_key_that_goes_back_and_forth_for_ever_does_not_grow() {
    let plans = ["900/day; 5/s", "800/day; 7/s sliding_log", "0/day", "700/h sliding_window"].map(policy);
    let (mut limiter, mut rng) =
        (KeyedLimiter::new(&plans[0], TableOptions::new()).unwrap(), Rng::with_seed(1));
    for step in 0..5_000 {
        limiter.set_policy(rng.choice(&plans).unwrap()).unwrap();
        limiter.allow("key", 1, at(step * SECOND / 10)).unwrap();
        limiter.charge("key", rng.u64(..2), at(step * SECOND / 10)).unwrap();
        assert!(limiter.snapshot_len() < 1_500, "{step}: {}", limiter.snapshot_len());
    }
}

#[test]
fn too_few_bytes_for_a_policy_is_an_error_that_changes_nothing() {
    let (options, large) = (TableOptions::new().max_bytes(1_000), policy("100/h sliding_log"));
    let mut limiter = KeyedLimiter::new(policy("3/h"), options).unwrap();
    limiter.charge("key", 3, at(0)).unwrap();
    let before = limiter.snapshot();
    assert_eq!(limiter.set_policy(large.clone()).unwrap_err().kind(), ErrorKind::MaxBytes);
    assert_eq!(limiter.snapshot(), before);
    let shared = SyncKeyedLimiter::new(policy("3/h"), options).unwrap();
    assert_eq!(shared.with_policy(large.clone()).unwrap_err().kind(), ErrorKind::MaxBytes);

    let mut saved = keyed("100/h sliding_log");
    (0..2).for_each(|key| saved.charge(key, 1, at(SECOND)).unwrap());
    assert_eq!(limiter.restore_carrying(&saved.snapshot()).unwrap_err().kind(), SnapshotErrorKind::NoRoom);
    assert_eq!(
        (limiter.capacity(), limiter.snapshot()),
        (KeyedLimiter::new(policy("3/h"), options).unwrap().capacity(), before)
    );
}

#[test]
fn large_keys_keep_a_sharded_table_within_max_bytes() {
    let options = TableOptions::new().max_bytes(1_000_000).seed(1);
    let small = SyncKeyedLimiter::with_clock(policy("3/h"), options, || at(0)).unwrap();
    let fits = [100, 600, 900, 5_000].map(|limit| {
        let large =
            small.with_policy(policy(&format!("{limit}/h sliding_log"))).map_err(|error| error.kind())?;
        let heap = allocation_counter::measure(|| (0..2_000).for_each(|key| large.charge(key, 1).unwrap()));
        assert!(heap.bytes_max < 1_000_000 + 64 * 1_000, "{limit}: {heap:?}");
        (0..2_000).for_each(|key| large.reset(key));
        Ok(())
    });
    assert_eq!(fits, [Ok(()), Ok(()), Err(ErrorKind::MaxBytes), Err(ErrorKind::MaxBytes)]);
}

#[test]
fn too_little_storage_for_a_policy_is_an_error_that_changes_nothing() {
    let mut single = Limiter::<[u64; 4]>::fixed(policy("3/h")).unwrap();
    single.charge(3, at(0)).unwrap();
    let before = single.snapshot();
    assert_eq!(single.set_policy(policy("3/h; 1/s"), at(SECOND)).unwrap_err().kind(), ErrorKind::Storage);
    assert_eq!(single.snapshot(), before);

    let (small, large) = (policy("3/3s"), policy("3/3s sliding_log"));
    let storage = vec![0; large.table_words(3) - 1];
    let mut table = KeyedLimiter::with_storage(small, storage, OnFull::Deny, 0).unwrap();
    (1..=3).for_each(|key| table.charge(key, key, at(0)).unwrap());
    let before = table.snapshot();
    assert_eq!(table.set_policy(large.clone(), at(SECOND - 1)).unwrap_err().kind(), ErrorKind::Storage);
    assert_eq!(table.snapshot(), before);
    table.set_policy(large, at(SECOND)).unwrap();
    assert_eq!(
        (table.stats().keys, table.status(3, at(SECOND)).rules()[0].used),
        (2, 2),
        "an idle key needs none"
    );
}
