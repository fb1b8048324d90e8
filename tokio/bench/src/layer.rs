//! What a layer adds to a request through axum's router.

use std::hint::black_box;
use std::net::{Ipv4Addr, SocketAddr};
use std::time::{Duration, Instant};

use axum::body::Body;
use axum::extract::ConnectInfo;
use axum::http::Request;
use axum::routing::get;
use axum::{Router, body};
use tickgate_tokio::tower::{HeaderStyle, RateLimitLayer};
use tower::{Service, ServiceExt};
use tower_governor::GovernorLayer;
use tower_governor::governor::GovernorConfigBuilder;

/// Many short rounds, so that a slow spell of the machine falls on every app alike.
const ROUNDS: u32 = 501;
const REQUESTS: u32 = 1_000;

fn app() -> Router {
    Router::new().route("/", get(async || "hello"))
}

fn ours(admits: bool, style: HeaderStyle) -> Router {
    let policy = if admits { "1000000000/s" } else { "1/day" };
    app().layer(RateLimitLayer::builder(policy).headers(style).build().unwrap())
}

fn theirs(admits: bool, has_headers: bool) -> Router {
    let mut config = GovernorConfigBuilder::default();
    match admits {
        true => config.period(Duration::from_nanos(1)).burst_size(1_000_000_000),
        false => config.period(Duration::from_secs(86_400)).burst_size(1),
    };
    match has_headers {
        true => app().layer(GovernorLayer::new(config.use_headers().finish().unwrap())),
        false => app().layer(GovernorLayer::new(config.finish().unwrap())),
    }
}

async fn send(app: &mut Router, client: u32) -> bool {
    let peer = SocketAddr::from((Ipv4Addr::from_bits(0xC000_0000 | client.wrapping_mul(7_919)), 50_000));
    let request =
        Request::get("/").header("host", "example.org").header("accept", "*/*").header("user-agent", "bench");
    let request = request.extension(ConnectInfo(peer)).body(Body::empty()).unwrap();
    let (head, content) =
        ServiceExt::<Request<Body>>::ready(app).await.unwrap().call(request).await.unwrap().into_parts();
    black_box(body::to_bytes(content, usize::MAX).await.unwrap());
    head.status.is_success()
}

/// For each app after the first, the median of how many nanoseconds more a request takes than in the first.
async fn race<const N: usize>(apps: [Router; N], clients: u32, admits: bool) -> [f64; N] {
    // As `serve` does, so that routes are built once.
    let mut apps = apps.map(|app| app.with_state(()));
    let mut times = [const { Vec::new() }; N];
    for app in &mut apps {
        for client in 0..clients {
            assert!(send(app, client).await);
        }
    }
    for round in 0..ROUNDS {
        for (index, app) in apps.iter_mut().enumerate() {
            let start = Instant::now();
            for nth in 0..REQUESTS {
                assert_eq!(send(app, (round * REQUESTS + nth) * 31 % clients).await, admits || index == 0);
            }
            times[index].push(start.elapsed().as_secs_f64() * 1e9 / f64::from(REQUESTS));
        }
    }
    times.each_ref().map(|own| {
        let mut added: Vec<_> = own.iter().zip(&times[0]).map(|(own, bare)| own - bare).collect();
        added.sort_by(f64::total_cmp);
        added[added.len() / 2]
    })
}

#[tokio::main(flavor = "current_thread")]
pub async fn run() {
    println!("| Added to a request, ns | Clients | tower_governor 0.8.0 | tickgate |\n|---|--:|--:|--:|");
    for (admits, verdict) in [(true, "Admitted"), (false, "Denied")] {
        for clients in [1, 10_000] {
            let apps = [
                app(),
                theirs(admits, true),
                ours(admits, HeaderStyle::Draft10),
                theirs(admits, false),
                ours(admits, HeaderStyle::RetryAfterOnly),
            ];
            let [_, added @ ..] = race(apps, clients, admits).await;
            for (headers, pair) in ["with headers", "`Retry-After` alone"].into_iter().zip(added.chunks(2)) {
                let (theirs, ours) = (pair[0], pair[1]);
                println!(
                    "| {verdict}, {headers} | {clients} | {theirs:.0} | {ours:.0} ({:.2}x) |",
                    theirs / ours
                );
            }
        }
    }
}
