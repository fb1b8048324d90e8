//! The snapshot methods of each kind of limiter.

use core::borrow::Borrow;
use core::time::Duration;

#[cfg(feature = "alloc")]
use super::accounts::put_accounts;
use super::read::Record;
use super::stored::Stored;
use super::write::{self, Sink, put_key};
use super::{Alone, NO_ROOM, Opened, Rules, SnapshotError, Timeline};
use crate::algorithm::Meter;
#[cfg(feature = "alloc")]
use crate::carry::Plan;
use crate::gate::Gate;
use crate::key::Key;
use crate::limiter::Limiter;
use crate::policy::Policy;
use crate::rule::Rule;
#[cfg(any(feature = "std", feature = "bindings"))]
use crate::table::Keys;
#[cfg(feature = "alloc")]
use crate::table::MixedTable;
use crate::table::{KeyedLimiter, Memory, Table, if_changed};
use crate::time::Timestamp;

/// The public methods, given `contents` (rules, time and keys), `load` and `load_carrying`.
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

        /// Like [`restore`](Self::restore), for a snapshot of any policy. What each key has used, and any
        /// block or lockout, comes with it as in `set_policy`.
        pub fn restore_carrying(&mut self, snapshot: &[u8]) -> Result<(), SnapshotError> {
            let reached = self.contents(|_, time, _| time);
            self.load_carrying(snapshot, Timeline::Same(reached))
        }

        /// Like [`resume`](Self::resume), for a snapshot of any policy. Use it if an update may have
        /// changed a limit.
        pub fn resume_carrying(
            &mut self,
            snapshot: &[u8],
            elapsed: Duration,
            now: Timestamp,
        ) -> Result<(), SnapshotError> {
            self.load_carrying(snapshot, Timeline::New { elapsed, now })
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
    with(rules, time, &|sink: Sink<'_>| {
        put_key(sink, rules, time, Key::default(), state);
        false
    })
}

#[cfg(feature = "alloc")]
impl MixedTable {
    /// Passes the contents of a snapshot under `plan`, of all keys or of `only` one.
    fn contents<R>(
        &self,
        plan: &Plan,
        only: Option<Key>,
        with: impl FnOnce(&dyn Rules, u64, write::Keys<'_>) -> R,
    ) -> R {
        with(&**plan, self.time, &|sink: Sink<'_>| match only {
            Some(key) => put_accounts(
                sink,
                plan,
                self.time,
                &mut [(Key::default(), self.account(plan, key))].into_iter(),
            ),
            None => put_accounts(sink, plan, self.time, &mut self.accounts()),
        })
    }
}

#[cfg(any(feature = "std", feature = "bindings"))]
impl Keys {
    /// A snapshot under `plan`, or `None` if memory has run out.
    #[cfg(feature = "bindings")]
    pub fn snapshot(&self, plan: &Plan) -> Option<alloc::vec::Vec<u8>> {
        match &self.0.table.memory.changed {
            Some(changed) => changed.table.contents(plan, None, write::try_to_vec),
            None => self.0.contents(write::try_to_vec),
        }
    }

    #[cfg(feature = "std")]
    pub(crate) fn snapshot_key(&self, plan: &Plan, key: Key) -> alloc::vec::Vec<u8> {
        match &self.0.table.memory.changed {
            Some(changed) => changed.table.contents(plan, Some(key), write::to_vec),
            None => self.0.snapshot_key(key),
        }
    }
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

    fn load_carrying(&mut self, snapshot: &[u8], timeline: Timeline) -> Result<(), SnapshotError> {
        let (stored, (meter, state)) = (Stored::new(snapshot, timeline)?, self.parts());
        stored.check(1)?;
        let (rule, mut is_new) = (Rule::new(meter.shape()), true);
        stored.keys(&mut |_, part| {
            // A gate cannot be closed, but one with a lockout can take over that of another rule.
            let may_lock = rule.options().lockout.is_some() && !part.opened.is_closed(&part.record);
            let until =
                part.carry(&[rule], state, &|until| until <= stored.time || may_lock).ok_or(NO_ROOM)?;
            if until > stored.time {
                meter.lock(state, until);
            }
            is_new = false;
            Ok(())
        })?;
        if is_new {
            state.fill(0);
        }
        self.time = stored.time;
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

    fn load_carrying(&mut self, snapshot: &[u8], timeline: Timeline) -> Result<(), SnapshotError> {
        let stored = Stored::new(snapshot, timeline)?;
        stored.check(1)?;
        self.time = stored.time;
        self.storage.as_mut().fill(0);
        stored.keys(&mut |_, part| {
            part.carry_into(self.policy.borrow(), self.storage.as_mut());
            Ok(())
        })
    }
}

impl<M: Memory, P: Borrow<Policy>> KeyedLimiter<M, P> {
    snapshot_methods!();

    /// Writes a snapshot of one key to the start of `buffer`, and returns its length.
    ///
    /// It holds no name: it opens in a [`Limiter`], or under any key with
    /// [`restore_key`](Self::restore_key).
    pub fn snapshot_key_into(&self, key: impl Into<Key>, buffer: &mut [u8]) -> Result<usize, SnapshotError> {
        self.key_contents(key.into(), |rules, time, keys| write::to_slice(rules, time, keys, buffer))
    }

    /// How many bytes `snapshot_key_into` writes. Not a public interface:
    /// the C layer sizes its caller's buffer by it.
    #[doc(hidden)]
    pub fn snapshot_key_len(&self, key: Key) -> usize {
        self.key_contents(key, |rules, _, keys| write::len(rules, keys))
    }

    /// Like [`snapshot_key_into`](Self::snapshot_key_into), into a new vector.
    #[cfg(feature = "alloc")]
    pub fn snapshot_key(&self, key: impl Into<Key>) -> alloc::vec::Vec<u8> {
        self.key_contents(key.into(), write::to_vec)
    }

    /// Replaces the state of `key` with that in a snapshot of one key, on the same timeline.
    pub fn restore_key(&mut self, key: impl Into<Key>, snapshot: &[u8]) -> Result<(), SnapshotError> {
        let (key, policy, reached) = (key.into(), self.policy.borrow(), self.table.time);
        if_changed!(self.table.memory.changed_mut(), |table, plan| table.restore_key(plan, key, snapshot));
        let opened = Opened::new(snapshot, policy, Timeline::Same(reached), 1);
        #[cfg(feature = "alloc")]
        if opened.as_ref().is_err_and(SnapshotError::is_of_other_policy)
            && let Some(table) = M::growing(&mut self.table)
        {
            Stored::of(snapshot, policy, Timeline::Same(reached), false)?;
            let changed = table.mix(policy);
            return changed.table.restore_key(&changed.plan, key, snapshot);
        }
        let opened = opened?;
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
        if_changed!(self.table.memory.changed(), |table, plan| table.contents(plan, None, with));
        let (policy, time) = (self.policy(), self.table.time);
        with(policy, time, &|sink: Sink<'_>| {
            self.table.entries().for_each(|(key, state)| put_key(sink, policy, time, key, state));
            false
        })
    }

    fn key_contents<R>(&self, key: Key, with: impl FnOnce(&dyn Rules, u64, write::Keys<'_>) -> R) -> R {
        if_changed!(self.table.memory.changed(), |table, plan| table.contents(plan, Some(key), with));
        one_key(self.policy(), self.table.time, self.table.state(key), with)
    }

    fn load(&mut self, snapshot: &[u8], timeline: Timeline) -> Result<(), SnapshotError> {
        let policy = self.policy.borrow();
        if_changed!(self.table.memory.changed_mut(), |table, _| table
            .restore(&Stored::of(snapshot, policy, timeline, false)?));
        let opened = Opened::new(snapshot, policy, timeline, self.table.memory.capacity());
        #[cfg(feature = "alloc")]
        if opened.as_ref().is_err_and(SnapshotError::is_of_other_policy)
            && let Some(table) = M::growing(&mut self.table)
        {
            let stored = Stored::of(snapshot, policy, timeline, false)?;
            return table.mix(policy).table.restore(&stored);
        }
        let opened = opened?;
        self.table.restart(opened.time);
        opened.records().try_for_each(|record| load_key(&mut self.table, &opened, &record))
    }

    fn load_carrying(&mut self, snapshot: &[u8], timeline: Timeline) -> Result<(), SnapshotError> {
        let (stored, policy) = (Stored::new(snapshot, timeline)?, self.policy.borrow());
        #[cfg(feature = "alloc")]
        if let Some(table) = M::growing(&mut self.table) {
            // A table that is only ever given its own policy stays plain.
            if stored.policy == *policy {
                return self.load(snapshot, timeline);
            }
            return table.mix(policy).table.restore(&stored);
        }
        stored.check(self.table.memory.capacity())?;
        self.table.restart(stored.time);
        stored.keys(&mut |key, part| {
            let number = self.table.find(key).or_else(|| self.table.append(key)).ok_or(NO_ROOM)?;
            part.carry_into(policy, self.table.state_mut(number));
            Ok(())
        })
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
