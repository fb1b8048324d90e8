//! Policy text into a policy.
//!
//! ```text
//! policy = rule { (";" | "," | "|" | newline) rule }
//! rule   = count [unit] ("/" | "per") [number] time [algorithm] {option}
//! option = "burst" ["="] count | "aligned" | "slices" ["="] count | "strict"
//!        | "caps" ["="] count {":" count} | "lockout" ["="] [number] time
//!        | "calendar" | "offset" ["="] ("+" | "-") hh ":" mm | "starts" ["="] count
//! ```

use core::fmt;
use core::str::FromStr;

use super::Policy;
use super::lexer::{Decimal, Lexer};
use crate::algorithm::MAX_CAPS;
use crate::error::{Error, ErrorKind};
use crate::excerpt::Excerpt;
use crate::rate::Rate;
use crate::rule::{Algorithm, Options, Rule};
use crate::time::{NANOS_PER_DAY as DAY, NANOS_PER_SECOND as SECOND};
use crate::unit::Unit;

/// The longest policy text, in bytes. It is far more than eight rules need, and bounds the work that
/// untrusted text can cause.
const MAX_TEXT: usize = 20_000;

/// Policy text that is malformed or out of bounds. It quotes the text, and says what was expected.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct ParseError {
    offset: usize,
    quote: Excerpt<63>,
    cause: Cause,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Cause {
    Expected(Expected),
    Bound(Error),
}

/// Apart from its words, so that firmware which prints none links none.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Expected {
    ShorterText,
    Rule,
    Count,
    Scale,
    Per,
    Period,
    Time,
    Algorithm,
    AlgorithmOrOption,
    Option,
    OptionOf(Algorithm),
    OptionOnce,
    Offset,
}

impl ParseError {
    /// The byte at which the trouble starts: a token, or the start of a rule that is out of bounds.
    pub const fn offset(&self) -> usize {
        self.offset
    }

    /// The bound that was passed, if the text is well formed.
    pub const fn bound(&self) -> Option<Error> {
        match self.cause {
            Cause::Bound(error) => Some(error),
            Cause::Expected(_) => None,
        }
    }
}

impl fmt::Display for ParseError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        const ALGORITHMS: &str =
            "token_bucket, leaky_bucket, fixed_window, sliding_window, sliding_log or sliding_counter";
        const OPTIONS: &str =
            "an option (burst, aligned, calendar, offset, starts, lockout, slices, strict or caps)";
        let expected = match self.cause {
            Cause::Bound(error) => return write!(f, "in {:?}: {error}", self.quote),
            Cause::Expected(expected) => expected,
        };
        write!(f, "in {:?}: expected ", self.quote)?;
        match expected {
            Expected::ShorterText => f.write_str("at most 20,000 bytes of text"),
            Expected::Rule => f.write_str("a rule, such as 10/second"),
            Expected::Count => f.write_str("a whole number without leading zeros, such as 10 or 1.5k"),
            Expected::Scale => f.write_str("only k, K or M joined to a number; put a space before a unit"),
            Expected::Per => f.write_str("\"/\" or \"per\", and a time"),
            Expected::Period => f.write_str("a period of whole nanoseconds, without leading zeros"),
            Expected::Time => {
                f.write_str("a time: ns, us, ms, second, minute, hour, day, week, month or year")
            }
            Expected::Algorithm => f.write_str(ALGORITHMS),
            Expected::AlgorithmOrOption => write!(f, "an algorithm ({ALGORITHMS}) or {OPTIONS}"),
            Expected::Option => write!(f, "{OPTIONS} or the end of the rule"),
            Expected::OptionOf(owner) => write!(f, "{} before this option", owner.as_str()),
            Expected::OptionOnce => f.write_str("each option at most once"),
            Expected::Offset => f.write_str("an offset with a sign, hours and minutes, such as -08:00"),
        }?;
        write!(f, " (at byte {})", self.offset)
    }
}

impl core::error::Error for ParseError {}

impl Policy {
    /// Reads policy text, such as `"10/second; 1000/day sliding_window"`.
    ///
    /// A rule that names no algorithm takes `default`. [`str::parse`] uses the token bucket.
    pub fn parse(text: &str, default: Algorithm) -> Result<Self, ParseError> {
        let lexer = Lexer { rest: text.as_bytes() };
        let mut parser = Parser { len: text.len(), rule: lexer, token: lexer, lexer };
        if text.len() > MAX_TEXT {
            return Err(parser.fail(Cause::Expected(Expected::ShorterText)));
        }
        if !parser.lexer.find_rule() {
            return Err(parser.fail(Cause::Expected(Expected::Rule)));
        }
        Self::collect(|policy| {
            parser.rule(default, policy).map_err(|cause| parser.fail(cause))?;
            Ok(parser.lexer.find_rule())
        })
    }
}

impl FromStr for Policy {
    type Err = ParseError;

    fn from_str(text: &str) -> Result<Self, ParseError> {
        Self::parse(text, Algorithm::default())
    }
}

impl FromStr for Algorithm {
    type Err = ParseError;

    /// Reads a name or an alias, as policy text spells it.
    fn from_str(name: &str) -> Result<Self, ParseError> {
        algorithm_named(name.as_bytes()).ok_or_else(|| ParseError {
            offset: 0,
            quote: Excerpt::new(name.as_bytes()),
            cause: Cause::Expected(Expected::Algorithm),
        })
    }
}

impl From<Expected> for Cause {
    fn from(expected: Expected) -> Self {
        Self::Expected(expected)
    }
}

impl From<Error> for Cause {
    fn from(error: Error) -> Self {
        Self::Bound(error)
    }
}

struct Parser<'t> {
    len: usize,
    lexer: Lexer<'t>,
    /// Where the current rule and its latest token start, for errors.
    rule: Lexer<'t>,
    token: Lexer<'t>,
}

impl<'t> Parser<'t> {
    fn fail(&self, cause: Cause) -> ParseError {
        let at = if let Cause::Bound(_) = cause { self.rule } else { self.token };
        let quote = Excerpt::new(self.rule.rest_of_rule());
        ParseError { offset: self.len - at.rest.len(), quote, cause }
    }

    /// The lexer, with the next token marked as the one to blame.
    fn next(&mut self) -> &mut Lexer<'t> {
        self.lexer.peek();
        self.token = self.lexer;
        &mut self.lexer
    }

    fn rule(&mut self, default: Algorithm, policy: &mut Policy) -> Result<(), Cause> {
        self.rule = self.lexer;
        let (limit, named_requests) = self.count(true)?;
        let unit = self.unit_and_per(named_requests)?;
        let is_numbered = self.at_number();
        let rate = Rate::per_nanos(limit, self.period()?);
        let mut ahead = self.lexer;
        let named = algorithm_named(ahead.word());
        if named.is_some() {
            self.lexer = ahead;
        }
        let algorithm = named.unwrap_or(default);
        let mut caps = [0; MAX_CAPS];
        let options = self.options(algorithm, named.is_some(), &mut caps)?;
        // `30day` is as long as `month`, but does not say that the calendar's months are meant.
        if options.calendar && is_numbered {
            return Err(Error::plain(ErrorKind::CalendarPeriod).into());
        }
        Ok(policy.push(&Rule::from_options(algorithm, rate, options, unit)?)?)
    }

    /// A count, and whether nginx's `r` follows it, which only a rule's `first` may have.
    fn count(&mut self, first: bool) -> Result<(u64, bool), Cause> {
        let number = self.next().decimal(first).ok_or(Expected::Count)?;
        let (suffix, requests) = match self.lexer.joined_word() {
            [scale @ .., b'r' | b'R'] if first => (scale, true),
            scale => (scale, false),
        };
        let scale = match suffix {
            b"" => 1,
            b"k" | b"K" => 1_000,
            b"M" => 1_000_000,
            _ => return Err(Expected::Scale.into()),
        };
        Ok((number.times(scale).ok_or(Expected::Count)?, requests))
    }

    fn unit_and_per(&mut self, named_requests: bool) -> Result<Unit, Cause> {
        let mut word = self.next().word();
        let mut unit = Unit::REQUESTS;
        if !named_requests && !word.is_empty() && !is(word, "per") {
            unit = Unit::new(word)?;
            word = self.next().word();
        }
        if is(word, "per") || word.is_empty() && self.lexer.eat(b'/') {
            Ok(unit)
        } else {
            Err(Expected::Per.into())
        }
    }

    fn at_number(&mut self) -> bool {
        matches!(self.next().peek(), Some(b'0'..=b'9'))
    }

    fn period(&mut self) -> Result<u64, Cause> {
        let number =
            if self.at_number() { self.lexer.decimal(false).ok_or(Expected::Period)? } else { Decimal::ONE };
        let length = time_named(self.lexer.word()).ok_or(Expected::Time)?;
        Ok(number.times(length).ok_or(Expected::Period)?)
    }

    fn options<'caps>(
        &mut self,
        algorithm: Algorithm,
        named: bool,
        caps: &'caps mut [u64; MAX_CAPS],
    ) -> Result<Options<'caps>, Cause> {
        const OWNERS: [(&str, Algorithm); 9] = [
            ("burst", Algorithm::TokenBucket),
            ("aligned", Algorithm::FixedWindow),
            ("calendar", Algorithm::FixedWindow),
            ("offset", Algorithm::FixedWindow),
            ("starts", Algorithm::FixedWindow),
            ("lockout", Algorithm::FixedWindow),
            ("slices", Algorithm::SlidingWindow),
            ("strict", Algorithm::SlidingWindow),
            ("caps", Algorithm::SlidingWindow),
        ];
        let (mut options, mut cap_count) = (Options::default(), 0);
        let mut seen = [false; OWNERS.len()];
        let mut expected = if named { Expected::Option } else { Expected::AlgorithmOrOption };
        while !self.lexer.at_end_of_rule() {
            let word = self.next().word();
            let (&(name, owner), seen) =
                OWNERS.iter().zip(&mut seen).find(|((name, _), _)| is(word, name)).ok_or(expected)?;
            if owner != algorithm {
                return Err(Expected::OptionOf(owner).into());
            }
            if core::mem::replace(seen, true) {
                return Err(Expected::OptionOnce.into());
            }
            match name {
                "aligned" => options.aligned = true,
                "strict" => options.strict = true,
                "calendar" => options.calendar = true,
                "offset" => options.offset = Some(self.offset()?),
                "starts" => options.starts = Some(self.value()?),
                "lockout" => options.lockout = Some(self.lockout()?),
                "burst" => options.burst = Some(self.value()?),
                "slices" => options.slices = Some(self.value()?),
                _ => cap_count = self.caps(caps)?,
            }
            expected = Expected::Option;
        }
        Ok(Options { caps: caps.get(..cap_count).unwrap_or_default(), ..options })
    }

    fn value(&mut self) -> Result<u64, Cause> {
        self.lexer.eat(b'=');
        Ok(self.count(false)?.0)
    }

    fn lockout(&mut self) -> Result<u64, Cause> {
        self.lexer.eat(b'=');
        self.period()
    }

    /// Minutes ahead of UTC.
    fn offset(&mut self) -> Result<i16, Cause> {
        self.lexer.eat(b'=');
        let (is_behind, hours, minutes) = self.next().offset().ok_or(Expected::Offset)?;
        if minutes >= 60 {
            return Err(Error::plain(ErrorKind::Offset).into());
        }
        let distance = i16::from(hours) * 60 + i16::from(minutes);
        Ok(if is_behind { -distance } else { distance })
    }

    fn caps(&mut self, caps: &mut [u64; MAX_CAPS]) -> Result<usize, Cause> {
        self.lexer.eat(b'=');
        let mut count = 0;
        while count == 0 || self.lexer.eat(b':') {
            let (value, _) = self.count(false)?;
            if let Some(cap) = caps.get_mut(count) {
                *cap = value;
            }
            count += 1;
        }
        if count > MAX_CAPS {
            return Err(Error::number(ErrorKind::CapCount, count as u64).into());
        }
        Ok(count)
    }
}

/// Whether `word` spells `name`, in any case and with `-` for `_`.
fn is(word: &[u8], name: &str) -> bool {
    let plain = |&byte: &u8| if byte == b'-' { b'_' } else { byte.to_ascii_lowercase() };
    word.iter().map(plain).eq(name.bytes())
}

fn algorithm_named(word: &[u8]) -> Option<Algorithm> {
    const ALIASES: &[(&str, Algorithm)] = &[
        ("gcra", Algorithm::TokenBucket),
        ("moving_window", Algorithm::SlidingLog),
        ("sliding_window_counter", Algorithm::SlidingCounter),
    ];
    let names = Algorithm::ALL.iter().map(|&algorithm| (algorithm.as_str(), algorithm));
    names.chain(ALIASES.iter().copied()).find(|(name, _)| is(word, name)).map(|(_, algorithm)| algorithm)
}

/// The length of a unit of time, in nanoseconds.
fn time_named(word: &[u8]) -> Option<u64> {
    // A symbol, then the names that also have a plural.
    const TIMES: &[(&str, &[&str], u64)] = &[
        ("ns", &["nanosecond"], 1),
        ("us", &["microsecond"], 1_000),
        ("ms", &["millisecond"], 1_000_000),
        ("s", &["sec", "second"], SECOND),
        ("m", &["min", "minute"], 60 * SECOND),
        ("h", &["hr", "hour"], 3_600 * SECOND),
        ("d", &["day"], DAY),
        ("w", &["week"], 7 * DAY),
        ("month", &["month"], 30 * DAY),
        ("year", &["year"], 365 * DAY),
    ];
    let singular = match word {
        // Minutes to some, months to others.
        b"M" => return None,
        [singular @ .., b's' | b'S'] => singular,
        _ => word,
    };
    (TIMES.iter())
        .find(|(symbol, names, _)| is(word, symbol) || names.iter().any(|name| is(singular, name)))
        .map(|&(_, _, length)| length)
}
