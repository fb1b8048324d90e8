//! The state machine itself. `mod.rs` describes it.

use alloc::collections::VecDeque;
use alloc::vec::Vec;
use core::mem::take;

use super::places::{Place, Places, State};
use super::round::{Answer, Round};
use super::{BOOK_AHEAD, FOREVER, GRACE, Setting, Step, Ticket, Waiter};
use crate::Decision;
use crate::operation::Operation;

/// The longest that an isolated waiter near the front goes without looking for a refund or a gap.
const LOOK_WITHIN: u64 = 50_000_000;

/// Added for each waiter ahead, so that all of a long line looks little more often than a short one.
const LOOK_LATER: u64 = 250_000;

/// An isolated line has none.
#[derive(Debug)]
struct Group {
    id: u64,
    leader: Ticket,
    /// When one of its waiters last polled.
    seen_at: u64,
}

/// The waiters for one key.
///
/// After [`answer`](Self::answer), [`hear`](Self::hear) and [`leave`](Self::leave), follow
/// [`next_order`](Self::next_order) until it gives none.
#[derive(Debug, Default)]
pub struct Line {
    setting: Setting,
    places: Places,
    groups: Vec<Group>,
    round: Round,
    /// The waiter that was last denied, and when to ask for it again if it is still the front.
    retry: Option<(Ticket, u64)>,
    /// Those past their deadline that sleep until the round ends.
    lingering: Vec<Ticket>,
    orders: VecDeque<Step>,
}

impl Line {
    /// A line with nobody in it.
    pub fn new(setting: Setting) -> Self {
        Self { setting, ..Self::default() }
    }

    /// How many are in it.
    pub fn waiters(&self) -> usize {
        self.places.len()
    }

    /// Whether this waiter is the first of its group.
    pub fn leads(&self, ticket: Ticket) -> bool {
        self.groups.iter().any(|group| group.leader == ticket)
    }

    /// The next step for `waiter`, who joins the line if it is not in it.
    pub fn poll(&mut self, waiter: Waiter, now: u64) -> Step {
        if let Some(order) = self.next_order() {
            return order;
        }
        self.attend(waiter, now);
        let next_event = self.serve(waiter.ticket, now);
        self.next_order().unwrap_or_else(|| self.step_for(waiter, next_event, now))
    }

    /// The next order that is still to be followed.
    pub fn next_order(&mut self) -> Option<Step> {
        self.orders.pop_front()
    }

    /// Takes the decision that an `Ask` came to, or `None` if the call failed.
    ///
    /// Returns false if nobody wants it any more. Then give back what it booked.
    pub fn answer(&mut self, ticket: Ticket, decision: Option<&Decision>, now: u64) -> bool {
        let is_wanted = self.places.get(ticket).is_some_and(|place| place.state == State::Asked);
        if is_wanted {
            self.places.set(ticket, State::Answered(Answer::of(decision, now)));
            self.round.answered_at = now;
            self.count_answer();
        }
        is_wanted
    }

    /// Takes word of an operation that this process made on the key.
    pub fn hear(&mut self, operation: Operation) {
        match operation {
            Operation::Reserve | Operation::Peek | Operation::Charge | Operation::Status => return,
            Operation::Block => self.take_back_bookings(|_| true),
            Operation::Refund | Operation::Reset => self.round.is_outdated = true,
        }
        self.retry = None;
        self.wake_leaders();
    }

    /// Takes a waiter out, however its wait ended. Unless it goes, give back any booking that it has.
    pub fn leave(&mut self, ticket: Ticket) {
        let Some(place) = self.places.remove(ticket) else {
            return;
        };
        // No answers will come to a request that is over, or to a local call that was interrupted.
        let was_asking = self.setting.is_isolated && self.round.tickets.first() == Some(&ticket);
        if was_asking || self.round.is_open() && !self.setting.is_remote {
            self.close_round();
            self.wake_leaders();
        } else if place.state == State::Asked {
            self.count_answer();
        }
        self.pass_lead(place.waiter);
        if self.retry.is_some_and(|(denied, _)| denied == ticket) {
            self.wake_leaders();
        }
    }

    /// Drops from the front the isolated waiters that have missed their time.
    pub fn forget_vanished(&mut self, now: u64) {
        let has_vanished = |place: &Place| place.alarm.saturating_add(GRACE) < now;
        while self.setting.is_isolated {
            let first = self.places.from(0).next().copied().filter(has_vanished);
            let Some(place) = first.or_else(|| self.places.first_unsettled().filter(has_vanished)) else {
                return;
            };
            self.orders.push_back(Step::Forget(place.waiter.ticket));
            self.leave(place.waiter.ticket);
        }
    }

    fn attend(&mut self, waiter: Waiter, now: u64) {
        let alarm = if self.setting.is_isolated { now } else { 0 };
        match self.places.get_mut(waiter.ticket) {
            Some(place) => place.alarm = alarm,
            None => {
                // With no time to wait, it still gets an answer if the line is moving.
                let lingers = waiter.deadline <= now;
                self.places.insert(Place { waiter, state: State::Waiting, alarm, lingers });
            }
        }
        if self.setting.is_isolated {
            return self.forget_vanished(now);
        }
        // Bookings from before a stall would all start now. A store's are kept: a loop that always
        // stalls would ask for ever.
        if !self.setting.is_remote && self.late_by(waiter.group, now) >= GRACE {
            self.take_back_bookings(|group| group == waiter.group);
        }
        match self.groups.iter_mut().find(|group| group.id == waiter.group) {
            Some(group) => (group.leader, group.seen_at) = (group.leader.min(waiter.ticket), now),
            None => self.groups.push(Group { id: waiter.group, leader: waiter.ticket, seen_at: now }),
        }
    }

    /// For how long the group has left a turn untaken.
    fn late_by(&self, id: u64, now: u64) -> u64 {
        let group = self.groups.iter().find(|group| group.id == id);
        match group.and_then(|group| Some((self.places.get(group.leader)?.state, group.seen_at))) {
            Some((State::Settled(_, at), seen_at)) => now.saturating_sub(at.max(seen_at)),
            _ => 0,
        }
    }

    /// Starts a round if one is due. Returns when to look again.
    fn serve(&mut self, poller: Ticket, now: u64) -> u64 {
        if self.round.is_open() {
            return FOREVER;
        }
        let Some(first) = self.places.first_unsettled() else {
            return FOREVER;
        };
        // A group that is late gets no more bookings, and one that has stalled is passed.
        let mut candidates = (self.places.from(first.waiter.ticket))
            .filter(|place| place.state == State::Waiting)
            .map(|place| (place.waiter.ticket, self.late_by(place.waiter.group, now)))
            .filter(|&(_, late_by)| late_by < GRACE);
        let Some((front, late_by)) = candidates.next() else {
            return FOREVER;
        };
        if late_by > BOOK_AHEAD {
            return now + (GRACE - late_by);
        }
        let due = self.retry.filter(|&(denied, _)| denied == front).map_or(now, |(_, at)| at);
        // In isolation the front asks for itself, since it may have vanished.
        if due > now || self.setting.is_isolated && front != poller {
            return due;
        }
        let others = candidates.take_while(|&(_, late_by)| late_by <= BOOK_AHEAD).take(self.round.spare);
        let tickets = [front].into_iter().chain(others.map(|(ticket, _)| ticket)).collect();
        self.open_round(tickets, now);
        FOREVER
    }

    fn open_round(&mut self, tickets: Vec<Ticket>, now: u64) {
        (self.round.unanswered, self.round.asked_at, self.round.is_outdated) = (tickets.len(), now, false);
        for (index, &ticket) in tickets.iter().enumerate() {
            if let Some(place) = self.places.get_mut(ticket) {
                place.state = State::Asked;
                place.lingers |= index == 0 || place.waiter.deadline <= now;
                self.orders.push_back(Step::Ask(ticket, self.round.max_wait(place.waiter.deadline)));
            }
        }
        self.round.tickets = tickets;
    }

    fn count_answer(&mut self) {
        debug_assert!(self.round.unanswered > 0);
        self.round.unanswered = self.round.unanswered.saturating_sub(1);
        if self.round.unanswered == 0 {
            self.close_round();
        }
    }

    /// Follows the answers in order. Behind a waiter that has to stay, nobody is admitted.
    fn close_round(&mut self) {
        let (mut passed, mut is_held) = (0, false);
        for ticket in take(&mut self.round.tickets) {
            let Some(&Place { waiter, state, .. }) = self.places.get(ticket) else {
                continue;
            };
            let answered_at = self.round.answered_at;
            let state = match state {
                State::Answered(Answer::Ends(Step::Go, _)) if is_held => {
                    self.orders.push_back(Step::Refund(ticket));
                    State::Waiting
                }
                State::Answered(Answer::Ends(end, at)) => State::Settled(end, at),
                State::Answered(Answer::Denied(_)) if waiter.deadline <= answered_at => {
                    State::Settled(Step::TimedOut, answered_at)
                }
                State::Answered(Answer::Denied(wait)) if !is_held && !self.round.is_outdated => {
                    let at = self.round.retry_at(waiter.deadline, wait, self.setting.is_remote);
                    self.retry = Some((ticket, at));
                    State::Waiting
                }
                _ => State::Waiting,
            };
            self.places.set(ticket, state);
            is_held |= state == State::Waiting;
            passed += usize::from(!is_held);
            if matches!(state, State::Settled(end, _) if self.leads(ticket) || end != Step::Go) {
                self.wake(ticket);
            }
        }
        if self.setting.is_remote {
            self.round.learn(passed, is_held);
            self.wake_leaders();
            take(&mut self.lingering).into_iter().for_each(|ticket| self.wake(ticket));
        }
    }

    fn take_back_bookings(&mut self, is_chosen: impl Fn(u64) -> bool) {
        let is_booked = |place: &&Place| matches!(place.state, State::Settled(Step::Go, _));
        let booked: Vec<_> = self.places.from(0).filter(is_booked).map(|place| place.waiter).collect();
        for waiter in booked.into_iter().filter(|waiter| is_chosen(waiter.group)) {
            self.places.set(waiter.ticket, State::Waiting);
            self.orders.push_back(Step::Refund(waiter.ticket));
            // A booked waiter sets no timer for its deadline.
            self.wake(waiter.ticket);
        }
    }

    /// What a waiter does once the line has been served.
    fn step_for(&mut self, waiter: Waiter, next_event: u64, now: u64) -> Step {
        let Waiter { ticket, deadline, .. } = waiter;
        let Some(&Place { state, lingers, .. }) = self.places.get(ticket) else {
            debug_assert!(false, "a waiter that polls has a place");
            return Step::Sleep(now);
        };
        let leads = self.setting.is_isolated || self.leads(ticket);
        let is_moving = self.setting.is_remote && (self.round.is_open() || next_event <= now);
        let own_event = match state {
            // Those of a group go in order.
            State::Settled(Step::Go, _) if !leads => FOREVER,
            State::Settled(Step::Go, at) if at > now => at,
            State::Settled(end, _) => return end,
            _ if deadline > now => deadline,
            _ if lingers && is_moving => {
                self.lingering.extend((!self.setting.is_isolated).then_some(ticket));
                FOREVER
            }
            _ => return Step::TimedOut,
        };
        let line_event = match state {
            _ if !self.setting.is_isolated => Some(next_event).filter(|_| leads),
            State::Settled(..) => None,
            _ => Some(self.next_look(ticket, next_event, now)),
        };
        let until = own_event.min(line_event.unwrap_or(FOREVER));
        debug_assert!(until > now, "a waiter would spin");
        if let Some(place) = self.places.get_mut(ticket) {
            place.alarm = until;
        }
        Step::Sleep(until)
    }

    /// When an isolated waiter looks again: at the line's next event, and later the further back it is.
    fn next_look(&mut self, ticket: Ticket, next_event: u64, now: u64) -> u64 {
        let front = self.places.first_unsettled().map_or(ticket, |place| place.waiter.ticket);
        let ahead = self.places.index(ticket).saturating_sub(self.places.index(front)) as u64;
        let event = if self.round.is_open() { self.round.asked_at + self.round.lead } else { next_event };
        (event.clamp(now, now + LOOK_WITHIN) + ahead * LOOK_LATER).max(now + LOOK_LATER)
    }

    /// After `gone` has left, wakes the next of its group, and with it those whose turns have come too.
    /// Otherwise a busy event loop would let one go at each of its own turns.
    fn pass_lead(&mut self, gone: Waiter) {
        let Some((index, group)) = (0..).zip(&mut self.groups).find(|(_, group)| group.leader == gone.ticket)
        else {
            return;
        };
        let mut peers = self.places.from(gone.ticket).filter(|place| place.waiter.group == gone.group);
        let Some(next) = peers.next() else {
            drop(peers);
            self.groups.swap_remove(index);
            return self.wake_leaders();
        };
        group.leader = next.waiter.ticket;
        if next.alarm != 0 {
            let is_due = |place: &&Place| matches!(place.state, State::Settled(_, at) if at <= group.seen_at);
            let run = [next].into_iter().chain(peers.take_while(is_due));
            let run: Vec<_> = run.map(|place| place.waiter.ticket).collect();
            run.into_iter().for_each(|ticket| self.wake(ticket));
        }
    }

    fn wake_leaders(&mut self) {
        let groups = take(&mut self.groups);
        groups.iter().for_each(|group| self.wake(group.leader));
        self.groups = groups;
    }

    fn wake(&mut self, ticket: Ticket) {
        if !self.setting.is_isolated
            && let Some(place) = self.places.get_mut(ticket)
            && take(&mut place.alarm) != 0
        {
            self.orders.push_back(Step::Wake(ticket));
        }
    }
}
