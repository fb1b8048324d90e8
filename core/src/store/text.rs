//! The numbers and separators of a log.

use alloc::string::String;

pub fn put_number(out: &mut String, before: &str, number: u64) {
    out.push_str(before);
    out.push_str(itoa::Buffer::new().format(number));
}

/// The lowest `digits` of `number`.
pub fn put_hex(out: &mut String, number: u64, digits: u32) {
    out.extend(
        (0..digits).rev().filter_map(|digit| char::from_digit((number >> (4 * digit)) as u32 & 15, 16)),
    );
}

/// What has yet to be read.
#[derive(Clone, Copy)]
pub struct Cursor<'a>(pub &'a [u8]);

impl<'a> Cursor<'a> {
    pub fn byte(&mut self) -> Option<u8> {
        self.0.split_off_first().copied()
    }

    /// Steps over `byte`, if it comes next.
    pub fn skip(&mut self, byte: u8) -> bool {
        self.0.first() == Some(&byte) && self.byte().is_some()
    }

    /// Steps past the next `end`, or to the end of the text, and returns what came before.
    pub fn until(&mut self, end: u8) -> Cursor<'a> {
        let len = self.0.iter().position(|&byte| byte == end).unwrap_or(self.0.len());
        let before = self.0.split_off(..len).unwrap_or_default();
        self.byte();
        Cursor(before)
    }

    /// A number of at most 19 digits, and the comma after it if there is one.
    pub fn number(&mut self) -> Option<u64> {
        let len = self.0.iter().take(19).take_while(|byte| byte.is_ascii_digit()).count();
        let digits = self.0.split_off(..len).filter(|digits| !digits.is_empty())?;
        self.skip(b',');
        Some(digits.iter().fold(0, |number, digit| number * 10 + u64::from(digit - b'0')))
    }

    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }
}
