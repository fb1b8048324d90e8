//! The core's store client, for `tickgate/redis` and `tickgate/cloudflare`. Callers are numbers.

use alloc::collections::VecDeque;
use alloc::rc::Rc;
use core::cell::RefCell;

use tickgate::bindings::store::{self, Answer, Client, OnFailure, Reply, Scope, Settings, Store, Views};
use wasm_bindgen::prelude::wasm_bindgen;

use crate::decision;
use crate::exchange::{
    self, Outcome, append, fail, key, millis, nanos, now, succeeds, with_input, with_text,
};
use crate::operation::{Operation, staged_call};
use crate::shared_policy::RawSharedPolicy;

/// Redis clients pipeline by themselves, so a flight is one command. This many take a server some
/// milliseconds, and keep it busy across a slow link.
const MAX_FLIGHTS: usize = 1_024;

/// The most scoped keys in a command. More would save little, and this process would sit idle while Redis
/// ran them. With several commands under way, each side has one to work on.
const MAX_KEYS: usize = 16;

/// In the order of `ON_FAILURE` in `../ts/shared/link.ts`.
const ON_FAILURE: [OnFailure; 4] = [OnFailure::Raise, OnFailure::Allow, OnFailure::Deny, OnFailure::Local];

#[wasm_bindgen]
pub enum StoreKind {
    Redis,
    RedisCluster,
    DurableObject,
}

#[wasm_bindgen]
pub enum Fault {
    NoScript,
    CrossSlot,
    Crowded,
    Refused,
    Error,
}

#[wasm_bindgen]
pub enum Submitted {
    Queued = 1,
    /// Its key is being flooded. The decision is in the numbers.
    Denied,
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
    views: Rc<RefCell<Views>>,
    replies: VecDeque<Reply<u32>>,
    /// Calls that have not had their reply.
    calls: usize,
}

#[wasm_bindgen]
impl RawClient {
    /// A model, whose twins take calls. The input is the prefix.
    pub fn create(kind: StoreKind, len: usize, timeout_ms: f64, on_failure: usize) -> Option<RawClient> {
        room_for(len, 0).ok()?;
        let (store, max_keys) = match kind {
            StoreKind::Redis => (Store::Redis, MAX_KEYS),
            StoreKind::RedisCluster => (Store::Redis, 1),
            StoreKind::DurableObject => (Store::DurableObject, 1),
        };
        let settings = Settings {
            store,
            prefix: with_text(len, |prefix| prefix.into()),
            scope: None,
            timeout: nanos(timeout_ms),
            on_failure: *ON_FAILURE.get(on_failure)?,
            max_flights: MAX_FLIGHTS,
            max_commands: 1,
            max_keys,
        };
        Some(Self {
            client: Client::new(settings, 0),
            views: Rc::default(),
            replies: VecDeque::new(),
            calls: 0,
        })
    }

    /// For a model that has no twins yet. The input is the scope.
    pub fn set_scope(&mut self, len: usize) -> bool {
        succeeds(|| {
            let scope = with_input(len, Scope::new).map_err(|error| fail(&error.message()))?;
            self.client = Client::new(Settings { scope: Some(scope), ..self.client.settings().clone() }, 0);
            Ok(())
        })
    }

    pub fn twin(&self, seed: f64) -> Option<RawClient> {
        room_for(0, 0).ok().map(|()| Self {
            client: self.client.twin(seed as u64),
            views: self.views.clone(),
            replies: VecDeque::new(),
            calls: 0,
        })
    }

    /// The input is the key. A time of `supplied_ms` stands for the store's if it is not a number. A
    /// call for a lease always asks the store, since other processes free slots all the time.
    #[expect(clippy::too_many_arguments, reason = "only numbers cross cheaply")]
    pub fn submit(
        &mut self,
        caller: u32,
        policy: &RawSharedPolicy,
        operation: Operation,
        key_len: usize,
        cost: f64,
        argument_ms: f64,
        supplied_ms: f64,
        now_ms: f64,
        is_for_lease: bool,
    ) -> Option<Submitted> {
        let (key, supplied) = (key(key_len), (!supplied_ms.is_nan()).then(|| now(supplied_ms)));
        let (policy, now) = (&policy.0, now(now_ms));
        let call = staged_call(policy.policy(), operation, cost, argument_ms).ok()?;
        let deny =
            |client: &mut Client<u32>| client.deny(policy, key, &call, now).as_ref().map(decision::put);
        if supplied.is_none() && !is_for_lease && self.with_views(deny).is_some() {
            return Some(Submitted::Denied);
        }
        room_for(0, self.calls).ok()?;
        self.calls += 1;
        self.client.submit(caller, policy.clone(), (key, call), supplied, now);
        Some(Submitted::Queued)
    }

    /// The next flight's id, or 0. Outputs its verb, script, argument and keys, each ended by a NUL. The keys
    /// lack the prefix, which could hold one.
    pub fn take_off(&mut self, now_ms: f64) -> u32 {
        let flight = room_for(0, self.calls)
            .ok()
            .and_then(|()| self.with_views(|client| client.take_off(now(now_ms))));
        flight.map_or(0, |flight| {
            let prefix_len = self.client.settings().prefix.len();
            for store::Command { verb, script, names, argument } in &flight.commands {
                let names = names.iter().map(|name| name.get(prefix_len..).unwrap_or_default());
                let mut words = [verb, script, argument.as_str()].into_iter().chain(names);
                let _ = words.try_for_each(|word| append(word.as_bytes()).and_then(|()| append(b"\0")));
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
                Some(Fault::CrossSlot) => Err(store::Fault::CrossSlot),
                Some(Fault::Crowded) => Err(store::Fault::Crowded),
                Some(Fault::Refused) => Err(store::Fault::Refused),
                Some(Fault::Error) => Err(store::Fault::Error),
            };
            self.with_views(|client| client.land(flight, &[result], now(now_ms)));
        });
    }

    pub fn tick(&mut self, now_ms: f64) {
        // A promise cannot be cancelled, so a flight that is given up runs on.
        self.client.tick(now(now_ms));
    }

    /// The time from one tick to the next, or 0 if none is needed.
    pub fn next_tick_ms(&self) -> f64 {
        if self.client.is_busy() { millis(self.client.tick_length()) } else { 0.0 }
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

    /// Runs `event` with the views that all twins share.
    #[inline]
    fn with_views<R>(&mut self, event: impl FnOnce(&mut Client<u32>) -> R) -> R {
        let views = &mut *self.views.borrow_mut();
        self.client.swap_views(views);
        let result = event(&mut self.client);
        self.client.swap_views(views);
        result
    }
}

/// Fails unless there is memory for copies of `len` bytes, a key's state, and the replies to `calls`.
pub fn room_for(len: usize, calls: usize) -> Outcome {
    exchange::room_for(
        len.saturating_mul(8).saturating_add(calls.saturating_mul(1_024)).saturating_add(600_000),
    )
}
