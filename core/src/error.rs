//! What can be wrong with an argument.

use core::fmt;

use crate::excerpt::Excerpt;

/// An argument out of bounds, or a table with no room. The call that returns it changed no key.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Error {
    kind: ErrorKind,
    detail: Detail,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Detail {
    None,
    Number(u64),
    Nanos(u64),
    Needed(u64),
    Text(Excerpt<21>),
}

macro_rules! error_kinds {
    ($($kind:ident => $message:literal,)*) => {
        /// The cause of an [`Error`].
        #[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
        #[non_exhaustive]
        pub enum ErrorKind {
            $(#[doc = $message] $kind,)*
        }

        impl ErrorKind {
            /// The cause in words.
            pub const fn message(self) -> &'static str {
                match self {
                    $(Self::$kind => $message,)*
                }
            }
        }
    };
}

error_kinds! {
    Timestamp => "a timestamp must be at most 2^63 - 1 ns",
    Limit => "a limit must be at most 999,999,999,999,999",
    Cost => "a cost must be at most 999,999,999,999,999",
    Cap => "a cap must be at most 999,999,999,999,999",
    Burst => "burst must be 1 to 999,999,999,999,999, with a limit above 0",
    FillTime => "burst must be small enough to refill in 100 years",
    Period => "a period must be 1 ns to 100 years",
    MaxWait => "max_wait must be at most 100 years",
    BlockDuration => "a block's duration must be at most 100 years",
    Slices => "slices must be 1 to 1,000, each at least 1 ns long",
    CapCount => "the number of caps must be 1 to 24, and divide slices",
    SeveralCapCycles => "only one rule of a policy may have more than one cap",
    LogLimit => "a sliding_log limit must be at most 100,000 (use sliding_window strict for more)",
    RuleCount => "a policy must have 1 to 8 rules",
    UnitName => "a unit must be a letter, then up to 15 letters, digits or _, and not per, k or m",
    UnknownUnit => "the cost names a unit that the policy does not count",
    RepeatedUnit => "the cost names a unit twice",
    MissingUnit => "the cost leaves out a unit that the policy counts",
    CostCount => "the cost must give one amount for each unit of the policy",
    RuleIndex => "the policy has no rule at this index",
    Storage => "the storage has too few words",
    MaxKeys => "max_keys must be at least 1",
    MaxBytes => "max_bytes must hold at least one key of this policy",
    Full => "the table is full, and no idle key was found",
    TickRate => "a tick counter's frequency must be above 0",
    TickWidth => "a tick counter must be 1 to 32 bits wide",
    HeaderName => "a name in a header must be printable ASCII",
    Ipv6Prefix => "an IPv6 prefix must be at most 128 bits",
    Lockout => "a lockout must be 1 ns to 100 years",
    CalendarPeriod => "calendar needs the period day, week, month or year, with no number",
    CalendarAligned => "a window may be calendar or aligned, but not both",
    NoCalendar => "offset and starts need calendar",
    Offset => "an offset must be -14:00 to +14:00, with minutes below 60",
    StartDay => "starts must be a day from 1 to 31, and needs the period month",
    Slots => "a limit on work in flight, per_key and queue must each be at most 1,000,000",
    MinLimit => "min_limit must be 1 to max_limit",
    FixedRange => "min_limit and max_limit are for an automatic limit, not a fixed one",
    NoKeysOrQueue => "per_key and queue need SyncConcurrencyLimiter",
}

impl Error {
    /// The cause.
    pub const fn kind(&self) -> ErrorKind {
        self.kind
    }

    pub(crate) const fn plain(kind: ErrorKind) -> Self {
        Self { kind, detail: Detail::None }
    }

    pub(crate) const fn number(kind: ErrorKind, value: u64) -> Self {
        Self { kind, detail: Detail::Number(value) }
    }

    pub(crate) const fn nanos(kind: ErrorKind, value: u64) -> Self {
        Self { kind, detail: Detail::Nanos(value) }
    }

    pub(crate) const fn needed(kind: ErrorKind, value: usize) -> Self {
        Self { kind, detail: Detail::Needed(value as u64) }
    }

    pub(crate) const fn text(kind: ErrorKind, text: &[u8]) -> Self {
        Self { kind, detail: Detail::Text(Excerpt::new(text)) }
    }
}

impl fmt::Display for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(self.kind.message())?;
        match self.detail {
            Detail::None => Ok(()),
            // Values too large for a word arrive saturated.
            Detail::Number(u64::MAX) | Detail::Nanos(u64::MAX) => f.write_str("; got 2^64 - 1 or more"),
            Detail::Number(value) => write!(f, "; got {value}"),
            Detail::Nanos(value) => write!(f, "; got {value} ns"),
            Detail::Needed(value) => write!(f, "; it needs {value}"),
            Detail::Text(text) => write!(f, ": {text:?}"),
        }
    }
}

impl core::error::Error for Error {}

/// Unwraps a constructor's result at compile time: a bad argument fails the build, with its cause.
///
/// ```
/// use tickgate::{Gate, Rate, TokenBucket, const_ok};
///
/// const RADIO: Gate<TokenBucket> = const_ok!(TokenBucket::new(Rate::per_second(10))).gate();
/// ```
///
/// ```compile_fail,E0080
/// use tickgate::{Rate, TokenBucket, const_ok};
///
/// const EMPTY: TokenBucket = const_ok!(TokenBucket::with_burst(Rate::per_second(10), 0));
/// ```
#[macro_export]
macro_rules! const_ok {
    ($result:expr) => {
        const {
            match $result {
                ::core::result::Result::Ok(value) => value,
                ::core::result::Result::Err(error) => {
                    ::core::panic!("{}", $crate::Error::kind(&error).message())
                }
            }
        }
    };
}

/// `?` for `const fn`.
macro_rules! const_try {
    ($result:expr) => {
        match $result {
            Ok(value) => value,
            Err(error) => return Err(error),
        }
    };
}
pub(crate) use const_try;
