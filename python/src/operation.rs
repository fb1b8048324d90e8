//! The core's operations as a Python enum, and their arguments.

use pyo3::exceptions::PyTypeError;
use pyo3::prelude::*;
use tickgate::bindings::{Argument, Call};

use crate::arguments::{Given, OwnedCost, nanoseconds, timestamp};
use crate::errors::invalid;
use crate::policy::Policy;

tickgate::declare_operation!(#[pyclass(frozen, from_py_object, module = "tickgate._native")]);

impl Operation {
    pub fn call(self, policy: &Policy, cost: Given<'_, '_>, argument: &Bound<'_, PyAny>) -> PyResult<Call> {
        let operation = self.to_core();
        let argument = match (operation.argument(), argument.is_none()) {
            (Argument::None, _) => 0,
            (Argument::MaxWait, _) => nanoseconds("max_wait", argument)?,
            (Argument::ChargedAt, false) => timestamp("charged_at_ns", argument)?.as_nanos(),
            (Argument::ChargedAt, true) => {
                return Err(invalid(
                    "charged_at_ns is None: a denied call was not charged, so it has no refund",
                ));
            }
            (Argument::Duration, false) => nanoseconds("duration", argument)?,
            // It follows the optional key, so a signature cannot require it.
            (Argument::Duration, true) => {
                return Err(PyTypeError::new_err(
                    "block needs a duration: block(key, 30) or block(duration=30)",
                ));
            }
        };
        OwnedCost::new(cost)?.pass(|cost| Call::new(operation, &policy.0, cost, argument))
    }
}
