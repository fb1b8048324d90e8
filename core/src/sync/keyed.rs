//! Many keys, shared between threads: one table for each shard, behind a lock of its own.

use alloc::sync::Arc;
use alloc::vec::Vec;
use core::convert::identity;
use core::time::Duration;

use super::acquire::Local;
use super::brief_lock::{BriefLock, Held};
use super::{AcquireError, Apart, Clock, Permit, SystemClock};
use crate::carry::Plan;
use crate::decision::Decision;
use crate::error::Error;
use crate::key::Key;
use crate::operation::Operation;
#[cfg(feature = "bindings")]
use crate::operation::{Applied, Call};
use crate::policy::{Cost, Policy};
use crate::snapshot::{self, Opened, SnapshotError, Stored, Timeline};
use crate::status::Status;
use crate::table::{
    Bounds, Growing, Index, KeyedLimiter, Keys, MixedTable, Quota, Stats, Table, TableOptions,
};
use crate::time::Timestamp;
use crate::wait::{Ask, Booker, Lines};

/// With this many locks, threads on different keys rarely wait for each other. More would make an empty
/// limiter larger, and `stats` and snapshots slower.
const MAX_SHARDS: usize = 64;

/// Each shard has a few places that no other may use. With this many keys to a shard on average, every
/// shard fills its own, so the table is full only at its capacity.
const MIN_KEYS_PER_SHARD: usize = 256;

type Shard = Apart<BriefLock<Keys>>;

/// A rate limit for each of many keys. Threads share it through `&self`, and it reads its own clock.
///
/// A key is text, bytes, an integer or an address: see [`Key`]. A cost is a number or, if the policy counts
/// several units, a list such as `&[("tokens", 500)]`: see [`Cost`]. A denial is a value, and an [`Error`]
/// means a bad argument. Memory grows as keys arrive, and idle keys are taken back with no thread or sweep.
///
/// Keys are spread over up to 64 shards, which share the bounds of [`TableOptions`]. Each shard
/// keeps its own time, which changes no decision while the clock does not go back.
///
/// ```
/// use tickgate::{SyncKeyedLimiter, TableOptions};
///
/// let limiter = SyncKeyedLimiter::new("10/second; 1000/day".parse()?, TableOptions::new())?;
/// let decision = limiter.check("alice", 1)?;
/// assert!(decision.allowed);
/// assert_eq!(decision.remaining, 9);
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
pub struct SyncKeyedLimiter<C = SystemClock> {
    /// A power of two of them.
    shards: Arc<[Shard]>,
    index: Index,
    bounds: Bounds,
    capacity: usize,
    lines: Arc<Lines<Plan, AcquireError>>,
    plan: Plan,
    clock: C,
}

impl<C: Clock> core::fmt::Debug for SyncKeyedLimiter<C> {
    fn fmt(&self, f: &mut core::fmt::Formatter<'_>) -> core::fmt::Result {
        (f.debug_struct("SyncKeyedLimiter"))
            .field("policy", self.policy())
            .field("stats", &self.stats())
            .finish_non_exhaustive()
    }
}

impl SyncKeyedLimiter {
    /// A limiter on the system's clock.
    pub fn new(policy: Policy, options: TableOptions) -> Result<Self, Error> {
        Self::with_clock(policy, options, SystemClock::new())
    }
}

impl<C: Clock> SyncKeyedLimiter<C> {
    /// A limiter on `clock`.
    pub fn with_clock(policy: Policy, options: TableOptions, clock: C) -> Result<Self, Error> {
        let capacity = options.bounds.capacity(&policy)?;
        let count = 1 << (capacity / MIN_KEYS_PER_SHARD).clamp(1, MAX_SHARDS).ilog2();
        let (plan, bounds) = (Plan::new(policy), options.bounds);
        let (quota, seed) = (Quota::shared(capacity, count), options.seed_or_default());
        let shard = |_| {
            let table =
                Table::new(Growing::new(plan.state_words(), quota.clone(), bounds, seed), options.on_full);
            Apart(BriefLock::new(Keys(KeyedLimiter { table, policy: plan.clone() })))
        };
        Ok(Self {
            shards: (0..count).map(shard).collect(),
            index: Index::new(seed, capacity),
            bounds,
            capacity,
            lines: Lines::new(false).into(),
            plan,
            clock,
        })
    }

    /// Another handle on the same keys, which decides by `policy`. What a key has used comes with it.
    ///
    /// Keep a handle for each plan or, to change the limit for all, use the new one in place of the old.
    /// Shards then split `max_bytes` evenly, and it fails unless each has room for one key of the policy.
    ///
    /// ```
    /// use tickgate::{SyncKeyedLimiter, TableOptions};
    ///
    /// let free = SyncKeyedLimiter::new("100/month fixed_window".parse()?, TableOptions::new())?;
    /// let pro = free.with_policy("10k/month fixed_window".parse()?)?;
    /// assert!(free.allow("acme", 100)?);
    /// assert_eq!(pro.check("acme", 1)?.remaining, 9_899);
    /// # Ok::<(), Box<dyn std::error::Error>>(())
    /// ```
    pub fn with_policy(&self, policy: Policy) -> Result<Self, Error>
    where
        C: Clone,
    {
        let (capacity, plan) = (self.bounds.capacity(&policy)?, Plan::new(policy));
        if plan != self.plan {
            // A lone table takes one key of any size. If each shard did, together they would pass the bound.
            if self.shards.len() > 1 {
                self.bounds.check_bytes(self.shards.len() * MixedTable::key_bytes(&plan))?;
            }
            self.mix();
        }
        let (shards, lines) = (Arc::clone(&self.shards), Arc::clone(&self.lines));
        Ok(Self { shards, lines, capacity, plan, clock: self.clock.clone(), ..*self })
    }

    /// The policy.
    pub fn policy(&self) -> &Policy {
        &self.plan
    }

    /// The most keys that it will hold.
    pub fn capacity(&self) -> usize {
        self.capacity
    }

    /// Counts of keys and calls, summed over the shards one at a time.
    pub fn stats(&self) -> Stats {
        self.shards.iter().map(|shard| shard.lock().0.stats()).fold(Stats::default(), |sum, shard| Stats {
            keys: sum.keys + shard.keys,
            admissions: sum.admissions + shard.admissions,
            denials: sum.denials + shard.denials,
            evictions: sum.evictions + shard.evictions,
            refusals: sum.refusals + shard.refusals,
        })
    }

    /// Charges `cost` and returns true if every rule admits it. A denial charges nothing.
    ///
    /// It is faster than [`check`](Self::check). It fails if the cost is out of bounds, or does not match the
    /// policy's units.
    #[inline(always)]
    pub fn allow<'c>(&self, key: impl Into<Key>, cost: impl Into<Cost<'c>>) -> Result<bool, Error> {
        let (key, cost, now) = (key.into(), cost.into(), self.reading());
        let hash = self.index.hash(key);
        self.shard_of(hash).allow_hashed(&self.plan, key, hash, cost, now)
    }

    /// Like [`allow`](Self::allow), with what is left and, for a denial, how long to wait.
    #[inline(always)]
    pub fn check<'c>(&self, key: impl Into<Key>, cost: impl Into<Cost<'c>>) -> Result<Decision, Error> {
        let (key, cost, now) = (key.into(), cost.into(), self.reading());
        let hash = self.index.hash(key);
        self.shard_of(hash).check_hashed(&self.plan, key, hash, cost, now, identity)
    }

    /// The decision that [`check`](Self::check) would make, with nothing charged or stored.
    pub fn peek<'c>(&self, key: impl Into<Key>, cost: impl Into<Cost<'c>>) -> Result<Decision, Error> {
        let (key, cost, now) = (key.into(), cost.into(), self.clock.now());
        self.shard(key).peek(&self.plan, key, cost, now)
    }

    /// Books the first moment that admits `cost`, if it is within `max_wait`. `Duration::MAX` books however
    /// far ahead.
    ///
    /// If the decision is `allowed`, go ahead after its `delay`. A denial's `delay` is 0. Later calls queue
    /// behind a booking even if it is refunded, so for a wait that may be given up use
    /// [`acquire`](Self::acquire).
    #[inline]
    pub fn reserve<'c>(
        &self,
        key: impl Into<Key>,
        cost: impl Into<Cost<'c>>,
        max_wait: Duration,
    ) -> Result<Decision, Error> {
        let (key, cost, now) = (key.into(), cost.into(), self.clock.now());
        self.shard(key).reserve(&self.plan, key, cost, max_wait, now)
    }

    /// Blocks the thread until `cost` is admitted, for at most `timeout`. `Duration::MAX` waits however long.
    ///
    /// Callers of one key go in order of arrival, and a timeout loses no quota. A cost that can never fit
    /// fails at once. It sleeps in real time, whatever the limiter's clock. In a task, use `tickgate-tokio`.
    ///
    /// ```
    /// use std::time::Duration;
    /// use tickgate::{SyncKeyedLimiter, TableOptions};
    ///
    /// let llm = SyncKeyedLimiter::new("500/minute; 30k tokens/minute".parse()?, TableOptions::new())?;
    /// let permit = llm.acquire("alice", &[("tokens", 4_000)], Duration::MAX)?;
    /// permit.settle(&[("tokens", 1_200)])?; // what the call turned out to cost
    /// # Ok::<(), Box<dyn std::error::Error>>(())
    /// ```
    pub fn acquire<'c>(
        &self,
        key: impl Into<Key>,
        cost: impl Into<Cost<'c>>,
        timeout: Duration,
    ) -> Result<Permit<'_>, AcquireError>
    where
        C: Sync,
    {
        Permit::acquire(self, key.into(), cost.into(), timeout)
    }

    /// Charges `cost` whatever is left, going into debt if need be.
    ///
    /// Fails with [`ErrorKind::Full`](crate::ErrorKind::Full) if the key is new and is refused room.
    pub fn charge<'c>(&self, key: impl Into<Key>, cost: impl Into<Cost<'c>>) -> Result<(), Error> {
        let (key, cost, now) = (key.into(), cost.into(), self.clock.now());
        self.shard(key).charge(&self.plan, key, cost, now)
    }

    /// Gives back `cost` that was charged at `charged_at`, a decision's `at`, if it still counts. Those who
    /// wait in [`acquire`](Self::acquire) see it at once.
    pub fn refund<'c>(
        &self,
        key: impl Into<Key>,
        cost: impl Into<Cost<'c>>,
        charged_at: Timestamp,
    ) -> Result<(), Error> {
        let (key, cost, now) = (key.into(), cost.into(), self.clock.now());
        self.shard(key).refund(&self.plan, key, cost, charged_at, now)?;
        self.hear(Some(key), Operation::Refund);
        Ok(())
    }

    /// Denies the key for at least `duration`, and holds those who wait. `Duration::MAX` is 100 years. Only
    /// [`reset`](Self::reset) ends it sooner.
    ///
    /// Fails with [`ErrorKind::Full`](crate::ErrorKind::Full) if the key is new and is refused room.
    pub fn block(&self, key: impl Into<Key>, duration: Duration) -> Result<(), Error> {
        let (key, now) = (key.into(), self.clock.now());
        self.shard(key).block(&self.plan, key, duration, now)?;
        self.hear(Some(key), Operation::Block);
        Ok(())
    }

    /// Forgets the key's charges, bookings and block.
    pub fn reset(&self, key: impl Into<Key>) {
        let (key, now) = (key.into(), self.clock.now());
        self.shard(key).reset(&self.plan, key, now);
        self.hear(Some(key), Operation::Reset);
    }

    /// What is used and what is left under each rule. Changes nothing.
    pub fn status(&self, key: impl Into<Key>) -> Status {
        let (key, now) = (key.into(), self.clock.now());
        self.shard(key).status(&self.plan, key, now)
    }

    /// Writes the count of each slice of the `rule`th rule to `out`, oldest first, and returns how many:
    /// `slices`, one more if strict, or 0 if the rule is no sliding window.
    pub fn slice_counts(&self, key: impl Into<Key>, rule: usize, out: &mut [u64]) -> Result<usize, Error> {
        let (key, now) = (key.into(), self.clock.now());
        self.shard(key).slice_counts(&self.plan, key, rule, now, out)
    }

    /// The policy, the time and all that still counts: versioned, checksummed, and the same bytes on every
    /// target. [`restore`](Self::restore) opens it. Every call waits while it is taken.
    pub fn snapshot(&self) -> Vec<u8> {
        let shards = self.lock_all();
        let time = latest(&shards);
        // Which shard holds a key depends on the seed, and the bytes should not. One list is empty.
        let mut entries: Vec<_> = shards.iter().flat_map(|shard| shard.0.table.entries()).collect();
        entries.sort_unstable_by_key(|&(key, _)| key);
        let mixed = shards.iter().filter_map(|shard| shard.0.table.memory.changed.as_ref());
        let mut accounts: Vec<_> = mixed.flat_map(|changed| changed.table.accounts()).collect();
        accounts.sort_unstable_by_key(|&(key, _)| key);
        snapshot::to_vec(self.policy(), time, &|sink| {
            entries.iter().for_each(|&(key, state)| snapshot::put_key(sink, self.policy(), time, key, state));
            snapshot::put_accounts(sink, &self.plan, time, &mut accounts.iter().cloned())
        })
    }

    /// A snapshot of one key. It holds no name, so it opens under any key with
    /// [`restore_key`](Self::restore_key), or in a limiter without keys.
    pub fn snapshot_key(&self, key: impl Into<Key>) -> Vec<u8> {
        let key = key.into();
        self.shard(key).snapshot_key(&self.plan, key)
    }

    /// Replaces all state with that of a snapshot of the same policy. The time since it was taken counts, and
    /// a clock that is behind it catches up.
    ///
    /// A snapshot that is damaged, too large or of another policy is an error that changes nothing.
    pub fn restore(&self, snapshot: &[u8]) -> Result<(), SnapshotError> {
        self.open(snapshot, None, false)
    }

    /// Replaces the state of `key` with that in a snapshot of one key. A clock that is behind it catches up.
    pub fn restore_key(&self, key: impl Into<Key>, snapshot: &[u8]) -> Result<(), SnapshotError> {
        let key = key.into();
        let opened = Opened::new(snapshot, self.policy(), Timeline::Same(0), usize::MAX);
        if opened.is_err_and(|error| error.is_of_other_policy()) {
            Stored::of(snapshot, self.policy(), Timeline::Same(0), false)?;
            self.mix();
        }
        let time = {
            let mut shard = self.shard(key);
            match mixed(&mut shard) {
                Some(table) => table.restore_key(&self.plan, key, snapshot),
                None => shard.0.restore_key(key, snapshot),
            }?;
            shard.0.time()
        };
        self.clock.catch_up(time);
        self.hear(Some(key), Operation::Reset);
        Ok(())
    }

    /// Like [`restore`](Self::restore), for a snapshot that was taken on a clock with another origin.
    /// `elapsed` is the time that has passed since its last call.
    pub fn resume(&self, snapshot: &[u8], elapsed: Duration) -> Result<(), SnapshotError> {
        self.open(snapshot, Some(elapsed), false)
    }

    /// Like [`restore`](Self::restore), for a snapshot of any policy. What has been used, and any block or
    /// lockout, comes with it as in [`with_policy`](Self::with_policy).
    pub fn restore_carrying(&self, snapshot: &[u8]) -> Result<(), SnapshotError> {
        self.open(snapshot, None, true)
    }

    /// Like [`resume`](Self::resume), for a snapshot of any policy. Use it if an update may have changed a
    /// limit.
    pub fn resume_carrying(&self, snapshot: &[u8], elapsed: Duration) -> Result<(), SnapshotError> {
        self.open(snapshot, Some(elapsed), true)
    }

    /// Makes a call that was checked against the plan `from`. Not a public interface.
    #[cfg(feature = "bindings")]
    #[doc(hidden)]
    pub fn apply(&self, key: Key, from: &Plan, call: Call) -> Result<Applied, Error> {
        let (call, now) = (call.translated(from, &self.plan)?, self.clock.now());
        let applied = self.shard(key).apply(&self.plan, key, &call, now)?;
        self.hear(Some(key), call.operation);
        Ok(applied)
    }

    /// A table places keys by the hash's high half and tags them by the top of the low half, so
    /// the lowest bits are free to choose a shard.
    #[inline]
    fn shard_number(&self, hash: u64) -> usize {
        hash as usize & (self.shards.len() - 1)
    }

    #[inline(always)]
    #[expect(clippy::indexing_slicing, reason = "the number is masked to the length")]
    fn shard_of(&self, hash: u64) -> Held<'_, Keys> {
        self.shards[self.shard_number(hash)].lock()
    }

    #[inline]
    fn shard(&self, key: Key) -> Held<'_, Keys> {
        self.shard_of(self.index.hash(key))
    }

    /// The time of a call. The system's clock is read while the key's entry comes from memory, which hides
    /// its cost. Any other is the user's code, and must run before the lock.
    #[inline(always)]
    fn reading(&self) -> impl FnOnce() -> Timestamp {
        let clock = self.clock.as_system().ok_or_else(|| self.clock.now());
        #[inline(always)]
        move || clock.map_or_else(|read| read, SystemClock::quick_now)
    }

    /// Always in the same order, so that two callers cannot deadlock.
    fn lock_all(&self) -> Vec<Held<'_, Keys>> {
        self.shards.iter().map(|shard| shard.lock()).collect()
    }

    /// Makes every shard ready for several policies. They change together, so the first speaks for all.
    fn mix(&self) {
        if self.shards.first().is_some_and(|first| mixed(&mut first.lock()).is_none()) {
            self.mix_all(&mut self.lock_all());
        }
    }

    fn mix_all(&self, shards: &mut [Held<'_, Keys>]) {
        let quota = Quota::shared(self.bounds.keys(), shards.len());
        for KeyedLimiter { table, policy } in shards.iter_mut().map(|shard| &mut shard.0) {
            table.mix_shard(policy, quota.clone(), self.shards.len());
        }
    }

    /// With `elapsed`, on a new timeline.
    fn open(&self, snapshot: &[u8], elapsed: Option<Duration>, carry: bool) -> Result<(), SnapshotError> {
        let new = elapsed.map(|elapsed| Timeline::New { elapsed, now: self.clock.now() });
        let time = self.load(snapshot, new, carry)?;
        if new.is_none() {
            self.clock.catch_up(time);
        }
        self.hear(None, Operation::Reset);
        Ok(())
    }

    fn load(&self, snapshot: &[u8], new: Option<Timeline>, carry: bool) -> Result<Timestamp, SnapshotError> {
        let mut shards = self.lock_all();
        let timeline = new.unwrap_or(Timeline::Same(latest(&shards)));
        if shards.iter_mut().all(|shard| mixed(shard).is_none()) {
            match Opened::new(snapshot, self.policy(), timeline, self.capacity) {
                Err(error) if error.is_of_other_policy() => {}
                opened => return self.load_plain(&mut shards, &opened?),
            }
        }
        let stored = Stored::of(snapshot, self.policy(), timeline, carry)?;
        self.mix_all(&mut shards);
        let mut tables: Vec<_> = shards.iter_mut().filter_map(|shard| mixed(shard)).collect();
        tables.first().map_or(Ok(()), |first| stored.check_accounts(first))?;
        tables.iter_mut().for_each(|table| table.restart(stored.time));
        stored.accounts(&mut |key, account| {
            tables
                .get_mut(self.shard_number(self.index.hash(key)))
                .is_some_and(|table| table.load(key, &account))
        })?;
        Ok(Timestamp(stored.time))
    }

    fn load_plain(
        &self,
        shards: &mut [Held<'_, Keys>],
        opened: &Opened<'_>,
    ) -> Result<Timestamp, SnapshotError> {
        shards.iter_mut().for_each(|shard| shard.0.table.restart(opened.time));
        for record in opened.records() {
            if let Some(shard) = shards.get_mut(self.shard_number(self.index.hash(record.key))) {
                snapshot::load_key(&mut shard.0.table, opened, &record)?;
            }
        }
        Ok(Timestamp(opened.time))
    }
}

impl<C: Clock> Local for SyncKeyedLimiter<C> {
    fn plan(&self) -> &Plan {
        &self.plan
    }

    fn waiters(&self) -> &Lines<Plan, AcquireError> {
        &self.lines
    }

    fn reserve_as(&self, ask: &Ask<Plan>, max_wait: Duration) -> Result<Decision, Error> {
        let now = self.clock.now();
        self.shard(ask.key).reserve(&ask.terms, ask.key, (&ask.cost).into(), max_wait, now)
    }

    fn charge_as(&self, ask: &Ask<Plan>) -> Result<(), Error> {
        let now = self.clock.now();
        self.shard(ask.key).charge(&ask.terms, ask.key, (&ask.cost).into(), now)
    }

    fn refund_as(&self, ask: &Ask<Plan>, charged_at: Timestamp) -> Result<(), Error> {
        let now = self.clock.now();
        self.shard(ask.key).refund(&ask.terms, ask.key, (&ask.cost).into(), charged_at, now)
    }
}

fn mixed(shard: &mut Keys) -> Option<&mut MixedTable> {
    shard.0.table.memory.changed.as_mut().map(|changed| &mut changed.table)
}

fn latest(shards: &[Held<'_, Keys>]) -> u64 {
    shards.iter().map(|shard| shard.0.time().0).fold(0, u64::max)
}
