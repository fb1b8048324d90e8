//! How a policy reaches the code of an extended window.

use core::fmt;

use super::{ExtendedWindow, Steps, TokenBucket};

/// A window, and a pointer to its code.
///
/// A policy calls every algorithm that it might hold, so firmware links them all. It calls this one only
/// through the pointer, so firmware that makes no such rule links none of it.
#[derive(Clone, Copy)]
pub(crate) struct Linked {
    pub window: ExtendedWindow,
    steps: fn(&ExtendedWindow) -> &dyn Steps,
}

// Every policy has room for eight of the largest algorithm, so this one must not be it.
const _: () = assert!(size_of::<Linked>() <= size_of::<TokenBucket>());

impl Linked {
    pub const fn new(window: ExtendedWindow) -> Self {
        Self { window, steps: |window| window }
    }

    #[inline]
    pub fn steps(&self) -> &dyn Steps {
        (self.steps)(&self.window)
    }
}

/// One function may have several addresses, so the pointer is left out.
impl PartialEq for Linked {
    fn eq(&self, other: &Self) -> bool {
        self.window == other.window
    }
}

impl Eq for Linked {}

impl fmt::Debug for Linked {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.window.fmt(f)
    }
}
