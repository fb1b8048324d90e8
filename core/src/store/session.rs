//! What to send to Redis, and what to do with its reply. Each script takes one key and one argument.

use alloc::string::String;
use alloc::vec::Vec;

use super::expiry::Lifetime;
use super::once::{Arrival, MEMORY, Receipt};
use super::text::{Cursor, put_number};
use super::{Answer, SharedError, SharedPolicy};
use crate::operation::Call;

/// Stamps a line and appends it, extends the key's expiry, and replies with the log.
///
/// Its argument is `HEADER GENERATION KEEP_MS EXTRA_MS LINE`. With a `KEEP_MS` of 0 it stores
/// nothing. A value with another header or a wrong checksum is left alone, and the reply starts
/// with `!`. If the server's clock has stepped back, stamps stay ahead of it, and so does the expiry.
pub const APPEND_SCRIPT: &str = include_str!("append.lua");

/// The SHA-1 of [`APPEND_SCRIPT`], by which Redis knows it. If it were wrong, each call would take two
/// round trips, which the tests on real servers count.
pub const APPEND_SHA: &str = "0caeace33b66c07982565e57f7e5e4930ef949da";

/// Puts a state in the place of the lines up to its stamp, if they are still there.
///
/// Its argument is `EXPIRES_AT_MS LOG`. The expiry applies only if no line has come since.
pub const FOLD_SCRIPT: &str = include_str!("fold.lua");

/// The caller whose call is a multiple of this folds, so a fold is one round trip in 17, however
/// many clients share the key. If that caller dies, the next multiple makes up for it.
const FOLD_EVERY: usize = 16;

/// What follows a reply.
#[derive(Debug, PartialEq, Eq)]
pub enum Next {
    /// Every call has its answer.
    Done,
    /// Every call has its answer. Send this to the fold script; it does no harm if that fails.
    Fold(String),
    /// No call took effect. Send this to the append script.
    Resend(String),
    /// No call took effect this time, and it is too late to know that none did before.
    TooLate,
}

/// One process's dealings with Redis for one limiter. A forked child needs its own.
#[derive(Debug)]
pub struct Session {
    /// Starts at random, and rises: the source of generations, lanes and counts.
    serial: u64,
    /// The latest stamp in a reply.
    seen: u64,
    /// Lanes with nothing in flight. One whose reply never came is not used again.
    free_lanes: Vec<u64>,
}

impl Session {
    /// `seed` must be random. 48 of its bits are used.
    pub fn new(seed: u64) -> Self {
        Self { serial: seed & ((1 << 48) - 1), seen: 0, free_lanes: Vec::new() }
    }

    /// The argument of the append script for `calls` on one key, as [`Call::spell`] gave them.
    pub fn request(&mut self, shared: &SharedPolicy, calls: &[u8]) -> String {
        self.serial += 1;
        self.request_on(None, shared, calls)
    }

    /// Adds to `answers` those in a reply, which came `waited_ms` after the calls were first sent.
    pub fn read(
        &mut self,
        shared: &SharedPolicy,
        reply: &[u8],
        waited_ms: u64,
        answers: &mut Vec<Answer>,
    ) -> Result<Next, SharedError> {
        let mut replay = shared.replay(reply, answers)?;
        self.seen = replay.stamp;
        if replay.arrival == Arrival::Stale {
            // Had an earlier copy taken effect, the key would still remember its lane.
            if waited_ms >= MEMORY / 1_000 {
                return Ok(Next::TooLate);
            }
            return Ok(Next::Resend(self.request_on(replay.receipt, shared, replay.text)));
        }
        self.free_lanes.extend(replay.receipt.map(|receipt| receipt.lane));
        // After a reset, a fold takes back the long expiry of a block or a debt.
        if !replay.resets
            && (!replay.writes || replay.calls / FOLD_EVERY == replay.earlier_calls / FOLD_EVERY)
        {
            return Ok(Next::Done);
        }
        let mut fold = String::new();
        put_number(&mut fold, "", replay.expires_at_ms());
        fold.push(' ');
        replay.fold(&mut fold);
        Ok(Next::Fold(fold))
    }

    fn request_on(&mut self, receipt: Option<Receipt>, shared: &SharedPolicy, calls: &[u8]) -> String {
        let (mut lifetime, mut frees_quota, mut unread) = (Lifetime::default(), false, Cursor(calls));
        while let Some((call, supplied)) = Call::read(&mut unread, &shared.policy) {
            lifetime.cover(shared, &call, supplied.is_some());
            frees_quota |= call.operation.frees_quota();
        }
        let mut request = String::with_capacity(128);
        put_number(&mut request, &shared.header, self.serial);
        put_number(&mut request, " ", lifetime.keep_ms);
        put_number(&mut request, " ", lifetime.extra_ms);
        request.push(' ');
        if frees_quota {
            let (lane, count) = match receipt {
                Some(receipt) => (receipt.lane, receipt.count),
                None => (self.free_lanes.pop().unwrap_or(self.serial), self.serial),
            };
            Receipt { lane, count, time: self.seen }.write(&mut request);
            request.push(';');
        }
        request.extend(calls.iter().copied().map(char::from));
        request
    }
}
