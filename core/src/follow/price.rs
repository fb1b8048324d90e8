//! How much of a quota goes for each unit of our own cost.
//!
//! It is above 1 if the server counts more than the caller states, or if others use the same quota. Where the
//! caller states nothing, it is what one call takes.

/// Each sample leaves this much of the weight of those before it.
const MEMORY: f64 = 15.0 / 16.0;

/// A price falls no faster than this with each sample, once it has had a few. Costs vary, and rounded figures hide several calls.
const FALL: f64 = 0.98;

/// A stated cost starts with the weight of this many samples, as calls that overtake each other are noise.
const STATED_SAMPLES: f64 = 4.0;

/// Above this, a stated cost still does not explain what the server counts.
const NOISE: f64 = 1.2;

/// A stated cost is believed again after this many samples in a row that it explains.
const SUSPICION: u32 = 100;

/// Clients that start together each see little of the others for about this many samples.
const PROOF: u32 = 20;

#[derive(Debug)]
pub struct Price {
    taken: f64,
    weight: f64,
    /// The least that responses have had left, since the newest.
    level: f64,
    is_sampling: bool,
    floor: f64,
    samples: u32,
    is_stated: bool,
    suspicion: u32,
    /// There has been no sample, so all that is used of the quota may be due to our one call.
    pub is_guess: bool,
}

impl Price {
    pub fn new(stated: Option<f64>, used: f64) -> Self {
        let weight = stated.map_or(1.0, |cost| STATED_SAMPLES * cost.max(1.0));
        let taken = if stated.is_some() { weight } else { used };
        Self {
            taken,
            weight,
            is_stated: stated.is_some(),
            level: 0.0,
            is_sampling: false,
            floor: 1.0,
            samples: 0,
            suspicion: 0,
            is_guess: stated.is_none(),
        }
    }

    /// The quota fell by `taken` up to a call of this `weight`. Our own calls explain at most `own` of that.
    pub fn sample(&mut self, taken: f64, weight: f64, own: f64) {
        if self.is_guess && (taken <= 0.0 || weight == 0.0) {
            return;
        }
        let (memory, before) = (if self.is_guess { 0.0 } else { MEMORY }, self.get());
        self.samples = self.samples.min(100) + 1;
        (self.taken, self.weight) = (memory * self.taken + taken, memory * self.weight + weight);
        self.floor = before * (f64::from(self.samples) / f64::from(self.samples + 1)).min(FALL);
        (self.is_guess, self.is_sampling) = (false, true);
        self.suspicion = self.suspicion.saturating_sub(1);
        if taken > own || self.get() > NOISE {
            self.suspect();
        }
    }

    /// How much has been taken since the last response, if so much has `refilled` meanwhile.
    pub fn fall_to(&mut self, remaining: f64, refilled: f64, capacity: f64) -> f64 {
        self.is_sampling = false;
        (core::mem::replace(&mut self.level, remaining) + refilled).min(capacity) - remaining
    }

    /// A call has been answered after a later one. It belongs to the last sample.
    pub fn add_late(&mut self, remaining: f64, weight: f64) {
        let level = self.level.min(remaining);
        if self.is_sampling {
            (self.taken, self.weight) = (self.taken + self.level - level, self.weight + weight);
        }
        self.level = level;
    }

    /// A call of this `weight` was refused with so much `left`.
    pub fn is_above(&mut self, left: f64, weight: f64) {
        if left >= weight && weight > 0.0 {
            self.floor = self.floor.max(left / weight);
            self.suspect();
        }
    }

    /// Something has used the quota that the stated costs do not explain.
    pub fn suspect(&mut self) {
        self.suspicion = SUSPICION;
    }

    pub fn get(&self) -> f64 {
        if self.is_exact() { 1.0 } else { (self.taken / self.weight).max(self.floor).max(1.0) }
    }

    pub fn is_stated(&self) -> bool {
        self.is_stated
    }

    /// Whether it is exact, and another client would have been noticed by now.
    pub fn is_proven(&self) -> bool {
        self.is_exact() && self.samples >= PROOF
    }

    /// Whether our own calls, at their stated cost, are all that the server counts.
    pub fn is_exact(&self) -> bool {
        self.is_stated && self.suspicion == 0
    }
}
