//! An algorithm's parameters as C gives them, where 0 means the default.

use core::ffi::c_char;

use tickgate::{
    Algorithm, FixedWindow, LeakyBucket, Rate, Rule, SlidingCounter, SlidingLog, SlidingWindow, TokenBucket,
};

use self::tickgate_algorithm::*;
use crate::lent;
use crate::result::*;

/// The same default as in policy text, so that a struct and its text make equal policies.
const DEFAULT_SLICES: u32 = 10;

/// A fixed window's flag: windows open on multiples of the period from timestamp 0.
pub const TICKGATE_ALIGNED: u32 = 1;
/// A sliding window's flag: count one more slice back, so that no period holds more than the limit.
pub const TICKGATE_STRICT: u32 = 2;

/// The algorithm of a rule.
#[repr(u32)]
#[derive(Clone, Copy)]
pub enum tickgate_algorithm {
    TICKGATE_TOKEN_BUCKET = 0,
    TICKGATE_LEAKY_BUCKET = 1,
    TICKGATE_FIXED_WINDOW = 2,
    TICKGATE_SLIDING_WINDOW = 3,
    TICKGATE_SLIDING_LOG = 4,
    TICKGATE_SLIDING_COUNTER = 5,
}

/// A [`tickgate_algorithm`] from C, which may hold any number. The header gives both one name.
pub type AnyAlgorithm = u32;

pub fn algorithm(number: AnyAlgorithm) -> Result<Algorithm> {
    let known = [
        (TICKGATE_TOKEN_BUCKET, Algorithm::TokenBucket),
        (TICKGATE_LEAKY_BUCKET, Algorithm::LeakyBucket),
        (TICKGATE_FIXED_WINDOW, Algorithm::FixedWindow),
        (TICKGATE_SLIDING_WINDOW, Algorithm::SlidingWindow),
        (TICKGATE_SLIDING_LOG, Algorithm::SlidingLog),
        (TICKGATE_SLIDING_COUNTER, Algorithm::SlidingCounter),
    ];
    known.iter().find(|(name, _)| *name as u32 == number).map(|&(_, found)| found).ok_or(TICKGATE_ERROR_ENUM)
}

/// One limit of a policy. Every field is read, so set to 0 whatever you do not need.
#[repr(C)]
pub struct tickgate_rule {
    /// The amount in each period.
    limit: u64,
    /// 1 ns to 100 years.
    period_ns: u64,
    /// 0 is the token bucket.
    algorithm: AnyAlgorithm,
    /// TICKGATE_ALIGNED for a fixed window, or TICKGATE_STRICT for a sliding window.
    pub flags: u32,
    /// What a token bucket holds. 0 means `limit`.
    burst: u64,
    /// What the rule counts, such as "bytes". NULL means "requests".
    unit: *const c_char,
    /// The most that each slice of a sliding window may hold. The caps repeat.
    caps: *const u64,
    /// 0 to 24, dividing `slices`.
    cap_count: u32,
    /// A sliding window's slices, up to 1,000. 0 means 10.
    slices: u32,
    /// Must be 0.
    reserved: u64,
}

// A rule has no padding, so one whose fields are set has been written whole.
const _: () = assert!(size_of::<tickgate_rule>() == 4 * 8 + 4 * 4 + 2 * size_of::<*const u64>());

impl tickgate_rule {
    /// The contract must hold for `unit` and `caps`.
    pub unsafe fn to_rule(&self) -> Result<Rule<'_>> {
        let (rate, algorithm) = (Rate::per_nanos(self.limit, self.period_ns), algorithm(self.algorithm)?);
        // SAFETY: by the contract, there are `cap_count` of them.
        let caps = unsafe { lent::array(self.caps, self.cap_count as usize) }?;
        let rule = match (algorithm, self.burst, self.flags, self.slices, caps, self.reserved) {
            (Algorithm::TokenBucket, burst, 0, 0, [], 0) => token_bucket(rate, burst)?.rule(),
            (Algorithm::LeakyBucket, 0, 0, 0, [], 0) => LeakyBucket::new(rate)?.rule(),
            (Algorithm::FixedWindow, 0, flags, 0, [], 0) => fixed_window(rate, flags)?.rule(),
            (Algorithm::SlidingWindow, 0, flags, slices, caps, 0) => {
                sliding_window(rate, slices, flags, caps)?.rule()
            }
            (Algorithm::SlidingLog, 0, 0, 0, [], 0) => SlidingLog::new(rate)?.rule(),
            (Algorithm::SlidingCounter, 0, 0, 0, [], 0) => SlidingCounter::new(rate)?.rule(),
            _ => return Err(TICKGATE_ERROR_OPTION),
        };
        // SAFETY: the caller keeps the contract.
        unsafe { self.lend_unit_to(rule) }
    }

    /// The rate, if this is a fixed window with no field of another algorithm.
    pub fn fixed_window_rate(&self) -> Result<Rate> {
        match (algorithm(self.algorithm)?, self.burst, self.slices, self.cap_count, self.reserved) {
            (Algorithm::FixedWindow, 0, 0, 0, 0) => Ok(Rate::per_nanos(self.limit, self.period_ns)),
            _ => Err(TICKGATE_ERROR_OPTION),
        }
    }

    /// `rule`, counting this one's unit. The contract must hold for `unit`.
    pub unsafe fn lend_unit_to<'caps>(&self, rule: Rule<'caps>) -> Result<Rule<'caps>> {
        if self.unit.is_null() {
            return Ok(rule);
        }
        // SAFETY: by the contract, text ends with a NUL.
        Ok(rule.with_unit(unsafe { lent::text(self.unit) }?)?)
    }
}

#[inline(always)]
pub fn token_bucket(rate: Rate, burst: u64) -> Result<TokenBucket> {
    let plain = TokenBucket::new(rate)?;
    Ok(if burst == 0 { plain } else { TokenBucket::with_burst(rate, burst)? })
}

#[inline(always)]
pub fn fixed_window(rate: Rate, flags: u32) -> Result<FixedWindow> {
    match flags {
        0 => Ok(FixedWindow::new(rate)?),
        TICKGATE_ALIGNED => Ok(FixedWindow::aligned(rate)?),
        _ => Err(TICKGATE_ERROR_OPTION),
    }
}

pub fn sliding_window(rate: Rate, slices: u32, flags: u32, caps: &[u64]) -> Result<SlidingWindow<'_>> {
    let window = SlidingWindow::new(rate, u64::from(if slices == 0 { DEFAULT_SLICES } else { slices }))?;
    let window = match flags {
        0 => window,
        TICKGATE_STRICT => window.strict(),
        _ => return Err(TICKGATE_ERROR_OPTION),
    };
    Ok(if caps.is_empty() { window } else { window.with_caps(caps)? })
}
