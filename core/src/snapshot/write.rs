//! State into bytes.

use super::{
    ALIGNED, CALENDAR, CHECKSUM_LEN, LOCKOUT, MAGIC, Rules, STRICT, SnapshotError, SnapshotErrorKind,
    checksum,
};
use crate::algorithm::Mark;
use crate::key::Key;
use crate::rule::{Options, Rule};

/// Takes a snapshot's bytes in order.
pub(crate) type Sink<'a> = &'a mut dyn FnMut(&[u8]);

/// Writes the keys of a snapshot, with [`put_key`]. It runs once to measure, and once to write.
///
/// Returns whether any key has a policy of its own.
pub(super) type Keys<'a> = &'a dyn Fn(Sink<'_>) -> bool;

pub(super) fn put_words(sink: Sink<'_>, words: &[u64]) {
    words.iter().for_each(|word| sink(&word.to_le_bytes()));
}

pub(crate) fn put_policy(sink: Sink<'_>, rules: &dyn Rules) {
    sink(&[rules.count() as u8]);
    rules.put_rules(sink);
}

// These two are inlined, so that a gate keeps only the parts that its own algorithm has.

#[inline(always)]
pub(super) fn put_rule(sink: Sink<'_>, rule: &Rule<'_>, options: &Options<'_>, unit: &[u8]) {
    let rate = rule.rate();
    sink(&[rule.algorithm() as u8, flags(options)]);
    put_words(sink, &[rate.limit, rate.period, options.burst.unwrap_or(0)]);
    let [low, high] = (options.slices.unwrap_or(0) as u16).to_le_bytes();
    sink(&[low, high, options.caps.len() as u8]);
    put_words(sink, options.caps);
    sink(&[unit.len() as u8]);
    sink(unit);
    if options.calendar {
        let [low, high] = options.offset.unwrap_or(0).to_le_bytes();
        sink(&[options.starts.unwrap_or(0) as u8, low, high]);
    }
    if let Some(lockout) = options.lockout {
        put_words(sink, &[lockout]);
    }
}

#[inline(always)]
pub(super) fn flags(options: &Options<'_>) -> u8 {
    (u8::from(options.aligned) * ALIGNED)
        | (u8::from(options.strict) * STRICT)
        | (u8::from(options.calendar) * CALENDAR)
        | (u8::from(options.lockout.is_some()) * LOCKOUT)
}

/// The earliest version that can spell `rules`. Names in a store are digests of these bytes, so a policy's
/// version must never change.
fn version_for(rules: &dyn Rules) -> u16 {
    if (0..rules.count()).any(|index| rules.flags(index) & (CALENDAR | LOCKOUT) != 0) { 2 } else { 1 }
}

/// Writes what counts against a key at `time`. An idle key takes no bytes.
pub(crate) fn put_key(sink: Sink<'_>, rules: &dyn Rules, time: u64, key: Key, state: &[u64]) {
    if rules.idle_at(state) <= time {
        return;
    }
    let closed_until = rules.closed_until(state);
    let Key([low, high]) = key;
    put_words(sink, &[low, high, if closed_until > time { closed_until } else { 0 }]);
    put_marks(sink, rules, time, state);
}

pub(super) fn put_marks(sink: Sink<'_>, rules: &dyn Rules, time: u64, state: &[u64]) {
    for index in 0..rules.count() {
        put_list(sink, time, |emit| rules.export(index, state, emit));
    }
}

/// Writes those marks of one rule that still count.
pub(super) fn put_list(sink: Sink<'_>, time: u64, export: impl FnOnce(&mut dyn FnMut(Mark))) {
    export(&mut |mark| {
        if mark.until > time {
            put_words(sink, &[mark.until, mark.amount]);
        }
    });
    put_words(sink, &[0]);
}

fn put_body(sink: Sink<'_>, rules: &dyn Rules, time: u64, keys: Keys<'_>, len: usize) -> bool {
    sink(&MAGIC);
    sink(&version_for(rules).to_le_bytes());
    put_words(sink, &[len as u64, time]);
    put_policy(sink, rules);
    keys(sink)
}

pub(super) fn len(rules: &dyn Rules, keys: Keys<'_>) -> usize {
    let mut len = CHECKSUM_LEN;
    put_body(&mut |bytes| len += bytes.len(), rules, 0, keys, 0);
    len
}

/// Writes the snapshot to the start of `buffer`, or nothing if it is too short.
pub(super) fn to_slice(
    rules: &dyn Rules,
    time: u64,
    keys: Keys<'_>,
    buffer: &mut [u8],
) -> Result<usize, SnapshotError> {
    let len = len(rules, keys);
    let exact =
        buffer.get_mut(..len).ok_or(SnapshotError::new(SnapshotErrorKind::ShortBuffer, len as u64))?;
    fill(rules, time, keys, exact);
    Ok(len)
}

#[cfg(feature = "alloc")]
pub(crate) fn to_vec(rules: &dyn Rules, time: u64, keys: Keys<'_>) -> alloc::vec::Vec<u8> {
    let mut bytes = alloc::vec![0; len(rules, keys)];
    fill(rules, time, keys, &mut bytes);
    bytes
}

#[cfg(feature = "bindings")]
pub(super) fn try_to_vec(rules: &dyn Rules, time: u64, keys: Keys<'_>) -> Option<alloc::vec::Vec<u8>> {
    let (len, mut bytes) = (len(rules, keys), alloc::vec::Vec::new());
    bytes.try_reserve_exact(len).ok()?;
    bytes.resize(len, 0);
    fill(rules, time, keys, &mut bytes);
    Some(bytes)
}

fn fill(rules: &dyn Rules, time: u64, keys: Keys<'_>, exact: &mut [u8]) {
    let len = exact.len();
    if let Some((body, sum)) = exact.split_last_chunk_mut::<CHECKSUM_LEN>() {
        let mut free = body.iter_mut();
        let sink = &mut |bytes: &[u8]| bytes.iter().zip(&mut free).for_each(|(from, to)| *to = *from);
        if put_body(sink, rules, time, keys, len)
            && let Some(version) = body.get_mut(MAGIC.len())
        {
            *version = 2;
        }
        *sum = checksum(body).to_le_bytes();
    }
}
