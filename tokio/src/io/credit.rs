//! The bytes that a stream has been charged for, and has yet to pass.

use std::pin::Pin;
use std::task::{Context, Poll, ready};
use std::time::Duration;
use std::{fmt, io};

use tickgate::bindings::wait::Local;
use tickgate::bindings::{Amounts, can_fit};
use tickgate::{Cost, Key, Policy};
use tokio::time::Instant;

use crate::wait::{Booking, wait};
use crate::{Error, Limiter};

/// A turn passes about this long's worth of bytes. Timers are a millisecond or two late, which a much shorter
/// turn would lose, and a much longer one would be felt by the streams behind it.
const TURN: Duration = Duration::from_millis(20);

/// A quota such as a gigabyte a month has a rate of a few bytes a turn, and should still pass whole chunks.
/// So a turn may also have this many bytes, if they are at most one part in `LEAST_TURNS` of a burst.
const CHUNK: u64 = 64 * 1024;
const LEAST_TURNS: u64 = 64;

type Turn = Pin<Box<dyn Future<Output = Result<Booking<Limiter>, Error>> + Send + Sync>>;

pub struct Credit {
    limiter: Limiter,
    key: Key,
    /// The most that a turn may have, and how much of that the rate brings in a [`TURN`].
    most: usize,
    steady: usize,
    /// The booking that `left` is of.
    booking: Option<Booking<Limiter>>,
    left: usize,
    turn: Option<(usize, Turn)>,
    /// The size of the last turn that was waited for, and when it came.
    waited: Option<(usize, Instant)>,
}

impl fmt::Debug for Credit {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Credit")
            .field("limiter", &self.limiter)
            .field("left", &self.left)
            .finish_non_exhaustive()
    }
}

impl Credit {
    pub fn new(limiter: Limiter, key: Key) -> Result<Self, Error> {
        let policy = limiter.policy();
        if !can_fit(policy, Cost::Amount(1))? {
            return Err(Error::NeverFits);
        }
        // Any longer rule is a quota, and says nothing of the pace.
        let rate = policy.rules().map(|rule| rule.rate()).min_by_key(|rate| (rate.period(), rate.limit()));
        let steady = rate.map(|rate| u128::from(rate.limit()) * TURN.as_nanos() / rate.period().as_nanos());
        let largest = largest_cost(policy);
        let steady = steady.unwrap_or(1).clamp(1, largest.into()) as u64;
        let size = |bytes| usize::try_from(bytes).unwrap_or(usize::MAX);
        let most = size(steady.max(CHUNK.min(largest / LEAST_TURNS)));
        Ok(Self {
            limiter,
            key,
            most,
            steady: size(steady),
            booking: None,
            left: 0,
            turn: None,
            waited: None,
        })
    }

    /// The most bytes that one turn passes.
    pub fn most(&self) -> usize {
        self.most
    }

    /// How many of `wanted` bytes may pass now, which is at least one.
    pub fn poll(&mut self, context: &mut Context<'_>, wanted: usize) -> Poll<io::Result<usize>> {
        if self.left == 0 && self.turn.is_none() {
            self.ask(wanted.min(self.most)).map_err(io::Error::other)?;
        }
        if let Some((size, turn)) = &mut self.turn {
            let (size, booking) = (*size, ready!(turn.as_mut().poll(context)));
            (self.turn, self.waited) = (None, Some((size, Instant::now())));
            (self.booking, self.left) = (Some(booking.map_err(io::Error::other)?), size);
        }
        Poll::Ready(Ok(self.left.min(wanted)))
    }

    pub fn spend(&mut self, bytes: usize) {
        self.left = self.left.saturating_sub(bytes);
        if self.left == 0 {
            self.booking.take().map(Booking::keep);
        }
    }

    /// Gives back what has not been spent.
    pub fn close(&mut self) {
        self.turn = None;
        if let Some(mut booking) = self.booking.take()
            && let Ok(left) = Amounts::to_adjust(self.limiter.policy(), (&self.left).into())
        {
            booking.ask.cost = left;
        }
        self.left = 0;
    }

    fn ask(&mut self, wanted: usize) -> Result<(), Error> {
        let ask = self.limiter.ask(self.key, (&wanted).into())?;
        if let Some(decision) = self.limiter.pass(&ask)? {
            (self.booking, self.left) = (Some(Booking::new(self.limiter.clone(), ask, decision)), wanted);
            return Ok(());
        }
        // Small chunks would each wait for a timer. So while the limit is what holds a stream back, its turns
        // double. One that sends now and then is charged no more than it sends.
        let busy = self.waited.filter(|(_, at)| at.elapsed() < TURN);
        let size = busy.map_or(0, |(last, _)| last.saturating_mul(2).min(self.steady)).max(wanted);
        let (limiter, ask) = (self.limiter.clone(), self.limiter.ask(self.key, (&size).into())?);
        let turn = async move {
            let decision = wait(&limiter, &ask, Duration::MAX).await?;
            Ok(Booking::new(limiter, ask, decision))
        };
        self.turn = Some((size, Box::pin(turn)));
        Ok(())
    }
}

impl Drop for Credit {
    fn drop(&mut self) {
        self.close();
    }
}

/// The largest cost that can ever fit, given that 1 can.
fn largest_cost(policy: &Policy) -> u64 {
    let fits = |cost| can_fit(policy, Cost::Amount(cost)) == Ok(true);
    (0..u64::BITS).rev().fold(0, |found, bit| if fits(found | 1 << bit) { found | 1 << bit } else { found })
}
