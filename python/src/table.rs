//! What the handles of one limiter share: the keys, the clock, and each handle's policy.

use std::sync::{Mutex, MutexGuard};

use pyo3::prelude::*;
use pyo3::{PyTraverseError, PyVisit};
use tickgate::bindings::{Keys, Plan, decision_with};
use tickgate::{Error, Timestamp};

use crate::decision::Decision;
use crate::policy::Policy;
use crate::time_source::TimeSource;

#[pyclass(frozen, module = "tickgate._native")]
pub struct Table {
    pub shared: Mutex<Shared>,
    pub time_source: TimeSource,
    /// Decisions for shortcut.rs to reuse. A loop still holds its last one while it makes the next.
    pub spares: [Py<Decision>; 2],
}

/// A handle's policy may change, and a lock of its own would slow each call. So it is kept under the keys'.
pub struct Shared {
    pub keys: Keys,
    seats: Vec<Option<Seat>>,
    free_seats: Vec<usize>,
}

pub struct Seat {
    pub policy: Py<Policy>,
    /// The policy's own, one pointer nearer.
    pub plan: Plan,
}

#[pymethods]
impl Table {
    fn __traverse__(&self, visit: PyVisit<'_>) -> Result<(), PyTraverseError> {
        visit.call(&self.time_source.custom)
    }
}

impl Table {
    pub fn new(py: Python<'_>, keys: Keys, time_source: TimeSource, policy: &Py<Policy>) -> PyResult<Self> {
        let core = decision_with(Timestamp::ZERO, []);
        let spare = || Py::new(py, Decision { core, policy: policy.clone_ref(py) });
        let shared = Shared { keys, seats: Vec::new(), free_seats: Vec::new() };
        Ok(Self { shared: shared.into(), time_source, spares: [spare()?, spare()?] })
    }

    #[inline]
    pub fn lock(&self) -> MutexGuard<'_, Shared> {
        crate::lock(&self.shared)
    }
}

impl Shared {
    #[inline]
    pub fn parts(&mut self, seat: usize) -> (&mut Keys, &Seat) {
        (&mut self.keys, self.seats[seat].as_ref().expect("a handle keeps its seat until it is dropped"))
    }

    pub fn take_seat(&mut self, policy: Py<Policy>) -> Result<usize, Error> {
        if self.free_seats.is_empty() {
            self.free_seats.push(self.seats.len());
            self.seats.push(None);
        }
        let seat = self.free_seats[self.free_seats.len() - 1];
        self.change_seat(seat, policy)?;
        self.free_seats.pop();
        Ok(seat)
    }

    /// Returns what was there.
    pub fn change_seat(&mut self, seat: usize, policy: Py<Policy>) -> Result<Option<Seat>, Error> {
        let plan = policy.get().0.clone();
        self.keys.expect(&plan)?;
        Ok(self.seats[seat].replace(Seat { policy, plan }))
    }

    pub fn leave_seat(&mut self, seat: usize) -> Option<Seat> {
        self.free_seats.push(seat);
        self.seats[seat].take()
    }
}
