//! From a log to a key and its answers, and back to a shorter log.

use alloc::string::String;
use alloc::vec::Vec;

use base64::Engine;
use base64::engine::general_purpose::STANDARD_NO_PAD;

use super::HEADER;
use super::plans::Plans;
use super::seal::{Sealed, put_checksum, put_stamp};
use crate::carry::{Account, Plan};
use crate::operation::{Call, Operation};
use crate::policy::closed_until;
use crate::snapshot::{self, Stored, Timeline};
use crate::store::expiry::kept_ms;
use crate::store::once::{Arrival, Lanes, Receipt};
use crate::store::text::Cursor;
use crate::store::{Answer, SharedError};
use crate::time::Moment;
use crate::{Decision, Key, Timestamp};

/// A key, as it stands at some place in its log.
#[derive(Clone, Default)]
pub struct View {
    account: Option<Account<'static>>,
    /// The key's time. On the store's clock it moves by the gaps between stamps, so if that clock steps
    /// back, the key goes on at its rate.
    time: u64,
    lanes: Lanes,
    /// The log's length up to here, and how much of that is its header and state.
    pub len: usize,
    pub head_len: usize,
    /// The seal that ends here, and its stamp.
    pub seal: String,
    pub stamp: u64,
}

/// What a line came to.
pub struct Effect {
    pub arrival: Arrival,
    pub supplied: bool,
    /// Whether a store that folds at once has anything new to keep.
    pub changed: bool,
    pub resets: bool,
}

impl View {
    /// The key at the end of a whole log.
    pub fn of(log: &[u8], plans: &mut Plans) -> Result<Self, SharedError> {
        let mut rest = log.strip_prefix(HEADER.as_bytes()).ok_or_else(|| SharedError::of_value(log))?;
        let mut view = Self { len: HEADER.len(), ..Self::default() };
        if let Some(state) = lines(rest).next().filter(|line| line.starts_with(b"=")) {
            view.load(state)?;
            rest = rest.get(state.len()..).unwrap_or_default();
        }
        view.head_len = view.len;
        view.follow(rest, plans).map(|()| view)
    }

    /// Replays others' lines.
    pub fn follow(&mut self, log: &[u8], plans: &mut Plans) -> Result<(), SharedError> {
        lines(log).try_for_each(|line| self.replay(line, plans, None).map(drop))
    }

    /// Replays one line, and adds to any `answers` one for each of its calls.
    pub fn replay(
        &mut self,
        line: &[u8],
        plans: &mut Plans,
        mut answers: Option<&mut Vec<Answer>>,
    ) -> Result<Effect, SharedError> {
        let Sealed { mut text, seal, stamp } = Sealed::open(line).ok_or(SharedError::Damaged)?;
        let (stamped, changed) = (self.time_at(stamp), self.is_ahead_of(stamp));
        let mut effect = Effect { arrival: Arrival::First, supplied: false, changed, resets: false };
        if text.skip(b'#') {
            effect.arrival = self.lanes.arrive(Receipt::read(&mut text).ok_or(SharedError::Damaged)?, stamp);
        }
        each_call(text, plans, |plan, call, supplied| {
            let account = self.account.get_or_insert_with(|| new_account(plan));
            let now = supplied.unwrap_or(stamped);
            // A stamp is the key's time even if only a look came with it, as the next gap starts there.
            let takes_effect = call.operation.writes() && effect.arrival != Arrival::Stale;
            let moment = match takes_effect || supplied.is_none() {
                true => Moment::advance(&mut self.time, now),
                false => Moment::glance(self.time, now),
            };
            effect.supplied = supplied.is_some();
            effect.resets |= call.operation == Operation::Reset;
            account.is_changed = false;
            let answer = match effect.arrival {
                Arrival::Stale => return,
                Arrival::Repeat if call.operation.frees_quota() => Answer::Done,
                _ if !call.operation.writes() && answers.is_none() => return,
                Arrival::First | Arrival::Repeat => apply(account, plan, call, moment, self.time),
            };
            // A denial moves only the key's time. That is worth a write only if time may go back.
            effect.changed |= account.is_changed || effect.supplied && call.operation.writes();
            answers.iter_mut().zip([answer]).for_each(|(answers, answer)| answers.push(answer));
        })?;
        self.pass(line.len(), seal, stamp);
        Ok(effect)
    }

    /// The answers to `calls` at `stamp`, unless one of them would have to be stored.
    pub fn read_only(&self, calls: &[u8], stamp: u64, plans: &mut Plans) -> Option<Vec<Answer>> {
        let mut answers = Some(Vec::new()).filter(|_| !self.is_ahead_of(stamp));
        let read = |plan: &Plan, call: &Call, supplied: Option<Timestamp>| {
            let Some(known) = &mut answers else { return };
            let moment = Moment::glance(self.time, supplied.unwrap_or(self.time_at(stamp)));
            let answer = match call.operation.writes() {
                true => self.denial(plan, call, stamp).filter(|_| supplied.is_none()).map(Answer::Decided),
                false => Some(apply(&mut self.glance(plan), plan, call, moment, self.time)),
            };
            match answer {
                Some(answer) => known.push(answer),
                None => answers = None,
            }
        };
        each_call(Cursor(calls), plans, read).ok().and(answers)
    }

    /// The decision at `stamp`, if `call` asks for admission, is denied, and leaves the key as it is.
    #[inline]
    pub fn denial(&self, plan: &Plan, call: &Call, stamp: u64) -> Option<Decision> {
        if !call.operation.decides() {
            return None;
        }
        let (moment, amounts) = (Moment::glance(0, self.time_at(stamp)), &call.cost.values);
        if let Some(account) = self.account.as_ref().filter(|account| account.plan == *plan) {
            let fit = plan.fit(&account.state, moment.time, amounts, call.argument);
            return (!fit.allowed).then(|| plan.report(&account.state, moment, fit));
        }
        let mut account = self.glance(plan);
        account.forget(moment.time);
        account.is_changed = false;
        let decision = account.decide(plan, moment, amounts, call.argument, false);
        (!(decision.allowed || account.is_changed && call.operation.writes())).then_some(decision)
    }

    /// Whether the store's clock has stepped back. The key's time stands still until a line records that.
    pub fn is_ahead_of(&self, stamp: u64) -> bool {
        stamp < self.stamp
    }

    /// The nanoseconds from the last line until the key is idle.
    pub fn idle_in(&self) -> u64 {
        self.account.as_ref().map_or(0, Account::idle_at).saturating_sub(self.time)
    }

    /// The milliseconds from the last line for which the store must keep the key, if no call follows.
    pub fn kept_ms(&self, supplied: bool) -> u64 {
        let closed = self.account.as_ref().map(|account| (closed_until(&account.state), &account.plan));
        let closed = closed.map_or((0, 0), |(until, plan)| (until.saturating_sub(self.time), plan.horizon()));
        kept_ms(self.idle_in(), closed, &self.lanes, self.stamp, supplied)
    }

    /// A log that means the same, and has only a state. `None` if there has been no call.
    pub fn fold(&self, serial: u64) -> Option<String> {
        let (account, mut log) = (self.account.as_ref()?, String::from(HEADER));
        log.push('=');
        STANDARD_NO_PAD.encode_string(snapshot_of(account, &account.plan, self.time), &mut log);
        for receipt in self.lanes.remembered(self.stamp) {
            log.push(';');
            receipt.write(&mut log);
        }
        put_checksum(&mut log, HEADER.len(), serial);
        put_stamp(&mut log, self.stamp);
        Some(log)
    }

    /// Notes that the store has put `log`, from `fold`, in the place of all that has been replayed.
    pub fn take_fold(&mut self, log: &str) {
        let seal = log.rfind(' ').and_then(|start| log.get(start..)).unwrap_or_default();
        (self.len, self.head_len) = (0, log.len());
        self.pass(log.len(), seal.as_bytes(), self.stamp);
    }

    /// About how many bytes it holds.
    pub fn weight(&self) -> usize {
        let words = self.account.iter().flat_map(|account| {
            account.remembered.iter().map(|each| each.words.len() + 16).chain([account.state.len()])
        });
        384 + 8 * words.sum::<usize>() + size_of_val(self.lanes.0.as_slice())
    }

    fn load(&mut self, line: &[u8]) -> Result<(), SharedError> {
        let Sealed { mut text, seal, stamp } = Sealed::open(line).ok_or(SharedError::Damaged)?;
        text.skip(b'=');
        let bytes = STANDARD_NO_PAD.decode(text.until(b';').0).map_err(|_| SharedError::Damaged)?;
        // The checksum holds, so a snapshot that does not open is of a later release.
        let stored = Stored::new(&bytes, Timeline::Same(0)).map_err(|_| SharedError::Version)?;
        (self.account, self.time) = (stored.only_account().map_err(|_| SharedError::Version)?, stored.time);
        while text.skip(b'#') {
            self.lanes.0.push(Receipt::read(&mut text).ok_or(SharedError::Damaged)?);
        }
        self.pass(line.len(), seal, stamp);
        if text.is_empty() { Ok(()) } else { Err(SharedError::Damaged) }
    }

    fn pass(&mut self, len: usize, seal: &[u8], stamp: u64) {
        (self.len, self.stamp) = (self.len + len, stamp);
        self.seal.clear();
        self.seal.push_str(str::from_utf8(seal).unwrap_or_default());
    }

    fn time_at(&self, stamp: u64) -> Timestamp {
        Timestamp::saturating(
            self.time.saturating_add(stamp.saturating_sub(self.stamp).saturating_mul(1_000)),
        )
    }

    fn glance(&self, plan: &Plan) -> Account<'_> {
        self.account.as_ref().map_or_else(|| new_account(plan), borrow)
    }
}

fn lines(log: &[u8]) -> impl Iterator<Item = &[u8]> {
    log.split_inclusive(|&byte| byte == b'\n')
}

fn new_account(plan: &Plan) -> Account<'static> {
    Account::new(plan.clone(), &[][..], Vec::new())
}

/// A copy to try a call on. It copies the state only if the call changes it.
fn borrow<'a>(account: &'a Account<'_>) -> Account<'a> {
    Account::new(account.plan.clone(), &*account.state, account.remembered.clone())
}

fn snapshot_of(account: &Account<'_>, plan: &Plan, time: u64) -> Vec<u8> {
    snapshot::to_vec(&**plan, time, &|sink| {
        snapshot::put_accounts(sink, plan, time, &mut [(Key::default(), borrow(account))].into_iter())
    })
}

/// As a `dyn`, `visit` would stay in the WASM module of programs that have no store.
fn each_call(
    mut groups: Cursor<'_>,
    plans: &mut Plans,
    mut visit: impl FnMut(&Plan, &Call, Option<Timestamp>),
) -> Result<(), SharedError> {
    if !groups.skip(b'[') {
        return Err(SharedError::Damaged);
    }
    loop {
        let (plan, mut calls) = (plans.get(groups.until(b']').0)?, groups.until(b'['));
        loop {
            let (call, supplied) = Call::read(&mut calls, &plan).ok_or(SharedError::Damaged)?;
            visit(&plan, &call, supplied);
            if calls.is_empty() {
                break;
            }
        }
        if groups.is_empty() {
            return Ok(());
        }
    }
}

/// `time` is the key's, which a look does not move.
fn apply(account: &mut Account<'_>, plan: &Plan, call: &Call, moment: Moment, time: u64) -> Answer {
    let (amounts, argument) = (&call.cost.values, call.argument);
    match call.operation {
        Operation::Reserve => return Answer::Decided(account.decide(plan, moment, amounts, argument, true)),
        Operation::Peek => return Answer::Decided(borrow(account).decide(plan, moment, amounts, 0, false)),
        Operation::Status => return Answer::State(snapshot_of(account, plan, time), Timestamp(moment.now)),
        Operation::Charge => account.charge(plan, moment.time, amounts),
        Operation::Refund => {
            account.refund(plan, moment.time, amounts, argument);
            account.approach(plan, moment.time);
        }
        Operation::Block => {
            account.approach(plan, moment.time);
            account.block(moment.time.saturating_add(argument));
        }
        Operation::Reset => *account = new_account(plan),
    }
    account.is_changed = true;
    Answer::Done
}
