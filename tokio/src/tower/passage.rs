//! The users' functions, and the calls that the core's passage asks for.

use std::borrow::Cow;
use std::time::Duration;

use http::{Extensions, StatusCode, request, response};
use log::Level;
use tickgate::bindings::Amounts;
use tickgate::bindings::guard::{Passage, Step, Taken, slack};
use tickgate::{Decision, Key};

use super::headers::OwnHeaders;
use super::layer::Settings;
use super::limit::Kind;
use super::rate::{Charge, Rate};
use super::{Limit, LimitDecision};
use crate::report::{contain, report};
use crate::{ConcurrencyLimiter, Error, Slot};

/// The decision that denies longest, and the status that goes with it.
pub type Denial = Box<(Decision, StatusCode)>;

/// What an admitted request has yet to give back.
pub struct Dues<'a> {
    pub slots: Vec<Slot>,
    pub unsettled: Vec<Ask<'a>>,
}

/// What a request wants of one limit, and the last thing that it said.
pub struct Ask<'a> {
    limit: &'a Limit,
    key: Key,
    /// The key, if `on_decision` needs it.
    text: String,
    terms: Terms<'a>,
    decision: Option<Decision>,
}

enum Terms<'a> {
    Rate(Rate, Amounts),
    Slot(&'a ConcurrencyLimiter, i32, Duration),
}

/// The slack of the request's decision, if the decision alone does not tell it.
#[derive(Clone, Copy)]
struct Slack(u64);

impl Settings {
    /// Nothing stays charged or taken unless the request is admitted, even if the future is dropped.
    pub async fn decide(
        &self,
        request: &mut request::Parts,
    ) -> Result<(OwnHeaders, Result<Dues<'_>, Denial>), Error> {
        let (mut passage, mut charges, mut slots) = (Passage::default(), Vec::new(), Vec::new());
        let mut asks =
            self.limits.iter().map(|limit| self.ask(limit, request)).collect::<Result<Vec<_>, _>>()?;
        for ask in &asks {
            passage.add(if let Terms::Rate(_, cost) = ask.terms { cost } else { Amounts::default() });
        }
        let denial = loop {
            match passage.step(&self.guard) {
                Step::Peek => peek_all(&mut passage, &mut asks).await?,
                Step::Check(index) | Step::Take(index) => {
                    let ask = &mut asks[index];
                    match &ask.terms {
                        Terms::Rate(rate, cost) => {
                            let charge = rate.check(ask.key, *cost).await?;
                            passage.answer(index, rate.plan(), ask.decision.insert(charge.decision()));
                            charges.push(charge);
                        }
                        Terms::Slot(pool, priority, timeout) => {
                            let slot = pool.acquire_timeout(ask.key, *priority, *timeout).await;
                            let taken =
                                Taken::new(slot.is_ok(), slot.as_ref().is_err_and(|why| why.is_key_limit()));
                            passage.take(index, taken);
                            ask.decision = Some(taken.decision());
                            slots.extend(slot);
                        }
                    }
                }
                Step::Admit => {
                    charges.drain(..).for_each(Charge::keep);
                    break None;
                }
                Step::Deny(index, status) => {
                    charges.clear();
                    slots.clear();
                    break asks[index].decision.zip(StatusCode::from_u16(status).ok()).map(Box::new);
                }
            }
        };
        if let Some(binding) = passage.binding(&self.guard)
            && let Some(decision) = asks[binding.limit].decision
        {
            bind(&mut request.extensions, &decision, binding.slack);
        }
        asks.iter().zip(&self.names).for_each(|(ask, name)| ask.tell(name, request));
        asks.retain(|ask| {
            ask.limit.settle.is_some() && ask.decision.is_some_and(|decision| decision.allowed)
        });
        let headers = OwnHeaders::new(self.guard.headers(&passage));
        Ok((headers, denial.map_or(Ok(Dues { slots, unsettled: asks }), Err)))
    }

    fn ask<'a>(&self, limit: &'a Limit, request: &request::Parts) -> Result<Ask<'a>, Error> {
        let (headers, extensions, text) = (&request.headers, &request.extensions, limit.key_of(request));
        let key =
            text.as_deref().map_or_else(|| self.clients.key(&self.guard, headers, extensions), Key::from);
        let client = || self.clients.text(headers, extensions);
        let text = limit.on_decision.as_ref().map(|_| text.map_or_else(client, Cow::into_owned));
        let terms = match &limit.kind {
            Kind::Rate(own) => {
                let rate = limit.rate_of(own, request)?;
                let cost = Amounts::to_admit(rate.plan(), limit.cost_of(request).as_cost())?;
                Terms::Rate(rate, cost)
            }
            Kind::Slots(pool) => Terms::Slot(pool, limit.priority_of(request), limit.patience()),
            Kind::Mistyped(error) => return Err(error.clone()),
        };
        Ok(Ask { limit, key, text: text.unwrap_or_default(), terms, decision: None })
    }
}

async fn peek_all(passage: &mut Passage, asks: &mut [Ask<'_>]) -> Result<(), Error> {
    let mut begun = Vec::new();
    for (index, ask) in asks.iter_mut().enumerate() {
        if let Terms::Rate(rate, cost) = &ask.terms {
            begun.push((index, rate, rate.peek(ask.key, cost)?, &mut ask.decision));
        }
    }
    for (index, rate, peek, decision) in begun {
        passage.answer(index, rate.plan(), decision.insert(peek.decision().await?));
    }
    Ok(())
}

/// Shows the handler `decision`, unless that of an outer layer has less slack.
#[inline(always)]
pub fn bind(extensions: &mut Extensions, decision: &Decision, own: u64) {
    if let Some(outer) = extensions.insert(*decision) {
        if extensions.get().map_or(slack(&outer), |&Slack(its)| its) < own {
            extensions.insert(outer);
            return;
        }
        extensions.remove::<Slack>();
    }
    if own != slack(decision) {
        extensions.insert(Slack(own));
    }
}

impl Ask<'_> {
    fn tell(&self, name: &str, request: &request::Parts) {
        // A slot is not asked for once the request is denied.
        if let (Some(hear), Some(decision)) = (&self.limit.on_decision, &self.decision) {
            let record = LimitDecision { name, key: &self.text, decision, dry_run: self.limit.dry_run };
            contain("on_decision", || hear(request, &record));
        }
    }

    /// The handler has done its work, so an error fails no request.
    pub async fn settle(&self, request: &request::Parts, response: &response::Parts) {
        if let (Some(settle), Terms::Rate(rate, booked), Some(decision)) =
            (&self.limit.settle, &self.terms, self.decision)
            && let Some(actual) = contain("settle", || settle(request, response)).flatten()
            && let Err(error) = rate.settle(self.key, *booked, decision, actual.as_cost()).await
        {
            report(Level::Error, format_args!("settle failed, so the booked cost stays: {error}"));
        }
    }
}
