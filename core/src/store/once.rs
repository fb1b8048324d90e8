//! Refunds and resets take effect at most once, however often a Redis client sends them again.
//!
//! A line that has one starts with a [`Receipt`]. A session has one line in flight on each of its
//! *lanes*, and its counts rise, so a key need only remember the last count of each lane. What it
//! remembers then grows with the number of callers, and not with the rate of their calls.
//!
//! A lane is forgotten after [`MEMORY`], so a line must also be fresh: stamped within half of that
//! from the latest stamp that its sender had seen. Clients' clocks play no part.

use alloc::string::String;
use alloc::vec::Vec;

use super::text::{Cursor, put_number};

/// How long a key remembers a lane, in microseconds.
pub const MEMORY: u64 = 30_000_000;

#[derive(Clone, Copy)]
pub struct Receipt {
    pub lane: u64,
    pub count: u64,
    /// On a line, the latest stamp that its sender had seen. In a state, the stamp of that line.
    pub time: u64,
}

impl Receipt {
    /// Reads what follows the `#`.
    pub fn read(text: &mut Cursor<'_>) -> Option<Self> {
        let receipt = Self { lane: text.number()?, count: text.number()?, time: text.number()? };
        text.skip(b';');
        Some(receipt)
    }

    pub fn write(&self, out: &mut String) {
        put_number(out, "#", self.lane);
        put_number(out, ",", self.count);
        put_number(out, ",", self.time);
    }

    fn counts_at(&self, stamp: u64) -> bool {
        stamp.saturating_sub(self.time) <= MEMORY
    }
}

/// What becomes of a line.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Arrival {
    /// Its calls take effect.
    First,
    /// It has come before. Its refunds and resets are left out; its checks need answers.
    Repeat,
    /// It may have come before and been forgotten, so none of it takes effect.
    Stale,
}

/// The lanes that a key remembers.
#[derive(Clone, Default)]
pub struct Lanes(pub Vec<Receipt>);

impl Lanes {
    pub fn arrive(&mut self, receipt: Receipt, stamp: u64) -> Arrival {
        self.0.retain(|known| known.counts_at(stamp));
        let known = self.0.iter_mut().find(|known| known.lane == receipt.lane);
        match known {
            Some(known) if known.count >= receipt.count => return Arrival::Repeat,
            _ if stamp.abs_diff(receipt.time) > MEMORY / 2 => return Arrival::Stale,
            Some(known) => *known = Receipt { time: stamp, ..receipt },
            None => self.0.push(Receipt { time: stamp, ..receipt }),
        }
        Arrival::First
    }

    pub fn remembered(&self, stamp: u64) -> impl Iterator<Item = &Receipt> {
        self.0.iter().filter(move |known| known.counts_at(stamp))
    }
}

/// Whether a stale line, first sent `waited_ms` ago, must not be sent again. Until then, had an earlier
/// copy taken effect, the key would still remember its lane.
pub fn is_too_late(waited_ms: u64) -> bool {
    waited_ms >= MEMORY / 1_000
}

/// The source of one session's receipts.
#[derive(Debug)]
pub struct Sender {
    /// Starts at random, and rises: the source of lanes and counts.
    serial: u64,
    /// The latest stamp in a reply.
    seen: u64,
    /// Lanes with nothing in flight. One whose reply never came is not used again.
    free_lanes: Vec<u64>,
}

impl Sender {
    /// `seed` must be random. 48 of its bits are used.
    pub fn new(seed: u64) -> Self {
        Self { serial: seed & ((1 << 48) - 1), seen: 0, free_lanes: Vec::new() }
    }

    /// Call it for each line, before `receipt`.
    pub fn next_serial(&mut self) -> u64 {
        self.serial += 1;
        self.serial
    }

    /// The receipt of a new line, or of one that was `stale`.
    pub fn receipt(&mut self, stale: Option<Receipt>) -> Receipt {
        match stale {
            Some(stale) => Receipt { time: self.seen, ..stale },
            None => Receipt {
                lane: self.free_lanes.pop().unwrap_or(self.serial),
                count: self.serial,
                time: self.seen,
            },
        }
    }

    pub fn hear(&mut self, stamp: u64) {
        self.seen = stamp;
    }

    /// For a line that has taken effect.
    pub fn free(&mut self, receipt: Option<Receipt>) {
        self.free_lanes.extend(receipt.map(|receipt| receipt.lane));
    }
}
