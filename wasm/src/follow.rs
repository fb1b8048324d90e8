//! The core's journal and pacer, with times in milliseconds.
//!
//! A call has only one input, so `select` gives the key first. A response's headers come as lines, each name
//! and then its value. Each call gives `false` or `None` if it fails.

use alloc::vec::Vec;

use tickgate::bindings::follow::{
    Attempt, Costs, Journal, Pacer, Poll, Reading, Settings, latency, wall_time,
};
use tickgate::{Cost, Key};
use wasm_bindgen::prelude::wasm_bindgen;

use crate::concurrency::outcome_number;
use crate::decision;
use crate::exchange::{
    NANOS_PER_MILLI, Outcome, argument, key, millis, nanos, numbers, put_numbers, room_for, succeeds,
    timestamp, with_text,
};
use crate::policy::{RawPolicy, staged_cost};

/// The most that a journal's lists or a reading may take at once.
const ROOM: usize = 1 << 19;

fn read(text: &str, status: u16, wall: u64, latency: u64) -> Reading {
    let mut lines = text.split('\n');
    Reading::new(status, core::iter::from_fn(|| lines.next().zip(lines.next())), wall, latency)
}

#[wasm_bindgen]
pub struct RawJournal {
    journal: Journal,
    key: Key,
}

#[wasm_bindgen]
impl RawJournal {
    pub fn create() -> Option<RawJournal> {
        room_for(8_192).ok().map(|()| Self { journal: Journal::default(), key: Key::default() })
    }

    /// The input is the key, and the exact argument the time of the admission.
    pub fn note(&mut self, policy: &RawPolicy, key_len: usize, cost: f64) -> bool {
        succeeds(|| {
            room_for(8_192 + 128 * self.journal.size())?;
            let costs = Costs::new(Some(&policy.0), staged_cost(&policy.0, cost, &mut None))?;
            self.journal.note(key(key_len), timestamp(argument(-1.0)), costs);
            Ok(())
        })
    }

    pub fn mark(&self) -> f64 {
        self.journal.mark() as f64
    }

    pub fn select(&mut self, key_len: usize) {
        self.key = key(key_len);
    }

    /// The numbers hold the peek's decision, and then get the milliseconds to block for and the amounts to charge.
    /// If the call `is_charged`, the exact argument says when.
    pub fn correct(
        &mut self,
        policy: &RawPolicy,
        mark: f64,
        status: u16,
        len: usize,
        is_charged: bool,
        wall_ms: f64,
    ) -> bool {
        let peeked = decision::take(policy.0.rules().len());
        let charged_at = is_charged.then(|| timestamp(argument(-1.0)));
        let latency = latency(&peeked, charged_at);
        succeeds(|| {
            room_for(ROOM)?;
            let reading =
                with_text(len, |text| read(text, status, wall_time(&peeked, nanos(wall_ms)), latency));
            let correction =
                self.journal.correct(&policy.0, self.key, (&peeked, mark as u64), &reading, charged_at);
            let block = [correction.block.div_ceil(NANOS_PER_MILLI)];
            put_numbers(block.iter().chain(correction.charge.as_slice()).map(|&number| number as f64));
            Ok(())
        })
    }
}

/// After `Sleep`, the first of the numbers says until when.
#[wasm_bindgen]
pub enum PacerStep {
    Cleared = 1,
    Sleep,
    Unknown,
}

#[wasm_bindgen]
pub struct RawPacer {
    pacer: Pacer,
    key: Key,
}

#[wasm_bindgen]
impl RawPacer {
    pub fn create(
        has_policy: bool,
        retries: u32,
        max_wait_ms: f64,
        is_isolated: bool,
        seed: f64,
    ) -> Option<RawPacer> {
        let settings =
            Settings { has_policy, retries, max_wait: nanos(max_wait_ms), is_isolated, seed: seed.to_bits() };
        room_for(8_192).ok().map(|()| Self { pacer: Pacer::new(settings), key: Key::default() })
    }

    /// It also makes sure of memory for the next call, in which each list may double.
    pub fn select(&mut self, key_len: usize) -> bool {
        self.key = key(key_len);
        room_for(ROOM + 1_024 * self.pacer.size(self.key)).is_ok()
    }

    /// The input has the units of the cost, each ended by a comma, and the numbers their amounts.
    pub fn join(&mut self, ticket: f64, len: usize, now_ms: f64) -> bool {
        let join = |names: &str| -> Outcome {
            let amounts = numbers().iter().map(|amount| amount.get() as u64);
            let named: Vec<_> = names.split_terminator(',').zip(amounts).collect();
            self.pacer.join(self.key, ticket as u64, Costs::new(None, Cost::Named(&named))?, nanos(now_ms));
            Ok(())
        };
        with_text(len, join).is_ok()
    }

    pub fn poll(&mut self, ticket: f64, now_ms: f64) -> PacerStep {
        match self.pacer.poll(self.key, ticket as u64, nanos(now_ms)) {
            Poll::Cleared => PacerStep::Cleared,
            Poll::Unknown => PacerStep::Unknown,
            Poll::Sleep(until) => {
                put_numbers([millis(until)]);
                PacerStep::Sleep
            }
        }
    }

    pub fn depart(&mut self, ticket: f64, now_ms: f64) -> bool {
        self.pacer.depart(self.key, ticket as u64, nanos(now_ms))
    }

    /// The input's first line is the method. The numbers get when to retry or -1, the milliseconds to block
    /// the user's limiter for, and the slot's outcome.
    #[expect(clippy::too_many_arguments, reason = "only numbers cross")]
    pub fn land(
        &mut self,
        ticket: f64,
        status: u16,
        len: usize,
        retries: u32,
        is_replayable: bool,
        wall_ms: f64,
        now_ms: f64,
    ) {
        let (ticket, now) = (ticket as u64, nanos(now_ms));
        let landing = with_text(len, |text| {
            let (method, lines) = text.split_once('\n').unwrap_or((text, ""));
            let reading = read(lines, status, nanos(wall_ms), self.pacer.latency(self.key, ticket, now));
            // A signal does not say when it will abort.
            let attempt = Attempt { retries, method, is_replayable, deadline: u64::MAX };
            self.pacer.land(self.key, ticket, &reading, attempt, now)
        });
        let block = landing.block.div_ceil(NANOS_PER_MILLI) as f64;
        put_numbers([landing.retry_at.map_or(-1.0, millis), block, outcome_number(landing.outcome) as f64]);
    }

    pub fn leave(&mut self, ticket: f64, now_ms: f64) {
        self.pacer.leave(self.key, ticket as u64, nanos(now_ms));
    }

    /// A ticket, or 0.
    pub fn next_to_wake(&mut self) -> f64 {
        self.pacer.next_to_wake().unwrap_or(0) as f64
    }
}
