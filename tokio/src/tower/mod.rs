//! Middleware for axum, tonic and any other tower service of HTTP.
//!
//! It answers a request that is over a limit with 429 and `Retry-After`, or 503 if it is shed, and tells
//! every client what it has left. A gRPC call gets `RESOURCE_EXHAUSTED` or `UNAVAILABLE`.
//!
//! ```
//! use axum::{Extension, Router, routing::get};
//! use tickgate_tokio::Decision;
//! use tickgate_tokio::tower::{Limit, RateLimitLayer};
//!
//! let limits = RateLimitLayer::builder(Limit::new("100/minute").name("client"))
//!     .and(Limit::new("2000/second").name("service").key(|_| Some("".into())))
//!     .exempt(|request| request.uri.path() == "/health")
//!     .build()?;
//! let left = async |Extension(decision): Extension<Decision>| decision.remaining.to_string();
//! let app: Router = Router::new().route("/", get(left)).layer(limits);
//! # Ok::<(), tickgate_tokio::Error>(())
//! ```
//!
//! The default key is the client's address. Under axum, serve the app with
//! `into_make_service_with_connect_info::<SocketAddr>()`. tonic needs nothing, and any other server should
//! put a `SocketAddr` in each request's extensions. **With no address all clients share one key**, which is
//! logged once.

mod body;
mod client;
mod grpc;
mod headers;
mod layer;
mod limit;
mod lone;
mod passage;
mod rate;
mod service;

pub use layer::{RateLimitBuilder, RateLimitLayer};
pub use limit::{Limit, LimitDecision, RequestCost};
pub use service::{RateLimit, ResponseFuture};
pub use tickgate::http::HeaderStyle;
