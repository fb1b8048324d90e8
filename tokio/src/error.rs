//! Why a call failed.

use std::fmt;
use std::sync::Arc;

use tickgate::{AcquireError, ParseError};

/// Why a call failed. A denial is no error: it is a [`Decision`](crate::Decision).
#[derive(Clone, Debug)]
#[non_exhaustive]
pub enum Error {
    /// An argument is out of bounds, or a full table refused a key.
    Invalid(tickgate::Error),
    /// A policy's text is mistyped.
    Policy(ParseError),
    /// Another argument or an option is mistaken, as the text says.
    Mistake(String),
    /// No wait would admit the cost.
    NeverFits,
    /// The timeout passed before the call was admitted.
    TimedOut,
    /// The store failed, or gave no reply in time.
    Store(StoreError),
    /// A key holds a value that is foreign or damaged, as the text says. It is left as it is.
    StoredValue(String),
    /// The runtime that was to do the work has shut down.
    Shutdown,
}

impl fmt::Display for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Invalid(error) => error.fmt(f),
            Self::Policy(error) => error.fmt(f),
            Self::Mistake(message) | Self::StoredValue(message) => f.write_str(message),
            Self::NeverFits => AcquireError::NeverFits.fmt(f),
            Self::TimedOut => AcquireError::TimedOut.fmt(f),
            Self::Store(error) => error.fmt(f),
            Self::Shutdown => f.write_str("the limiter's runtime has shut down"),
        }
    }
}

impl std::error::Error for Error {
    fn source(&self) -> Option<&(dyn std::error::Error + 'static)> {
        match self {
            Self::Store(error) => error.source(),
            _ => None,
        }
    }
}

impl From<tickgate::Error> for Error {
    fn from(error: tickgate::Error) -> Self {
        Self::Invalid(error)
    }
}

impl From<ParseError> for Error {
    fn from(error: ParseError) -> Self {
        Self::Policy(error)
    }
}

impl From<AcquireError> for Error {
    fn from(error: AcquireError) -> Self {
        match error {
            AcquireError::Invalid(error) => Self::Invalid(error),
            AcquireError::NeverFits => Self::NeverFits,
            AcquireError::TimedOut => Self::TimedOut,
            other => Self::Mistake(other.to_string()),
        }
    }
}

/// A failure of a store. Its `source` is the client's own error, if there was one.
#[derive(Clone, Debug)]
pub struct StoreError {
    pub(crate) message: String,
    pub(crate) cause: Option<Arc<dyn std::error::Error + Send + Sync>>,
}

impl fmt::Display for StoreError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.message)?;
        self.cause.iter().try_for_each(|cause| write!(f, ": {cause}"))
    }
}

impl std::error::Error for StoreError {
    fn source(&self) -> Option<&(dyn std::error::Error + 'static)> {
        self.cause.as_deref().map(|cause| cause as _)
    }
}
