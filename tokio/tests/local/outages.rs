//! A shared limiter on a connection that only pretends, and can fail.

#[path = "../../../core/tests/support/scoped_redis.rs"]
mod scoped_redis;

use std::future::pending;
use std::io;
use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::{Arc, Mutex, MutexGuard};
use std::time::Duration;

use futures_util::future::join_all;
use redis::aio::ConnectionLike;
use redis::{Arg, Cmd, Pipeline, RedisFuture, Value};
use tickgate::bindings::store::Command;
use tickgate_tokio::redis::{OnFailure, RedisLimiter, RedisOptions};
use tickgate_tokio::tower::{Limit, RateLimitLayer};
use tickgate_tokio::{Decision, Error};
use tokio::time::{Instant, advance, sleep, timeout};

use crate::layer::app;
use crate::scenario::play;
use crate::support::{CLIENT, limiter, millis, paused, run_tasks, send, statuses, used};

/// A round trip.
const LATENCY: Duration = millis(2);

#[derive(Clone)]
struct Fake(Arc<Mutex<State>>, Instant);

struct State {
    how: String,
    commands: usize,
    keys: scoped_redis::Redis,
}

impl Fake {
    fn new() -> Self {
        let state = State { how: "up".into(), commands: 0, keys: scoped_redis::Redis::default() };
        Self(Arc::new(state.into()), Instant::now())
    }

    fn state(&self) -> MutexGuard<'_, State> {
        self.0.lock().unwrap()
    }

    fn set(&self, how: &str) {
        self.state().how = how.into();
    }

    fn limiter(&self, policy: &str, options: RedisOptions) -> RedisLimiter {
        RedisLimiter::new(self.clone(), policy.parse().unwrap(), options.scope("api")).unwrap()
    }

    fn run(&self, command: &Cmd) -> String {
        let text = |arg| {
            if let Arg::Simple(bytes) = arg { String::from_utf8_lossy(bytes).into_owned() } else { panic!() }
        };
        let mut names: Vec<_> = command.args_iter().skip(3).map(text).collect();
        let command = Command { verb: "", script: "", argument: names.pop().unwrap(), names };
        self.state().keys.run(&command, 1_700_000_000_000_000_000 + self.1.elapsed().as_nanos() as u64)
    }
}

impl ConnectionLike for Fake {
    fn req_packed_command<'a>(&'a mut self, command: &'a Cmd) -> RedisFuture<'a, Value> {
        self.state().commands += 1;
        let how = self.state().how.clone();
        Box::pin(async move {
            let fail = |kind| Err(io::Error::from(kind).into());
            let reply = match how.as_str() {
                "up" => self.run(command),
                "foreign" => "1,0,1\n!".into(),
                "down" => return fail(io::ErrorKind::ConnectionRefused),
                "crowded" => return fail(io::ErrorKind::ResourceBusy),
                "silent" => pending().await,
                // As the crate's connections are by default.
                "impatient" => {
                    sleep(millis(500)).await;
                    return fail(io::ErrorKind::TimedOut);
                }
                other => panic!("no state {other}"),
            };
            sleep(LATENCY).await;
            Ok(Value::BulkString(reply.into()))
        })
    }

    fn req_packed_commands<'a>(
        &'a mut self,
        _: &'a Pipeline,
        _: usize,
        _: usize,
    ) -> RedisFuture<'a, Vec<Value>> {
        unimplemented!("the limiter sends no pipelines")
    }

    fn get_db(&self) -> i64 {
        0
    }
}

fn spell(decision: Decision) -> String {
    let verdict = decision.reason.map_or("yes".into(), |reason| format!("no {}", reason.as_str()));
    verdict + if decision.degraded { " degraded" } else { "" }
}

async fn call(limiter: &RedisLimiter, words: &[&str]) -> Result<String, Error> {
    let cost = || words[1].parse::<u64>().unwrap();
    Ok(match words[0] {
        "check" => spell(limiter.check("", cost()).await?),
        "peek" => spell(limiter.peek("", cost()).await?),
        "charge" => limiter.charge("", cost()).await?.to_string(),
        "block" => limiter.block("", Duration::from_secs(60)).await?.to_string(),
        "reset" => limiter.reset("").await?.to_string(),
        "status" => limiter.status("").await?.rules()[0].used.to_string(),
        "recover" => {
            while limiter.peek("", 1).await?.degraded {
                sleep(millis(100)).await;
            }
            String::new()
        }
        other => panic!("no step {other}"),
    })
}

async fn counted(limiter: &RedisLimiter, key: &str) -> u64 {
    sleep(5 * LATENCY).await;
    limiter.status(key).await.unwrap().rules().last().unwrap().used
}

#[test]
fn scenarios() {
    let runtime = paused();
    let _entered = runtime.enter();
    let (mut store, mut limiter) = (Fake::new(), None);
    play(include_str!("../../../core/tests/scenarios/outages.txt"), |words| {
        match *words {
            ["limiter", choice, policy] => {
                let choices =
                    [("allow", OnFailure::Allow), ("deny", OnFailure::Deny), ("local", OnFailure::Local)];
                let choice = choices.into_iter().find(|(name, _)| *name == choice).unwrap_or_default().1;
                store = Fake::new();
                limiter = Some(store.limiter(policy, RedisOptions::new().on_failure(choice)));
            }
            ["store", how] => store.set(how),
            ["asked"] => return (std::mem::take(&mut store.state().commands) > 0).to_string(),
            _ => {
                return runtime.block_on(call(limiter.as_ref().unwrap(), words)).unwrap_or_else(|error| {
                    match error {
                        Error::Store(_) => "error".into(),
                        Error::StoredValue(_) => "bad value".into(),
                        other => panic!("{other}"),
                    }
                });
            }
        }
        String::new()
    });
}

#[tokio::test(start_paused = true)]
async fn the_crates_own_timeout_is_no_outage_and_does_not_defeat_ours() {
    let store = Fake::new();
    let limiter = store.limiter("9/day", RedisOptions::new().on_failure(OnFailure::Allow));
    store.set("impatient");
    let recover = async {
        sleep(millis(100)).await;
        store.set("up");
    };
    assert!(!tokio::join!(limiter.check("", 1), recover).0.unwrap().degraded);

    store.set("impatient");
    let mut waits = Vec::new();
    for _ in 0..6 {
        let start = Instant::now();
        assert!(limiter.check("", 1).await.unwrap().degraded);
        waits.push(start.elapsed().as_secs());
    }
    assert_eq!(waits, [1, 1, 1, 1, 1, 0]);
}

#[tokio::test(start_paused = true)]
async fn a_runtime_too_busy_for_the_crates_timeout_does_not_switch_the_limit_off() {
    for (busy_turns, answer) in [(10, "yes"), (100, "no closed degraded")] {
        let store = Fake::new();
        let limiter = store.limiter("9/day", RedisOptions::new().on_failure(OnFailure::Allow));
        store.set("impatient");
        let load = async {
            for _ in 0..busy_turns {
                run_tasks().await;
                advance(millis(600)).await;
            }
            store.set("up");
        };
        assert_eq!(spell(tokio::join!(limiter.check("", 1), load).0.unwrap()), answer);
    }
}

#[tokio::test(start_paused = true)]
async fn errors_are_heard_and_a_limiter_of_ones_own_stands_in() {
    let (store, share, heard) = (Fake::new(), limiter("50 tokens/day; 2/day"), Arc::new(AtomicUsize::new(0)));
    let count = heard.clone();
    let options = RedisOptions::new().on_failure(OnFailure::Limiter(share.clone())).on_error(move |error| {
        count.fetch_add(usize::from(error.to_string() == "Redis failed: connection refused"), Relaxed);
        panic!("the tracker is broken");
    });
    let shared = store.limiter("9/day; 900 tokens/day", options);
    store.set("down");
    let permit = shared.acquire("", &[("tokens", 40)]).await.unwrap();
    assert!(permit.decision().degraded && permit.settle(&[("tokens", 0)]).await.unwrap());
    assert!(!shared.allow("", &[("tokens", 40)]).await.unwrap());
    assert_eq!((used(&share, ""), heard.load(Relaxed)), (1, 2));
}

#[tokio::test(start_paused = true)]
async fn a_crowd_shares_round_trips_and_keeps_the_rate() {
    let (store, start) = (Fake::new(), Instant::now());
    let limiter = &store.limiter("1000/s leaky_bucket", RedisOptions::new());
    let times =
        join_all((0..1_000).map(async |_| limiter.acquire("", 1).await.map(|_| start.elapsed()).unwrap()))
            .await;
    assert!((0..).zip(&times).all(|(nth, &at)| (millis(nth)..millis(nth + 15)).contains(&at)), "{times:?}");

    store.state().commands = 0;
    let limiter = limiter.with_policy("300/day".parse().unwrap()).unwrap();
    let verdicts = join_all((0..2_000).map(|nth| limiter.allow(nth % 2, 1))).await;
    assert_eq!(verdicts.into_iter().filter(|verdict| *verdict.as_ref().unwrap()).count(), 600);
    assert!(store.state().commands < 10);
}

#[tokio::test(start_paused = true)]
async fn what_is_cancelled_in_flight_is_given_back() {
    let store = Fake::new();
    let (shared, local) = (store.limiter("5/day", RedisOptions::new()), limiter("2/day"));
    assert!(timeout(LATENCY / 2, shared.acquire(CLIENT, 1)).await.is_err());
    assert_eq!(counted(&shared, CLIENT).await, 0);

    // It has peeked at both and charged the local one, and Redis has yet to answer its check.
    let app = app(RateLimitLayer::builder(shared.clone()).and(local.clone()));
    let mut request = Box::pin(send(&app, &[]));
    assert!(timeout(LATENCY * 3 / 2, &mut request).await.is_err());
    assert_eq!(used(&local, CLIENT), 1);
    drop(request);
    assert_eq!((counted(&shared, CLIENT).await, used(&local, CLIENT)), (0, 0));
}

#[tokio::test(start_paused = true)]
async fn the_layer_settles_changes_plans_and_fails_loudly_on_a_store() {
    let store = Fake::new();
    let shared = store.limiter("1/day", RedisOptions::new());
    let limit = Limit::new(shared.clone()).policy(|_| Some("2/day".into()));
    let app = app(RateLimitLayer::builder(limit.settle(|_, its| Some(u64::from(its.status == 401)))));
    assert_eq!(statuses(&app, 3, &[]).await, [200; 3]);
    assert_eq!(statuses(&app, 3, &[("x-status", "401")]).await, [401, 401, 429]);
    store.set("down");
    assert_eq!(statuses(&app, 1, &[]).await, [500]);
}

#[tokio::test(start_paused = true)]
async fn permits_settle_and_follow_corrects() {
    let (store, start) = (Fake::new(), Instant::now());
    let limiter = store.limiter("100/min fixed_window", RedisOptions::new());
    assert!(limiter.acquire("", 50).await.unwrap().settle(10).await.unwrap());
    assert!(limiter.acquire("", 5).await.unwrap().settle(20).await.unwrap());
    assert_eq!(counted(&limiter, "").await, 30);
    assert!(matches!(limiter.acquire("", 101).await, Err(Error::NeverFits)));
    assert!(matches!(limiter.acquire_timeout("", 71, millis(50)).await, Err(Error::TimedOut)));

    assert!(limiter.follow("", 200, [("RateLimit", r#""a";r=10;t=60"#)], None).await.unwrap());
    assert_eq!(counted(&limiter, "").await, 90);
    assert!(limiter.follow("", 429, [("Retry-After", "30")], None).await.unwrap());
    limiter.acquire("", 1).await.unwrap();
    assert_eq!(start.elapsed().as_secs(), 30);
    assert!(limiter.block("", Duration::MAX).await.unwrap());
    assert!(limiter.peek("", 1).await.unwrap().retry_after().unwrap().as_secs() / 86_400 > 36_000);
}

#[test]
fn the_task_ends_with_its_limiter_and_its_end_is_an_error() {
    let (first, second) = (paused(), paused());
    let make = || first.block_on(async { Fake::new().limiter("9/day", RedisOptions::new()) });
    drop(make());
    first.block_on(run_tasks());
    assert_eq!(first.metrics().num_alive_tasks(), 0);

    let limiter = make();
    let waiter = second.spawn({
        let limiter = limiter.clone();
        async move { limiter.acquire("", 1).await }
    });
    second.block_on(run_tasks());
    drop(first);
    assert!(matches!(second.block_on(waiter).unwrap(), Err(Error::Shutdown)));
    assert!(matches!(second.block_on(limiter.check("", 1)), Err(Error::Shutdown)));
    assert!(matches!(second.block_on(limiter.acquire("", 1)), Err(Error::Shutdown)));
}

#[tokio::test]
async fn a_mistake_fails_at_start_up() {
    let (plain, store) = (RedisOptions::new, Fake::new());
    let make = |policy: &str, options| RedisLimiter::new(store.clone(), policy.parse().unwrap(), options);
    let unscoped = make("1/s", plain()).unwrap();
    for (error, cause) in [
        (make("1/s", plain().scope("")).err(), "scope must be"),
        (make("1/s", plain().timeout(Duration::ZERO)).err(), "timeout must be"),
        (make("1001/s sliding_log", plain()).err(), "at most 1,000"),
        (make("1/s", plain().on_failure(OnFailure::Limiter(limiter("1 bytes/s")))).err(), "must count"),
        (unscoped.with_policy("2/s".parse().unwrap()).err(), "scope"),
        (RateLimitLayer::new(Limit::new(unscoped.clone()).policy(|_| None)).err(), "scope"),
        (unscoped.check("", u64::MAX).await.err(), "a cost must be"),
        (unscoped.block("", Duration::MAX / 2).await.err(), "100 years"),
    ] {
        assert!(error.as_ref().is_some_and(|error| error.to_string().contains(cause)), "{cause}: {error:?}");
    }
    assert_eq!(store.state().commands, 0);
}
