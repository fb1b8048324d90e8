//! ASGI's header lines, which are pairs of Latin-1 bytes. A loop over them in Python takes longer than all
//! the rest of a limit.

use std::borrow::Cow;

use pyo3::prelude::*;
use pyo3::pybacked::PyBackedStr;
use pyo3::sync::PyOnceLock;
use pyo3::types::{PyBytes, PyList, PyTuple};
use tickgate::bindings::guard::{HEADER_NAMES, gather, merge};

type Object<'py> = Bound<'py, PyAny>;

/// A line's name and value. It may be any sequence of two, though most are tuples.
fn parts<'py>(line: &Object<'py>) -> PyResult<(Object<'py>, Object<'py>)> {
    match line.cast::<PyTuple>() {
        Ok(line) => line.extract(),
        Err(_) => line.extract::<[Object<'py>; 2]>().map(Into::into),
    }
}

fn decoded(bytes: &[u8]) -> String {
    bytes.iter().copied().map(char::from).collect()
}

/// Each character came from one byte, or is ASCII.
fn encoded<'py>(py: Python<'py>, text: &str) -> Bound<'py, PyBytes> {
    if text.is_ascii() {
        return PyBytes::new(py, text.as_bytes());
    }
    PyBytes::new(py, &text.chars().map(|character| character as u8).collect::<Vec<_>>())
}

/// A name in lower case. Those that middleware writes are made only once.
fn lowered<'py>(py: Python<'py>, name: &[u8]) -> Bound<'py, PyBytes> {
    static OURS: PyOnceLock<[Py<PyBytes>; HEADER_NAMES.len()]> = PyOnceLock::new();
    let make = |name: &[u8]| PyBytes::new(py, &name.to_ascii_lowercase());
    let ours = OURS.get_or_init(py, || HEADER_NAMES.map(|name| make(name.as_bytes()).unbind()));
    let made = HEADER_NAMES.iter().zip(ours).find(|(known, _)| known.as_bytes() == name);
    made.map_or_else(|| make(name), |(_, made)| made.bind(py).clone())
}

/// Every `X-Forwarded-For` among a request's `lines`, joined by commas.
#[pyfunction]
pub fn join_forwarded_for(lines: &Object<'_>) -> PyResult<String> {
    let mut values = Vec::new();
    for line in lines.try_iter()? {
        let (name, value) = parts(&line?)?;
        if name.extract::<Cow<'_, [u8]>>()?.eq_ignore_ascii_case(b"x-forwarded-for") {
            values.push(decoded(&value.extract::<Cow<'_, [u8]>>()?));
        }
    }
    Ok(values.join(","))
}

/// A response's `lines`, with those of one more layer of middleware, and every name in lower case.
pub fn add<'py>(
    lines: &Object<'py>,
    own: &[(impl AsRef<str>, impl AsRef<str>)],
    is_outer: bool,
) -> PyResult<Bound<'py, PyList>> {
    let (py, mut present) = (lines.py(), Vec::new());
    let added = PyList::empty(py);
    for line in lines.try_iter()? {
        let line = line?;
        let (name, value) = parts(&line)?;
        let name = name.extract::<Cow<'_, [u8]>>()?;
        if HEADER_NAMES.iter().any(|ours| ours.as_bytes().eq_ignore_ascii_case(&name)) {
            present.push((decoded(&name), decoded(&value.extract::<Cow<'_, [u8]>>()?)));
        } else if line.is_exact_instance_of::<PyTuple>() && !name.iter().any(u8::is_ascii_uppercase) {
            added.append(line)?;
        } else {
            added.append((lowered(py, &name), value))?;
        }
    }
    let put = |name: &str, value: &str| added.append((lowered(py, name.as_bytes()), encoded(py, value)));
    let mut own = own.iter().map(|(name, value)| (name.as_ref(), value.as_ref()));
    if present.is_empty() {
        own.try_for_each(|(name, value)| put(name, value))?;
    } else {
        merge(&gather(present), &gather(own), is_outer)
            .iter()
            .try_for_each(|(name, value)| put(name, value))?;
    }
    Ok(added)
}

#[pyfunction]
#[pyo3(signature = (lines, own, *, is_outer=true))]
pub fn add_raw_headers<'py>(
    lines: &Object<'py>,
    own: Vec<(PyBackedStr, PyBackedStr)>,
    is_outer: bool,
) -> PyResult<Bound<'py, PyList>> {
    add(lines, &own, is_outer)
}
