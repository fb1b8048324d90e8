//! Finds the *knee*: the most work that a service can have in flight before more only adds delay.
//!
//! If latency is twice its *base*, which is what it is with no load, half of the work in flight is only
//! waiting. So each window of replies shows where the knee is, and the limit is held a little above it.
//!
//! The catch is that a queue and a service that has become slower look alike. To tell them apart, a *probe*
//! lowers the limit by steps until throughput falls: then nothing is queued, and the latency is the base.
//! Only a pool that is already turning callers away is probed, and ever more rarely while probes agree.

mod bursts;
mod gauge;
mod ratio;
#[cfg(test)]
mod service;
#[cfg(test)]
mod tests;

use self::bursts::Bursts;
use self::gauge::{Gauge, Reading};
use self::ratio::{ONE, Ratio, are_within, blend, scale, slots, square_root};
use super::Outcome;

/// The first limit. Much more would swamp a small service before its base is known.
const START: u32 = 32;

/// Latencies within this ratio are the same, as a window measures no better.
const SAME: Ratio = (9, 8);

/// Until a probe has found the base, it may be this much too low, as the first replies are the fastest.
const UNPROBED: Ratio = (5, 4);

/// Latencies beyond this ratio show that the service has changed.
const CHANGED: Ratio = (3, 2);

/// The limit is this far above the knee. A service that queues would bear more, but not one that thrashes.
const MARGIN: Ratio = (4, 3);

/// A small service needs this many times the knee's square root, or its workers idle between arrivals.
const ROOT_MARGIN: Ratio = (5, 4);

/// Outside overload the knee may be above anything seen, so it counts for this much more, and there are
/// `SPARE_SLOTS` besides. With no bound, a service that then falters would be swamped at once.
const CALM_MARGIN: Ratio = (6, 5);
const SPARE_SLOTS: u64 = 9;

/// A full pool has stalled once no slot has come free for this many mean latencies. It then keeps at most
/// twice the knee, or `STALLED_SLOTS`, since each call that enters a thrashing service prolongs the stall.
const STALL: Ratio = (3, 2);
const STALLED_SLOTS: u32 = 11;

/// Slots that stay empty in a full pool are added to the limit, up to the most that it keeps in reserve.
const MAX_EMPTY_SLOTS: u64 = 12;

/// A full pool with no delay grows by this much. Faster growth overshoots a service that thrashes.
const GROWTH: Ratio = (15, 8);

/// In a full pool, each window moves the knee this share of the way up. More would chase noise.
const KNEE_RISE: Ratio = (1, 2);

/// It falls more slowly, since a limit that is too low costs goodput, and one too high only some delay.
const KNEE_FALL: Ratio = (1, 18);

/// Outside overload, each window moves the base this share of the way down.
const BASE_FALL: Ratio = (1, 6);

/// It rises only while nobody is refused, and so slowly that a building queue soon leaves it behind.
const BASE_RISE: Ratio = (1, 64);

/// Delay is a burst until it has lasted for this many times the base. Bursts get room, not a probe.
/// Under 20, a burst that a queue draws out is taken for overload.
const PATIENCE: u64 = 22;

/// A probe aims at this share of the knee: far enough under to show, and no further.
const PROBE_AIM: Ratio = (4, 5);

/// Each step keeps between these shares of the work in flight. A deeper one would starve high priorities,
/// and a shallower one would be lost in noise.
const DEEPEST_STEP: Ratio = (8, 15);
const SHALLOWEST_STEP: Ratio = (7, 10);

/// A probe stops at this limit. Below it there is little delay to save, and a few slow calls block all work.
const PROBE_FLOOR: u32 = 7;

/// Throughput has fallen once it is under this share of what it was.
const FALLEN: Ratio = (13, 14);

/// No step can raise throughput this much, even in a service that thrashes. It has recovered by itself.
const RECOVERED: Ratio = (2, 1);

/// A base that is too high hides a queue, so to raise it takes more: latency must be this share of the way
/// from what a queue would give to no change at all.
const DOUBT: Ratio = (1, 2);

/// Overload rests from probes for this many times as long as the last one took. It doubles while they
/// agree, so that in the end they cost about 1% of goodput at most.
const MIN_REST: u8 = 12;
const MAX_REST: u8 = 48;

/// Beyond this many times the base, latency shortens the rest in proportion, as the base may be out of date.
const RESTLESS: Ratio = (4, 1);

/// After failures the limit grows by a 16th, an 8th, a quarter and a half, as they gave no warning.
const CAUTIOUS_WINDOWS: u8 = 4;

#[derive(Clone, Copy, Debug)]
enum Mode {
    /// `strain` is how long the pool has been full and slow, and `rest` how long until it may be probed.
    Follow { strain: u64, rest: u64 },
    /// `latency` is that of the last step, whose work in flight is in `knee`.
    Probe { latency: u64, span: u64 },
}

#[derive(Clone, Debug)]
pub(super) struct Estimator {
    min: u32,
    max: u32,
    limit: u32,
    in_flight: u32,
    last_start: u64,
    gauge: Gauge,
    mode: Mode,
    base: u64,
    knee: u32,
    bursts: Bursts,
    rest_factor: u8,
    /// Above 0, the limit grows by at most itself shifted right by this.
    caution: u8,
    was_quick: bool,
    /// Whether the pool has had room to spare since the last overload.
    was_calm: bool,
    /// Whether this step of a probe may still be undone. Once is enough, or a hung service would be swamped.
    may_unblock: bool,
}

impl Estimator {
    pub const fn new(min: u32, max: u32) -> Self {
        let start = if START < min { min } else { START };
        Self {
            min,
            max,
            limit: if start > max { max } else { start },
            in_flight: 0,
            last_start: 0,
            gauge: Gauge::COLD,
            mode: Mode::Follow { strain: 0, rest: 0 },
            base: 0,
            knee: 0,
            bursts: Bursts::NONE,
            rest_factor: 0,
            caution: 0,
            was_quick: false,
            was_calm: false,
            may_unblock: false,
        }
    }

    #[inline]
    pub fn limit(&self) -> u32 {
        self.limit
    }

    /// A slot is taken. `in_flight` is the count before it.
    #[inline]
    pub fn started(&mut self, now: u64, in_flight: u32) {
        (self.last_start, self.in_flight) = (now, in_flight + 1);
    }

    /// A caller has found no room.
    pub fn found_full(&mut self, now: u64) {
        self.gauge.note_full();
        let blocked = now.saturating_sub(self.last_start).saturating_mul(ONE);
        if matches!(self.mode, Mode::Follow { .. }) {
            if self.base > 0 && blocked > scale(self.gauge.mean.max(self.base), STALL) {
                let kept = (2 * u64::from(self.knee)).max(slots(STALLED_SLOTS));
                self.set_limit(slots(self.limit).min(kept));
            }
        } else if self.may_unblock && blocked > self.overdue() {
            // Calls that hang can hold every slot that a probe has left. It needs new ones to learn anything.
            self.may_unblock = false;
            self.set_limit(slots(self.limit).max(slots(self.in_flight + 1) + slots(self.in_flight) / 32));
        }
    }

    /// A slot that was taken at `since` is freed. `in_flight` is the count before.
    pub fn finished(&mut self, now: u64, since: u64, in_flight: u32, outcome: Outcome) {
        self.in_flight = in_flight.saturating_sub(1);
        let is_overloaded = outcome == Outcome::Overloaded;
        if outcome == Outcome::Ignored || !self.gauge.note_reply(now, since, in_flight, is_overloaded) {
            return;
        }
        // Callers that wait in a queue find the pool full only once, however long they wait.
        if in_flight >= self.limit {
            self.gauge.note_full();
        }
        if let Some(reading) = self.gauge.reading(now).filter(|reading| self.is_enough(reading)) {
            // Failures may be instant, so the first base waits for a window without them.
            if self.base == 0 && !reading.is_failing {
                (self.base, self.gauge.is_cold) = (reading.latency, false);
            }
            self.gauge.next_window(now);
            self.decide(&reading);
        }
    }

    fn is_enough(&self, reading: &Reading) -> bool {
        let is_clear = match self.mode {
            Mode::Probe { latency, .. } => self.gauge.is_clear(self.at_same_throughput(latency, reading)),
            // Growth cannot wait. But after a probe, to end only quick windows early would favour the lucky.
            Mode::Follow { rest: 0, .. } if reading.is_pressed && self.is_quick(reading) => true,
            Mode::Follow { .. } => self.gauge.is_clear(reading.latency),
        };
        is_clear || reading.is_failing
    }

    fn decide(&mut self, reading: &Reading) {
        self.may_unblock = false;
        let mut limit = match self.mode {
            _ if reading.is_failing => {
                self.caution = CAUTIOUS_WINDOWS + 1;
                self.step_down(reading, 0)
            }
            Mode::Probe { latency, span } => self.probe(reading, latency, span.saturating_add(reading.span)),
            Mode::Follow { strain, rest } => self.follow(reading, strain, rest),
        };
        self.caution = self.caution.saturating_sub(1);
        if self.caution > 0 {
            limit = limit.min(slots(self.limit + 1) + (slots(self.limit) >> self.caution));
        }
        self.set_limit(limit);
    }

    fn follow(&mut self, reading: &Reading, strain: u64, mut rest: u64) -> u64 {
        let &Reading { latency, busy, is_pressed, span, .. } = reading;
        let weighted_span = |usual| scale(span, (latency, usual)).max(span);
        rest = rest.saturating_sub(if is_pressed { weighted_span(scale(self.base, RESTLESS)) } else { span });
        if scale(latency, CHANGED) < self.base {
            (self.base, rest) = (latency, 0);
        } else if latency < self.base && !is_pressed {
            self.base = blend(self.base, latency, BASE_FALL);
        } else if reading.times_full == 0 && are_within(latency, self.base, CHANGED) {
            self.base = blend(self.base, latency, BASE_RISE);
        }

        // With room to spare, a delay that may be noise is not held against the service.
        let undelayed = if is_pressed { self.base } else { scale(self.base, SAME) };
        let (knee, seen) = (u64::from(self.knee), busy.min(scale(busy, (undelayed, latency))));
        self.knee = match (seen > knee, is_pressed) {
            (true, false) => seen,
            (true, true) => blend(knee, seen, KNEE_RISE),
            (false, _) => blend(knee, seen, KNEE_FALL),
        } as u32;

        let is_quick = self.is_quick(reading);
        self.was_calm = !is_pressed || self.was_calm && rest == 0;
        // With no calm before it, this is no burst, so the longer the delay, the sooner the probe.
        let lasted = if self.was_calm { span } else { weighted_span(self.base) };
        let strain = if is_pressed && !is_quick { strain.saturating_add(lasted) } else { 0 };
        let is_overloaded = strain > scale(self.base, (PATIENCE, 1));
        if is_overloaded && rest == 0 {
            return self.step_down(reading, 0);
        }
        self.mode = Mode::Follow { strain, rest };
        self.bursts =
            if is_overloaded { Bursts::NONE } else { self.bursts.after(reading, is_quick, self.limit) };
        // Against what a probe has just found, one quick window may be luck. And one that has just become the
        // base is quick by definition.
        let was_quick = core::mem::replace(&mut self.was_quick, is_quick);
        let should_grow = is_pressed && is_quick && (was_quick || rest == 0 && latency != self.base);
        let grown = if should_grow { scale(slots(self.limit), GROWTH) } else { 0 };
        (self.above_knee(reading) + self.bursts.room()).max(grown)
    }

    fn probe(&mut self, reading: &Reading, last_latency: u64, span: u64) -> u64 {
        let &Reading { latency, busy, .. } = reading;
        let if_queued = self.at_same_throughput(last_latency, reading);
        let has_fallen = scale(latency, FALLEN) > if_queued
            && (latency <= scale(self.base, CHANGED) || latency > blend(if_queued, last_latency, DOUBT));
        let has_recovered = scale(latency, RECOVERED) < if_queued;
        // The base of a pool that began in overload includes some delay.
        let is_at_base = are_within(latency, self.base, SAME) && (self.was_calm || self.rest_factor > 0);
        let can_step = self.limit > self.min.max(PROBE_FLOOR);
        if reading.is_pressed && can_step && !(has_fallen || has_recovered || is_at_base) {
            return self.step_down(reading, span);
        }
        (self.base, self.rest_factor) = match are_within(latency, self.base, CHANGED) {
            true => (blend(self.base, latency, (1, 2)), MIN_REST.max(2 * self.rest_factor).min(MAX_REST)),
            false => (latency, MIN_REST),
        };
        // The knee lies between this step and the last.
        let last_busy = u64::from(self.knee);
        self.knee = scale(last_busy, (self.base, last_latency)).min(last_busy).max(busy) as u32;
        (self.was_quick, self.was_calm) = (false, !reading.is_pressed);
        self.mode = Mode::Follow { strain: 0, rest: scale(span, (self.rest_factor.into(), 1)) };
        self.above_knee(reading)
    }

    fn step_down(&mut self, reading: &Reading, span: u64) -> u64 {
        let &Reading { latency, busy, .. } = reading;
        self.mode = Mode::Probe { latency, span };
        (self.base, self.knee) = (self.base.min(latency), busy as u32);
        (self.bursts, self.may_unblock) = (Bursts::NONE, true);
        let aim = scale(scale(busy, (self.base, latency)), PROBE_AIM);
        let step = aim.max(scale(busy, DEEPEST_STEP)).min(scale(busy, SHALLOWEST_STEP));
        let floor = if reading.is_failing { 0 } else { slots(PROBE_FLOOR) };
        (step + self.empty_slots(reading)).max(floor).min(slots(self.limit - 1))
    }

    fn above_knee(&self, reading: &Reading) -> u64 {
        let (knee, spare) = match self.was_calm || self.rest_factor == 0 {
            true => (scale(self.knee.into(), CALM_MARGIN), SPARE_SLOTS * ONE),
            false => (self.knee.into(), 0),
        };
        let by_chance = scale(square_root(knee * ONE), ROOT_MARGIN);
        scale(knee, MARGIN).max(knee + by_chance) + spare + self.empty_slots(reading)
    }

    fn empty_slots(&self, reading: &Reading) -> u64 {
        let empty = slots(self.limit).saturating_sub(reading.busy).min(MAX_EMPTY_SLOTS * ONE);
        if reading.is_pressed && !reading.is_failing { empty } else { 0 }
    }

    /// What the latency would be now if throughput were that of a probe's last step, by Little's law.
    fn at_same_throughput(&self, last_latency: u64, reading: &Reading) -> u64 {
        scale(last_latency, (reading.busy, self.knee.into()))
    }

    /// How long a probe waits for a slot to come free.
    fn overdue(&self) -> u64 {
        scale(self.gauge.typical, (3, 1)) + scale(self.base, (PATIENCE, 1))
    }

    fn is_quick(&self, reading: &Reading) -> bool {
        reading.latency < scale(self.base, if self.rest_factor == 0 { UNPROBED } else { SAME })
    }

    fn set_limit(&mut self, limit: u64) {
        self.limit = ((limit + ONE / 2) / ONE).max(self.min.into()).min(self.max.into()) as u32;
    }
}
