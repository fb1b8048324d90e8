//! Decisions as response headers. Times are whole seconds, rounded up.

use core::fmt::{self, Write};

use crate::algorithm::Outlook;
use crate::decision::{Decision, Reason, RuleDecision};
use crate::error::{Error, ErrorKind};
use crate::policy::Policy;
use crate::rule::Rule;
use crate::time::NANOS_PER_SECOND;

/// Which headers describe a limit. A denial that a wait would mend gets `Retry-After` in each.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum HeaderStyle {
    /// `RateLimit-Policy` and `RateLimit`, with one item for each rule, as in draft 10 of
    /// draft-ietf-httpapi-ratelimit-headers. `t` is the wait until the rule has more left, and is
    /// never later than `Retry-After`.
    #[default]
    Draft10,
    /// `X-RateLimit-Limit`, `-Remaining` and `-Reset`, for the rule that binds. The reset is when it
    /// counts nothing or, if nothing is left, when something is. It is in Unix seconds, if the
    /// limiter's timestamps are Unix time.
    XRateLimit,
    /// `Retry-After` alone.
    RetryAfterOnly,
}

/// One limiter's decision on a request, under the name that clients see.
#[derive(Clone, Copy, Debug)]
pub struct Report<'a> {
    name: &'a str,
    has_escapes: bool,
    policy: &'a Policy,
    decision: &'a Decision,
}

impl<'a> Report<'a> {
    /// Fails unless `name` is printable ASCII. Several rules appear as `name-1`, `name-2` and so on.
    pub fn new(name: &'a str, policy: &'a Policy, decision: &'a Decision) -> Result<Self, Error> {
        check_name(name).map(|()| Self { name, has_escapes: name.contains(is_escaped), policy, decision })
    }

    /// For a name that has been checked.
    #[cfg(feature = "bindings")]
    #[inline]
    pub(crate) fn known(
        (name, has_escapes): (&'a str, bool),
        policy: &'a Policy,
        decision: &'a Decision,
    ) -> Self {
        Self { name, has_escapes, policy, decision }
    }

    /// The wait for more quota. For the rule that denies longest, it is the wait for enough.
    fn more_after(&self, index: usize, figures: &RuleDecision) -> u64 {
        let Decision { allowed, retry_after_ns, delay_ns, now, .. } = *self.decision;
        let is_closed = self.decision.reason == Some(Reason::Closed);
        if let Some(wait) = retry_after_ns.filter(|_| !allowed && (index == self.decision.rule || is_closed))
        {
            return wait;
        }
        let hint = self.decision.hints.get(index).copied().unwrap_or(0);
        let outlook =
            Outlook { time: now, remaining: figures.remaining, idle_after: figures.reset_after_ns, hint };
        self.policy.placed().nth(index).map_or(0, |rule| rule.more_after(outlook)).max(delay_ns)
    }

    #[inline]
    fn write_name(&self, out: &mut impl Write, index: usize) -> fmt::Result {
        out.write_str("\"")?;
        if self.has_escapes {
            for character in self.name.chars() {
                if is_escaped(character) {
                    out.write_str("\\")?;
                }
                out.write_char(character)?;
            }
        } else {
            out.write_str(self.name)?;
        }
        if self.policy.rules().len() > 1 {
            write_number(out, "-", index as u64 + 1)?;
        }
        out.write_str("\"")
    }
}

pub(crate) fn is_escaped(character: char) -> bool {
    matches!(character, '"' | '\\')
}

/// `write!` would take longer than the decision.
#[inline]
fn write_number(out: &mut impl Write, label: &str, number: u64) -> fmt::Result {
    out.write_str(label)?;
    out.write_str(itoa::Buffer::new().format(number))
}

pub(crate) fn check_name(name: &str) -> Result<(), Error> {
    let is_printable = name.bytes().all(|byte| matches!(byte, b' '..=b'~'));
    if is_printable { Ok(()) } else { Err(Error::text(ErrorKind::HeaderName, name.as_bytes())) }
}

/// A response header. It displays as its value.
#[derive(Clone, Copy, Debug)]
pub struct Header<'a> {
    name: &'static str,
    value: Value<'a>,
}

#[derive(Clone, Copy, Debug)]
enum Value<'a> {
    Number(u64),
    Policies(&'a [Report<'a>]),
    /// With the latest `t` that `Retry-After` allows.
    Limits(&'a [Report<'a>], u64),
}

impl Header<'_> {
    /// The header's name.
    pub const fn name(&self) -> &'static str {
        self.name
    }

    /// Writes its value, faster than a formatter does. Not a public interface.
    #[doc(hidden)]
    #[inline]
    pub fn write_value(&self, out: &mut impl Write) -> fmt::Result {
        let reports = match self.value {
            Value::Number(number) => return write_number(out, "", number),
            Value::Policies(reports) | Value::Limits(reports, _) => reports,
        };
        let mut is_first = true;
        for report in reports {
            for (index, figures) in
                report.decision.rules().iter().take(report.policy.rules().len()).enumerate()
            {
                if !core::mem::take(&mut is_first) {
                    out.write_str(", ")?;
                }
                report.write_name(out, index)?;
                if let Value::Limits(_, latest) = self.value {
                    write_number(out, ";r=", figures.remaining)?;
                    write_number(out, ";t=", seconds(report.more_after(index, figures).min(latest)))?;
                } else if let Some(rule) = report.policy.rules().nth(index) {
                    write_quota(out, &rule)?;
                }
            }
        }
        Ok(())
    }
}

impl fmt::Display for Header<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.write_value(f)
    }
}

fn write_quota(out: &mut impl Write, rule: &Rule<'_>) -> fmt::Result {
    write_number(out, ";q=", rule.rate().limit)?;
    match rule.unit() {
        "requests" => {}
        "bytes" => out.write_str(";qu=\"content-bytes\"")?,
        unit => [";qu=\"", unit, "\""].into_iter().try_for_each(|part| out.write_str(part))?,
    }
    write_number(out, ";w=", seconds(rule.rate().period))
}

/// Greater for a longer denial, and then for less remaining.
pub(crate) fn severity(decision: &Decision) -> (u64, u64) {
    (decision.retry_after_ns.unwrap_or(u64::MAX), u64::MAX - decision.remaining)
}

fn seconds(nanos: u64) -> u64 {
    nanos.div_ceil(NANOS_PER_SECOND)
}

/// The headers for a request on which each of `reports` was made. Keys never appear in them.
///
/// ```
/// use tickgate::http::{HeaderStyle, Report, headers};
/// use tickgate::{Limiter, Timestamp};
///
/// let mut limiter = Limiter::<[u64; 3]>::fixed("100/minute fixed_window".parse()?)?;
/// let decision = limiter.check(1, Timestamp::ZERO)?;
/// let reports = [Report::new("api", limiter.policy(), &decision)?];
/// let lines: Vec<_> = headers(HeaderStyle::Draft10, &reports)
///     .map(|header| format!("{}: {header}", header.name()))
///     .collect();
/// assert_eq!(lines, [r#"RateLimit-Policy: "api";q=100;w=60"#, r#"RateLimit: "api";r=99;t=60"#]);
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
pub fn headers<'a>(style: HeaderStyle, reports: &'a [Report<'a>]) -> impl Iterator<Item = Header<'a>> {
    listed(style, reports).into_iter().flatten()
}

#[inline(always)]
pub(crate) fn listed<'a>(style: HeaderStyle, reports: &'a [Report<'a>]) -> [Option<Header<'a>>; 4] {
    let header = |name, value| Some(Header { name, value });
    let mut all = [None; 4];
    if let Some(worst) = reports.iter().rev().max_by_key(|report| severity(report.decision)) {
        let decision = worst.decision;
        let wait = decision.retry_after_ns.filter(|_| !decision.allowed);
        let retry = wait.and_then(|wait| header("Retry-After", Value::Number(seconds(wait))));
        let index = decision.rule;
        let rule = worst.policy.placed().nth(index).zip(decision.rules().get(index));
        all = match (style, rule) {
            (HeaderStyle::Draft10, Some(_)) => [
                header("RateLimit-Policy", Value::Policies(reports)),
                header("RateLimit", Value::Limits(reports, wait.unwrap_or(u64::MAX))),
                retry,
                None,
            ],
            (HeaderStyle::XRateLimit, Some((rule, figures))) => {
                let has_room = decision.allowed && figures.remaining > 0;
                let wait = if has_room { figures.reset_after_ns } else { worst.more_after(index, figures) };
                let reset = decision.now.saturating_add(wait);
                [
                    header("X-RateLimit-Limit", Value::Number(rule.rate().limit)),
                    header("X-RateLimit-Remaining", Value::Number(figures.remaining)),
                    header("X-RateLimit-Reset", Value::Number(seconds(reset))),
                    retry,
                ]
            }
            _ => [retry, None, None, None],
        };
    }
    all
}
