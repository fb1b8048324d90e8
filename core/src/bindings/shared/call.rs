//! One operation, as a log spells it.

use alloc::string::String;
use core::time::Duration;

use super::text::{Cursor, put_number};
use crate::bindings::Amounts;
use crate::bounds::{MAX_AMOUNT, MAX_SPAN, check_span};
use crate::{Error, ErrorKind, MAX_RULES, Policy, Timestamp};

/// Logs store these letters.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[repr(u8)]
pub(super) enum Verb {
    Reserve = b'c',
    Peek = b'p',
    Charge = b'd',
    Refund = b'r',
    Block = b'b',
    Reset = b'x',
    Look = b's',
}

impl Verb {
    fn from_letter(letter: u8) -> Option<Self> {
        [Self::Reserve, Self::Peek, Self::Charge, Self::Refund, Self::Block, Self::Reset, Self::Look]
            .into_iter()
            .find(|&verb| verb as u8 == letter)
    }

    fn has_cost(self) -> bool {
        matches!(self, Self::Reserve | Self::Peek | Self::Charge | Self::Refund)
    }

    pub fn writes(self) -> bool {
        !matches!(self, Self::Peek | Self::Look)
    }

    /// Whether doing it twice could admit more than doing it once.
    pub fn frees_quota(self) -> bool {
        matches!(self, Self::Refund | Self::Reset)
    }
}

/// A checked operation on a key.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Call {
    pub(super) verb: Verb,
    pub(super) cost: Amounts,
    /// In nanoseconds: `max_wait`, `charged_at` or a block's duration. Otherwise 0.
    pub(super) argument: u64,
    pub(super) now: Option<Timestamp>,
}

const NO_COST: Amounts = Amounts { values: [0; MAX_RULES], len: 0 };

impl Call {
    /// Answered by a decision. With no `max_wait` it is `check`.
    pub fn reserve(cost: Amounts, max_wait: Duration) -> Result<Self, Error> {
        Ok(Self::new(Verb::Reserve, cost, check_span(max_wait, ErrorKind::MaxWait)?))
    }

    /// Answered by a decision.
    pub fn peek(cost: Amounts) -> Self {
        Self::new(Verb::Peek, cost, 0)
    }

    /// See [`Limiter::charge`](crate::Limiter::charge).
    pub fn charge(cost: Amounts) -> Self {
        Self::new(Verb::Charge, cost, 0)
    }

    /// See [`Limiter::refund`](crate::Limiter::refund).
    pub fn refund(cost: Amounts, charged_at: Timestamp) -> Self {
        Self::new(Verb::Refund, cost, charged_at.0)
    }

    /// See [`Limiter::block`](crate::Limiter::block).
    pub fn block(duration: Duration) -> Result<Self, Error> {
        Ok(Self::new(Verb::Block, NO_COST, check_span(duration, ErrorKind::BlockDuration)?))
    }

    /// See [`Limiter::reset`](crate::Limiter::reset).
    pub fn reset() -> Self {
        Self::new(Verb::Reset, NO_COST, 0)
    }

    /// Answered by the key's state, from which a local limiter gives its `status`.
    pub fn look() -> Self {
        Self::new(Verb::Look, NO_COST, 0)
    }

    /// The call as text, at the timestamp `now` or else the store's. Several join with `;`.
    pub fn spell(&self, now: Option<Timestamp>) -> String {
        let mut text = String::from(char::from(self.verb as u8));
        for &amount in self.cost.as_slice() {
            put_number(&mut text, "", amount);
            text.push(',');
        }
        put_number(&mut text, "", self.argument);
        if let Some(now) = now {
            put_number(&mut text, "@", now.0);
        }
        text
    }

    /// Reads one call and the `;` after it. `None` if it is malformed or out of bounds.
    pub(super) fn read(text: &mut Cursor<'_>, policy: &Policy) -> Option<Self> {
        let mut call = Self::new(Verb::from_letter(text.byte()?)?, NO_COST, 0);
        if call.verb.has_cost() {
            call.cost.len = policy.units().len();
            for amount in call.cost.values.iter_mut().take(call.cost.len) {
                *amount = text.number().filter(|&amount| amount <= MAX_AMOUNT)?;
            }
        }
        let most = if call.verb == Verb::Refund { Timestamp::MAX.0 } else { MAX_SPAN };
        call.argument = text.number().filter(|&argument| argument <= most)?;
        if text.skip(b'@') {
            call.now = Some(Timestamp::from_nanos(text.number()?).ok()?);
        }
        text.skip(b';');
        Some(call)
    }

    fn new(verb: Verb, cost: Amounts, argument: u64) -> Self {
        Self { verb, cost, argument, now: None }
    }
}
