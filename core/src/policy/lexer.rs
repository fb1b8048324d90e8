//! The tokens of policy text: words, numbers and punctuation.

use crate::wide::div_rem;

/// A cursor in policy text. Every method first skips blanks, unless it says "joined".
#[derive(Clone, Copy)]
pub(super) struct Lexer<'t> {
    pub rest: &'t [u8],
}

/// A decimal number as written.
#[derive(Clone, Copy)]
pub(super) struct Decimal<'t> {
    /// Saturates.
    whole: u64,
    fraction: &'t [u8],
}

impl Decimal<'_> {
    pub const ONE: Self = Self { whole: 1, fraction: &[] };

    /// The number times `scale`, saturating, if that is whole.
    pub fn times(self, scale: u64) -> Option<u64> {
        // From the last digit up: if the product is whole, so is every step.
        let mut fraction = 0;
        for digit in self.fraction.iter().rev() {
            let (tenth, 0) = div_rem(fraction + u64::from(digit - b'0') * scale, 10) else {
                return None;
            };
            fraction = tenth;
        }
        Some(self.whole.saturating_mul(scale).saturating_add(fraction))
    }
}

pub(super) fn ends_rule(byte: u8) -> bool {
    matches!(byte, b';' | b',' | b'|' | b'\n')
}

fn is_blank(byte: u8) -> bool {
    matches!(byte, b' ' | b'\t' | b'\r')
}

impl<'t> Lexer<'t> {
    pub fn peek(&mut self) -> Option<u8> {
        self.joined_run(is_blank);
        self.rest.first().copied()
    }

    pub fn eat(&mut self, byte: u8) -> bool {
        self.peek();
        self.eat_joined(byte)
    }

    pub fn at_end_of_rule(&mut self) -> bool {
        self.peek().is_none_or(ends_rule)
    }

    /// Moves to the start of the next rule, and returns whether there is one.
    pub fn find_rule(&mut self) -> bool {
        self.joined_run(|byte| is_blank(byte) || ends_rule(byte));
        !self.rest.is_empty()
    }

    /// The next word, which is empty if none starts here.
    pub fn word(&mut self) -> &'t [u8] {
        self.peek();
        self.joined_word()
    }

    pub fn joined_word(&mut self) -> &'t [u8] {
        self.joined_run(|byte| byte.is_ascii_alphanumeric() || matches!(byte, b'_' | b'-'))
    }

    /// A number without leading zeros. If `grouped`, commas may part groups of three digits.
    pub fn decimal(&mut self, grouped: bool) -> Option<Decimal<'t>> {
        self.peek();
        let start = self.rest;
        let lead = self.digits()?;
        if grouped && lead.len() <= 3 && self.rest.first() == Some(&b',') {
            while self.eat_joined(b',') {
                self.digits().filter(|group| group.len() == 3)?;
            }
        } else {
            while self.eat_joined(b'_') {
                self.digits()?;
            }
        }
        let written = self.since(start);
        if let [b'0', _, ..] = written {
            return None;
        }
        let whole = (written.iter().filter(|byte| byte.is_ascii_digit()))
            .fold(0u64, |value, digit| value.saturating_mul(10).saturating_add(u64::from(digit - b'0')));
        let fraction = if self.eat_joined(b'.') { self.digits()? } else { &[] };
        Some(Decimal { whole, fraction })
    }

    /// Whether an offset from UTC is behind it, and its hours and minutes, from such as `-08:00`.
    pub fn offset(&mut self) -> Option<(bool, u8, u8)> {
        self.peek();
        let sign = self.rest.split_off_first().filter(|sign| matches!(sign, b'+' | b'-'))?;
        let hours = self.two_digits().filter(|_| self.eat_joined(b':'))?;
        let minutes =
            self.two_digits().filter(|_| self.joined_word().is_empty() && !self.eat_joined(b':'))?;
        Some((*sign == b'-', hours, minutes))
    }

    /// The text from `start`, an earlier value of `rest`, up to here.
    pub fn since(&self, start: &'t [u8]) -> &'t [u8] {
        start.get(..start.len() - self.rest.len()).unwrap_or_default()
    }

    /// The text from here to the end of the rule, to quote. A comma between digits stays in.
    pub fn rest_of_rule(mut self) -> &'t [u8] {
        self.peek();
        let start = self.rest;
        while let [.., b'0'..=b'9'] = self.joined_run(|byte| !ends_rule(byte))
            && let [b',', b'0'..=b'9', ..] = self.rest
        {
            self.eat_joined(b',');
        }
        self.since(start).trim_ascii_end()
    }

    fn digits(&mut self) -> Option<&'t [u8]> {
        Some(self.joined_run(|byte| byte.is_ascii_digit())).filter(|digits| !digits.is_empty())
    }

    fn two_digits(&mut self) -> Option<u8> {
        let [tens, ones] = self.digits()? else {
            return None;
        };
        Some((tens - b'0') * 10 + (ones - b'0'))
    }

    fn eat_joined(&mut self, byte: u8) -> bool {
        self.rest.first() == Some(&byte) && self.rest.split_off_first().is_some()
    }

    fn joined_run(&mut self, belongs: fn(u8) -> bool) -> &'t [u8] {
        let len = self.rest.iter().take_while(|&&byte| belongs(byte)).count();
        self.rest.split_off(..len).unwrap_or_default()
    }
}
