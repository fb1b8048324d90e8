//! The core's journal and pacer, which follow what a server says of its limits.

use std::sync::Mutex;

use pyo3::prelude::*;
use pyo3::types::{PyDict, PyString};
use tickgate::bindings::follow::{self, Attempt, Costs, Poll, Reading, Settings, wall_time};
use tickgate::bindings::unix_nanos;
use tickgate::bindings::wait::Ticket;

use crate::arguments::{self, Given, OwnedCost};
use crate::decision::Decision;
use crate::errors::wrong_value;
use crate::lock;
use crate::policy::Policy;
use crate::slot::outcome_name;

/// A status, and the lines of the headers.
type Response<'py> = (u16, Vec<(Bound<'py, PyString>, Bound<'py, PyString>)>);

fn read((status, lines): &Response<'_>, wall: u64, latency: u64) -> Reading {
    let lines = lines.iter().filter_map(|(name, value)| Some((name.to_str().ok()?, value.to_str().ok()?)));
    Reading::new(*status, lines, wall, latency)
}

#[pyclass(frozen, module = "tickgate._native")]
pub struct Journal(Mutex<follow::Journal>);

#[pymethods]
impl Journal {
    #[new]
    fn new() -> Self {
        Self(Mutex::default())
    }

    fn note(
        &self,
        policy: &Policy,
        key: Given<'_, '_>,
        cost: Given<'_, '_>,
        decision: &Decision,
    ) -> PyResult<()> {
        let key = arguments::key(key)?;
        let costs = OwnedCost::new(cost)?.pass(|cost| Costs::new(Some(&policy.0), cost))?;
        if let Some(at) = decision.core.at {
            lock(&self.0).note(key, at, costs);
        }
        Ok(())
    }

    fn mark(&self) -> u64 {
        lock(&self.0).mark()
    }

    /// The cost to charge, if any, and the nanoseconds to block for.
    fn correct<'py>(
        &self,
        py: Python<'py>,
        key: Given<'_, '_>,
        peeked: &Decision,
        mark: u64,
        response: Response<'_>,
        charged_at_ns: Option<&Bound<'_, PyAny>>,
    ) -> PyResult<(Option<Bound<'py, PyDict>>, u64)> {
        let charged_at = charged_at_ns.map(|at| arguments::timestamp("charged_at_ns", at)).transpose()?;
        let (key, policy, state) = (arguments::key(key)?, peeked.policy.get(), &peeked.core);
        let latency = follow::latency(state, charged_at);
        let reading = read(&response, wall_time(state, unix_nanos()), latency);
        let correction = lock(&self.0).correct(&policy.0, key, (state, mark), &reading, charged_at);
        let is_free = correction.charge.is_free();
        Ok(((!is_free).then(|| policy.by_name(py, &correction.charge)).transpose()?, correction.block))
    }
}

#[pyclass(frozen, module = "tickgate._native")]
pub struct Pacer(Mutex<follow::Pacer>);

#[pymethods]
impl Pacer {
    #[new]
    fn new(
        has_policy: bool,
        retries: &Bound<'_, PyAny>,
        max_wait: &Bound<'_, PyAny>,
        seed: u64,
    ) -> PyResult<Self> {
        let retries = (arguments::whole("retries", retries)?.extract())
            .map_err(|_| wrong_value("retries", "from 0 to 2**32 - 1", retries))?;
        let max_wait = arguments::nanoseconds("max_wait", max_wait)?;
        Ok(Self(
            follow::Pacer::new(Settings { has_policy, retries, max_wait, is_isolated: false, seed }).into(),
        ))
    }

    fn join(
        &self,
        key: Given<'_, '_>,
        ticket: Ticket,
        policy: Option<&Policy>,
        cost: Given<'_, '_>,
        now: u64,
    ) -> PyResult<()> {
        let key = arguments::key(key)?;
        let costs = OwnedCost::new(cost)?.pass(|cost| Costs::new(policy.map(|policy| &*policy.0), cost))?;
        lock(&self.0).join(key, ticket, costs, now);
        Ok(())
    }

    fn poll(&self, key: Given<'_, '_>, ticket: Ticket, now: u64) -> PyResult<(&'static str, u64)> {
        let key = arguments::key(key)?;
        Ok(match lock(&self.0).poll(key, ticket, now) {
            Poll::Cleared => ("cleared", 0),
            Poll::Sleep(until) => ("sleep", until),
            Poll::Unknown => ("unknown", 0),
        })
    }

    fn depart(&self, key: Given<'_, '_>, ticket: Ticket, now: u64) -> PyResult<bool> {
        let key = arguments::key(key)?;
        Ok(lock(&self.0).depart(key, ticket, now))
    }

    /// When to retry, the nanoseconds to block the user's limiter for, and the slot's outcome.
    fn land(
        &self,
        key: Given<'_, '_>,
        ticket: Ticket,
        response: Response<'_>,
        attempt: (u32, String, bool, u64),
        now: u64,
    ) -> PyResult<(Option<u64>, u64, Option<&'static str>)> {
        let (key, (retries, method, is_replayable, deadline)) = (arguments::key(key)?, attempt);
        let latency = lock(&self.0).latency(key, ticket, now);
        let reading = read(&response, unix_nanos(), latency);
        let attempt = Attempt { retries, method: &method, is_replayable, deadline };
        let landing = lock(&self.0).land(key, ticket, &reading, attempt, now);
        Ok((landing.retry_at, landing.block, outcome_name(landing.outcome)))
    }

    fn leave(&self, key: Given<'_, '_>, ticket: Ticket, now: u64) -> PyResult<()> {
        let key = arguments::key(key)?;
        lock(&self.0).leave(key, ticket, now);
        Ok(())
    }

    fn next_to_wake(&self) -> Option<Ticket> {
        lock(&self.0).next_to_wake()
    }
}
