//! What HTTP middleware needs in any language: a client's key, and the headers of a response.

pub(crate) mod address;
pub(crate) mod headers;
#[cfg(feature = "bindings")]
pub(crate) mod reading;
#[cfg(feature = "bindings")]
pub(crate) mod values;

pub use address::{ClientKey, ClientKeys};
pub use headers::{Header, HeaderStyle, Report, headers};
