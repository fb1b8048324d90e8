//! Snapshots: a limiter's state as bytes that mean the same on every target.
//!
//! Version 1, with integers little-endian:
//!
//! ```text
//! snapshot = "TKGT" version:u16 length:u64 time:u64 policy {key} crc32:u32
//! policy   = count:u8 {rule}
//! rule     = algorithm:u8 flags:u8 limit:u64 period:u64 burst:u64 slices:u16
//!            count:u8 {cap:u64} count:u8 {unit:u8}
//! key      = key:[u64; 2] closed_until:u64 {{until:u64 amount:u64} 0:u64}     one list a rule
//! ```
//!
//! Version 2 is written if version 1 cannot spell a rule. Its flags say which parts follow:
//!
//! ```text
//! rule     = ... {unit:u8} [starts:u8 offset:i16] [lockout:u64]
//! ```
//!
//! A calendar has its nominal period, an offset in minutes, and a `starts` of 0 for the default. A key that
//! is locked out has a second mark in that rule's list. The top bit of its amount is set, and the rest is
//! the time by which the lockout outlasts the window's own end.
//!
//! Version 2 is also written if a key is under another policy than the snapshot's, or remembers rules. The
//! top bit of such a key's second word is set. Each rule that it remembers is spelt as a policy of one:
//!
//! ```text
//! key      = key:[u64; 2] closed_until:u64 remembered:u32 part {part}
//! part     = policy {{until:u64 amount:u64} 0:u64}
//! ```
//!
//! Only what still counts at `time` is written, as marks and not as the words in memory, so those
//! are free to change. Nothing is loaded until the whole snapshot has been checked.

#[cfg(feature = "alloc")]
mod accounts;
mod error;
mod limiters;
mod read;
mod stored;
mod write;

#[cfg(any(feature = "std", feature = "bindings"))]
pub(crate) use accounts::put_accounts;
pub use error::{SnapshotError, SnapshotErrorKind};
#[cfg(feature = "std")]
pub(crate) use limiters::load_key;
pub(crate) use read::{Opened, Timeline};
#[cfg(any(feature = "std", feature = "bindings"))]
pub(crate) use stored::Stored;
#[cfg(feature = "std")]
pub(crate) use write::put_key;
#[cfg(feature = "alloc")]
pub(crate) use write::put_policy;
#[cfg(any(feature = "std", feature = "bindings"))]
pub(crate) use write::to_vec;

use self::write::Sink;
use crate::algorithm::{Mark, Meter};
use crate::policy::Policy;
use crate::rule::Rule;
use crate::unit::Unit;

/// Every snapshot starts so, which tells other bytes from a damaged snapshot.
const MAGIC: [u8; 4] = *b"TKGT";

/// The latest format. A reader refuses a higher number as newer, before it reads further.
const VERSION: u16 = 2;

/// The bit of a rule's flags for an aligned fixed window. Stored snapshots fix its value.
const ALIGNED: u8 = 1;

/// The bit of a rule's flags for a strict sliding window. Stored snapshots fix its value.
const STRICT: u8 = 2;

/// The bit of a rule's flags for a calendar, from version 2. Stored snapshots fix its value.
const CALENDAR: u8 = 4;

/// The bit of a rule's flags for a lockout, from version 2. Stored snapshots fix its value.
const LOCKOUT: u8 = 8;

/// The bit of a key's second word that says that its policy follows, from version 2.
const OWN_POLICY: u64 = 1 << 63;

/// The error for one key that does not fit.
const NO_ROOM: SnapshotError = SnapshotError::new(SnapshotErrorKind::NoRoom, 1);

/// A snapshot ends with this checksum of all before it.
const CRC: &crc::Algorithm<u32> = &crc::CRC_32_ISO_HDLC;
const CHECKSUM_LEN: usize = 4;

fn checksum(bytes: &[u8]) -> u32 {
    // The table is a kilobyte, which matters more than speed in firmware and in a download.
    #[cfg(target_pointer_width = "64")]
    type Method = crc::Table<1>;
    #[cfg(not(target_pointer_width = "64"))]
    type Method = crc::NoTable;
    static CRC32: crc::Crc<u32, Method> = crc::Crc::<u32, Method>::new(CRC);
    CRC32.checksum(bytes)
}

/// A policy or a lone algorithm, as a snapshot sees it. A gate's snapshot opens in a limiter with
/// that one rule, and links no other algorithm.
pub(crate) trait Rules {
    fn count(&self) -> usize;
    #[cfg(feature = "alloc")]
    fn rule(&self, index: usize) -> Option<Rule<'_>>;
    fn flags(&self, index: usize) -> u8;
    fn put_rules(&self, sink: Sink<'_>);
    fn idle_at(&self, state: &[u64]) -> u64;
    fn closed_until(&self, state: &[u64]) -> u64;
    fn close(&self, state: &mut [u64], until: u64);
    fn export(&self, index: usize, state: &[u64], emit: &mut dyn FnMut(Mark));
    fn import(&self, index: usize, state: &mut [u64], time: u64, mark: Mark);
}

impl Rules for Policy {
    fn count(&self) -> usize {
        self.placed().len()
    }

    #[cfg(feature = "alloc")]
    fn rule(&self, index: usize) -> Option<Rule<'_>> {
        self.rules().nth(index)
    }

    fn flags(&self, index: usize) -> u8 {
        self.rules().nth(index).map_or(0, |rule| write::flags(&rule.options()))
    }

    fn put_rules(&self, sink: Sink<'_>) {
        self.rules().for_each(|rule| write::put_rule(sink, &rule, &rule.options(), rule.unit.as_bytes()));
    }

    fn idle_at(&self, state: &[u64]) -> u64 {
        Policy::idle_at(self, state)
    }

    fn closed_until(&self, state: &[u64]) -> u64 {
        crate::policy::closed_until(state)
    }

    fn close(&self, state: &mut [u64], until: u64) {
        Self::block(state, until);
    }

    fn export(&self, index: usize, state: &[u64], emit: &mut dyn FnMut(Mark)) {
        if let Some(rule) = self.placed().nth(index) {
            rule.export(state, emit);
        }
    }

    fn import(&self, index: usize, state: &mut [u64], time: u64, mark: Mark) {
        if let Some(rule) = self.placed().nth(index).filter(|rule| rule.rate().limit > 0) {
            rule.import(state, time, mark);
        }
    }
}

struct Alone<'a, A>(&'a A);

impl<A: Meter> Rules for Alone<'_, A> {
    fn count(&self) -> usize {
        1
    }

    #[cfg(feature = "alloc")]
    fn rule(&self, index: usize) -> Option<Rule<'_>> {
        (index == 0).then(|| Rule::new(self.0.shape()))
    }

    fn flags(&self, _: usize) -> u8 {
        write::flags(&self.0.shape().options())
    }

    fn put_rules(&self, sink: Sink<'_>) {
        // The unit is a constant, so that the rule need not be built in memory.
        let (shape, unit) = (self.0.shape(), const { Unit::REQUESTS.as_bytes() });
        write::put_rule(sink, &Rule::new(shape), &shape.options(), unit);
    }

    fn idle_at(&self, state: &[u64]) -> u64 {
        self.0.idle_at(state)
    }

    fn closed_until(&self, _: &[u64]) -> u64 {
        0
    }

    /// A gate refuses the snapshot of a closed key before it gets here.
    fn close(&self, _: &mut [u64], _: u64) {}

    fn export(&self, _: usize, state: &[u64], emit: &mut dyn FnMut(Mark)) {
        self.0.export(state, emit);
    }

    fn import(&self, _: usize, state: &mut [u64], time: u64, mark: Mark) {
        if self.0.rate().limit > 0 {
            self.0.import(state, time, mark);
        }
    }
}
