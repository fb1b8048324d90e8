//! All that needs no Redis. But for the gRPC server, it runs in tokio's paused time.

mod grpc;
mod guards;
mod layer;
mod limiter;
mod outages;
mod shaping;
mod slots;
mod support;
mod waiting;

#[path = "../../../core/tests/support/scenario.rs"]
mod scenario;
