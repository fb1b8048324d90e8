//! The one place that knows that a log has two versions.

use alloc::string::String;
use alloc::vec::Vec;

use super::expiry::NANOS_PER_MILLI;
use super::request::{Answer, Next, Parcel, Pending, Request, Subject};
use super::scoped::{self, Reading, Views};
use super::{Settings, SharedError, Store, unscoped};
use crate::Timestamp;

pub enum AnySession {
    Unscoped { session: unscoped::Session, is_redis: bool },
    Scoped(scoped::Session),
}

impl AnySession {
    pub fn new(settings: &Settings, seed: u64) -> Self {
        let is_redis = settings.store == Store::Redis;
        match settings.has_scoped_format() {
            true => Self::Scoped(scoped::Session::new(seed, is_redis)),
            false => Self::Unscoped { session: unscoped::Session::new(seed), is_redis },
        }
    }

    #[inline]
    pub fn views(&mut self) -> Option<&mut Views> {
        match self {
            Self::Unscoped { .. } => None,
            Self::Scoped(session) => Some(&mut session.views),
        }
    }

    pub fn pack<T>(&mut self, subject: Subject, calls: &[Option<Pending<T>>], now: Timestamp) -> Parcel {
        let mut calls = calls.iter().flatten();
        match self {
            Self::Scoped(session) => Parcel::Scoped(session.ask(subject, calls, now)),
            Self::Unscoped { session, is_redis } => {
                let mut line = String::new();
                calls.clone().for_each(|pending| pending.call.spell(pending.supplied, &mut line));
                Parcel::Unscoped(match calls.next() {
                    Some(first) if *is_redis => session.request(&first.shared, line.as_bytes()),
                    _ => line,
                })
            }
        }
    }

    /// Adds to `answers` those in a `reply`, or in the request's part of it. If more is to be sent, that
    /// takes the place of the request's parcel.
    pub fn read<T>(
        &mut self,
        request: &mut Request<T>,
        (reply, part): (&[u8], Option<Reading<'_>>),
        now: Timestamp,
        answers: &mut Vec<Answer>,
    ) -> Result<Next<()>, SharedError> {
        let waited_ms = now.0.saturating_sub(request.first_sent.0) / NANOS_PER_MILLI;
        match (self, &mut request.parcel) {
            (Self::Scoped(session), Parcel::Scoped(ask)) => {
                session.read(ask, part, (waited_ms, now), answers)
            }
            (Self::Unscoped { session, .. }, Parcel::Unscoped(argument)) if !request.is_fold => {
                let (next, text) = match session.read(&request.shared, reply, waited_ms, answers)? {
                    Next::Done => return Ok(Next::Done),
                    Next::TooLate => return Ok(Next::TooLate),
                    Next::Fold(text) => (Next::Fold(()), text),
                    Next::Resend(text) => (Next::Resend(()), text),
                };
                *argument = text;
                Ok(next)
            }
            _ => Ok(Next::Done),
        }
    }
}
