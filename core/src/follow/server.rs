//! All that is known of one key's server: its quotas, its Retry-After, and our calls in flight.

use alloc::vec::Vec;

use super::blind::Blind;
use super::quota::{Quota, Traffic};
use super::{Costs, Flight, LONG_AGO, NEVER, seconds};
use crate::bounds::MAX_RULES;
use crate::http::reading::Reading;

/// The wait after a refusal that gives no time and that no figures explain. It doubles with each in a row.
const FIRST_BACKOFF: f64 = 0.5;
const LONGEST_BACKOFF: f64 = 30.0;

/// A call with no response after this long is taken for lost, as it is when a Worker ends its request.
const LOST_AFTER: f64 = 900.0;

#[derive(Debug)]
pub struct Server {
    has_policy: bool,
    quotas: Vec<Quota>,
    blind: Blind,
    flights: Vec<Flight>,
    sent: u64,
    last_sent: f64,
    quickest: f64,
    pub held_until: f64,
    /// Calls up to this one left before the latest refusal came, so theirs tell nothing new.
    refused_up_to: u64,
    backoff: f64,
}

impl Server {
    pub fn new(has_policy: bool) -> Self {
        Self {
            has_policy,
            quotas: Vec::new(),
            blind: Blind::NEW,
            flights: Vec::new(),
            sent: 0,
            last_sent: LONG_AGO,
            quickest: NEVER,
            held_until: LONG_AGO,
            refused_up_to: 0,
            backoff: FIRST_BACKOFF,
        }
    }

    /// The time from which a call may go.
    pub fn turn(&self, costs: &Costs, now: f64) -> f64 {
        let traffic =
            Traffic { flights: &self.flights, last_sent: self.last_sent, quickest: self.quickest, now };
        let turns = self.quotas.iter().map(|quota| quota.turn(costs, traffic));
        turns.fold(self.held_until.max(self.blind.turn(self.flights.len(), self.has_policy)), f64::max)
    }

    /// When the latest call that is still in flight left.
    pub fn latest_flight(&self) -> f64 {
        self.flights.last().map_or(LONG_AGO, |flight| flight.sent)
    }

    /// Whether forgetting it would lose no call and cut no wait short.
    pub fn is_idle(&self, now: f64) -> bool {
        self.latest_flight() < now - LOST_AFTER && self.turn(&Costs::default(), now) <= now
    }

    pub fn last_sent(&self) -> f64 {
        self.last_sent
    }

    /// Counts a call as in flight, and returns its number.
    pub fn send(&mut self, costs: Costs, now: f64) -> u64 {
        self.flights.retain(|flight| flight.sent > now - LOST_AFTER);
        self.blind.send(self.flights.len(), now);
        (self.sent, self.last_sent) = (self.sent + 1, now);
        self.flights.push(Flight { order: self.sent, sent: now, costs });
        self.sent
    }

    /// A call that was counted leaves only now. Returns its new number, or none if it must wait again.
    pub fn send_late(&mut self, order: u64, now: f64) -> Option<u64> {
        let Flight { costs, .. } = self.withdraw(order)?;
        if self.held_until > now || self.quotas.iter().any(|quota| quota.is_spent(&costs, order, now)) {
            return None;
        }
        self.sent += 1;
        self.flights.push(Flight { order: self.sent, sent: now, costs });
        Some(self.sent)
    }

    pub fn withdraw(&mut self, order: u64) -> Option<Flight> {
        let place = self.flights.binary_search_by_key(&order, |flight| flight.order).ok()?;
        Some(self.flights.remove(place))
    }

    /// How long a call in flight has been.
    pub fn latency(&self, order: u64, now: f64) -> f64 {
        self.flights.iter().find(|flight| flight.order == order).map_or(0.0, |flight| now - flight.sent)
    }

    /// The call has failed with no response.
    pub fn lose(&mut self, order: u64, now: f64) {
        if let Some(call) = self.withdraw(order) {
            self.quotas.iter_mut().for_each(|quota| quota.miss(&call, now));
        }
    }

    /// False for a call that has been taken for lost.
    pub fn may_be_in_flight(&self, order: u64) -> bool {
        self.flights.first().is_some_and(|oldest| oldest.order <= order)
    }

    /// Takes a response. Returns whether it is a refusal that no figures explain.
    pub fn hear(&mut self, call: &Flight, reading: &Reading, now: f64) -> bool {
        if !reading.quotas.is_empty() {
            self.quickest = self.quickest.min(now - call.sent);
        }
        let is_explained = self.hear_figures(call, reading, now);
        let is_news = call.order > self.refused_up_to;
        if !reading.is_refusal && reading.retry_after.is_none() {
            if is_news {
                // A call that went past a hold which was too long to wait for has shown that it is over.
                (self.held_until, self.backoff) = (LONG_AGO, FIRST_BACKOFF);
                self.blind.succeed(!reading.quotas.is_empty(), self.has_policy, self.flights.len(), now);
            }
            return false;
        }
        let unless_told = if is_explained || !is_news { 0.0 } else { self.backoff };
        self.held_until = self.held_until.max(now + reading.retry_after.map_or(unless_told, seconds));
        if is_news {
            (self.refused_up_to, self.backoff) = (self.sent, (2.0 * self.backoff).min(LONGEST_BACKOFF));
            match (reading.is_refusal, is_explained) {
                (true, true) => {}
                (true, false) => self.blind.refuse(self.held_until),
                (false, _) => self.blind.restart(self.held_until),
            }
        }
        reading.is_refusal && !is_explained
    }

    /// Returns whether one of them has too little left for the call.
    fn hear_figures(&mut self, call: &Flight, reading: &Reading, now: f64) -> bool {
        let is_named = |quota: &Quota| reading.quotas.iter().any(|figures| quota.is(figures));
        // A quota that goes unmentioned after its reset is gone.
        self.quotas.retain(|quota| is_named(quota) || !quota.is_over(call.sent));
        if reading.quotas.is_empty() {
            self.quotas.iter_mut().for_each(|quota| quota.miss(call, now));
        }
        let traffic =
            Traffic { flights: &self.flights, last_sent: self.last_sent, quickest: self.quickest, now };
        let mut is_explained = false;
        for figures in &reading.quotas {
            let known = self.quotas.iter().position(|quota| quota.is(figures));
            let mut quota =
                known.map_or_else(|| Quota::new(figures, call), |place| self.quotas.remove(place));
            quota.hear(figures, call, reading.is_refusal, traffic);
            is_explained |= quota.explains(figures, &call.costs);
            self.quotas.push(quota);
        }
        // Those that have gone unmentioned longest are first.
        self.quotas.drain(..self.quotas.len().saturating_sub(2 * MAX_RULES));
        is_explained
    }
}
