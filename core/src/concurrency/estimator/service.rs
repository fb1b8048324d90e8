//! For tests: a service behind an estimator, in virtual time.

extern crate std;

use core::cmp::Reverse;
use std::collections::{BinaryHeap, VecDeque};

use super::{Estimator, Outcome};

pub const SECOND: u64 = 1_000_000_000;

/// What happened during one call of [`Service::run`].
#[derive(Debug, Default)]
pub struct Tally {
    pub offered: u32,
    pub refused: u32,
    pub ok: u32,
    pub overloaded: u32,
    /// The least and the greatest limit.
    pub least: u32,
    pub most: u32,
    /// Calls that the workers could have served.
    pub capacity: f64,
}

impl Tally {
    pub fn goodput(&self) -> f64 {
        f64::from(self.ok) / self.capacity
    }
}

pub struct Service {
    pub estimator: Estimator,
    pub workers: usize,
    /// Each call takes from half of this to one and a half times it.
    pub mean: u64,
    /// A later reply is `Overloaded`.
    pub deadline: u64,
    /// The share of calls that need no worker, and end at once with this outcome.
    pub instant: (f64, Outcome),
    /// A call that finds no worker is `Overloaded` at once, and does not wait.
    pub sheds: bool,
    /// Callers find the pool full this many slots early, or half of the limit if that is less.
    pub reserve: u32,
    /// How many callers may wait for a slot.
    pub queue: u32,
    /// Timestamps are multiples of this.
    pub tick: u64,
    pub now: u64,
    waiting: u32,
    /// When each began, and then when those that have a worker end.
    backlog: VecDeque<u64>,
    running: BinaryHeap<Reverse<(u64, u64)>>,
    rng: fastrand::Rng,
    tally: Tally,
}

impl Service {
    pub fn new(workers: usize) -> Self {
        Self {
            estimator: Estimator::new(1, 10_000),
            workers,
            mean: SECOND / 20,
            deadline: u64::MAX,
            instant: (0.0, Outcome::Ok),
            sheds: false,
            reserve: 0,
            queue: 0,
            tick: 1,
            now: 0,
            waiting: 0,
            backlog: VecDeque::new(),
            running: BinaryHeap::new(),
            rng: fastrand::Rng::with_seed(1),
            tally: Tally::default(),
        }
    }

    pub fn limit(&self) -> u32 {
        self.estimator.limit()
    }

    /// Poisson arrivals at `load` times capacity, for as long as `latencies` calls take one after another.
    pub fn run(&mut self, load: f64, latencies: u64) -> Tally {
        let capacity = (self.workers as u64 * latencies) as f64;
        self.tally = Tally { least: u32::MAX, capacity, ..Tally::default() };
        let gap = self.mean as f64 * (1.0 - self.instant.0) / (load * self.workers as f64);
        let (start, mut elapsed) = (self.now, 0.0);
        while elapsed < (latencies * self.mean) as f64 {
            elapsed -= gap * (1.0 - self.rng.f64()).ln();
            self.wait_until(start + elapsed as u64);
            self.call();
        }
        core::mem::take(&mut self.tally)
    }

    /// Returns whether the caller got a slot at once.
    pub fn call(&mut self) -> bool {
        self.tally.offered += 1;
        let has_room = self.has_room();
        if has_room {
            self.start();
        } else {
            self.estimator.found_full(self.stamp());
            *if self.waiting < self.queue { &mut self.waiting } else { &mut self.tally.refused } += 1;
        }
        self.tally.least = self.tally.least.min(self.limit());
        self.tally.most = self.tally.most.max(self.limit());
        has_room
    }

    pub fn wait_until(&mut self, time: u64) {
        while let Some(&Reverse((end, since))) = self.running.peek()
            && end <= time
        {
            self.now = end;
            self.running.pop();
            self.finish(since, if end - since > self.deadline { Outcome::Overloaded } else { Outcome::Ok });
            self.dispatch();
            while self.waiting > 0 && self.has_room() {
                self.waiting -= 1;
                self.start();
            }
        }
        self.now = time;
    }

    pub fn in_flight(&self) -> u32 {
        (self.backlog.len() + self.running.len()) as u32
    }

    fn has_room(&self) -> bool {
        self.in_flight() + self.reserve.min(self.limit() / 2) < self.limit()
    }

    fn stamp(&self) -> u64 {
        self.now - self.now % self.tick
    }

    fn start(&mut self) {
        let since = self.stamp();
        self.estimator.started(since, self.in_flight());
        if self.rng.f64() < self.instant.0 {
            self.finish(since, self.instant.1);
        } else if self.sheds && self.running.len() >= self.workers {
            self.finish(since, Outcome::Overloaded);
        } else {
            self.backlog.push_back(since);
            self.dispatch();
        }
    }

    fn dispatch(&mut self) {
        while self.running.len() < self.workers
            && let Some(since) = self.backlog.pop_front()
        {
            self.running.push(Reverse((self.now + self.mean / 2 + self.rng.u64(..self.mean), since)));
        }
    }

    fn finish(&mut self, since: u64, outcome: Outcome) {
        self.estimator.finished(self.stamp(), since, self.in_flight() + 1, outcome);
        self.tally.ok += u32::from(outcome == Outcome::Ok);
        self.tally.overloaded += u32::from(outcome == Outcome::Overloaded);
    }
}
