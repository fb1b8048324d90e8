//! What to ask of the store for one key, and what to do with its reply.

use alloc::string::String;
use alloc::sync::Arc;
use alloc::vec::Vec;

use super::plans::Plans;
use super::seal::{put_checksum, read_stamp};
use super::view::View;
use super::views::{Asked, Known, Views};
use crate::Timestamp;
use crate::store::expiry::{Lifetime, MARGIN_MS, NANOS_PER_MILLI};
use crate::store::once::{Arrival, Receipt, Sender, is_too_late};
use crate::store::request::{Pending, Subject};
use crate::store::text::{Cursor, put_number};
use crate::store::{Answer, Next, SharedError};

/// Serves any number of keys, which all get one stamp. Its one argument has a request for each, and its
/// reply has that stamp and then a part for each, with tabs between:
///
/// ```text
/// request = PLACE " " CALM SEAL "\t" LINE "\t" KEEP_MS " " EXTRA_MS FOLD "\t"
/// part    = [TTL_MS] ("+" unseen | "=" log) | "!" cause
/// ```
///
/// If `SEAL` is at `PLACE`, the part has what follows it, and any `FOLD` takes the place of the rest. Then
/// any `LINE` is stamped and appended. The expiry is raised to `KEEP_MS` and extended by `EXTRA_MS`, unless
/// the seal was there and the Unix second is before `CALM`. Only a fold of the whole log can shorten it. A value
/// that does not start and end as a log does is left alone.
pub const SCRIPT: &str = include_str!("script.lua");

/// The SHA-1 of [`SCRIPT`], by which Redis knows it. If it were wrong, each call would take two round
/// trips, which the tests on real servers count.
pub const SCRIPT_SHA: &str = "7a368f4b494c9e98f2f9e2fd521610bf5578f61b";

/// A log is folded once its lines take this many bytes, or more than its state. That is about 14 lone
/// calls. Fewer would spend time on snapshots, and more would take memory in Redis.
const FOLD_EVERY: usize = 768;

/// An expiry is set this much later than need be, so that a busy key's is renewed about once a second.
const SLACK_MS: u64 = 1_500;

/// One key's calls, and what is sent for them.
pub struct Ask {
    subject: Subject,
    /// The groups of a line. Empty if it only folds.
    calls: String,
    lifetime: Lifetime,
    frees_quota: bool,
    receipt: Option<Receipt>,
    /// Up to its stamp. Empty if the calls are expected to change nothing.
    pub line: String,
    /// What the reply may be added to.
    basis: Option<Arc<View>>,
    fold: Option<String>,
    kept_until_ms: u64,
    asked: Asked,
}

impl Ask {
    /// Adds its request to the script's argument.
    pub fn spell(&self, out: &mut String) {
        let (len, seal) = self.basis.as_ref().map_or((0, ""), |view| (view.len, &view.seal));
        let Lifetime { keep_ms, extra_ms } = self.lifetime;
        let only_reads = self.line.is_empty() && !self.calls.is_empty();
        let is_plain = self.fold.is_none() && extra_ms == 0;
        put_number(out, "", (len - seal.len()) as u64);
        // The script compares it as text, which is right for times of ten digits, and for 0.
        let calm = self.kept_until_ms.saturating_sub(keep_ms) / 1_000;
        put_number(out, " ", if is_plain && calm >= 1_000_000_000 { calm } else { 0 });
        out.extend([seal, "\t", &self.line]);
        put_number(out, "\t", if only_reads { 0 } else { keep_ms + SLACK_MS });
        put_number(out, " ", extra_ms);
        out.extend([self.fold.as_deref().unwrap_or_default(), "\t"]);
    }

    pub fn frees_quota(&self) -> bool {
        self.frees_quota
    }

    fn add_fold(&mut self, serial: u64) {
        if let Some(view) = &self.basis {
            self.lifetime.keep_ms = self.lifetime.keep_ms.max(view.kept_ms(self.subject.1));
            self.fold = view.fold(serial);
        }
    }

    /// The key as the store had it before this line.
    fn catch_up(&mut self, mut part: Cursor<'_>, plans: &mut Plans) -> Result<Arc<View>, SharedError> {
        let (whole, basis, fold) = (part.0, self.basis.take(), self.fold.take());
        match (part.byte(), basis) {
            (Some(b'+'), Some(mut view)) => {
                if let Some(fold) = fold {
                    Arc::make_mut(&mut view).take_fold(&fold);
                }
                if !part.is_empty() {
                    Arc::make_mut(&mut view).follow(part.0, plans)?;
                }
                Ok(view)
            }
            (Some(b'='), _) => {
                self.kept_until_ms = 0;
                View::of(part.0, plans).map(Arc::new)
            }
            _ => Err(SharedError::of_value(whole)),
        }
    }
}

/// A key's part of a reply.
#[derive(Clone, Copy)]
pub struct Reading<'a> {
    /// The store's part of a seal.
    stamp: &'a [u8],
    part: &'a [u8],
}

impl<'a> Reading<'a> {
    /// Each key's part, or nothing if the reply does not have `count` of them.
    pub fn split(reply: &'a [u8], count: usize) -> impl Iterator<Item = Self> {
        let stamp_len = reply.iter().position(|&byte| byte == b'\n').map_or(0, |place| place + 1);
        let (stamp, parts) = reply.split_at_checked(stamp_len).unwrap_or_default();
        let parts = parts.split(|&byte| byte == b'\t');
        let is_whole = parts.clone().count() == count;
        parts.filter(move |_| is_whole).map(move |part| Self { stamp, part })
    }
}

/// One process's dealings with a store for one scope. A forked child needs its own.
pub struct Session {
    sender: Sender,
    /// Whether the store only appends, and may be sent a command twice.
    is_redis: bool,
    pub views: Views,
}

impl Session {
    pub fn new(seed: u64, is_redis: bool) -> Self {
        Self { sender: Sender::new(seed), is_redis, views: Views::default() }
    }

    pub fn ask<'a, T: 'a>(
        &mut self,
        subject: Subject,
        pendings: impl Iterator<Item = &'a Pending<T>>,
        now: Timestamp,
    ) -> Ask {
        let (known, _) = self.views.get(subject);
        let mut ask = Ask {
            subject,
            calls: String::with_capacity(64),
            lifetime: Lifetime { keep_ms: MARGIN_MS, extra_ms: 0 },
            frees_quota: false,
            receipt: None,
            line: String::new(),
            basis: known.as_ref().and_then(|known| known.view.clone()),
            fold: None,
            kept_until_ms: known.as_ref().map_or(0, |known| known.kept_until_ms),
            asked: Asked::now(subject.0, now),
        };
        let (stamp, mut writes, mut plan) =
            (known.as_ref().map_or(0, |known| known.stamp_at(now)), false, None);
        for Pending { shared, call, supplied, .. } in pendings {
            if plan.replace(&shared.policy) != Some(&shared.policy) {
                ask.calls.extend(["[", &shared.text, "]"]);
            }
            call.spell(*supplied, &mut ask.calls);
            ask.lifetime.cover(shared, call, subject.1);
            ask.frees_quota |= call.operation.frees_quota();
            let view = ask.basis.as_ref().filter(|_| !subject.1);
            let is_denied = || view.is_some_and(|view| view.denial(&shared.policy, call, stamp).is_some());
            writes = writes || call.operation.writes() && !is_denied();
        }
        // A value that could not be used gets no more lines until it has been read again.
        if writes && known.as_ref().is_none_or(|known| known.view.is_some()) {
            if known.is_some_and(|known| core::mem::take(&mut known.owes_fold)) {
                ask.add_fold(self.sender.next_serial());
            }
            self.add_line(&mut ask);
        }
        ask
    }

    /// Adds to `answers` those in a reply, which came `waited_ms` after the calls were first sent. If `ask`
    /// is to be sent again, or as a fold, it has been made ready for that.
    pub fn read(
        &mut self,
        ask: &mut Ask,
        reading: Option<Reading<'_>>,
        (waited_ms, now): (u64, Timestamp),
        answers: &mut Vec<Answer>,
    ) -> Result<Next<()>, SharedError> {
        let Reading { stamp: stamp_text, part } = reading.ok_or(SharedError::Foreign)?;
        let stamp = read_stamp(Cursor(stamp_text).until(b'\n')).ok_or(SharedError::Foreign)?;
        self.sender.hear(stamp);
        let is_redis = self.is_redis;
        let next = self.views.update(ask.subject, |known, plans| {
            // In a Worker, a reply that was asked for later may have come first.
            let mut overtaken = Known::default();
            let known = if known.asked.at <= ask.asked.at { known } else { &mut overtaken };
            // It stays so after an error. Otherwise this lets the view change in place.
            known.view = None;
            let mut part = Cursor(part);
            let ttl_ms = part.number();
            let mut view = ask.catch_up(part, plans)?;
            ask.kept_until_ms = ttl_ms.map_or(ask.kept_until_ms, |ttl_ms| stamp / 1_000 + ttl_ms);
            let next = if ask.calls.is_empty() {
                Next::Done
            } else if ask.line.is_empty() {
                let read = view.read_only(ask.calls.as_bytes(), stamp, plans).filter(|_| !ask.frees_quota);
                read.map_or(Next::Resend(()), |read| (answers.extend(read), Next::Done).1)
            } else {
                ask.line.push_str(str::from_utf8(stamp_text).unwrap_or_default());
                let (view, earlier) = (Arc::make_mut(&mut view), ask.line.len());
                let effect = view.replay(ask.line.as_bytes(), plans, Some(answers))?;
                let (lines, every) = (view.len - view.head_len, FOLD_EVERY.max(view.head_len));
                let (before, after) = ((lines - earlier) / every, lines / every);
                // Whoever first fills the log folds it with their next line, which costs no round trip.
                // If they do not come back, whoever fills it again folds it at once.
                known.owes_fold = is_redis && after > 0 && (before == 0 || known.owes_fold);
                // Under several policies, a charge can count for longer than its caller could tell.
                let needed_ms = stamp / 1_000 + view.idle_in() / NANOS_PER_MILLI + MARGIN_MS / 2;
                // After a reset, a fold takes back the long expiry of a block or a debt.
                let folds = effect.resets || 0 < before && before < after || ask.kept_until_ms < needed_ms;
                match effect.arrival {
                    Arrival::Stale if is_too_late(waited_ms) => Next::TooLate,
                    Arrival::Stale => Next::Resend(()),
                    Arrival::First | Arrival::Repeat if is_redis && folds => Next::Fold(()),
                    Arrival::First | Arrival::Repeat => Next::Done,
                }
            };
            ask.basis = (next != Next::Done).then(|| view.clone());
            let is_denial = |answer: &&Answer| matches!(answer, Answer::Decided(each) if !each.allowed);
            known.hear(view, ask.asked, stamp, answers.iter().filter(is_denial).count() as u32);
            known.kept_until_ms = ask.kept_until_ms;
            known.owes_fold &= next != Next::Fold(());
            Ok(next)
        })?;
        ask.asked = Asked::now(ask.subject.0, now);
        ask.line.clear();
        match next {
            Next::Resend(()) => self.add_line(ask),
            Next::Done => self.sender.free(ask.receipt.take()),
            Next::Fold(()) => {
                self.sender.free(ask.receipt.take());
                ask.calls.clear();
                ask.lifetime = Lifetime::default();
                ask.add_fold(self.sender.next_serial());
            }
            Next::TooLate => {}
        }
        Ok(next)
    }

    fn add_line(&mut self, ask: &mut Ask) {
        let serial = self.sender.next_serial();
        ask.line.reserve(ask.calls.len() + 32);
        if ask.frees_quota && self.is_redis {
            ask.receipt.insert(self.sender.receipt(ask.receipt)).write(&mut ask.line);
            ask.line.push(';');
        }
        ask.line.push_str(&ask.calls);
        put_checksum(&mut ask.line, 0, serial);
    }
}
