//! The core's line of waiters, with times in milliseconds. A time that never comes is infinite.
//!
//! Each call gives `false` or `None` if memory has run out.

use tickgate::bindings::wait::{self, Line, Setting, Ticket, Waiter};
use wasm_bindgen::prelude::wasm_bindgen;

use crate::decision;
use crate::exchange::{millis, nanos, put_numbers, room_for};
use crate::operation::Operation;

/// Whom an order is for is the first of the numbers, and a step's time the second.
#[wasm_bindgen]
pub enum WaitStep {
    /// No order is left.
    None = 1,
    Ask,
    Refund,
    Wake,
    Forget,
    Sleep,
    Go,
    TimedOut,
    Never,
    Failed,
}

fn put(step: wait::Step) -> WaitStep {
    let (step, ticket, time) = match step {
        wait::Step::Ask(ticket, max_wait) => (WaitStep::Ask, ticket, max_wait),
        wait::Step::Refund(ticket) => (WaitStep::Refund, ticket, 0),
        wait::Step::Wake(ticket) => (WaitStep::Wake, ticket, 0),
        wait::Step::Forget(ticket) => (WaitStep::Forget, ticket, 0),
        wait::Step::Sleep(until) => (WaitStep::Sleep, 0, until),
        wait::Step::Go => (WaitStep::Go, 0, 0),
        wait::Step::TimedOut => (WaitStep::TimedOut, 0, 0),
        wait::Step::Never => (WaitStep::Never, 0, 0),
        wait::Step::Failed => (WaitStep::Failed, 0, 0),
    };
    put_numbers([ticket as f64, if time == u64::MAX { f64::INFINITY } else { millis(time) }]);
    step
}

#[wasm_bindgen]
pub struct RawLine(Line);

#[wasm_bindgen]
impl RawLine {
    pub fn create(is_remote: bool, is_isolated: bool) -> Option<RawLine> {
        let mut line = Self(Line::new(Setting { is_remote, is_isolated }));
        line.with_room().is_some().then_some(line)
    }

    pub fn poll(&mut self, ticket: f64, deadline_ms: f64, now_ms: f64) -> Option<WaitStep> {
        let deadline = if deadline_ms.is_finite() { nanos(deadline_ms) } else { u64::MAX };
        Some(put(self
            .with_room()?
            .poll(Waiter { ticket: ticket as Ticket, group: 0, deadline }, nanos(now_ms))))
    }

    pub fn next_order(&mut self) -> WaitStep {
        self.0.next_order().map_or(WaitStep::None, put)
    }

    /// If it `is_decided`, the decision is in the numbers. Returns whether the answer is wanted.
    pub fn answer(&mut self, ticket: f64, is_decided: bool, now_ms: f64) -> bool {
        let decision = is_decided.then(|| decision::take(0));
        self.with_room().is_some_and(|line| line.answer(ticket as Ticket, decision.as_ref(), nanos(now_ms)))
    }

    pub fn hear(&mut self, operation: Operation) -> bool {
        self.with_room().map(|line| line.hear(operation.to_core())).is_some()
    }

    pub fn leave(&mut self, ticket: f64) -> bool {
        self.with_room().map(|line| line.leave(ticket as Ticket)).is_some()
    }

    pub fn forget_vanished(&mut self, now_ms: f64) -> bool {
        self.with_room().map(|line| line.forget_vanished(nanos(now_ms))).is_some()
    }
}

impl RawLine {
    /// One call may double each of the line's lists.
    fn with_room(&mut self) -> Option<&mut Line> {
        room_for(8_192 + 512 * self.0.waiters()).ok().map(|()| &mut self.0)
    }
}
