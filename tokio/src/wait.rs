//! Sleeps for the core's lines of waiters.
//!
//! A future may be kept and not polled, as `select!` and `buffered` do. If that stopped its line, it would
//! stop every caller of its key. So each waiter that has to sleep does so in a task of its own.

use std::future::poll_fn;
use std::hash::{BuildHasher, BuildHasherDefault, DefaultHasher};
use std::panic::resume_unwind;
use std::pin::pin;
use std::task::{Poll, ready};
use std::time::Duration;

use tickgate::bindings::Operation;
use tickgate::bindings::wait::{Ask, Booker, Progress, Ticket, refundable};
use tickgate::{Decision, Key};
use tokio::runtime::Handle;
use tokio::time::{Instant, sleep_until};

use crate::Error;

/// A handle on a limiter, which a task can keep.
pub trait Waited: Clone + Send + Sync + 'static {
    type Booker: Booker<Terms: Clone + Send + Sync, Error: Send + Into<Error>>;

    fn booker(&self) -> &Self::Booker;
}

type AskOf<W> = Ask<<<W as Waited>::Booker as Booker>::Terms>;

/// A charge that is given back unless it is kept.
pub struct Booking<W: Waited> {
    limiter: W,
    pub ask: AskOf<W>,
    pub decision: Decision,
    is_kept: bool,
}

impl<W: Waited> Booking<W> {
    pub fn new(limiter: W, ask: AskOf<W>, decision: Decision) -> Self {
        Self { limiter, ask, decision, is_kept: false }
    }

    pub fn keep(mut self) -> Decision {
        self.is_kept = true;
        self.decision
    }
}

impl<W: Waited> Drop for Booking<W> {
    fn drop(&mut self) {
        if let Some(charged_at) = refundable(&self.decision).filter(|_| !self.is_kept) {
            self.limiter.booker().unbook(&self.ask, charged_at);
            self.limiter.booker().hear(Some(self.ask.key), Operation::Refund);
        }
    }
}

/// A place in a line, which is left as soon as the caller's future is dropped.
struct Place<'a, B: Booker> {
    booker: &'a B,
    key: Key,
    ticket: Ticket,
}

impl<B: Booker> Drop for Place<'_, B> {
    fn drop(&mut self) {
        self.booker.leave(self.key, self.ticket);
    }
}

/// Stands in the key's line until admitted.
pub async fn wait<W: Waited>(limiter: &W, ask: &AskOf<W>, timeout: Duration) -> Result<Decision, Error> {
    let (booker, runtime) = (limiter.booker(), Handle::current());
    // The tasks of one runtime run or stall together.
    let group = BuildHasherDefault::<DefaultHasher>::new().hash_one(runtime.id());
    let ticket = match booker.join(ask.clone(), group, timeout, now) {
        (_, Progress::Ended(end)) => return end.map_err(Into::into),
        (ticket, _) => ticket,
    };
    let _place = Place { booker, key: ask.key, ticket };
    match runtime.spawn(sleep_in_line(limiter.clone(), ask.clone(), ticket)).await {
        Ok(end) => end.map(Booking::keep),
        Err(error) => Err(error.try_into_panic().map_or(Error::Shutdown, |panic| resume_unwind(panic))),
    }
}

/// Nobody may be left to take the result, so a booking in it gives itself back.
async fn sleep_in_line<W: Waited>(limiter: W, ask: AskOf<W>, ticket: Ticket) -> Result<Booking<W>, Error> {
    let mut timer = pin!(sleep_until(Instant::now()));
    let end = poll_fn(|context| {
        loop {
            match limiter.booker().poll(ask.key, ticket, context.waker(), now) {
                Progress::Sleep(Some(until)) => timer.as_mut().reset(until.into()),
                Progress::Sleep(None) => return Poll::Pending,
                Progress::Ended(end) => return Poll::Ready(end.map_err(Into::into)),
                Progress::Left => return Poll::Ready(Err(Error::Shutdown)),
            }
            ready!(timer.as_mut().poll(context));
        }
    });
    let decision = end.await?;
    Ok(Booking::new(limiter, ask, decision))
}

fn now() -> std::time::Instant {
    Instant::now().into_std()
}
