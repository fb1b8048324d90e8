//! Waiters in order of their tickets.

use alloc::collections::VecDeque;

use super::round::Answer;
use super::{Step, Ticket, Waiter};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum State {
    Waiting,
    Asked,
    /// Others of its round have no answer yet.
    Answered(Answer),
    /// Its wait ends this way, at this time.
    Settled(Step, u64),
    /// So that leaving costs no more in a long line, a place stays until half of them are empty.
    Empty,
}

#[derive(Clone, Copy, Debug)]
pub struct Place {
    pub waiter: Waiter,
    pub state: State,
    /// When it will poll by itself. 0 while it is awake, or has been woken.
    pub alarm: u64,
    /// Whether it stays past its deadline for an answer that is on its way.
    pub lingers: bool,
}

#[derive(Debug, Default)]
pub struct Places {
    all: VecDeque<Place>,
    empty: usize,
    /// Every place before this ticket is settled or empty.
    unsettled_from: Ticket,
}

impl Places {
    pub fn len(&self) -> usize {
        self.all.len() - self.empty
    }

    /// How many places, empty ones too, come before `ticket`.
    pub fn index(&self, ticket: Ticket) -> usize {
        match self.all.front() {
            Some(first) if first.waiter.ticket >= ticket => 0,
            _ => self.all.partition_point(|place| place.waiter.ticket < ticket),
        }
    }

    /// The places from `ticket` on.
    pub fn from(&self, ticket: Ticket) -> impl Iterator<Item = &Place> {
        self.all.range(self.index(ticket)..).filter(|place| place.state != State::Empty)
    }

    pub fn get(&self, ticket: Ticket) -> Option<&Place> {
        self.all.get(self.index(ticket)).filter(|place| place.is_of(ticket))
    }

    pub fn get_mut(&mut self, ticket: Ticket) -> Option<&mut Place> {
        self.all.get_mut(self.index(ticket)).filter(|place| place.is_of(ticket))
    }

    pub fn first_unsettled(&mut self) -> Option<Place> {
        let is_unsettled = |place: &&Place| !matches!(place.state, State::Settled(..));
        let found = self.from(self.unsettled_from).find(is_unsettled).copied();
        self.unsettled_from = found.map_or(Ticket::MAX, |place| place.waiter.ticket);
        found
    }

    pub fn set(&mut self, ticket: Ticket, state: State) {
        if let Some(place) = self.get_mut(ticket) {
            place.state = state;
            if state == State::Waiting {
                self.unsettled_from = self.unsettled_from.min(ticket);
            }
        }
    }

    pub fn insert(&mut self, place: Place) {
        let (ticket, index) = (place.waiter.ticket, self.index(place.waiter.ticket));
        match self.all.get_mut(index).filter(|found| found.waiter.ticket == ticket) {
            Some(found) => {
                debug_assert_eq!(found.state, State::Empty);
                (*found, self.empty) = (place, self.empty - 1);
            }
            None => self.all.insert(index, place),
        }
        self.unsettled_from = self.unsettled_from.min(ticket);
    }

    pub fn remove(&mut self, ticket: Ticket) -> Option<Place> {
        let place = self.get_mut(ticket)?;
        let removed = core::mem::replace(place, Place { state: State::Empty, ..*place });
        self.empty += 1;
        while self.all.front().is_some_and(|first| first.state == State::Empty) {
            self.all.pop_front();
            self.empty -= 1;
        }
        if self.empty * 2 > self.all.len() {
            self.all.retain(|place| place.state != State::Empty);
            self.empty = 0;
        }
        Some(removed)
    }
}

impl Place {
    fn is_of(&self, ticket: Ticket) -> bool {
        self.waiter.ticket == ticket && self.state != State::Empty
    }
}
