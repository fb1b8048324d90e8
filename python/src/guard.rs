//! The core's guard, for the middleware.

use std::net::Ipv4Addr;
use std::sync::Mutex;

use pyo3::intern;
use pyo3::prelude::*;
use pyo3::pybacked::PyBackedStr;
use pyo3::sync::PyOnceLock;
use pyo3::types::PyString;
use tickgate::bindings::guard::{self, Headers, Kind, Step, Taken, gather, merge};
use tickgate::http::{ClientKeys, HeaderStyle};

use crate::arguments::{Given, count, text};
use crate::decision::Decision;
use crate::errors::{invalid, wrong_value};
use crate::policy::Policy;
use crate::{lock, raw_headers};

pub fn header_style(style: &str) -> PyResult<HeaderStyle> {
    match style {
        "draft-10" => Ok(HeaderStyle::Draft10),
        "x-ratelimit" => Ok(HeaderStyle::XRateLimit),
        "retry-after" => Ok(HeaderStyle::RetryAfterOnly),
        _ => {
            let styles = "'draft-10', 'x-ratelimit' or 'retry-after'";
            Err(invalid(format_args!("the style of headers must be {styles}; got {style:?}")))
        }
    }
}

fn client_keys(trusted_proxies: &Bound<'_, PyAny>, ipv6_prefix: &Bound<'_, PyAny>) -> PyResult<ClientKeys> {
    let keys = ClientKeys::new().trusted_proxies(count("trusted_proxies", trusted_proxies)?);
    let bits = count("ipv6_prefix", ipv6_prefix)?.try_into().unwrap_or(u32::MAX);
    keys.ipv6_prefix(bits).map_err(|_| wrong_value("ipv6_prefix", "at most 128", ipv6_prefix))
}

#[pyfunction]
pub fn address_key(
    peer: &Bound<'_, PyAny>,
    forwarded_for: &Bound<'_, PyAny>,
    trusted_proxies: &Bound<'_, PyAny>,
    ipv6_prefix: &Bound<'_, PyAny>,
) -> PyResult<String> {
    let (peer, forwarded_for) = (text("peer", peer)?, text("forwarded_for", forwarded_for)?);
    Ok(client_keys(trusted_proxies, ipv6_prefix)?.key(&peer, Some(&forwarded_for)).as_str().into())
}

/// Any name, the policy if it is a rate, whether its limiter is remote, and whether it is a dry run.
type Limit<'py> = (Option<PyBackedStr>, Option<Bound<'py, Policy>>, bool, bool);

#[pyclass(frozen, module = "tickgate._native")]
pub struct Guard(guard::Guard);

#[pymethods]
impl Guard {
    #[new]
    fn new(
        limits: Vec<Limit<'_>>,
        unnamed: &str,
        style: &str,
        trusted_proxies: &Bound<'_, PyAny>,
        ipv6_prefix: &Bound<'_, PyAny>,
    ) -> PyResult<Self> {
        let keys = client_keys(trusted_proxies, ipv6_prefix)?;
        let mut guard = guard::Guard::new(header_style(style)?, keys, limits.len()).map_err(invalid)?;
        for (name, policy, is_remote, is_dry_run) in limits {
            let kind = match &policy {
                Some(policy) if is_remote => Kind::Remote(&policy.get().0),
                Some(policy) => Kind::Local(&policy.get().0),
                None => Kind::InFlight,
            };
            guard
                .add(name.as_deref().unwrap_or(unnamed), name.is_some(), kind, is_dry_run)
                .map_err(invalid)?;
        }
        Ok(Self(guard))
    }

    fn names(&self) -> Vec<&str> {
        self.0.names().collect()
    }

    /// The default key, and a warning if many clients are likely to share it.
    fn client(
        &self,
        peer: &Bound<'_, PyString>,
        forwarded_for: &Bound<'_, PyString>,
    ) -> (String, Option<&str>) {
        let peer = peer.to_string_lossy();
        let (key, warning) = self.0.client(&peer, Some(&forwarded_for.to_string_lossy()));
        (key.as_str().into(), warning)
    }

    /// The default key of an ASGI `scope` that comes straight from an IPv4 address: its peer, as it is.
    fn direct_client<'py>(&self, scope: &Bound<'py, PyAny>) -> Option<Bound<'py, PyString>> {
        let py = scope.py();
        let (peer, _): (Bound<'py, PyString>, Bound<'py, PyAny>) =
            scope.get_item(intern!(py, "client")).ok()?.extract().ok()?;
        // The parser takes only an address's one spelling.
        let address: Ipv4Addr = peer.to_str().ok()?.parse().ok()?;
        let is_direct = !self.0.may_be_proxy(Some((address, 0).into()))
            || raw_headers::join_forwarded_for(&scope.get_item(intern!(py, "headers")).ok()?)
                .ok()?
                .is_empty();
        is_direct.then_some(peer)
    }

    /// The headers of a guard's only limit, whose one `check` needs no passage.
    fn lone_headers(&self, decision: &Decision) -> Headers {
        let mut headers = Headers::with_capacity(4);
        self.0.lone_headers(&decision.policy.get().0, &decision.core, |header| {
            let mut value = String::with_capacity(64);
            // Writing to a string cannot fail.
            let _ = header.write_value(&mut value);
            headers.push((header.name(), value));
        });
        headers
    }

    /// `add_raw_headers` with the `lone_headers`, which Python then need not make.
    fn add_lone_headers<'py>(
        &self,
        decision: &Decision,
        lines: Bound<'py, PyAny>,
    ) -> PyResult<Bound<'py, PyAny>> {
        let own = self.lone_headers(decision);
        Ok(if own.is_empty() { lines } else { raw_headers::add(&lines, &own, true)?.into_any() })
    }

    fn slack(&self, decision: &Decision) -> u64 {
        guard::slack(&decision.core)
    }
}

#[pyclass(frozen, module = "tickgate._native")]
pub struct Passage(Py<Guard>, Mutex<guard::Passage>);

#[pymethods]
impl Passage {
    #[new]
    fn new(guard: Py<Guard>) -> Self {
        Self(guard, Mutex::default())
    }

    fn add(&self, policy: &Policy, cost: Given<'_, '_>) -> PyResult<()> {
        policy.to_admit(cost).map(|cost| lock(&self.1).add(cost))
    }

    fn add_slot(&self) {
        lock(&self.1).add(Default::default());
    }

    /// The step's name, the limit that it is about, and the status of a denial.
    fn step(&self) -> (&'static str, usize, u16) {
        match lock(&self.1).step(&self.0.get().0) {
            Step::Peek => ("peek", 0, 0),
            Step::Take(limit) => ("take", limit, 0),
            Step::Check(limit) => ("check", limit, 0),
            Step::Admit => ("admit", 0, 0),
            Step::Deny(limit, status) => ("deny", limit, status),
        }
    }

    fn answer(&self, limit: usize, decision: &Decision) {
        lock(&self.1).answer(limit, &decision.policy.get().0, &decision.core);
    }

    /// Takes what came of asking for a slot, and gives it as a decision.
    fn take(&self, py: Python<'_>, limit: usize, has_slot: bool, is_key_limit: bool) -> PyResult<Decision> {
        // The decision has no rules, so nothing of its policy is ever shown.
        static POLICY: PyOnceLock<Py<Policy>> = PyOnceLock::new();
        let policy =
            POLICY.get_or_try_init(py, || Py::new(py, Policy::new(&PyString::new(py, "1/s"), None)?))?;
        let taken = Taken::new(has_slot, is_key_limit);
        lock(&self.1).take(limit, taken);
        Ok(Decision { core: taken.decision(), policy: policy.clone_ref(py) })
    }

    /// The limit that binds, and its slack.
    fn binding(&self) -> PyResult<(usize, u64)> {
        let binding = lock(&self.1).binding(&self.0.get().0);
        binding.map(|binding| (binding.limit, binding.slack)).ok_or_else(|| invalid("no limit has answered"))
    }

    fn headers(&self) -> Headers {
        self.0.get().0.headers(&lock(&self.1))
    }
}

#[pyfunction]
pub fn merge_headers(present: Vec<(String, String)>, own: Vec<(String, String)>, is_outer: bool) -> Headers {
    merge(&gather(present), &gather(own), is_outer)
}
