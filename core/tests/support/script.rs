//! Vector files as scripts that every language can play. `cargo xtask conformance` shares this file.
//!
//! A script has one step a line, and a player answers each with one line:
//!
//! | Step | Answer |
//! |---|---|
//! | `check`, `peek`, `reserve`, as in a vector file up to `=>` | what follows `=>` |
//! | `policy`, `set_policy`, `with_policy`, `carry`, `charge`, `refund`, `block`, `reset` | `ok` |
//! | `same TEXT<tab>TEXT` | whether the policies on either side of the last tab are equal: `yes` or `no` |
//!
//! A step that fails answers `error`.

use std::error::Error;
use std::time::Duration;

use tickgate::{Cost, Decision, Growing, KeyedLimiter, Memory, Policy, TableOptions, Timestamp};

pub struct Step {
    pub line: usize,
    pub text: String,
    pub expected: String,
}

/// The steps of a vector file or, if `is_table`, of a table of policy texts.
pub fn steps(file: &str, is_table: bool) -> Vec<Step> {
    let step = |(index, line): (usize, &str)| {
        let (text, expected) = if is_table {
            match line.rsplit_once('\t') {
                Some((text, "error")) => (format!("same {text}\t1/s"), "error".into()),
                None if line.trim().is_empty() => return None,
                _ => (format!("same {line}"), "yes".into()),
            }
        } else {
            let line = line.split('#').next().filter(|line| !line.trim().is_empty())?;
            let (text, expected) = line.split_once("=>").unwrap_or((line, "ok"));
            let words = |text: &str| text.split_whitespace().collect::<Vec<_>>().join(" ");
            (words(text), words(expected))
        };
        Some(Step { line: index + 1, text, expected })
    };
    file.lines().enumerate().filter_map(step).collect()
}

/// Plays steps on the Rust API.
#[derive(Default)]
pub struct Player {
    limiter: Option<KeyedLimiter<Growing>>,
}

impl Player {
    pub fn answer(&mut self, step: &str) -> String {
        self.play(step).unwrap_or_else(|_| "error".into())
    }

    fn play(&mut self, step: &str) -> Result<String, Box<dyn Error>> {
        let (verb, rest) = step.split_once(' ').ok_or("no arguments")?;
        if verb == "same" {
            let (left, right) = rest.rsplit_once('\t').ok_or("no tab")?;
            let same = left.parse::<Policy>()? == right.parse()?;
            return Ok(if same { "yes" } else { "no" }.into());
        }
        if verb == "policy" {
            self.limiter = None;
            self.limiter = Some(KeyedLimiter::new(rest.parse()?, TableOptions::new())?);
            return Ok("ok".into());
        }
        let limiter = self.limiter.as_mut().ok_or("no policy")?;
        if let "set_policy" | "with_policy" = verb {
            // A limiter that is not shared has one handle, so the two are the same.
            limiter.set_policy(rest.parse()?)?;
            return Ok("ok".into());
        }
        if verb == "carry" {
            let mut opened = KeyedLimiter::new(rest.parse()?, TableOptions::new())?;
            opened.restore_carrying(&limiter.snapshot())?;
            *limiter = opened;
            return Ok("ok".into());
        }
        call(limiter, verb, rest)
    }
}

/// A step that is a call on a key.
pub struct Call<'a> {
    pub now: Timestamp,
    pub key: &'a str,
    named: Vec<(&'a str, u64)>,
    numbers: Vec<u64>,
}

impl<'a> Call<'a> {
    /// `rest` is what follows the verb.
    pub fn parse(rest: &'a str) -> Result<Self, Box<dyn Error>> {
        let [now, key, ref others @ ..] = rest.split(' ').collect::<Vec<_>>()[..] else {
            return Err("too few arguments".into());
        };
        let parts = others.iter().flat_map(|word| word.split(','));
        let named = parts.clone().filter_map(|part| part.split_once(':'));
        Ok(Self {
            now: Timestamp::from_nanos(now.parse()?)?,
            key,
            named: named
                .map(|(unit, amount)| amount.parse().map(|amount| (unit, amount)))
                .collect::<Result<_, _>>()?,
            numbers: parts.filter(|part| !part.contains(':')).map(str::parse).collect::<Result<_, _>>()?,
        })
    }

    pub fn cost(&self) -> Result<Cost<'_>, Box<dyn Error>> {
        if self.named.is_empty() {
            Ok(self.numbers.first().ok_or("no cost")?.into())
        } else {
            Ok(Cost::Named(&self.named))
        }
    }

    /// The nanoseconds that end the step, after this many `costs`.
    pub fn nanos(&self, costs: usize) -> Result<u64, Box<dyn Error>> {
        Ok(*self.numbers.get(if self.named.is_empty() { costs } else { 0 }).ok_or("too few arguments")?)
    }
}

/// Plays a step that is a call on a key.
pub fn call<M: Memory>(
    limiter: &mut KeyedLimiter<M>,
    verb: &str,
    rest: &str,
) -> Result<String, Box<dyn Error>> {
    let call = Call::parse(rest)?;
    let Call { now, key, .. } = call;
    match verb {
        "check" => return Ok(spell(&limiter.check(key, call.cost()?, now)?)),
        "peek" => return Ok(spell(&limiter.peek(key, call.cost()?, now)?)),
        "reserve" => {
            return Ok(spell(&limiter.reserve(
                key,
                call.cost()?,
                Duration::from_nanos(call.nanos(1)?),
                now,
            )?));
        }
        "charge" => limiter.charge(key, call.cost()?, now)?,
        "refund" => limiter.refund(key, call.cost()?, Timestamp::from_nanos(call.nanos(1)?)?, now)?,
        "block" => limiter.block(key, Duration::from_nanos(call.nanos(0)?), now)?,
        "reset" => limiter.reset(key, now),
        _ => return Err("unknown step".into()),
    }
    Ok("ok".into())
}

pub fn spell(decision: &Decision) -> String {
    let (verdict, wait) = match decision.retry_after_ns {
        _ if decision.allowed => ("yes", decision.delay_ns.to_string()),
        Some(wait) => ("no", wait.to_string()),
        None => ("no", "never".into()),
    };
    format!("{verdict} {} {wait} {}", decision.remaining, decision.reset_after_ns)
}
