//! `Limiter`, beyond the scenarios.

use std::pin::pin;
use std::time::{Duration, SystemTime};

use axum::http::HeaderMap;
use futures_util::future::join_all;
use futures_util::poll;
use tickgate::ErrorKind;
use tickgate_tokio::{Error, Limiter, OnFull, TableOptions};
use tokio::task::JoinSet;
use tokio::time::{Instant, sleep, timeout};

use crate::support::{limiter, millis, paused, run_tasks, used};

#[tokio::test(start_paused = true)]
async fn calls_that_time_out_leave_no_debt() {
    let limiter = limiter("10/s burst=1");
    limiter.acquire("", 1).await.unwrap();
    let start = Instant::now();
    for _ in 0..50 {
        assert!(timeout(millis(1), limiter.acquire("", 1)).await.is_err());
    }
    limiter.acquire("", 1).await.unwrap();
    assert_eq!(start.elapsed(), millis(100));
}

#[tokio::test(start_paused = true)]
async fn five_thousand_tasks_go_in_order_each_at_its_turn() {
    let (limiter, start, mut tasks) = (limiter("1000/s leaky_bucket"), Instant::now(), JoinSet::new());
    for nth in 0..5_000 {
        let limiter = limiter.clone();
        tasks.spawn(async move { limiter.acquire("", 1).await.map(|_| (nth, start.elapsed())).unwrap() });
    }
    assert!(tasks.join_all().await.into_iter().eq((0..5_000).map(|nth| (nth, millis(nth)))));
}

#[tokio::test(start_paused = true)]
async fn futures_of_one_task_go_in_order_too() {
    let (limiter, start) = (&limiter("100/s burst=1"), Instant::now());
    let times =
        join_all((0..500).map(async |_| limiter.acquire("", 1).await.map(|_| start.elapsed()).unwrap()));
    assert!(times.await.into_iter().eq((0..500).map(|nth| millis(10 * nth))));
}

#[tokio::test(start_paused = true)]
async fn a_future_that_is_kept_unpolled_holds_nobody_up_and_loses_no_quota() {
    let (limiter, start) = (limiter("1/s; 9/day fixed_window"), Instant::now());
    drop(limiter.acquire("", 1));
    limiter.charge("", 1).unwrap();
    {
        let mut neglected = pin!(limiter.acquire("", 1));
        assert!(poll!(&mut neglected).is_pending());
        limiter.acquire("", 1).await.unwrap();
        assert_eq!((start.elapsed(), used(&limiter, "")), (millis(2_000), 3));
    }
    assert_eq!(used(&limiter, ""), 2);
}

#[tokio::test(start_paused = true)]
async fn a_dropped_future_gives_its_booking_back_at_once() {
    let limiter = limiter("1000/s leaky_bucket; 9/day fixed_window");
    limiter.charge("", 1).unwrap();
    let mut booked = Box::pin(limiter.acquire("", 1));
    assert!(poll!(&mut booked).is_pending());
    assert_eq!(used(&limiter, ""), 2);
    drop(booked);
    assert_eq!(used(&limiter, ""), 1);
    run_tasks().await;
    assert_eq!(tokio::runtime::Handle::current().metrics().num_alive_tasks(), 0);
}

#[test]
fn a_runtime_that_stalls_or_ends_holds_up_no_other() {
    let (stalled, live) = (paused(), paused());
    let limiter = live.block_on(async { limiter("1/s") });
    limiter.charge("", 1).unwrap();
    let first = limiter.clone();
    stalled.spawn(async move { first.acquire("", 1).await });
    stalled.block_on(run_tasks());
    drop(stalled);
    assert!(live.block_on(async { timeout(millis(2_000), limiter.acquire("", 1)).await }).unwrap().is_ok());
}

#[tokio::test(flavor = "multi_thread", worker_threads = 4)]
async fn under_threads_and_cancellations_just_the_permits_stay_charged() {
    let (limiter, mut tasks) = (limiter("20k/s burst=5; 1000000/year fixed_window"), JoinSet::new());
    for nth in 0..2_000 {
        let limiter = limiter.clone();
        let patience = if nth % 4 == 0 { Duration::MAX } else { Duration::from_micros(nth * 20) };
        tasks.spawn(async move {
            timeout(patience, limiter.acquire("", 1)).await.is_ok_and(|permit| permit.is_ok())
        });
    }
    let permits = tasks.join_all().await.into_iter().filter(|&went| went).count() as u64;
    while tokio::runtime::Handle::current().metrics().num_alive_tasks() > 0 {
        tokio::task::yield_now().await;
    }
    assert!(permits >= 500);
    assert_eq!(used(&limiter, ""), permits);
}

#[tokio::test(start_paused = true)]
async fn settling_wakes_the_next_whatever_its_plan() {
    let free = limiter("1000 tokens/hour");
    let (pro, start) = (free.with_policy("1500 tokens/hour".parse().unwrap()).unwrap(), Instant::now());
    let permit = free.acquire("acme", &[("tokens", 900)]).await.unwrap();
    let next =
        tokio::spawn(
            async move { pro.acquire("acme", &[("tokens", 1_200)]).await.map(|its| *its.decision()) },
        );
    sleep(millis(1)).await;
    permit.settle(100).unwrap();
    assert_eq!((next.await.unwrap().unwrap().remaining, start.elapsed()), (200, millis(1)));
}

#[tokio::test(start_paused = true)]
async fn a_full_table_makes_a_new_key_wait_for_room() {
    let options = TableOptions::new().max_keys(1).on_full(OnFull::Deny);
    let (limiter, start) = (Limiter::with_options("1/s".parse().unwrap(), options).unwrap(), Instant::now());
    limiter.acquire("a", 1).await.unwrap();
    limiter.acquire("b", 1).await.unwrap();
    assert_eq!(start.elapsed(), millis(1_000));
}

#[tokio::test(start_paused = true)]
async fn bad_input_is_an_error_that_changes_nothing() {
    let limiter = limiter("5/s");
    let kind = |error| if let Error::Invalid(error) = error { error.kind() } else { panic!("{error}") };
    assert_eq!(kind(limiter.acquire("", u64::MAX).await.unwrap_err()), ErrorKind::Cost);
    assert_eq!(kind(limiter.acquire("", &[("bytes", 1)]).await.unwrap_err()), ErrorKind::UnknownUnit);
    assert_eq!(
        limiter.acquire("", 6).await.unwrap_err().to_string(),
        "cost is more than the policy can ever admit"
    );
    let no_keys = Limiter::with_options("5/s".parse().unwrap(), TableOptions::new().max_keys(0));
    assert_eq!(kind(no_keys.unwrap_err()), ErrorKind::MaxKeys);
    let error = limiter.follow("", 42, [("Retry-After", "1")], None).unwrap_err();
    assert_eq!(
        (error.to_string().as_str(), used(&limiter, "")),
        ("status must be from 100 to 999; got 42", 0)
    );
}

#[tokio::test(start_paused = true)]
async fn follow_allows_for_later_calls_and_holds_the_line() {
    let (limiter, start) = (limiter("100/min fixed_window"), Instant::now());
    let first = limiter.acquire("", 1).await.unwrap();
    sleep(millis(1)).await;
    limiter.acquire("", 1).await.unwrap();
    let mut headers = HeaderMap::new();
    headers.insert("ratelimit", r#""default";r=10;t=60"#.parse().unwrap());
    limiter.follow("", 200, &headers, first.decision().at).unwrap();
    assert_eq!(limiter.peek("", 0).unwrap().remaining, 9);
    limiter.follow("", 429, [("Retry-After", "30")], None).unwrap();
    limiter.acquire("", 1).await.unwrap();
    assert_eq!(start.elapsed(), millis(30_001));
}

#[tokio::test(start_paused = true)]
async fn the_clock_starts_at_unix_time_and_follows_paused_time_and_snapshots() {
    let unix = || SystemTime::UNIX_EPOCH.elapsed().unwrap().as_nanos() as u64;
    let (before, ahead) = (unix(), limiter("1/hour"));
    let now = |limiter: &Limiter| limiter.check("", 0).unwrap().at.unwrap().as_nanos();
    let first = now(&ahead);
    assert!((before..=unix()).contains(&first));
    sleep(Duration::from_secs(86_400)).await;
    assert_eq!(now(&ahead) - first, 86_400_000_000_000);

    ahead.charge("a", 1).unwrap();
    let behind = limiter("1/hour");
    behind.restore(&ahead.snapshot()).unwrap();
    assert_eq!(behind.check("a", 1).unwrap().retry_after(), Some(Duration::from_secs(3_600)));
}
