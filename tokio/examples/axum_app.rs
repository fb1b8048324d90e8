//! An API with plans, a login lockout and load shedding. With `REDIS_URL`, its processes share the plans'
//! counts.
//!
//! ```sh
//! cargo run --example axum_app -- 8000
//! curl -i localhost:8000/search -H 'X-Api-Key: demo-pro'
//! ```

use std::error::Error;
use std::net::{Ipv4Addr, SocketAddr};

use axum::extract::Request;
use axum::http::StatusCode;
use axum::middleware::map_request;
use axum::routing::{get, post};
use axum::{Extension, Router};
use tickgate_tokio::redis::{OnFailure, RedisLimiter, RedisOptions};
use tickgate_tokio::tower::{Limit, RateLimitLayer};
use tickgate_tokio::{ConcurrencyLimiter, ConcurrencyOptions, Decision};
use tokio::net::TcpListener;

const FREE: &str = "5/hour";

#[derive(Clone)]
struct Account {
    name: &'static str,
    plan: &'static str,
}

/// A real one would ask a database. It is a layer of its own, so it may await.
async fn authenticate(mut request: Request) -> Request {
    if request.headers().get("X-Api-Key").is_some_and(|key| key == "demo-pro") {
        request.extensions_mut().insert(Account { name: "acme", plan: "1000/hour" });
    }
    request
}

async fn search(Extension(decision): Extension<Decision>) -> String {
    format!("{} searches left\n", decision.remaining)
}

async fn login(password: String) -> StatusCode {
    if password == "demo" { StatusCode::OK } else { StatusCode::UNAUTHORIZED }
}

async fn plans() -> Result<Limit, Box<dyn Error>> {
    let limit = match std::env::var("REDIS_URL") {
        Ok(url) => {
            // The limiter has a timeout of its own, which can tell a silent Redis from a busy process.
            let config = redis::aio::ConnectionManagerConfig::new().set_response_timeout(None);
            let connection = redis::Client::open(url)?.get_connection_manager_with_config(config).await?;
            let options = RedisOptions::new().scope("search").on_failure(OnFailure::Local);
            Limit::new(RedisLimiter::new(connection, FREE.parse()?, options)?)
        }
        Err(_) => Limit::new(FREE),
    };
    // With no account, a request is limited by its address, under the free plan.
    Ok(limit
        .name("plan")
        .key(|request| Some(request.extensions.get::<Account>()?.name.into()))
        .policy(|request| Some(request.extensions.get::<Account>()?.plan.into())))
}

#[tokio::main]
async fn main() -> Result<(), Box<dyn Error>> {
    let failures = Limit::new("3/15min fixed_window lockout=1h")
        .name("login")
        .settle(|_, response| Some(u64::from(response.status == StatusCode::UNAUTHORIZED)));
    let load = Limit::new(ConcurrencyLimiter::new(ConcurrencyOptions::auto().queue(1_000))?)
        .priority(|request| i32::from(request.extensions.get::<Account>().is_some()));
    let app = Router::new()
        .route("/search", get(search).layer(RateLimitLayer::new(plans().await?)?))
        .route("/login", post(login).layer(RateLimitLayer::new(failures)?))
        .layer(RateLimitLayer::new(load)?)
        .layer(map_request(authenticate))
        .route("/health", get(async || "ok\n"));

    let port = std::env::args().nth(1).map_or(Ok(8000), |port| port.parse())?;
    let listener = TcpListener::bind((Ipv4Addr::LOCALHOST, port)).await?;
    println!("Listening on {}", listener.local_addr()?);
    Ok(axum::serve(listener, app.into_make_service_with_connect_info::<SocketAddr>()).await?)
}
