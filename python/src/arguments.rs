//! Python arguments as the core's types. Each error names its argument.
//!
//! A conversion can run Python code, so none may happen while a limiter is locked.

use std::convert::Infallible;
use std::time::Duration;

use pyo3::intern;
use pyo3::prelude::*;
use pyo3::types::{PyBool, PyBytes, PyDelta, PyFloat, PyInt, PyMapping, PyString};
use tickgate::bindings::key_words;
use tickgate::{Cost, Error, Key, MAX_AMOUNT, Timestamp};

use crate::errors::{from_core, wrong_type, wrong_value};

/// An argument that may be left out. Unlike with `Option`, `None` is a value, and a wrong one.
#[derive(Clone, Copy)]
pub struct Given<'a, 'py>(pub Option<Borrowed<'a, 'py, PyAny>>);

impl Given<'_, '_> {
    pub const NOT: Self = Self(None);
}

impl<'a, 'py> FromPyObject<'a, 'py> for Given<'a, 'py> {
    type Error = Infallible;

    #[inline]
    fn extract(value: Borrowed<'a, 'py, PyAny>) -> Result<Self, Infallible> {
        Ok(Self(Some(value)))
    }
}

#[inline]
pub fn key(key: Given<'_, '_>) -> PyResult<Key> {
    let Some(key) = key.0 else {
        return Ok(Key::default());
    };
    if let Ok(text) = key.cast_exact::<PyString>()
        && let Ok(text) = text.to_str()
    {
        return Ok(text.into());
    }
    if key.is_exact_instance_of::<PyInt>()
        && let Ok(number) = key.extract::<u64>()
    {
        return Ok(number.into());
    }
    Ok(key_bytes(&key)?.as_bytes().into())
}

/// The bytes that a key stands for: text as UTF-8, and an integer as its decimal text.
pub fn key_bytes<'py>(key: &Bound<'py, PyAny>) -> PyResult<Bound<'py, PyBytes>> {
    if let Ok(bytes) = key.cast::<PyBytes>() {
        return Ok(bytes.clone());
    }
    if let Ok(text) = key.cast::<PyString>() {
        let py = key.py();
        let encode = py.get_type::<PyString>().getattr(intern!(py, "encode"))?;
        return Ok(encode.call1((text, intern!(py, "utf-8"), intern!(py, "surrogatepass")))?.cast_into()?);
    }
    let number = integer(key).ok_or_else(|| wrong_type("key", "str, bytes or int", key))?;
    number.str().map_err(|_| wrong_value("key", "an int that Python can print", key))?.encode_utf8()
}

/// A number that is the same for every spelling of a key.
#[pyfunction]
pub fn key_id(key: Given<'_, '_>) -> PyResult<u128> {
    let [low, high] = key_words(self::key(key)?);
    Ok(u128::from(high) << 64 | u128::from(low))
}

/// A cost that has been read from Python, but not yet held against a policy.
pub enum OwnedCost {
    Amount(u64),
    Named(Vec<(String, u64)>),
}

impl OwnedCost {
    #[inline]
    pub fn new(cost: Given<'_, '_>) -> PyResult<Self> {
        cost.0.map_or(Ok(Self::Amount(1)), |cost| Self::read(&cost))
    }

    fn read(cost: &Bound<'_, PyAny>) -> PyResult<Self> {
        if !cost.is_exact_instance_of::<PyInt>()
            && let Ok(mapping) = cost.cast::<PyMapping>()
        {
            let named = mapping.items()?.into_iter().map(|item| {
                let (unit, value): (Bound<'_, PyAny>, Bound<'_, PyAny>) = item.extract()?;
                Ok((text("a unit of cost", &unit)?, amount(&value, "a whole number for each unit")?))
            });
            return named.collect::<PyResult<_>>().map(Self::Named);
        }
        amount(cost, "a whole number, or a mapping from unit to whole number").map(Self::Amount)
    }

    /// Passes the cost to a call of the core.
    #[inline]
    pub fn pass<R>(&self, call: impl FnOnce(Cost<'_>) -> Result<R, Error>) -> PyResult<R> {
        let borrowed: Vec<_>;
        let cost = match self {
            Self::Amount(amount) => Cost::Amount(*amount),
            Self::Named(named) => {
                borrowed = named.iter().map(|(unit, amount)| (unit.as_str(), *amount)).collect();
                Cost::Named(&borrowed)
            }
        };
        call(cost).map_err(from_core)
    }
}

fn amount(value: &Bound<'_, PyAny>, expected: &str) -> PyResult<u64> {
    let amount = if let Some(number) = integer(value) {
        number.extract().ok()
    } else if let Ok(number) = value.cast::<PyFloat>() {
        Some(number.value())
            .filter(|&number| number >= 0.0 && number.fract() == 0.0)
            .map(|whole| whole as u64)
    } else {
        return Err(wrong_type("cost", expected, value));
    };
    (amount.filter(|&amount| amount <= MAX_AMOUNT))
        .ok_or_else(|| wrong_value("cost", "a whole number from 0 to 999,999,999,999,999", value))
}

/// The plain `int` of anything that can be an index, such as a NumPy integer, but not of a `bool`.
fn integer<'py>(value: &Bound<'py, PyAny>) -> Option<Bound<'py, PyAny>> {
    if value.is_exact_instance_of::<PyInt>() {
        return Some(value.clone());
    }
    if value.is_instance_of::<PyBool>() || value.is_instance_of::<PyFloat>() {
        return None;
    }
    value.call_method0(intern!(value.py(), "__index__")).ok()
}

pub fn whole<'py>(name: &str, value: &Bound<'py, PyAny>) -> PyResult<Bound<'py, PyAny>> {
    integer(value).ok_or_else(|| wrong_type(name, "an int", value))
}

pub fn count(name: &str, value: &Bound<'_, PyAny>) -> PyResult<usize> {
    whole(name, value)?.extract().map_err(|_| wrong_value(name, "from 0 to sys.maxsize", value))
}

#[inline]
pub fn priority(priority: Given<'_, '_>) -> PyResult<i32> {
    let Some(value) = priority.0 else { return Ok(0) };
    whole("priority", &value)?
        .extract()
        .map_err(|_| wrong_value("priority", "from -2**31 to 2**31 - 1", &value))
}

#[pyfunction]
pub fn check_priority(value: Given<'_, '_>) -> PyResult<i32> {
    priority(value)
}

pub fn text(name: &str, value: &Bound<'_, PyAny>) -> PyResult<String> {
    let text = value.cast::<PyString>().map_err(|_| wrong_type(name, "a str", value))?;
    Ok(text.to_string_lossy().into_owned())
}

pub fn timestamp(name: &str, value: &Bound<'_, PyAny>) -> PyResult<Timestamp> {
    let nanos = integer(value).ok_or_else(|| wrong_type(name, "an int of nanoseconds", value))?;
    (nanos.extract().ok().and_then(|nanos| Timestamp::from_nanos(nanos).ok()))
        .ok_or_else(|| wrong_value(name, "from 0 to 2**63 - 1", value))
}

/// Seconds, to the nearest nanosecond, or a `timedelta`. The core sets the upper bound.
pub fn duration(name: &str, value: &Bound<'_, PyAny>) -> PyResult<Duration> {
    let negative = || wrong_value(name, "0 seconds or more", value);
    if value.is_instance_of::<PyFloat>() || integer(value).is_some() {
        let seconds: f64 = value.extract().map_err(|_| wrong_value(name, "at most 100 years", value))?;
        if seconds.is_nan() || seconds < 0.0 {
            return Err(negative());
        }
        // Not `Duration::MAX`, which the core takes for "however long" and does not refuse.
        return Ok(Duration::try_from_secs_f64(seconds.abs()).unwrap_or(Duration::from_secs(u64::MAX)));
    }
    if value.is_instance_of::<PyDelta>() {
        return value.extract().map_err(|_| negative());
    }
    Err(wrong_type(name, "seconds or a timedelta", value))
}

/// The argument `name`, which is seconds or a timedelta, in nanoseconds.
#[pyfunction]
pub fn nanoseconds(name: &str, value: &Bound<'_, PyAny>) -> PyResult<u64> {
    Ok(duration(name, value)?.as_nanos().try_into().unwrap_or(u64::MAX))
}
