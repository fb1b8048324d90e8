//! A limiter's `follow`: what the core's journal makes of a response.

use std::borrow::Cow;
use std::sync::{Mutex, MutexGuard};

use tickgate::bindings::follow::{self, Correction, Costs, Reading, wall_time};
use tickgate::bindings::{Amounts, lock, unix_nanos};
use tickgate::{Cost, Decision, Key, MAX_RULES, Policy, Timestamp};

use crate::Error;

/// The latest admissions of `acquire`, through all handles of a limiter.
#[derive(Debug, Default)]
pub struct Journal(Mutex<follow::Journal>);

impl Journal {
    pub fn note(&self, policy: &Policy, key: Key, cost: &Amounts, decision: &Decision) {
        if let (Some(at), Ok(costs)) = (decision.at, Costs::new(Some(policy), cost.into())) {
            self.lock().note(key, at, costs);
        }
    }

    pub fn lock(&self) -> MutexGuard<'_, follow::Journal> {
        lock(&self.0)
    }
}

/// The cost with which to look at a key.
pub fn nothing(policy: &Policy) -> Cost<'static> {
    Cost::InOrder(&[0; MAX_RULES][..policy.units().len()])
}

/// What a server answered to the call that was charged at `charged_at`.
pub struct Response {
    key: Key,
    status: u16,
    lines: Vec<(String, String)>,
    charged_at: Option<Timestamp>,
}

impl Response {
    pub fn new(
        key: Key,
        status: u16,
        headers: impl IntoIterator<Item = (impl AsRef<[u8]>, impl AsRef<[u8]>)>,
        charged_at: Option<Timestamp>,
    ) -> Result<Self, Error> {
        if !(100..=999).contains(&status) {
            return Err(Error::Mistake(format!("status must be from 100 to 999; got {status}")));
        }
        let text = |bytes: &[u8]| Cow::into_owned(String::from_utf8_lossy(bytes));
        let lines =
            headers.into_iter().map(|(name, value)| (text(name.as_ref()), text(value.as_ref()))).collect();
        Ok(Self { key, status, lines, charged_at })
    }

    /// `peeked` is the key's state when the journal gave `mark`.
    pub fn correct(
        &self,
        journal: &mut follow::Journal,
        policy: &Policy,
        peeked: &Decision,
        mark: u64,
    ) -> Correction {
        let latency = follow::latency(peeked, self.charged_at);
        let lines = self.lines.iter().map(|(name, value)| (name.as_str(), value.as_str()));
        let reading = Reading::new(self.status, lines, wall_time(peeked, unix_nanos()), latency);
        journal.correct(policy, self.key, (peeked, mark), &reading, self.charged_at)
    }
}
