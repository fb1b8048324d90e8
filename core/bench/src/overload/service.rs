//! A service behind a limiter, in virtual time.
//!
//! Workers take admitted requests from a queue with no bound. A reply after the client's deadline is no
//! use, but its work is still done.

use std::cmp::Reverse;
use std::collections::{BinaryHeap, VecDeque};

use super::limiters::Limiter;
use super::scenario::Scenario;
use super::trace::Request;

/// For each request, the time from its arrival to its reply, or `None` if it never got a slot.
pub type Latencies = Vec<Option<u64>>;

pub fn deadline(scenario: &Scenario) -> u64 {
    (scenario.deadline * scenario.mean_ms * 1e6) as u64
}

pub fn play<L: Limiter>(scenario: &Scenario, requests: &[Request], limiter: L) -> Latencies {
    let mut service = Service {
        scenario,
        requests,
        limiter,
        workers: 0,
        queue: VecDeque::new(),
        running: BinaryHeap::new(),
        slots: requests.iter().map(|_| None).collect(),
        latencies: vec![None; requests.len()],
    };
    for (id, request) in requests.iter().enumerate() {
        let workers = f64::from(scenario.workers) * scenario.phases[request.phase].workers;
        service.workers = workers.round().max(1.0) as usize;
        service.run_until(request.arrival);
        if let Some(slot) = service.limiter.arrive(id, request) {
            service.admit(id, slot);
        }
        service.dispatch(request.arrival);
    }
    service.run_until(u64::MAX);
    service.latencies
}

struct Service<'a, L: Limiter> {
    scenario: &'a Scenario,
    requests: &'a [Request],
    limiter: L,
    workers: usize,
    queue: VecDeque<usize>,
    /// When each ends.
    running: BinaryHeap<Reverse<(u64, usize)>>,
    slots: Vec<Option<L::Slot>>,
    latencies: Latencies,
}

impl<L: Limiter> Service<'_, L> {
    fn admit(&mut self, id: usize, slot: L::Slot) {
        self.slots[id] = Some(slot);
        self.queue.push_back(id);
    }

    fn dispatch(&mut self, now: u64) {
        while let Some((id, slot)) = self.limiter.next_served() {
            self.admit(id, slot);
        }
        let is_contended = self.scenario.is_contended;
        while (is_contended || self.running.len() < self.workers)
            && let Some(id) = self.queue.pop_front()
        {
            let crowding = if is_contended { self.running.len() as f64 / self.workers as f64 } else { 0.0 };
            let work = self.requests[id].work as f64 * (1.0 + crowding.powi(2));
            self.running.push(Reverse((now + work as u64, id)));
        }
    }

    fn run_until(&mut self, end: u64) {
        while let Some(&Reverse((now, id))) = self.running.peek()
            && now <= end
        {
            self.running.pop();
            let latency = now - self.requests[id].arrival;
            self.latencies[id] = Some(latency);
            let slot = self.slots[id].take().expect("what runs has a slot");
            self.limiter.release(slot, now, latency > deadline(self.scenario));
            self.dispatch(now);
        }
    }
}
