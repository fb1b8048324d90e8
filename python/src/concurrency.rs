//! The calls of `tickgate.ConcurrencyLimiter` that never wait.

use std::sync::Mutex;
use std::time::Duration;

use pyo3::prelude::*;
use pyo3::types::PyString;
use pyo3::{IntoPyObjectExt, PyTraverseError, PyVisit, intern};
use tickgate::bindings::concurrency::{Entry, Grant, Pool};
use tickgate::{ConcurrencyOptions, Outcome, Timestamp};

use crate::arguments::{self, Given};
use crate::errors::{from_core, from_refusal, wrong_type, wrong_value};
use crate::slot::Slot;
use crate::time_source::{Now, TimeSource};
use crate::{lock, records};

/// The part of `tickgate.ConcurrencyLimiter` that is written in Rust. A subclass has `_wake(ticket)`.
#[pyclass(frozen, subclass, module = "tickgate._native")]
pub struct NativePool {
    options: ConcurrencyOptions,
    state: Mutex<State>,
    /// Whether every call needs the time, and not only those that meet a queue.
    is_timed: bool,
    time_source: TimeSource,
}

struct State {
    pool: Pool,
    /// How often it has started anew. The slots from before are not its own.
    generation: u32,
}

#[pymethods]
impl NativePool {
    #[new]
    #[pyo3(signature = (limit, *, per_key=None, queue=Given::NOT, min_limit=None, max_limit=None, clock=None),
        text_signature = "(limit, *, per_key=None, queue=0, min_limit=None, max_limit=None, clock=None)")]
    fn new(
        limit: &Bound<'_, PyAny>,
        per_key: Option<&Bound<'_, PyAny>>,
        queue: Given<'_, '_>,
        min_limit: Option<&Bound<'_, PyAny>>,
        max_limit: Option<&Bound<'_, PyAny>>,
        clock: Option<Bound<'_, PyAny>>,
    ) -> PyResult<Self> {
        let mut options = match limit.cast::<PyString>() {
            Ok(text) if text == "auto" => ConcurrencyOptions::auto(),
            Ok(_) => return Err(wrong_value("limit", "an int or 'auto'", limit)),
            Err(_) if limit.is_none() => return Err(wrong_type("limit", "an int or 'auto'", limit)),
            Err(_) => ConcurrencyOptions::fixed(slots("limit", limit)?),
        };
        for (name, value, set) in [
            ("per_key", per_key, ConcurrencyOptions::per_key as fn(_, _) -> _),
            ("queue", queue.0.as_deref(), ConcurrencyOptions::queue),
            ("min_limit", min_limit, ConcurrencyOptions::min_limit),
            ("max_limit", max_limit, ConcurrencyOptions::max_limit),
        ] {
            if let Some(value) = value {
                options = set(options, slots(name, value)?);
            }
        }
        let pool = Pool::new(options).map_err(from_core)?;
        let (is_timed, time_source) = (pool.needs_time(), TimeSource::new(clock)?);
        Ok(Self { options, state: State { pool, generation: 0 }.into(), is_timed, time_source })
    }

    /// Return a Slot, or None if there is no room now.
    #[pyo3(
        signature = (key=Given::NOT, *, priority=Given::NOT, now_ns=None),
        text_signature = "($self, key='', *, priority=0, now_ns=None)"
    )]
    fn try_acquire(
        this: &Bound<'_, Self>,
        key: Given<'_, '_>,
        priority: Given<'_, '_>,
        now_ns: Now<'_, '_>,
    ) -> PyResult<Option<Slot>> {
        let (key, priority) = (arguments::key(key)?, arguments::priority(priority)?);
        let now = this.get().now(this.py(), now_ns)?;
        let answer = lock(&this.get().state).pool.try_enter(key, priority, now);
        Ok(answer.ok().map(|grant| Self::slot(this, grant)))
    }

    /// Return the limit, the slots that are taken, and the callers that wait.
    fn status<'py>(&self, py: Python<'py>) -> PyResult<Bound<'py, PyAny>> {
        let status = lock(&self.state).pool.status();
        records::concurrency_status(py, status)
    }

    /// A slot, or a ticket in the queue.
    fn _enter(
        this: &Bound<'_, Self>,
        key: Given<'_, '_>,
        priority: Given<'_, '_>,
        timeout: Option<&Bound<'_, PyAny>>,
    ) -> PyResult<Py<PyAny>> {
        let (py, own) = (this.py(), this.get());
        let (key, priority) = (arguments::key(key)?, arguments::priority(priority)?);
        let timeout = timeout.map(|timeout| arguments::duration("timeout", timeout)).transpose()?;
        let now = if own.is_timed || timeout.is_none() { own.now(py, None)? } else { own.clock(py)? };
        let deadline = now.saturating_add(timeout.unwrap_or(Duration::MAX));
        let entry = lock(&own.state).pool.enter(key, priority, deadline, now);
        match entry {
            Entry::Answered(Ok(grant)) => Self::slot(this, grant).into_py_any(py),
            Entry::Answered(Err(refusal)) => Err(from_refusal(py, refusal)),
            Entry::Waiting(ticket) => {
                Self::wake(this).inspect_err(|_| _ = lock(&own.state).pool.leave(ticket, now))?;
                ticket.into_py_any(py)
            }
        }
    }

    fn _has_answer(&self, ticket: u64) -> bool {
        lock(&self.state).pool.has_answer(ticket)
    }

    /// The waiter's slot. With none, it leaves the queue, and this raises the cause.
    fn _answer(this: &Bound<'_, Self>, ticket: u64) -> PyResult<Slot> {
        let answer = {
            let pool = &mut lock(&this.get().state).pool;
            pool.answer(ticket).unwrap_or_else(|| Err(pool.leave(ticket, Timestamp::ZERO)))
        };
        answer.map(|grant| Self::slot(this, grant)).map_err(|refusal| from_refusal(this.py(), refusal))
    }

    fn _leave(this: &Bound<'_, Self>, ticket: u64) -> PyResult<()> {
        // A waiter must leave even if the user's clock fails.
        let now = this.get().now(this.py(), None).unwrap_or_default();
        lock(&this.get().state).pool.leave(ticket, now);
        Self::wake(this)
    }

    fn _restart(&self) -> PyResult<()> {
        let mut state = lock(&self.state);
        *state =
            State { pool: Pool::new(self.options).map_err(from_core)?, generation: state.generation + 1 };
        Ok(())
    }

    fn __traverse__(&self, visit: PyVisit<'_>) -> Result<(), PyTraverseError> {
        visit.call(&self.time_source.custom)
    }
}

impl NativePool {
    /// The time of a call. A fixed limit needs only its clock's, for the deadlines of those who wait.
    #[inline]
    fn now(&self, py: Python<'_>, now_ns: Now<'_, '_>) -> PyResult<Timestamp> {
        if self.is_timed {
            let reading = self.time_source.read(py, now_ns)?;
            self.time_source.commit(reading);
            return Ok(reading.now);
        }
        now_ns.map(|now_ns| arguments::timestamp("now_ns", now_ns)).transpose()?;
        let has_waiters = lock(&self.state).pool.needs_time();
        if has_waiters { self.clock(py) } else { Ok(Timestamp::ZERO) }
    }

    fn clock(&self, py: Python<'_>) -> PyResult<Timestamp> {
        Ok(self.time_source.read(py, None)?.now)
    }

    /// The time of a release. A `with` block has no `now_ns` to give, and ends at the latest one.
    #[inline]
    pub fn release_time(&self, py: Python<'_>, now_ns: Now<'_, '_>) -> PyResult<Timestamp> {
        let is_latest = now_ns.is_none() && self.time_source.is_supplied() == Some(true);
        if is_latest { Ok(Timestamp::ZERO) } else { self.now(py, now_ns) }
    }

    #[inline]
    fn slot(this: &Bound<'_, Self>, grant: Grant) -> Slot {
        Slot::new(this.clone().unbind(), grant, lock(&this.get().state).generation)
    }

    /// Frees a slot, and returns whether any waiter is to be woken.
    #[inline]
    pub fn free(&self, grant: Grant, generation: u32, outcome: Outcome, now: Timestamp) -> bool {
        let mut state = lock(&self.state);
        let has_waiters = state.pool.status().waiting > 0;
        if state.generation == generation {
            state.pool.release(grant, outcome, now);
        }
        has_waiters
    }

    pub fn wake(this: &Bound<'_, Self>) -> PyResult<()> {
        let next = || lock(&this.get().state).pool.next_to_wake();
        while let Some(ticket) = next() {
            this.call_method1(intern!(this.py(), "_wake"), (ticket,))?;
        }
        Ok(())
    }
}

/// The core sets the upper bound.
fn slots(name: &str, value: &Bound<'_, PyAny>) -> PyResult<u32> {
    let expected = || wrong_value(name, "from 0 to 1,000,000", value);
    arguments::whole(name, value)?.extract().map_err(|_| expected())
}
