//! Who is served under overload, in a seeded simulation.

#[path = "support/service.rs"]
mod service;

use service::{group, serve};
use tickgate::{ConcurrencyLimiter, ConcurrencyOptions as Options, Timestamp};

/// Each with its workers. A small pool with no queue turns some away however it is run.
const POOLS: [(Options, usize); 4] = [
    (Options::fixed(32), 32),
    (Options::auto(), 32),
    (Options::fixed(10).queue(50), 10),
    (Options::auto().queue(50), 10),
];

#[test]
fn light_keys_get_through_beside_one_that_sends_nine_tenths() {
    for (options, workers) in POOLS {
        for light_keys in [3, 10, 1_000] {
            let served = serve(options, workers, &[group(2.7, 1, 0), group(0.3, light_keys, 0)]);
            assert!(served.shares[1] >= 0.95 && served.goodput >= 0.85, "{options:?}: {served:?}");
        }
    }
}

#[test]
fn a_high_priority_at_half_of_capacity_gets_through() {
    for (options, workers) in POOLS {
        let served = serve(options, workers, &[group(1.5, 5, -1), group(1.0, 5, 0), group(0.5, 5, 1)]);
        let [low, middle, high] = served.shares[..] else { unreachable!() };
        assert!(high >= 0.99 && middle > 3.0 * low && served.goodput >= 0.7, "{options:?}: {served:?}");
    }
}

#[test]
fn a_high_priority_that_overloads_the_service_by_itself_is_limited_too() {
    for (low, high) in [(0.3, 3.0), (2.0, 1.1)] {
        let served = serve(Options::auto(), 32, &[group(low, 1, 0), group(high, 1, 1)]);
        assert!(served.shares[0] < 0.05 && served.goodput >= 0.95 && served.last_limit < 80, "{served:?}");
    }
}

#[test]
fn heavy_keys_get_equal_shares_and_equal_keys_waste_nothing() {
    for (options, workers) in POOLS {
        let served = serve(options, workers, &[group(2.0, 1, 0), group(1.0, 1, 0)]);
        assert!(served.shares[1] >= 0.45, "{options:?}: {served:?}");
        let served = serve(options, workers, &[group(3.0, 10, 0)]);
        assert!(served.goodput >= 0.95, "{options:?}: {served:?}");
    }
}

#[test]
fn a_queue_too_long_for_its_callers_does_not_make_them_late() {
    for keys in [1, 1_000] {
        let served = serve(Options::fixed(10).queue(400), 10, &[group(1.5, keys, 0)]);
        assert!(served.goodput >= 0.95, "{served:?}");
    }
}

#[test]
fn a_reserve_shrinks_once_its_priority_needs_little_and_ends_with_the_overload() {
    let pool = ConcurrencyLimiter::new(Options::fixed(32)).unwrap();
    let fill = |held: &mut Vec<_>, priority| {
        held.extend(std::iter::from_fn(|| pool.try_acquire(priority, Timestamp::ZERO)))
    };
    let mut held = Vec::new();
    for _ in 0..40 {
        held.pop();
        fill(&mut held, 1);
    }
    held.truncate(1);
    fill(&mut held, 0);
    assert_eq!(held.len(), 20);
    for _ in 0..4_000 {
        held.pop();
        fill(&mut held, 0);
        drop(pool.try_acquire(1, Timestamp::ZERO));
    }
    assert!((29..32).contains(&held.len()), "{}", held.len());
    held.clear();
    fill(&mut held, 0);
    assert_eq!(held.len(), 32);
}
