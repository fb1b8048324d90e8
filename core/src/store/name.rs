//! What a key is called in a store.
//!
//! | Key | On the store's clock | On supplied timestamps |
//! |---|---|---|
//! | With a scope | `PREFIX:SCOPE=KEY` | `PREFIX:SCOPE~KEY` |
//! | With none | `PREFIX:POLICY:KEY` | `PREFIX:POLICYt:KEY` |
//!
//! A key of up to 15 bytes or an integer stays readable, and a longer one is `#` and its digest. So
//! `KEY` is too short to hold `:POLICY:`, and as it has no `=` or `~`, no prefix can make the two kinds
//! of name meet. It has no brace either, so no key can choose its slot in a cluster.

use alloc::string::String;

use super::text::{put_hex, put_number};
use super::{Settings, SharedError, SharedPolicy};
use crate::Key;

/// The top byte of a key that is an integer. Below it are lengths, and above it a digest.
const INTEGER: u8 = 0x10;

/// Every command repeats the scope, and a name for a limit needs no more.
const MAX_SCOPE: usize = 200;

/// The name under which limiters share their keys, whatever their policies.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Scope(String);

impl Scope {
    /// Fails with [`SharedError::ScopeLength`].
    pub fn new(name: &[u8]) -> Result<Self, SharedError> {
        if !(1..=MAX_SCOPE).contains(&name.len()) {
            return Err(SharedError::ScopeLength);
        }
        let mut encoded = String::new();
        // With a colon in it, the scope could be mistaken for the end of another prefix.
        put_encoded(&mut encoded, name, b"-./@_");
        Ok(Self(encoded))
    }
}

impl Settings {
    /// The whole name of a key, which runs on `supplied` timestamps or else on the store's clock.
    pub fn name(&self, shared: &SharedPolicy, key: Key, supplied: bool) -> String {
        let mut name = String::with_capacity(self.prefix.len() + 64);
        name.push_str(&self.prefix);
        name.push(':');
        match &self.scope {
            Some(Scope(scope)) => name.extend([scope.as_str(), if supplied { "~" } else { "=" }]),
            None => {
                put_hex(&mut name, shared.digest, 16);
                name.push_str(if supplied { "t:" } else { ":" });
            }
        }
        put_key(&mut name, key);
        name
    }
}

fn put_key(name: &mut String, Key([low, high]): Key) {
    match (high >> 56) as u8 {
        INTEGER => put_number(name, "", low),
        len @ ..INTEGER => {
            let bytes = [low.to_le_bytes(), high.to_le_bytes()];
            put_encoded(name, bytes.as_flattened().get(..len.into()).unwrap_or_default(), b"-./:@_");
        }
        _ => {
            name.push('#');
            put_hex(name, high, 14);
            put_hex(name, low, 16);
        }
    }
}

fn put_encoded(name: &mut String, bytes: &[u8], plain_signs: &[u8]) {
    for &byte in bytes {
        if byte.is_ascii_alphanumeric() || plain_signs.contains(&byte) {
            name.push(byte.into());
        } else {
            name.push('%');
            put_hex(name, byte.into(), 2);
        }
    }
}
