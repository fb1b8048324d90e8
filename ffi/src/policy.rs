//! Policies, from structs or from text.

use core::ffi::c_char;

use tickgate::{LeakyBucket, MAX_RULES, Policy, Rate, Rule, const_ok};

use crate::lent::{self, output};
use crate::opaque::{init, init_in_place, opaque, open};
use crate::result::*;
use crate::rule::{AnyAlgorithm, algorithm, tickgate_rule};

/// The most rules, and so the most units, in a policy.
pub const TICKGATE_MAX_RULES: usize = 8;
const _: () = assert!(TICKGATE_MAX_RULES == MAX_RULES);

/// Stands where some rule is needed and any will do, as a `Rule` has no default.
const PLACEHOLDER: Rule<'_> = const_ok!(LeakyBucket::new(Rate::per_second(0))).rule();

opaque! {
    /// One to eight rules. A call is admitted only if every rule admits it, and then all are charged.
    ///
    /// Any number of limiters may share one policy.
    tickgate_policy(Policy), TICKGATE_POLICY_SIZE = 128 words, tag 0xCA
}

/// What a policy holds and needs.
#[repr(C)]
pub struct tickgate_policy_info {
    /// The number of rules.
    rule_count: u32,
    /// The number of different units that they count.
    unit_count: u32,
    /// The sum of the rules' words, for TICKGATE_LIMITER_WORDS and the like.
    rule_words: u32,
    /// 0.
    reserved: u32,
}

/// One rule of a policy.
#[repr(C)]
pub struct tickgate_rule_info {
    /// The amount in each period.
    limit: u64,
    /// For a calendar's month this is 30 days, and for its year 365.
    period_ns: u64,
    /// A window with a calendar or a lockout is TICKGATE_FIXED_WINDOW.
    algorithm: AnyAlgorithm,
    /// 0.
    reserved: u32,
    /// What the rule counts, such as "requests". It ends with a NUL.
    unit: [c_char; 24],
}

/// Makes a policy of `count` rules. It copies them, with their units and caps.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn tickgate_policy_init(
    policy: *mut tickgate_policy,
    rules: *const tickgate_rule,
    count: usize,
) -> tickgate_result {
    // SAFETY: by the contract, `policy` is ours to write and there are `count` rules with every field set.
    unsafe { init_policy(policy, rules, count, tickgate_rule::to_rule) }
}

/// Makes the policy of `count` structs. The contract must hold for all, and for the pointers in the structs.
#[inline(always)]
pub unsafe fn init_policy<R>(
    policy: *mut tickgate_policy,
    rules: *const R,
    count: usize,
    to_rule: unsafe fn(&R) -> Result<Rule<'_>>,
) -> tickgate_result {
    let fill = |place: &mut _| {
        if count > MAX_RULES {
            return Err(TICKGATE_ERROR_RULE_COUNT);
        }
        // SAFETY: by the contract there are `count` rules with every field set, to any bits.
        let rules = unsafe { lent::array(rules, count) }?;
        // SAFETY: the contract covers the pointers in a rule too.
        Policy::new_in(place, rules.iter().map(|rule| unsafe { to_rule(rule) }))
    };
    // SAFETY: by the contract `policy` is ours to write, and `new_in` has written it if it succeeds.
    unsafe { init_in_place(policy, fill) }
}

/// Makes a policy from text, such as "10/second; 1000/day sliding_window".
///
/// A rule that names no algorithm takes `default_algorithm`.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn tickgate_policy_parse(
    policy: *mut tickgate_policy,
    text: *const c_char,
    default_algorithm: AnyAlgorithm,
) -> tickgate_result {
    // SAFETY: by the contract, `policy` is ours to write and `text` ends with a NUL.
    unsafe { init(policy, || Ok(Policy::parse(lent::text(text)?, algorithm(default_algorithm)?)?)) }
}

/// The byte at which `parse` finds UTF-8 `text` malformed or out of bounds; SIZE_MAX if it does not.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn tickgate_policy_error_offset(
    text: *const c_char,
    default_algorithm: AnyAlgorithm,
    offset: *mut usize,
) -> tickgate_result {
    attempt(|| {
        // SAFETY: by the contract, `text` ends with a NUL and the output is ours alone.
        let (text, offset) = unsafe { (lent::text(text)?, output(offset)?) };
        let parsed = Policy::parse(text, algorithm(default_algorithm)?);
        offset.write(parsed.as_ref().err().map_or(usize::MAX, |error| error.offset()));
        Ok(())
    })
}

/// Whether two policies have the same rules in the same order, however they were spelt.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn tickgate_policy_equals(
    policy: *const tickgate_policy,
    other: *const tickgate_policy,
    equal: *mut bool,
) -> tickgate_result {
    attempt(|| {
        // SAFETY: by the contract, nothing changes the policies and the output is ours alone.
        let (policy, other, equal) = unsafe { (open(policy)?, open(other)?, output(equal)?) };
        equal.write(policy == other);
        Ok(())
    })
}

/// Counts the rules, the units and the words of state, for a policy known only at run time.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn tickgate_policy_describe(
    policy: *const tickgate_policy,
    info: *mut tickgate_policy_info,
) -> tickgate_result {
    attempt(|| {
        // SAFETY: by the contract, nothing changes the policy and the output is ours alone.
        let (policy, info) = unsafe { (open(policy)?, output(info)?) };
        info.write(tickgate_policy_info {
            rule_count: policy.rules().len() as u32,
            unit_count: policy.units().len() as u32,
            // One word is the limiter's own.
            rule_words: policy.state_words() as u32 - 1,
            reserved: 0,
        });
        Ok(())
    })
}

/// The limit, period, algorithm and unit of the rule at `index`.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn tickgate_policy_describe_rule(
    policy: *const tickgate_policy,
    index: usize,
    info: *mut tickgate_rule_info,
) -> tickgate_result {
    attempt(|| {
        // SAFETY: by the contract, nothing changes the policy and the output is ours alone.
        let (policy, info) = unsafe { (open(policy)?, output(info)?) };
        let rule = policy.rules().nth(index).ok_or(TICKGATE_ERROR_RULE_INDEX)?;
        // A unit has at most 16 bytes, so zeros follow it.
        let mut unit = [0; 24];
        unit.iter_mut().zip(rule.unit().bytes()).for_each(|(to, from)| *to = from as c_char);
        info.write(tickgate_rule_info {
            limit: rule.rate().limit(),
            period_ns: rule.rate().period_ns(),
            algorithm: rule.algorithm() as AnyAlgorithm,
            reserved: 0,
            unit,
        });
        Ok(())
    })
}

/// The place of `unit` in the `costs` of a `_units` call. Units are in order of first use.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn tickgate_policy_unit_index(
    policy: *const tickgate_policy,
    unit: *const c_char,
    index: *mut usize,
) -> tickgate_result {
    attempt(|| {
        // SAFETY: by the contract, `unit` ends with a NUL and the output is ours alone.
        let (policy, unit, index) = unsafe { (open(policy)?, lent::text(unit)?, output(index)?) };
        // A rule knows a unit's one spelling.
        let rule = PLACEHOLDER.with_unit(unit)?;
        index
            .write(policy.units().position(|known| known == rule.unit()).ok_or(TICKGATE_ERROR_UNKNOWN_UNIT)?);
        Ok(())
    })
}
