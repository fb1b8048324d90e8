//! The calls of `tickgate.Limiter` that never wait.

use std::time::Duration;

use pyo3::exceptions::PyMemoryError;
use pyo3::prelude::*;
use pyo3::types::{PyByteArray, PyBytes, PyMemoryView};
use pyo3::{IntoPyObjectExt, PyTraverseError, PyVisit};
use tickgate::bindings::{Applied, Keys, Plan};
use tickgate::{Cost, Error, Key, KeyedLimiter, OnFull, SnapshotErrorKind, TableOptions, Timestamp};

use crate::arguments::{self, Given, OwnedCost};
use crate::decision::Decision;
use crate::errors::{from_core, invalid, wrong_type, wrong_value};
use crate::operation::Operation;
use crate::policy::Policy;
use crate::records;
use crate::table::Table;
use crate::time_source::{Now, TimeSource};

/// The part of `tickgate.Limiter` that is written in Rust: a handle on a table.
#[pyclass(frozen, subclass, name = "NativeLimiter", module = "tickgate._native")]
pub struct Limiter {
    pub table: Py<Table>,
    /// Where the table keeps this handle's policy.
    pub seat: usize,
}

#[pymethods]
impl Limiter {
    /// In place of text, `policy` may be a limiter and a parsed policy, for another handle on its table.
    #[new]
    #[pyo3(
        signature = (
            policy, *, algorithm=None, max_keys=Given::NOT, max_bytes=Given::NOT, on_full=Given::NOT,
            snapshot=None, carry=Given::NOT, clock=None
        ),
        text_signature = "(policy, *, algorithm=None, max_keys=1000000, max_bytes=512000000, \
                          on_full='evict', snapshot=None, carry=False, clock=None)"
    )]
    #[expect(clippy::too_many_arguments, reason = "they are Python's keywords")]
    fn new(
        policy: &Bound<'_, PyAny>,
        algorithm: Option<&Bound<'_, PyAny>>,
        max_keys: Given<'_, '_>,
        max_bytes: Given<'_, '_>,
        on_full: Given<'_, '_>,
        snapshot: Option<&Bound<'_, PyAny>>,
        carry: Given<'_, '_>,
        clock: Option<Bound<'_, PyAny>>,
    ) -> PyResult<Self> {
        let py = policy.py();
        if let Ok((other, policy)) = policy.extract::<(Bound<'_, Self>, Py<Policy>)>() {
            return Self::on(other.get().table.clone_ref(py), policy);
        }
        let policy = Py::new(py, Policy::new(policy, algorithm)?)?;
        let options = table_options(max_keys, max_bytes, on_full)?;
        let mut limiter = KeyedLimiter::new(policy.get().0.clone(), options).map_err(from_core)?;
        let time_source = TimeSource::new(clock)?;
        let carry = carry
            .0
            .map_or(Ok(false), |carry| carry.extract().map_err(|_| wrong_type("carry", "a bool", &carry)))?;
        if let Some(snapshot) = snapshot {
            let restore = if carry { KeyedLimiter::restore_carrying } else { KeyedLimiter::restore };
            restore(&mut limiter, snapshot_bytes(snapshot)?.as_bytes()).map_err(|error| {
                match error.kind() {
                    SnapshotErrorKind::OtherPolicy => {
                        invalid(format_args!("{error}; carry=True would open it"))
                    }
                    _ => invalid(error),
                }
            })?;
            time_source.catch_up(limiter.time());
        }
        Self::on(Py::new(py, Table::new(py, Keys(limiter), time_source, &policy)?)?, policy)
    }

    #[getter(_policy)]
    fn policy(&self, py: Python<'_>) -> Py<Policy> {
        self.table.get().lock().parts(self.seat).1.policy.clone_ref(py)
    }

    fn _set_policy(&self, policy: Py<Policy>) -> PyResult<()> {
        let replaced = self.table.get().lock().change_seat(self.seat, policy);
        replaced.map(drop).map_err(from_core)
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
        self.change(py, key, cost, now_ns, Keys::allow).map(|(allowed, _)| allowed)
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
        self.change(py, key, cost, now_ns, |keys, plan, key, cost, now| {
            keys.reserve(plan, key, cost, Duration::ZERO, now)
        })
        .map(decision)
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
        let now = self.time_source().read(py, now_ns)?.now;
        cost.pass(|cost| self.locked(py, |keys, plan| keys.peek(plan, key, cost, now))).map(decision)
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
        self.change(py, key, cost, now_ns, |keys, plan, key, cost, now| {
            keys.reserve(plan, key, cost, max_wait, now)
        })
        .map(decision)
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
        self.change(py, key, cost, now_ns, Keys::charge).map(drop)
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
        let policy = self.policy(py);
        let call = operation.call(policy.get(), cost, argument)?;
        let reading = self.time_source().read(py, now_ns)?;
        // Another thread may have changed the policy meanwhile.
        let apply = |keys: &mut Keys, plan: &Plan| {
            keys.apply(plan, checked, &call.translated(&policy.get().0, plan)?, reading.now)
        };
        let (outcome, policy) = self.locked(py, apply).map_err(from_core)?;
        if operation.to_core().writes() {
            self.time_source().commit(reading);
        }
        match outcome {
            Applied::Decided(core) => decision((core, policy)).into_py_any(py),
            Applied::Done => Ok(py.None()),
            Applied::Look => self.status(py, key, now_ns)?.into_py_any(py),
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
        let (key, now) = (arguments::key(key)?, self.time_source().read(py, now_ns)?.now);
        let read = |keys: &mut Keys, plan: &Plan| {
            let counts =
                records::slice_counts(plan, |rule, out| keys.slice_counts(plan, key, rule, now, out))?;
            Ok((keys.status(plan, key, now), counts))
        };
        let ((status, counts), policy) = self.locked(py, read).map_err(from_core)?;
        records::status(py, &policy.get().0, &status, &counts)
    }

    /// Return the counts of keys, admissions, denials, evictions and refusals.
    fn stats<'py>(&self, py: Python<'py>) -> PyResult<Bound<'py, PyAny>> {
        let stats = self.table.get().lock().keys.0.stats();
        records::stats(py, stats)
    }

    /// Return the state of every key as bytes, which `Limiter(policy, snapshot=...)` opens.
    fn snapshot(&self) -> PyResult<Vec<u8>> {
        let mut shared = self.table.get().lock();
        let (keys, seat) = shared.parts(self.seat);
        keys.snapshot(&seat.plan).ok_or_else(|| PyMemoryError::new_err("there is no memory for the snapshot"))
    }

    #[getter(_supplied)]
    fn is_supplied(&self) -> Option<bool> {
        self.time_source().is_supplied()
    }

    #[setter(_supplied)]
    fn set_supplied(&self, supplied: Option<bool>) {
        self.time_source().set_supplied(supplied);
    }

    fn __traverse__(&self, visit: PyVisit<'_>) -> Result<(), PyTraverseError> {
        visit.call(&self.table)
    }
}

impl Drop for Limiter {
    fn drop(&mut self) {
        let _policy = self.table.get().lock().leave_seat(self.seat);
    }
}

impl Limiter {
    fn on(table: Py<Table>, policy: Py<Policy>) -> PyResult<Self> {
        let seat = table.get().lock().take_seat(policy);
        Ok(Self { seat: seat.map_err(from_core)?, table })
    }

    #[inline]
    pub fn time_source(&self) -> &TimeSource {
        &self.table.get().time_source
    }

    /// The result of `call`, and the policy that it was made under.
    #[inline]
    fn locked<'py, R>(
        &self,
        py: Python<'py>,
        call: impl FnOnce(&mut Keys, &Plan) -> Result<R, Error>,
    ) -> Result<(R, Bound<'py, Policy>), Error> {
        let mut shared = self.table.get().lock();
        let (keys, seat) = shared.parts(self.seat);
        Ok((call(keys, &seat.plan)?, seat.policy.bind(py).clone()))
    }

    /// Converts the arguments and reads the clock, and only then locks the table for `call`.
    #[inline]
    fn change<'py, R>(
        &self,
        py: Python<'py>,
        key: Given<'_, '_>,
        cost: Given<'_, '_>,
        now_ns: Now<'_, '_>,
        call: impl FnOnce(&mut Keys, &Plan, Key, Cost<'_>, Timestamp) -> Result<R, Error>,
    ) -> PyResult<(R, Bound<'py, Policy>)> {
        let (key, cost) = (arguments::key(key)?, OwnedCost::new(cost)?);
        let reading = self.time_source().read(py, now_ns)?;
        let result =
            cost.pass(|cost| self.locked(py, |keys, plan| call(keys, plan, key, cost, reading.now)))?;
        self.time_source().commit(reading);
        Ok(result)
    }
}

#[inline]
fn decision((core, policy): (tickgate::Decision, Bound<'_, Policy>)) -> Decision {
    Decision { core, policy: policy.unbind() }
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
