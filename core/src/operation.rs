//! The operations on a key, as a value that can be queued, sent and replayed.
//!
//! Every match on [`Operation`] names each variant, so a new one does not compile until each place
//! says what it means. `allow` and `check` have faster paths of their own.

use core::borrow::Borrow;
use core::time::Duration;

use crate::amounts::Amounts;
use crate::bounds::check_span;
use crate::carry::Plan;
use crate::policy::Unnamed;
use crate::table::Keys;
use crate::{Cost, Decision, Error, ErrorKind, Key, Limiter, Policy, Timestamp};

/// Declares an enum `Operation` with these attributes, which converts to the core's. The
/// core and each binding declare theirs with it, so that there is one list.
#[doc(hidden)]
#[macro_export]
macro_rules! declare_operation {
    ($(#[$attribute:meta])*) => {
        $crate::declare_operation!($(#[$attribute])* => $crate::bindings::Operation);
    };
    ($(#[$attribute:meta])* => $core:ty) => {
        $crate::declare_operation!($(#[$attribute])* Reserve, Peek, Charge, Refund, Block, Reset, Status => $core);
    };
    ($(#[$attribute:meta])* $($name:ident),+ => $core:ty) => {
        $(#[$attribute])*
        #[derive(Clone, Copy, Debug, PartialEq, Eq)]
        pub enum Operation {
            $($name),+
        }

        impl Operation {
            /// Every operation.
            #[allow(dead_code)]
            pub const ALL: &[Self] = &[$(Self::$name),+];

            /// The same operation, in the core's enum.
            pub const fn to_core(self) -> $core {
                match self {
                    $(Self::$name => <$core>::$name),+
                }
            }
        }
    };
}

declare_operation! {
    /// The method of a limiter with the same name. `check` is `Reserve` with no wait.
    #[cfg_attr(feature = "bindings", expect(missing_docs, reason = "each is documented as a method"))]
    => Operation
}

/// What an operation takes besides a key and a cost.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Argument {
    /// Nothing.
    None,
    /// How far ahead to book.
    MaxWait,
    /// The `at` of the decision to refund.
    ChargedAt,
    /// How long to block.
    Duration,
}

impl Operation {
    /// What it takes besides a key and a cost.
    pub const fn argument(self) -> Argument {
        match self {
            Self::Reserve => Argument::MaxWait,
            Self::Refund => Argument::ChargedAt,
            Self::Block => Argument::Duration,
            Self::Peek | Self::Charge | Self::Reset | Self::Status => Argument::None,
        }
    }

    /// Whether it can change a key, or move a limiter's time.
    pub const fn writes(self) -> bool {
        match self {
            Self::Reserve | Self::Charge | Self::Refund | Self::Block | Self::Reset => true,
            Self::Peek | Self::Status => false,
        }
    }

    pub(crate) const fn has_cost(self) -> bool {
        match self {
            Self::Reserve | Self::Peek | Self::Charge | Self::Refund => true,
            Self::Block | Self::Reset | Self::Status => false,
        }
    }

    /// Whether it asks for admission, and so is answered by a decision.
    pub(crate) const fn decides(self) -> bool {
        match self {
            Self::Reserve | Self::Peek => true,
            Self::Charge | Self::Refund | Self::Block | Self::Reset | Self::Status => false,
        }
    }

    /// Whether doing it twice could admit more than doing it once.
    pub(crate) const fn frees_quota(self) -> bool {
        match self {
            Self::Refund | Self::Reset => true,
            Self::Reserve | Self::Peek | Self::Charge | Self::Block | Self::Status => false,
        }
    }
}

/// An operation with checked arguments.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Call {
    pub(crate) operation: Operation,
    pub(crate) cost: Amounts,
    /// The [`Argument`] in nanoseconds, or 0.
    pub(crate) argument: u64,
}

impl Call {
    /// Checks `cost` and `argument`, which is in nanoseconds. It ignores what `operation` does not take.
    pub fn new(operation: Operation, policy: &Policy, cost: Cost<'_>, argument: u64) -> Result<Self, Error> {
        let cost = match (operation.has_cost(), operation.decides()) {
            (false, _) => Amounts::default(),
            (true, true) => Amounts::to_admit(policy, cost)?,
            (true, false) => Amounts::to_adjust(policy, cost)?,
        };
        let argument = match operation.argument() {
            Argument::None => 0,
            Argument::MaxWait => check_span(Duration::from_nanos(argument), ErrorKind::MaxWait)?,
            Argument::Duration => check_span(Duration::from_nanos(argument), ErrorKind::BlockDuration)?,
            Argument::ChargedAt => Timestamp::from_nanos(argument)?.0,
        };
        Ok(Self { operation, cost, argument })
    }

    /// The same call, for a limiter whose policy has changed since the call was checked against `from`.
    pub fn translated(self, from: &Plan, to: &Plan) -> Result<Self, Error> {
        if from == to {
            return Ok(self);
        }
        let unnamed = if self.operation.decides() { Unnamed::OneRequest } else { Unnamed::FREE };
        Ok(Self { cost: self.cost.translated(from, to, unnamed)?, ..self })
    }

    /// What it does.
    pub fn operation(&self) -> Operation {
        self.operation
    }

    /// Its cost.
    pub fn cost(&self) -> &Amounts {
        &self.cost
    }
}

/// What a call came to.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[expect(clippy::large_enum_variant, reason = "most calls decide, and a box would cost them an allocation")]
pub enum Applied {
    /// It asked for admission.
    Decided(Decision),
    /// It changed the key.
    Done,
    /// It asked for the key's state, which the caller now reads in the form that it needs.
    Look,
}

/// The one place that turns an operation into a method, on a limiter with keys or without.
macro_rules! apply {
    ($limiter:ident, $call:ident, $now:ident $(, $key:ident)*) => {{
        let (cost, span) = (Cost::from(&$call.cost), Duration::from_nanos($call.argument));
        match $call.operation {
            Operation::Reserve => return $limiter.reserve($($key,)* cost, span, $now).map(Applied::Decided),
            Operation::Peek => return $limiter.peek($($key,)* cost, $now).map(Applied::Decided),
            Operation::Status => return Ok(Applied::Look),
            Operation::Charge => $limiter.charge($($key,)* cost, $now)?,
            Operation::Refund => $limiter.refund($($key,)* cost, Timestamp($call.argument), $now)?,
            Operation::Block => $limiter.block($($key,)* span, $now)?,
            Operation::Reset => $limiter.reset($($key,)* $now),
        }
        Ok(Applied::Done)
    }};
}

impl Keys {
    /// Makes `call` on `key`.
    pub fn apply(&mut self, plan: &Plan, key: Key, call: &Call, now: Timestamp) -> Result<Applied, Error> {
        apply!(self, call, now, plan, key)
    }
}

impl<S: AsRef<[u64]> + AsMut<[u64]>, P: Borrow<Policy>> Limiter<S, P> {
    pub(crate) fn apply(&mut self, call: &Call, now: Timestamp) -> Result<Applied, Error> {
        apply!(self, call, now)
    }
}
