//! The two loops that `tickgate replay` runs for each line and policy. In Python they took most of its time.

use std::cmp::Reverse;
use std::collections::HashMap;
use std::collections::hash_map::Entry;

use foldhash::fast::RandomState;
use pyo3::prelude::*;
use pyo3::types::PyBytes;
use tickgate::bindings::key_words;
use tickgate::{Cost, Key, Timestamp};

use crate::arguments::{self, Given};
use crate::errors::{from_core, invalid};
use crate::limiter::Limiter;

/// Requests in order of time, converted once for all the policies that decide them.
#[pyclass(frozen, module = "tickgate._native")]
pub struct Requests {
    calls: Vec<(Timestamp, Key)>,
    amounts: HashMap<String, Vec<u64>>,
}

#[pymethods]
impl Requests {
    /// A unit that is not in `amounts` costs 1.
    #[new]
    fn new(
        times: Vec<u64>,
        keys: Vec<Bound<'_, PyAny>>,
        amounts: HashMap<String, Vec<u64>>,
    ) -> PyResult<Self> {
        if keys.len() != times.len() || amounts.values().any(|amounts| amounts.len() != times.len()) {
            return Err(invalid("each request needs a time, a key and an amount of each unit"));
        }
        let calls = times.into_iter().zip(keys).map(|(time, key)| {
            let time = Timestamp::from_nanos(time).map_err(from_core)?;
            Ok((time, arguments::key(Given(Some(key.as_borrowed())))?))
        });
        Ok(Self { calls: calls.collect::<PyResult<_>>()?, amounts })
    }

    /// Calls `allow` for each, and returns a byte for each that is 1 if it was denied.
    fn decide(&self, limiter: &Limiter) -> PyResult<Vec<u8>> {
        let mut shared = limiter.table.get().lock();
        let (keys, seat) = shared.parts(limiter.seat);
        let units: Vec<_> = seat.plan.units().map(|unit| self.amounts.get(unit)).collect();
        let mut amounts = Vec::new();
        let denials = self.calls.iter().enumerate().map(|(at, &(time, key))| {
            amounts.clear();
            amounts.extend(units.iter().map(|column| column.map_or(1, |column| column[at])));
            // One amount takes the limiter's quick path.
            let cost =
                if let [amount] = amounts[..] { Cost::Amount(amount) } else { Cost::InOrder(&amounts) };
            keys.allow(&seat.plan, key, cost, time).map(|allowed| u8::from(!allowed))
        });
        let denials: Result<_, _> = denials.collect();
        drop(shared);
        denials.map_err(from_core)
    }

    /// What each request that was not denied took of `unit`, packed for a `Span`.
    #[pyo3(signature = (unit, denials=None))]
    fn charges(&self, unit: &str, denials: Option<&[u8]>) -> Vec<u8> {
        let amounts = self.amounts.get(unit);
        let mut packed = Vec::with_capacity(self.calls.len() * Charge::BYTES);
        for (at, &(time, key)) in self.calls.iter().enumerate() {
            if denials.and_then(|denials| denials.get(at)) != Some(&1) {
                let amount = amounts.map_or(1, |amounts| amounts[at]);
                Charge { time: time.as_nanos(), key: key_words(key), amount }.pack(&mut packed);
            }
        }
        packed
    }
}

struct Charge {
    time: u64,
    key: [u64; 2],
    amount: u64,
}

impl Charge {
    const BYTES: usize = 32;

    fn pack(&self, packed: &mut Vec<u8>) {
        packed
            .extend([self.time, self.key[0], self.key[1], self.amount].map(u64::to_ne_bytes).as_flattened());
    }

    fn unpacked(packed: &[u8]) -> impl DoubleEndedIterator<Item = Self> {
        packed.as_chunks::<{ Self::BYTES }>().0.iter().map(|charge| {
            let word = |at: usize| u64::from_ne_bytes(charge.as_chunks().0[at]);
            Self { time: word(0), key: [word(1), word(2)], amount: word(3) }
        })
    }
}

/// Each key's total in a half-open span of time that ends at the latest charge.
///
/// The charges in the span can be most of a log, so the caller keeps them, and hands them back as they leave.
#[pyclass(module = "tickgate._native")]
pub struct Span {
    length: u64,
    totals: HashMap<[u64; 2], u128, RandomState>,
    /// The next to leave is last.
    leaving: Vec<Charge>,
}

#[pymethods]
impl Span {
    #[new]
    fn new(length: u64) -> Self {
        Self { length, totals: HashMap::default(), leaving: Vec::new() }
    }

    /// For each charge, its key's total in the span that ends with it.
    ///
    /// Each call of `hand_back` gives the next of the `charges` that were added, from the first to this one.
    fn add(&mut self, charges: &[u8], hand_back: &Bound<'_, PyAny>) -> PyResult<Vec<u64>> {
        let totals = Charge::unpacked(charges).map(|charge| {
            self.slide_to(charge.time, hand_back)?;
            let total = self.totals.entry(charge.key).or_default();
            *total += u128::from(charge.amount);
            Ok(u64::try_from(*total).unwrap_or(u64::MAX))
        });
        totals.collect()
    }

    /// Like `add`, but gives only the highest total, and the place of the first charge to reach it.
    fn add_for_most(&mut self, charges: &[u8], hand_back: &Bound<'_, PyAny>) -> PyResult<(u64, usize)> {
        let totals = self.add(charges, hand_back)?.into_iter().zip(0..);
        Ok(totals.min_by_key(|&(total, _)| Reverse(total)).unwrap_or_default())
    }
}

impl Span {
    fn slide_to(&mut self, end: u64, hand_back: &Bound<'_, PyAny>) -> PyResult<()> {
        loop {
            if let Some(left) = self.leaving.pop_if(|oldest| end.saturating_sub(oldest.time) >= self.length) {
                if let Entry::Occupied(mut total) = self.totals.entry(left.key) {
                    match total.get().saturating_sub(left.amount.into()) {
                        0 => total.remove(),
                        rest => total.insert(rest),
                    };
                }
            } else if self.leaving.is_empty() {
                self.leaving.extend(Charge::unpacked(hand_back.call0()?.cast::<PyBytes>()?.as_bytes()).rev());
            } else {
                return Ok(());
            }
        }
    }
}
