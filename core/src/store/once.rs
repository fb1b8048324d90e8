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
#[derive(Default)]
pub struct Lanes(pub Vec<Receipt>);

impl Lanes {
    pub fn arrive(&mut self, receipt: Receipt, stamp: u64) -> Arrival {
        self.forget(stamp);
        let known = self.0.iter_mut().find(|known| known.lane == receipt.lane);
        match known {
            Some(known) if known.count >= receipt.count => return Arrival::Repeat,
            _ if stamp.abs_diff(receipt.time) > MEMORY / 2 => return Arrival::Stale,
            Some(known) => *known = Receipt { time: stamp, ..receipt },
            None => self.0.push(Receipt { time: stamp, ..receipt }),
        }
        Arrival::First
    }

    pub fn forget(&mut self, stamp: u64) {
        self.0.retain(|known| stamp.saturating_sub(known.time) <= MEMORY);
    }
}
