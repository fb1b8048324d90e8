//! One piece of work's hold on a `ConcurrencyLimiter`.

use std::sync::Mutex;

use pyo3::prelude::*;
use pyo3::types::PyString;
use pyo3::{PyTraverseError, PyVisit};
use tickgate::bindings::concurrency::Grant;
use tickgate::bindings::guard::outcome_of;
use tickgate::{Outcome, Timestamp};

use crate::arguments::Given;
use crate::concurrency::NativePool;
use crate::errors::{wrong_type, wrong_value};
use crate::lock;
use crate::time_source::Now;

/// One slot of a ConcurrencyLimiter. Release it, or use it in a `with` statement.
///
/// The end of the block releases it as "ok", as "overloaded" after a timeout's exception, and as
/// "ignored" after any other. A slot that is dropped unreleased comes back as "ignored".
#[pyclass(frozen, module = "tickgate")]
pub struct Slot {
    pool: Py<NativePool>,
    grant: Mutex<Option<Grant>>,
    generation: u32,
}

#[pymethods]
impl Slot {
    /// Free the slot. Only the first call does anything, and returns True.
    ///
    /// An automatic limit learns from the outcome: "ok", "overloaded" (a timeout, a 503), or
    /// "ignored", which teaches nothing.
    #[pyo3(
        signature = (outcome=Given::NOT, *, now_ns=None),
        text_signature = "($self, outcome='ok', *, now_ns=None)"
    )]
    fn release(&self, py: Python<'_>, outcome: Given<'_, '_>, now_ns: Now<'_, '_>) -> PyResult<bool> {
        let outcome = outcome.0.map_or(Ok(Outcome::Ok), |outcome| read_outcome(&outcome))?;
        self.free(py, outcome, self.pool.get().release_time(py, now_ns)?)
    }

    fn __enter__(this: Py<Self>) -> Py<Self> {
        this
    }

    #[pyo3(signature = (_kind, error, _traceback, /))]
    fn __exit__(
        &self,
        _kind: &Bound<'_, PyAny>,
        error: &Bound<'_, PyAny>,
        _traceback: &Bound<'_, PyAny>,
    ) -> PyResult<()> {
        let (py, outcome) = (error.py(), if error.is_none() { Outcome::Ok } else { outcome_of_error(error) });
        self.free(py, outcome, self.pool.get().release_time(py, None)?).map(drop)
    }

    fn __repr__(&self) -> &'static str {
        if lock(&self.grant).is_some() { "Slot(released=False)" } else { "Slot(released=True)" }
    }

    fn __traverse__(&self, visit: PyVisit<'_>) -> Result<(), PyTraverseError> {
        visit.call(&self.pool)
    }
}

impl Slot {
    #[inline]
    pub fn new(pool: Py<NativePool>, grant: Grant, generation: u32) -> Self {
        Self { pool, grant: Some(grant).into(), generation }
    }

    #[inline]
    fn free(&self, py: Python<'_>, outcome: Outcome, now: Timestamp) -> PyResult<bool> {
        let Some(grant) = lock(&self.grant).take() else { return Ok(false) };
        if self.pool.get().free(grant, self.generation, outcome, now) {
            NativePool::wake(self.pool.bind(py))?;
        }
        Ok(true)
    }
}

impl Drop for Slot {
    fn drop(&mut self) {
        if self.grant.get_mut().is_ok_and(|grant| grant.is_none()) {
            return;
        }
        Python::try_attach(|py| {
            // An exception on its way up may be what drops it, and Python code cannot run meanwhile.
            let raised = PyErr::take(py);
            let now = self.pool.get().release_time(py, None).unwrap_or_default();
            if let Err(error) = self.free(py, Outcome::Ignored, now) {
                error.write_unraisable(py, None);
            }
            if let Some(raised) = raised {
                raised.restore(py);
            }
        });
    }
}

const OUTCOMES: [(&str, Outcome); 3] =
    [("ok", Outcome::Ok), ("overloaded", Outcome::Overloaded), ("ignored", Outcome::Ignored)];

fn read_outcome(value: &Bound<'_, PyAny>) -> PyResult<Outcome> {
    const EXPECTED: &str = "'ok', 'overloaded' or 'ignored'";
    let text = value.cast::<PyString>().map_err(|_| wrong_type("outcome", EXPECTED, value))?;
    let found = OUTCOMES.into_iter().find(|(name, _)| text == name);
    found.map(|(_, outcome)| outcome).ok_or_else(|| wrong_value("outcome", EXPECTED, value))
}

/// The timeouts of httpx, requests, SQLAlchemy, psycopg, redis-py and trio share no base class.
fn outcome_of_error(error: &Bound<'_, PyAny>) -> Outcome {
    let mut names = error.get_type().mro().into_iter().filter_map(|class| class.getattr("__name__").ok());
    let is_timeout =
        names.any(|name| ["Timeout", "TooSlow"].iter().any(|word| name.to_string().contains(word)));
    if is_timeout { Outcome::Overloaded } else { Outcome::Ignored }
}

#[pyfunction]
pub fn check_outcome(outcome: &Bound<'_, PyAny>) -> PyResult<()> {
    read_outcome(outcome).map(drop)
}

/// The outcome of a request that ended in a response with this status, or in this exception.
#[pyfunction]
pub fn outcome_of_end(end: &Bound<'_, PyAny>) -> Option<&'static str> {
    outcome_name(end.extract().map_or_else(|_| outcome_of_error(end), outcome_of))
}

pub fn outcome_name(outcome: Outcome) -> Option<&'static str> {
    OUTCOMES.into_iter().find(|&(_, its)| its == outcome).map(|(name, _)| name)
}
