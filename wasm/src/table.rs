//! The keyed limiter. In each call the key is the input, of `key_len` bytes.

use alloc::rc::Rc;
use core::time::Duration;

use tickgate::bindings::MAX_SLICE_COUNTS;
use tickgate::{Decision, Error, Growing, KeyedLimiter, OnFull, Policy, TableOptions};
use wasm_bindgen::prelude::wasm_bindgen;

use crate::decision;
use crate::exchange::{self, NANOS_PER_MILLI, Outcome, key, now, put_numbers, room, succeeds};
use crate::policy::{RawPolicy, staged_cost};

#[wasm_bindgen]
pub struct RawTable(pub(crate) KeyedLimiter<Growing, Rc<Policy>>);

#[wasm_bindgen]
impl RawTable {
    pub fn create(
        policy: &RawPolicy,
        max_keys: f64,
        max_bytes: f64,
        deny: bool,
        seed: f64,
    ) -> Option<RawTable> {
        let options = TableOptions::new()
            .max_keys(max_keys as usize)
            .max_bytes(max_bytes as usize)
            .on_full(if deny { OnFull::Deny } else { OnFull::Evict })
            .seed(seed.to_bits());
        let create = || -> Outcome<Self> {
            room()?;
            Ok(Self(KeyedLimiter::new(policy.0.clone(), options)?))
        };
        create().ok()
    }

    pub fn reseed(&mut self, high: u32, low: u32) {
        tickgate::bindings::reseed(&mut self.0, u64::from(high) << 32 | u64::from(low));
    }

    /// Cannot fail, as JavaScript has checked the cost.
    pub fn allow(&mut self, key_len: usize, cost: f64, now_ms: f64) -> bool {
        let mut buffer = None;
        let cost = staged_cost(self.0.policy(), cost, &mut buffer);
        self.0.allow(key(key_len), cost, now(now_ms)).unwrap_or(false)
    }

    /// The decision is in the numbers.
    pub fn reserve(&mut self, key_len: usize, cost: f64, max_wait_ms: f64, now_ms: f64) -> bool {
        let mut buffer = None;
        let cost = staged_cost(self.0.policy(), cost, &mut buffer);
        let max_wait = Duration::from_millis(max_wait_ms as i64 as u64);
        put_decision(&self.0.reserve(key(key_len), cost, max_wait, now(now_ms)))
    }

    pub fn peek(&self, key_len: usize, cost: f64, now_ms: f64) -> bool {
        let mut buffer = None;
        let cost = staged_cost(self.0.policy(), cost, &mut buffer);
        put_decision(&self.0.peek(key(key_len), cost, now(now_ms)))
    }

    pub fn charge(&mut self, key_len: usize, cost: f64, now_ms: f64) -> bool {
        let mut buffer = None;
        let cost = staged_cost(self.0.policy(), cost, &mut buffer);
        succeeds(|| Ok(self.0.charge(key(key_len), cost, now(now_ms))?))
    }

    pub fn refund(&mut self, key_len: usize, cost: f64, now_ms: f64) -> bool {
        let mut buffer = None;
        let cost = staged_cost(self.0.policy(), cost, &mut buffer);
        succeeds(|| Ok(self.0.refund(key(key_len), cost, exchange::charged_at(), now(now_ms))?))
    }

    pub fn block(&mut self, key_len: usize, duration_ms: f64, now_ms: f64) -> bool {
        succeeds(|| Ok(self.0.block(key(key_len), Duration::from_millis(duration_ms as u64), now(now_ms))?))
    }

    pub fn reset(&mut self, key_len: usize, now_ms: f64) {
        self.0.reset(key(key_len), now(now_ms));
    }

    /// Outputs floats. For each rule: used, remaining, milliseconds until reset, the observed rate,
    /// the number of slices, and their counts.
    pub fn status(&self, key_len: usize, now_ms: f64) -> bool {
        let (key, now) = (key(key_len), now(now_ms));
        let put = |number: f64| exchange::append(&number.to_le_bytes());
        let mut counts = [0; MAX_SLICE_COUNTS];
        succeeds(|| {
            for (index, rule) in self.0.status(key, now).rules().iter().enumerate() {
                let slices = self.0.slice_counts(key, index, now, &mut counts)?;
                put(rule.used as f64)?;
                put(rule.remaining as f64)?;
                put(rule.reset_after_ns.div_ceil(NANOS_PER_MILLI) as f64)?;
                put(rule.observed_per_second())?;
                put(slices as f64)?;
                counts.iter().take(slices).try_for_each(|&count| put(count as f64))?;
            }
            Ok(())
        })
    }

    /// The counts are in the numbers.
    pub fn stats(&self) {
        let stats = self.0.stats();
        let counts = [stats.keys as u64, stats.admissions, stats.denials, stats.evictions, stats.refusals];
        put_numbers(counts.map(|count| count as f64));
    }

    /// The limiter's time in milliseconds, rounded up.
    pub fn time_ms(&self) -> f64 {
        self.0.time().as_nanos().div_ceil(NANOS_PER_MILLI) as f64
    }

    /// Outputs a snapshot.
    pub fn snapshot(&self) -> bool {
        succeeds(|| {
            let mut bytes = exchange::zeroed(self.0.snapshot_len())?;
            self.0.snapshot_into(&mut bytes)?;
            exchange::put_output(bytes);
            Ok(())
        })
    }

    /// Restores the snapshot that is the input.
    pub fn restore(&mut self, len: usize) -> bool {
        exchange::with_input(len, |snapshot| {
            succeeds(|| {
                room()?;
                Ok(self.0.restore(snapshot)?)
            })
        })
    }
}

/// By reference, since copying a decision is a call out of WASM.
fn put_decision(decided: &Result<Decision, Error>) -> bool {
    decided.as_ref().map(decision::put).map_err(|error| exchange::fail(error)).is_ok()
}
