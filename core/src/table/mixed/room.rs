//! Who gets room in a mixed table. It looks for idle keys and victims as `../room.rs` does, over all its
//! shelves. Keys differ in size here, so it counts bytes too, and one may take the room of several.

use super::MixedTable;
use super::shelves::Place;
use crate::carry::Account;
use crate::key::Key;
use crate::table::room::{GRACE, SWEEP};
use crate::table::{Cursors, NoRoom, OnFull};
use crate::time::NEVER;

impl MixedTable {
    /// Keeps `account` for `key`, unless it is idle.
    pub fn keep(&mut self, key: Key, account: &Account<'_>) -> Result<Option<Place>, NoRoom> {
        let (mut old, idle_at) = (self.shelves.find(key), account.idle_at());
        if old.is_none() && idle_at <= self.time {
            return Ok(None);
        }
        while !self.has_room(old, account) || old.is_none() && !self.quota.take(self.shelves.len()) {
            self.displace(old)?;
            old = old.and_then(|_| self.shelves.find(key));
        }
        let place = self.put(key, old, account).ok_or(NoRoom { until: NEVER })?;
        self.cursors.notice(self.time, self.shelves.number(place), || idle_at);
        if old.is_some() {
            return Ok(Some(place));
        }
        self.sweep();
        Ok(self.shelves.find(key))
    }

    /// Puts in a key from a snapshot that is known to fit. Only a failed allocation stops it.
    pub fn load(&mut self, key: Key, account: &Account<'_>) -> bool {
        let old = self.shelves.find(key);
        (old.is_some() || self.quota.take(self.shelves.len())) && self.put(key, old, account).is_some()
    }

    pub fn bytes_of(&self, account: &Account<'_>) -> usize {
        self.shelves.bytes_of(account)
    }

    /// What `keep` would say at `time`, as far as one look can tell.
    pub(super) fn would_keep(&self, key: Key, account: &Account<'_>, time: u64) -> Result<(), NoRoom> {
        let old = self.shelves.find(key);
        if self.on_full == OnFull::Evict || self.has_room(old, account) {
            return Ok(());
        }
        match self.look(old, time) {
            (until, _) if until > time => Err(NoRoom { until }),
            _ => Ok(()),
        }
    }

    pub(super) fn remove(&mut self, place: Place) {
        self.shelves.remove(place);
        self.quota.give_back(self.shelves.len());
    }

    /// A new key has taken its place in the quota.
    fn put(&mut self, key: Key, old: Option<Place>, account: &Account<'_>) -> Option<Place> {
        let place = self.shelves.put(key, old, account);
        if place.is_none() && old.is_none() {
            self.quota.give_back(self.shelves.len());
        }
        place
    }

    /// A key that is alone may be of any size, or a table could deny all for ever.
    fn has_room(&self, old: Option<Place>, account: &Account<'_>) -> bool {
        let (held, needed) = (old.map_or(0, |old| self.shelves.bytes_at(old)), self.bytes_of(account));
        let others = self.shelves.bytes() - held;
        (needed <= held || others == 0 || others + needed <= self.max_bytes)
            && (old.is_some() || self.quota.allows(self.shelves.len()))
    }

    /// Removes an idle key or, if the table evicts, the one least worth keeping. It is never `spared`.
    fn displace(&mut self, spared: Option<Place>) -> Result<(), NoRoom> {
        let (idle_at, cursors) = self.look(spared, self.time);
        let victim = if idle_at <= self.time {
            Some(self.shelves.nth(cursors.soonest))
        } else if self.on_full == OnFull::Evict {
            let candidates = self.cursors.candidates(self.shelves.len()).map(|nth| self.shelves.nth(nth));
            candidates
                .filter(|&place| Some(place) != spared)
                .min_by_key(|&place| self.shelves.worth(place, self.time))
        } else {
            None
        };
        self.cursors = cursors;
        let Some(victim) = victim else {
            self.refusals += 1;
            return Err(NoRoom { until: idle_at });
        };
        self.evictions += u64::from(idle_at > self.time);
        self.remove(victim);
        Ok(())
    }

    /// Takes back a few keys that have long been idle, and any idle ones that other shards are short of.
    fn sweep(&mut self) {
        for _ in 0..SWEEP.min(self.shelves.len() - 1) {
            let place = self.shelves.nth(self.cursors.next_to_sweep(self.shelves.len()));
            if self.shelves.idle_at(place).saturating_add(GRACE) <= self.time {
                self.remove(place);
            }
        }
        for _ in 0..SWEEP {
            if self.cursors.is_due(self.time) && self.quota.is_scarce(self.shelves.len()) {
                let idle_at;
                (idle_at, self.cursors) = self.look(None, self.time);
                if idle_at <= self.time {
                    self.remove(self.shelves.nth(self.cursors.soonest));
                }
            }
        }
    }

    fn look(&self, spared: Option<Place>, time: u64) -> (u64, Cursors) {
        let idle_at = |nth| match self.shelves.nth(nth) {
            place if Some(place) == spared => NEVER,
            place => self.shelves.idle_at(place),
        };
        self.cursors.look(self.shelves.len(), time, &idle_at as &dyn Fn(usize) -> u64)
    }
}
