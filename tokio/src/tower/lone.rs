//! The commonest layer: one rate in this process, which a request passes with one `check` and no waiting.

use std::sync::OnceLock;

use http::request::Parts;
use http::{HeaderValue, Request, StatusCode};
use tickgate::bindings::guard::slack;
use tickgate::{Cost, Key};

use super::RequestCost;
use super::headers::OwnHeaders;
use super::layer::Settings;
use super::passage::{Denial, bind};
use crate::{Error, Limiter};

pub struct Lone {
    pub limiter: Limiter,
    /// Whether any function of the user's is to see a request. Moving its head out for them takes time.
    pub has_functions: bool,
    pub policy_header: OnceLock<&'static HeaderValue>,
}

/// What the user's functions make of a request.
pub struct Choice {
    key: Option<Key>,
    cost: RequestCost,
}

impl Choice {
    pub fn new(settings: &Settings, request: &Parts) -> Self {
        let limit = &settings.limits[0];
        Self { key: limit.key_of(request).map(|text| Key::from(&*text)), cost: limit.cost_of(request) }
    }
}

impl Lone {
    #[inline(always)]
    pub fn decide<B>(
        &self,
        settings: &Settings,
        request: &mut Request<B>,
        choice: Option<&Choice>,
        headers: &mut OwnHeaders,
    ) -> Result<Option<Denial>, Error> {
        let client = || settings.clients.key(&settings.guard, request.headers(), request.extensions());
        let key = choice.and_then(|choice| choice.key).unwrap_or_else(client);
        let decided = self.limiter.check(key, choice.map_or(Cost::Amount(1), |choice| choice.cost.as_cost()));
        let decision = decided.as_ref().map_err(|&error| error)?;
        settings
            .guard
            .lone_headers(self.limiter.policy(), decision, |header| headers.add(header, &self.policy_header));
        bind(request.extensions_mut(), decision, slack(decision));
        Ok((!decision.allowed).then(|| (*decision, StatusCode::TOO_MANY_REQUESTS).into()))
    }
}
