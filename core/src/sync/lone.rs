//! The state that the handles of a `SyncLimiter` share, and its calls under each one's plan.

use alloc::sync::Arc;
use alloc::vec::Vec;
use core::mem::take;
use core::sync::atomic::AtomicU64;
use core::sync::atomic::Ordering::Relaxed;
use core::time::Duration;

use super::Apart;
use crate::bounds::check_span;
use crate::carry::{Account, Plan, Remembered};
use crate::decision::Decision;
use crate::error::{Error, ErrorKind};
use crate::key::Key;
use crate::limiter::Limiter;
use crate::policy::{Cost, Unnamed};
use crate::snapshot::{self, SnapshotError, Stored, Timeline};
use crate::status::Status;
use crate::time::{Moment, NEVER, Timestamp};

#[derive(Debug)]
pub(super) struct LoneKey {
    limiter: Limiter<Vec<u64>, Plan>,
    remembered: Vec<Remembered<'static>>,
    /// The note of the one handle that may be denying calls without the lock.
    spent_until: Option<Arc<Apart<AtomicU64>>>,
}

impl LoneKey {
    pub fn new(plan: Plan) -> Self {
        Self { limiter: Limiter::new(plan), remembered: Vec::new(), spent_until: None }
    }

    #[inline(always)]
    pub fn allow(&mut self, plan: &Plan, cost: Cost<'_>, now: Timestamp) -> Result<bool, Error> {
        if let Some(amount) = self.lone_amount(plan, cost) {
            let time = Moment::advance(&mut self.limiter.time, now).time;
            return Ok(plan.allow_lone(&mut self.limiter.storage, time, amount));
        }
        self.allow_any(plan, cost, now)
    }

    #[inline(never)]
    fn allow_any(&mut self, plan: &Plan, cost: Cost<'_>, now: Timestamp) -> Result<bool, Error> {
        if self.is_settled(plan) {
            return self.limiter.allow(cost, now);
        }
        self.reserve_unsettled(plan, cost, Duration::ZERO, now).map(|decision| decision.allowed)
    }

    #[inline(always)]
    pub fn check(&mut self, plan: &Plan, cost: Cost<'_>, now: Timestamp) -> Result<Decision, Error> {
        if let Some(amount) = self.lone_amount(plan, cost) {
            let moment = Moment::advance(&mut self.limiter.time, now);
            return Ok(plan.reserve_lone(&mut self.limiter.storage, moment, amount, 0).widen());
        }
        self.reserve(plan, cost, Duration::ZERO, now)
    }

    pub fn reserve(
        &mut self,
        plan: &Plan,
        cost: Cost<'_>,
        max_wait: Duration,
        now: Timestamp,
    ) -> Result<Decision, Error> {
        if self.is_settled(plan) {
            return self.limiter.reserve(cost, max_wait, now);
        }
        self.reserve_unsettled(plan, cost, max_wait, now)
    }

    pub fn peek(&self, plan: &Plan, cost: Cost<'_>, now: Timestamp) -> Result<Decision, Error> {
        let amounts = plan.amounts(cost, Unnamed::OneRequest)?;
        Ok(self.account().decide(plan, Moment::glance(self.limiter.time, now), &amounts, 0, false))
    }

    pub fn charge(&mut self, plan: &Plan, cost: Cost<'_>, now: Timestamp) -> Result<(), Error> {
        let amounts = plan.amounts(cost, Unnamed::FREE)?;
        self.change(now, |account, moment| account.charge(plan, moment.time, &amounts));
        Ok(())
    }

    pub fn refund(
        &mut self,
        plan: &Plan,
        cost: Cost<'_>,
        charged_at: Timestamp,
        now: Timestamp,
    ) -> Result<(), Error> {
        let amounts = plan.amounts(cost, Unnamed::FREE)?;
        self.change(now, |account, moment| {
            account.refund(plan, moment.time, &amounts, charged_at.0);
            account.approach(plan, moment.time);
        });
        Ok(())
    }

    pub fn block(&mut self, plan: &Plan, duration: Duration, now: Timestamp) -> Result<(), Error> {
        let duration = check_span(duration, ErrorKind::BlockDuration)?;
        self.change(now, |account, moment| {
            account.approach(plan, moment.time);
            account.block(moment.time + duration);
        });
        Ok(())
    }

    pub fn reset(&mut self, now: Timestamp) {
        self.forget_spent();
        self.limiter.reset(now);
        self.remembered.clear();
    }

    pub fn status(&self, plan: &Plan, now: Timestamp) -> Status {
        self.account().status(plan, Moment::glance(self.limiter.time, now))
    }

    pub fn slice_counts(
        &self,
        plan: &Plan,
        rule: usize,
        now: Timestamp,
        out: &mut [u64],
    ) -> Result<usize, Error> {
        self.account().slice_counts(plan, rule, Moment::glance(self.limiter.time, now).time, out)
    }

    pub fn snapshot(&self, plan: &Plan) -> Vec<u8> {
        let time = self.limiter.time;
        snapshot::to_vec(&**plan, time, &|sink| {
            snapshot::put_accounts(sink, plan, time, &mut [(Key::default(), self.account())].into_iter())
        })
    }

    /// Loads a snapshot on the `new` timeline, or else the same. Returns the time from here on.
    pub fn load(
        &mut self,
        plan: &Plan,
        snapshot: &[u8],
        new: Option<Timeline>,
        carry: bool,
    ) -> Result<Timestamp, SnapshotError> {
        let stored = Stored::of(snapshot, plan, new.unwrap_or(Timeline::Same(self.limiter.time)), carry)?;
        match stored.only_account()? {
            Some(account) => self.keep(account),
            None => self.reset(Timestamp::ZERO),
        }
        self.limiter.time = stored.time;
        Ok(Timestamp(stored.time))
    }

    /// Lets a handle that was denied a cost of 1 go on denying it by itself, until that would end.
    #[cold]
    pub fn note_spent(&mut self, plan: &Plan, spent_until: &Arc<Apart<AtomicU64>>, now: Timestamp) {
        // A key that stays under another policy may be freed sooner by a move.
        if self.limiter.policy == *plan
            && let Ok(decision) = self.limiter.peek(1, now)
        {
            self.forget_spent();
            spent_until.store(decision.retry_after_ns.map_or(NEVER, |wait| now.0 + wait), Relaxed);
            self.spent_until = Some(Arc::clone(spent_until));
        }
    }

    /// The amount of the commonest call, which goes by the plan's own copy of its one rule.
    #[inline(always)]
    fn lone_amount(&self, plan: &Plan, cost: Cost<'_>) -> Option<u64> {
        plan.lone_amount(cost).filter(|_| self.is_settled(plan))
    }

    #[inline(always)]
    fn is_settled(&self, plan: &Plan) -> bool {
        self.limiter.policy == *plan && self.remembered.is_empty()
    }

    #[inline(never)]
    fn reserve_unsettled(
        &mut self,
        plan: &Plan,
        cost: Cost<'_>,
        max_wait: Duration,
        now: Timestamp,
    ) -> Result<Decision, Error> {
        let amounts = plan.amounts(cost, Unnamed::OneRequest)?;
        let max_wait = check_span(max_wait, ErrorKind::MaxWait)?;
        Ok(self.change(now, |account, moment| account.decide(plan, moment, &amounts, max_wait, true)))
    }

    fn account(&self) -> Account<'_> {
        Account::new(self.limiter.policy.clone(), self.limiter.storage.as_slice(), self.remembered.clone())
    }

    fn change<R>(&mut self, now: Timestamp, change: impl FnOnce(&mut Account<'static>, Moment) -> R) -> R {
        let Limiter { time, storage, policy } = &mut self.limiter;
        let mut account = Account::new(policy.clone(), take(storage), take(&mut self.remembered));
        let result = change(&mut account, Moment::advance(time, now));
        self.keep(account);
        result
    }

    fn keep(&mut self, Account { plan, state, remembered, .. }: Account<'static>) {
        self.forget_spent();
        (self.limiter.policy, self.limiter.storage, self.remembered) = (plan, state.into_owned(), remembered);
    }

    /// For a call that may give quota back.
    fn forget_spent(&mut self) {
        if let Some(spent_until) = self.spent_until.take() {
            spent_until.store(0, Relaxed);
        }
    }
}
