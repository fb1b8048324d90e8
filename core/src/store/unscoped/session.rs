//! What to send to Redis, and what to do with its reply. Each script takes one key and one argument.

use alloc::string::String;
use alloc::vec::Vec;

use crate::operation::Call;
use crate::store::expiry::Lifetime;
use crate::store::once::{Arrival, Receipt, Sender, is_too_late};
use crate::store::text::{Cursor, put_number};
use crate::store::{Answer, Next, SharedError, SharedPolicy};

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

/// One process's dealings with Redis for one limiter. A forked child needs its own.
#[derive(Debug)]
pub struct Session(Sender);

impl Session {
    /// `seed` must be random.
    pub fn new(seed: u64) -> Self {
        Self(Sender::new(seed))
    }

    /// The argument of the append script for `calls` on one key, as [`Call::spell`] gave them.
    pub fn request(&mut self, shared: &SharedPolicy, calls: &[u8]) -> String {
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
        let replay = shared.replay(reply, answers)?;
        self.0.hear(replay.stamp);
        if replay.arrival == Arrival::Stale {
            if is_too_late(waited_ms) {
                return Ok(Next::TooLate);
            }
            return Ok(Next::Resend(self.request_on(replay.receipt, shared, replay.text)));
        }
        self.0.free(replay.receipt);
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
        put_number(&mut request, &shared.header, self.0.next_serial());
        put_number(&mut request, " ", lifetime.keep_ms);
        put_number(&mut request, " ", lifetime.extra_ms);
        request.push(' ');
        if frees_quota {
            self.0.receipt(receipt).write(&mut request);
            request.push(';');
        }
        request.extend(calls.iter().copied().map(char::from));
        request
    }
}
