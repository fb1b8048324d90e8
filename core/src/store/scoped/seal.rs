//! The end of each line, which shows that the line is whole and tells it from any other.
//!
//! The client writes `serial`, and `checksum`, which covers all before it. Each is 4 hex digits. The
//! store adds the stamp, as seconds and microseconds, and the seconds again to show if they are altered.
//! So Redis does no arithmetic, and an append costs the same however long the log is.

use alloc::string::String;

use siphasher::sip128::SipHasher24;

use crate::store::text::{Cursor, put_hex, put_number};

const HEX_DIGITS: u32 = 4;
const MICROS_PER_SECOND: u64 = 1_000_000;
const LAST_STAMP: u64 = crate::Timestamp::MAX.0 / 1_000;

fn checksum(text: &[u8]) -> u64 {
    SipHasher24::new().hash(text).h1 & 0xffff
}

/// Adds the client's part to the line that starts at `start`.
pub fn put_checksum(out: &mut String, start: usize, serial: u64) {
    out.push(' ');
    put_hex(out, serial, HEX_DIGITS);
    put_hex(out, checksum(out.as_bytes().get(start..).unwrap_or_default()), HEX_DIGITS);
}

/// Adds the store's part.
pub fn put_stamp(out: &mut String, stamp: u64) {
    put_number(out, "", stamp / MICROS_PER_SECOND);
    put_number(out, ",", stamp % MICROS_PER_SECOND);
    put_number(out, ",", stamp / MICROS_PER_SECOND);
    out.push('\n');
}

/// Reads the store's part, without its line break.
pub fn read_stamp(mut text: Cursor<'_>) -> Option<u64> {
    let (seconds, micros, again) = (text.number()?, text.number()?, text.number()?);
    let is_whole = seconds == again && micros < MICROS_PER_SECOND && text.is_empty();
    seconds
        .checked_mul(MICROS_PER_SECOND)?
        .checked_add(micros)
        .filter(|&stamp| is_whole && stamp <= LAST_STAMP)
}

/// A line whose seal holds.
pub struct Sealed<'a> {
    pub text: Cursor<'a>,
    /// From the space to the line break.
    pub seal: &'a [u8],
    pub stamp: u64,
}

impl<'a> Sealed<'a> {
    pub fn open(line: &'a [u8]) -> Option<Self> {
        let (text, seal) = line.split_at_checked(line.iter().rposition(|&byte| byte == b' ')?)?;
        let (covered, rest) = line.split_at_checked(text.len() + 1 + HEX_DIGITS as usize)?;
        let (digits, stamp) = rest.strip_suffix(b"\n")?.split_at_checked(HEX_DIGITS as usize)?;
        let add = |sum, &digit| Some(sum * 16 + u64::from(char::from(digit).to_digit(16)?));
        let stamp = read_stamp(Cursor(stamp))?;
        (digits.iter().try_fold(0, add)? == checksum(covered)).then_some(Self {
            text: Cursor(text),
            seal,
            stamp,
        })
    }
}
