//! The calls of `tickgate.Limiter` that never wait.

use std::sync::{Mutex, MutexGuard};

use pyo3::prelude::*;
use pyo3::types::{PyByteArray, PyBytes, PyMemoryView};
use pyo3::{IntoPyObjectExt, PyTraverseError, PyVisit};
use tickgate::bindings::{Outcome, apply};
use tickgate::{Cost, Error, Growing, Key, KeyedLimiter, OnFull, TableOptions, Timestamp};

use crate::arguments::{self, Given, OwnedCost};
use crate::decision::Decision;
use crate::errors::{from_core, invalid, wrong_type, wrong_value};
use crate::operation::Operation;
use crate::policy::Policy;
use crate::records;
use crate::time_source::{Now, TimeSource};

type Table = KeyedLimiter<Growing>;

/// The part of `tickgate.Limiter` that is written in Rust.
#[pyclass(frozen, subclass, name = "NativeLimiter", module = "tickgate._native")]
pub struct Limiter {
    table: Mutex<Table>,
    pub time_source: TimeSource,
    #[pyo3(get, name = "_policy")]
    policy: Py<Policy>,
    /// Decisions for shortcut.rs to reuse. A loop still holds its last one while it makes the next.
    pub spares: [Py<Decision>; 2],
}

#[pymethods]
impl Limiter {
    #[new]
    #[pyo3(
        signature = (
            policy, *, algorithm=None, max_keys=Given::NOT, max_bytes=Given::NOT, on_full=Given::NOT,
            snapshot=None, clock=None
        ),
        text_signature = "(policy, *, algorithm=None, max_keys=1000000, max_bytes=512000000, \
                          on_full='evict', snapshot=None, clock=None)"
    )]
    fn new(
        policy: &Bound<'_, PyAny>,
        algorithm: Option<&Bound<'_, PyAny>>,
        max_keys: Given<'_, '_>,
        max_bytes: Given<'_, '_>,
        on_full: Given<'_, '_>,
        snapshot: Option<&Bound<'_, PyAny>>,
        clock: Option<Bound<'_, PyAny>>,
    ) -> PyResult<Self> {
        let py = policy.py();
        let policy = Py::new(py, Policy::new(policy, algorithm)?)?;
        let options = table_options(max_keys, max_bytes, on_full)?;
        let mut table = Table::new(policy.get().0.clone(), options).map_err(from_core)?;
        let time_source = TimeSource::new(clock)?;
        if let Some(snapshot) = snapshot {
            table.restore(snapshot_bytes(snapshot)?.as_bytes()).map_err(invalid)?;
            time_source.catch_up(table.time());
        }
        let blank = tickgate::bindings::decision_with(Timestamp::ZERO, []);
        let spare = || Py::new(py, Decision { core: blank, policy: policy.clone_ref(py), degraded: false });
        Ok(Self { table: Mutex::new(table), time_source, spares: [spare()?, spare()?], policy })
    }

    /// Charge `cost` and return True if every rule admits it. A denial charges nothing.
    #[pyo3(
        signature = (key=Given::NOT, cost=Given::NOT, *, now_ns=None),
        text_signature = "($self, key='', cost=1, *, now_ns=None)"
    )]
    fn allow(
        &self,
        py: Python<'_>,
        key: Given<'_, '_>,
        cost: Given<'_, '_>,
        now_ns: Now<'_, '_>,
    ) -> PyResult<bool> {
        self.change(py, key, cost, now_ns, |table, key, cost, now| table.allow(key, cost, now))
    }

    /// Like `allow`, but return a Decision, with what is left and how long to wait.
    #[pyo3(
        signature = (key=Given::NOT, cost=Given::NOT, *, now_ns=None),
        text_signature = "($self, key='', cost=1, *, now_ns=None)"
    )]
    fn check(
        &self,
        py: Python<'_>,
        key: Given<'_, '_>,
        cost: Given<'_, '_>,
        now_ns: Now<'_, '_>,
    ) -> PyResult<Decision> {
        let core = self.change(py, key, cost, now_ns, |table, key, cost, now| table.check(key, cost, now))?;
        Ok(self.decision(py, core))
    }

    /// Return the Decision that `check` would, with nothing charged.
    #[pyo3(
        signature = (key=Given::NOT, cost=Given::NOT, *, now_ns=None),
        text_signature = "($self, key='', cost=1, *, now_ns=None)"
    )]
    fn peek(
        &self,
        py: Python<'_>,
        key: Given<'_, '_>,
        cost: Given<'_, '_>,
        now_ns: Now<'_, '_>,
    ) -> PyResult<Decision> {
        let (key, cost) = (arguments::key(key)?, OwnedCost::new(cost)?);
        let now = self.time_source.read(py, now_ns)?.now;
        Ok(self.decision(py, cost.pass(|cost| self.table().peek(key, cost, now))?))
    }

    /// Book the first moment that admits `cost`, if it is within `max_wait` seconds.
    ///
    /// Wait for the decision's `delay`, then go ahead. Later calls queue behind the booking.
    #[pyo3(
        signature = (key=Given::NOT, cost=Given::NOT, *, max_wait, now_ns=None),
        text_signature = "($self, key='', cost=1, *, max_wait, now_ns=None)"
    )]
    fn reserve(
        &self,
        key: Given<'_, '_>,
        cost: Given<'_, '_>,
        max_wait: &Bound<'_, PyAny>,
        now_ns: Now<'_, '_>,
    ) -> PyResult<Decision> {
        let (py, max_wait) = (max_wait.py(), arguments::duration("max_wait", max_wait)?);
        let core = self
            .change(py, key, cost, now_ns, |table, key, cost, now| table.reserve(key, cost, max_wait, now))?;
        Ok(self.decision(py, core))
    }

    /// Charge `cost` whatever is left, going into debt if need be.
    #[pyo3(
        signature = (key=Given::NOT, cost=Given::NOT, *, now_ns=None),
        text_signature = "($self, key='', cost=1, *, now_ns=None)"
    )]
    fn charge(
        &self,
        py: Python<'_>,
        key: Given<'_, '_>,
        cost: Given<'_, '_>,
        now_ns: Now<'_, '_>,
    ) -> PyResult<()> {
        self.change(py, key, cost, now_ns, |table, key, cost, now| table.charge(key, cost, now))
    }

    /// Any operation. `argument` is what it takes besides a cost.
    fn _perform(
        &self,
        operation: Operation,
        key: Given<'_, '_>,
        cost: Given<'_, '_>,
        argument: &Bound<'_, PyAny>,
        now_ns: Now<'_, '_>,
    ) -> PyResult<Py<PyAny>> {
        let (py, checked) = (argument.py(), arguments::key(key)?);
        let call = operation.call(self.policy.get(), cost, argument)?;
        let reading = self.time_source.read(py, now_ns)?;
        let outcome = apply(&mut self.table(), checked, &call, reading.now).map_err(from_core)?;
        if operation.to_core().writes() {
            self.time_source.commit(reading);
        }
        match outcome {
            Outcome::Decided(core) => self.decision(py, core).into_py_any(py),
            Outcome::Done => Ok(py.None()),
            Outcome::Look => self.status(py, key, now_ns)?.into_py_any(py),
        }
    }

    /// Return what the key has used and has left, as a RuleStatus for each rule.
    #[pyo3(signature = (key=Given::NOT, *, now_ns=None), text_signature = "($self, key='', *, now_ns=None)")]
    fn status<'py>(
        &self,
        py: Python<'py>,
        key: Given<'_, '_>,
        now_ns: Now<'_, '_>,
    ) -> PyResult<Vec<Bound<'py, PyAny>>> {
        let (key, now, policy) =
            (arguments::key(key)?, self.time_source.read(py, now_ns)?.now, &self.policy.get().0);
        let (status, counts) = {
            let table = self.table();
            (
                table.status(key, now),
                records::slice_counts(policy, |rule, out| table.slice_counts(key, rule, now, out)),
            )
        };
        records::status(py, policy, &status, &counts.map_err(from_core)?)
    }

    /// Return the counts of keys, admissions, denials, evictions and refusals.
    fn stats<'py>(&self, py: Python<'py>) -> PyResult<Bound<'py, PyAny>> {
        let stats = self.table().stats();
        records::stats(py, stats)
    }

    /// Return the state of every key as bytes, which `Limiter(policy, snapshot=...)` opens.
    fn snapshot(&self) -> Vec<u8> {
        self.table().snapshot()
    }

    #[getter(_supplied)]
    fn is_supplied(&self) -> Option<bool> {
        self.time_source.is_supplied()
    }

    #[setter(_supplied)]
    fn set_supplied(&self, supplied: Option<bool>) {
        self.time_source.set_supplied(supplied);
    }

    fn __traverse__(&self, visit: PyVisit<'_>) -> Result<(), PyTraverseError> {
        visit.call(&self.time_source.custom)
    }
}

impl Limiter {
    #[inline]
    pub fn table(&self) -> MutexGuard<'_, Table> {
        crate::lock(&self.table)
    }

    /// Converts the arguments and reads the clock, and only then locks the table for `call`.
    #[inline]
    fn change<R>(
        &self,
        py: Python<'_>,
        key: Given<'_, '_>,
        cost: Given<'_, '_>,
        now_ns: Now<'_, '_>,
        call: impl FnOnce(&mut Table, Key, Cost<'_>, Timestamp) -> Result<R, Error>,
    ) -> PyResult<R> {
        let (key, cost) = (arguments::key(key)?, OwnedCost::new(cost)?);
        let reading = self.time_source.read(py, now_ns)?;
        let result = cost.pass(|cost| call(&mut self.table(), key, cost, reading.now))?;
        self.time_source.commit(reading);
        Ok(result)
    }

    #[inline]
    fn decision(&self, py: Python<'_>, core: tickgate::Decision) -> Decision {
        Decision { core, policy: self.policy.clone_ref(py), degraded: false }
    }
}

fn table_options(
    max_keys: Given<'_, '_>,
    max_bytes: Given<'_, '_>,
    on_full: Given<'_, '_>,
) -> PyResult<TableOptions> {
    let mut options = TableOptions::new();
    if let Some(max_keys) = max_keys.0 {
        options = options.max_keys(arguments::count("max_keys", &max_keys)?);
    }
    if let Some(max_bytes) = max_bytes.0 {
        options = options.max_bytes(arguments::count("max_bytes", &max_bytes)?);
    }
    if let Some(on_full) = on_full.0 {
        options = options.on_full(match arguments::text("on_full", &on_full)?.as_str() {
            "evict" => OnFull::Evict,
            "deny" => OnFull::Deny,
            _ => return Err(wrong_value("on_full", "'evict' or 'deny'", &on_full)),
        });
    }
    Ok(options)
}

fn snapshot_bytes<'py>(snapshot: &Bound<'py, PyAny>) -> PyResult<Bound<'py, PyBytes>> {
    if !(snapshot.is_instance_of::<PyBytes>()
        || snapshot.is_instance_of::<PyByteArray>()
        || snapshot.is_instance_of::<PyMemoryView>())
    {
        return Err(wrong_type("snapshot", "bytes", snapshot));
    }
    Ok(snapshot.py().get_type::<PyBytes>().call1((snapshot,))?.cast_into()?)
}
