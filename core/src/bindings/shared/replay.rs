//! From a log to answers, and back to a shorter log.

use alloc::string::String;
use alloc::vec::Vec;
use core::time::Duration;

use base64::Engine;
use base64::engine::general_purpose::STANDARD_NO_PAD;

use super::call::{Call, Verb};
use super::once::{Arrival, Lanes, Mark};
use super::text::{Cursor, put_number};
use super::{SharedError, SharedPolicy};
use crate::policy::Policy;
use crate::time::Moment;
use crate::{Decision, Limiter, Timestamp};

/// What one of the caller's calls came to.
#[derive(Debug)]
pub enum Answer<'a> {
    /// Of a `reserve` or `peek`.
    Decided(&'a Decision),
    /// Of a `look`: a snapshot with the state under the empty key, and the time of the call.
    State(&'a [u8], Timestamp),
    /// Of any other call.
    Done,
}

/// A key, as it stands after the last line of its log. That line is the caller's own.
pub(super) struct Replay<'a> {
    pub shared: &'a SharedPolicy,
    pub limiter: Limiter<Vec<u64>, &'a Policy>,
    pub lanes: Lanes,
    generation: u64,
    /// How many calls came before the last line.
    pub earlier_calls: usize,
    pub calls: usize,
    // The rest is of the last line.
    pub stamp: u64,
    pub mark: Option<Mark>,
    pub arrival: Arrival,
    pub text: &'a [u8],
    pub supplied: bool,
    /// Whether it charged, refunded, blocked or reset.
    pub changed: bool,
    pub writes: bool,
    pub resets: bool,
}

impl SharedPolicy {
    /// Replays a store's reply, and passes on the answer to each call of its last line.
    pub(super) fn replay<'a>(
        &'a self,
        log: &'a [u8],
        answer: &mut dyn FnMut(Answer<'_>),
    ) -> Result<Replay<'a>, SharedError> {
        let Some(rest) = log.strip_prefix(self.header.as_bytes()) else {
            // The short ones are the append script's refusals.
            return Err(match log {
                b"!damaged" => SharedError::Damaged,
                _ if log == b"!version" || log.starts_with(b"tickgate/") => SharedError::Version,
                _ => SharedError::Foreign,
            });
        };
        Replay::run(self, Cursor(rest), answer).ok_or(SharedError::Damaged)
    }
}

impl<'a> Replay<'a> {
    fn run(
        shared: &'a SharedPolicy,
        mut log: Cursor<'a>,
        answer: &mut dyn FnMut(Answer<'_>),
    ) -> Option<Self> {
        let mut replay = Self {
            shared,
            limiter: Limiter::new(&shared.policy),
            lanes: Lanes::default(),
            generation: log.until(b'\n').number()?,
            earlier_calls: 0,
            calls: 0,
            stamp: 0,
            mark: None,
            arrival: Arrival::First,
            text: &[],
            supplied: false,
            changed: false,
            writes: false,
            resets: false,
        };
        if log.skip(b'=') {
            replay.load(log.until(b' '))?;
            log.until(b'\n');
        }
        loop {
            let line = log.until(b' ');
            replay.stamp = log.number().filter(|_| log.skip(b'\n'))?;
            if log.is_empty() {
                replay.earlier_calls = replay.calls;
                return replay.line(line, Some(answer)).map(|()| replay);
            }
            replay.line(line, None)?;
        }
    }

    fn load(&mut self, mut state: Cursor<'_>) -> Option<()> {
        self.limiter.restore(&STANDARD_NO_PAD.decode(state.until(b';').0).ok()?).ok()?;
        while state.skip(b'#') {
            self.lanes.0.push(Mark::read(&mut state)?);
        }
        state.is_empty().then_some(())
    }

    fn line(&mut self, mut line: Cursor<'a>, mut answer: Option<&mut dyn FnMut(Answer<'_>)>) -> Option<()> {
        let stamped = Timestamp::from_nanos(self.stamp.checked_mul(1_000)?).ok()?;
        self.mark = if line.skip(b'#') { Some(Mark::read(&mut line)?) } else { None };
        self.arrival = self.mark.map_or(Arrival::First, |mark| self.lanes.arrive(mark, self.stamp));
        (self.text, self.changed, self.writes, self.resets) = (line.0, false, false, false);
        while !line.is_empty() {
            let call = Call::read(&mut line, &self.shared.policy)?;
            self.calls += 1;
            self.supplied = call.now.is_some();
            self.writes |= call.verb.writes();
            self.resets |= call.verb == Verb::Reset;
            let now = call.now.unwrap_or(stamped);
            match (self.arrival, &mut answer) {
                (Arrival::Stale, _) => {}
                (_, Some(answer)) => self.answer(&call, now, answer)?,
                (_, None) => self.apply(&call, now)?,
            }
        }
        Some(())
    }

    fn answer(&mut self, call: &Call, now: Timestamp, answer: &mut dyn FnMut(Answer<'_>)) -> Option<()> {
        match call.verb {
            Verb::Reserve => {
                let decision =
                    self.limiter.reserve(&call.cost, Duration::from_nanos(call.argument), now).ok()?;
                self.changed |= decision.allowed;
                answer(Answer::Decided(&decision));
            }
            Verb::Peek => {
                let moment = Moment::glance(self.limiter.time, now);
                answer(Answer::Decided(&self.shared.policy.peek(
                    &self.limiter.storage,
                    moment,
                    &call.cost.values,
                    0,
                )));
            }
            Verb::Look => answer(Answer::State(&self.limiter.snapshot(), now)),
            _ => {
                self.apply(call, now)?;
                self.changed = true;
                answer(Answer::Done);
            }
        }
        Some(())
    }

    /// Makes a call whose answer nobody here is waiting for.
    fn apply(&mut self, call: &Call, now: Timestamp) -> Option<()> {
        let (limiter, span) = (&mut self.limiter, Duration::from_nanos(call.argument));
        match call.verb {
            verb if verb.frees_quota() && self.arrival == Arrival::Repeat => {}
            Verb::Peek | Verb::Look => {}
            Verb::Reserve if span.is_zero() => _ = limiter.allow(&call.cost, now).ok()?,
            Verb::Reserve => _ = limiter.reserve(&call.cost, span, now).ok()?,
            Verb::Charge => limiter.charge(&call.cost, now).ok()?,
            Verb::Refund => limiter.refund(&call.cost, Timestamp(call.argument), now).ok()?,
            Verb::Block => limiter.block(span, now).ok()?,
            Verb::Reset => limiter.reset(now),
        }
        Some(())
    }

    /// Writes a log that means the same, and has only a state.
    pub fn fold(&mut self, out: &mut String) {
        put_number(out, &self.shared.header, self.generation);
        out.push_str("\n=");
        STANDARD_NO_PAD.encode_string(self.limiter.snapshot(), out);
        self.lanes.forget(self.stamp);
        for mark in &self.lanes.0 {
            out.push(';');
            mark.write(out);
        }
        put_number(out, " ", self.stamp);
        out.push('\n');
    }
}
