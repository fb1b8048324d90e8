//! The core's errors and bad arguments, as Python exceptions.

use std::fmt::Display;

use pyo3::create_exception;
use pyo3::exceptions::{PyRuntimeError, PyTypeError, PyValueError};
use pyo3::prelude::*;
use pyo3::sync::PyOnceLock;
use tickgate::{Error, ErrorKind, Refusal};

create_exception!(
    tickgate,
    TableFullError,
    PyRuntimeError,
    "`block` or `charge` met a new key, and a full limiter with on_full=\"deny\" has no room for it."
);

#[cold]
pub fn from_core(error: Error) -> PyErr {
    match error.kind() {
        ErrorKind::Full => TableFullError::new_err(error.to_string()),
        ErrorKind::CostCount => PyValueError::new_err(
            "cost must be a mapping from unit to amount, as the policy counts several units",
        ),
        _ => invalid(error),
    }
}

pub fn from_refusal(py: Python<'_>, refusal: Refusal) -> PyErr {
    static MAKE: PyOnceLock<Py<PyAny>> = PyOnceLock::new();
    let make = MAKE.import(py, "tickgate._overloaded", "refusal");
    let error =
        make.and_then(|make| make.call1((refusal.message(), refusal.is_key_limit(), refusal.is_timeout())));
    error.map_or_else(|failure| failure, PyErr::from_value)
}

#[cold]
pub fn invalid(cause: impl Display) -> PyErr {
    PyValueError::new_err(cause.to_string())
}

#[cold]
pub fn wrong_value(name: &str, expected: &str, value: &Bound<'_, PyAny>) -> PyErr {
    const SHOWN: usize = 40;
    // Python refuses to print an int of thousands of digits.
    let text = value.repr().map_or_else(|_| "a value too long to show".into(), |text| text.to_string());
    let cut = if text.chars().count() > SHOWN { "..." } else { "" };
    invalid(format_args!("{name} must be {expected}; got {text:.SHOWN$}{cut}"))
}

#[cold]
pub fn wrong_type(name: &str, expected: &str, value: &Bound<'_, PyAny>) -> PyErr {
    match value.get_type().name() {
        Ok(found) => PyTypeError::new_err(format!("{name} must be {expected}, not {found}")),
        Err(error) => error,
    }
}
