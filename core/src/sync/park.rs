//! How a thread sleeps until it is woken.

use alloc::sync::Arc;
use alloc::task::Wake;
use core::task::Waker;
use std::thread::{self, Thread};
use std::time::Instant;

struct Unpark(Thread);

impl Wake for Unpark {
    fn wake(self: Arc<Self>) {
        self.0.unpark();
    }
}

/// Wakes the present thread.
pub fn unparker() -> Waker {
    Arc::new(Unpark(thread::current())).into()
}

/// It may return early.
pub fn park_until(until: Option<Instant>) {
    match until {
        Some(until) => thread::park_timeout(until.saturating_duration_since(Instant::now())),
        None => thread::park(),
    }
}
