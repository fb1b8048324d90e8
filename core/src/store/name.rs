//! What a key is called in a store.

use alloc::string::String;

use super::SharedPolicy;
use super::text::{put_hex, put_number};
use crate::Key;

/// The top byte of a key that is an integer. Below it are lengths, and above it a digest.
const INTEGER: u8 = 0x10;

impl SharedPolicy {
    /// The part of a name that follows the user's prefix: `:POLICY:KEY`.
    ///
    /// A key of up to 15 bytes or an integer stays readable, and a longer one is `#` and its
    /// digest. No key can hold a brace, so none can choose its slot in a cluster. Keys on
    /// `supplied` timestamps have a `t` after the policy, so they never meet the store's clock.
    pub fn name(&self, Key([low, high]): Key, supplied: bool) -> String {
        let mut name = String::with_capacity(64);
        name.push(':');
        put_hex(&mut name, self.digest, 16);
        name.push_str(if supplied { "t:" } else { ":" });
        match (high >> 56) as u8 {
            INTEGER => put_number(&mut name, "", low),
            len @ ..INTEGER => {
                for &byte in [low.to_le_bytes(), high.to_le_bytes()].as_flattened().iter().take(len.into()) {
                    if byte.is_ascii_alphanumeric() || matches!(byte, b'-' | b'.' | b'/' | b':' | b'@' | b'_')
                    {
                        name.push(byte.into());
                    } else {
                        name.push('%');
                        put_hex(&mut name, byte.into(), 2);
                    }
                }
            }
            _ => {
                name.push('#');
                put_hex(&mut name, high, 14);
                put_hex(&mut name, low, 16);
            }
        }
        name
    }
}
