//! One algorithm and a few keys, so that firmware links no policy, hash or index.
//!
//! Entries lie side by side, each a key's two words and then its state. An idle state cannot be told from
//! a new one, so an entry that is idle is free, and zeroed storage is an empty table.

use crate::algorithm::Meter;
use crate::bounds::check_cost;
use crate::decision::{Decision, Reason, RuleDecision};
use crate::error::{Error, ErrorKind, const_try};
use crate::gate::{Gate, check_storage, earliest, figures, take};
use crate::key::Key;
use crate::table::{DENIED, KEY_WORDS, OnFull, has_key};
use crate::time::{Moment, NEVER, Timestamp};

/// The smallest table: one algorithm for each of a few keys, in storage of a fixed size.
///
/// Its calls are those of [`Gate`], with a key first, and it decides as a
/// [`KeyedLimiter`](crate::KeyedLimiter) of that one rule does. A call may read every key, so it suits
/// tens of them.
///
/// A key takes two words and its state: 4 for a bucket or a fixed window, 5 for a sliding counter or a
/// window with a lockout, and 2 more than the `state_words` of a sliding window or log.
///
/// ```
/// use tickgate::{KeyedGate, OnFull, Rate, Timestamp, TokenBucket};
///
/// let bucket = TokenBucket::new(Rate::per_minute(3))?;
/// let mut peers = KeyedGate::with_storage(bucket, [0; 16 * 4], OnFull::Deny)?;
/// let now = Timestamp::ZERO;
/// assert!(peers.allow(0xC0FFEE_u32, 3, now)?);
/// assert!(!peers.allow(0xC0FFEE_u32, 1, now)?);
/// assert!(peers.allow(0xFACADE_u32, 1, now)?);
/// # Ok::<(), tickgate::Error>(())
/// ```
#[derive(Clone, Debug)]
pub struct KeyedGate<A, S> {
    meter: A,
    time: u64,
    evictions: u64,
    on_full: OnFull,
    storage: S,
}

impl<A: Copy, const STATE: usize> Gate<A, [u64; STATE]> {
    /// An empty table with this gate's algorithm, in a `const` if you like. It holds as many keys inline as
    /// `WORDS` allow.
    pub const fn keyed<const WORDS: usize>(
        &self,
        on_full: OnFull,
    ) -> Result<KeyedGate<A, [u64; WORDS]>, Error> {
        const_try!(check_storage(WORDS, KEY_WORDS + STATE));
        Ok(KeyedGate { meter: self.meter, time: 0, evictions: 0, on_full, storage: [0; WORDS] })
    }
}

impl<A: Meter, S: AsRef<[u64]> + AsMut<[u64]>> KeyedGate<A, S> {
    /// An empty table that holds as many keys as fit in `storage`. Fails if none does.
    #[inline]
    pub fn with_storage(meter: A, mut storage: S, on_full: OnFull) -> Result<Self, Error> {
        check_storage(storage.as_ref().len(), Self::key_words(&meter))?;
        storage.as_mut().fill(0);
        Ok(Self { meter, time: 0, evictions: 0, on_full, storage })
    }

    /// The words that a key takes. Not a public interface: the C layer checks its caller's storage by it.
    #[doc(hidden)]
    #[inline]
    pub fn key_words(meter: &A) -> usize {
        KEY_WORDS + meter.words()
    }

    /// How many keys it has forgotten while they were not idle. Each started again with a whole limit, so
    /// a count that keeps rising means that the table is too small.
    pub fn evictions(&self) -> u64 {
        self.evictions
    }

    /// Charges `cost` and returns true if it fits. A denial charges nothing.
    #[inline]
    pub fn allow(&mut self, key: impl Into<Key>, cost: u64, now: Timestamp) -> Result<bool, Error> {
        check_cost(cost)?;
        Moment::advance(&mut self.time, now);
        Ok(self.take(&key.into(), cost) == Some(true))
    }

    /// Like [`allow`](Self::allow), with what is left and how long to wait.
    #[inline]
    pub fn check(&mut self, key: impl Into<Key>, cost: u64, now: Timestamp) -> Result<Decision<1>, Error> {
        check_cost(cost)?;
        let (moment, key) = (Moment::advance(&mut self.time, now), key.into());
        let verdict = self.take(&key, cost);
        Ok(self.decision(&key, cost, moment, verdict))
    }

    /// The verdict of [`check`](Self::check), with nothing charged or changed.
    #[inline]
    pub fn peek(&self, key: impl Into<Key>, cost: u64, now: Timestamp) -> Result<Decision<1>, Error> {
        check_cost(cost)?;
        let (moment, key) = (Moment::glance(self.time, now), key.into());
        let state = self.state(&key);
        let allowed = self.meter.admits(state, moment.time, cost);
        let is_refused = state.is_empty() && allowed && cost > 0 && self.room(moment.time).is_none();
        Ok(self.decision(&key, cost, moment, (!is_refused).then_some(allowed)))
    }

    /// Charges `cost` whatever is left, going into debt if need be.
    ///
    /// Fails with [`ErrorKind::Full`] if the key is new and is refused room.
    pub fn charge(&mut self, key: impl Into<Key>, cost: u64, now: Timestamp) -> Result<(), Error> {
        check_cost(cost)?;
        let (time, key) = (Moment::advance(&mut self.time, now).time, key.into());
        if cost > 0 && self.meter.rate().limit > 0 {
            let start = self.find(&key).or_else(|| self.insert(&key));
            let (meter, _, state) = self.entry_mut(start).ok_or(Error::plain(ErrorKind::Full))?;
            meter.add(state, time, cost);
        }
        Ok(())
    }

    /// Gives back `cost` that was charged at `charged_at`, a decision's `at`, if it still counts.
    pub fn refund(
        &mut self,
        key: impl Into<Key>,
        cost: u64,
        charged_at: Timestamp,
        now: Timestamp,
    ) -> Result<(), Error> {
        check_cost(cost)?;
        let time = Moment::advance(&mut self.time, now).time;
        if let Some((meter, _, state)) = self.entry_mut(self.find(&key.into())) {
            meter.refund(state, time, cost, charged_at.0.min(time));
        }
        Ok(())
    }

    /// Forgets the key's charges.
    pub fn reset(&mut self, key: impl Into<Key>, now: Timestamp) {
        Moment::advance(&mut self.time, now);
        if let Some((_, _, state)) = self.entry_mut(self.find(&key.into())) {
            state.fill(0);
        }
    }

    // What follows is inlined or not by what takes least flash and stack on a Cortex-M0.

    /// Charges `cost` if it fits, and says whether it did. Returns `None` if the key is refused room.
    #[inline(always)]
    fn take(&mut self, key: &Key, cost: u64) -> Option<bool> {
        let (mut start, time) = (self.find(key), self.time);
        if start.is_none() {
            // A call that leaves nothing to remember adds no key.
            let allowed = self.meter.admits(&[], time, cost);
            if !allowed || cost == 0 {
                return Some(allowed);
            }
            start = self.insert(key);
        }
        let (meter, [_, high], state) = self.entry_mut(start)?;
        let allowed = take(meter, state, time, cost);
        *high = *high & !DENIED | if allowed { 0 } else { DENIED };
        Some(allowed)
    }

    /// Gives a new key an entry, if it can have one, and returns where that starts.
    #[inline(always)]
    fn insert(&mut self, key: &Key) -> Option<usize> {
        let (start, is_idle) = self.room(self.time)?;
        self.evictions += u64::from(!is_idle);
        let (_, words, state) = self.entry_mut(Some(start))?;
        *words = key.0;
        state.fill(0);
        Some(start)
    }

    /// The entry that a new key would take, and whether it is idle.
    #[inline(always)]
    fn room(&self, time: u64) -> Option<(usize, bool)> {
        let (mut victim, mut least) = (0, u64::MAX);
        for (start, &[_, high], state) in self.entries() {
            let used = self.meter.used(state, time);
            let weight = if high & DENIED == 0 { used } else { used.saturating_add(used) };
            // Near ties go to the first. Otherwise, of buckets that call in turns, the one that has refilled
            // longest would always be forgotten just before its turn, and none would ever be limited.
            if weight < least - least / 8 {
                (victim, least) = (start, weight);
            }
        }
        (least == 0 || self.on_full == OnFull::Evict).then_some((victim, least == 0))
    }

    /// The decision on a call, from what `take` made of it and the state after it.
    #[inline(always)]
    fn decision(&self, key: &Key, cost: u64, moment: Moment, verdict: Option<bool>) -> Decision<1> {
        let (state, time) = (self.state(key), moment.time);
        let at = match verdict {
            Some(true) => time,
            Some(false) => earliest(&self.meter, state, time, cost),
            None => self.soonest_idle(),
        };
        let figures =
            if verdict.is_some() { figures(&self.meter, state, moment) } else { RuleDecision::default() };
        let decision = Decision::alone(moment, at, figures);
        Decision { reason: if verdict.is_some() { decision.reason } else { Some(Reason::Full) }, ..decision }
    }

    #[inline(never)]
    fn soonest_idle(&self) -> u64 {
        let mut soonest = NEVER;
        for (_, _, state) in self.entries() {
            soonest = soonest.min(self.meter.idle_at(state));
        }
        soonest
    }

    /// Where the entry of `key` starts.
    #[inline(never)]
    fn find(&self, key: &Key) -> Option<usize> {
        self.entries().find(|&(_, words, _)| has_key(words, *key)).map(|(start, ..)| start)
    }

    /// Each entry's start, its key's words and its state. `chunks_exact` would link a division and a panic.
    #[inline(always)]
    fn entries(&self) -> impl Iterator<Item = (usize, &[u64; KEY_WORDS], &[u64])> {
        let (mut rest, stride, mut end) = (self.storage.as_ref(), Self::key_words(&self.meter), 0);
        core::iter::from_fn(move || {
            let (key, state) = rest.split_off(..stride)?.split_first_chunk()?;
            end += stride;
            Some((end - stride, key, state))
        })
    }

    /// The state of `key`, which is empty if it is new.
    #[inline(always)]
    fn state(&self, key: &Key) -> &[u64] {
        let rest = self.find(key).and_then(|start| self.storage.as_ref().get(start..));
        rest.and_then(|rest| rest.get(KEY_WORDS..Self::key_words(&self.meter))).unwrap_or_default()
    }

    #[inline(always)]
    fn entry_mut(&mut self, start: Option<usize>) -> Option<(&A, &mut [u64; KEY_WORDS], &mut [u64])> {
        let entry = self.storage.as_mut().get_mut(start?..)?.get_mut(..Self::key_words(&self.meter))?;
        let (key, state) = entry.split_first_chunk_mut()?;
        Some((&self.meter, key, state))
    }
}
