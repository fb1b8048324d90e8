//! One of a server's limits. `hearing.rs` learns of it from responses, and `turn.rs` says when it has room.

mod hearing;
mod turn;

use alloc::vec::Vec;
use core::ops::Range;

use super::expiry::Expiry;
use super::price::Price;
use super::refill::Refill;
use super::{Costs, Flight, LONG_AGO, NEVER, seconds};
use crate::http::reading::Figures;

/// A call may reach the server after one that left this much later, as it does on a new connection.
const OVERTAKING: f64 = 0.25;

/// The calls' worth that is kept in hand to learn from, and its greatest share of the limit.
const RESERVE: (f64, f64) = (2.0, 0.1);

/// What a quota needs to know of its server.
#[derive(Clone, Copy)]
pub struct Traffic<'a> {
    /// In the order in which they left.
    pub flights: &'a [Flight],
    pub last_sent: f64,
    /// The least latency so far.
    pub quickest: f64,
    pub now: f64,
}

/// The response to the latest call that has had one.
#[derive(Debug)]
struct Newest {
    order: u64,
    sent: f64,
    answered: f64,
    remaining: f64,
    weight: f64,
    /// The weight of earlier calls that turned out to come after it.
    overtaken: f64,
}

#[derive(Debug)]
pub struct Quota {
    /// The first that it had, which name it.
    figures: Figures,
    capacity: f64,
    newest: Newest,
    /// When recent responses came, what they had left, and the weight of their calls.
    recent: Vec<(f64, f64, f64)>,
    /// The reset lies in this span.
    reset: Range<f64>,
    /// When that reset was first heard of.
    reset_since: f64,
    /// What was left then, less our calls that have ended since.
    left_by_us: f64,
    longest_reset: f64,
    /// The server rounds resets down, or our clock is a little ahead of its own.
    is_reset_early: bool,
    /// Some has come back, but not all.
    has_dripped: bool,
    refill: Refill,
    expiry: Expiry,
    price: Price,
}

impl Quota {
    pub fn new(figures: &Figures, call: &Flight) -> Self {
        let remaining = figures.remaining as f64;
        let capacity = figures.limit.map_or(remaining, |limit| limit as f64).max(remaining);
        Self {
            figures: figures.clone(),
            capacity,
            newest: Newest {
                order: 0,
                sent: LONG_AGO,
                answered: LONG_AGO,
                remaining,
                weight: 0.0,
                overtaken: 0.0,
            },
            recent: Vec::new(),
            reset: LONG_AGO..LONG_AGO,
            reset_since: LONG_AGO,
            left_by_us: 0.0,
            longest_reset: 0.0,
            is_reset_early: false,
            has_dripped: false,
            refill: Refill::UNKNOWN,
            expiry: Expiry::new(figures.window.map(seconds)),
            price: Price::new(call.costs.stated(figures.unit), capacity - remaining),
        }
    }

    /// Two models or endpoints of one host differ in their limits, if in nothing else.
    pub fn is(&self, figures: &Figures) -> bool {
        let own = &self.figures;
        (&own.name, own.unit, own.limit) == (&figures.name, figures.unit, figures.limit)
    }

    /// Whether all that it knows is from before a reset.
    pub fn is_over(&self, time: f64) -> bool {
        time >= self.reset.end
    }

    /// Whether these figures are cause enough to refuse the call.
    pub fn explains(&self, figures: &Figures, costs: &Costs) -> bool {
        (figures.remaining as f64) < self.need(costs) * if self.price.is_exact() { 1.0 } else { 2.0 }
    }

    /// Whether a response has come since call `order` was counted, and says that it no longer fits.
    pub fn is_spent(&self, costs: &Costs, order: u64, now: f64) -> bool {
        let refilled = self.refill.rate().map_or(0.0, |rate| rate * (now - self.newest.sent));
        self.newest.order > order && !self.is_over(now) && self.newest.remaining + refilled < self.need(costs)
    }

    fn period(&self) -> f64 {
        self.expiry.period.unwrap_or(self.longest_reset)
    }

    fn weight(&self, costs: &Costs) -> f64 {
        costs.weight(self.figures.unit)
    }

    /// What must be left for a call. Others' use raises a stated cost only so far, or they would starve us.
    fn need(&self, costs: &Costs) -> f64 {
        let (weight, price) = (self.weight(costs), self.price.get());
        let most = if self.price.is_stated() { weight.max(RESERVE.1 * self.capacity) } else { NEVER };
        // A price that is a little above 1 must not leave the last request of each window unused.
        ((weight * price + 0.5) as u64 as f64).min(most).min(self.capacity.max(1.0))
    }

    /// What the calls of the last period that have no response take.
    fn in_flight(&self, traffic: Traffic<'_>) -> f64 {
        let since = traffic.now - self.period() - OVERTAKING;
        let recent = traffic.flights.iter().filter(|flight| flight.sent > since);
        recent.map(|flight| self.need(&flight.costs)).sum()
    }
}
