//! The layer's options for rates, under axum.

use std::borrow::Cow;
use std::convert::Infallible;
use std::net::SocketAddr;
use std::sync::{Arc, Mutex};

use axum::body::Body;
use axum::http::request::Parts;
use axum::http::{HeaderMap, HeaderValue, Request, Response, StatusCode};
use axum::routing::get;
use axum::{Extension, Router};
use futures_util::future::join_all;
use tickgate_tokio::tower::{Limit, RateLimitBuilder, RateLimitLayer};
use tickgate_tokio::{ConcurrencyLimiter, ConcurrencyOptions, Decision};
use tokio::time::{sleep, timeout};
use tower::{Layer, ServiceExt, service_fn};

use crate::support::{CLIENT, limiter, millis, request, send, statuses, text, used};

const LOGIN: &str = "5/15min fixed_window lockout=1h";

fn header<'r>(request: &'r Parts, name: &str) -> Option<Cow<'r, str>> {
    Some(request.headers.get(name)?.to_str().ok()?.into())
}

/// Takes a millisecond, and then does as the request's headers say.
async fn handler(decision: Option<Extension<Decision>>, headers: HeaderMap) -> (StatusCode, String) {
    sleep(millis(1)).await;
    assert!(!headers.contains_key("x-panic"));
    let status =
        headers.get("x-status").map_or(StatusCode::OK, |status| status.as_bytes().try_into().unwrap());
    (
        status,
        decision.map_or("none".into(), |decision| format!("{} {}", decision.allowed, decision.remaining)),
    )
}

pub fn app(layer: RateLimitBuilder) -> Router {
    Router::new().route("/", get(handler)).layer(layer.build().unwrap())
}

fn failures(limit: Limit) -> Limit {
    limit.settle(|_, response| Some(u64::from(response.status == 401)))
}

#[tokio::test(start_paused = true)]
async fn it_admits_with_headers_and_then_denies() {
    let app = app(RateLimitLayer::builder(Limit::new("1/hour").name(r#"a "b""#)));
    let (first, denied) = (send(&app, &[]).await, send(&app, &[]).await);
    for response in [&first, &denied] {
        assert_eq!(response.headers()["RateLimit-Policy"], r#""a \"b\"";q=1;w=3600"#);
        assert_eq!(response.headers()["RateLimit"], r#""a \"b\"";r=0;t=3600"#);
    }
    assert_eq!(
        (denied.status().as_u16(), &denied.headers()["Retry-After"]),
        (429, &HeaderValue::from(3_600))
    );
    assert_eq!([text(first).await, text(denied).await], ["true 0", "Too Many Requests\n"]);
}

#[tokio::test(start_paused = true)]
async fn the_key_is_the_users_or_else_the_trusted_address() {
    for is_alone in [true, false] {
        let limited = limiter("9/hour");
        let layer =
            RateLimitLayer::builder(Limit::new(limited.clone()).key(|its| header(its, "x-user")).cost(|_| 2));
        let layer = if is_alone { layer } else { layer.and("99/hour") };
        let app =
            app(layer.exempt(|its| its.headers.contains_key("x-root")).trusted_proxies(1).ipv6_prefix(32));
        send(&app, &[("x-user", "alice")]).await;
        send(&app, &[("x-forwarded-for", "6.6.6.6"), ("x-forwarded-for", "\u{e9}, ::ffff:192.0.2.7")]).await;
        send(&app, &[("x-forwarded-for", "2001:db8:1::1")]).await;
        send(&app, &[("x-forwarded-for", "nonsense")]).await;
        let exempt = send(&app, &[("x-root", "")]).await;
        assert!(!exempt.headers().contains_key("RateLimit"));
        assert_eq!(text(exempt).await, "none");
        assert_eq!(["alice", "192.0.2.7", "2001:db8::/32", CLIENT].map(|key| used(&limited, key)), [2; 4]);
    }
}

#[tokio::test(start_paused = true)]
async fn any_service_of_http_will_do_and_requests_with_no_address_share_a_key() {
    let limited = limiter("2/hour");
    let inner = service_fn(async |_: Request<()>| Ok::<_, Infallible>(Response::new(String::from("hello"))));
    let service = RateLimitLayer::new(limited.clone()).unwrap().layer(inner);
    let forged = || Request::get("/").header("x-forwarded-for", "6.6.6.6");
    for status in [200, 200, 429] {
        assert_eq!(service.clone().oneshot(forged().body(()).unwrap()).await.unwrap().status(), status);
    }
    let peer: SocketAddr = "[::ffff:10.0.0.9]:80".parse().unwrap();
    assert_eq!(
        text(service.oneshot(forged().extension(peer).body(()).unwrap()).await.unwrap()).await,
        "hello"
    );
    assert_eq!(["", "10.0.0.9"].map(|key| used(&limited, key)), [2, 1]);
}

#[tokio::test(start_paused = true)]
async fn the_handler_sees_the_limit_with_least_left_of_all_layers() {
    let trial = || Limit::new("1/hour").dry_run(true);
    let several = app(RateLimitLayer::builder("9/hour").and("3/hour").and(trial()).and("5/hour"));
    assert_eq!(text(send(&several, &[]).await).await, "true 2");
    for order in [[0, 1, 2], [2, 1, 0], [1, 2, 0], [0, 2, 1], [2, 0, 1]] {
        let layer = |nth: usize| {
            RateLimitLayer::new(if nth == 0 { trial() } else { ["3/hour", "9/hour"][nth - 1].into() })
        };
        let bare = Router::new().route("/", get(handler));
        let nested = order.into_iter().fold(bare, |app, nth| app.layer(layer(nth).unwrap()));
        assert_eq!(text(send(&nested, &[]).await).await, "true 2", "{order:?}");
    }
}

#[tokio::test(start_paused = true)]
async fn on_denied_gives_the_response() {
    let plain =
        app(RateLimitLayer::builder("0/hour").on_denied(|_, decision| format!("{:?}", decision.reason)));
    let denied = send(&plain, &[]).await;
    assert_eq!((denied.status().as_u16(), text(denied).await.as_str()), (429, "Some(Never)"));
    let own = app(RateLimitLayer::builder("1/hour").on_denied(|_, _| StatusCode::PAYMENT_REQUIRED));
    let (_, denied) = (send(&own, &[]).await, send(&own, &[]).await);
    assert_eq!(
        (denied.status().as_u16(), &denied.headers()["Retry-After"]),
        (402, &HeaderValue::from(3_600))
    );
}

#[tokio::test(start_paused = true)]
async fn a_plan_changes_in_mid_day_and_usage_comes_along() {
    let app =
        app(RateLimitLayer::builder(Limit::new("2/day fixed_window").policy(|its| header(its, "x-plan"))));
    let pro = [("x-plan", "4/day fixed_window")];
    assert_eq!(statuses(&app, 3, &[]).await, [200, 200, 429]);
    assert_eq!(send(&app, &pro).await.headers()["RateLimit-Policy"], r#""default";q=4;w=86400"#);
    assert_eq!(statuses(&app, 2, &pro).await, [200, 429]);
}

#[tokio::test(start_paused = true)]
async fn a_function_that_fails_admits_and_charges_nothing() {
    let first = limiter("5/hour");
    let with = |limit: Limit| app(RateLimitLayer::builder(first.clone()).and(limit));
    let alone = app(RateLimitLayer::builder(Limit::new(first.clone()).cost(|_| u64::MAX)));
    let bad_policy = with(Limit::new("5/hour").policy(|_| Some("10/secnod".into())));
    for app in [alone, bad_policy, with(Limit::new("5/hour").cost(|_| [("bytes", 1)]))] {
        assert_eq!(statuses(&app, 1, &[]).await, [500]);
    }
    assert!(tokio::spawn(send(&with(Limit::new("5/hour").key(|_| panic!("no user"))), &[])).await.is_err());
    assert_eq!(used(&first, CLIENT), 0);
}

#[tokio::test(start_paused = true)]
async fn on_decision_hears_each_limit_and_changes_no_verdict() {
    let heard = Arc::new(Mutex::new(Vec::new()));
    let heard_by = |limit: Limit| {
        let heard = heard.clone();
        limit.on_decision(move |_, its| {
            heard
                .lock()
                .unwrap()
                .push(format!("{} {} {} {}", its.name, its.key, its.decision.allowed, its.dry_run));
            panic!("the metrics are broken");
        })
    };
    let trial = Limit::new("1/day").name("trial").key(|_| Some("all".into())).dry_run(true);
    let app = app(RateLimitLayer::builder(heard_by(trial)).and(heard_by("2/day".into())));
    assert_eq!(statuses(&app, 3, &[]).await, [200, 200, 429]);
    let lines =
        |(trial, live)| [format!("trial all {trial} true"), format!("default2 {CLIENT} {live} false")];
    assert_eq!(*heard.lock().unwrap(), [(true, true), (false, true), (false, false)].map(lines).concat());
}

#[tokio::test(start_paused = true)]
async fn only_failed_logins_count_and_parallel_tries_do_not_slip_through() {
    let app = app(RateLimitLayer::builder(failures(LOGIN.into())));
    assert_eq!(statuses(&app, 7, &[]).await, [200; 7]);
    let tries = join_all((0..40).map(|_| send(&app, &[("x-status", "401")]))).await;
    assert_eq!(tries.iter().filter(|reply| reply.status() == 401).count(), 5);
    assert_eq!(send(&app, &[]).await.headers()["Retry-After"], "3600");
}

#[tokio::test(start_paused = true)]
async fn settle_charges_more_or_leaves_the_booking() {
    let llm = limiter("9/day; 100 tokens/day");
    let limit = Limit::new(llm.clone()).cost(|_| [("tokens", 3)]).settle(|request, _| {
        match &*header(request, "x-cost")? {
            "unknown" => Some([("bytes", 0)]),
            cost => Some([("tokens", cost.parse().unwrap())]),
        }
    });
    let app = app(RateLimitLayer::builder(limit));
    for (headers, total) in
        [(&[("x-cost", "25")][..], 25), (&[], 28), (&[("x-cost", "unknown")], 31), (&[("x-cost", "{")], 34)]
    {
        assert_eq!((statuses(&app, 1, headers).await, used(&llm, CLIENT)), (vec![200], total));
    }
}

#[tokio::test(start_paused = true)]
async fn the_booked_cost_stays_after_a_panic_or_a_hang_up() {
    let limited = limiter("9/day");
    let app = app(RateLimitLayer::builder(failures(limited.clone().into())));
    assert!(tokio::spawn(send(&app, &[("x-panic", "")])).await.is_err());
    assert!(timeout(millis(0), app.clone().oneshot(request(&[]))).await.is_err());
    assert_eq!(used(&limited, CLIENT), 2);
}

#[tokio::test(start_paused = true)]
async fn a_request_goes_to_the_service_that_was_made_ready() {
    /// Its clones are not ready.
    struct Strict(bool);
    impl Clone for Strict {
        fn clone(&self) -> Self {
            Self(false)
        }
    }
    impl tower::Service<Request<Body>> for Strict {
        type Response = Response<String>;
        type Error = Infallible;
        type Future = std::future::Ready<Result<Response<String>, Infallible>>;

        fn poll_ready(&mut self, _: &mut std::task::Context<'_>) -> std::task::Poll<Result<(), Infallible>> {
            self.0 = true;
            Ok(()).into()
        }

        fn call(&mut self, _: Request<Body>) -> Self::Future {
            std::future::ready(Ok(Response::new(self.0.to_string())))
        }
    }
    let service = RateLimitLayer::builder("1/s").and("9/s").build().unwrap().layer(Strict(false));
    assert_eq!(text(service.oneshot(request(&[])).await.unwrap()).await, "true");
}

#[test]
fn a_mistake_fails_at_start_up() {
    let pool = || Limit::new(ConcurrencyLimiter::new(ConcurrencyOptions::fixed(1)).unwrap());
    let named = |name| Limit::new("1/s").name(name);
    for (layer, cause) in [
        (RateLimitLayer::builder("10/secnod"), "secnod"),
        (RateLimitLayer::builder("1/s; 9 tokens/s"), "one amount for each unit"),
        (RateLimitLayer::builder(named("a\r\nSet-Cookie: x")), "printable ASCII"),
        (RateLimitLayer::builder(named("a")).and(named("a")), "name of its own"),
        (RateLimitLayer::builder("1/s").ipv6_prefix(129), "IPv6 prefix"),
        (RateLimitLayer::builder(named("a").priority(|_| 1)), "priority is for a ConcurrencyLimiter"),
        (RateLimitLayer::builder(named("a").queue_timeout(millis(1))), "queue_timeout is for"),
        (RateLimitLayer::builder(pool().cost(|_| 1)), "cost is for a rate"),
        (RateLimitLayer::builder(failures(pool())), "settle is for a rate"),
    ] {
        let error = layer.build().unwrap_err().to_string();
        assert!(error.contains(cause), "{error}");
    }
}
