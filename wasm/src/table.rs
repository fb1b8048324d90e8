//! The keyed limiter. In each call the key is the input, of `key_len` bytes.

use core::time::Duration;

use tickgate::bindings::{self, Keys, MAX_SLICE_COUNTS, Plan};
use tickgate::{Key, KeyedLimiter, OnFull, SnapshotErrorKind, TableOptions, Timestamp};
use wasm_bindgen::prelude::wasm_bindgen;

use crate::decision;
use crate::exchange::{
    self, Failure, NANOS_PER_MILLI, Outcome, key, now, put_numbers, room, room_for, succeeds,
};
use crate::operation::{Operation, staged_call};
use crate::policy::{RawPolicy, staged_cost};

/// What an operation came to. A decision is in the numbers, and a status is the output.
#[wasm_bindgen]
pub enum Applied {
    Decided = 1,
    Status,
    Done,
}

#[wasm_bindgen]
pub struct RawTable {
    keys: Keys,
    /// That of the latest handle to call. As an argument it would slow every call.
    plan: Plan,
}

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
            Ok(Self { keys: Keys(KeyedLimiter::new(policy.0.clone(), options)?), plan: policy.0.clone() })
        };
        create().ok()
    }

    pub fn expect(&mut self, policy: &RawPolicy) -> bool {
        succeeds(|| room().and_then(|()| Ok(self.keys.expect(&policy.0)?)))
    }

    /// The table is to `expect` it first.
    pub fn decide_by(&mut self, policy: &RawPolicy) {
        self.plan = policy.0.clone();
    }

    pub fn reseed(&mut self, high: u32, low: u32) {
        bindings::reseed(&mut self.keys, u64::from(high) << 32 | u64::from(low));
    }

    /// Cannot fail, as JavaScript has checked the cost.
    pub fn allow(&mut self, key_len: usize, cost: f64, now_ms: f64) -> bool {
        let mut buffer = None;
        let cost = staged_cost(&self.plan, cost, &mut buffer);
        self.keys.allow(&self.plan, key(key_len), cost, now(now_ms)).unwrap_or(false)
    }

    /// The decision is in the numbers.
    pub fn check(&mut self, key_len: usize, cost: f64, now_ms: f64) -> bool {
        let mut buffer = None;
        let cost = staged_cost(&self.plan, cost, &mut buffer);
        // By reference, since copying a decision is a call out of WASM.
        let decided = &self.keys.reserve(&self.plan, key(key_len), cost, Duration::ZERO, now(now_ms));
        decided.as_ref().map(decision::put).map_err(|error| exchange::fail(error)).is_ok()
    }

    /// The cost is in the units of `source`.
    pub fn apply(
        &mut self,
        source: &RawPolicy,
        operation: Operation,
        key_len: usize,
        cost: f64,
        argument_ms: f64,
        now_ms: f64,
    ) -> Option<Applied> {
        let (key, now) = (key(key_len), now(now_ms));
        let mut run = || -> Outcome<Applied> {
            let call =
                staged_call(&source.0, operation, cost, argument_ms)?.translated(&source.0, &self.plan)?;
            Ok(match &self.keys.apply(&self.plan, key, &call, now)? {
                bindings::Outcome::Decided(decided) => {
                    decision::put(decided);
                    Applied::Decided
                }
                bindings::Outcome::Done => Applied::Done,
                bindings::Outcome::Look => self.put_status(key, now).map(|()| Applied::Status)?,
            })
        };
        run().ok()
    }

    /// The counts are in the numbers.
    pub fn stats(&self) {
        let stats = self.keys.0.stats();
        let counts = [stats.keys as u64, stats.admissions, stats.denials, stats.evictions, stats.refusals];
        put_numbers(counts.map(|count| count as f64));
    }

    /// The limiter's time in milliseconds, rounded up.
    pub fn time_ms(&self) -> f64 {
        self.keys.0.time().as_nanos().div_ceil(NANOS_PER_MILLI) as f64
    }

    /// Outputs a snapshot.
    pub fn snapshot(&self) -> bool {
        succeeds(|| {
            room_for(8_192 + 32 * self.plan.state_words())?;
            exchange::put_output(self.keys.snapshot(&self.plan).ok_or(Failure)?);
            Ok(())
        })
    }

    /// Restores the snapshot that is the input.
    pub fn restore(&mut self, len: usize, carry: bool) -> bool {
        exchange::with_input(len, |snapshot| {
            succeeds(|| {
                room()?;
                let restore = if carry { KeyedLimiter::restore_carrying } else { KeyedLimiter::restore };
                restore(&mut self.keys.0, snapshot).map_err(|error| match error.kind() {
                    SnapshotErrorKind::OtherPolicy => {
                        exchange::fail(&format_args!("{error}; carry: true would open it"))
                    }
                    _ => error.into(),
                })
            })
        })
    }
}

impl RawTable {
    /// Outputs floats. For each rule: used, remaining, milliseconds until reset, the observed rate,
    /// the number of slices, and their counts.
    fn put_status(&self, key: Key, now: Timestamp) -> Outcome {
        let put = |number: f64| exchange::append(&number.to_le_bytes());
        let mut counts = [0; MAX_SLICE_COUNTS];
        if !self.keys.has_memory_for(&self.plan, key) {
            return Err(Failure);
        }
        for (index, rule) in self.keys.status(&self.plan, key, now).rules().iter().enumerate() {
            let slices = self.keys.slice_counts(&self.plan, key, index, now, &mut counts)?;
            put(rule.used as f64)?;
            put(rule.remaining as f64)?;
            put(rule.reset_after_ns.div_ceil(NANOS_PER_MILLI) as f64)?;
            put(rule.observed_per_second())?;
            put(slices as f64)?;
            counts.iter().take(slices).try_for_each(|&count| put(count as f64))?;
        }
        Ok(())
    }
}
