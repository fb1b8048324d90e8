//! A service with a number of workers behind a pool, and its callers, in virtual time.

use std::cmp::Reverse;
use std::collections::{BinaryHeap, HashMap, VecDeque};

use tickgate::bindings::concurrency::{Entry, Grant, Pool};
use tickgate::{ConcurrencyOptions, Outcome, Timestamp};

/// The mean time of a piece of work. A reply after 20 times as long is late.
const WORK: f64 = 50e6;

/// Callers that send at random, at `load` times the capacity between them.
#[derive(Clone, Copy)]
pub struct Group {
    pub load: f64,
    pub keys: u64,
    pub priority: i32,
}

pub const fn group(load: f64, keys: u64, priority: i32) -> Group {
    Group { load, keys, priority }
}

#[derive(Debug)]
pub struct Served {
    /// For each group, the share of its requests that got a reply in time.
    pub shares: Vec<f64>,
    /// Replies in time, as a share of the capacity.
    pub goodput: f64,
    pub last_limit: u32,
}

#[derive(Clone, Copy)]
struct Request {
    group: usize,
    arrived: u64,
    work: u64,
}

pub fn serve(options: ConcurrencyOptions, workers: usize, groups: &[Group]) -> Served {
    let (mut pool, mut rng) = (Pool::new(options).unwrap(), fastrand::Rng::with_seed(1));
    let load: f64 = groups.iter().map(|group| group.load).sum();
    let (mut sent, mut good) = (vec![0u32; groups.len()], vec![0u32; groups.len()]);
    let (mut waiting, mut admitted) = (HashMap::new(), VecDeque::<(Request, Grant)>::new());
    let (mut ends, mut running) = (BinaryHeap::new(), HashMap::new());
    let (capacity, mut arrival) = (400.0 * workers.max(50) as f64, 0);
    for serial in 0u64.. {
        let end = ends.peek().map(|&Reverse((end, _))| end).filter(|&end| end <= arrival);
        let now = end.unwrap_or(arrival);
        let at = Timestamp::from_nanos(now).unwrap();
        if now as f64 > capacity * WORK / workers as f64 {
            break;
        } else if end.is_some() {
            let (request, grant): (Request, Grant) = running.remove(&ends.pop().unwrap().0.1).unwrap();
            let is_in_time = ((now - request.arrived) as f64) < 20.0 * WORK;
            good[request.group] += u32::from(is_in_time);
            pool.release(grant, if is_in_time { Outcome::Ok } else { Outcome::Overloaded }, at);
        } else {
            arrival += (-(1.0 - rng.f64()).ln() * WORK / workers as f64 / load) as u64;
            let mut left = rng.f64() * load;
            let group = groups.iter().position(|group| (left -= group.load, left < 0.0).1).unwrap();
            let request = Request { group, arrived: now, work: (WORK * (0.25 + 1.5 * rng.f64())) as u64 };
            let key = (group as u64) << 32 | rng.u64(..groups[group].keys);
            sent[group] += 1;
            match pool.enter(key.into(), groups[group].priority, Timestamp::MAX, at) {
                Entry::Answered(answer) => admitted.extend(answer.map(|grant| (request, grant))),
                Entry::Waiting(ticket) => _ = waiting.insert(ticket, request),
            }
        }
        while let Some(ticket) = pool.next_to_wake() {
            let request = waiting.remove(&ticket).unwrap();
            admitted.extend(pool.answer(ticket).unwrap().map(|grant| (request, grant)));
        }
        while running.len() < workers
            && let Some((request, grant)) = admitted.pop_front()
        {
            let id = (serial, running.len());
            ends.push(Reverse((now + request.work, id)));
            running.insert(id, (request, grant));
        }
    }
    Served {
        shares: good.iter().zip(sent).map(|(&good, sent)| f64::from(good) / f64::from(sent)).collect(),
        goodput: f64::from(good.iter().sum::<u32>()) / capacity,
        last_limit: pool.status().limit,
    }
}
