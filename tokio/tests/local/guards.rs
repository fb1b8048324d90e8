//! The scenarios of middleware that every language plays.

use std::sync::Arc;
use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::Relaxed;

use axum::Router;
use axum::response::Response;
use axum::routing::get;
use tickgate_tokio::tower::{HeaderStyle, Limit, RateLimitLayer};
use tickgate_tokio::{Limiter, TableOptions, Timestamp};

use crate::scenario::play;
use crate::support::{paused, send};

struct Spec {
    limiter: Limiter,
    name: String,
    is_for_all: bool,
    cost: u64,
    is_dry_run: bool,
}

impl Spec {
    fn limit(&self) -> Limit {
        let (mut limit, cost) = (Limit::new(self.limiter.clone()).dry_run(self.is_dry_run), self.cost);
        if self.name != "-" {
            limit = limit.name(&self.name);
        }
        if self.is_for_all {
            limit = limit.key(|_| Some("all".into()));
        }
        if cost == 1 { limit } else { limit.cost(move |_| cost) }
    }
}

/// With `is_watched`, no layer can take the short way of a lone limit.
fn site(layers: &[(HeaderStyle, Vec<Spec>)], is_watched: bool) -> Router {
    layers.iter().rev().fold(Router::new().route("/", get(async || "hello")), |app, (style, specs)| {
        let mut limits = specs
            .iter()
            .map(Spec::limit)
            .map(|its| if is_watched { its.on_decision(|_, _| {}) } else { its });
        let first = RateLimitLayer::builder(limits.next().unwrap());
        app.layer(
            limits
                .fold(first, |all, limit| all.and(limit))
                .headers(*style)
                .trusted_proxies(1)
                .build()
                .unwrap(),
        )
    })
}

fn spell(response: &Response) -> String {
    let all = |name| response.headers().get_all(name).into_iter().map(|value| value.to_str().unwrap());
    let mut words: Vec<_> = all("RateLimit").flat_map(|list| list.split(", ")).map(String::from).collect();
    words.sort();
    for name in ["X-RateLimit-Limit", "X-RateLimit-Remaining", "X-RateLimit-Reset", "Retry-After"] {
        words.extend(all(name).map(|value| format!("{name}={value}")));
    }
    words.insert(0, response.status().as_str().into());
    words.join(" ")
}

#[test]
fn scenarios() {
    for is_watched in [false, true] {
        let (runtime, second, mut layers) =
            (paused(), Arc::new(AtomicU64::new(0)), Vec::<(_, Vec<Spec>)>::new());
        play(include_str!("../../../core/tests/scenarios/guards.txt"), |words| {
            match *words {
                [verb @ ("site" | "inside"), style] => {
                    layers.retain(|_| verb == "inside");
                    let style = match style {
                        "draft-10" => HeaderStyle::Draft10,
                        "x-ratelimit" => HeaderStyle::XRateLimit,
                        _ => HeaderStyle::RetryAfterOnly,
                    };
                    layers.push((style, Vec::new()));
                }
                ["limit", name, key, cost, ref policy @ ..] => {
                    let second = second.clone();
                    let clock = move || Timestamp::from_nanos(second.load(Relaxed) * 1_000_000_000).unwrap();
                    let limiter =
                        Limiter::with_clock(policy.join(" ").parse().unwrap(), TableOptions::new(), clock)
                            .unwrap();
                    let spec = Spec {
                        limiter,
                        name: name.into(),
                        is_for_all: key == "all",
                        cost: cost.parse().unwrap(),
                        is_dry_run: false,
                    };
                    layers.last_mut().unwrap().1.push(spec);
                }
                ["dry_run"] => layers.last_mut().unwrap().1.last_mut().unwrap().is_dry_run = true,
                ["request", at, address] => {
                    second.store(at.parse().unwrap(), Relaxed);
                    return spell(
                        &runtime.block_on(send(&site(&layers, is_watched), &[("X-Forwarded-For", address)])),
                    );
                }
                ["used", nth, key] => {
                    let spec =
                        layers.iter().flat_map(|(_, specs)| specs).nth(nth.parse::<usize>().unwrap() - 1);
                    return spec.unwrap().limiter.status(key).rules()[0].used.to_string();
                }
                _ => panic!("no step {words:?}"),
            }
            String::new()
        });
    }
}
