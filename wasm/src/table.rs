//! The keyed limiter. In each call the key is the input, of `key_len` bytes.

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
pub struct RawTable(Keys);

/// The plan of a policy, from its `address`.
///
/// A reference would have wasm-bindgen read and write the policy's own object, and with thousands of plans
/// those cache misses take longer than the decision.
#[inline]
fn plan_at<'a>(address: usize) -> &'a Plan {
    // SAFETY: JavaScript passes the address of a policy that it holds, and does not run during a call.
    unsafe { &*core::ptr::with_exposed_provenance(address) }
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
            Ok(Self(Keys(KeyedLimiter::new(policy.0.clone(), options)?)))
        };
        create().ok()
    }

    pub fn expect(&mut self, policy: &RawPolicy) -> bool {
        succeeds(|| room().and_then(|()| Ok(self.0.expect(&policy.0)?)))
    }

    pub fn reseed(&mut self, high: u32, low: u32) {
        bindings::reseed(&mut self.0, u64::from(high) << 32 | u64::from(low));
    }

    /// Cannot fail, as JavaScript has checked the cost.
    pub fn allow(&mut self, plan: usize, key_len: usize, cost: f64, now_ms: f64) -> bool {
        let (plan, mut buffer) = (plan_at(plan), None);
        let cost = staged_cost(plan, cost, &mut buffer);
        self.0.allow(plan, key(key_len), cost, now(now_ms)).unwrap_or(false)
    }

    /// The decision is in the numbers.
    pub fn check(&mut self, plan: usize, key_len: usize, cost: f64, now_ms: f64) -> bool {
        let (plan, mut buffer) = (plan_at(plan), None);
        let cost = staged_cost(plan, cost, &mut buffer);
        let key = key(key_len);
        // Put where it is made, a decision of one rule is never stored.
        let decided = self.0.check_hashed(
            plan,
            key,
            self.0.hash(key),
            cost,
            || now(now_ms),
            #[inline(always)]
            |decided| decision::put_inline(&decided),
        );
        decided.map_err(|error| exchange::fail(&error)).is_ok()
    }

    /// The cost is in the units of `source`.
    #[expect(clippy::too_many_arguments, reason = "only numbers and objects cross cheaply")]
    pub fn apply(
        &mut self,
        policy: &RawPolicy,
        source: &RawPolicy,
        operation: Operation,
        key_len: usize,
        cost: f64,
        argument_ms: f64,
        now_ms: f64,
    ) -> Option<Applied> {
        let (plan, key, now) = (&policy.0, key(key_len), now(now_ms));
        let mut run = || -> Outcome<Applied> {
            let call = staged_call(&source.0, operation, cost, argument_ms)?.translated(&source.0, plan)?;
            Ok(match &self.0.apply(plan, key, &call, now)? {
                bindings::Applied::Decided(decided) => {
                    decision::put(decided);
                    Applied::Decided
                }
                bindings::Applied::Done => Applied::Done,
                bindings::Applied::Look => self.put_status(plan, key, now).map(|()| Applied::Status)?,
            })
        };
        run().ok()
    }

    /// The counts are in the numbers.
    pub fn stats(&self) {
        let stats = self.0.0.stats();
        let counts = [stats.keys as u64, stats.admissions, stats.denials, stats.evictions, stats.refusals];
        put_numbers(counts.map(|count| count as f64));
    }

    /// The limiter's time in milliseconds, rounded up.
    pub fn time_ms(&self) -> f64 {
        self.0.0.time().as_nanos().div_ceil(NANOS_PER_MILLI) as f64
    }

    /// Outputs a snapshot.
    pub fn snapshot(&self, policy: &RawPolicy) -> bool {
        let plan = &policy.0;
        succeeds(|| {
            room_for(8_192 + 32 * plan.state_words())?;
            exchange::put_output(self.0.snapshot(plan).ok_or(Failure)?);
            Ok(())
        })
    }

    /// Restores the snapshot that is the input.
    pub fn restore(&mut self, len: usize, carry: bool) -> bool {
        exchange::with_input(len, |snapshot| {
            succeeds(|| {
                room()?;
                let restore = if carry { KeyedLimiter::restore_carrying } else { KeyedLimiter::restore };
                restore(&mut self.0.0, snapshot).map_err(|error| match error.kind() {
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
    fn put_status(&self, plan: &Plan, key: Key, now: Timestamp) -> Outcome {
        let put = |number: f64| exchange::append(&number.to_le_bytes());
        let mut counts = [0; MAX_SLICE_COUNTS];
        if !self.0.has_memory_for(plan, key) {
            return Err(Failure);
        }
        for (index, rule) in self.0.status(plan, key, now).rules().iter().enumerate() {
            let slices = self.0.slice_counts(plan, key, index, now, &mut counts)?;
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
