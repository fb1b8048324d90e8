//! Bytes into state.

use core::time::Duration;

use super::SnapshotErrorKind::{Damaged, Newer, NotASnapshot, OtherPolicy, Truncated};
use super::{
    ALIGNED, CALENDAR, CHECKSUM_LEN, CRC, LOCKOUT, MAGIC, OWN_POLICY, Rules, STRICT, SnapshotError, VERSION,
    checksum, write,
};
use crate::algorithm::{MAX_CAPS, Mark};
use crate::bounds::{MAX_COUNT, MAX_SPAN};
use crate::key::Key;
use crate::policy::Policy;
use crate::rate::Rate;
use crate::rule::{Algorithm, Options, Rule};
use crate::time::{Timestamp, saturating_nanos};
use crate::unit::Unit;

/// Every malformed part gives this one error, since a caller can do nothing different about any.
pub(super) const DAMAGED: SnapshotError = SnapshotError::new(Damaged, 0);

/// The checksum of any bytes that end with the checksum of those before it.
const SUM_OF_WHOLE: u32 = CRC.residue ^ CRC.xorout;

#[derive(Clone, Copy)]
pub(super) struct Reader<'a>(&'a [u8]);

impl Reader<'_> {
    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    pub fn array<const N: usize>(&mut self) -> Option<[u8; N]> {
        let (first, rest) = self.0.split_first_chunk()?;
        self.0 = rest;
        Some(*first)
    }

    #[cfg_attr(target_os = "none", inline(never))]
    pub fn word(&mut self) -> Option<u64> {
        self.array().map(u64::from_le_bytes)
    }

    fn count(&mut self) -> Option<usize> {
        self.0.split_off_first().map(|&count| usize::from(count))
    }

    pub fn policy(&mut self) -> Option<Policy> {
        let mut left = self.count()?;
        let next = |policy: &mut Policy| {
            left = left.checked_sub(1).ok_or(())?;
            self.rule_into(policy).map(|()| left > 0).ok_or(())
        };
        Policy::collect(next).ok()
    }

    fn rule_into(&mut self, policy: &mut Policy) -> Option<()> {
        let [algorithm, flags] = self.array()?;
        let algorithm = *Algorithm::ALL.get(usize::from(algorithm))?;
        let rate = Rate::per_nanos(self.word()?, self.word()?);
        let burst = Some(self.word()?).filter(|&burst| burst > 0);
        let slices = Some(u64::from(u16::from_le_bytes(self.array()?)));
        let mut caps = [0; MAX_CAPS];
        let caps = caps.get_mut(..self.count()?)?;
        for cap in caps.iter_mut() {
            *cap = self.word()?;
        }
        let unit_len = self.count()?;
        let unit = Unit::new(self.0.split_off(..unit_len)?).ok()?;
        let (aligned, strict, calendar) = (flags & ALIGNED != 0, flags & STRICT != 0, flags & CALENDAR != 0);
        let mut options = Options { burst, aligned, calendar, slices, strict, caps, ..Options::default() };
        if calendar {
            let [starts, offset @ ..] = self.array::<3>()?;
            options.starts = Some(starts.into()).filter(|&day| day > 0);
            options.offset = Some(i16::from_le_bytes(offset));
        }
        if flags & LOCKOUT != 0 {
            options.lockout = Some(self.word()?);
        }
        policy.push(&Rule::from_options(algorithm, rate, options, unit).ok()?).ok()
    }
}

/// Checks the frame, and returns the snapshot's time and what follows it, less the checksum.
pub(super) fn unwrap_frame(bytes: &[u8]) -> Result<(u64, Reader<'_>), SnapshotError> {
    if !bytes.iter().zip(MAGIC).all(|(&byte, magic)| byte == magic) {
        return Err(SnapshotError::new(NotASnapshot, 0));
    }
    let cut = || SnapshotError::new(Truncated, bytes.len() as u64);
    let mut reader = Reader(bytes);
    let [_, _, _, _, version @ ..] = reader.array::<6>().ok_or_else(cut)?;
    let version = u16::from_le_bytes(version);
    if version > VERSION {
        return Err(SnapshotError::new(Newer, u64::from(version)));
    }
    let len = reader.word().filter(|&len| len <= bytes.len() as u64).ok_or_else(cut)?;
    if version == 0 || len != bytes.len() as u64 || checksum(bytes) != SUM_OF_WHOLE {
        return Err(DAMAGED);
    }
    reader.0 = reader.0.get(..reader.0.len().wrapping_sub(CHECKSUM_LEN)).ok_or(DAMAGED)?;
    let time = reader.word().filter(|&time| time <= Timestamp::MAX.0).ok_or(DAMAGED)?;
    Ok((time, reader))
}

impl Policy {
    /// The policy under which a snapshot was made.
    pub fn from_snapshot(snapshot: &[u8]) -> Result<Self, SnapshotError> {
        unwrap_frame(snapshot)?.1.policy().ok_or(DAMAGED)
    }
}

#[cfg(feature = "alloc")]
fn other_policy(mut stored: Reader<'_>, rules: &dyn Rules) -> SnapshotError {
    let stated: alloc::vec::Vec<_> = (0..rules.count()).filter_map(|index| rules.rule(index)).collect();
    match (stored.policy(), Policy::new(&stated)) {
        (Some(stored), Ok(stated)) if stored != stated => SnapshotError::other_policy(stored, stated),
        _ => DAMAGED,
    }
}

#[cfg(not(feature = "alloc"))]
fn other_policy(_: Reader<'_>, _: &dyn Rules) -> SnapshotError {
    SnapshotError::new(OtherPolicy, 0)
}

/// Where a snapshot's times go.
#[derive(Clone, Copy)]
pub(crate) enum Timeline {
    /// They stay as they are, in a limiter that has reached this time.
    Same(u64),
    /// They move, so that `elapsed` after the snapshot is `now`.
    New { elapsed: Duration, now: Timestamp },
}

impl Timeline {
    /// The limiter's time from here on, and the same moment on the timeline of a snapshot `taken_at`.
    #[inline]
    pub(super) fn times(self, taken_at: u64) -> (u64, u64) {
        match self {
            Self::Same(reached) => (reached.max(taken_at), reached.max(taken_at)),
            Self::New { elapsed, now } => (now.0, taken_at.saturating_add(saturating_nanos(elapsed))),
        }
    }
}

/// A snapshot that has been checked from end to end.
pub(crate) struct Opened<'a> {
    rules: &'a dyn Rules,
    keys: Reader<'a>,
    /// The limiter's time from here on, and the same moment on the snapshot's timeline.
    pub time: u64,
    old_time: u64,
}

/// One key of an [`Opened`] snapshot.
pub(crate) struct Record<'a> {
    pub key: Key,
    closed_until: u64,
    /// Whether anything of it is still to end.
    pub(super) is_live: bool,
    marks: Reader<'a>,
}

impl<'a> Opened<'a> {
    /// Opens a snapshot of `rules`, with at most `capacity` keys that are not idle.
    pub fn new(
        bytes: &'a [u8],
        rules: &'a dyn Rules,
        timeline: Timeline,
        capacity: usize,
    ) -> Result<Self, SnapshotError> {
        let (taken_at, stored) = unwrap_frame(bytes)?;
        let (mut keys, mut is_same) = (stored, true);
        let compare = &mut |stated: &[u8]| {
            stated.iter().for_each(|byte| is_same &= keys.0.split_off_first() == Some(byte))
        };
        write::put_policy(compare, rules);
        if !is_same {
            return Err(other_policy(stored, rules));
        }
        let (time, old_time) = timeline.times(taken_at);
        let opened = Self { rules, keys, time, old_time };
        let (mut unread, mut count) = (keys, 0);
        while !unread.0.is_empty() {
            if unread.0.get(15).is_some_and(|&top| u64::from(top) << 56 & OWN_POLICY != 0) {
                return Err(SnapshotError::new(OtherPolicy, 0));
            }
            let record =
                opened.record(&mut unread).filter(|record| record.closed_until <= taken_at + MAX_SPAN);
            count += usize::from(record.ok_or(DAMAGED)?.is_live);
        }
        SnapshotError::unless_held(count, count <= capacity)?;
        Ok(opened)
    }

    /// For keys that the caller checks.
    pub(super) fn with_times(rules: &'a dyn Rules, keys: Reader<'a>, time: u64, old_time: u64) -> Self {
        Self { rules, keys, time, old_time }
    }

    /// The keys that are not idle.
    pub fn records(&self) -> impl Iterator<Item = Record<'a>> {
        let mut unread = self.keys;
        core::iter::from_fn(move || self.record(&mut unread)).filter(|record| record.is_live)
    }

    pub fn is_closed(&self, record: &Record<'_>) -> bool {
        record.closed_until > self.old_time
    }

    /// Makes `state` that of `record`, or of a new key.
    pub fn load(&self, record: Option<&Record<'_>>, state: &mut [u64]) {
        state.fill(0);
        let Some(record) = record else {
            return;
        };
        let key_time = self.key_time(record);
        self.rules.close(state, key_time);
        self.marks(record, &mut |index, mark| self.rules.import(index, state, key_time, mark));
    }

    #[inline]
    pub(super) fn key_time(&self, record: &Record<'_>) -> u64 {
        self.moved(record.closed_until)
    }

    /// Passes the marks that are still to end, on the limiter's timeline, each with its rule's index.
    #[inline]
    pub(super) fn marks(&self, record: &Record<'_>, each: &mut dyn FnMut(usize, Mark)) {
        self.read_marks(&mut { record.marks }, each);
    }

    /// Reads a key's lists for `marks`. Returns whether it passed any, or `None` if they are malformed.
    fn read_marks(&self, reader: &mut Reader<'_>, each: &mut dyn FnMut(usize, Mark)) -> Option<bool> {
        let mut is_live = false;
        for index in 0..self.rules.count() {
            let mut latest = 0;
            while let until @ 1.. = reader.word()? {
                let amount = reader.word()?;
                // Only a lockout's mark holds more than a count can.
                if until < latest || amount > MAX_COUNT && self.rules.flags(index) & LOCKOUT == 0 {
                    return None;
                }
                latest = until;
                if until > self.old_time {
                    is_live = true;
                    each(index, Mark { until: self.moved(until), amount });
                }
            }
        }
        Some(is_live)
    }

    /// A time of the snapshot on the limiter's timeline, or the limiter's time if it has passed.
    fn moved(&self, time: u64) -> u64 {
        self.time.saturating_add(time.saturating_sub(self.old_time))
    }

    fn record(&self, reader: &mut Reader<'a>) -> Option<Record<'a>> {
        let mut head = [0; 3];
        for word in &mut head {
            *word = reader.word()?;
        }
        let [low, high, closed_until] = head;
        self.record_after((Key([low, high]), closed_until), reader)
    }

    /// Reads the marks that follow a key and the time until which it is closed.
    #[inline(always)]
    pub(super) fn record_after<'r>(
        &self,
        (key, closed_until): (Key, u64),
        reader: &mut Reader<'r>,
    ) -> Option<Record<'r>> {
        let marks = *reader;
        let is_live = self.read_marks(reader, &mut |_, _| ())? || closed_until > self.old_time;
        Some(Record { key, closed_until, is_live, marks })
    }
}
