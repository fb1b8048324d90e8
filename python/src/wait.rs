//! The core's line of waiters.

use std::sync::Mutex;

use pyo3::prelude::*;
use tickgate::bindings::wait::{self, Setting, Step, Ticket, Waiter};

use crate::decision::Decision;
use crate::lock;
use crate::operation::Operation;

#[pyclass(frozen, module = "tickgate._native")]
pub struct Line(Mutex<wait::Line>);

/// A step's name, whom an order is for, and its nanoseconds.
type Spelt = (&'static str, Ticket, u64);

fn spell(step: Step) -> Spelt {
    match step {
        Step::Ask(ticket, max_wait) => ("ask", ticket, max_wait),
        Step::Refund(ticket) => ("refund", ticket, 0),
        Step::Wake(ticket) => ("wake", ticket, 0),
        Step::Forget(ticket) => ("forget", ticket, 0),
        Step::Sleep(until) => ("sleep", 0, until),
        Step::Go => ("go", 0, 0),
        Step::TimedOut => ("timed out", 0, 0),
        Step::Never => ("never", 0, 0),
        Step::Failed => ("failed", 0, 0),
    }
}

#[pymethods]
impl Line {
    #[new]
    fn new(is_remote: bool) -> Self {
        Self(wait::Line::new(Setting { is_remote, is_isolated: false }).into())
    }

    fn poll(&self, ticket: Ticket, group: u64, deadline: u64, now: u64) -> Spelt {
        spell(lock(&self.0).poll(Waiter { ticket, group, deadline }, now))
    }

    fn next_order(&self) -> Option<Spelt> {
        lock(&self.0).next_order().map(spell)
    }

    fn answer(&self, ticket: Ticket, decision: Option<&Decision>, now: u64) -> bool {
        lock(&self.0).answer(ticket, decision.map(|decision| &decision.core), now)
    }

    fn hear(&self, operation: Operation) {
        lock(&self.0).hear(operation.to_core());
    }

    fn leave(&self, ticket: Ticket) {
        lock(&self.0).leave(ticket);
    }

    fn leads(&self, ticket: Ticket) -> bool {
        lock(&self.0).leads(ticket)
    }
}
