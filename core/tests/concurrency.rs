//! Limits on work in flight: the count, keys and the queue.

mod support;

use std::collections::HashMap;
use std::pin::{Pin, pin};
use std::sync::atomic::AtomicU32;
use std::sync::atomic::Ordering::SeqCst;
use std::task::{Context, Poll, Waker};
use std::time::Duration;

use fastrand::Rng;
use support::{LAST, SECOND, at, hammer};
use tickgate::bindings::concurrency::{Entry, Grant, Pool};
use tickgate::{
    ConcurrencyLimiter, ConcurrencyOptions as Options, ErrorKind, Outcome, SyncConcurrencyLimiter, Timestamp,
};

/// A pool whose callers have names, in which the first letter is the key.
struct Room {
    pool: Pool,
    now: u64,
    working: Vec<(&'static str, Grant)>,
    waiting: HashMap<u64, &'static str>,
    refused: Vec<&'static str>,
}

impl Room {
    fn new(options: Options) -> Self {
        let pool = Pool::new(options).unwrap();
        Self { pool, now: 0, working: Vec::new(), waiting: HashMap::new(), refused: Vec::new() }
    }

    fn enter(&mut self, names: &'static str, priority: i32, deadline: u64) {
        for name in names.split(' ') {
            match self.pool.enter(name[..1].into(), priority, at(deadline), at(self.now)) {
                Entry::Answered(Ok(grant)) => self.working.push((name, grant)),
                Entry::Answered(Err(_)) => self.refused.push(name),
                Entry::Waiting(ticket) => _ = self.waiting.insert(ticket, name),
            }
            self.wake();
        }
    }

    fn wake(&mut self) {
        while let Some(ticket) = self.pool.next_to_wake() {
            let name = self.waiting.remove(&ticket).unwrap();
            match self.pool.answer(ticket).unwrap() {
                Ok(grant) => self.working.push((name, grant)),
                Err(_) => self.refused.push(name),
            }
        }
    }

    fn finish_oldest(&mut self) -> &'static str {
        let (name, grant) = self.working.remove(0);
        self.pool.release(grant, Outcome::Ok, at(self.now));
        self.wake();
        name
    }

    fn finish_all(&mut self) -> String {
        let order: Vec<_> =
            std::iter::from_fn(|| (!self.working.is_empty()).then(|| self.finish_oldest())).collect();
        order.join(" ")
    }
}

fn poll<F: Future>(future: Pin<&mut F>) -> Poll<F::Output> {
    future.poll(&mut Context::from_waker(Waker::noop()))
}

#[test]
fn bad_options_name_their_cause() {
    for (options, kind) in [
        (Options::fixed(1_000_001), ErrorKind::Slots),
        (Options::fixed(1).queue(u32::MAX), ErrorKind::Slots),
        (Options::fixed(1).per_key(1_000_001), ErrorKind::Slots),
        (Options::auto().min_limit(1_000_001), ErrorKind::Slots),
        (Options::auto().min_limit(0), ErrorKind::MinLimit),
        (Options::auto().min_limit(5).max_limit(4), ErrorKind::MinLimit),
        (Options::fixed(5).max_limit(9), ErrorKind::FixedRange),
    ] {
        assert_eq!(SyncConcurrencyLimiter::new(options).unwrap_err().kind(), kind, "{options:?}");
    }
    let error = ConcurrencyLimiter::new(Options::fixed(1).per_key(1)).unwrap_err();
    assert_eq!(error.kind(), ErrorKind::NoKeysOrQueue);
}

#[test]
fn a_limit_of_zero_admits_nothing_and_lets_nobody_wait() {
    for options in [Options::fixed(0), Options::auto().max_limit(0), Options::fixed(5).per_key(0)] {
        let pool = SyncConcurrencyLimiter::new(options.queue(5)).unwrap();
        assert!(pool.try_acquire("", i32::MAX).is_err());
        assert!(!pool.acquire("a", 0, Duration::MAX).unwrap_err().is_timeout());
    }
}

#[test]
fn a_dropped_slot_comes_back_with_no_allocation() {
    let allocations = allocation_counter::measure(|| {
        let pool = ConcurrencyLimiter::new(Options::auto().max_limit(2)).unwrap();
        let held = [(); 2].map(|()| pool.try_acquire(0, at(LAST)).unwrap());
        assert!(pool.try_acquire(0, at(0)).is_none());
        drop(held);
        assert_eq!(pool.status().in_flight, 0);
    });
    assert_eq!(allocations.count_total, 0);
}

#[test]
fn the_queue_serves_priority_then_the_key_that_holds_least_then_arrival() {
    let mut room = Room::new(Options::fixed(2).queue(9));
    room.enter("a1 a2 a3 a4 a5 b1 c1 b2", 0, LAST);
    room.enter("z1", -1, LAST);
    room.enter("u1", 1, LAST);
    assert_eq!(room.finish_all(), "a1 a2 u1 a3 b1 c1 a4 b2 a5 z1");
}

#[test]
fn a_full_queue_refuses_a_newcomer_unless_it_has_more_right_than_another() {
    let mut room = Room::new(Options::fixed(1).queue(3));
    room.enter("a1 a2 a3 a4 a5", 0, LAST);
    room.enter("b1 c1 d1", 0, LAST);
    room.enter("u1", 1, LAST);
    room.enter("z1", -1, LAST);
    assert_eq!(room.refused, ["a5", "a4", "a3", "a2", "d1", "z1"]);
    assert_eq!(room.finish_all(), "a1 u1 b1 c1");
}

#[test]
fn a_key_at_its_limit_waits_without_holding_others_up() {
    let mut room = Room::new(Options::fixed(3).per_key(1).queue(1));
    room.enter("a1 a2 b1", 0, LAST);
    assert_eq!((room.pool.status().in_flight, room.pool.status().waiting), (2, 1));
    assert!(room.pool.try_enter("b".into(), 9, at(0)).unwrap_err().is_key_limit());
    assert_eq!(room.finish_all(), "a1 b1 a2");
}

#[test]
fn a_waiter_past_its_deadline_is_not_served() {
    let mut room = Room::new(Options::fixed(1).queue(3));
    room.enter("a1 b1", 0, SECOND);
    room.enter("c1", 0, SECOND + 1);
    room.now = SECOND;
    assert_eq!(room.finish_all(), "a1 c1");
    assert_eq!(room.refused, ["b1"]);
}

#[test]
fn a_queue_that_stays_full_serves_the_newest_until_the_overload_ends() {
    let mut room = Room::new(Options::fixed(1).queue(3));
    room.enter("a a a a", 0, LAST);
    for _ in 0..16 {
        room.enter("a a", 0, LAST);
        room.finish_oldest();
    }
    room.refused.clear();
    room.enter("a1 a2 a3 a4", 0, LAST);
    assert_eq!(room.refused, ["a", "a", "a1"]);
    assert_eq!(room.finish_all(), "a a4 a3 a2");
    room.enter("a1 a2 a3 a4 a5", 0, LAST);
    assert_eq!(room.finish_all(), "a1 a2 a3 a4");
}

#[test]
fn no_order_of_calls_or_times_makes_or_loses_a_slot() {
    for seed in 0..300 {
        let mut rng = Rng::with_seed(seed);
        let (limit, per_key, queue) = (rng.u32(1..12), rng.u32(1..8), rng.u32(..6));
        let options = if rng.bool() { Options::fixed(limit) } else { Options::auto().max_limit(limit) };
        let mut pool = Pool::new(options.per_key(per_key).queue(queue)).unwrap();
        let (mut held, mut waiting) = (Vec::new(), Vec::new());
        for step in 0..1_200 {
            let (key, priority) = (rng.u64(..4) * rng.u64(..2), rng.i32(-6..6));
            let now = at(if rng.u8(..) == 0 { rng.u64(..=LAST) >> rng.u32(..63) } else { step * 1_000_000 });
            let outcome = [Outcome::Ok, Outcome::Overloaded, Outcome::Ignored][rng.usize(..3)];
            match rng.u8(..10) {
                _ if step >= 1_100 && !held.is_empty() => pool.release(take(&mut held, 0), outcome, now),
                _ if step >= 1_100 => {}
                0..3 if !held.is_empty() => {
                    let place = rng.usize(..held.len());
                    pool.release(take(&mut held, place), outcome, now);
                }
                3 if !waiting.is_empty() => _ = pool.leave(take(&mut waiting, 0), now),
                4 => held.extend(pool.try_enter(key.into(), priority, now).map(|grant| (key, grant))),
                _ => match pool.enter(key.into(), priority, at(rng.u64(..2 * SECOND)), now) {
                    Entry::Answered(answer) => held.extend(answer.map(|grant| (key, grant))),
                    Entry::Waiting(ticket) => waiting.push((key, ticket)),
                },
            }
            while let Some(ticket) = pool.next_to_wake() {
                let (key, _) = waiting.remove(waiting.iter().position(|&(_, its)| its == ticket).unwrap());
                held.extend(pool.answer(ticket).unwrap().map(|grant| (key, grant)));
            }
            let status = pool.status();
            assert_eq!((status.in_flight as usize, status.waiting as usize), (held.len(), waiting.len()));
            assert!(status.in_flight <= limit && status.waiting <= queue && status.limit >= 1, "seed {seed}");
            assert!((0..4).all(|key| held.iter().filter(|(its, _)| *its == key).count() <= per_key as usize));
            assert!(status.in_flight > 0 || status.waiting == 0, "seed {seed}: an idle pool has waiters");
        }
    }

    fn take<T>(from: &mut Vec<(u64, T)>, place: usize) -> T {
        from.remove(place).1
    }
}

#[test]
fn a_dropped_future_leaves_the_queue_and_passes_on_its_slot() {
    let pool = SyncConcurrencyLimiter::new(Options::fixed(1).queue(3)).unwrap();
    let held = pool.try_acquire("", 0).unwrap().into_owned();
    let (mut early, mut late) = (Box::pin(pool.acquire_async("a", 0)), Box::pin(pool.acquire_async("b", 0)));
    let mut last = pin!(pool.acquire_async("c", 0));
    assert!([poll(early.as_mut()), poll(late.as_mut()), poll(last.as_mut())].iter().all(Poll::is_pending));
    drop(early);
    assert_eq!(pool.status().waiting, 2);
    std::thread::spawn(move || held.release(Outcome::Ok)).join().unwrap();
    drop(late);
    assert!(matches!(poll(last), Poll::Ready(Ok(_))));
    assert_eq!((pool.status().in_flight, pool.status().waiting), (0, 0));
}

#[test]
fn a_thread_times_out_and_leaves_the_queue() {
    let pool = SyncConcurrencyLimiter::with_clock(Options::fixed(1).queue(1), || Timestamp::ZERO).unwrap();
    let _held = pool.try_acquire("", 0);
    assert!(pool.acquire("", 0, Duration::from_millis(1)).is_err_and(|refusal| refusal.is_timeout()));
    assert_eq!(pool.status().waiting, 0);
}

#[test]
fn threads_never_pass_the_limit_with_the_lock_or_without() {
    for options in [Options::fixed(3), Options::auto().max_limit(3)] {
        let (pool, inside) = (SyncConcurrencyLimiter::new(options.queue(8)).unwrap(), AtomicU32::new(0));
        let served = hammer(3_000, |thread, call| {
            let key = if (thread + call) % 3 == 0 { "a" } else { "" };
            let slot = pool.acquire(key, 0, Duration::MAX).unwrap();
            let is_within = inside.fetch_add(1, SeqCst) < 3;
            if call % 16 == 0 {
                std::thread::yield_now();
            }
            inside.fetch_sub(1, SeqCst);
            slot.release(Outcome::Ok);
            is_within
        });
        assert_eq!((served, pool.status().in_flight), (24_000, 0));
    }
}
