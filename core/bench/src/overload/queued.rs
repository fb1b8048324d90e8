//! `SyncConcurrencyLimiter` in virtual time: a clock that is set by hand, and an executor for its waiters.

use std::cell::Cell;
use std::collections::BTreeMap;
use std::pin::Pin;
use std::rc::Rc;
use std::sync::Arc;
use std::sync::mpsc::{Receiver, Sender, channel};
use std::task::{Context, Poll, Wake, Waker};

use tickgate::{Clock, ConcurrencyOptions, SyncConcurrencyLimiter, SyncSlot, Timestamp};

use super::limiters::{Limiter, outcome, timestamp};
use super::trace::Request;

#[derive(Clone, Default)]
pub struct VirtualClock(Rc<Cell<u64>>);

impl Clock for VirtualClock {
    fn now(&self) -> Timestamp {
        timestamp(self.0.get())
    }
}

type Slot = SyncSlot<'static, VirtualClock>;

struct Waiter {
    gives_up_at: u64,
    future: Pin<Box<dyn Future<Output = Option<Slot>>>>,
}

struct Wakeup(usize, Sender<usize>);

impl Wake for Wakeup {
    fn wake(self: Arc<Self>) {
        // Waiters that are dropped at the end may wake others, with nobody left to hear.
        let _ = self.1.send(self.0);
    }
}

pub struct Queued {
    pool: SyncConcurrencyLimiter<VirtualClock>,
    clock: VirtualClock,
    patience: u64,
    /// In order of arrival, which is the order in which they give up.
    waiters: BTreeMap<usize, Waiter>,
    woken: (Sender<usize>, Receiver<usize>),
}

impl Queued {
    /// A caller leaves the queue `patience` after it arrived.
    pub fn new(options: ConcurrencyOptions, patience: u64) -> Self {
        let clock = VirtualClock::default();
        let pool = SyncConcurrencyLimiter::with_clock(options, clock.clone()).expect("the options are valid");
        Self { pool, clock, patience, waiters: BTreeMap::new(), woken: channel() }
    }

    fn advance(&mut self, now: u64) {
        while let Some(first) = self.waiters.first_entry()
            && first.get().gives_up_at <= now
        {
            self.clock.0.set(first.get().gives_up_at);
            first.remove();
        }
        self.clock.0.set(now);
    }

    fn poll(&mut self, id: usize) -> Option<Slot> {
        let waker = Waker::from(Arc::new(Wakeup(id, self.woken.0.clone())));
        let future = self.waiters.get_mut(&id)?.future.as_mut();
        let Poll::Ready(slot) = future.poll(&mut Context::from_waker(&waker)) else { return None };
        self.waiters.remove(&id);
        slot
    }
}

impl Limiter for Queued {
    type Slot = Slot;

    fn arrive(&mut self, id: usize, &Request { arrival, key, priority, .. }: &Request) -> Option<Slot> {
        self.advance(arrival);
        let pool = self.pool.clone();
        let future = async move { pool.acquire_async(key, priority).await.ok().map(SyncSlot::into_owned) };
        self.waiters.insert(id, Waiter { gives_up_at: arrival + self.patience, future: Box::pin(future) });
        self.poll(id)
    }

    fn release(&mut self, slot: Slot, now: u64, is_late: bool) {
        self.advance(now);
        slot.release(outcome(is_late));
    }

    fn next_served(&mut self) -> Option<(usize, Slot)> {
        loop {
            let id = self.woken.1.try_recv().ok()?;
            if let Some(slot) = self.poll(id) {
                return Some((id, slot));
            }
        }
    }
}
