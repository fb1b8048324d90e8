//! Tells overload that lasts from a crowd that comes once.

/// Overload is this many releases that each came after someone was turned away. A crowd of any size
/// that arrives at once counts as one, and at twice capacity this takes about 25 releases.
const ROUNDS_TO_OVERLOAD: u8 = 16;

/// Overload is over after this many releases in a row with nobody turned away or waiting. At 1.05 times
/// capacity, so long a run is rare.
const RELEASES_TO_CALM: u8 = 128;

/// It counts events and not time, so it suits work of microseconds or of minutes, and needs no clock.
#[derive(Clone, Copy, Debug)]
pub struct Strain {
    has_fresh_loss: bool,
    rounds: u8,
    quiet_releases: u8,
}

impl Strain {
    pub const CALM: Self = Self { has_fresh_loss: false, rounds: 0, quiet_releases: 0 };

    #[inline]
    pub fn is_calm(self) -> bool {
        !self.has_fresh_loss && self.rounds == 0
    }

    #[inline]
    pub fn is_overloaded(self) -> bool {
        self.rounds == ROUNDS_TO_OVERLOAD
    }

    /// A caller was refused, was shed from the queue, or gave up.
    pub fn note_loss(&mut self) {
        self.has_fresh_loss = true;
    }

    pub fn note_release(&mut self, has_waiters: bool) {
        if core::mem::take(&mut self.has_fresh_loss) {
            self.rounds = ROUNDS_TO_OVERLOAD.min(self.rounds + 1);
            self.quiet_releases = 0;
        } else if has_waiters {
            self.quiet_releases = 0;
        } else {
            self.quiet_releases += 1;
        }
        if self.quiet_releases == RELEASES_TO_CALM {
            *self = Self::CALM;
        }
    }
}
