//! Work in flight, alone and in the layer.

use std::convert::Infallible;
use std::time::Duration;

use axum::Router;
use axum::body::Body;
use axum::routing::get;
use futures_util::future::join_all;
use futures_util::{StreamExt, stream};
use tickgate_tokio::tower::{Limit, RateLimitLayer};
use tickgate_tokio::{ConcurrencyLimiter, ConcurrencyOptions, Outcome};
use tokio::time::{Instant, sleep, timeout};

use crate::layer::app;
use crate::support::{CLIENT, limiter, millis, run_tasks, send, statuses, text, used};

pub fn pool(options: ConcurrencyOptions) -> ConcurrencyLimiter {
    ConcurrencyLimiter::new(options).unwrap()
}

pub fn taken(pool: &ConcurrencyLimiter) -> (u32, u32) {
    (pool.status().in_flight, pool.status().waiting)
}

#[tokio::test(start_paused = true)]
async fn waiters_go_by_priority_and_then_in_order() {
    let (pool, start) = (&pool(ConcurrencyOptions::fixed(1).queue(3)), Instant::now());
    let work = async |priority| {
        let slot = pool.acquire("", priority).await.ok()?;
        sleep(millis(10)).await;
        slot.release(Outcome::Ok);
        Some(start.elapsed().as_millis())
    };
    assert_eq!(join_all([0, 0, 0, 1, 0].map(work)).await, [Some(10), Some(30), Some(40), Some(20), None]);
}

#[tokio::test(start_paused = true)]
async fn a_timeout_a_cancellation_and_a_panic_lose_no_slot() {
    let (pool, start) = (pool(ConcurrencyOptions::fixed(1).queue(3)), Instant::now());
    let slot = pool.try_acquire("", 0).unwrap();
    assert!(pool.acquire_timeout("", 0, Duration::ZERO).await.unwrap_err().is_timeout());
    assert!(pool.acquire_timeout("", 0, millis(200)).await.unwrap_err().is_timeout());
    assert!(timeout(millis(100), pool.acquire("", 0)).await.is_err());
    assert_eq!((start.elapsed(), taken(&pool)), (millis(300), (1, 0)));
    let crash = async move {
        let _held = slot;
        panic!("the work fails");
    };
    assert!(tokio::spawn(crash).await.is_err());
    assert_eq!(taken(&pool), (0, 0));
    assert!(ConcurrencyLimiter::new(ConcurrencyOptions::fixed(u32::MAX)).is_err());
}

#[tokio::test(start_paused = true)]
async fn a_request_that_is_shed_is_charged_to_no_rate() {
    let (rate, pool) = (limiter("9/hour"), pool(ConcurrencyOptions::fixed(2).per_key(1)));
    let by_user = Limit::new(pool.clone()).key(|its| Some(its.headers["x-user"].to_str().ok()?.into()));
    let app = app(RateLimitLayer::builder(rate.clone()).and(by_user));
    let replies = join_all(["a", "a", "b", "c"].map(|user| send(&app, &[("x-user", user)]))).await;
    assert_eq!(replies.iter().map(|reply| reply.status().as_u16()).collect::<Vec<_>>(), [200, 429, 200, 503]);
    assert_eq!((replies[3].headers()["Retry-After"].as_bytes(), used(&rate, CLIENT)), (&b"1"[..], 2));
}

#[tokio::test(start_paused = true)]
async fn the_queue_serves_priorities_until_its_timeout() {
    let pool = pool(ConcurrencyOptions::fixed(1).queue(9));
    let limit = Limit::new(pool.clone()).priority(|its| its.headers.len() as i32).queue_timeout(millis(50));
    let (app, slot) = (app(RateLimitLayer::builder(limit)), pool.try_acquire("", 0).unwrap());
    assert!(timeout(millis(1), send(&app, &[])).await.is_err());
    assert_eq!(taken(&pool), (1, 0));
    let (low, high) = (tokio::spawn(send(&app, &[])), tokio::spawn(send(&app, &[("x-paying", "")])));
    run_tasks().await;
    drop(slot);
    // A response whose body nobody has read still holds its slot.
    let (high, low) = (high.await.unwrap(), low.await.unwrap());
    assert_eq!([high.status(), low.status()], [200, 503]);
}

#[tokio::test(start_paused = true)]
async fn a_slot_is_freed_when_the_body_ends_or_is_dropped_or_the_handler_panics() {
    let pool = pool(ConcurrencyOptions::fixed(1));
    let parts = async || Body::from_stream(stream::iter(["first", "last"]).map(Ok::<_, Infallible>));
    let streams = Router::new().route("/", get(parts)).layer(RateLimitLayer::new(pool.clone()).unwrap());
    let mut body = send(&streams, &[]).await.into_body().into_data_stream();
    assert_eq!((body.next().await.unwrap().unwrap(), taken(&pool)), ("first".into(), (1, 0)));
    while body.next().await.is_some() {}
    assert_eq!(taken(&pool), (0, 0));
    assert_eq!(statuses(&streams, 2, &[]).await, [200, 200]);

    let app = app(RateLimitLayer::builder(pool.clone()));
    assert!(tokio::spawn(send(&app, &[("x-panic", "")])).await.unwrap_err().is_panic());
    assert!(timeout(millis(0), send(&app, &[])).await.is_err());
    assert_eq!(taken(&pool), (0, 0));
}

#[tokio::test(start_paused = true)]
async fn a_dry_run_takes_slots_and_neither_waits_nor_sheds() {
    let (pool, start) = (pool(ConcurrencyOptions::fixed(1).queue(9)), Instant::now());
    let app = app(RateLimitLayer::builder(Limit::new(pool).dry_run(true)));
    let texts = join_all([(); 2].map(async |()| text(send(&app, &[]).await).await)).await;
    assert_eq!((texts, start.elapsed()), (vec!["true 0".into(), "false 0".into()], millis(1)));
}

#[tokio::test(start_paused = true)]
async fn an_automatic_limit_learns_from_the_status() {
    let limit_after = async |status, is_shed_inside: bool| {
        let outer = pool(ConcurrencyOptions::auto());
        let inner = pool(ConcurrencyOptions::fixed(if is_shed_inside { 0 } else { 1_000 }));
        let app = app(RateLimitLayer::builder(inner)).layer(RateLimitLayer::new(outer.clone()).unwrap());
        for _ in 0..20 {
            join_all((0..100).map(async |_| text(send(&app, &[("x-status", status)]).await).await)).await;
        }
        outer.status().limit
    };
    let first = pool(ConcurrencyOptions::auto()).status().limit;
    assert!(limit_after("200", false).await > first);
    assert!(limit_after("504", false).await < first);
    assert_eq!([limit_after("500", false).await, limit_after("200", true).await], [first; 2]);
}
