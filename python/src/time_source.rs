//! Where a call's time comes from: the limiter's clock or its caller, but never both.

use std::sync::atomic::AtomicU8;
use std::sync::atomic::Ordering::Relaxed;

use pyo3::prelude::*;
use tickgate::{Clock, SystemClock, Timestamp};

use crate::arguments::timestamp;
use crate::errors::{invalid, wrong_type};

const UNDECIDED: u8 = 0;
const CLOCK: u8 = 1;
const SUPPLIED: u8 = 2;

/// A call's `now_ns` argument.
pub type Now<'a, 'py> = Option<&'a Bound<'py, PyAny>>;

pub struct TimeSource {
    pub system: SystemClock,
    pub custom: Option<Py<PyAny>>,
    /// The source of the first call that could change anything.
    source: AtomicU8,
}

/// The time of one call.
#[derive(Clone, Copy)]
pub struct Reading {
    pub now: Timestamp,
    source: u8,
}

impl TimeSource {
    pub fn new(clock: Option<Bound<'_, PyAny>>) -> PyResult<Self> {
        if let Some(clock) = clock.as_ref().filter(|clock| !clock.is_callable()) {
            return Err(wrong_type("clock", "a callable that gives nanoseconds", clock));
        }
        Ok(Self { system: SystemClock::new(), custom: clock.map(Bound::unbind), source: UNDECIDED.into() })
    }

    /// May run Python code, so the limiter must not be locked.
    #[inline]
    pub fn read(&self, py: Python<'_>, now_ns: Now<'_, '_>) -> PyResult<Reading> {
        let (now, source) = match (now_ns, &self.custom) {
            (None, None) => (self.system.now(), CLOCK),
            (None, Some(clock)) => (timestamp("the result of clock", &clock.bind(py).call0()?)?, CLOCK),
            (Some(now_ns), _) => (timestamp("now_ns", now_ns)?, SUPPLIED),
        };
        match (self.source.load(Relaxed), source) {
            (CLOCK, SUPPLIED) => {
                Err(invalid("now_ns is not allowed: this limiter already runs on its clock"))
            }
            (SUPPLIED, CLOCK) => Err(invalid("now_ns is needed: this limiter runs on supplied timestamps")),
            _ => Ok(Reading { now, source }),
        }
    }

    /// The system's clock, if the limiter is known to run on it.
    #[inline]
    pub fn known_system(&self) -> Option<&SystemClock> {
        (self.custom.is_none() && self.source.load(Relaxed) == CLOCK).then_some(&self.system)
    }

    /// Holds later calls to the source of one that succeeded.
    #[inline]
    pub fn commit(&self, reading: Reading) {
        self.source.store(reading.source, Relaxed);
    }

    pub fn catch_up(&self, to: Timestamp) {
        self.system.catch_up(to);
    }

    /// Whether it runs on supplied timestamps, if that is decided.
    pub fn is_supplied(&self) -> Option<bool> {
        Some(self.source.load(Relaxed)).filter(|&source| source != UNDECIDED).map(|source| source == SUPPLIED)
    }

    pub fn set_supplied(&self, supplied: Option<bool>) {
        let source = supplied.map_or(UNDECIDED, |supplied| if supplied { SUPPLIED } else { CLOCK });
        self.source.store(source, Relaxed);
    }
}
