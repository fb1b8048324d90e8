//! `acquire`, without the sleeping: the waiters for one key, first come, first served.
//!
//! ```text
//!            Ask          admitted             its time comes
//!  Waiting ───────▶ Asked ────────▶ Settled ─────────────────▶ Go
//!     ▲               │ denied         │ a block, or a stall
//!     └───────────────┴────────────────┘ (Refund)
//! ```
//!
//! Only the front of the line is offered to the limiter, and it books only a few milliseconds ahead.
//! So a small cost cannot pass a large one, leaving is free, and refunds and blocks reach everyone.
//!
//! A [`Line`] has no thread and no clock. Each waiter calls [`Line::poll`] and follows the [`Step`]s
//! until it is told to sleep or that its wait is over. Whoever polls also serves the others.
//!
//! Waiters come in *groups* that run or stall together, such as the tasks of one event loop. Only the
//! first of each group, its *leader*, sleeps until the line's next event. The rest sleep until they are
//! woken or their time is up.

#[cfg(feature = "std")]
mod callers;
mod line;
#[cfg(feature = "std")]
mod lines;
mod places;
mod round;

pub use line::Line;
#[cfg(all(feature = "std", feature = "bindings"))]
pub use lines::refundable;
#[cfg(feature = "std")]
pub use lines::{Ask, Booker, Lines, Progress};

/// The answer to "until when?" if there is none.
const FOREVER: u64 = u64::MAX;

/// How far ahead the front of a line books. A timer that is late by less does not lower the rate.
const BOOK_AHEAD: u64 = 5_000_000;

/// How late a waiter may be before others pass it. A busy event loop is late by tens of milliseconds,
/// and should keep its place. One that is later than this has stalled or gone.
const GRACE: u64 = 250_000_000;

/// The most that are offered to a store at once.
pub(crate) const MAX_ROUND: usize = 512;

/// Names a waiter. The binding counts them up from 1, in order of arrival.
pub type Ticket = u64;

/// A caller of `acquire`. Times are nanoseconds on any clock that does not jump.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Waiter {
    /// Its place in the order.
    pub ticket: Ticket,
    /// The same for waiters that run or stall together.
    pub group: u64,
    /// When it gives up, or `u64::MAX`.
    pub deadline: u64,
}

/// What kind of limiter and runtime a line is in.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Setting {
    /// The limiter answers later, and others change its keys unseen.
    pub is_remote: bool,
    /// Waiters cannot wake each other, and may vanish without leaving, as the requests of a Worker do.
    /// So each looks for itself on a timer, and one that misses its time loses its place until it is back.
    pub is_isolated: bool,
}

/// What to do next. The first four are orders, after which the caller asks again.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Step {
    /// Call `reserve` for this waiter with this `max_wait`, and pass the result to [`Line::answer`].
    Ask(Ticket, u64),
    /// Give back this waiter's booking. It goes on waiting.
    Refund(Ticket),
    /// End this waiter's sleep.
    Wake(Ticket),
    /// This waiter seems to have vanished. Give back any booking, and drop what is held for it.
    Forget(Ticket),
    /// Sleep until this time, which may be `u64::MAX`, or until woken. Then poll again.
    Sleep(u64),
    /// Its turn has come. After this and the rest, call [`Line::leave`].
    Go,
    /// Its time is up.
    TimedOut,
    /// Its cost can never fit.
    Never,
    /// Its `reserve` failed. Raise that error.
    Failed,
}
