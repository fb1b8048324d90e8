//! The core's figures as the named tuples of `tickgate._records`.

use pyo3::prelude::*;
use pyo3::sync::PyOnceLock;
use pyo3::types::{PyTuple, PyType};
use tickgate::bindings::MAX_SLICE_COUNTS;
use tickgate::{ConcurrencyStatus, Decision, Error, Policy, Stats, Status};

const MODULE: &str = "tickgate._records";

pub fn seconds(nanos: u64) -> f64 {
    nanos as f64 / 1e9
}

pub fn policy_rules<'py>(py: Python<'py>, policy: &Policy) -> PyResult<Bound<'py, PyTuple>> {
    static CLASS: PyOnceLock<Py<PyType>> = PyOnceLock::new();
    let class = CLASS.import(py, MODULE, "Rule")?;
    let rules = policy.rules().map(|rule| {
        let (limit, period) = (rule.rate().limit(), rule.rate().period_ns());
        class.call1((
            limit,
            seconds(period),
            period,
            rule.unit(),
            rule.algorithm().as_str(),
            rule.to_string(),
        ))
    });
    PyTuple::new(py, rules.collect::<PyResult<Vec<_>>>()?)
}

pub fn rules<'py>(py: Python<'py>, policy: &Policy, decision: &Decision) -> PyResult<Vec<Bound<'py, PyAny>>> {
    static CLASS: PyOnceLock<Py<PyType>> = PyOnceLock::new();
    let class = CLASS.import(py, MODULE, "RuleDecision")?;
    (policy.rules().zip(decision.rules()))
        .map(|(rule, figures)| class.call1((rule.unit(), rule.rate().limit(), figures.remaining)))
        .collect()
}

/// Each rule's slice counts, from `read(rule, buffer)`, which is a limiter's `slice_counts`.
pub fn slice_counts(
    policy: &Policy,
    read: impl Fn(usize, &mut [u64]) -> Result<usize, Error>,
) -> Result<Vec<Vec<u64>>, Error> {
    let mut buffer = [0; MAX_SLICE_COUNTS];
    (0..policy.rules().len()).map(|rule| read(rule, &mut buffer).map(|len| buffer[..len].to_vec())).collect()
}

pub fn status<'py>(
    py: Python<'py>,
    policy: &Policy,
    status: &Status,
    slice_counts: &[Vec<u64>],
) -> PyResult<Vec<Bound<'py, PyAny>>> {
    static CLASS: PyOnceLock<Py<PyType>> = PyOnceLock::new();
    let class = CLASS.import(py, MODULE, "RuleStatus")?;
    (policy.rules().zip(status.rules()).zip(slice_counts))
        .map(|((rule, status), counts)| {
            class.call1((
                rule.unit(),
                status.rate.limit(),
                status.used,
                status.remaining,
                seconds(status.reset_after_ns),
                status.observed_per_second(),
                (!counts.is_empty()).then(|| PyTuple::new(py, counts)).transpose()?,
            ))
        })
        .collect()
}

pub fn stats(py: Python<'_>, stats: Stats) -> PyResult<Bound<'_, PyAny>> {
    static CLASS: PyOnceLock<Py<PyType>> = PyOnceLock::new();
    let Stats { keys, admissions, denials, evictions, refusals, .. } = stats;
    CLASS.import(py, MODULE, "Stats")?.call1((keys, admissions, denials, evictions, refusals))
}

pub fn concurrency_status(py: Python<'_>, status: ConcurrencyStatus) -> PyResult<Bound<'_, PyAny>> {
    static CLASS: PyOnceLock<Py<PyType>> = PyOnceLock::new();
    CLASS.import(py, MODULE, "ConcurrencyStatus")?.call1((status.limit, status.in_flight, status.waiting))
}
