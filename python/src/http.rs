//! Response headers and client keys, for the middleware.

use pyo3::prelude::*;
use pyo3::pybacked::PyBackedStr;
use pyo3::types::{IntoPyDict, PyDict, PyString};
use tickgate::http::{HeaderStyle, Report};

use crate::arguments::count;
use crate::decision::Decision;
use crate::errors::{invalid, wrong_value};

pub fn to_dict<'py>(py: Python<'py>, style: &str, reports: &[Report<'_>]) -> PyResult<Bound<'py, PyDict>> {
    let style = match style {
        "draft-10" => HeaderStyle::Draft10,
        "x-ratelimit" => HeaderStyle::XRateLimit,
        "retry-after" => HeaderStyle::RetryAfterOnly,
        _ => {
            let styles = "'draft-10', 'x-ratelimit' or 'retry-after'";
            return Err(invalid(format_args!("the style of headers must be {styles}; got {style:?}")));
        }
    };
    tickgate::http::headers(style, reports).map(|header| (header.name(), header.to_string())).into_py_dict(py)
}

/// The headers for a request on which several limiters decided, each under its name.
#[pyfunction]
pub fn headers<'py>(
    py: Python<'py>,
    style: &str,
    decisions: Vec<(PyBackedStr, Bound<'py, Decision>)>,
) -> PyResult<Bound<'py, PyDict>> {
    let reports = decisions.iter().map(|(name, decision)| decision.get().report(name));
    to_dict(py, style, &reports.collect::<PyResult<Vec<_>>>()?)
}

/// Makes keys from the addresses of requests.
#[pyclass(frozen, module = "tickgate._native")]
pub struct ClientKeys(tickgate::http::ClientKeys);

#[pymethods]
impl ClientKeys {
    #[new]
    fn new(trusted_proxies: &Bound<'_, PyAny>, ipv6_prefix: &Bound<'_, PyAny>) -> PyResult<Self> {
        let keys =
            tickgate::http::ClientKeys::new().trusted_proxies(count("trusted_proxies", trusted_proxies)?);
        let bits = count("ipv6_prefix", ipv6_prefix)?.try_into().unwrap_or(u32::MAX);
        keys.ipv6_prefix(bits).map(Self).map_err(|_| wrong_value("ipv6_prefix", "at most 128", ipv6_prefix))
    }

    #[getter]
    fn trusts_proxies(&self) -> bool {
        self.0 != self.0.trusted_proxies(0)
    }

    fn key(&self, peer: &Bound<'_, PyString>, forwarded_for: Option<&Bound<'_, PyString>>) -> String {
        let forwarded_for = forwarded_for.map(|text| text.to_string_lossy());
        self.0.key(&peer.to_string_lossy(), forwarded_for.as_deref()).as_str().to_owned()
    }
}
