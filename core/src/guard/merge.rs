//! The headers of nested middleware, as those of one.
//!
//! Each layer sees only the response, so this works on the text of headers. What it cannot read, as
//! an application or a server further back may have written, stays as it is.

use alloc::format;
use alloc::string::String;
use alloc::vec::Vec;

const POLICIES: &str = "RateLimit-Policy";
const LIMITS: &str = "RateLimit";
const RETRY_AFTER: &str = "Retry-After";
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
    let taken: Vec<_> = [POLICIES, LIMITS].iter().flat_map(|name| items(outer, name)).map(name_of).collect();
    let inner_names: Vec<_> = items(inner, POLICIES).map(name_of).collect();
    let rename = |item: &str| {
        let name = name_of(item);
        let (Some(stem), Some(rest)) = (name.strip_suffix('"'), item.strip_prefix(name)) else {
            return item.into();
        };
        let is_free = |name: &String| !taken.contains(&&**name) && !inner_names.contains(&&**name);
        let numbered = || (2_u64..).map(|number| format!("{stem}{number}\"")).find(is_free);
        taken.contains(&name).then(numbered).flatten().map_or(item.into(), |name| name + rest)
    };

    let tightness = |headers| number(headers, REMAINING).map(|left| (!left, number(headers, RESET)));
    let tighter = if tightness(own) > tightness(present) { own } else { present };
    let retry_after = match (value(present, RETRY_AFTER), value(own, RETRY_AFTER)) {
        // The application has chosen its own for our denial.
        (Some(chosen), Some(_)) => Some(chosen.into()),
        // The layer that admitted the request may have nothing left for the next.
        (wait, other) => wait.or(other).map(|wait| {
            let spent =
                items(present, LIMITS).chain(items(own, LIMITS)).filter(|item| has_nothing_left(item));
            let longest = |wait| spent.filter_map(split_wait).map(|(_, wait)| wait).fold(wait, u64::max);
            wait.parse().map_or(wait.into(), |wait| format!("{}", longest(wait)))
        }),
    };
    let latest = retry_after.as_ref().and_then(|wait: &String| wait.parse().ok()).unwrap_or(u64::MAX);

    let list = |name| {
        let mut joined = String::new();
        for (headers, is_inner) in [(present, own_is_outer), (own, !own_is_outer)] {
            for item in items(headers, name) {
                let item: String = if is_inner { rename(item) } else { item.into() };
                joined += if joined.is_empty() { "" } else { ", " };
                match split_wait(&item) {
                    Some((start, wait)) => joined += &format!("{start}{}", wait.min(latest)),
                    None => joined += &item,
                }
            }
        }
        Some(joined).filter(|joined| !joined.is_empty())
    };
    let merged = |name| match name {
        POLICIES | LIMITS => list(name),
        RETRY_AFTER => retry_after.clone(),
        _ => value(tighter, name).map(Into::into),
    };
    HEADER_NAMES.into_iter().filter_map(|name| Some((name, merged(name)?))).collect()
}

fn value<'a>(headers: &'a Headers, name: &str) -> Option<&'a str> {
    headers.iter().find(|(found, _)| *found == name).map(|(_, value)| value.as_str())
}

fn number(headers: &Headers, name: &str) -> Option<u64> {
    value(headers, name)?.parse().ok()
}

/// Splits `text` at each `separator` that is not in a quoted string.
fn split(text: &str, separator: char) -> impl Iterator<Item = &str> {
    let (mut is_quoted, mut is_escaped) = (false, false);
    text.split(move |character| {
        is_quoted ^= character == '"' && !is_escaped;
        is_escaped = character == '\\' && !is_escaped;
        character == separator && !is_quoted
    })
}

fn items<'a>(headers: &'a Headers, name: &str) -> impl Iterator<Item = &'a str> + use<'a> {
    split(value(headers, name).unwrap_or(""), ',').map(str::trim_ascii).filter(|item| !item.is_empty())
}

fn name_of(item: &str) -> &str {
    split(item, ';').next().unwrap_or(item)
}

fn has_nothing_left(item: &str) -> bool {
    split(item, ';').any(|parameter| parameter == "r=0")
}

/// An item up to the value of a `t` that ends it, and that value.
fn split_wait(item: &str) -> Option<(&str, u64)> {
    let wait = split(item, ';').last()?.strip_prefix("t=")?;
    Some((item.strip_suffix(wait)?, wait.parse().ok()?))
}
