//! This crate's part in tests that span languages.
//!
//! - `peer play local|redis SCOPE SCRIPT` plays a conformance script. SCOPE may be empty.
//! - `peer hammer PORT cluster|single PREFIX` is one of the processes of python/tests/shared/test_processes.py.

#[path = "../../../core/tests/support/script.rs"]
#[allow(dead_code, reason = "only its parsing is used")]
mod script;

use std::error::Error;
use std::sync::Mutex;
use std::time::Duration;

use futures_util::future::try_join_all;
use redis::aio::{ConnectionLike, ConnectionManager};
use redis::cluster::ClusterClient;
use script::{Call, spell};
use tickgate_tokio::redis::{RedisLimiter, RedisOptions};
use tickgate_tokio::{Limiter, Policy, TableOptions, Timestamp};

type Outcome<T> = Result<T, Box<dyn Error>>;

static NOW: Mutex<Timestamp> = Mutex::new(Timestamp::ZERO);

fn now() -> Timestamp {
    *NOW.lock().unwrap()
}

fn patient() -> RedisOptions {
    RedisOptions::new().timeout(Duration::from_secs(60))
}

/// The calls of both kinds of limiter differ only in whether they are awaited.
macro_rules! call {
    ($limiter:ident, $verb:ident, $rest:ident $(, $await:tt)?) => {{
        let call = Call::parse($rest)?;
        let (key, span) = (call.key, |costs| call.nanos(costs).map(Duration::from_nanos));
        *NOW.lock().unwrap() = call.now;
        match $verb {
            "check" => return Ok(spell(&$limiter.check(key, call.cost()?)$(.$await)??)),
            "peek" => return Ok(spell(&$limiter.peek(key, call.cost()?)$(.$await)??)),
            "reserve" => return Ok(spell(&$limiter.reserve(key, call.cost()?, span(1)?)$(.$await)??)),
            "charge" => _ = $limiter.charge(key, call.cost()?)$(.$await)??,
            "refund" => _ = $limiter.refund(key, call.cost()?, Timestamp::from_nanos(call.nanos(1)?)?)$(.$await)??,
            "block" => _ = $limiter.block(key, span(0)?)$(.$await)??,
            "reset" => _ = $limiter.reset(key)$(.$await?)?,
            _ => return Err("unknown step".into()),
        }
    }};
}

fn answer_locally(current: &mut Option<Limiter>, step: &str) -> Outcome<String> {
    let (verb, rest) = step.split_once(' ').ok_or("no arguments")?;
    // With few keys it has one shard, and so one time for all of them, as the vectors assume.
    let make =
        || -> Outcome<_> { Ok(Limiter::with_clock(rest.parse()?, TableOptions::new().max_keys(256), now)?) };
    match (verb, current.take()) {
        ("same", _) => return Ok(script::Player::default().answer(step)),
        ("policy", _) => *current = Some(make()?),
        (_, old) => {
            let limiter = current.insert(old.ok_or("no policy")?);
            match verb {
                "set_policy" | "with_policy" => *limiter = limiter.with_policy(rest.parse()?)?,
                "carry" => {
                    let opened = make()?;
                    opened.restore_carrying(&limiter.snapshot())?;
                    *limiter = opened;
                }
                _ => call!(limiter, verb, rest),
            }
        }
    }
    Ok("ok".into())
}

async fn answer_by_redis(limiter: &mut RedisLimiter, step: &str) -> Outcome<String> {
    match step.split_once(' ').ok_or("no arguments")? {
        ("set_policy" | "with_policy", policy) => *limiter = limiter.with_policy(policy.parse()?)?,
        (verb, rest) => call!(limiter, verb, rest, await),
    }
    Ok("ok".into())
}

async fn play_by_redis(scope: &str, script: &str) -> Outcome<()> {
    let (connection, mut limiter) = (connect(&std::env::var("TICKGATE_REDIS_PORT")?).await?, None);
    for (index, step) in script.lines().enumerate() {
        if let Some(policy) = step.strip_prefix("policy ") {
            let options = patient().prefix(format!("case{index}")).clock(now);
            let options = if scope.is_empty() { options } else { options.scope(scope) };
            limiter = Some(RedisLimiter::new(connection.clone(), policy.parse()?, options)?);
            println!("ok");
        } else {
            println!(
                "{}",
                answer_by_redis(limiter.as_mut().ok_or("no policy")?, step).await.unwrap_or("error".into())
            );
        }
    }
    Ok(())
}

async fn hammer(connection: impl ConnectionLike + Clone + Send + 'static, prefix: &str) -> Outcome<()> {
    println!("ready");
    for line in std::io::stdin().lines() {
        // Rust's text cannot hold the key's lone surrogate, so it is put back below, as the others' bytes for
        // it.
        let job: serde_json::Value = serde_json::from_str(&line?.replace("\\ud800", "\\u0000"))?;
        let text = |name| job[name].as_str().ok_or(name);
        let number = |name| job[name].as_f64().map(|number| number as u64).ok_or(name);
        let (policy, options): (Policy, _) = (text("policy")?.parse()?, patient().prefix(prefix));
        let options = text("scope").map_or(options.clone(), |scope| options.scope(scope));
        let limiter = RedisLimiter::new(connection.clone(), policy, options)?;
        let key = text("key")?.split('\0').map(str::as_bytes).collect::<Vec<_>>().join(&b"\xED\xA0\x80"[..]);
        let (key, max_wait, mut admitted) = (key.as_slice(), Duration::from_millis(number("maxWaitMs")?), 0);
        for _ in 0..number("calls")? / 2 {
            let pair = try_join_all([(); 2].map(|()| limiter.reserve(key, 1, max_wait))).await?;
            admitted += pair.iter().filter(|decision| decision.allowed).count();
        }
        println!("{admitted}");
    }
    Ok(())
}

async fn connect(port: &str) -> Outcome<ConnectionManager> {
    // A busy machine must not make the crate send a command twice.
    let config =
        redis::aio::ConnectionManagerConfig::new().set_response_timeout(None).set_connection_timeout(None);
    Ok(redis::Client::open(format!("redis://127.0.0.1:{port}"))?
        .get_connection_manager_with_config(config)
        .await?)
}

#[tokio::main]
async fn main() -> Outcome<()> {
    let arguments: Vec<_> = std::env::args().skip(1).collect();
    match arguments.iter().map(String::as_str).collect::<Vec<_>>()[..] {
        ["play", "local", _, path] => {
            let mut limiter = None;
            for step in std::fs::read_to_string(path)?.lines() {
                println!("{}", answer_locally(&mut limiter, step).unwrap_or("error".into()));
            }
            Ok(())
        }
        ["play", "redis", scope, path] => play_by_redis(scope, &std::fs::read_to_string(path)?).await,
        ["hammer", port, "single", prefix] => hammer(connect(port).await?, prefix).await,
        ["hammer", port, "cluster", prefix] => {
            let client = ClusterClient::new([format!("redis://127.0.0.1:{port}")])?;
            hammer(client.get_async_connection().await?, prefix).await
        }
        _ => Err("unknown arguments".into()),
    }
}
