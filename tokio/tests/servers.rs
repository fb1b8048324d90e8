//! Real servers, with the `redis` crate's default settings. `cargo xtask test shared` starts the shared ones.

use std::net::TcpListener;
use std::process::Stdio;
use std::time::Duration;

use futures_util::future::try_join_all;
use redis::aio::{ConnectionLike, ConnectionManager};
use redis::cluster::ClusterClient;
use tickgate_tokio::Error;
use tickgate_tokio::redis::{OnFailure, RedisLimiter, RedisOptions};
use tokio::io::{AsyncBufReadExt, BufReader};
use tokio::process::{Child, Command};
use tokio::time::{sleep, timeout};

const PATIENCE: Duration = Duration::from_secs(60);

fn url(kind: &str) -> String {
    let port =
        std::env::var(format!("TICKGATE_{kind}_PORT")).expect("run this through `cargo xtask test shared`");
    format!("redis://127.0.0.1:{port}")
}

async fn connect(url: String) -> ConnectionManager {
    redis::Client::open(url).unwrap().get_connection_manager().await.unwrap()
}

fn options(prefix: &str, is_scoped: bool) -> RedisOptions {
    let options = RedisOptions::new().prefix(prefix).timeout(PATIENCE);
    if is_scoped { options.scope("api") } else { options }
}

async fn crowd(connection: impl ConnectionLike + Clone + Send + 'static) {
    for is_scoped in [false, true] {
        let make =
            || RedisLimiter::new(connection.clone(), "7/year".parse().unwrap(), options("crowd", is_scoped));
        let limiters = [make().unwrap(), make().unwrap()];
        let calls = (0..5_000).map(|nth| {
            let limiter = limiters[nth / 100 % 2].clone();
            tokio::spawn(async move { limiter.allow(nth % 100, 1).await.unwrap() })
        });
        assert_eq!(try_join_all(calls).await.unwrap().into_iter().filter(|&allowed| allowed).count(), 700);
        assert_eq!(limiters[0].status(99).await.unwrap().rules()[0].used, 7);
    }
}

#[tokio::test(flavor = "multi_thread")]
async fn thousands_of_tasks_get_exactly_the_limit_on_each_kind_of_server() {
    crowd(connect(url("REDIS")).await).await;
    crowd(connect(url("VALKEY") + "/?protocol=resp3").await).await;
    crowd(ClusterClient::new([url("CLUSTER")]).unwrap().get_async_connection().await.unwrap()).await;
}

#[tokio::test]
async fn a_foreign_value_is_named_and_left_alone() {
    let mut connection = connect(url("REDIS")).await;
    let options = options("foreign", true).on_failure(OnFailure::Allow);
    let limiter = RedisLimiter::new(connection.clone(), "7/year".parse().unwrap(), options).unwrap();
    for (verb, key) in [("SET", "text"), ("LPUSH", "list")] {
        let name = format!("foreign:api={key}");
        redis::cmd(verb).arg(&name).arg("theirs").exec_async(&mut connection).await.unwrap();
        let error = limiter.check(key, 1).await.unwrap_err();
        assert!(matches!(&error, Error::StoredValue(message) if message.contains(&name)), "{error:?}");
    }
}

/// `None` if another process took the port first.
async fn start_redis(port: u16) -> Option<Child> {
    let mut command = Command::new("redis-server");
    command.args(["--bind", "127.0.0.1", "--save", "", "--port", &port.to_string()]);
    let mut server = command.stdout(Stdio::piped()).kill_on_drop(true).spawn().unwrap();
    let mut log = BufReader::new(server.stdout.as_mut().unwrap()).lines();
    while !log.next_line().await.unwrap()?.contains("Ready to accept") {}
    Some(server)
}

#[tokio::test]
async fn a_server_that_dies_is_stood_in_for_until_it_is_back() {
    let (port, mut server) = loop {
        let port = TcpListener::bind("127.0.0.1:0").unwrap().local_addr().unwrap().port();
        if let Some(server) = start_redis(port).await {
            break (port, server);
        }
    };
    let options = RedisOptions::new().scope("api").on_failure(OnFailure::Local);
    let connection = connect(format!("redis://127.0.0.1:{port}")).await;
    let limiter = RedisLimiter::new(connection, "2/year".parse().unwrap(), options).unwrap();
    let healthy = async || {
        while limiter.peek("", 1).await.unwrap().degraded {
            sleep(Duration::from_millis(20)).await;
        }
    };
    timeout(PATIENCE, healthy()).await.unwrap();

    server.kill().await.unwrap();
    for allowed in [true, true, false] {
        let decision = limiter.check("", 1).await.unwrap();
        assert_eq!((decision.allowed, decision.degraded), (allowed, true));
    }
    let _again = start_redis(port).await.unwrap();
    timeout(PATIENCE, healthy()).await.unwrap();
    assert!(limiter.allow("new", 2).await.unwrap());
}
