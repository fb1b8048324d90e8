//! The core's guard, and response headers. A header is output as a line: a digit that is its name's place in
//! [`header_names`], and then its value.

use core::fmt::{self, Write};

use tickgate::bindings::Amounts;
use tickgate::bindings::guard::{
    Guard, HEADER_NAMES, Headers, Kind, Passage, Step, Taken, gather, merge, slack,
};
use tickgate::http::{ClientKeys, Header, HeaderStyle, Report, headers};
use wasm_bindgen::prelude::wasm_bindgen;

use crate::decision;
use crate::exchange::{Failure, Outcome, Output, append, print, put_numbers, room_for, succeeds, with_text};
use crate::policy::{RawPolicy, staged_cost};

/// In the order of `HEADER_STYLES` in `../ts/decision.ts`.
fn header_style(index: usize) -> Outcome<HeaderStyle> {
    [HeaderStyle::Draft10, HeaderStyle::XRateLimit, HeaderStyle::RetryAfterOnly]
        .get(index)
        .copied()
        .ok_or(Failure)
}

#[inline]
fn put_line(name: &str, write_value: impl FnOnce(&mut Output) -> fmt::Result) -> Outcome {
    let place = HEADER_NAMES.iter().position(|&known| known == name).ok_or(Failure)?;
    append(&[b'0' + place as u8])?;
    write_value(&mut Output).map_err(|_| Failure)?;
    append(b"\n")
}

fn put_header(header: &Header<'_>) -> Outcome {
    put_line(header.name(), |output| header.write_value(output))
}

fn put_headers(headers: &Headers) -> Outcome {
    headers.iter().try_for_each(|(name, value)| put_line(name, |output| output.write_str(value)))
}

fn client_keys(trusted_proxies: usize, ipv6_prefix: u32) -> Outcome<ClientKeys> {
    Ok(ClientKeys::new().trusted_proxies(trusted_proxies).ipv6_prefix(ipv6_prefix)?)
}

/// Outputs a client's key. The input is the peer's address, of `peer_len` bytes, then `X-Forwarded-For`.
#[wasm_bindgen]
pub fn client_key(trusted_proxies: usize, ipv6_prefix: u32, len: usize, peer_len: usize) -> bool {
    with_text(len, |text| {
        let (peer, forwarded_for) = text.split_at_checked(peer_len).unwrap_or_default();
        succeeds(|| print(&client_keys(trusted_proxies, ipv6_prefix)?.key(peer, Some(forwarded_for))))
    })
}

/// Outputs the headers of the decision in the numbers. The input is its name.
#[wasm_bindgen]
pub fn decision_headers(policy: &RawPolicy, style: usize, len: usize) -> bool {
    let decision = decision::take(policy.0.rules().len());
    with_text(len, |name| {
        succeeds(|| {
            headers(header_style(style)?, &[Report::new(name, &policy.0, &decision)?])
                .try_for_each(|header| put_header(&header))
        })
    })
}

/// Outputs the name of each header, as a line.
#[wasm_bindgen]
pub fn header_names() -> bool {
    HEADER_NAMES.iter().try_for_each(|name| print(&format_args!("{name}\n"))).is_ok()
}

/// Outputs what replaces the first `present` headers of the input, to tell of the rest too. There each
/// name is a line, and so is its value.
#[wasm_bindgen]
pub fn merge_headers(len: usize, present: usize, own_is_outer: bool) -> bool {
    with_text(len, |text| {
        succeeds(|| {
            room_for(len.saturating_mul(32).saturating_add(8_192))?;
            let mut lines = text.split('\n');
            let mut pairs = core::iter::from_fn(|| lines.next().zip(lines.next()));
            put_headers(&merge(&gather(pairs.by_ref().take(present)), &gather(pairs), own_is_outer))
        })
    })
}

/// The limit that a step is about is the first of the numbers, and a denial's status the second.
#[wasm_bindgen]
pub enum GuardStep {
    Peek = 1,
    Take,
    Check,
    Admit,
    Deny,
}

/// With the bytes that adding a limit, or serving a request, may allocate.
#[wasm_bindgen]
pub struct RawGuard(Guard, usize);

#[wasm_bindgen]
pub struct RawPassage(Passage);

#[wasm_bindgen]
impl RawGuard {
    pub fn create(style: usize, trusted_proxies: usize, ipv6_prefix: u32, limits: usize) -> Option<RawGuard> {
        let create = || -> Outcome<Self> {
            room_for(8_192)?;
            let keys = client_keys(trusted_proxies, ipv6_prefix)?;
            Ok(Self(Guard::new(header_style(style)?, keys, limits)?, 8_192))
        };
        create().ok()
    }

    /// The input is the limit's name.
    pub fn add_rate(
        &mut self,
        len: usize,
        named: bool,
        is_dry_run: bool,
        policy: &RawPolicy,
        is_remote: bool,
    ) -> bool {
        self.add(
            len,
            named,
            is_dry_run,
            if is_remote { Kind::Remote(&policy.0) } else { Kind::Local(&policy.0) },
        )
    }

    pub fn add_slots(&mut self, len: usize, named: bool, is_dry_run: bool) -> bool {
        self.add(len, named, is_dry_run, Kind::InFlight)
    }

    /// Outputs each limit's name, as a line.
    pub fn names(&self) -> bool {
        self.0.names().try_for_each(|name| print(&format_args!("{name}\n"))).is_ok()
    }

    /// The input is that of [`client_key`]. Most often the key is its end and there is no warning, and then
    /// this gives the key's length. Otherwise it gives 0, and outputs any warning, a newline and the key.
    pub fn client(&self, len: usize, peer_len: usize) -> usize {
        with_text(len, |text| {
            let (peer, forwarded_for) = text.split_at_checked(peer_len).unwrap_or_default();
            let (key, warning) = self.0.client(peer, Some(forwarded_for));
            if warning.is_none() && text.ends_with(key.as_str()) {
                return key.as_str().len();
            }
            // If memory runs out, there is no output.
            let _ = print(&format_args!("{}\n{key}", warning.unwrap_or("")));
            0
        })
    }

    /// For a guard whose only limit is an enforced rate, and whose decision is in the numbers. Outputs the
    /// headers after the first `known`, and puts the slack in the numbers.
    pub fn lone_headers(&self, policy: &RawPolicy, mut known: usize) -> bool {
        let (decision, mut is_whole) = (decision::take(policy.0.rules().len()), true);
        self.0.lone_headers(&policy.0, &decision, |header| match known.checked_sub(1) {
            Some(fewer) => known = fewer,
            None => is_whole = is_whole && put_header(header).is_ok(),
        });
        put_numbers([slack(&decision) as f64]);
        is_whole
    }

    pub fn begin(&self) -> Option<RawPassage> {
        room_for(self.1).ok().map(|()| RawPassage(Passage::default()))
    }

    /// Outputs the headers of a passage that has ended.
    pub fn headers(&self, passage: &RawPassage) -> bool {
        succeeds(|| {
            room_for(self.1)?;
            put_headers(&self.0.headers(&passage.0))
        })
    }
}

impl RawGuard {
    fn add(&mut self, len: usize, named: bool, is_dry_run: bool, kind: Kind<'_>) -> bool {
        self.1 = self.1.saturating_add(len.saturating_mul(64)).saturating_add(4_096);
        with_text(len, |name| {
            succeeds(|| room_for(self.1).and_then(|()| Ok(self.0.add(name, named, kind, is_dry_run)?)))
        })
    }
}

#[wasm_bindgen]
impl RawPassage {
    pub fn add_slot(&mut self) {
        self.0.add(Amounts::default());
    }

    /// Takes what came of asking for a slot, and puts it in the numbers as a decision.
    pub fn take(&mut self, limit: usize, has_slot: bool, is_key_limit: bool) {
        let taken = Taken::new(has_slot, is_key_limit);
        self.0.take(limit, taken);
        decision::put(&taken.decision());
    }

    pub fn add(&mut self, policy: &RawPolicy, cost: f64) -> bool {
        succeeds(|| {
            self.0.add(Amounts::to_admit(&policy.0, staged_cost(&policy.0, cost, &mut None))?);
            Ok(())
        })
    }

    /// The decision is in the numbers.
    pub fn answer(&mut self, limit: usize, policy: &RawPolicy) {
        self.0.answer(limit, &policy.0, &decision::take(policy.0.rules().len()));
    }

    /// Puts in the numbers the limit that binds, and its slack.
    pub fn binding(&self, guard: &RawGuard) -> bool {
        self.0
            .binding(&guard.0)
            .map(|binding| put_numbers([binding.limit as f64, binding.slack as f64]))
            .is_some()
    }

    pub fn step(&mut self, guard: &RawGuard) -> GuardStep {
        let (step, limit, status) = match self.0.step(&guard.0) {
            Step::Peek => (GuardStep::Peek, 0, 0),
            Step::Take(limit) => (GuardStep::Take, limit, 0),
            Step::Check(limit) => (GuardStep::Check, limit, 0),
            Step::Admit => (GuardStep::Admit, 0, 0),
            Step::Deny(limit, status) => (GuardStep::Deny, limit, status),
        };
        put_numbers([limit as f64, status.into()]);
        step
    }
}
