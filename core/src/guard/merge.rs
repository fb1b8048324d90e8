//! The headers of nested middleware, as those of one.
//!
//! Each layer sees only the response, so this works on the text of headers. What it cannot read, as
//! an application or a server further back may have written, stays as it is.

use alloc::format;
use alloc::string::String;
use alloc::vec::Vec;

use crate::http::values::split;

const POLICIES: &str = "RateLimit-Policy";
const LIMITS: &str = "RateLimit";
pub(super) const RETRY_AFTER: &str = "Retry-After";
const REMAINING: &str = "X-RateLimit-Remaining";
const RESET: &str = "X-RateLimit-Reset";

/// Every header that middleware writes.
pub const HEADER_NAMES: [&str; 6] = [POLICIES, LIMITS, "X-RateLimit-Limit", REMAINING, RESET, RETRY_AFTER];

/// Names from [`HEADER_NAMES`], each once, with their values.
pub type Headers = Vec<(&'static str, String)>;

/// Those of a response's `lines` that middleware writes, in any case. Repeated ones are joined.
pub fn gather(lines: impl IntoIterator<Item = (impl AsRef<str>, impl AsRef<str>)>) -> Headers {
    let mut headers = Headers::new();
    for (name, value) in lines {
        let known = HEADER_NAMES.into_iter().find(|known| known.eq_ignore_ascii_case(name.as_ref()));
        match (known, headers.iter_mut().find(|(found, _)| Some(*found) == known)) {
            (_, Some((_, joined))) => joined.extend([", ", value.as_ref()]),
            (Some(known), None) => headers.push((known, value.as_ref().into())),
            (None, None) => {}
        }
    }
    headers
}

/// What to put in the place of the headers that are `present`, so that they tell of `own` too.
///
/// Lists are joined. Where a name comes twice, the inner layer's gets a number, since the outer one's
/// is also seen alone. The `X-RateLimit` headers are those with least remaining. `Retry-After` covers
/// every limit that has nothing left, and no `t` is later.
pub fn merge(present: &Headers, own: &Headers, own_is_outer: bool) -> Headers {
    let (outer, inner) = if own_is_outer { (own, present) } else { (present, own) };
    let tightness = |headers| number(headers, REMAINING).map(|left| (!left, number(headers, RESET)));
    let tighter = if tightness(own) > tightness(present) { own } else { present };
    let retry_after = retry_after(present, own);
    let latest = retry_after.parse().unwrap_or(u64::MAX);
    let mut merged = Headers::new();
    for name in HEADER_NAMES {
        let mut text = String::new();
        match name {
            POLICIES | LIMITS => {
                for (headers, is_inner) in [(present, own_is_outer), (own, !own_is_outer)] {
                    for item in split(value(headers, name), b',') {
                        let clash = Some(name_of(item)).filter(|name| is_inner && has_name(outer, name));
                        put_item(
                            &mut text,
                            item,
                            clash.and_then(|name| free_name(name, outer, inner)),
                            latest,
                        );
                    }
                }
            }
            RETRY_AFTER => text += &retry_after,
            _ => text += value(tighter, name),
        }
        if !text.is_empty() {
            merged.push((name, text));
        }
    }
    merged
}

fn retry_after(present: &Headers, own: &Headers) -> String {
    let (theirs, ours) = (value(present, RETRY_AFTER), value(own, RETRY_AFTER));
    let given = if theirs.is_empty() { ours } else { theirs };
    // With both, the application has chosen its own for our denial.
    let Some(mut wait) = given.parse::<u64>().ok().filter(|_| theirs.is_empty() || ours.is_empty()) else {
        return given.into();
    };
    // The layer that admitted the request may have nothing left for the next.
    for headers in [present, own] {
        for item in split(value(headers, LIMITS), b',') {
            if split(item, b';').contains(&"r=0") {
                wait = wait.max(split_wait(item).map_or(0, |(_, its)| its));
            }
        }
    }
    format!("{wait}")
}

/// Adds `item` to a list, under any `new_name`, and with a `t` of at most `latest`.
fn put_item(list: &mut String, item: &str, new_name: Option<String>, latest: u64) {
    let name = name_of(item);
    let parameters = item.get(name.len()..).unwrap_or("");
    *list += if list.is_empty() { "" } else { ", " };
    *list += new_name.as_deref().unwrap_or(name);
    match split_wait(parameters) {
        Some((start, wait)) => *list += &format!("{start}{}", wait.min(latest)),
        None => *list += parameters,
    }
}

/// A quoted `name` with the least number after it that neither layer has.
fn free_name(name: &str, outer: &Headers, inner: &Headers) -> Option<String> {
    let stem = name.strip_suffix('"')?;
    let is_free = |name: &String| !has_name(outer, name) && !has_name(inner, name);
    (2..u64::MAX).map(|number| format!("{stem}{number}\"")).find(is_free)
}

fn has_name(headers: &Headers, name: &str) -> bool {
    split(value(headers, LIMITS), b',').iter().any(|item| name_of(item) == name)
}

/// Empty if there is no such header.
fn value<'a>(headers: &'a Headers, name: &str) -> &'a str {
    headers.iter().find(|(found, _)| *found == name).map_or("", |(_, value)| value)
}

fn number(headers: &Headers, name: &str) -> Option<u64> {
    value(headers, name).parse().ok()
}

fn name_of(item: &str) -> &str {
    split(item, b';').first().copied().filter(|name| item.starts_with(name)).unwrap_or("")
}

/// An item up to the value of a `t` that ends it, and that value.
fn split_wait(item: &str) -> Option<(&str, u64)> {
    let wait = split(item, b';').last()?.strip_prefix("t=")?;
    Some((item.strip_suffix(wait)?, wait.parse().ok()?))
}
