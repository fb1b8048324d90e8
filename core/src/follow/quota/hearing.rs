//! What a response teaches of a quota: what is left, when it resets, and who else draws on it.

use super::{Newest, OVERTAKING, Quota, RESERVE, Traffic};
use crate::follow::{Flight, NEVER, seconds};
use crate::http::reading::Figures;

/// A period is guessed from a rounded date only up to this length. A longer one loses little to rounding.
const LONGEST_GUESS: f64 = 20.0;

/// As a share of what a date is rounded to.
const CLOCK_NOISE: f64 = 0.02;

/// How long to wait if a quota has no reset.
const UNKNOWN_RESET: f64 = 1.0;

impl Quota {
    /// Takes the figures in the response to `call`, which is no longer among the flights.
    pub fn hear(&mut self, figures: &Figures, call: &Flight, is_refusal: bool, traffic: Traffic<'_>) {
        let (remaining, now) = (figures.remaining as f64, traffic.now);
        let weight = if is_refusal { 0.0 } else { self.weight(&call.costs) };
        self.capacity = self.capacity.max(remaining + if figures.limit.is_none() { weight } else { 0.0 });
        self.expiry.note(now, weight * self.price.get());
        self.left_by_us -= weight;
        self.recent.retain(|&(answered, ..)| answered > now - OVERTAKING);
        if call.order > self.newest.order {
            self.renew(figures, call, is_refusal, traffic);
        } else {
            let came_after = call.sent > self.newest.sent - OVERTAKING && remaining < self.newest.remaining;
            self.newest.overtaken += if came_after { weight } else { 0.0 };
            self.price.add_late(if came_after { remaining } else { NEVER }, weight);
        }
        if is_refusal && remaining < RESERVE.1 * self.capacity {
            self.price.is_above(remaining, self.weight(&call.costs));
        }
        self.recent.push((now, remaining, weight));
    }

    /// The response to `call` has no figures, or never came. The server may have counted it.
    pub fn miss(&mut self, call: &Flight, now: f64) {
        self.expiry.note(now, self.weight(&call.costs) * self.price.get());
        self.left_by_us -= self.weight(&call.costs);
        if call.order > self.newest.order {
            self.newest.overtaken += self.weight(&call.costs);
        }
    }

    fn renew(&mut self, figures: &Figures, call: &Flight, is_refusal: bool, traffic: Traffic<'_>) {
        let (remaining, now) = (figures.remaining as f64, traffic.now);
        let came_after = |&&(answered, left, _): &&(f64, f64, f64)| answered > call.sent && left < remaining;
        let overtaken = self.recent.iter().filter(came_after).map(|&(.., weight)| weight).sum::<f64>();
        let weight = if is_refusal { 0.0 } else { self.weight(&call.costs) };
        let newest =
            Newest { order: call.order, sent: call.sent, answered: now, remaining, weight, overtaken };
        let before = core::mem::replace(&mut self.newest, newest);
        let between =
            traffic.flights.iter().filter(|flight| (before.order..call.order).contains(&flight.order));
        let own: f64 =
            between.chain((!is_refusal).then_some(call)).map(|flight| self.weight(&flight.costs)).sum();

        let was_due = self.is_over(call.sent);
        let has_gained = remaining > before.remaining + overtaken * self.price.get()
            || remaining == before.remaining && figures.slack == 0 && overtaken == 0.0 && !is_refusal;
        let was_guess = !was_due
            && before.remaining < self.need(&call.costs)
            && self.expiry.has_ended_any(call.sent, traffic.quickest);
        self.has_dripped |= has_gained && before.order > 0 && remaining < self.capacity / 2.0;
        self.hear_reset(figures, call, was_due || has_gained, now);
        if was_guess {
            let is_young = call.sent < self.reset_since + self.period() - OVERTAKING;
            self.expiry
                .hear_of_guess(is_refusal, self.reset_since == now || is_young && !self.price.is_exact());
        }

        let in_flight: f64 = traffic.flights.iter().map(|flight| self.weight(&flight.costs)).sum();
        // A price that is too low would be dangerous where the caller states none, so there any refill counts.
        let rate = if self.price.is_stated() { self.refill.rate() } else { self.refill.possible_rate() };
        let refilled = rate.map_or(0.0, |rate| rate * (call.sent - before.sent));
        let taken = self.price.fall_to(remaining, refilled, self.capacity);
        if before.order > 0 && (rate.is_some() || !was_due && !has_gained) {
            // Calls that overlap either response may be counted in it or not.
            let recent: f64 =
                self.recent.iter().filter(|recent| recent.0 > before.sent).map(|recent| recent.2).sum();
            let doubt = in_flight + recent - before.weight + figures.slack as f64 + rate.map_or(0.0, |_| 1.0);
            self.price.sample(taken, weight, own + doubt.max(0.0));
        }
        // Calls that overlap hide another client from each sample, but not from their sum.
        self.left_by_us = if self.reset_since == now { remaining - overtaken } else { self.left_by_us };
        let is_shared = remaining + (figures.slack as f64) < self.left_by_us - in_flight;
        if is_shared || is_refusal && self.refill.rate().is_some() {
            self.price.suspect();
        }
        // What others have used ends within a period too.
        let known = self.expiry.counting(now - traffic.quickest, traffic.quickest) + self.in_flight(traffic);
        if self.capacity - remaining > known {
            self.expiry.note(now, self.capacity - remaining - known);
        }
    }

    fn hear_reset(&mut self, figures: &Figures, call: &Flight, is_new_window: bool, now: f64) {
        let Some(wait) = figures.reset else {
            self.reset = now..now + UNKNOWN_RESET;
            return;
        };
        let (length, grain, latency) = (seconds(wait.nanos), seconds(wait.grain), now - call.sent);
        let used = self.capacity - figures.remaining as f64;
        self.is_reset_early |= wait.nanos == 0 && figures.remaining == 0 && (is_new_window || !wait.is_date);
        let late = if self.is_reset_early { grain } else { 0.0 };
        // How long the reset was from when the server took the call.
        let span = length - grain..length + late + if wait.is_date { latency } else { 0.0 };
        let reset = if wait.is_date { now } else { call.sent } + span.start..now + length + late;
        // The spans of two dates that are a second apart touch, give or take the noise of two clocks.
        let noise = if wait.is_date { CLOCK_NOISE * grain } else { 0.0 };
        self.longest_reset = self.longest_reset.max(length).max(grain);

        // With nothing left, other families may tell only when there will be a little.
        if figures.window.is_none() && figures.limit.is_some() && (figures.is_bucket || figures.remaining > 0)
        {
            let least_used = used - figures.slack as f64 - 1.0;
            self.refill.hear(least_used.max(0.0)..used + 1.0, span.clone(), figures.is_bucket);
            let is_put_off = figures.is_bucket && !is_new_window && reset.start + noise > self.reset.end;
            if is_put_off || reset.start > self.reset.end && now < self.reset.start {
                self.refill.see_reset_move();
            }
        }
        if figures.window.is_none() && used <= 2.0 * self.need(&call.costs) + figures.slack as f64 {
            // Periods are whole seconds. A date in whole seconds is rounded up from the window's end. The call
            // may have been slow to leave, and a guess that is too short costs one refusal and no more.
            let period = match wait.is_date && grain >= 1.0 {
                true => (length + late - 0.001).max((span.end - 0.001).min(1.0)),
                false => length + late + 0.99,
            };
            let is_at_start = (self.reset.end..self.reset.end + OVERTAKING).contains(&call.sent);
            if period <= LONGEST_GUESS || !wait.is_date {
                self.expiry.guess(period as u64 as f64, is_at_start);
            }
        }
        let is_same =
            !is_new_window && reset.start + noise <= self.reset.end && self.reset.start + noise <= reset.end;
        (self.reset, self.reset_since) = match is_same {
            true => (self.reset.start.max(reset.start)..self.reset.end.min(reset.end), self.reset_since),
            false => (reset, now),
        };
    }
}
