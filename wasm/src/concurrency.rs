//! The core's pool. A slot is a number from 1, and so is a ticket.

use alloc::vec::Vec;
use core::time::Duration;

use tickgate::bindings::concurrency::{Entry, Grant, Pool, Refusal};
use tickgate::bindings::guard::outcome_of;
use tickgate::bindings::store;
use tickgate::{ConcurrencyOptions, Timestamp};
use wasm_bindgen::prelude::wasm_bindgen;

use crate::exchange::{Outcome, append, fail, key, nanos, now, print, put_numbers, room_for, timestamp};

/// In the order of `OUTCOMES` in `../ts/slot.ts`.
const OUTCOMES: [tickgate::Outcome; 3] =
    [tickgate::Outcome::Ok, tickgate::Outcome::Overloaded, tickgate::Outcome::Ignored];

/// The place in `OUTCOMES` of what a response with this status teaches.
#[wasm_bindgen]
pub fn guard_outcome(status: u16) -> usize {
    outcome_number(outcome_of(status))
}

pub fn outcome_number(outcome: tickgate::Outcome) -> usize {
    OUTCOMES.iter().position(|&its| its == outcome).unwrap_or_default()
}

/// Outputs the policy under which a store holds leases.
#[wasm_bindgen]
pub fn lease_policy(limit: f64, lease_ms: f64) -> bool {
    let policy = store::lease_policy(limit as u64, Duration::from_nanos(nanos(lease_ms)));
    policy.map_err(|error| fail(&error.message())).and_then(|policy| print(&policy)).is_ok()
}

/// The first of the numbers is the slot or the ticket.
#[wasm_bindgen]
pub enum PoolAnswer {
    Granted = 1,
    Waiting,
    /// The numbers say whether it is for the key's limit, and whether it is a timeout.
    Refused,
}

#[wasm_bindgen]
pub struct RawPool {
    pool: Pool,
    grants: Vec<Option<Grant>>,
    vacant: Vec<usize>,
    refusal: Option<Refusal>,
}

#[wasm_bindgen]
impl RawPool {
    /// With no `limit` it is automatic.
    pub fn create(
        limit: Option<u32>,
        per_key: Option<u32>,
        queue: u32,
        min_limit: Option<u32>,
        max_limit: Option<u32>,
    ) -> Option<RawPool> {
        let options = limit.map_or(ConcurrencyOptions::auto(), ConcurrencyOptions::fixed).queue(queue);
        let options = per_key.map_or(options, |limit| options.per_key(limit));
        let options = min_limit.map_or(options, |limit| options.min_limit(limit));
        let options = max_limit.map_or(options, |limit| options.max_limit(limit));
        let create = || -> Outcome<Self> {
            room_for(8_192)?;
            Ok(Self { pool: Pool::new(options)?, grants: Vec::new(), vacant: Vec::new(), refusal: None })
        };
        create().ok()
    }

    pub fn needs_time(&self) -> bool {
        self.pool.needs_time()
    }

    /// Puts in the numbers the limit, the slots in flight and the waiters.
    pub fn status(&self) {
        let status = self.pool.status();
        put_numbers([status.limit, status.in_flight, status.waiting].map(f64::from));
    }

    /// The input is the key. The timeout may be infinite, and is negative for a caller that cannot wait.
    pub fn enter(
        &mut self,
        key_len: usize,
        priority: i32,
        timeout_ms: f64,
        now_ms: f64,
    ) -> Option<PoolAnswer> {
        let (key, now, status) = (key(key_len), now(now_ms), self.pool.status());
        // Until the next of these calls, each of the pool's lists may double.
        room_for(8_192 + 512 * (self.grants.len() + status.waiting as usize)).ok()?;
        let entry = match timeout_ms {
            ..0.0 => Entry::Answered(self.pool.try_enter(key, priority, now)),
            f64::INFINITY => self.pool.enter(key, priority, Timestamp::MAX, now),
            _ => self.pool.enter(key, priority, timestamp(now.as_nanos() + nanos(timeout_ms)), now),
        };
        Some(match entry {
            Entry::Answered(answer) => self.put(answer),
            Entry::Waiting(ticket) => {
                put_numbers([ticket as f64]);
                PoolAnswer::Waiting
            }
        })
    }

    /// A ticket, or 0.
    pub fn next_to_wake(&mut self) -> f64 {
        self.pool.next_to_wake().unwrap_or(0) as f64
    }

    pub fn answer(&mut self, ticket: f64) -> PoolAnswer {
        self.pool.answer(ticket as u64).map_or(PoolAnswer::Waiting, |answer| self.put(answer))
    }

    pub fn leave(&mut self, ticket: f64, now_ms: f64) -> PoolAnswer {
        let refusal = self.pool.leave(ticket as u64, now(now_ms));
        self.put(Err(refusal))
    }

    /// Outputs the cause of the last refusal.
    pub fn explain(&self) -> bool {
        self.refusal.is_some_and(|refusal| append(refusal.message().as_bytes()).is_ok())
    }

    pub fn release(&mut self, slot: usize, outcome: usize, now_ms: f64) {
        let place = slot.wrapping_sub(1);
        if let Some(&outcome) = OUTCOMES.get(outcome)
            && let Some(grant) = self.grants.get_mut(place).and_then(Option::take)
        {
            self.vacant.push(place);
            self.pool.release(grant, outcome, now(now_ms));
        }
    }
}

impl RawPool {
    fn put(&mut self, answer: Result<Grant, Refusal>) -> PoolAnswer {
        match answer {
            Ok(grant) => {
                let place = self.vacant.pop().unwrap_or(self.grants.len());
                match self.grants.get_mut(place) {
                    Some(vacant) => *vacant = Some(grant),
                    None => self.grants.push(Some(grant)),
                }
                put_numbers([(place + 1) as f64]);
                PoolAnswer::Granted
            }
            Err(refusal) => {
                self.refusal = Some(refusal);
                put_numbers([refusal.is_key_limit(), refusal.is_timeout()].map(f64::from));
                PoolAnswer::Refused
            }
        }
    }
}
