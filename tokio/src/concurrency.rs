//! A limit on work in flight.

use std::time::Duration;

use tickgate::{ConcurrencyOptions, ConcurrencyStatus, Key, Refusal, SyncConcurrencyLimiter, SyncSlot};

use crate::{Error, TokioClock};

/// One slot of a [`ConcurrencyLimiter`], which can move to any task.
///
/// `release(outcome)` frees it. To drop it, as `?`, a panic or a cancelled task does, frees it too, but
/// teaches an automatic limit nothing.
pub type Slot = SyncSlot<'static, TokioClock>;

/// A limit on how much runs at once, with keys, priorities and a queue. A clone is the same limiter.
///
/// With no keys to tell apart, pass `""`. A greater priority goes first. **With no `queue` in its options,
/// `acquire` never waits.**
///
/// ```
/// use tickgate_tokio::{ConcurrencyLimiter, ConcurrencyOptions, Outcome};
///
/// # #[tokio::main(flavor = "current_thread")]
/// # async fn main() -> Result<(), Box<dyn std::error::Error>> {
/// let pool = ConcurrencyLimiter::new(ConcurrencyOptions::auto().per_key(3).queue(50))?;
/// let slot = pool.acquire("alice", 0).await?;
/// tokio::spawn(async move { slot.release(Outcome::Ok) }).await?;
/// assert_eq!(pool.status().in_flight, 0);
/// # Ok(())
/// # }
/// ```
#[derive(Clone, Debug)]
pub struct ConcurrencyLimiter(SyncConcurrencyLimiter<TokioClock>);

impl ConcurrencyLimiter {
    /// Fails if an option is out of bounds.
    pub fn new(options: ConcurrencyOptions) -> Result<Self, Error> {
        Ok(Self(SyncConcurrencyLimiter::with_clock(options, TokioClock::new())?))
    }

    /// A slot, if there is room now.
    pub fn try_acquire(&self, key: impl Into<Key>, priority: i32) -> Result<Slot, Refusal> {
        self.0.try_acquire(key, priority).map(SyncSlot::into_owned)
    }

    /// Waits in the queue for a slot. A full queue refuses at once. To drop the future is to leave the queue.
    pub fn acquire(
        &self,
        key: impl Into<Key>,
        priority: i32,
    ) -> impl Future<Output = Result<Slot, Refusal>> + Send {
        self.acquire_timeout(key, priority, Duration::MAX)
    }

    /// Like [`acquire`](Self::acquire), but it is refused after `timeout`.
    pub fn acquire_timeout(
        &self,
        key: impl Into<Key>,
        priority: i32,
        timeout: Duration,
    ) -> impl Future<Output = Result<Slot, Refusal>> + Send {
        // Only a caller that has to wait makes a timer.
        let timer = async move {
            match timeout {
                Duration::ZERO => {}
                Duration::MAX => std::future::pending().await,
                _ => tokio::time::sleep(timeout).await,
            }
        };
        let key = key.into();
        async move { self.0.acquire_until(key, priority, timer).await.map(SyncSlot::into_owned) }
    }

    /// The limit, how much of it is taken, and how many wait.
    pub fn status(&self) -> ConcurrencyStatus {
        self.0.status()
    }
}
