//! A parsed policy, which a limiter and its decisions share, and the arithmetic on its costs.

use pyo3::prelude::*;
use pyo3::types::{IntoPyDict, PyDict, PyTuple};
use tickgate::Algorithm;
use tickgate::bindings::{self, Amounts, Call, Plan};

use crate::arguments::{self, Given, OwnedCost};
use crate::errors::{invalid, wrong_value};
use crate::operation::Operation;
use crate::records;

/// A parsed policy. `str` gives text that parses back to it.
#[pyclass(frozen, module = "tickgate._native")]
pub struct Policy(pub Plan);

type NamedCost<'py> = Bound<'py, PyDict>;

#[pymethods]
impl Policy {
    #[new]
    #[pyo3(signature = (policy, algorithm=None))]
    pub fn new(policy: &Bound<'_, PyAny>, algorithm: Option<&Bound<'_, PyAny>>) -> PyResult<Self> {
        let default = algorithm.map(read_algorithm).transpose()?.unwrap_or_default();
        tickgate::Policy::parse(&arguments::text("policy", policy)?, default)
            .map(Plan::new)
            .map(Self)
            .map_err(invalid)
    }

    fn __str__(&self) -> String {
        self.0.to_string()
    }

    fn rules<'py>(&self, py: Python<'py>) -> PyResult<Bound<'py, PyTuple>> {
        records::policy_rules(py, &self.0)
    }

    /// A checked copy of the cost of a call that asks for admission.
    fn resolve<'py>(&self, py: Python<'py>, cost: Given<'_, 'py>) -> PyResult<Bound<'py, PyAny>> {
        let amounts = self.to_admit(cost)?;
        match amounts.as_slice() {
            [amount] => Ok(amount.into_pyobject(py)?.into_any()),
            _ => Ok(self.by_name(py, &amounts)?.into_any()),
        }
    }

    /// A cost that was checked against `source`, for an operation under this policy.
    fn translate<'py>(
        &self,
        py: Python<'py>,
        source: &Self,
        operation: Operation,
        cost: Given<'_, 'py>,
    ) -> PyResult<NamedCost<'py>> {
        let call = OwnedCost::new(cost)?.pass(|cost| {
            Call::new(operation.to_core(), &source.0, cost, 0)?.translated(&source.0, &self.0)
        })?;
        self.by_name(py, call.cost())
    }

    /// Whether a key with nothing charged would admit the cost at some time.
    fn can_fit(&self, cost: Given<'_, '_>) -> PyResult<bool> {
        OwnedCost::new(cost)?.pass(|cost| bindings::can_fit(&self.0, cost))
    }

    /// What to refund and what to charge when `booked` turns out to be `actual`. Each may be empty.
    fn settle<'py>(
        &self,
        py: Python<'py>,
        booked: Given<'_, 'py>,
        actual: Given<'_, 'py>,
    ) -> PyResult<(NamedCost<'py>, NamedCost<'py>)> {
        let booked = self.to_admit(booked)?;
        let difference = OwnedCost::new(actual)?.pass(|actual| booked.settle(&self.0, actual))?;
        let unless_zero = |amounts: &Amounts| match amounts.as_slice().iter().max() {
            Some(1..) => self.by_name(py, amounts),
            _ => Ok(PyDict::new(py)),
        };
        Ok((unless_zero(&difference.refund)?, unless_zero(&difference.charge)?))
    }
}

impl Policy {
    pub fn to_admit(&self, cost: Given<'_, '_>) -> PyResult<Amounts> {
        OwnedCost::new(cost)?.pass(|cost| Amounts::to_admit(&self.0, cost))
    }

    pub fn by_name<'py>(&self, py: Python<'py>, amounts: &Amounts) -> PyResult<NamedCost<'py>> {
        self.0.units().zip(amounts.as_slice()).into_py_dict(py)
    }
}

fn read_algorithm(name: &Bound<'_, PyAny>) -> PyResult<Algorithm> {
    arguments::text("algorithm", name)?.parse().map_err(|_| {
        let names: Vec<_> = Algorithm::ALL.iter().map(|algorithm| algorithm.as_str()).collect();
        wrong_value("algorithm", &format!("one of {}", names.join(", ")), name)
    })
}
