use std::net::SocketAddr;
use std::time::Duration;

use axum::Router;
use axum::body::{Body, to_bytes};
use axum::extract::ConnectInfo;
use axum::http::Request;
use axum::response::Response;
use tickgate_tokio::Limiter;
use tokio::runtime::{Builder, Runtime};
use tower::ServiceExt;

pub const CLIENT: &str = "192.0.2.1";

pub fn paused() -> Runtime {
    Builder::new_current_thread().enable_time().start_paused(true).build().unwrap()
}

pub fn limiter(policy: &str) -> Limiter {
    Limiter::new(policy.parse().unwrap())
}

/// What the last rule counts.
pub fn used(limiter: &Limiter, key: &str) -> u64 {
    limiter.status(key).rules().last().unwrap().used
}

pub const fn millis(count: u64) -> Duration {
    Duration::from_millis(count)
}

/// Lets every task run until it waits, with no time passing.
pub async fn run_tasks() {
    for _ in 0..50 {
        tokio::task::yield_now().await;
    }
}

pub fn request(headers: &[(&str, &str)]) -> Request<Body> {
    let head =
        headers.iter().fold(Request::get("/"), |head, &(name, value)| head.header(name, value.as_bytes()));
    head.extension(ConnectInfo(SocketAddr::new(CLIENT.parse().unwrap(), 50_000))).body(Body::empty()).unwrap()
}

pub fn send(app: &Router, headers: &[(&str, &str)]) -> impl Future<Output = Response> + use<> {
    let sent = app.clone().oneshot(request(headers));
    async { sent.await.unwrap() }
}

pub async fn statuses(app: &Router, count: usize, headers: &[(&str, &str)]) -> Vec<u16> {
    let mut all = Vec::new();
    for _ in 0..count {
        all.push(send(app, headers).await.status().as_u16());
    }
    all
}

pub async fn text(response: Response) -> String {
    String::from_utf8(to_bytes(response.into_body(), usize::MAX).await.unwrap().into()).unwrap()
}
