//! From a log to answers, and back to a shorter log.

use alloc::string::String;
use alloc::vec::Vec;

use base64::Engine;
use base64::engine::general_purpose::STANDARD_NO_PAD;

use crate::operation::{Applied, Call, Operation};
use crate::policy::closed_until;
use crate::store::expiry::{NANOS_PER_MILLI, kept_ms};
use crate::store::once::{Arrival, Lanes, Receipt};
use crate::store::text::{Cursor, put_number};
use crate::store::{Answer, SharedError, SharedPolicy};
use crate::{Limiter, Policy, Timestamp};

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
    pub receipt: Option<Receipt>,
    pub arrival: Arrival,
    pub text: &'a [u8],
    pub supplied: bool,
    /// Whether it charged, refunded, blocked or reset.
    pub changed: bool,
    pub writes: bool,
    pub resets: bool,
}

impl SharedPolicy {
    /// Replays a store's reply, and adds to `answers` one for each call of its last line.
    pub(super) fn replay<'a>(
        &'a self,
        log: &'a [u8],
        answers: &mut Vec<Answer>,
    ) -> Result<Replay<'a>, SharedError> {
        let rest = log.strip_prefix(self.header.as_bytes()).ok_or_else(|| SharedError::of_value(log))?;
        Replay::run(self, Cursor(rest), answers).ok_or(SharedError::Damaged)
    }
}

impl<'a> Replay<'a> {
    fn run(shared: &'a SharedPolicy, mut log: Cursor<'a>, answers: &mut Vec<Answer>) -> Option<Self> {
        let mut replay = Self {
            shared,
            limiter: Limiter::new(shared.policy()),
            lanes: Lanes::default(),
            generation: log.until(b'\n').number()?,
            earlier_calls: 0,
            calls: 0,
            stamp: 0,
            receipt: None,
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
                return replay.line(line, Some(answers)).map(|()| replay);
            }
            replay.line(line, None)?;
        }
    }

    fn load(&mut self, mut state: Cursor<'_>) -> Option<()> {
        self.limiter.restore(&STANDARD_NO_PAD.decode(state.until(b';').0).ok()?).ok()?;
        while state.skip(b'#') {
            self.lanes.0.push(Receipt::read(&mut state)?);
        }
        state.is_empty().then_some(())
    }

    /// Only the last line has `answers`.
    fn line(&mut self, mut line: Cursor<'a>, mut answers: Option<&mut Vec<Answer>>) -> Option<()> {
        let stamped = Timestamp::from_nanos(self.stamp.checked_mul(1_000)?).ok()?;
        self.receipt = if line.skip(b'#') { Some(Receipt::read(&mut line)?) } else { None };
        self.arrival = self.receipt.map_or(Arrival::First, |receipt| self.lanes.arrive(receipt, self.stamp));
        (self.text, self.changed, self.writes, self.resets) = (line.0, false, false, false);
        while !line.is_empty() {
            let (call, supplied) = Call::read(&mut line, &self.shared.policy)?;
            self.calls += 1;
            self.supplied = supplied.is_some();
            self.writes |= call.operation.writes();
            self.resets |= call.operation == Operation::Reset;
            let now = supplied.unwrap_or(stamped);
            let outcome = match self.arrival {
                Arrival::Stale => continue,
                Arrival::Repeat if call.operation.frees_quota() => Applied::Done,
                // Most of a log is others' checks, whose figures nobody here reads.
                _ if answers.is_none() && call.operation == Operation::Reserve && call.argument == 0 => {
                    self.limiter.allow(&call.cost, now).ok()?;
                    continue;
                }
                Arrival::First | Arrival::Repeat => self.limiter.apply(&call, now).ok()?,
            };
            if let Some(answers) = &mut answers {
                let denied = matches!(&outcome, Applied::Decided(decision) if !decision.allowed);
                self.changed |= call.operation.writes() && !denied;
                answers.push(match outcome {
                    Applied::Decided(decision) => Answer::Decided(decision),
                    Applied::Done => Answer::Done,
                    Applied::Look => Answer::State(self.limiter.snapshot(), now),
                });
            }
        }
        Some(())
    }

    /// The Unix time in milliseconds from which the store may drop the key, if no call follows.
    pub fn expires_at_ms(&self) -> u64 {
        let (state, time) = (&self.limiter.storage, self.limiter.time);
        let idle_in = self.shared.policy.idle_at(state).saturating_sub(time);
        let closed = (closed_until(state).saturating_sub(time), self.shared.horizon);
        let from = if self.supplied { self.stamp / 1_000 } else { time / NANOS_PER_MILLI };
        from + kept_ms(idle_in, closed, &self.lanes, self.stamp, self.supplied)
    }

    /// Writes a log that means the same, and has only a state.
    pub fn fold(&self, out: &mut String) {
        put_number(out, &self.shared.header, self.generation);
        out.push_str("\n=");
        STANDARD_NO_PAD.encode_string(self.limiter.snapshot(), out);
        for receipt in self.lanes.remembered(self.stamp) {
            out.push(';');
            receipt.write(out);
        }
        put_number(out, " ", self.stamp);
        out.push('\n');
    }
}
