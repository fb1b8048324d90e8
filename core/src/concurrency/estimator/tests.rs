use super::service::{SECOND, Service, Tally};
use super::*;

/// A service that has met a light load.
fn warm(workers: usize) -> Service {
    let mut service = Service::new(workers);
    service.run(0.6, 200);
    service
}

/// Under overload, the workers stay busy and the queue behind them stays short.
#[track_caller]
fn assert_holds_the_knee(service: &mut Service, load: f64) -> Tally {
    // Long enough for a second probe to correct the first.
    service.run(load, 1500);
    let tally = service.run(load, 1000);
    let busy =
        tally.goodput() * (1.0 - if service.instant.1 == Outcome::Ok { service.instant.0 } else { 0.0 });
    assert!(busy > 0.95 && tally.most <= 3 * service.workers as u32 + 12, "{tally:?}");
    tally
}

/// Fills the pool with calls that all take `latency`, and turns as many away.
fn wave(estimator: &mut Estimator, now: &mut u64, latency: u64, outcome: Outcome) {
    let (since, count) = (*now, estimator.limit());
    (0..count).for_each(|in_flight| estimator.started(since, in_flight));
    (0..count).for_each(|_| estimator.found_full(since));
    *now += latency;
    (1..=count).rev().for_each(|in_flight| estimator.finished(*now, since, in_flight, outcome));
}

#[test]
fn is_small() {
    assert!(size_of::<Estimator>() <= 192);
}

#[test]
fn finds_the_knee_from_cold() {
    for workers in [1, 4, 32, 300] {
        assert_holds_the_knee(&mut Service::new(workers), 3.0);
    }
}

#[test]
fn finds_the_knee_on_any_scale_of_time() {
    for mean in [100, 10_000, 20 * 86_400 * SECOND] {
        let mut service = Service::new(32);
        service.mean = mean;
        assert_holds_the_knee(&mut service, 2.0);
    }
}

#[test]
fn does_not_drift_up_under_long_overload() {
    for load in [1.02, 1.1, 2.0] {
        let mut service = warm(32);
        service.run(load, 20_000);
        // Barely over capacity, it comes and goes, and so gets the room of a burst.
        let tally = service.run(load, 1000);
        assert!(tally.most <= if load < 2.0 { 200 } else { 80 }, "{tally:?}");
    }
}

#[test]
fn probes_are_shallow_and_rare() {
    let mut service = warm(32);
    service.run(3.0, 500);
    let tally = service.run(3.0, 5000);
    assert!((16..32).contains(&tally.least) && tally.goodput() > 0.985, "{tally:?}");
}

#[test]
fn follows_capacity_down_and_up() {
    let mut service = warm(100);
    for workers in [100, 10, 200] {
        service.workers = workers;
        assert_holds_the_knee(&mut service, 2.0);
    }
}

#[test]
fn keeps_the_limit_of_a_service_that_has_only_slowed() {
    for factor in [2, 10] {
        let mut service = warm(100);
        service.run(2.0, 1000);
        service.mean *= factor;
        let tally = service.run(2.0, 400);
        assert!(tally.goodput() > 0.93, "{tally:?}");
    }
}

#[test]
fn one_very_fast_reply_does_not_collapse_it() {
    for mut service in [Service::new(32), warm(32)] {
        let (now, in_flight) = (service.now, service.in_flight());
        service.estimator.started(now, in_flight);
        service.estimator.finished(now, now, in_flight + 1, Outcome::Ok);
        let tally = service.run(2.0, 200);
        assert!(tally.least >= 16 && tally.goodput() > 0.93, "{tally:?}");
    }
}

#[test]
fn a_share_of_very_fast_replies_neither_collapses_it_nor_hides_the_queue() {
    for share in [0.1, 0.5, 0.9] {
        let mut service = warm(32);
        service.instant = (share, Outcome::Ok);
        assert_holds_the_knee(&mut service, 2.0);
    }
}

#[test]
fn a_healthy_service_is_not_probed() {
    for workers in [4, 32, 300] {
        let tally = warm(workers).run(0.6, 2000);
        assert!(tally.refused <= tally.offered / 500 && tally.least > workers as u32, "{tally:?}");
    }
}

#[test]
fn does_not_grow_while_unused() {
    let tally = Service::new(1000).run(0.005, 20_000);
    assert!(tally.most <= 2 * START, "{tally:?}");
}

#[test]
fn ignored_calls_leave_it_alone() {
    for (load, latency) in [(0.6, 0), (0.6, 60 * SECOND), (3.0, 0), (3.0, 60 * SECOND)] {
        let mut service = warm(32);
        service.run(load, 500);
        service.wait_until(service.now + SECOND);
        let limit = service.limit();
        for _ in 0..200 {
            wave(&mut service.estimator, &mut service.now, latency, Outcome::Ignored);
            assert_eq!(service.limit(), limit);
        }
        let tally = service.run(load, 100);
        assert!(tally.least >= 20 && tally.most <= 100, "{tally:?}");
    }
}

#[test]
fn instant_errors_among_good_replies_teach_nothing() {
    let mut service = warm(32);
    service.instant = (0.9, Outcome::Ignored);
    assert_holds_the_knee(&mut service, 2.0);
}

#[test]
fn instant_overloads_hold_it_near_what_the_backend_takes() {
    for workers in [10, 100] {
        let mut service = warm(workers);
        service.sheds = true;
        service.run(3.0, 100);
        let tally = service.run(3.0, 1000);
        // With no limit, twice as many would be overloaded as ok.
        assert!(tally.overloaded < tally.ok / 4 && tally.goodput() > 0.7, "{tally:?}");
    }
}

#[test]
fn a_few_overloads_that_load_does_not_cause_are_borne() {
    let mut service = warm(32);
    service.instant = (0.03, Outcome::Overloaded);
    let tally = service.run(0.6, 2000);
    assert!(tally.refused < tally.offered / 100, "{tally:?}");
}

#[test]
fn falls_to_the_least_when_all_is_overloaded_and_then_recovers() {
    for latency in [0, 10 * SECOND] {
        for mut service in [Service::new(100), warm(100)] {
            service.wait_until(service.now + SECOND);
            for _ in 0..100 {
                wave(&mut service.estimator, &mut service.now, latency, Outcome::Overloaded);
            }
            assert_eq!(service.limit(), 1);
            service.run(0.6, 200);
            let tally = service.run(0.6, 200);
            assert!(tally.refused < tally.offered / 100, "{latency} {tally:?}");
        }
    }
}

#[test]
fn recovers_after_a_stall() {
    let mut service = warm(32);
    service.deadline = SECOND;
    let mean = core::mem::replace(&mut service.mean, 30 * SECOND);
    service.run(360.0, 10);
    assert!(service.limit() < 16);
    service.wait_until(service.now + 60 * SECOND);
    service.mean = mean;
    service.run(0.6, 200);
    let tally = service.run(0.6, 200);
    assert!(tally.refused < tally.offered / 100, "{tally:?}");
}

#[test]
fn calls_that_hang_do_not_block_a_probe_or_lift_the_limit_for_ever() {
    let mut service = warm(32);
    while matches!(service.estimator.mode, Mode::Follow { .. }) {
        service.run(3.0, 1);
    }
    let (estimator, hung) = (&mut service.estimator, 60);
    estimator.started(service.now, hung - 1);
    estimator.found_full(service.now + SECOND / 10);
    assert!(estimator.limit() < hung);
    estimator.found_full(service.now + 10 * SECOND);
    let limit = estimator.limit();
    assert!(limit > hung);
    estimator.started(service.now + 10 * SECOND, limit - 1);
    estimator.found_full(service.now + 1000 * SECOND);
    assert_eq!(estimator.limit(), limit);
}

/// Sends waves until a probe begins, and counts them.
fn waves_until_probe(service: &mut Service, latency: u64) -> usize {
    let begins_probe = |_: &usize| {
        wave(&mut service.estimator, &mut service.now, latency, Outcome::Ok);
        matches!(service.estimator.mode, Mode::Probe { .. })
    };
    (1..1000).find(begins_probe).unwrap()
}

#[test]
fn a_stalled_pool_loses_its_spare_slots_until_it_moves() {
    let mut service = Service::new(8);
    service.run(0.4, 500);
    let (limit, start) = (service.limit(), service.now);
    service.estimator.started(start, limit - 1);
    service.estimator.found_full(start + service.mean);
    assert_eq!(service.limit(), limit);
    service.estimator.found_full(start + 2 * service.mean);
    assert!(service.limit() < limit, "{limit}");
    service.run(0.4, 50);
    assert!(service.limit() + 2 >= limit, "{limit}");
}

#[test]
fn a_probe_ends_when_the_service_recovers() {
    let mut service = warm(200);
    service.wait_until(service.now + SECOND);
    let mean = service.mean;
    waves_until_probe(&mut service, 100 * mean);
    wave(&mut service.estimator, &mut service.now, 2 * mean, Outcome::Ok);
    assert!(matches!(service.estimator.mode, Mode::Follow { .. }));
}

#[test]
fn overload_from_the_start_is_probed_sooner_than_a_burst() {
    let mut cold = Service::new(32);
    let mean = cold.mean;
    wave(&mut cold.estimator, &mut cold.now, mean, Outcome::Ok);
    let [cold, calm] = [cold, warm(32)].map(|mut service| waves_until_probe(&mut service, 3 * mean));
    assert!(cold < calm, "{cold} {calm}");
}

#[test]
fn great_delay_shortens_the_rest_between_probes() {
    let [slight, great] = [3, 30].map(|factor| {
        let mut service = warm(32);
        service.run(3.0, 2000);
        service.estimator.mode = Mode::Follow { strain: 0, rest: 1000 * service.mean * ONE };
        let latency = factor * service.mean;
        waves_until_probe(&mut service, latency) as u64 * factor
    });
    assert!(3 * great < slight, "{slight} {great}");
}

#[test]
fn long_idleness_changes_nothing() {
    let [brief, long] = [SECOND, 365 * 86_400 * SECOND].map(|idle| {
        let mut service = warm(32);
        service.wait_until(service.now + idle);
        // Too short to be overload.
        service.run(3.0, 8).least
    });
    assert!(brief > 32 && long > 32, "{brief} {long}");
}

#[test]
fn opens_quickly_for_a_crowd() {
    let mut service = Service::new(2000);
    let admitted = core::array::from_fn::<_, 9, _>(|_| {
        service.wait_until(service.now + SECOND);
        (0..1000).filter(|_| service.call()).count()
    });
    assert_eq!(admitted.last(), Some(&1000), "{admitted:?}");

    let mut service = Service::new(2000);
    service.queue = 1000;
    (0..1000).for_each(|_| _ = service.call());
    service.wait_until(15 * service.mean);
    assert_eq!(service.in_flight(), 0);
}

#[test]
fn clients_that_retry_at_once_find_the_knee() {
    let mut service = Service::new(32);
    let mut in_flight = 0;
    for step in 0..40_000 {
        service.wait_until(service.now + service.mean / 100);
        (service.in_flight()..200).for_each(|_| _ = service.call());
        in_flight += if step < 20_000 { 0 } else { service.in_flight() };
    }
    assert!((32..64).contains(&(in_flight / 20_000)), "{}", in_flight / 20_000);
}

#[test]
fn finds_the_knee_behind_a_queue() {
    for queue in [50, 1000] {
        let mut service = warm(32);
        service.queue = queue;
        assert_holds_the_knee(&mut service, 2.0);
    }
}

#[test]
fn slots_in_reserve_do_not_drag_it_down() {
    for workers in [4, 10, 32] {
        let mut service = warm(workers);
        service.reserve = 12;
        assert_holds_the_knee(&mut service, 3.0);
    }
}

#[test]
fn makes_room_for_bursts_and_takes_it_back_under_overload() {
    let mut service = warm(32);
    let refused = core::array::from_fn::<_, 16, _>(|_| {
        service.run(0.4, 100);
        service.run(4.0, 4).refused
    });
    assert!(refused[0] > 200 && refused[15] < refused[0] / 3, "{refused:?}");
    assert_holds_the_knee(&mut service, 2.0);
}

#[test]
fn a_coarse_or_frozen_clock_refuses_nothing_for_long() {
    for tick in [SECOND / 1000, u64::MAX] {
        let mut service = Service::new(200);
        (service.mean, service.tick) = (SECOND / 5000, tick);
        service.run(0.5, 200);
        let tally = service.run(0.5, 500);
        assert!(tally.refused < tally.offered / 100, "{tick} {tally:?}");
    }
}

#[test]
fn stays_within_bounds_whatever_happens() {
    let mut rng = fastrand::Rng::with_seed(1);
    for _ in 0..300 {
        let max = 2 + (rng.u32(..999_999) >> rng.u32(..20));
        let min = 1 + (rng.u32(..max - 1) >> rng.u32(..20));
        let (mut estimator, mut now) = (Estimator::new(min, max), 0);
        let (pace, failures) = (rng.u32(1..64), rng.u8(..) >> rng.u32(..8));
        for _ in 0..3000 {
            let step = rng.u64(..) >> rng.u32(pace..64);
            let (since, in_flight) = (now, (rng.u32(..max) >> rng.u32(10..20)) + 1);
            now = (now + step).min(u64::MAX >> 1);
            estimator.started(since, in_flight - 1);
            if rng.bool() {
                estimator.found_full(now);
            }
            let outcome = if rng.u8(..) < failures { Outcome::Overloaded } else { Outcome::Ok };
            estimator.finished(now, since, in_flight, outcome);
            assert!((min..=max).contains(&estimator.limit()));
        }
    }
}

#[test]
fn grows_as_far_as_the_greatest_limit() {
    let (mut estimator, mut now) = (Estimator::new(1, 1_000_000), 0);
    (0..22).for_each(|_| wave(&mut estimator, &mut now, 365 * 86_400 * SECOND, Outcome::Ok));
    assert_eq!(estimator.limit(), 1_000_000);
}
