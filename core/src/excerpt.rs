//! Short text held by value, which `const` code can build and an error can quote.

use core::fmt::{self, Write};

/// The first `N` bytes of some text.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(crate) struct Excerpt<const N: usize> {
    /// The length of the whole text, saturating.
    len: u8,
    bytes: [u8; N],
}

impl<const N: usize> Excerpt<N> {
    pub const fn new(text: &[u8]) -> Self {
        let mut bytes = [0; N];
        let (mut from, mut to) = (text, bytes.as_mut_slice());
        while let ([byte, from_rest @ ..], [slot, to_rest @ ..]) = (from, to) {
            *slot = *byte;
            (from, to) = (from_rest, to_rest);
        }
        Self { len: if text.len() > N { u8::MAX } else { text.len() as u8 }, bytes }
    }

    pub const fn to_ascii_lowercase(mut self) -> Self {
        self.bytes.make_ascii_lowercase();
        self
    }

    pub const fn as_bytes(&self) -> &[u8] {
        match self.bytes.split_at_checked(self.len as usize) {
            Some((text, _)) => text,
            None => &self.bytes,
        }
    }

    /// The text, less a character that the cut went through.
    pub fn as_str(&self) -> &str {
        self.as_bytes().utf8_chunks().next().map_or("", |chunk| chunk.valid())
    }
}

/// Quoted, with control characters escaped so that it is safe in a log or a terminal.
impl<const N: usize> fmt::Debug for Excerpt<N> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_char('"')?;
        for character in self.as_str().chars() {
            if character.is_control() {
                character.escape_default().try_for_each(|part| f.write_char(part))?;
            } else {
                f.write_char(character)?;
            }
        }
        f.write_str(if usize::from(self.len) > N { "...\"" } else { "\"" })
    }
}
