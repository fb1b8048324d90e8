//! The task that sends, and keeps the timer, for the core's store client.
//!
//! A limiter and its handles have one. It ends once they are gone and their last call has been made.

use std::collections::HashMap;
use std::hash::{BuildHasher, RandomState};
use std::pin::pin;
use std::sync::Arc;
use std::time::Duration;

use log::Level;
use redis::aio::ConnectionLike;
use redis::{RedisError, RedisResult};
use tickgate::bindings::store::{Answer, Client, Failure, Reply, Settings};
use tickgate::bindings::wait::Booker;
use tickgate::bindings::{Applied, Call};
use tickgate::{Clock, Decision, Key, KeyedLimiter, Status, TableOptions, Timestamp};
use tokio::sync::mpsc::UnboundedReceiver;
use tokio::task::{AbortHandle, JoinError, JoinSet};
use tokio::time::{Instant, sleep_until};

use super::RedisLimiter;
use super::flight::{classify, fly};
use super::options::OnError;
use crate::report::{contain, report};
use crate::{Error, StoreError, TokioClock};

/// How many calls are taken before replies and the timer have their turn.
const BATCH: usize = 1_024;

/// What a call came to.
#[expect(clippy::large_enum_variant, reason = "most calls decide, and a box would cost them an allocation")]
pub enum Outcome {
    Decided(Decision),
    Status(Box<Status>),
    /// Whether Redis confirmed it.
    Done(bool),
}

impl Outcome {
    pub fn decision(self) -> Decision {
        let Self::Decided(decision) = self else { unreachable!("the core answers a call in kind") };
        decision
    }

    pub fn status(self) -> Status {
        let Self::Status(status) = self else { unreachable!("the core answers a call in kind") };
        *status
    }

    pub fn confirmed(self) -> bool {
        matches!(self, Self::Done(true) | Self::Decided(Decision { degraded: false, .. }))
    }
}

pub type Then = Box<dyn FnOnce(&RedisLimiter, Result<Outcome, Error>) + Send>;

/// A call on its way. Its caller may be gone, so `then` runs on the link's task.
pub struct Errand {
    pub limiter: RedisLimiter,
    pub key: Key,
    pub call: Call,
    pub supplied: Option<Timestamp>,
    pub then: Option<Then>,
}

impl Errand {
    fn finish(&mut self, outcome: Result<Outcome, Error>) {
        if let Some(then) = self.then.take() {
            then(&self.limiter, outcome);
        }
    }
}

/// A caller on another runtime must not wait for ever for a task that is gone.
impl Drop for Errand {
    fn drop(&mut self) {
        self.finish(Err(Error::Shutdown));
    }
}

pub struct Link<C> {
    connection: C,
    client: Client<Errand>,
    clock: TokioClock,
    on_error: Option<OnError>,
    flights: JoinSet<RedisResult<Vec<u8>>>,
    /// The core's name for each flight, and the means to give it up.
    flying: HashMap<tokio::task::Id, (u32, AbortHandle)>,
    /// The crate's error since the last reply.
    last_error: Option<RedisError>,
    is_degraded: bool,
}

impl<C: ConnectionLike + Clone + Send + 'static> Link<C> {
    pub fn new(connection: C, settings: Settings, on_error: Option<OnError>) -> Self {
        Self {
            connection,
            client: Client::new(settings, RandomState::new().hash_one(())),
            clock: TokioClock::new(),
            on_error,
            flights: JoinSet::new(),
            flying: HashMap::new(),
            last_error: None,
            is_degraded: false,
        }
    }

    pub async fn run(mut self, mut errands: UnboundedReceiver<Errand>) {
        let (mut timer, mut is_ticking) = (pin!(sleep_until(Instant::now())), false);
        let (mut batch, mut is_open) = (Vec::new(), true);
        while is_open || self.client.is_busy() {
            tokio::select! {
                // A reply that is at hand is no silence, so it comes before the timer.
                biased;
                Some(flown) = self.flights.join_next_with_id() => self.land(flown),
                () = &mut timer, if is_ticking => {
                    is_ticking = false;
                    self.tick();
                }
                count = errands.recv_many(&mut batch, BATCH), if is_open => {
                    is_open = count > 0;
                    batch.drain(..).for_each(|errand| self.submit(errand));
                }
            }
            self.client.take_replies().into_iter().for_each(|reply| self.deliver(reply));
            self.take_off();
            if !is_ticking && self.client.is_busy() {
                is_ticking = true;
                timer.as_mut().reset(Instant::now() + Duration::from_nanos(self.client.tick_length()));
            }
        }
    }

    fn submit(&mut self, mut errand: Errand) {
        let Errand { key, call, supplied, .. } = errand;
        let (shared, now) = (errand.limiter.shared_policy().clone(), self.clock.now());
        match supplied.is_none().then(|| self.client.deny(&shared, key, &call, now)).flatten() {
            Some(denial) => errand.finish(Ok(Outcome::Decided(denial))),
            None => self.client.submit(errand, shared, (key, call), supplied, now),
        }
    }

    fn take_off(&mut self) {
        while let Some(flight) = self.client.take_off(self.clock.now()) {
            debug_assert_eq!(flight.commands.len(), 1);
            for command in flight.commands {
                let task = self.flights.spawn(fly(self.connection.clone(), command));
                self.flying.insert(task.id(), (flight.id, task));
            }
        }
    }

    fn land(&mut self, flown: Result<(tokio::task::Id, RedisResult<Vec<u8>>), JoinError>) {
        let (task, result) =
            flown.unwrap_or_else(|error| (error.id(), Err(std::io::Error::from(error).into())));
        if let Some((flight, _)) = self.flying.remove(&task) {
            self.client.land(flight, &[result.as_deref().map_err(classify)], self.clock.now());
            self.last_error = result.err();
        }
    }

    fn tick(&mut self) {
        let given_up = self.client.tick(self.clock.now());
        self.flying
            .extract_if(|_, (flight, _)| given_up.contains(flight))
            .for_each(|(_, (_, task))| task.abort());
    }

    fn deliver(&mut self, Reply { mut caller, answer, failure }: Reply<Errand>) {
        let Errand { ref limiter, key, call, .. } = caller;
        let error = failure.map(|failure| self.error_of(failure));
        if answer != Answer::Raise && self.is_degraded != error.is_some() {
            self.is_degraded = error.is_some();
            let news =
                error.as_ref().map_or("using Redis again".into(), |error| format!("degraded: {error}"));
            report(Level::Warn, format_args!("{limiter:?} is {news}"));
        }
        if let (Some(on_error), Some(Error::Store(error))) = (&self.on_error, &error) {
            contain("on_error", || on_error(error));
        }
        let outcome = match (answer, limiter.fallback()) {
            (Answer::Decided(decision), _) => Ok(Outcome::Decided(decision)),
            (Answer::State(snapshot, now), _) => status_of(limiter, &snapshot, now),
            (Answer::Done, _) => Ok(Outcome::Done(true)),
            (Answer::Dropped, _) => Ok(Outcome::Done(false)),
            (Answer::Local, Some(local)) => match local.apply(key, limiter.shared_policy().plan(), call) {
                Ok(Applied::Decided(mut decision)) => {
                    decision.degraded = true;
                    Ok(Outcome::Decided(decision))
                }
                Ok(Applied::Done) => Ok(Outcome::Done(false)),
                Ok(Applied::Look) => Ok(Outcome::Status(local.status(key).into())),
                Err(error) => Err(error.into()),
            },
            (Answer::Local | Answer::Raise, _) => Err(error.expect("the core says why a call has no answer")),
        };
        limiter.hear(Some(key), call.operation());
        caller.finish(outcome);
    }

    fn error_of(&self, Failure { message, is_of_value, .. }: Failure) -> Error {
        if is_of_value {
            return Error::StoredValue(format!("Redis {message}"));
        }
        Error::Store(StoreError { message, cause: self.last_error.clone().map(|error| Arc::new(error) as _) })
    }
}

/// The snapshot has the key's state under the empty key.
fn status_of(limiter: &RedisLimiter, snapshot: &[u8], now: Timestamp) -> Result<Outcome, Error> {
    let mut opened = KeyedLimiter::new(limiter.policy(), TableOptions::new())?;
    opened.restore(snapshot).map_err(|error| Error::StoredValue(error.to_string()))?;
    Ok(Outcome::Status(opened.status("", now).into()))
}
