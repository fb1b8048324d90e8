//! Who gets room in a table, and what that costs in memory.

mod support;

use std::collections::HashMap;
use std::time::Duration;

use fastrand::Rng;
use support::{SECOND, at, keyed, policy};
use tickgate::{Algorithm, ErrorKind, Growing, Key, KeyedLimiter, OnFull, Reason, TableOptions};

fn bounded(text: &str, max_keys: usize, on_full: OnFull) -> KeyedLimiter<Growing> {
    KeyedLimiter::new(policy(text), TableOptions::new().max_keys(max_keys).on_full(on_full).seed(1)).unwrap()
}

#[test]
fn a_flood_of_new_keys_frees_no_limited_key_and_takes_no_memory() {
    for algorithm in Algorithm::ALL {
        for (max_keys, on_full) in
            [2, 9, 500].into_iter().flat_map(|max| [(max, OnFull::Evict), (max, OnFull::Deny)])
        {
            let mut limiter = bounded(&format!("3/hour {algorithm}"), max_keys, on_full);
            assert_eq!(limiter.allow("abuser", 3, at(0)), Ok(true));
            let mut flood = |keys: std::ops::Range<usize>| {
                keys.filter(|&key| limiter.allow(key, 1, at(key as u64 * 1_000)).unwrap()).count()
            };
            let mut admitted = flood(0..max_keys);
            let heap = allocation_counter::measure(|| admitted += flood(max_keys..100 * max_keys));
            assert_eq!(heap.count_total, 0);

            let context = format!("{algorithm}, {max_keys} keys, {on_full:?}");
            assert_eq!(
                limiter.check("abuser", 1, at(SECOND)).unwrap().reason,
                Some(Reason::Limit),
                "{context}"
            );
            let (stats, displaced) = (limiter.stats(), 99 * max_keys as u64 + 1);
            let expected = match on_full {
                OnFull::Evict => (100 * max_keys, displaced, 0),
                _ => (max_keys - 1, 0, displaced),
            };
            assert_eq!((admitted, stats.evictions, stats.refusals), expected, "{context}");
            assert_eq!((stats.keys, stats.admissions), (max_keys, admitted as u64 + 1));
            assert_eq!(stats.denials, stats.refusals + 1);
        }
    }
}

#[test]
fn a_flood_spares_a_run_of_limited_keys_and_blocked_ones() {
    let mut limiter = bounded("3/hour", 1_000, OnFull::Evict);
    for key in 0..200 {
        limiter.charge(key, 3, at(0)).unwrap();
        limiter.block(1_000 + key, Duration::from_secs(60), at(0)).unwrap();
    }
    assert!((10_000..60_000).all(|key| limiter.allow(key, 1, at(0)).unwrap()));
    assert!((0..200).chain(1_000..1_200).all(|key| !limiter.allow(key, 1, at(0)).unwrap()));
}

#[test]
fn a_flood_spares_limited_keys_that_arrived_in_turns_with_it() {
    for max_keys in [16, 64, 1_000, 1_024] {
        let mut limiter = bounded("3/hour", max_keys, OnFull::Evict);
        (0..max_keys).for_each(|key| limiter.charge(key, [3, 1][key % 2], at(0)).unwrap());
        assert!((max_keys..20 * max_keys).all(|key| limiter.allow(key, 1, at(0)).unwrap()));
        assert!((0..max_keys).step_by(2).all(|key| !limiter.allow(key, 1, at(0)).unwrap()), "{max_keys}");
    }
}

#[test]
fn a_key_that_is_being_denied_outlasts_others_that_used_as_much() {
    let mut limiter = bounded("1/hour leaky_bucket", 50, OnFull::Evict);
    assert_eq!([0, 1].map(|now| limiter.allow("abuser", 1, at(now)).unwrap()), [true, false]);
    assert!((2..5_000).all(|key| limiter.allow(key, 1, at(key)).unwrap()));
    assert_eq!(limiter.allow("abuser", 1, at(SECOND)), Ok(false));
}

#[test]
fn a_refused_key_is_told_when_there_is_room() {
    let mut limiter = bounded("100/100s", 100, OnFull::Deny);
    let mut rng = Rng::with_seed(4);
    (0..100).for_each(|key| limiter.charge(key, rng.u64(10..=100), at(0)).unwrap());
    assert_eq!(limiter.charge("new", 1, at(0)).unwrap_err().kind(), ErrorKind::Full);
    assert_eq!(limiter.block("new", Duration::from_secs(1), at(0)).unwrap_err().kind(), ErrorKind::Full);
    assert_eq!(limiter.allow("new", 0, at(0)), Ok(true), "a free call needs no room");
    assert_eq!(limiter.check("new", 101, at(0)).unwrap().reason, Some(Reason::Never));

    let peeked = limiter.peek("new", 1, at(0)).unwrap();
    let refused = limiter.check("new", 1, at(0)).unwrap();
    assert_eq!((refused, refused.reason), (peeked, Some(Reason::Full)));
    assert_eq!(limiter.allow("new", 1, at(refused.retry_after_ns.unwrap())), Ok(true));
    assert_eq!(limiter.stats().evictions, 0);
}

#[test]
fn idle_keys_are_taken_back_as_others_arrive() {
    let mut limiter = keyed("1/s");
    let heap = allocation_counter::measure(|| {
        (0..50_000).for_each(|key| assert_eq!(limiter.allow(key, 1, at(0)), Ok(true)));
        (1..100_000u64)
            .for_each(|key| assert_eq!(limiter.allow(key << 20, 1, at(key * SECOND / 10)), Ok(true)));
    });
    assert!(limiter.stats().keys < 100, "{:?}", limiter.stats());
    assert!(heap.bytes_current < heap.bytes_max as i64 / 5, "{heap:?}");
    assert_eq!(limiter.stats().evictions, 0);
}

#[test]
fn memory_stays_within_max_bytes() {
    for text in ["3/h", "3/h sliding_window; 5/h", "2000/h sliding_log"] {
        for max_bytes in [40_000, 333_333, 2_000_000] {
            let mut limiter =
                KeyedLimiter::new(policy(text), TableOptions::new().max_bytes(max_bytes)).unwrap();
            let keys = 2 * limiter.capacity();
            let heap = allocation_counter::measure(|| {
                (0..keys).for_each(|key| limiter.charge(key, 1, at(0)).unwrap())
            });
            assert!((max_bytes / 2..=max_bytes).contains(&(heap.bytes_max as usize)), "{text}: {heap:?}");
        }
    }
}

#[test]
fn no_key_is_lost_while_the_table_grows_and_shrinks() {
    let (mut limiter, mut counts) = (keyed("1000/day fixed_window"), HashMap::new());
    let mut rng = Rng::with_seed(2);
    for step in 0..300_000 {
        let key = rng.u32(..=step / 8);
        if rng.u32(..100) < if step / 50_000 == 3 { 95 } else { 30 } {
            limiter.reset(key, at(0));
            counts.remove(&key);
        } else {
            let count = counts.entry(key).and_modify(|count| *count += 1).or_insert(1);
            assert_eq!(limiter.check(key, 1, at(0)).unwrap().remaining, 1000 - *count);
        }
    }
    assert_eq!(limiter.stats().keys, counts.len());
}

#[test]
fn a_number_is_the_same_key_as_its_text() {
    for number in [0, 1, 9_999_999, 10_u64.pow(15) - 1, 10_u64.pow(15), u64::MAX] {
        assert_eq!(Key::from(number), Key::from(&number.to_string()));
    }
    for number in [-1, i64::MIN, i64::MAX] {
        assert_eq!(Key::from(number), Key::from(number.to_string().as_bytes()));
    }
    assert_eq!(Key::default(), Key::from(""));
}

#[test]
fn different_bytes_are_different_keys() {
    let mut texts: Vec<Vec<u8>> = ["01", "+1", "1 ", "1.0", "18446744073709551616"].map(Into::into).into();
    for len in 0..40 {
        for fill in [0, b'0', b'1', b'a'] {
            texts.push(vec![fill; len]);
            texts.extend((0..len).map(|at| [vec![fill; at], vec![b'7'], vec![fill; len - at - 1]].concat()));
        }
    }
    let mut seen = HashMap::new();
    for text in &texts {
        assert_eq!(*seen.entry(Key::from(text.as_slice())).or_insert(text), text);
    }
}
