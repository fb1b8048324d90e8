//! The limiters that refuse at once, behind one trait.

use std::time::Duration;

use tickgate::{ConcurrencyLimiter, Outcome, Slot, Timestamp};
use tower_acc::Algorithm;

use super::trace::Request;

pub trait Limiter {
    type Slot;

    /// A slot, if there is one at once.
    fn arrive(&mut self, id: usize, request: &Request) -> Option<Self::Slot>;

    fn release(&mut self, slot: Self::Slot, now: u64, is_late: bool);

    /// A request that waited, and now has a slot.
    fn next_served(&mut self) -> Option<(usize, Self::Slot)> {
        None
    }
}

pub fn timestamp(nanos: u64) -> Timestamp {
    Timestamp::from_nanos(nanos).expect("no scenario lasts for centuries")
}

pub fn outcome(is_late: bool) -> Outcome {
    if is_late { Outcome::Overloaded } else { Outcome::Ok }
}

impl<'a> Limiter for &'a ConcurrencyLimiter {
    type Slot = Slot<'a>;

    fn arrive(&mut self, _: usize, request: &Request) -> Option<Slot<'a>> {
        self.try_acquire(request.priority, timestamp(request.arrival))
    }

    fn release(&mut self, slot: Slot<'a>, now: u64, is_late: bool) {
        slot.release(outcome(is_late), timestamp(now));
    }
}

/// A count of free slots. It is the yardstick, so it shares no code with tickgate.
pub struct Fixed(pub u32);

impl Limiter for Fixed {
    type Slot = ();

    fn arrive(&mut self, _: usize, _: &Request) -> Option<()> {
        self.0.checked_sub(1).map(|left| self.0 = left)
    }

    fn release(&mut self, (): (), _: u64, _: bool) {
        self.0 += 1;
    }
}

/// An algorithm of tower-acc's, fed as its own middleware feeds it, which reads the real clock.
#[derive(Default)]
pub struct Peer<A> {
    algorithm: A,
    in_flight: usize,
}

impl<A: Algorithm> Limiter for Peer<A> {
    /// When it was taken.
    type Slot = u64;

    fn arrive(&mut self, _: usize, request: &Request) -> Option<u64> {
        let has_room = self.in_flight < self.algorithm.max_concurrency();
        self.in_flight += usize::from(has_room);
        has_room.then_some(request.arrival)
    }

    fn release(&mut self, since: u64, now: u64, is_late: bool) {
        self.in_flight -= 1;
        self.algorithm.update(Duration::from_nanos(now - since), self.in_flight, is_late, false);
    }
}
