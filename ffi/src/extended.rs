//! Calendars and lockouts. They have functions of their own, so that firmware without them links neither.

use core::ffi::c_void;

use tickgate::{ExtendedWindow, Gate, Rate, Rule};

use crate::answers::{tickgate_decision, tickgate_status};
use crate::gate::gate_calls;
use crate::lent::{self, output};
use crate::opaque::{init, opaque, open, open_mut};
use crate::policy::{init_policy, tickgate_policy};
use crate::result::*;
use crate::rule::{self, TICKGATE_ALIGNED, tickgate_rule};
use crate::time::{duration, timestamp};

/// An extended window's flag: windows are the calendar's days, weeks from Monday, months or years, and
/// timestamps are Unix time. The period is TICKGATE_DAY, TICKGATE_WEEK, TICKGATE_MONTH or TICKGATE_YEAR.
pub const TICKGATE_CALENDAR: u32 = 4;

/// A rule that may have a calendar or a lockout, if it is a fixed window. Set to 0 whatever you do not need.
#[repr(C)]
pub struct tickgate_extended_rule {
    /// Its `flags` may also be TICKGATE_CALENDAR.
    rule: tickgate_rule,
    /// The charge that uses up the limit makes the window last at least this long from then. 0 means none.
    lockout_ns: u64,
    /// How far a calendar is ahead of UTC, from -840 to 840. It does not follow summer time.
    offset_minutes: i32,
    /// The day on which a calendar's month starts, up to 31, or its last if it is shorter. 0 means 1.
    start_day: u32,
}

impl tickgate_extended_rule {
    /// The contract must hold for the pointers in `rule`.
    unsafe fn to_rule(&self) -> Result<Rule<'_>> {
        let Self { ref rule, lockout_ns, offset_minutes, start_day } = *self;
        if (rule.flags & TICKGATE_CALENDAR, lockout_ns, offset_minutes, start_day) == (0, 0, 0, 0) {
            // SAFETY: the caller keeps the contract.
            return unsafe { rule.to_rule() };
        }
        let window = window(rule.fixed_window_rate()?, rule.flags, lockout_ns, offset_minutes, start_day)?;
        // SAFETY: the caller keeps the contract.
        unsafe { rule.lend_unit_to(window.rule()) }
    }
}

pub fn window(
    rate: Rate,
    flags: u32,
    lockout_ns: u64,
    offset_minutes: i32,
    start_day: u32,
) -> Result<ExtendedWindow> {
    if flags & !(TICKGATE_ALIGNED | TICKGATE_CALENDAR) != 0 {
        return Err(TICKGATE_ERROR_OPTION);
    }
    if flags != TICKGATE_CALENDAR {
        if flags & TICKGATE_CALENDAR != 0 || offset_minutes != 0 || start_day != 0 {
            return Err(TICKGATE_ERROR_CALENDAR_OPTION);
        }
        return Ok(rule::fixed_window(rate, flags)?.with_lockout(duration(lockout_ns))?);
    }
    let mut window = ExtendedWindow::calendar(rate)?.with_offset(offset_minutes)?;
    if start_day != 0 {
        window = window.with_start_day(start_day.into())?;
    }
    Ok(if lockout_ns == 0 { window } else { window.with_lockout(duration(lockout_ns))? })
}

/// Like tickgate_policy_init, for rules that may have a calendar or a lockout.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn tickgate_policy_init_extended(
    policy: *mut tickgate_policy,
    rules: *const tickgate_extended_rule,
    count: usize,
) -> tickgate_result {
    // SAFETY: by the contract, `policy` is ours to write and there are `count` rules with every field set.
    unsafe { init_policy(policy, rules, count, tickgate_extended_rule::to_rule) }
}

opaque! {
    /// A fixed window that follows the calendar, has a lockout, or both.
    tickgate_extended_window(Gate<ExtendedWindow, [u64; 3]>), TICKGATE_EXTENDED_WINDOW_SIZE = 8 words, tag 0xCB
}

/// Starts a window. `flags` is 0, TICKGATE_ALIGNED or TICKGATE_CALENDAR; see tickgate_extended_rule for the
/// rest. Without a calendar it needs a lockout.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn tickgate_extended_window_init(
    limiter: *mut tickgate_extended_window,
    limit: u64,
    period_ns: u64,
    flags: u32,
    lockout_ns: u64,
    offset_minutes: i32,
    start_day: u32,
) -> tickgate_result {
    let rate = Rate::per_nanos(limit, period_ns);
    let make = || Ok(window(rate, flags, lockout_ns, offset_minutes, start_day)?.gate());
    // SAFETY: by the contract, `limiter` is ours to write.
    unsafe { init(limiter, make) }
}

gate_calls!(tickgate_extended_window);
