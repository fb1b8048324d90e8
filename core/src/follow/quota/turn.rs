//! When a quota has room for a call.
//!
//! The *credit* is what the newest response said is left, less the calls that it may not have counted.
//!
//! | Credit | A call goes |
//! |---|---|
//! | Ample | At once |
//! | Little | At about the limit's own rate. If the quota refills meanwhile, responses show it before it runs out. |
//! | None | When a bucket has refilled, our own calls have expired, or the reset has come |

use super::{OVERTAKING, Quota, RESERVE, Traffic};
use crate::follow::{Costs, LONG_AGO, NEVER};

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

/// [`RESERVE`] for a bucket. If it ran dry, another client would be refused before we could notice it.
const FOOTHOLD: (f64, f64) = (1.0, 0.05);

/// The same for a bucket that others draw on, or whose calls cost what nobody knows beforehand.
const CUSHION: (f64, f64) = (3.0, 0.25);

/// This much more than the calls in flight stays free, for other clients that have been told the same.
const FOR_OTHERS: f64 = 2.0;

impl Quota {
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
}
