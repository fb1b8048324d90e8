//! The name of what a rule counts.

use crate::error::{Error, ErrorKind};
use crate::excerpt::Excerpt;

const MAX_LEN: usize = 16;

/// A unit's name in its one spelling.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Unit(Excerpt<MAX_LEN>);

impl Unit {
    pub const REQUESTS: Self = Self(Excerpt::new(b"requests"));

    pub const fn new(name: &[u8]) -> Result<Self, Error> {
        let lower = Excerpt::new(name).to_ascii_lowercase();
        let mut rest = match lower.as_bytes() {
            b"request" | b"req" | b"r" => return Ok(Self::REQUESTS),
            b"per" | b"k" | b"m" => return Err(Error::text(ErrorKind::UnitName, name)),
            [b'a'..=b'z', rest @ ..] if name.len() <= MAX_LEN => rest,
            _ => return Err(Error::text(ErrorKind::UnitName, name)),
        };
        while let [b'a'..=b'z' | b'0'..=b'9' | b'_', tail @ ..] = rest {
            rest = tail;
        }
        if rest.is_empty() { Ok(Self(lower)) } else { Err(Error::text(ErrorKind::UnitName, name)) }
    }

    pub const fn as_bytes(&self) -> &[u8] {
        self.0.as_bytes()
    }

    pub fn as_str(&self) -> &str {
        self.0.as_str()
    }

    /// `==`, for `const fn`.
    pub const fn equals(&self, other: &Self) -> bool {
        let (mut left, mut right) = (self.as_bytes(), other.as_bytes());
        while let ([a, left_rest @ ..], [b, right_rest @ ..]) = (left, right)
            && *a == *b
        {
            (left, right) = (left_rest, right_rest);
        }
        left.is_empty() && right.is_empty()
    }
}
