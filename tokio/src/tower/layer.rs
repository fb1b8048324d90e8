//! The layer, and the options that are for all of its limits.

use std::fmt;
use std::sync::{Arc, OnceLock};

use axum_core::response::{IntoResponse, Response};
use http::request::Parts;
use tickgate::Decision;
use tickgate::bindings::guard::{self, Guard, GuardError};
use tickgate::http::{ClientKeys, HeaderStyle};
use tower_layer::Layer;

use super::client::Clients;
use super::limit::Kind;
use super::lone::Lone;
use super::rate::Rate;
use super::{Limit, RateLimit};
use crate::Error;

type Exempt = Box<dyn Fn(&Parts) -> bool + Send + Sync>;
type OnDenied = Box<dyn Fn(&Parts, &Decision) -> Response + Send + Sync>;

/// Holds each request to one or more limits, and charges all of them or none.
///
/// A handler finds the [`Decision`] that binds in the request's extensions; an exempt request has none.
/// Services that are given one layer, or its clones, share its counts. If a store fails under
/// `OnFailure::Raise`, or a function gives a bad cost or policy, that request gets 500, nothing is charged,
/// and the cause is logged.
#[derive(Clone)]
pub struct RateLimitLayer(Arc<Settings>);

pub(super) struct Settings {
    pub guard: Guard,
    pub limits: Vec<Limit>,
    pub names: Vec<String>,
    pub lone: Option<Lone>,
    pub clients: Clients,
    pub exempt: Option<Exempt>,
    pub on_denied: Option<OnDenied>,
}

impl fmt::Debug for Settings {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.limits.fmt(f)
    }
}

impl fmt::Debug for RateLimitLayer {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("RateLimitLayer").field(&self.0).finish()
    }
}

impl RateLimitLayer {
    /// A layer of one limit: a [`Limit`], or anything that [`Limit::new`] takes, such as `"100/minute"`.
    pub fn new(limit: impl Into<Limit>) -> Result<Self, Error> {
        Self::builder(limit).build()
    }

    /// Starts a layer that has more limits, or options.
    pub fn builder(limit: impl Into<Limit>) -> RateLimitBuilder {
        RateLimitBuilder {
            limits: vec![limit.into()],
            style: HeaderStyle::default(),
            client_keys: Ok(ClientKeys::new()),
            exempt: None,
            on_denied: None,
        }
    }
}

impl<S> Layer<S> for RateLimitLayer {
    type Service = RateLimit<S>;

    fn layer(&self, inner: S) -> RateLimit<S> {
        RateLimit { inner, settings: self.0.clone() }
    }
}

/// The limits and options of a [`RateLimitLayer`] to be.
#[must_use]
pub struct RateLimitBuilder {
    limits: Vec<Limit>,
    style: HeaderStyle,
    client_keys: Result<ClientKeys, tickgate::Error>,
    exempt: Option<Exempt>,
    on_denied: Option<OnDenied>,
}

impl fmt::Debug for RateLimitBuilder {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("RateLimitBuilder").field("limits", &self.limits).finish_non_exhaustive()
    }
}

impl RateLimitBuilder {
    /// Adds a limit. All must admit a request, and their order changes nothing.
    pub fn and(mut self, limit: impl Into<Limit>) -> Self {
        self.limits.push(limit.into());
        self
    }

    /// Is true for requests that are not limited.
    pub fn exempt(self, exempt: impl Fn(&Parts) -> bool + Send + Sync + 'static) -> Self {
        Self { exempt: Some(Box::new(exempt)), ..self }
    }

    /// Gives the response to a denial: anything that an axum handler may return, such as an `http::Response`.
    /// It gets the limits' headers, and a status of 200 becomes 429 or 503, except in gRPC.
    pub fn on_denied<R: IntoResponse>(
        self,
        respond: impl Fn(&Parts, &Decision) -> R + Send + Sync + 'static,
    ) -> Self {
        Self {
            on_denied: Some(Box::new(move |request, decision| respond(request, decision).into_response())),
            ..self
        }
    }

    /// Which headers tell of the limits. The default is [`HeaderStyle::Draft10`].
    pub fn headers(self, style: HeaderStyle) -> Self {
        Self { style, ..self }
    }

    /// How many of your proxies append to `X-Forwarded-For`, which is read from the right. With 0, the
    /// default, it is ignored.
    pub fn trusted_proxies(self, count: usize) -> Self {
        Self { client_keys: self.client_keys.map(|keys| keys.trusted_proxies(count)), ..self }
    }

    /// IPv6 addresses that share this many bits are one client. The default is 56.
    pub fn ipv6_prefix(self, bits: u32) -> Self {
        Self { client_keys: self.client_keys.and_then(|keys| keys.ipv6_prefix(bits)), ..self }
    }

    /// Fails if a policy or an option is mistaken.
    pub fn build(self) -> Result<RateLimitLayer, Error> {
        let Self { limits, style, client_keys, exempt, on_denied } = self;
        let (client_keys, mistake) = (client_keys?, |error: GuardError| Error::Mistake(error.to_string()));
        let mut guard = Guard::new(style, client_keys, limits.len()).map_err(mistake)?;
        for limit in &limits {
            limit.check()?;
            let kind = match &limit.kind {
                Kind::Rate(rate @ Rate::Local(_)) => guard::Kind::Local(rate.plan()),
                #[cfg(feature = "redis")]
                Kind::Rate(rate @ Rate::Redis(_)) => guard::Kind::Remote(rate.plan()),
                Kind::Slots(_) | Kind::Mistyped(_) => guard::Kind::InFlight,
            };
            let name = limit.name.as_deref();
            guard.add(name.unwrap_or("default"), name.is_some(), kind, limit.dry_run).map_err(mistake)?;
        }
        let lone = limits.first().filter(|_| limits.len() == 1).and_then(|limit| {
            let has_functions = exempt.is_some() || limit.has_key_or_cost();
            Some(Lone { limiter: limit.as_plain()?.clone(), has_functions, policy_header: OnceLock::new() })
        });
        let (names, clients) = (guard.names().map(String::from).collect(), Clients::new(client_keys));
        Ok(RateLimitLayer(Settings { guard, limits, names, lone, clients, exempt, on_denied }.into()))
    }
}
