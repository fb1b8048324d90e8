//! The calls on a mixed table, each under a plan. They are those of `KeyedLimiter`.

use core::time::Duration;

use super::MixedTable;
use super::shelves::Place;
use crate::bounds::check_span;
use crate::carry::{Account, Plan};
use crate::decision::Decision;
use crate::error::{Error, ErrorKind};
use crate::invariant::in_bounds;
use crate::key::Key;
use crate::policy::{Cost, Unnamed};
use crate::status::Status;
use crate::table::{NoRoom, note_verdict};
use crate::time::{Moment, NEVER, Timestamp};

impl MixedTable {
    #[inline(always)]
    pub fn allow(&mut self, plan: &Plan, key: Key, cost: Cost<'_>, now: Timestamp) -> Result<bool, Error> {
        if let Some(amount) = plan.lone_amount(cost)
            && let Some((entry, start)) = self.shelves.settled(plan, key)
        {
            let time = Moment::advance(&mut self.time, now).time;
            let allowed = plan.allow_lone(in_bounds(entry.get_mut(start..)), time, amount);
            note_verdict(entry, allowed);
            self.calls.count(allowed);
            return Ok(allowed);
        }
        self.allow_any(plan, key, cost, now)
    }

    /// `allow`, for a caller that most often has a plain table, and would rather stay small.
    #[inline(never)]
    pub fn allow_apart(
        &mut self,
        plan: &Plan,
        key: Key,
        cost: Cost<'_>,
        now: Timestamp,
    ) -> Result<bool, Error> {
        self.allow(plan, key, cost, now)
    }

    #[inline(never)]
    pub fn reserve(
        &mut self,
        plan: &Plan,
        key: Key,
        cost: Cost<'_>,
        max_wait: Duration,
        now: Timestamp,
    ) -> Result<Decision, Error> {
        let amounts: &[u64] = match plan.lone_amount(cost) {
            Some(amount) => &[amount],
            None => &plan.amounts(cost, Unnamed::OneRequest)?,
        };
        let max_wait = check_span(max_wait, ErrorKind::MaxWait)?;
        let moment = Moment::advance(&mut self.time, now);
        let Some((entry, start)) = self.shelves.settled(plan, key) else {
            return Ok(self.reserve_unsettled(plan, key, amounts, moment, max_wait));
        };
        let decision = plan.reserve(in_bounds(entry.get_mut(start..)), moment, amounts, max_wait);
        note_verdict(entry, decision.allowed);
        self.calls.count(decision.allowed);
        Ok(decision)
    }

    pub fn peek(&self, plan: &Plan, key: Key, cost: Cost<'_>, now: Timestamp) -> Result<Decision, Error> {
        let (amounts, moment) = (plan.amounts(cost, Unnamed::OneRequest)?, Moment::glance(self.time, now));
        let mut account = self.account(plan, key);
        if !account.has_memory_for(plan) {
            return Ok(plan.refuse(moment, NEVER));
        }
        let decision = account.decide(plan, moment, &amounts, 0, false);
        if decision.allowed
            && (plan.counts(&amounts) || !account.state.is_empty())
            && let Err(NoRoom { until }) = self.would_keep(key, &account, moment.time)
        {
            return Ok(plan.refuse(moment, until));
        }
        Ok(decision)
    }

    pub fn charge(&mut self, plan: &Plan, key: Key, cost: Cost<'_>, now: Timestamp) -> Result<(), Error> {
        let amounts = plan.amounts(cost, Unnamed::FREE)?;
        let time = Moment::advance(&mut self.time, now).time;
        match self.in_place(plan, key) {
            Some((entry, start)) => plan.charge(in_bounds(entry.get_mut(start..)), time, &amounts),
            None => drop(self.change(plan, key, &mut |account| account.charge(plan, time, &amounts))?),
        }
        Ok(())
    }

    pub fn refund(
        &mut self,
        plan: &Plan,
        key: Key,
        cost: Cost<'_>,
        charged_at: Timestamp,
        now: Timestamp,
    ) -> Result<(), Error> {
        let amounts = plan.amounts(cost, Unnamed::FREE)?;
        let time = Moment::advance(&mut self.time, now).time;
        if let Some((entry, start)) = self.in_place(plan, key) {
            plan.refund(in_bounds(entry.get_mut(start..)), time, &amounts, charged_at.0);
        } else {
            // Where it stays, a key takes no more room. Its move can wait for a call that may be refused.
            self.change(plan, key, &mut |account| account.refund(plan, time, &amounts, charged_at.0))?;
            let _ = self.change(plan, key, &mut |account| account.approach(plan, time));
        }
        if let Some(place) = self.shelves.find(key) {
            self.cursors.notice(time, self.shelves.number(place), || self.shelves.idle_at(place));
        }
        Ok(())
    }

    pub fn block(&mut self, plan: &Plan, key: Key, duration: Duration, now: Timestamp) -> Result<(), Error> {
        let duration = check_span(duration, ErrorKind::BlockDuration)?;
        let time = Moment::advance(&mut self.time, now).time;
        // As in `refund`, a key that has no room to move is still blocked.
        let _ = self.change(plan, key, &mut |account| account.approach(plan, time));
        self.change(plan, key, &mut |account| account.block(time + duration))?;
        Ok(())
    }

    pub fn reset(&mut self, key: Key, now: Timestamp) {
        Moment::advance(&mut self.time, now);
        if let Some(place) = self.shelves.find(key) {
            self.remove(place);
        }
    }

    pub fn status(&self, plan: &Plan, key: Key, now: Timestamp) -> Status {
        self.account(plan, key).status(plan, Moment::glance(self.time, now))
    }

    pub fn slice_counts(
        &self,
        plan: &Plan,
        key: Key,
        rule: usize,
        now: Timestamp,
        out: &mut [u64],
    ) -> Result<usize, Error> {
        self.account(plan, key).slice_counts(plan, rule, Moment::glance(self.time, now).time, out)
    }

    #[inline(never)]
    fn allow_any(&mut self, plan: &Plan, key: Key, cost: Cost<'_>, now: Timestamp) -> Result<bool, Error> {
        let amounts = &plan.amounts(cost, Unnamed::OneRequest)?;
        let moment = Moment::advance(&mut self.time, now);
        let Some((entry, start)) = self.shelves.settled(plan, key) else {
            return Ok(self.reserve_unsettled(plan, key, amounts, moment, 0).allowed);
        };
        let allowed = plan.allow(in_bounds(entry.get_mut(start..)), moment.time, amounts);
        note_verdict(entry, allowed);
        self.calls.count(allowed);
        Ok(allowed)
    }

    #[inline(never)]
    fn reserve_unsettled(
        &mut self,
        plan: &Plan,
        key: Key,
        amounts: &[u64],
        moment: Moment,
        max_wait: u64,
    ) -> Decision {
        let mut decision = plan.refuse(moment, NEVER);
        if let Some((entry, start)) = self.in_place(plan, key) {
            let state = in_bounds(entry.get_mut(start..));
            let fit = plan.book(state, moment.time, amounts, max_wait);
            decision = plan.report(state, moment, fit);
            note_verdict(entry, fit.allowed);
        } else {
            match self.change(plan, key, &mut |account| {
                decision = account.decide(plan, moment, amounts, max_wait, true)
            }) {
                Ok(Some(place)) => note_verdict(self.shelves.entry_mut(place), decision.allowed),
                Err(NoRoom { until }) if decision.allowed => decision = plan.refuse(moment, until),
                Ok(None) | Err(_) => {}
            }
        }
        self.calls.count(decision.allowed);
        decision
    }

    /// The entry of `key` and where its state starts, if a call under `plan` needs nothing else of it.
    fn in_place(&mut self, plan: &Plan, key: Key) -> Option<(&mut [u64], usize)> {
        self.shelves.remembering(self.shelves.find(key)?, plan, self.time)
    }

    /// Lets `change` work on the account of `key`, and keeps the result if there is room.
    fn change(
        &mut self,
        plan: &Plan,
        key: Key,
        change: &mut dyn FnMut(&mut Account<'_>),
    ) -> Result<Option<Place>, NoRoom> {
        let mut account = self.account(plan, key);
        if !account.has_memory_for(plan) {
            return Err(NoRoom { until: NEVER });
        }
        change(&mut account);
        if account.is_changed { self.keep(key, &account.into_owned()) } else { Ok(self.shelves.find(key)) }
    }
}
