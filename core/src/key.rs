//! Keys of any length, in 16 bytes.

use core::fmt::{Display, Write};
use core::net::{IpAddr, Ipv4Addr, Ipv6Addr};

use siphasher::sip128::SipHasher24;

/// A key's last byte is a tag that says how the other 15 are to be read. Tags 0 to 15 are the length of
/// a key that is held whole.
const TAG_SHIFT: u32 = 56;

/// The tag of a number, which is held in the first word. It is the first tag that is no length.
const INTEGER: u64 = 0x10 << TAG_SHIFT;

/// The tag of a long key's digest. It keeps a digest from ever equalling a short key or a number.
const DIGEST: u64 = 0x20 << TAG_SHIFT;

/// Who is being limited. Calls take anything that converts: text, bytes, any integer or an IP address.
///
/// Text is its UTF-8, and an integer or an address is its text, so `1`, `"1"` and `b"1"` are one key. Up
/// to 15 bytes, and any `u64`, are held exactly; a longer key is held as a 120-bit SipHash digest. The
/// default is the empty key.
///
/// One client may have many IPv6 addresses, so to limit clients use [`ClientKeys`](crate::http::ClientKeys).
// Snapshots store these words, so the encoding is fixed. The top bit is always clear.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Key(pub(crate) [u64; 2]);

impl From<&[u8]> for Key {
    #[cfg_attr(not(target_os = "none"), inline(always))]
    fn from(bytes: &[u8]) -> Self {
        let len = bytes.len();
        // Overlapping loads from both ends: a copy into a buffer would stall the read that follows.
        let (low, high) = if let (Some(&head), Some(&tail)) = (bytes.first_chunk(), bytes.last_chunk()) {
            if len > 15 {
                return Self::long(bytes);
            }
            (u64::from_le_bytes(head), u64::from_le_bytes(tail) >> 8 >> (8 * (15 - len)))
        } else if let (Some(&head), Some(&tail)) = (bytes.first_chunk(), bytes.last_chunk()) {
            let tail = u64::from(u32::from_le_bytes(tail)) << (8 * (len - 4));
            (u64::from(u32::from_le_bytes(head)) | tail, 0)
        } else {
            (bytes.iter().rev().fold(0, |word, &byte| word << 8 | u64::from(byte)), 0)
        };
        // A quick test spares most text a parse. In a digit and in a zero of padding, the top two
        // bits are clear, and the next two are equal.
        const NOT_DIGIT: u64 = 0xC0C0_C0C0_C0C0_C0C0;
        const DIGIT: u64 = 0x1010_1010_1010_1010;
        let may_be_number = low & NOT_DIGIT == 0 && (low ^ low >> 1) & DIGIT == 0;
        match may_be_number.then(|| decimal(bytes)) {
            Some(Some(number)) => number.into(),
            _ => Self([low, high | (len as u64) << TAG_SHIFT]),
        }
    }
}

impl Key {
    fn of_text(value: impl Display) -> Self {
        let mut text = heapless::String::<40>::new();
        // Cannot fail: the longest, of an i128, has 40 characters.
        let _ = write!(text, "{value}");
        text.as_str().into()
    }

    fn long(bytes: &[u8]) -> Self {
        if let Some(number) = decimal(bytes) {
            return number.into();
        }
        // Unseeded, so that a snapshot means the same everywhere. The table's own hash is seeded.
        let digest = SipHasher24::new().hash(bytes);
        Self([digest.h1, digest.h2 >> 8 | DIGEST])
    }
}

/// The number whose decimal text is exactly `bytes`.
fn decimal(bytes: &[u8]) -> Option<u64> {
    if let [] | [b'0', _, ..] = bytes {
        return None;
    }
    bytes.iter().try_fold(0u64, |number, &byte| {
        number.checked_mul(10)?.checked_add(u64::from(char::from(byte).to_digit(10)?))
    })
}

impl<const N: usize> From<&[u8; N]> for Key {
    #[inline]
    fn from(bytes: &[u8; N]) -> Self {
        bytes.as_slice().into()
    }
}

impl From<&str> for Key {
    #[inline]
    fn from(text: &str) -> Self {
        text.as_bytes().into()
    }
}

#[cfg(feature = "alloc")]
impl From<&alloc::string::String> for Key {
    #[inline]
    fn from(text: &alloc::string::String) -> Self {
        text.as_bytes().into()
    }
}

impl From<u64> for Key {
    #[inline]
    fn from(number: u64) -> Self {
        Self([number, INTEGER])
    }
}

#[cfg(feature = "alloc")]
impl From<alloc::string::String> for Key {
    #[inline]
    fn from(text: alloc::string::String) -> Self {
        text.as_bytes().into()
    }
}

macro_rules! key_from_wide {
    ($($wide:ty),*) => {$(
        impl From<$wide> for Key {
            #[inline]
            fn from(number: $wide) -> Self {
                u64::try_from(number).map_or_else(|_| Self::of_text(number), Self::from)
            }
        }
    )*};
}
key_from_wide!(i64, u128, i128);

macro_rules! key_from_narrow {
    ($($narrow:ty as $wide:ty),*) => {$(
        impl From<$narrow> for Key {
            #[inline]
            fn from(number: $narrow) -> Self {
                (number as $wide).into()
            }
        }
    )*};
}
key_from_narrow!(
    u8 as u64,
    u16 as u64,
    u32 as u64,
    usize as u64,
    i8 as i64,
    i16 as i64,
    i32 as i64,
    isize as i64
);

impl From<Ipv4Addr> for Key {
    #[inline]
    fn from(address: Ipv4Addr) -> Self {
        // A formatter would take longer than the decision. Each half is two octets, with a dot after each.
        let spell = |octet: u8| {
            let digits = u32::from_le_bytes([octet / 100, octet / 10 % 10, octet % 10, 0])
                | u32::from_le_bytes(*b"000.");
            let zeros = 8 * (u32::from(octet < 100) + u32::from(octet < 10));
            (u64::from(digits >> zeros), 32 - zeros)
        };
        let half =
            |(first, bits): (u64, u32), (second, more): (u64, u32)| (first | second << bits, bits + more);
        let [a, b, c, d] = address.octets();
        let ((head, head_bits), (tail, tail_bits)) = (half(spell(a), spell(b)), half(spell(c), spell(d)));
        let tail = tail ^ u64::from(b'.') << (tail_bits - 8);
        let text = u128::from(head) | u128::from(tail) << head_bits;
        Self([text as u64, (text >> 64) as u64 | u64::from((head_bits + tail_bits) / 8 - 1) << TAG_SHIFT])
    }
}

impl From<Ipv6Addr> for Key {
    fn from(address: Ipv6Addr) -> Self {
        Self::of_text(address)
    }
}

impl From<IpAddr> for Key {
    #[inline]
    fn from(address: IpAddr) -> Self {
        match address {
            IpAddr::V4(address) => address.into(),
            IpAddr::V6(address) => address.into(),
        }
    }
}
