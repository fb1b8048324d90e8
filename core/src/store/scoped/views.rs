//! What a process knows of the keys that it has used of late, and how it meets a flood with that.
//!
//! Others' checks and charges only take quota away, so a call that a view denies is denied by the store
//! too, unless someone has given quota back since. This process hears of its own refunds and resets
//! through [`note_freed`]. To hear of others', it trusts a view for a tenth of a second at most.

use alloc::collections::BTreeMap;
use alloc::sync::Arc;
use core::mem::take;
use core::sync::atomic::AtomicU32;
use core::sync::atomic::Ordering::SeqCst;

use super::plans::Plans;
use super::view::View;
use crate::carry::Plan;
use crate::operation::Call;
use crate::store::request::Subject;
use crate::time::NANOS_PER_SECOND;
use crate::{Decision, Key, Timestamp};

/// The longest that a view may deny by itself, in nanoseconds from when it was asked for.
const FRESH: u64 = NANOS_PER_SECOND / 10;

/// One call goes to the store this often, so that the reply is back before the view is too old.
const PROBE_EVERY: u64 = FRESH / 2;

/// One also goes after this many denials, as a Worker's clock stands still until it does some I/O.
const PROBE_AFTER: u32 = 20_000;

/// This many denials in a row are a flood. Fewer are cheap enough to ask about, and then a test that
/// checks a limit and empties Redis finds its key new.
const FLOOD: u32 = 8;

/// A flood is over after this many nanoseconds with no denial from the store.
const CALM: u64 = NANOS_PER_SECOND;

/// The bytes in each of two generations of views: some thousands of keys. One that has been dropped costs
/// a longer reply, and nothing else.
const GENERATION: usize = 2_000_000;

/// Counts of refunds and resets, by a hash of the key. They are static, so that limiters of one scope
/// hear of each other's. Keys that share a count only send a call to the store now and then.
static FREED: [AtomicU32; 256] = [const { AtomicU32::new(0) }; 256];

#[expect(clippy::indexing_slicing, reason = "every byte is an index")]
fn freed(Key([low, high]): Key) -> &'static AtomicU32 {
    let hash = (low ^ high.rotate_left(32)).wrapping_mul(0x9e37_79b9_7f4a_7c15);
    &FREED[usize::from((hash >> 56) as u8)]
}

/// Keeps every view of `key` that was asked for until now from denying by itself.
pub fn note_freed(key: Key) {
    freed(key).fetch_add(1, SeqCst);
}

/// When the store was asked.
#[derive(Clone, Copy, Default)]
pub struct Asked {
    pub at: Timestamp,
    freed: u32,
}

impl Asked {
    pub fn now(key: Key, at: Timestamp) -> Self {
        Self { at, freed: freed(key).load(SeqCst) }
    }
}

/// What the last reply on a key told.
#[derive(Default)]
pub struct Known {
    /// `None` if the value could not be used.
    pub view: Option<Arc<View>>,
    pub asked: Asked,
    /// The reply's stamp.
    stamp: u64,
    /// The store's time, in milliseconds, until which it is sure to keep the key.
    pub kept_until_ms: u64,
    /// Whether this process is to fold the log with its next line.
    pub owes_fold: bool,
    weight: usize,
    denials: u32,
    denied_at: u64,
    probe_at: u64,
    denials_at_hand: u32,
}

impl Known {
    /// The stamp that a call sent `now` would get.
    pub fn stamp_at(&self, now: Timestamp) -> u64 {
        self.stamp.saturating_add(now.0.saturating_sub(self.asked.at.0) / 1_000)
    }

    /// Notes a reply with this `stamp`, which denied `denials` calls.
    pub fn hear(&mut self, view: Arc<View>, asked: Asked, stamp: u64, denials: u32) {
        (self.view, self.asked, self.stamp) = (Some(view), asked, stamp);
        (self.probe_at, self.denials_at_hand) = (asked.at.0 + PROBE_EVERY, 0);
        if asked.at.0 > self.denied_at + CALM {
            self.denials = 0;
        }
        if denials > 0 {
            (self.denials, self.denied_at) = (self.denials.saturating_add(denials), asked.at.0);
        }
    }
}

/// It holds no calls, so clients that may share no timer can still share this.
#[derive(Default)]
pub struct Views {
    young: BTreeMap<Subject, Known>,
    young_weight: usize,
    old: BTreeMap<Subject, Known>,
    pub(super) plans: Plans,
}

impl Views {
    /// The denial of `call`, if its key is being flooded and the store need not be asked.
    #[inline]
    pub(in crate::store) fn deny(
        &mut self,
        key: Key,
        plan: &Plan,
        call: &Call,
        now: Timestamp,
    ) -> Option<Decision> {
        let known = self.young.get_mut(&(key, false)).filter(|known| known.denials >= FLOOD)?;
        let view = known.view.as_ref().filter(|view| !view.is_ahead_of(known.stamp))?;
        if now.0 >= known.asked.at.0 + FRESH || known.asked.freed != freed(key).load(SeqCst) {
            return None;
        }
        if now.0 >= known.probe_at || known.denials_at_hand == PROBE_AFTER {
            (known.probe_at, known.denials_at_hand) = (now.0 + PROBE_EVERY, 0);
            return None;
        }
        known.denials_at_hand += 1;
        view.denial(plan, call, known.stamp_at(now))
    }

    pub(super) fn get(&mut self, subject: Subject) -> (Option<&mut Known>, &mut Plans) {
        (self.young.get_mut(&subject).or_else(|| self.old.get_mut(&subject)), &mut self.plans)
    }

    /// Lends what is known of a key, which then counts as recently used.
    pub(super) fn update<R>(
        &mut self,
        subject: Subject,
        update: impl FnOnce(&mut Known, &mut Plans) -> R,
    ) -> R {
        if self.young_weight > GENERATION {
            (self.old, self.young_weight) = (take(&mut self.young), 0);
        }
        let from_old = || Known { weight: 0, ..self.old.remove(&subject).unwrap_or_default() };
        let known = self.young.entry(subject).or_insert_with(from_old);
        let result = update(known, &mut self.plans);
        let weight = size_of::<Known>() + known.view.as_deref().map_or(0, View::weight);
        self.young_weight = self.young_weight + weight - known.weight;
        known.weight = weight;
        result
    }
}
