//! Fixed-point arithmetic that cannot panic.

use crate::wide::{div, mul};

/// Slots and nanoseconds are counted in 256ths, except in the limit and in timestamps.
pub const ONE: u64 = 256;

/// A numerator and a denominator.
pub type Ratio = (u64, u64);

pub fn slots(count: u32) -> u64 {
    u64::from(count) * ONE
}

/// It saturates at the greatest divisor that [`div`] takes.
pub fn scale(value: u64, (times, over): Ratio) -> u64 {
    div(mul(value, times), over).min(u64::MAX >> 1)
}

/// The value that is `share` of the way to `to`.
pub fn blend(from: u64, to: u64, share: Ratio) -> u64 {
    if to > from { from + scale(to - from, share) } else { from - scale(from - to, share) }
}

pub fn are_within(a: u64, b: u64, ratio: Ratio) -> bool {
    a.max(b) < scale(a.min(b), ratio)
}

/// Bit by bit, as `isqrt` links the code of a panic.
pub fn square_root(value: u64) -> u64 {
    (0..32)
        .rev()
        .fold(0, |root, bit| if (root | 1u64 << bit).pow(2) <= value { root | 1 << bit } else { root })
}
