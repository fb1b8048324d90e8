//! What to send to Redis, and what to do with its reply. Each script takes one key and one argument.

use alloc::string::String;
use alloc::vec::Vec;

use super::call::Call;
use super::expiry::Lifetime;
use super::once::{Arrival, MEMORY, Mark};
use super::text::{Cursor, put_number};
use super::{Answer, SharedError, SharedPolicy};

/// Stamps a line and appends it, extends the key's expiry, and replies with the log.
///
/// Its argument is `HEADER GENERATION KEEP_MS EXTRA_MS LINE`. With a `KEEP_MS` of 0 it stores
/// nothing. A value with another header or a wrong checksum is left alone, and the reply starts
/// with `!`. If the server's clock has stepped back, stamps stay ahead of it, and so does the expiry.
pub const APPEND_SCRIPT: &str = include_str!("append.lua");

/// Puts a state in the place of the lines up to its stamp, if they are still there.
///
/// Its argument is `EXPIRES_AT_MS LOG`. The expiry applies only if no line has come since.
pub const FOLD_SCRIPT: &str = include_str!("fold.lua");

/// The caller whose call is a multiple of this folds, so a fold is one round trip in 17, however
/// many clients share the key. If that caller dies, the next multiple makes up for it.
const FOLD_EVERY: usize = 16;

/// After this many timeouts in a row, calls stop waiting for the store, but for a probe.
const TIMEOUTS_TO_REST: u32 = 5;
const PROBE_EVERY_MS: u64 = 1_000;

/// What follows a reply.
#[derive(Debug, PartialEq, Eq)]
pub enum Next {
    /// Every call has its answer.
    Done,
    /// Every call has its answer. Send this to [`FOLD_SCRIPT`]; it does no harm if that fails.
    Fold(String),
    /// No call took effect. Send this to [`APPEND_SCRIPT`].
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
    timeouts: u32,
    probe_at_ms: u64,
}

impl Session {
    /// `seed` must be random. 48 of its bits are used.
    pub fn new(seed: u64) -> Self {
        Self { serial: seed & ((1 << 48) - 1), seen: 0, free_lanes: Vec::new(), timeouts: 0, probe_at_ms: 0 }
    }

    /// The argument of [`APPEND_SCRIPT`] for `calls` on one key, as [`Call::spell`] gave them.
    pub fn request(&mut self, shared: &SharedPolicy, calls: &[u8]) -> String {
        self.serial += 1;
        self.request_on(None, shared, calls)
    }

    /// Passes on the answers in a reply, which came `waited_ms` after the calls were first sent.
    pub fn read(
        &mut self,
        shared: &SharedPolicy,
        reply: &[u8],
        waited_ms: u64,
        answer: &mut dyn FnMut(Answer<'_>),
    ) -> Result<Next, SharedError> {
        self.timeouts = 0;
        let mut replay = shared.replay(reply, answer)?;
        self.seen = replay.stamp;
        if replay.arrival == Arrival::Stale {
            // Had an earlier copy taken effect, the key would still remember its lane.
            if waited_ms >= MEMORY / 1_000 {
                return Ok(Next::TooLate);
            }
            return Ok(Next::Resend(self.request_on(replay.mark, shared, replay.text)));
        }
        self.free_lanes.extend(replay.mark.map(|mark| mark.lane));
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

    /// Notes that the store gave no reply in time. `now_ms` is on any monotonic clock.
    pub fn timed_out(&mut self, now_ms: u64) {
        self.timeouts = self.timeouts.saturating_add(1);
        if self.timeouts == TIMEOUTS_TO_REST {
            self.probe_at_ms = now_ms + PROBE_EVERY_MS;
        }
    }

    /// Whether to ask the store, or to fail at once. Without this, every call of an outage would
    /// wait, and would queue in the Redis client to be charged when the store is back.
    pub fn may_ask(&mut self, now_ms: u64) -> bool {
        if self.timeouts < TIMEOUTS_TO_REST {
            return true;
        }
        let probes = now_ms >= self.probe_at_ms;
        if probes {
            self.probe_at_ms = now_ms + PROBE_EVERY_MS;
        }
        probes
    }

    fn request_on(&mut self, mark: Option<Mark>, shared: &SharedPolicy, calls: &[u8]) -> String {
        let (mut lifetime, mut frees_quota, mut unread) = (Lifetime::default(), false, Cursor(calls));
        while let Some(call) = Call::read(&mut unread, &shared.policy) {
            lifetime.cover(shared, &call);
            frees_quota |= call.verb.frees_quota();
        }
        let mut request = String::with_capacity(128);
        put_number(&mut request, &shared.header, self.serial);
        put_number(&mut request, " ", lifetime.keep_ms);
        put_number(&mut request, " ", lifetime.extra_ms);
        request.push(' ');
        if frees_quota {
            let (lane, count) = match mark {
                Some(mark) => (mark.lane, mark.count),
                None => (self.free_lanes.pop().unwrap_or(self.serial), self.serial),
            };
            Mark { lane, count, time: self.seen }.write(&mut request);
            request.push(';');
        }
        request.extend(calls.iter().copied().map(char::from));
        request
    }
}
