//! The one result code, and its words.

use core::ffi::c_char;

use tickgate::{Error, ErrorKind, ParseError, SnapshotError, SnapshotErrorKind};

pub use self::tickgate_result::*;

pub type Result<T = ()> = core::result::Result<T, tickgate_result>;

/// A [`tickgate_result`] from C, which may hold any number. The header gives both one name.
pub type AnyResult = i32;

macro_rules! results {
    ($($name:ident = $number:literal => $text:literal,)*) => {
        /// TICKGATE_OK, or why a call did nothing. A denial is not an error.
        #[repr(i32)]
        #[derive(Clone, Copy)]
        pub enum tickgate_result {
            $(#[doc = concat!(" ", $text)] $name = $number,)*
        }

        /// A result in words, for any number. The text is static.
        #[unsafe(no_mangle)]
        pub extern "C" fn tickgate_result_text(result: AnyResult) -> *const c_char {
            // With one NUL the texts would join the section of all C strings, which firmware links whole.
            match result {
                $($number => concat!($text, "\0\0").as_ptr().cast(),)*
                _ => c"unknown result".as_ptr(),
            }
        }
    };
}

results! {
    TICKGATE_OK = 0 => "ok",
    TICKGATE_ERROR_NULL = 1 => "a pointer is null",
    TICKGATE_ERROR_MISALIGNED = 2 => "a pointer is misaligned",
    TICKGATE_ERROR_UNINITIALIZED = 3 => "the struct was not initialised",
    TICKGATE_ERROR_SIZE = 4 => "a buffer is too short, or its size is impossible",
    TICKGATE_ERROR_ENUM = 5 => "an enum has an unknown value",
    TICKGATE_ERROR_OPTION = 6 => "a flag or field is not one of this algorithm",
    TICKGATE_ERROR_UTF8 = 7 => "text is not UTF-8",
    TICKGATE_ERROR_SYNTAX = 8 => "policy text is malformed",
    TICKGATE_ERROR_TIMESTAMP = 9 => "a timestamp is over 2^63 - 1 ns",
    TICKGATE_ERROR_COST = 10 => "a cost is 10^15 or more",
    TICKGATE_ERROR_LIMIT = 11 => "a limit is 10^15 or more",
    TICKGATE_ERROR_PERIOD = 12 => "a period must be 1 ns to 100 years",
    TICKGATE_ERROR_BURST = 13 => "a burst must be 1 to 10^15 - 1, and refill in 100 years",
    TICKGATE_ERROR_SLICES = 14 => "slices must be 1 to 1,000, each at least 1 ns",
    TICKGATE_ERROR_CAPS = 15 => "caps must be under 10^15, and 1 to 24 in number, dividing slices",
    TICKGATE_ERROR_CAP_CYCLES = 16 => "only one rule may have several caps",
    TICKGATE_ERROR_LOG_LIMIT = 17 => "a log's limit is over 100,000: use a strict sliding window",
    TICKGATE_ERROR_DURATION = 18 => "a wait or a block is over 100 years",
    TICKGATE_ERROR_RULE_COUNT = 19 => "a policy must have 1 to 8 rules",
    TICKGATE_ERROR_RULE_INDEX = 20 => "the policy has no such rule",
    TICKGATE_ERROR_UNIT_NAME = 21 => "a unit's name is malformed",
    TICKGATE_ERROR_UNKNOWN_UNIT = 22 => "the policy has no such unit",
    TICKGATE_ERROR_COST_COUNT = 23 => "give one cost for each unit of the policy",
    TICKGATE_ERROR_FULL = 24 => "the table is full",
    TICKGATE_ERROR_CLOCK = 25 => "a clock needs a frequency above 0, and 1 to 32 bits",
    TICKGATE_ERROR_NOT_A_SNAPSHOT = 26 => "not a snapshot",
    TICKGATE_ERROR_SNAPSHOT_NEWER = 27 => "the snapshot needs a newer tickgate",
    TICKGATE_ERROR_SNAPSHOT_TRUNCATED = 28 => "the snapshot is cut short",
    TICKGATE_ERROR_SNAPSHOT_DAMAGED = 29 => "the snapshot is damaged",
    TICKGATE_ERROR_SNAPSHOT_POLICY = 30 => "the snapshot has another policy",
    TICKGATE_ERROR_SNAPSHOT_NO_ROOM = 31 => "the limiter cannot hold the snapshot",
    TICKGATE_ERROR_OTHER = 32 => "an argument is invalid",
    TICKGATE_ERROR_LOCKOUT = 33 => "a lockout must be 1 ns to 100 years",
    TICKGATE_ERROR_CALENDAR_PERIOD = 34 => "a calendar's period must be day, week, month or year",
    TICKGATE_ERROR_CALENDAR_OPTION = 35 => "an offset or a start day needs a calendar, and a calendar cannot be aligned",
    TICKGATE_ERROR_OFFSET = 36 => "an offset must be -14:00 to +14:00",
    TICKGATE_ERROR_START_DAY = 37 => "a start day must be 1 to 31, and is only for a month",
    TICKGATE_ERROR_POLICY_IN_USE = 38 => "the new policy must be another struct than the one in use",
    TICKGATE_ERROR_POOL_LIMIT = 39 => "a pool's limit must be at most 1,000,000, and min_limit 1 to max_limit",
    TICKGATE_ERROR_NO_SLOT = 40 => "the slot was not acquired, is released already, or is a copy",
}

/// Runs the body of a C function, so that it can use `?`.
#[inline(always)]
pub fn attempt(body: impl FnOnce() -> Result) -> tickgate_result {
    body().err().unwrap_or(TICKGATE_OK)
}

impl From<Error> for tickgate_result {
    /// Inlined, so that a call with one way to fail keeps a constant and not the table.
    #[inline]
    fn from(error: Error) -> Self {
        match error.kind() {
            ErrorKind::Timestamp => TICKGATE_ERROR_TIMESTAMP,
            ErrorKind::Limit => TICKGATE_ERROR_LIMIT,
            ErrorKind::Cost => TICKGATE_ERROR_COST,
            ErrorKind::Burst | ErrorKind::FillTime => TICKGATE_ERROR_BURST,
            ErrorKind::Period => TICKGATE_ERROR_PERIOD,
            ErrorKind::MaxWait | ErrorKind::BlockDuration => TICKGATE_ERROR_DURATION,
            ErrorKind::Slices => TICKGATE_ERROR_SLICES,
            ErrorKind::Cap | ErrorKind::CapCount => TICKGATE_ERROR_CAPS,
            ErrorKind::SeveralCapCycles => TICKGATE_ERROR_CAP_CYCLES,
            ErrorKind::LogLimit => TICKGATE_ERROR_LOG_LIMIT,
            ErrorKind::RuleCount => TICKGATE_ERROR_RULE_COUNT,
            ErrorKind::RuleIndex => TICKGATE_ERROR_RULE_INDEX,
            ErrorKind::UnitName => TICKGATE_ERROR_UNIT_NAME,
            ErrorKind::CostCount => TICKGATE_ERROR_COST_COUNT,
            ErrorKind::Storage => TICKGATE_ERROR_SIZE,
            ErrorKind::Full => TICKGATE_ERROR_FULL,
            ErrorKind::TickRate | ErrorKind::TickWidth => TICKGATE_ERROR_CLOCK,
            ErrorKind::Lockout => TICKGATE_ERROR_LOCKOUT,
            ErrorKind::CalendarPeriod => TICKGATE_ERROR_CALENDAR_PERIOD,
            ErrorKind::CalendarAligned | ErrorKind::NoCalendar => TICKGATE_ERROR_CALENDAR_OPTION,
            ErrorKind::Offset => TICKGATE_ERROR_OFFSET,
            ErrorKind::StartDay => TICKGATE_ERROR_START_DAY,
            ErrorKind::Slots | ErrorKind::MinLimit => TICKGATE_ERROR_POOL_LIMIT,
            _ => TICKGATE_ERROR_OTHER,
        }
    }
}

impl From<ParseError> for tickgate_result {
    fn from(error: ParseError) -> Self {
        error.bound().map_or(TICKGATE_ERROR_SYNTAX, Self::from)
    }
}

impl From<SnapshotError> for tickgate_result {
    fn from(error: SnapshotError) -> Self {
        match error.kind() {
            SnapshotErrorKind::NotASnapshot => TICKGATE_ERROR_NOT_A_SNAPSHOT,
            SnapshotErrorKind::Newer => TICKGATE_ERROR_SNAPSHOT_NEWER,
            SnapshotErrorKind::Truncated => TICKGATE_ERROR_SNAPSHOT_TRUNCATED,
            SnapshotErrorKind::Damaged => TICKGATE_ERROR_SNAPSHOT_DAMAGED,
            SnapshotErrorKind::OtherPolicy => TICKGATE_ERROR_SNAPSHOT_POLICY,
            SnapshotErrorKind::NoRoom => TICKGATE_ERROR_SNAPSHOT_NO_ROOM,
            SnapshotErrorKind::ShortBuffer => TICKGATE_ERROR_SIZE,
            _ => TICKGATE_ERROR_OTHER,
        }
    }
}
