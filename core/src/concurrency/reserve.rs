//! Slots that are kept free for some callers.
//!
//! Work that has started cannot be stopped. So a caller that may not wait gets in under overload only
//! if the others have left it a slot. A reserve finds how many that takes: each refusal of one whom it
//! serves adds a slot, and each admission takes a small part of one away. It settles where the
//! refusals are that small part.

/// Each slot in reserve cuts the refusals of callers that want half of the capacity by half, so this
/// many leave under 1 in 4,000. Callers who want more than all of it would only waste more.
const MAX_RESERVE: u32 = 12;

/// Priorities past these, or rather below them, are not told apart by reserves.
pub const MAX_LEVELS: usize = 8;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
enum Usage {
    /// None of its callers has come.
    None,
    /// They have always found over two thirds of it free.
    Shallow,
    Deep,
}

/// It aims to refuse one caller in `PARTS`, and counts slots in as many parts.
#[derive(Clone, Copy, Debug)]
pub struct Reserve<const PARTS: u16> {
    parts: u16,
    /// Since it last aged.
    usage: Usage,
}

impl<const PARTS: u16> Reserve<PARTS> {
    pub const NONE: Self = Self { parts: 0, usage: Usage::None };

    pub fn slots(self) -> u32 {
        self.parts.div_ceil(PARTS).into()
    }

    pub fn note_refusal(&mut self, limit: u32) {
        *self = Self { parts: (self.parts + PARTS).min(most(limit) as u16 * PARTS), usage: Usage::Deep };
    }

    /// One of its callers has found `free` slots.
    pub fn note_admission(&mut self, free: u32) {
        let usage = if 3 * free <= 2 * self.slots() + 2 { Usage::Deep } else { Usage::Shallow };
        *self = Self { parts: self.parts.saturating_sub(1), usage: usage.max(self.usage) };
    }

    /// Gives up what is not used. Otherwise a burst of its callers would starve the rest long after.
    pub fn age(&mut self) {
        self.parts -= match core::mem::replace(&mut self.usage, Usage::None) {
            Usage::None => self.parts.div_ceil(2),
            Usage::Shallow => self.parts.div_ceil(16),
            Usage::Deep => 0,
        };
    }
}

/// The largest reserve under `limit`.
pub fn most(limit: u32) -> u32 {
    MAX_RESERVE.min(limit / 2)
}

/// For each priority that has been refused of late, the slots that lower ones must leave free.
#[derive(Clone, Debug)]
pub struct Priorities([Level; MAX_LEVELS]);

/// It aims to refuse 1 in 1,000, as the work that is ranked first is the work that must not fail.
type Level = (i32, Reserve<1000>);

impl Priorities {
    pub const NONE: Self = Self([(i32::MIN, Reserve::NONE); MAX_LEVELS]);

    /// The slots that a caller of this priority must leave free.
    pub fn kept_from(&self, priority: i32, limit: u32) -> u32 {
        let above = self.0.iter().filter(|(its, reserve)| *its > priority && reserve.slots() > 0);
        let (levels, slots) =
            above.fold((0u32, 0), |(levels, slots), (_, its)| (levels + 1, slots + its.slots()));
        // One more for each further level keeps them in order when the sum is cut.
        slots.min(most(limit) + levels.saturating_sub(1))
    }

    /// Whether a lower priority has been refused of late.
    pub fn outranks_any(&self, priority: i32) -> bool {
        self.0.iter().any(|(its, reserve)| *its < priority && reserve.slots() > 0)
    }

    /// Whether more than one priority has been refused of late.
    pub fn are_several(&self) -> bool {
        self.0.iter().filter(|(_, reserve)| reserve.slots() > 0).count() > 1
    }

    pub fn note_refusal(&mut self, priority: i32, limit: u32) {
        let worth = |(its, reserve): &&mut Level| (*its != priority, reserve.slots() > 0, *its);
        if let Some((its, reserve)) = self.0.iter_mut().min_by_key(worth) {
            if *its < priority || reserve.slots() == 0 {
                (*its, *reserve) = (priority, Reserve::NONE);
            }
            if *its == priority {
                reserve.note_refusal(limit);
            }
        }
    }

    pub fn note_admission(&mut self, priority: i32, free: u32) {
        self.0.iter_mut().filter(|(its, _)| *its == priority).for_each(|(_, its)| its.note_admission(free));
    }

    pub fn age(&mut self) {
        self.0.iter_mut().for_each(|(_, reserve)| reserve.age());
    }
}
