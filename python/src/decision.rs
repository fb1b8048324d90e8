//! The answer to a call. Its fields become Python objects only when they are read.

use pyo3::prelude::*;
use pyo3::types::{IntoPyDict, PyDict};
use tickgate::http::{Report, headers};
use tickgate::{Reason, Timestamp};

use crate::errors::from_core;
use crate::guard::header_style;
use crate::policy::Policy;
use crate::records::{self, seconds};

/// A verdict, and the key's state after the call. It is true if the call was allowed.
///
/// Waits are in seconds, and each has an exact twin in nanoseconds.
#[pyclass(frozen, module = "tickgate")]
pub struct Decision {
    pub core: tickgate::Decision,
    pub policy: Py<Policy>,
}

#[pymethods]
impl Decision {
    /// Whether the call may go ahead, after `delay` if it was a booking.
    #[getter]
    fn allowed(&self) -> bool {
        self.core.allowed
    }

    /// Whether a shared limiter's store failed, so that the verdict is its fallback's.
    #[getter]
    fn degraded(&self) -> bool {
        self.core.degraded
    }

    /// The least that any rule has left.
    #[getter]
    fn remaining(&self) -> u64 {
        self.core.remaining
    }

    /// Seconds until the same call would be admitted: 0 if it was, and None for never.
    #[getter]
    fn retry_after(&self) -> Option<f64> {
        self.core.retry_after_ns.map(seconds)
    }

    /// `retry_after` in nanoseconds.
    #[getter]
    fn retry_after_ns(&self) -> Option<u64> {
        self.core.retry_after_ns
    }

    /// Seconds until the key is as good as new.
    #[getter]
    fn reset_after(&self) -> f64 {
        seconds(self.core.reset_after_ns)
    }

    /// `reset_after` in nanoseconds.
    #[getter]
    fn reset_after_ns(&self) -> u64 {
        self.core.reset_after_ns
    }

    /// Seconds to wait for the turn that `reserve` booked. Otherwise 0.
    #[getter]
    fn delay(&self) -> f64 {
        seconds(self.core.delay_ns)
    }

    /// `delay` in nanoseconds.
    #[getter]
    fn delay_ns(&self) -> u64 {
        self.core.delay_ns
    }

    /// The time of the charge, which `refund` takes as `charged_at_ns`. None if denied.
    #[getter]
    fn at_ns(&self) -> Option<u64> {
        self.core.at.map(Timestamp::as_nanos)
    }

    /// Why it was denied: "limit", "closed" (blocked or booked ahead), "never" or "full". Else None.
    #[getter]
    fn reason(&self) -> Option<&'static str> {
        self.core.reason.map(Reason::as_str)
    }

    /// The index in `rules` of the one that denies longest or, if none denies, has least left.
    #[getter]
    fn rule(&self) -> usize {
        self.core.rule
    }

    /// The unit, limit and remaining of each rule, in the policy's order.
    #[getter]
    fn rules<'py>(&self, py: Python<'py>) -> PyResult<Vec<Bound<'py, PyAny>>> {
        records::rules(py, &self.policy.get().0, &self.core)
    }

    /// Response headers in the `style` "draft-10", "x-ratelimit" or "retry-after".
    ///
    /// `name` is what clients see the policy as. A denial that a wait would mend gets Retry-After.
    #[pyo3(signature = (*, style="draft-10", name="default"))]
    fn headers<'py>(&self, py: Python<'py>, style: &str, name: &str) -> PyResult<Bound<'py, PyDict>> {
        let reports = [Report::new(name, &self.policy.get().0, &self.core).map_err(from_core)?];
        headers(header_style(style)?, &reports)
            .map(|header| (header.name(), header.to_string()))
            .into_py_dict(py)
    }

    /// A fallback limiter's decision, marked as degraded.
    fn _degraded(&self, py: Python<'_>) -> Self {
        let mut core = self.core;
        core.degraded = true;
        Self { core, policy: self.policy.clone_ref(py) }
    }

    fn __bool__(&self) -> bool {
        self.core.allowed
    }

    fn __repr__(&self) -> String {
        let verdict = match (self.reason(), self.retry_after()) {
            (None, _) => format!("allowed=True, delay={:?}", self.delay()),
            (Some(reason), None) => format!("allowed=False, reason='{reason}', retry_after=None"),
            (Some(reason), Some(wait)) => format!("allowed=False, reason='{reason}', retry_after={wait:?}"),
        };
        let degraded = if self.core.degraded { ", degraded=True" } else { "" };
        format!(
            "Decision({verdict}, remaining={}, reset_after={:?}{degraded})",
            self.remaining(),
            self.reset_after()
        )
    }
}
