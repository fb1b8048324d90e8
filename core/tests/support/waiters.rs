//! A binding for the line of waiters, in virtual time.

use std::collections::{BTreeMap, VecDeque};

use tickgate::bindings::wait::{Line, Setting, Step, Ticket, Waiter};
use tickgate::bindings::{Applied, Call, Keys, Operation, Plan};
use tickgate::{Decision, Key, KeyedLimiter, TableOptions};

use crate::support::{self, at};

pub const MILLI: u64 = 1_000_000;

struct Caller {
    waiter: Waiter,
    cost: u64,
    booking: Option<Decision>,
    alarm: u64,
    /// The order in which it was woken.
    turn: u64,
}

pub struct Waiters {
    keys: Keys,
    pub plan: Plan,
    pub now: u64,
    /// Who ended, how and when.
    pub ended: Vec<(Ticket, Step, u64)>,
    /// Groups that do not run.
    pub stalled: Vec<u64>,
    /// The times at which the store was asked.
    pub round_trips: Vec<u64>,
    line: Line,
    latency: Option<u64>,
    callers: BTreeMap<Ticket, Caller>,
    /// Each answer on its way, with when it arrives and the cost that it is for.
    replies: VecDeque<(u64, Ticket, u64, Decision)>,
    tickets: Ticket,
    turns: u64,
}

impl Waiters {
    /// With a `latency`, the limiter is remote.
    pub fn new(policy: &str, latency: Option<u64>, is_isolated: bool) -> Self {
        let plan = Plan::new(support::policy(policy));
        Self {
            keys: Keys(KeyedLimiter::new(plan.clone(), TableOptions::new()).unwrap()),
            plan,
            now: 0,
            ended: Vec::new(),
            stalled: Vec::new(),
            round_trips: Vec::new(),
            line: Line::new(Setting { is_remote: latency.is_some(), is_isolated }),
            latency,
            callers: BTreeMap::new(),
            replies: VecDeque::new(),
            tickets: 0,
            turns: 0,
        }
    }

    pub fn join(&mut self, group: u64, cost: u64, timeout: Option<u64>) -> Ticket {
        self.tickets += 1;
        let waiter = Waiter {
            ticket: self.tickets,
            group,
            deadline: timeout.map_or(u64::MAX, |left| self.now + left),
        };
        self.callers.insert(waiter.ticket, Caller { waiter, cost, booking: None, alarm: 0, turn: 0 });
        self.poll(waiter.ticket);
        waiter.ticket
    }

    pub fn cancel(&mut self, ticket: Ticket) {
        if let Some(caller) = self.callers.remove(&ticket) {
            self.line.leave(ticket);
            self.give_back(caller.cost, caller.booking);
            self.follow();
        }
    }

    /// An operation by someone who does not wait.
    pub fn operate(&mut self, operation: Operation, cost: u64, argument: u64) {
        self.call(operation, cost, argument);
        self.follow();
    }

    /// Lets `span` pass, and everyone run whose time comes.
    pub fn advance(&mut self, span: u64) {
        let end = self.now + span;
        loop {
            let running = self.callers.values().filter(|caller| !self.stalled.contains(&caller.waiter.group));
            let next =
                running.map(|caller| (caller.alarm.max(self.now), caller.turn, caller.waiter.ticket)).min();
            let (alarm, _, ticket) = next.unwrap_or((u64::MAX, 0, 0));
            let reply_at = self.replies.front().map_or(u64::MAX, |reply| reply.0.max(self.now));
            if alarm.min(reply_at) > end {
                return self.now = end;
            }
            self.now = alarm.min(reply_at);
            match self.replies.pop_front() {
                Some((_, ticket, cost, decision)) if reply_at <= alarm => self.answer(ticket, cost, decision),
                reply => {
                    reply.into_iter().for_each(|reply| self.replies.push_front(reply));
                    self.poll(ticket);
                }
            }
            self.follow();
        }
    }

    pub fn went(&self) -> Vec<(Ticket, u64)> {
        self.ended
            .iter()
            .filter(|(_, end, _)| *end == Step::Go)
            .map(|&(ticket, _, at)| (ticket, at))
            .collect()
    }

    /// What the last rule counts.
    pub fn used(&self) -> u64 {
        self.keys.status(&self.plan, Key::default(), at(self.now)).rules().last().unwrap().used
    }

    pub fn is_empty(&self) -> bool {
        self.line.waiters() == 0
    }

    fn call(&mut self, operation: Operation, cost: u64, argument: u64) -> Applied {
        let call = Call::new(operation, &self.plan, cost.into(), argument).unwrap();
        let outcome = self.keys.apply(&self.plan, Key::default(), &call, at(self.now)).unwrap();
        self.line.hear(operation);
        outcome
    }

    fn give_back(&mut self, cost: u64, booking: Option<Decision>) {
        if let Some(charged_at) = booking.and_then(|booking| booking.at) {
            self.call(Operation::Refund, cost, charged_at.as_nanos());
        }
    }

    fn answer(&mut self, ticket: Ticket, cost: u64, decision: Decision) {
        if self.line.answer(ticket, Some(&decision), self.now) {
            self.callers.get_mut(&ticket).unwrap().booking = Some(decision);
        } else {
            self.give_back(cost, Some(decision));
        }
    }

    fn poll(&mut self, ticket: Ticket) {
        let waiter = self.callers[&ticket].waiter;
        loop {
            match self.line.poll(waiter, self.now) {
                Step::Sleep(until) => {
                    let caller = self.callers.get_mut(&ticket).unwrap();
                    return (caller.alarm, caller.turn) = (until, u64::MAX);
                }
                end @ (Step::Go | Step::TimedOut | Step::Never | Step::Failed) => {
                    self.ended.push((ticket, end, self.now));
                    self.callers.get_mut(&ticket).unwrap().booking.take_if(|_| end == Step::Go);
                    return self.cancel(ticket);
                }
                order => self.obey(order),
            }
        }
    }

    fn follow(&mut self) {
        while let Some(order) = self.line.next_order() {
            self.obey(order);
        }
    }

    fn obey(&mut self, order: Step) {
        match order {
            Step::Ask(ticket, max_wait) => {
                let cost = self.callers[&ticket].cost;
                let Applied::Decided(decision) = self.call(Operation::Reserve, cost, max_wait) else {
                    panic!()
                };
                let Some(latency) = self.latency else {
                    return self.answer(ticket, cost, decision);
                };
                self.replies.push_back((self.now + latency, ticket, cost, decision));
                self.round_trips.push(self.now);
                self.round_trips.dedup();
            }
            Step::Refund(ticket) | Step::Forget(ticket) => {
                let caller = self.callers.get_mut(&ticket).unwrap();
                let (cost, booking) = (caller.cost, caller.booking.take());
                self.give_back(cost, booking);
            }
            Step::Wake(ticket) => {
                self.turns += 1;
                let caller = self.callers.get_mut(&ticket).unwrap();
                (caller.alarm, caller.turn) = (0, self.turns);
            }
            step => panic!("{step:?} is no order"),
        }
    }
}
