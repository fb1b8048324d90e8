//! What a response says of its server's limits, in any family of headers.
//!
//! A value that is malformed, negative or absurd is read as if its header were absent.

use alloc::format;
use alloc::string::String;
use alloc::vec::Vec;

use super::values::{amount, date, decimal, duration, first, parameter, split};
use crate::bounds::MAX_RULES;
use crate::time::{NANOS_PER_DAY, NANOS_PER_SECOND};
use crate::unit::Unit;

const SECOND: u128 = NANOS_PER_SECOND as u128;

/// A monthly quota resets within this time. A longer wait is more likely a mistaken unit.
const LONGEST_WAIT: u128 = 35 * NANOS_PER_DAY as u128;

/// A reset of this many seconds or more is a Unix time, and one of a thousand times that is in milliseconds.
const UNIX_SECONDS: u128 = 1_000_000_000;

/// `Date` is rounded down to a second, and servers renew it only once a second.
const DATE_LAG: u128 = 2 * SECOND;

/// Eight rules of a list fit in far less.
const LONGEST_VALUE: usize = 4_096;

/// More than all families have together.
const MOST_LINES: usize = 64;

/// A bucket's burst may be above its limit, but not by this factor.
const ABSURD_SURPLUS: u64 = 1_000;

/// Anthropic rounds the tokens that are left to the nearest multiple of this.
const TOKEN_STEP: u64 = 1_000;

/// A time that a server gave, in nanoseconds from the arrival of its response.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Wait {
    /// 0 if the time has passed.
    pub nanos: u64,
    /// How much of that may be due to rounding up.
    pub(crate) grain: u64,
    /// Whether it was a date, which stays true however long the response took.
    pub(crate) is_date: bool,
}

/// One of a server's limits, as it stood after the call.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Figures {
    /// Tells the limits of one unit apart.
    pub(crate) name: String,
    pub(crate) unit: Unit,
    /// The limit.
    pub limit: Option<u64>,
    /// The least that is left.
    pub remaining: u64,
    /// How much more may be left, because of rounding.
    pub(crate) slack: u64,
    /// When there will be more. Some families mean that the limit is then whole again.
    pub reset: Option<Wait>,
    /// The period of the limit, in nanoseconds.
    pub window: Option<u64>,
    /// Whether its family refills steadily, and its reset is when the limit is whole again.
    pub(crate) is_bucket: bool,
}

impl Figures {
    /// What it counts.
    pub fn unit(&self) -> &str {
        self.unit.as_str()
    }
}

/// All that one response says.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Reading {
    pub(crate) status: u16,
    /// Each limit that has a figure for what is left.
    pub quotas: Vec<Figures>,
    /// The wait that a refusal or a 503 asks for, in nanoseconds.
    pub retry_after: Option<u64>,
    /// Whether a limit turned the call away, so that it took no effect.
    pub is_refusal: bool,
    /// OpenAI and Anthropic say so when no wait will help.
    pub(crate) forbids_retry: bool,
}

impl Reading {
    /// `wall` is the Unix time at which the response arrived, and `latency` how long the call took.
    pub fn new<'a>(
        status: u16,
        lines: impl IntoIterator<Item = (&'a str, &'a str)>,
        wall: u64,
        latency: u64,
    ) -> Self {
        let mut reader = Reader { lines: gather(lines), wall: wall.into(), skewed_date: None };
        let is_skewed = |&date: &u128| !(date..date + DATE_LAG + u128::from(latency)).contains(&reader.wall);
        reader.skewed_date = reader.get("date").and_then(date).filter(is_skewed);
        // A cache's copy tells of the past.
        let is_cached = reader.amount("age").is_some_and(|age| age > 0);
        let quotas = if is_cached { Vec::new() } else { reader.quotas() };
        let retry_after = reader.retry_after().filter(|_| matches!(status, 403 | 429 | 503));
        let is_spent = quotas.iter().any(|quota| quota.remaining == 0);
        let is_refusal = status == 429 || status == 403 && (is_spent || retry_after.is_some());
        let forbids_retry = reader.get("x-should-retry") == Some("false");
        Self { status, quotas, retry_after, is_refusal, forbids_retry }
    }
}

/// The lines that may matter, with names in lower case. Repeated ones are joined.
fn gather<'a>(lines: impl IntoIterator<Item = (&'a str, &'a str)>) -> Vec<(String, String)> {
    let mut kept: Vec<(String, String)> = Vec::new();
    let short = lines.into_iter().filter(|(name, value)| name.len() + value.len() <= LONGEST_VALUE);
    let lower = short.map(|(name, value)| (name.to_ascii_lowercase(), value.trim_ascii()));
    let matters = |name: &str| ["limit", "retry"].iter().any(|part| name.contains(part));
    for (name, value) in
        lower.filter(|(name, _)| matters(name) || name == "date" || name == "age").take(MOST_LINES)
    {
        match kept.iter_mut().find(|(known, _)| *known == name) {
            Some((_, joined)) => joined.extend([", ", value]),
            None => kept.push((name, value.into())),
        }
    }
    kept
}

struct Reader {
    lines: Vec<(String, String)>,
    wall: u128,
    /// The server's time, if our own clock cannot be right by it.
    skewed_date: Option<u128>,
}

impl Reader {
    fn get(&self, name: &str) -> Option<&str> {
        self.lines.iter().find(|(known, _)| known == name).map(|(_, value)| value.as_str())
    }

    fn amount(&self, name: &str) -> Option<u64> {
        amount(first(self.get(name)?))
    }

    fn retry_after(&self) -> Option<u64> {
        let exact = self.get("retry-after-ms").and_then(|text| after(decimal(first(text))? / 1_000));
        Some(exact.or_else(|| self.wait(self.get("retry-after")?))?.nanos)
    }

    /// Any spelling of a reset.
    fn wait(&self, text: &str) -> Option<Wait> {
        match decimal(first(text)) {
            Some(nanos) if nanos < UNIX_SECONDS * SECOND => after(nanos),
            Some(nanos) if nanos < 1_000 * UNIX_SECONDS * SECOND => self.until(nanos),
            Some(picos) => self.until(picos / 1_000),
            None => duration(text).map_or_else(|| self.until(date(text)?), after),
        }
    }

    fn until(&self, time: u128) -> Option<Wait> {
        let is_near = |now: &u128| now.abs_diff(time) <= LONGEST_WAIT;
        let (now, lag) = match self.skewed_date.filter(is_near) {
            Some(date) => (date, NANOS_PER_SECOND),
            None => (Some(self.wall).filter(is_near)?, 0),
        };
        Some(Wait { nanos: time.saturating_sub(now) as u64, grain: grain(time) + lag, is_date: true })
    }

    fn quotas(&self) -> Vec<Figures> {
        let mut quotas = self.ietf();
        for prefix in ["ratelimit", "x-ratelimit", "x-rate-limit"] {
            // A server that sends two of these families says the same in both.
            if quotas.is_empty() {
                quotas.extend(self.triple(prefix));
            }
        }
        for unit in ["requests", "tokens"] {
            quotas.extend(self.bucket(unit, &|field| format!("x-ratelimit-{field}-{unit}")));
        }
        for unit in ["requests", "tokens", "input-tokens", "output-tokens"] {
            let bucket = self.bucket(unit, &|field| format!("anthropic-ratelimit-{unit}-{field}"));
            quotas.extend(bucket.map(allow_for_rounding));
        }
        quotas.retain(|quota| quota.limit.is_none_or(|limit| quota.remaining / ABSURD_SURPLUS <= limit));
        quotas.truncate(MAX_RULES);
        quotas
    }

    /// The header `RateLimit`: a dictionary in draft 7, and a list in later ones.
    fn ietf(&self) -> Vec<Figures> {
        let items = split(self.get("ratelimit").unwrap_or(""), b',');
        if let Some(remaining) = parameter(&items, "remaining").and_then(amount) {
            let limit = parameter(&items, "limit").and_then(amount);
            let reset = parameter(&items, "reset").and_then(|text| self.wait(text));
            return [Figures { limit, reset, window: self.window_of(limit, ""), ..plain(remaining) }].into();
        }
        let policies = split(self.get("ratelimit-policy").unwrap_or(""), b',');
        let read = |item: &str| {
            let parts = split(item, b';');
            let mut policies = policies.iter().map(|policy| split(policy, b';'));
            let policy = policies.find(|policy| policy.first() == parts.first()).unwrap_or_default();
            let unit = match parameter(&policy, "qu").unwrap_or("requests") {
                "concurrent-requests" => return None,
                "content-bytes" => "bytes",
                unit => unit,
            };
            Some(Figures {
                name: (*parts.first()?).into(),
                unit: unit_named(unit)?,
                limit: parameter(&policy, "q").and_then(amount),
                reset: parameter(&parts, "t").and_then(|text| self.wait(text)),
                window: window(&policy),
                ..plain(amount(parameter(&parts, "r")?)?)
            })
        };
        items.into_iter().take(MAX_RULES).filter_map(read).collect()
    }

    /// Three headers that end in `-limit`, `-remaining` and `-reset`.
    fn triple(&self, prefix: &str) -> Option<Figures> {
        let get = |field: &str| self.get(&format!("{prefix}-{field}"));
        let limits = get("limit").unwrap_or("");
        let limit = amount(first(limits));
        let reset = ["reset-after", "reset"].into_iter().find_map(|field| self.wait(get(field)?));
        let window = self.window_of(limit, limits);
        Some(Figures { limit, reset, window, ..plain(amount(first(get("remaining")?))?) })
    }

    /// Up to draft 7, a policy such as `100;w=60` is known by its limit.
    fn window_of(&self, limit: Option<u64>, limits: &str) -> Option<u64> {
        let items = split(self.get("ratelimit-policy").unwrap_or(limits), b',');
        let mut same = items.into_iter().filter(|item| limit.is_some() && amount(first(item)) == limit);
        same.find_map(|item| window(&split(item, b';')))
    }

    fn bucket(&self, unit: &str, header: &dyn Fn(&str) -> String) -> Option<Figures> {
        let remaining = self.amount(&header("remaining"))?;
        Some(Figures {
            unit: unit_named(unit)?,
            limit: self.amount(&header("limit")),
            reset: self.get(&header("reset")).and_then(|text| self.wait(text)),
            is_bucket: true,
            ..plain(remaining)
        })
    }
}

fn plain(remaining: u64) -> Figures {
    let (name, unit) = (String::new(), Unit::REQUESTS);
    Figures { name, unit, limit: None, remaining, slack: 0, reset: None, window: None, is_bucket: false }
}

fn allow_for_rounding(figures: Figures) -> Figures {
    if figures.unit == Unit::REQUESTS || !figures.remaining.is_multiple_of(TOKEN_STEP) {
        return figures;
    }
    let remaining = figures.remaining.saturating_sub(TOKEN_STEP / 2);
    Figures { remaining, slack: figures.remaining + TOKEN_STEP / 2 - remaining, ..figures }
}

fn unit_named(name: &str) -> Option<Unit> {
    Unit::new(name.replace('-', "_").as_bytes()).ok()
}

fn window(parts: &[&str]) -> Option<u64> {
    Some(after(decimal(parameter(parts, "w")?)?)?.nanos).filter(|&nanos| nanos > 0)
}

fn after(nanos: u128) -> Option<Wait> {
    (nanos <= LONGEST_WAIT).then(|| Wait { nanos: nanos as u64, grain: grain(nanos), is_date: false })
}

/// Whole seconds have been rounded, and other times are good to a millisecond.
fn grain(nanos: u128) -> u64 {
    if nanos.is_multiple_of(SECOND) { NANOS_PER_SECOND } else { NANOS_PER_SECOND / 1_000 }
}
