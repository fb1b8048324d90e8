//! The snapshot methods of each kind of limiter.

use core::borrow::Borrow;
use core::time::Duration;

use super::read::Record;
use super::write::{self, Sink, put_key};
use super::{Alone, Opened, Rules, SnapshotError, SnapshotErrorKind, Timeline};
use crate::algorithm::Meter;
use crate::gate::Gate;
use crate::key::Key;
use crate::limiter::Limiter;
use crate::policy::Policy;
use crate::table::{KeyedLimiter, Memory, Table};
use crate::time::Timestamp;

/// The error for one key that does not fit. `Opened::new` reports a snapshot of too many.
const NO_ROOM: SnapshotError = SnapshotError::new(SnapshotErrorKind::NoRoom, 1);

/// The public methods, given `contents` (rules, time and keys) and `load`.
macro_rules! snapshot_methods {
    () => {
        /// The length of the snapshot, if it were taken now.
        pub fn snapshot_len(&self) -> usize {
            self.contents(|rules, _, keys| write::len(rules, keys))
        }

        /// Writes a snapshot to the start of `buffer`, and returns its length.
        pub fn snapshot_into(&self, buffer: &mut [u8]) -> Result<usize, SnapshotError> {
            self.contents(|rules, time, keys| write::to_slice(rules, time, keys, buffer))
        }

        /// A snapshot: versioned, checksummed, and the same bytes on every target.
        #[cfg(feature = "alloc")]
        pub fn snapshot(&self) -> alloc::vec::Vec<u8> {
            self.contents(write::to_vec)
        }

        /// Replaces all state with that of a snapshot of the same policy, on the same timeline.
        pub fn restore(&mut self, snapshot: &[u8]) -> Result<(), SnapshotError> {
            let reached = self.contents(|_, time, _| time);
            self.load(snapshot, Timeline::Same(reached))
        }

        /// Like [`restore`](Self::restore), on a new timeline: it is `now`, and `elapsed` has
        /// passed since the snapshot's last call. Use it after a clock was reset.
        ///
        /// Aligned windows and slices follow the new timeline. What still counts is carried to
        /// the next boundary, though never past that of a charge made now.
        pub fn resume(
            &mut self,
            snapshot: &[u8],
            elapsed: Duration,
            now: Timestamp,
        ) -> Result<(), SnapshotError> {
            self.load(snapshot, Timeline::New { elapsed, now })
        }
    };
}

/// Passes the contents of a snapshot of one state, under the empty key.
fn one_key<R>(
    rules: &dyn Rules,
    time: u64,
    state: &[u64],
    with: impl FnOnce(&dyn Rules, u64, write::Keys<'_>) -> R,
) -> R {
    with(rules, time, &|sink: Sink<'_>| put_key(sink, rules, time, Key::default(), state))
}

impl<A: Meter, S: AsRef<[u64]> + AsMut<[u64]>> Gate<A, S> {
    snapshot_methods!();

    fn contents<R>(&self, with: impl FnOnce(&dyn Rules, u64, write::Keys<'_>) -> R) -> R {
        one_key(&Alone(&self.meter), self.time, self.state(), with)
    }

    fn load(&mut self, snapshot: &[u8], timeline: Timeline) -> Result<(), SnapshotError> {
        let (meter, state) = self.parts();
        let rules = Alone(meter);
        let opened = Opened::new(snapshot, &rules, timeline, 1)?;
        let record = opened.records().next();
        if record.as_ref().is_some_and(|record| opened.is_closed(record)) {
            return Err(NO_ROOM);
        }
        opened.load(record.as_ref(), state);
        self.time = opened.time;
        Ok(())
    }
}

impl<S: AsRef<[u64]> + AsMut<[u64]>, P: Borrow<Policy>> Limiter<S, P> {
    snapshot_methods!();

    fn contents<R>(&self, with: impl FnOnce(&dyn Rules, u64, write::Keys<'_>) -> R) -> R {
        one_key(self.policy(), self.time, self.storage.as_ref(), with)
    }

    fn load(&mut self, snapshot: &[u8], timeline: Timeline) -> Result<(), SnapshotError> {
        let opened = Opened::new(snapshot, self.policy.borrow(), timeline, 1)?;
        opened.load(opened.records().next().as_ref(), self.storage.as_mut());
        self.time = opened.time;
        Ok(())
    }
}

impl<M: Memory, P: Borrow<Policy>> KeyedLimiter<M, P> {
    snapshot_methods!();

    /// Writes a snapshot of one key to the start of `buffer`, and returns its length.
    ///
    /// It holds no name: it opens in a [`Limiter`], or under any key with
    /// [`restore_key`](Self::restore_key).
    pub fn snapshot_key_into(&self, key: impl Into<Key>, buffer: &mut [u8]) -> Result<usize, SnapshotError> {
        let state = self.table.state(key.into());
        one_key(self.policy(), self.table.time, state, |rules, time, keys| {
            write::to_slice(rules, time, keys, buffer)
        })
    }

    /// How many bytes `snapshot_key_into` writes. Not a public interface:
    /// the C layer sizes its caller's buffer by it.
    #[doc(hidden)]
    pub fn snapshot_key_len(&self, key: Key) -> usize {
        one_key(self.policy(), self.table.time, self.table.state(key), |rules, _, keys| {
            write::len(rules, keys)
        })
    }

    /// Like [`snapshot_key_into`](Self::snapshot_key_into), into a new vector.
    #[cfg(feature = "alloc")]
    pub fn snapshot_key(&self, key: impl Into<Key>) -> alloc::vec::Vec<u8> {
        one_key(self.policy(), self.table.time, self.table.state(key.into()), write::to_vec)
    }

    /// Replaces the state of `key` with that in a snapshot of one key, on the same timeline.
    pub fn restore_key(&mut self, key: impl Into<Key>, snapshot: &[u8]) -> Result<(), SnapshotError> {
        let (key, policy, reached) = (key.into(), self.policy.borrow(), self.table.time);
        let opened = Opened::new(snapshot, policy, Timeline::Same(reached), 1)?;
        self.table.time = opened.time;
        if let Some(record) = opened.records().next() {
            if self.table.change(policy, key, |state| opened.load(Some(&record), state)).is_err() {
                self.table.time = reached;
                return Err(NO_ROOM);
            }
        } else if let Some(number) = self.table.find(key) {
            self.table.remove(number);
        }
        Ok(())
    }

    fn contents<R>(&self, with: impl FnOnce(&dyn Rules, u64, write::Keys<'_>) -> R) -> R {
        let (policy, time) = (self.policy(), self.table.time);
        with(policy, time, &|sink: Sink<'_>| {
            self.table.entries().for_each(|(key, state)| put_key(sink, policy, time, key, state));
        })
    }

    fn load(&mut self, snapshot: &[u8], timeline: Timeline) -> Result<(), SnapshotError> {
        let opened = Opened::new(snapshot, self.policy.borrow(), timeline, self.table.memory.capacity())?;
        self.table.restart(opened.time);
        opened.records().try_for_each(|record| load_key(&mut self.table, &opened, &record))
    }
}

/// Puts a key in a table that is known to have room. Only a failed allocation stops it.
pub(crate) fn load_key<M: Memory>(
    table: &mut Table<M>,
    opened: &Opened<'_>,
    record: &Record<'_>,
) -> Result<(), SnapshotError> {
    let number = table.find(record.key).or_else(|| table.append(record.key)).ok_or(NO_ROOM)?;
    opened.load(Some(record), table.state_mut(number));
    Ok(())
}
