//! What all middleware does: hold a request to several limits, and charge all of them or none.
//!
//! A [`Guard`] holds the settings. Each request gets a [`Passage`], which says what to ask next, and at
//! its end which decision binds.

mod client;
mod in_flight;
mod merge;
mod passage;

use alloc::format;
use alloc::string::{String, ToString};
use alloc::vec::Vec;
use core::fmt;

pub use in_flight::{Taken, outcome_of};
pub use merge::{HEADER_NAMES, Headers, gather, merge};
pub use passage::{Binding, Passage, Step, slack};

use crate::http::headers::{check_name, is_escaped, listed};
use crate::http::{ClientKeys, Header, HeaderStyle, Report, headers};
use crate::{Decision, Error, Policy};

/// A mistake in the settings of middleware.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum GuardError {
    /// There is no limit.
    Empty,
    /// A name cannot go in a header.
    Name(Error),
    /// Two rules would have this name in the headers.
    SameName(String),
}

impl fmt::Display for GuardError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Empty => f.write_str("limits must have at least one item"),
            Self::Name(error) => error.fmt(f),
            Self::SameName(name) => {
                write!(f, "each limit needs a name of its own in the headers; two have \"{name}\"")
            }
        }
    }
}

impl core::error::Error for GuardError {}

/// What sort of limiter a limit has.
#[derive(Clone, Copy, Debug)]
pub enum Kind<'a> {
    /// A rate, in this process.
    Local(&'a Policy),
    /// A rate whose calls do I/O.
    Remote(&'a Policy),
    /// A limit on work in flight, which is in no header.
    InFlight,
}

#[derive(Clone, Debug)]
struct Limit {
    name: String,
    has_escapes: bool,
    /// How many it had at the start. Its policy may change, so each decision brings its own.
    rules: usize,
    is_remote: bool,
    is_rate: bool,
    is_dry_run: bool,
}

impl Limit {
    #[inline]
    fn report<'a>(&'a self, policy: &'a Policy, decision: &'a Decision) -> Report<'a> {
        Report::known((&self.name, self.has_escapes), policy, decision)
    }

    fn names_in_headers(&self) -> impl Iterator<Item = String> {
        let rules = self.rules;
        (1..=rules)
            .map(move |nth| if rules == 1 { self.name.clone() } else { format!("{}-{nth}", self.name) })
    }
}

/// The settings of one middleware.
#[derive(Clone, Debug)]
pub struct Guard {
    limits: Vec<Limit>,
    style: HeaderStyle,
    client_keys: ClientKeys,
    count: usize,
}

impl Guard {
    /// A guard that is about to be given `count` limits.
    pub fn new(style: HeaderStyle, client_keys: ClientKeys, count: usize) -> Result<Self, GuardError> {
        if count == 0 {
            return Err(GuardError::Empty);
        }
        Ok(Self { limits: Vec::new(), style, client_keys, count })
    }

    /// Adds the next limit. Unless the user has `named` it, `name` gets its number among several. A
    /// dry run denies nobody, and is in no header.
    pub fn add(
        &mut self,
        name: &str,
        named: bool,
        kind: Kind<'_>,
        is_dry_run: bool,
    ) -> Result<(), GuardError> {
        check_name(name).map_err(GuardError::Name)?;
        let (rules, is_remote, is_rate) = match kind {
            Kind::Local(policy) => (policy.rules().len(), false, true),
            Kind::Remote(policy) => (policy.rules().len(), true, true),
            Kind::InFlight => (1, false, false),
        };
        let name =
            if named || self.count == 1 { name.into() } else { format!("{name}{}", self.limits.len() + 1) };
        let limit =
            Limit { has_escapes: name.contains(is_escaped), name, rules, is_remote, is_rate, is_dry_run };
        let is_taken =
            |name: &String| self.limits.iter().flat_map(Limit::names_in_headers).any(|its| its == *name);
        if let Some(name) = limit.names_in_headers().find(is_taken) {
            return Err(GuardError::SameName(name));
        }
        self.limits.push(limit);
        Ok(())
    }

    /// What each limit is called, in order.
    pub fn names(&self) -> impl Iterator<Item = &str> {
        self.limits.iter().map(|limit| limit.name.as_str())
    }

    /// Gives `put` each header of a guard's only limit, whose one `check` needs no passage.
    #[inline(always)]
    pub fn lone_headers(&self, policy: &Policy, decision: &Decision, put: impl FnMut(&Header<'_>)) {
        debug_assert!(matches!(self.limits.as_slice(), [limit] if limit.is_rate && !limit.is_dry_run));
        if let Some(limit) = self.limits.first() {
            let reports = [limit.report(policy, decision)];
            listed(self.style, &reports).iter().map_while(Option::as_ref).for_each(put);
        }
    }

    /// The headers for a passage that has ended.
    pub fn headers(&self, passage: &Passage) -> Headers {
        // The rates have not been charged, so what they said is not what is left.
        if passage.refusal(self).is_some() {
            return alloc::vec![(merge::RETRY_AFTER, in_flight::RETRY_SECONDS.to_string())];
        }
        let rates = || self.limits.iter().filter(|limit| limit.is_rate);
        debug_assert_eq!(passage.answers(self).count(), rates().count());
        let enforced = passage.answers(self).filter(|answer| !answer.limit.is_dry_run);
        let reports: Vec<_> =
            enforced.map(|answer| answer.limit.report(answer.plan, answer.decision)).collect();
        headers(self.style, &reports).map(|header| (header.name(), header.to_string())).collect()
    }
}
