//! Those who wait for a slot, in a lane for each key and priority.
//!
//! The next to be served has the greatest priority, and then the key that holds least. Keys that hold
//! alike take turns. Within a lane the oldest goes first, until overload lasts. A queue that stays
//! full would then make every caller wait its whole length, so the newest goes first and the oldest
//! is shed.

use alloc::collections::VecDeque;
use alloc::vec::Vec;
use core::cmp::Reverse;

use super::holdings::Holdings;
use crate::key::Key;

#[derive(Clone, Copy, Debug)]
pub struct Waiter {
    /// Tickets rise in order of arrival.
    pub ticket: u64,
    pub key: Key,
    pub priority: i32,
    pub deadline: u64,
}

#[derive(Debug)]
struct Lane {
    key: Key,
    priority: i32,
    /// Tickets and deadlines, oldest first. It is never empty.
    waiters: VecDeque<(u64, u64)>,
    /// When it was last served, on the count that gives tickets.
    served_at: Option<u64>,
}

impl Lane {
    fn oldest(&self) -> u64 {
        self.waiters.front().map_or(0, |&(ticket, _)| ticket)
    }

    fn newest(&self) -> u64 {
        self.waiters.back().map_or(0, |&(ticket, _)| ticket)
    }

    /// The least goes first.
    fn turn(&self, is_overloaded: bool) -> i64 {
        match self.served_at {
            Some(served_at) => served_at.max(self.oldest()) as i64,
            None if is_overloaded => -(self.newest() as i64),
            None => self.oldest() as i64,
        }
    }

    /// What its key would hold if all of it were served.
    fn claim(&self, holdings: &Holdings) -> usize {
        holdings.held(self.key) as usize + self.waiters.len()
    }
}

#[derive(Debug, Default)]
pub struct Queue {
    lanes: Vec<Lane>,
    len: u32,
    count: u64,
}

impl Queue {
    #[inline]
    pub fn len(&self) -> u32 {
        self.len
    }

    /// Adds a waiter, and returns its ticket.
    pub fn push(&mut self, key: Key, priority: i32, deadline: u64) -> u64 {
        (self.len, self.count) = (self.len + 1, self.count + 1);
        let waiter = (self.count, deadline);
        match self.lanes.iter_mut().find(|lane| (lane.key, lane.priority) == (key, priority)) {
            Some(lane) => lane.waiters.push_back(waiter),
            None => self.lanes.push(Lane { key, priority, waiters: [waiter].into(), served_at: None }),
        }
        self.count
    }

    /// Takes out the next to be served, among those whose key, priority and holding `fit`.
    pub fn pop(
        &mut self,
        holdings: &Holdings,
        is_overloaded: bool,
        fits: impl Fn(Key, i32, u32) -> bool,
    ) -> Option<Waiter> {
        let lanes =
            self.lanes.iter_mut().enumerate().map(|(place, lane)| (holdings.held(lane.key), place, lane));
        let (_, place, lane) = lanes
            .filter(|(held, _, lane)| fits(lane.key, lane.priority, *held))
            .min_by_key(|(held, _, lane)| (Reverse(lane.priority), *held, lane.turn(is_overloaded)))?;
        self.count += 1;
        lane.served_at = Some(self.count);
        let index = if is_overloaded { lane.waiters.len() - 1 } else { 0 };
        self.take(place, index)
    }

    /// Takes out the waiter with least right to stay. Among equals that is the one who has just come,
    /// until overload lasts.
    pub fn shed(&mut self, holdings: &Holdings, is_overloaded: bool) -> Option<Waiter> {
        let (place, lane) = self.lanes.iter().enumerate().max_by_key(|(_, lane)| {
            let age = if is_overloaded { !lane.oldest() } else { lane.newest() };
            (Reverse(lane.priority), lane.claim(holdings), age)
        })?;
        self.take(place, if is_overloaded { 0 } else { lane.waiters.len() - 1 })
    }

    pub fn remove(&mut self, ticket: u64) -> Option<Waiter> {
        let (place, index) = self.lanes.iter().enumerate().find_map(|(place, lane)| {
            Some((place, lane.waiters.binary_search_by_key(&ticket, |&(its, _)| its).ok()?))
        })?;
        self.take(place, index)
    }

    fn take(&mut self, place: usize, index: usize) -> Option<Waiter> {
        let lane = self.lanes.get_mut(place)?;
        let (ticket, deadline) = lane.waiters.remove(index)?;
        let waiter = Waiter { ticket, key: lane.key, priority: lane.priority, deadline };
        if lane.waiters.is_empty() {
            self.lanes.swap_remove(place);
        }
        self.len -= 1;
        Some(waiter)
    }
}
