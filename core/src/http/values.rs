//! The numbers, lists and times in the values of headers. Whatever is malformed gives `None`.

use alloc::vec::Vec;

use time::OffsetDateTime;
use time::format_description::well_known::{Rfc2822, Rfc3339};

use crate::bounds::MAX_AMOUNT;
use crate::time::NANOS_PER_SECOND;

const BILLION: u128 = NANOS_PER_SECOND as u128;

/// What is between each `separator` that is not in a quoted string, less space and empty parts.
pub fn split(text: &str, separator: u8) -> Vec<&str> {
    let (mut parts, mut start, mut is_quoted, mut is_escaped) = (Vec::new(), 0, false, false);
    for end in 0..=text.len() {
        let byte = text.as_bytes().get(end).copied();
        is_quoted ^= byte == Some(b'"') && !is_escaped;
        is_escaped = byte == Some(b'\\') && !is_escaped;
        if byte.is_none_or(|byte| byte == separator && !is_quoted) {
            parts.extend(text.get(start..end).map(str::trim_ascii).filter(|part| !part.is_empty()));
            start = end + 1;
        }
    }
    parts
}

/// The first item of a list, less its parameters.
pub fn first(text: &str) -> &str {
    text.split([',', ';']).next().unwrap_or(text).trim_ascii()
}

/// The value of `name` among parts such as `name=value`, with no quotes.
pub fn parameter<'a>(parts: &[&'a str], name: &str) -> Option<&'a str> {
    let value = parts.iter().find_map(|part| part.strip_prefix(name)?.strip_prefix('='))?;
    Some(value.trim_matches('"'))
}

/// Digits, perhaps with decimals, in billionths.
pub fn decimal(text: &str) -> Option<u128> {
    let (whole, fraction) = text.split_once('.').unwrap_or((text, "0"));
    let is_digits = |part: &str| !part.is_empty() && part.bytes().all(|byte| byte.is_ascii_digit());
    if !is_digits(whole) || !is_digits(fraction) {
        return None;
    }
    let nine = fraction.bytes().chain([b'0'; 9]).take(9);
    let billionths = nine.fold(0, |sum, digit| sum * 10 + u128::from(digit - b'0'));
    Some(u128::from(whole.parse::<u64>().ok()?) * BILLION + billionths)
}

/// A limit or what is left of one, rounded down.
pub fn amount(text: &str) -> Option<u64> {
    u64::try_from(decimal(text)? / BILLION).ok().filter(|&amount| amount <= MAX_AMOUNT)
}

/// A duration as Go prints it, such as `12ms` or `6m0s`, in nanoseconds.
pub fn duration(mut text: &str) -> Option<u128> {
    const UNITS: [(&str, u128); 7] = [
        ("ns", 1),
        ("us", 1_000),
        ("µs", 1_000),
        ("ms", 1_000_000),
        ("s", BILLION),
        ("m", 60 * BILLION),
        ("h", 3_600 * BILLION),
    ];
    let mut nanos = None;
    while !text.is_empty() {
        let (number, rest) = text.split_at(text.find(|c: char| !c.is_ascii_digit() && c != '.')?);
        let (rest, unit) = UNITS.iter().find_map(|&(name, unit)| Some((rest.strip_prefix(name)?, unit)))?;
        nanos = Some((decimal(number)?.checked_mul(unit)? / BILLION).checked_add(nanos.unwrap_or(0))?);
        text = rest;
    }
    nanos
}

/// An HTTP date or an RFC 3339 time, in nanoseconds of Unix time.
pub fn date(text: &str) -> Option<u128> {
    let date = OffsetDateTime::parse(text, &Rfc3339).or_else(|_| OffsetDateTime::parse(text, &Rfc2822));
    date.ok()?.unix_timestamp_nanos().try_into().ok()
}
