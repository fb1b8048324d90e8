//! The core's store client, for `tickgate/redis` and `tickgate/cloudflare`. Callers are numbers.

use alloc::collections::VecDeque;

use tickgate::bindings::store::{self, Answer, Client, OnFailure, Reply, Settings, SharedPolicy, Store};
use wasm_bindgen::prelude::wasm_bindgen;

use crate::decision;
use crate::exchange::{
    self, Failure, NANOS_PER_MILLI, Outcome, append, fail, key, nanos, now, print, succeeds, with_input,
    with_text,
};
use crate::operation::{Operation, staged_call};
use crate::policy::RawPolicy;

/// Redis clients pipeline by themselves, so a flight is one command. This many take a server some
/// milliseconds, and keep it busy across a slow link.
const MAX_FLIGHTS: usize = 1_024;

/// In the order of `ON_FAILURE` in `../ts/shared/limiter.ts`.
const ON_FAILURE: [OnFailure; 4] = [OnFailure::Raise, OnFailure::Allow, OnFailure::Deny, OnFailure::Local];

#[wasm_bindgen]
pub enum Fault {
    NoScript,
    Crowded,
    Refused,
    Error,
}

#[wasm_bindgen]
pub enum AnswerKind {
    /// The decision is in the numbers.
    Decided = 1,
    /// The output is the time of the call, then a snapshot.
    State,
    Done,
    Dropped,
    Local,
    Raise,
    RaiseOfValue,
}

#[wasm_bindgen]
pub struct RawClient {
    client: Client<u32>,
    replies: VecDeque<Reply<u32>>,
    /// Calls that have not had their reply.
    calls: usize,
}

#[wasm_bindgen]
impl RawClient {
    /// A model, whose twins take calls. The input is the prefix.
    pub fn create(
        policy: &RawPolicy,
        len: usize,
        is_durable: bool,
        timeout_ms: f64,
        on_failure: usize,
    ) -> Option<RawClient> {
        room_for(len, 0).ok()?;
        let shared = SharedPolicy::new((**policy.0).clone()).map_err(|error| fail(&error.message())).ok()?;
        let settings = Settings {
            store: if is_durable { Store::DurableObject } else { Store::Redis },
            prefix: with_text(len, |prefix| prefix.into()),
            timeout: nanos(timeout_ms),
            on_failure: *ON_FAILURE.get(on_failure)?,
            max_flights: MAX_FLIGHTS,
            max_commands: 1,
        };
        Some(Self { client: Client::new(shared, settings, 0), replies: VecDeque::new(), calls: 0 })
    }

    pub fn twin(&self, seed: f64) -> Option<RawClient> {
        room_for(0, 0).ok().map(|()| Self {
            client: self.client.twin(seed as u64),
            replies: VecDeque::new(),
            calls: 0,
        })
    }

    /// The input is the key. A time of `supplied_ms` stands for the store's if it is not a number.
    #[expect(clippy::too_many_arguments, reason = "only numbers cross cheaply")]
    pub fn submit(
        &mut self,
        caller: u32,
        operation: Operation,
        key_len: usize,
        cost: f64,
        argument_ms: f64,
        supplied_ms: f64,
        now_ms: f64,
    ) -> bool {
        let (key, supplied) = (key(key_len), (!supplied_ms.is_nan()).then(|| now(supplied_ms)));
        succeeds(|| {
            let call = staged_call(self.client.shared().policy(), operation, cost, argument_ms)?;
            room_for(0, self.calls)?;
            self.calls += 1;
            self.client.submit(caller, key, call, supplied, now(now_ms));
            Ok(())
        })
    }

    /// The next flight's id, or 0. Outputs its verb, script, argument and key, with tabs between.
    pub fn take_off(&mut self, now_ms: f64) -> u32 {
        let flight = room_for(0, self.calls).ok().and_then(|()| self.client.take_off(now(now_ms)));
        flight.map_or(0, |flight| {
            for store::Command { verb, script, name, argument } in &flight.commands {
                let _ = print(&format_args!("{verb}\t{script}\t{argument}\t{name}"));
            }
            flight.id
        })
    }

    /// Without a `fault`, the input is the reply.
    pub fn land(&mut self, flight: u32, len: usize, fault: Option<Fault>, now_ms: f64) {
        with_input(len, |reply| {
            let result = match fault {
                None => room_for(len, self.calls).map(|()| reply).map_err(|_| store::Fault::Refused),
                Some(Fault::NoScript) => Err(store::Fault::NoScript),
                Some(Fault::Crowded) => Err(store::Fault::Crowded),
                Some(Fault::Refused) => Err(store::Fault::Refused),
                Some(Fault::Error) => Err(store::Fault::Error),
            };
            self.client.land(flight, &[result], now(now_ms));
        });
    }

    pub fn tick(&mut self, now_ms: f64) {
        // A promise cannot be cancelled, so a flight that is given up runs on.
        self.client.tick(now(now_ms));
    }

    /// The time from one tick to the next, or 0 if none is needed.
    pub fn next_tick_ms(&self) -> f64 {
        if self.client.is_busy() { self.client.tick_length() as f64 / NANOS_PER_MILLI as f64 } else { 0.0 }
    }

    /// The caller of the next reply, or 0.
    pub fn next_caller(&mut self) -> u32 {
        if self.replies.is_empty() {
            self.replies = self.client.take_replies().into();
        }
        self.replies.front().map_or(0, |reply| reply.caller)
    }

    /// Outputs the message of the next reply's failure, if it has one.
    pub fn failure(&self) -> bool {
        let failure = self.replies.front().and_then(|reply| reply.failure.as_ref());
        failure.map(|failure| append(failure.message.as_bytes())).is_some()
    }

    /// Takes the next reply.
    pub fn answer(&mut self) -> Option<AnswerKind> {
        let Reply { answer, failure, .. } = self.replies.pop_front()?;
        self.calls -= 1;
        Some(match answer {
            Answer::Decided(decided) => {
                decision::put(&decided);
                AnswerKind::Decided
            }
            Answer::State(snapshot, at) => {
                append(&at.as_nanos().to_le_bytes()).and_then(|()| append(&snapshot)).ok()?;
                AnswerKind::State
            }
            Answer::Done => AnswerKind::Done,
            Answer::Dropped => AnswerKind::Dropped,
            Answer::Local => AnswerKind::Local,
            Answer::Raise if failure.is_some_and(|failure| failure.is_of_value) => AnswerKind::RaiseOfValue,
            Answer::Raise => AnswerKind::Raise,
        })
    }

    /// The Durable Object's part. The input is its stored log, of `stored_len` bytes, then the calls.
    ///
    /// Outputs the reply and, if the record has changed, a tab and its log. Returns when that
    /// record expires, or 0 if there is none, or -1 if it fails.
    pub fn serve(&self, len: usize, stored_len: Option<usize>, now_ms: f64) -> f64 {
        let serve = |input: &[u8]| {
            room_for(len, 0)?;
            let (stored, calls) = input.split_at_checked(stored_len.unwrap_or(0)).ok_or(Failure)?;
            let served = self.client.shared().serve(stored_len.map(|_| stored), calls, now_ms as u64);
            let (reply, record) = served.map_err(|error| fail(&error.message()))?;
            append(&reply)?;
            record.map_or(Ok(0), |record| {
                append(b"\t")?;
                append(record.log.as_bytes()).map(|()| record.expires_at_ms)
            })
        };
        with_input(len, serve).map_or(-1.0, |expires_at_ms| expires_at_ms as f64)
    }
}

/// Fails unless there is memory for copies of `len` bytes, a key's state, and the replies to `calls`.
fn room_for(len: usize, calls: usize) -> Outcome {
    exchange::room_for(
        len.saturating_mul(8).saturating_add(calls.saturating_mul(1_024)).saturating_add(600_000),
    )
}
