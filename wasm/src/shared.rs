//! What `tickgate/redis` and `tickgate/cloudflare` need of the core.

use alloc::vec::Vec;
use core::time::Duration;

use tickgate::Decision;
use tickgate::bindings::Amounts;
use tickgate::bindings::shared::{Answer, Call, Next, Session, SharedError, SharedPolicy};
use wasm_bindgen::prelude::wasm_bindgen;

use crate::decision;
use crate::exchange::{self, Failure, Outcome, append, fail, key, now, succeeds, with_input};
use crate::policy::{RawPolicy, staged_cost};

// The verbs of `../ts/shared/codec.ts`.
const RESERVE: u32 = 0;
const PEEK: u32 = 1;
const CHARGE: u32 = 2;
const REFUND: u32 = 3;
const BLOCK: u32 = 4;
const RESET: u32 = 5;

/// An [`Answer`] that JavaScript has yet to take.
enum Kept {
    Decided(Decision),
    /// The time of the call, then the snapshot.
    State(Vec<u8>),
    Done,
}

#[wasm_bindgen]
pub struct RawShared {
    shared: SharedPolicy,
    session: Session,
    answers: Vec<Kept>,
}

#[wasm_bindgen]
impl RawShared {
    pub fn create(policy: &RawPolicy, seed: f64) -> Option<RawShared> {
        room_to_replay(0).ok()?;
        let shared = SharedPolicy::new((*policy.0).clone()).map_err(refused).ok()?;
        Some(Self { shared, session: Session::new(seed as u64), answers: Vec::new() })
    }

    /// Outputs the name of the key that is the input, a space, and the call. JavaScript has checked it.
    pub fn spell(
        &self,
        key_len: usize,
        verb: u32,
        cost: f64,
        span_ms: f64,
        now_ms: f64,
        supplied: bool,
    ) -> bool {
        let (key, span) = (key(key_len), Duration::from_millis(span_ms as u64));
        succeeds(|| {
            let call = match verb {
                RESERVE => Call::reserve(self.amounts(cost)?, span)?,
                PEEK => Call::peek(self.amounts(cost)?),
                CHARGE => Call::charge(self.amounts(cost)?),
                REFUND => Call::refund(self.amounts(cost)?, exchange::charged_at()),
                BLOCK => Call::block(span)?,
                RESET => Call::reset(),
                _ => Call::look(),
            };
            room_to_replay(0)?;
            append(self.shared.name(key, supplied).as_bytes())?;
            append(b" ")?;
            append(call.spell(supplied.then(|| now(now_ms))).as_bytes())
        })
    }

    /// Outputs the append script's argument for the calls that are the input.
    pub fn request(&mut self, len: usize) -> bool {
        with_room(len, |calls| append(self.session.request(&self.shared, calls).as_bytes())).is_ok()
    }

    /// Reads the reply that is the input, and keeps its answers. Returns 0 if it fails, or else
    /// 1 plus the index of the [`Next`], whose argument is the output.
    pub fn read(&mut self, len: usize, waited_ms: f64) -> u32 {
        let answers = &mut self.answers;
        answers.clear();
        let keep = &mut |answer: Answer<'_>| {
            answers.push(match answer {
                Answer::Decided(decision) => Kept::Decided(*decision),
                Answer::State(snapshot, now) => {
                    Kept::State([&now.as_nanos().to_le_bytes(), snapshot].concat())
                }
                Answer::Done => Kept::Done,
            });
        };
        let read = |reply: &[u8]| match self.session.read(&self.shared, reply, waited_ms as u64, keep) {
            Ok(Next::Done) => Ok(1),
            Ok(Next::Fold(fold)) => append(fold.as_bytes()).map(|()| 2),
            Ok(Next::Resend(request)) => append(request.as_bytes()).map(|()| 3),
            Ok(Next::TooLate) => Ok(4),
            Err(error) => Err(refused(error)),
        };
        with_room(len, read).unwrap_or(0)
    }

    /// Returns 1 for a decision, which is in the numbers; 2 for a state, which is the output; or 0.
    pub fn answer(&mut self, index: usize) -> u32 {
        match self.answers.get_mut(index) {
            Some(Kept::Decided(decided)) => {
                decision::put(decided);
                1
            }
            Some(Kept::State(state)) => {
                exchange::put_output(core::mem::take(state));
                2
            }
            _ => 0,
        }
    }

    /// The Durable Object's part. The input is its stored log, of `stored_len` bytes, then the calls.
    ///
    /// Outputs the reply and, if the record has changed, a tab and its log. Returns when that
    /// record expires, or 0 if there is none, or -1 if it fails.
    pub fn serve(&self, len: usize, stored_len: Option<usize>, now_ms: f64) -> f64 {
        let serve = |input: &[u8]| {
            let (stored, calls) = input.split_at_checked(stored_len.unwrap_or(0)).ok_or(Failure)?;
            let served = self.shared.serve(stored_len.map(|_| stored), calls, now_ms as u64);
            let (reply, record) = served.map_err(refused)?;
            append(&reply)?;
            record.map_or(Ok(0), |record| {
                append(b"\t")?;
                append(record.log.as_bytes()).map(|()| record.expires_at_ms)
            })
        };
        with_room(len, serve).map_or(-1.0, |expires_at_ms| expires_at_ms as f64)
    }

    pub fn may_ask(&mut self, now_ms: f64) -> bool {
        self.session.may_ask(now_ms as u64)
    }

    pub fn timed_out(&mut self, now_ms: f64) {
        self.session.timed_out(now_ms as u64);
    }

    /// Puts in the numbers the decision of a limiter that was told to allow, or to deny.
    pub fn without_store(&self, cost: f64, allow: bool, now_ms: f64) {
        if let Ok(cost) = self.amounts(cost) {
            decision::put(&self.shared.without_store(&cost, allow, now(now_ms)));
        }
    }
}

impl RawShared {
    fn amounts(&self, cost: f64) -> Outcome<Amounts> {
        let policy = self.shared.policy();
        Ok(Amounts::to_admit(policy, staged_cost(policy, cost, &mut None))?)
    }
}

fn refused(error: SharedError) -> Failure {
    fail(&error.message())
}

/// Fails unless there is memory to replay `len` bytes: for copies of them, a key's state, and answers.
fn room_to_replay(len: usize) -> Outcome {
    exchange::room_for(len.saturating_mul(8).saturating_add(200_000))
}

fn with_room<R>(len: usize, work: impl FnOnce(&[u8]) -> Outcome<R>) -> Outcome<R> {
    with_input(len, |input| room_to_replay(len).and_then(|()| work(input)))
}
