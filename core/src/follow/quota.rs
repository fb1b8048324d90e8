//! One of a server's limits, and when it has room for a call.
//!
//! The *credit* is what the newest response said is left, less the calls that it may not have counted.
//!
//! | Credit | A call goes |
//! |---|---|
//! | Ample | At once |
//! | Little | At about the limit's own rate. If the quota refills meanwhile, responses show it before it runs out. |
//! | None | When a bucket has refilled, our own calls have expired, or the reset has come |

use alloc::vec::Vec;
use core::ops::Range;

use super::expiry::Expiry;
use super::price::Price;
use super::refill::Refill;
use super::{Costs, Flight, LONG_AGO, NEVER, seconds};
use crate::http::reading::Figures;

/// A call may reach the server after one that left this much later, as it does on a new connection.
const OVERTAKING: f64 = 0.25;

/// With little credit, calls go this much faster than the limit's rate, so that it does get used up.
const CREDIT_PACE: f64 = 1.25;

/// The last call of the credit goes slower, so that a steady refill stays ahead of it. Once one has been
/// seen it goes slower still, as a sliding counter refills only as fast as its last window was used.
const LAST_PACE: (f64, f64) = (0.8, 0.65);

/// With none they go a little slower than that rate, which a sliding counter never quite reaches.
const GUESS_PACE: f64 = 0.9;

/// A call that there is credit for waits no longer. Resets in whole seconds tell of any slower refill.
const LONGEST_GAP: f64 = 1.0;

/// A gap below this is not worth cutting.
const SHORT_GAP: f64 = 0.1;

/// The calls' worth that is kept in hand to learn from, and its greatest share of the limit.
const RESERVE: (f64, f64) = (2.0, 0.1);

/// The same for a bucket. If it ran dry, another client would be refused before we could notice it.
const FOOTHOLD: (f64, f64) = (1.0, 0.05);

/// The same for a bucket that others draw on, or whose calls cost what nobody knows beforehand.
const CUSHION: (f64, f64) = (3.0, 0.25);

/// A period is guessed from a rounded date only up to this length. A longer one loses little to rounding.
const LONGEST_GUESS: f64 = 20.0;

/// This much more than the calls in flight stays free, for other clients that have been told the same.
const FOR_OTHERS: f64 = 2.0;

/// As a share of what a date is rounded to.
const CLOCK_NOISE: f64 = 0.02;

/// How long to wait if a quota has no reset.
const UNKNOWN_RESET: f64 = 1.0;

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
    /// When recent responses came, and what they had left.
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

    /// The time from which a call may go.
    pub fn turn(&self, costs: &Costs, traffic: Traffic<'_>) -> f64 {
        let need = self.need(costs);
        if need == 0.0 {
            return LONG_AGO;
        }
        if self.price.is_guess
            && traffic.flights.is_empty()
            && self.newest.remaining >= RESERVE.1 * self.capacity
        {
            // Only a second call can tell what the first cost.
            return LONG_AGO;
        }
        if let Some(rate) = self.refill.rate() {
            return self.turn_in_bucket(need, rate, traffic);
        }
        let uncounted: f64 = self.uncounted(traffic).map(|(_, cost)| cost).sum();
        let credit = self.newest.remaining - uncounted;
        let gap = need * self.period() / self.capacity.max(need);
        if credit >= need + FOR_OTHERS * uncounted + self.kept(need, RESERVE) {
            return LONG_AGO;
        }
        let is_window_open = self.refill.is_window() && !self.has_dripped || self.newest.remaining == 0.0;
        let nothing_before = if is_window_open { self.reset.start } else { LONG_AGO };
        if credit >= need && credit < need + uncounted && !self.price.is_proven() {
            // Responses should tell first. A refusal would hold the key past the reset, for whole seconds.
            return traffic.last_sent + LONGEST_GAP;
        }
        if credit >= need {
            let pace = match (credit >= 2.0 * need, self.has_dripped) {
                (true, _) => CREDIT_PACE,
                (false, true) if self.newest.remaining >= 2.0 * need => CREDIT_PACE,
                (false, true) => LAST_PACE.1,
                (false, false) => LAST_PACE.0,
            };
            let gap = (gap / pace).min(LONGEST_GAP);
            // A far reset will show nothing sooner for being approached slowly.
            let is_far = nothing_before > traffic.now + LONGEST_GAP && gap > SHORT_GAP && !self.has_dripped;
            return traffic.last_sent + if is_far { gap.min(traffic.quickest) } else { gap };
        }
        let paced = traffic.last_sent + gap / GUESS_PACE;
        let in_flight = self.in_flight(traffic);
        let expired = self.expiry.down_to(self.capacity - in_flight - need, traffic.quickest);
        let is_probing = in_flight > 0.0
            && (self.is_over(traffic.last_sent)
                || self.expiry.has_ended_any(traffic.last_sent, traffic.quickest));
        let after_reset = match expired {
            Some(_) if is_probing => NEVER,
            _ if self.is_over(traffic.last_sent) => paced,
            _ => self.reset.end,
        };
        let guessed = traffic.last_sent + self.expiry.caution() * gap / GUESS_PACE;
        expired.map_or(NEVER, |time| time.max(nothing_before).max(guessed)).min(after_reset)
    }

    fn turn_in_bucket(&self, need: f64, rate: f64, traffic: Traffic<'_>) -> f64 {
        let (mut level, mut time) = (self.newest.remaining, self.newest.answered - traffic.quickest);
        let mut uncounted = 0.0;
        for (sent, cost) in self.uncounted(traffic) {
            level = (level + rate * (sent - time).max(0.0)).min(self.capacity) - cost;
            (time, uncounted) = (time.max(sent), uncounted + cost);
        }
        let cushion =
            if self.price.is_exact() { self.kept(need, FOOTHOLD) } else { self.kept(need, CUSHION) };
        let refilled = |wanted: f64| time + (wanted.min(self.capacity) - level) / rate;
        let ample = refilled(need + FOR_OTHERS * uncounted + cushion.max(self.kept(need, RESERVE)));
        let paced = traffic.last_sent + (need / rate / CREDIT_PACE).min(traffic.quickest);
        ample.min(refilled(need + cushion).max(paced))
    }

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

    fn kept(&self, need: f64, (calls, share): (f64, f64)) -> f64 {
        (calls * need).min(share * self.capacity)
    }

    /// When each call left that the newest response may not have counted, and what it takes.
    fn uncounted<'a>(&'a self, traffic: Traffic<'a>) -> impl Iterator<Item = (f64, f64)> + 'a {
        let flights = traffic.flights.iter().filter(|flight| flight.sent > self.newest.sent - OVERTAKING);
        let weights = flights.map(|flight| (flight.sent, self.weight(&flight.costs)));
        let price = self.price.get();
        [(LONG_AGO, self.newest.overtaken)]
            .into_iter()
            .chain(weights)
            .map(move |(sent, weight)| (sent, weight * price))
    }

    /// What the calls of the last period that have no response take.
    fn in_flight(&self, traffic: Traffic<'_>) -> f64 {
        let since = traffic.now - self.period() - OVERTAKING;
        let recent = traffic.flights.iter().filter(|flight| flight.sent > since);
        recent.map(|flight| self.need(&flight.costs)).sum()
    }
}
