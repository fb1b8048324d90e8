//! Equal shares for the keys of one priority, when callers are refused and not queued.
//!
//! A key is *light* if it sends far less than the key that holds most, and holds less too. A reserve is
//! kept for light keys. The key that holds most must leave all of it free, and each other one a part in
//! proportion to what it holds. So light keys find room, and heavy ones draw level.

use alloc::vec::Vec;

use super::holdings::Holdings;
use super::reserve::{MAX_LEVELS, Reserve};
use crate::key::Key;

/// Calls are counted by one byte of a key's hash. A light key that shares a heavy one's count still
/// leaves little free, as it holds little.
const COUNTS: usize = 256;

/// A light key sends under a third as much as the heaviest, by this many calls. Keys that send alike
/// seldom differ so much by chance, and a reserve for them would only be wasted.
const MARGIN: u32 = 8;

/// In a small pool the heaviest key often holds fewer than this for a moment, and light keys stay light.
const FEW: u32 = 3;

#[derive(Debug)]
struct Level {
    priority: i32,
    /// Of the keys that have been refused, the one that holds most.
    heaviest: Key,
    /// It aims to refuse 1 in 64, well inside the 5% that light keys may lose.
    reserve: Reserve<64>,
    /// Whether a key that is behind the heaviest has been refused, in this age and in the last.
    is_uneven: [bool; 2],
}

/// It is empty except under overload.
#[derive(Debug, Default)]
pub struct Shares {
    levels: Vec<Level>,
    /// Recent calls. They halve with each age.
    calls: Vec<u32>,
}

impl Shares {
    /// The slots that `key` must leave free.
    #[inline]
    pub fn kept_from(&self, key: Key, priority: i32, holdings: &Holdings) -> u32 {
        let Some(level) = self.levels.iter().find(|level| level.priority == priority) else { return 0 };
        let (held, most) = (holdings.held(key), holdings.held(level.heaviest));
        let slots = level.reserve.slots().max(level.is_uneven.contains(&true).into());
        if is_light(&self.calls, key, level, holdings) { 0 } else { slots * held / most.max(held).max(1) }
    }

    #[inline]
    pub fn note_call(&mut self, key: Key) {
        if let Some(calls) = self.calls.get_mut(place(key)) {
            *calls = calls.saturating_add(1);
        }
    }

    #[inline]
    pub fn note_admission(&mut self, key: Key, priority: i32, holdings: &Holdings, free: u32) {
        if let Some(level) = self.levels.iter_mut().find(|level| level.priority == priority)
            && is_light(&self.calls, key, level, holdings)
        {
            level.reserve.note_admission(free);
        }
    }

    pub fn note_refusal(&mut self, key: Key, priority: i32, holdings: &Holdings, limit: u32) {
        self.calls.resize(COUNTS, 0);
        let Some(level) = self.levels.iter_mut().find(|level| level.priority == priority) else {
            let level = Level { priority, heaviest: key, reserve: Reserve::NONE, is_uneven: [false; 2] };
            return self.levels.extend((self.levels.len() < MAX_LEVELS).then_some(level));
        };
        let (held, most) = (holdings.held(key), holdings.held(level.heaviest));
        if held > most && !is_light(&self.calls, key, level, holdings) {
            level.heaviest = key;
        }
        level.is_uneven[0] |= held + 2 <= most;
        if is_light(&self.calls, key, level, holdings) {
            level.reserve.note_refusal(limit);
        }
    }

    pub fn age(&mut self) {
        self.calls.iter_mut().for_each(|calls| *calls /= 2);
        self.levels.retain_mut(|level| {
            level.reserve.age();
            level.is_uneven = [false, level.is_uneven[0]];
            level.reserve.slots() > 0 || level.is_uneven[1]
        });
    }

    #[inline]
    pub fn clear(&mut self) {
        self.levels.clear();
        self.calls.clear();
    }
}

fn is_light(calls: &[u32], key: Key, level: &Level, holdings: &Holdings) -> bool {
    let calls = |key| calls.get(place(key)).copied().unwrap_or(0);
    calls(key) < calls(level.heaviest).saturating_sub(MARGIN) / 3
        && holdings.held(key) < holdings.held(level.heaviest).max(FEW)
}

/// The hash has no seed, so that every language sheds the same calls.
#[inline]
fn place(Key([low, high]): Key) -> usize {
    const GOLDEN_RATIO: u64 = 0x9E37_79B9_7F4A_7C15;
    ((low.wrapping_mul(GOLDEN_RATIO) ^ high).wrapping_mul(GOLDEN_RATIO) >> 56) as usize
}
