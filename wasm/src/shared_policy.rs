//! A policy that a store can hold, and a Durable Object's part in a call.

use alloc::sync::Arc;

use tickgate::bindings::store::{Record, SharedPolicy, serve};
use wasm_bindgen::prelude::wasm_bindgen;

use crate::exchange::{Failure, Outcome, append, fail, with_text};
use crate::policy::RawPolicy;
use crate::store::room_for;

#[wasm_bindgen]
pub struct RawSharedPolicy(pub(crate) Arc<SharedPolicy>);

#[wasm_bindgen]
impl RawSharedPolicy {
    pub fn create(policy: &RawPolicy) -> Option<RawSharedPolicy> {
        room_for(0, 0).ok()?;
        let shared = SharedPolicy::new((**policy.0).clone()).map_err(|error| fail(&error.message()));
        shared.ok().map(|shared| Self(shared.into()))
    }

    /// Serves a key with no scope. The input is its stored log, of `stored_len` bytes, then the calls.
    ///
    /// Outputs the reply and, if the record has changed, a tab and its log. Returns when that
    /// record expires, or 0 if there is none, or -1 if it fails.
    pub fn serve(&self, len: usize, stored_len: Option<usize>, now_ms: f64) -> f64 {
        serving(len, stored_len, |stored, calls| {
            let served = self.0.serve(stored.map(str::as_bytes), calls.as_bytes(), now_ms as u64);
            let (reply, record) = served.map_err(|error| fail(&error.message()))?;
            append(&reply).map(|()| record)
        })
    }

    /// Like `serve`, for a key whose calls name their policies.
    pub fn serve_scoped(len: usize, stored_len: Option<usize>, now_ms: f64) -> f64 {
        serving(len, stored_len, |stored, line| {
            let (reply, record) = serve(stored, line, (now_ms as u64).saturating_mul(1_000));
            append(reply.as_bytes()).map(|()| record)
        })
    }
}

/// `serve` takes a log and calls, and outputs the reply. As a `dyn` it would be in the function table, and
/// so in the main part of the module.
fn serving(
    len: usize,
    stored_len: Option<usize>,
    serve: impl FnOnce(Option<&str>, &str) -> Outcome<Option<Record>>,
) -> f64 {
    let serve = |input: &str| {
        room_for(len, 0)?;
        let (stored, calls) = input.split_at_checked(stored_len.unwrap_or(0)).ok_or(Failure)?;
        serve(stored_len.map(|_| stored), calls)?.map_or(Ok(0), |record| {
            append(b"\t")?;
            append(record.log.as_bytes()).map(|()| record.expires_at_ms)
        })
    };
    with_text(len, serve).map_or(-1.0, |expires_at_ms| expires_at_ms as f64)
}
