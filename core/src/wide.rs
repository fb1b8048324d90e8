//! Products of two words, and their quotients.
//!
//! Where one takes many instructions it is a call, to save flash. The compiler does not say which cores
//! have long multiplication and a divider, but the smallest, which lack them, also lack atomics.

/// Whether this is a Cortex-M3 or later, which divides 32 bits and counts leading zeros in an instruction.
const HAS_NARROW_DIVIDER: bool = cfg!(all(target_arch = "arm", target_os = "none", target_has_atomic = "32"));

#[cfg_attr(not(target_has_atomic = "32"), inline(never))]
#[cfg_attr(target_has_atomic = "32", inline)]
pub(crate) const fn mul(a: u64, b: u64) -> u128 {
    // For WASM the compiler calls a function that multiplies all 128 bits, and answers through memory.
    if cfg!(target_arch = "wasm32") { mul_any_by_halves(a, b) } else { a as u128 * b as u128 }
}

/// [`mul_by_halves`] with one more carry, which a Cortex-M4's `allow` would pay a fifth more for.
#[inline(always)]
const fn mul_any_by_halves(a: u64, b: u64) -> u128 {
    const HALF: u64 = u32::MAX as u64;
    let low = (a & HALF) * (b & HALF);
    let first = (a >> 32) * (b & HALF) + (low >> 32);
    let second = (a & HALF) * (b >> 32) + (first & HALF);
    join([second << 32 | low & HALF, (a >> 32) * (b >> 32) + (first >> 32) + (second >> 32)])
}

/// [`mul`] for the hottest path, where both factors are below 2^63.
#[inline(always)]
pub(crate) const fn mul_inline(a: u64, b: u64) -> u128 {
    if cfg!(target_pointer_width = "64") { a as u128 * b as u128 } else { mul_by_halves(a, b) }
}

/// With the factors' top bits clear, the middle terms add up without a carry.
#[inline(always)]
const fn mul_by_halves(a: u64, b: u64) -> u128 {
    debug_assert!((a | b) >> 63 == 0);
    const HALF: u64 = u32::MAX as u64;
    let low = (a & HALF) * (b & HALF);
    let middle = (low >> 32) + (a >> 32) * (b & HALF) + (a & HALF) * (b >> 32);
    join([middle << 32 | low & HALF, (middle >> 32) + (a >> 32) * (b >> 32)])
}

/// `a - b`, or 0 if `b` is greater. Both are below 2^127, and on 32 bits a sign is cheaper to test than a borrow.
#[inline(always)]
pub(crate) fn excess(a: u128, b: u128) -> u128 {
    debug_assert!((a | b) >> 127 == 0);
    if cfg!(target_pointer_width = "64") {
        a.saturating_sub(b)
    } else {
        (a as i128 - b as i128).max(0) as u128
    }
}

/// Two words, low first. They pack better than a `u128`, which wants 16-byte alignment.
#[inline]
pub(crate) const fn split(value: u128) -> [u64; 2] {
    [value as u64, (value >> 64) as u64]
}

#[inline]
pub(crate) const fn join([low, high]: [u64; 2]) -> u128 {
    (high as u128) << 64 | low as u128
}

/// `dividend / divisor` rounded down, or `u64::MAX` if that does not fit. `divisor` is below 2^63.
#[cfg_attr(target_os = "none", inline(never))]
#[cfg_attr(not(target_os = "none"), inline)]
pub(crate) const fn div(dividend: u128, divisor: u64) -> u64 {
    debug_assert!(divisor >> 63 == 0);
    let [low, high] = split(dividend);
    if high >= divisor {
        u64::MAX
    } else if HAS_NARROW_DIVIDER && dividend >> 63 == 0 {
        divide_by_estimates(low, divisor)
    } else if cfg!(target_os = "none") {
        long_division(low, high, divisor)
    } else if high == 0 {
        low / divisor
    } else {
        (dividend / divisor as u128) as u64
    }
}

/// Like [`div`], rounded up. Zero over zero is zero.
#[cfg_attr(target_os = "none", inline(never))]
#[cfg_attr(not(target_os = "none"), inline)]
pub(crate) const fn div_ceil(dividend: u128, divisor: u64) -> u64 {
    match dividend.checked_sub(1) {
        Some(less) => div(less, divisor).saturating_add(1),
        None => 0,
    }
}

/// Quotient and remainder of one word. `divisor` is above 0 and below 2^63.
#[inline]
pub(crate) const fn div_rem(dividend: u64, divisor: u64) -> (u64, u64) {
    let quotient = div(dividend as u128, divisor);
    (quotient, dividend - quotient * divisor)
}

/// Takes off multiples of `divisor` that 32-bit division finds from the leading bits of both numbers. Each
/// such estimate is never too high, and is right to about 15 bits. `dividend` is below 2^63.
#[inline(always)]
const fn divide_by_estimates(mut dividend: u64, divisor: u64) -> u64 {
    const fn bits(number: u64) -> u32 {
        u32::BITS - (number as u32).leading_zeros()
    }
    if dividend < divisor {
        return 0;
    }
    // Every shift is below 32. Saying so with `%` spares a call to the compiler's own.
    let divisor_shift = bits(if divisor >> 47 == 0 { divisor >> 16 } else { 1 << 30 });
    let leading_divisor = (((divisor - 1) >> (divisor_shift % 32)) as u32).wrapping_add(1);
    let mut quotient = 0;
    while dividend >= divisor {
        let further = bits(dividend >> 32).saturating_sub(divisor_shift);
        let leading = (dividend >> ((divisor_shift + further) % 32)) as u32;
        let part = match leading.checked_div(leading_divisor) {
            Some(estimate @ 1..) => (estimate as u64) << (further % 32),
            _ => 1,
        };
        dividend -= part * divisor;
        quotient += part;
    }
    quotient
}

/// Shift and subtract: on a microcontroller, the compiler's own division costs a kilobyte of flash.
#[inline]
const fn long_division(mut quotient: u64, mut remainder: u64, divisor: u64) -> u64 {
    let mut bits = u64::BITS;
    // Most quotients are short, so their leading zeros go a byte at a time.
    while bits > 0 && remainder >> 56 == 0 && (remainder << 8 | quotient >> 56) < divisor {
        remainder = remainder << 8 | quotient >> 56;
        quotient <<= 8;
        bits -= 8;
    }
    while bits > 0 {
        remainder = remainder << 1 | quotient >> 63;
        quotient <<= 1;
        if remainder >= divisor {
            remainder -= divisor;
            quotient |= 1;
        }
        bits -= 1;
    }
    quotient
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn long_division_agrees_with_the_compiler() {
        let mut rng = fastrand::Rng::with_seed(1);
        for _ in 0..50_000 {
            let divisor = (rng.u64(..) >> rng.u32(1..64)).max(1);
            let high = rng.u64(..divisor) >> rng.u32(..64);
            let low = rng.u64(..) >> rng.u32(..64);
            let expected = join([low, high]) / u128::from(divisor);
            assert_eq!(u128::from(long_division(low, high, divisor)), expected);
        }
    }

    #[test]
    fn division_by_estimates_agrees_with_the_compiler() {
        let mut rng = fastrand::Rng::with_seed(1);
        let mut number =
            || (if rng.bool() { rng.u64(..) } else { u64::MAX - rng.u64(..3) }) >> rng.u32(1..64);
        for _ in 0..50_000 {
            let (any, divisor) = (number(), number().max(1));
            let whole = any - any % divisor;
            for dividend in [any, whole, whole.saturating_sub(1)] {
                assert_eq!(divide_by_estimates(dividend, divisor), dividend / divisor);
            }
        }
    }

    #[test]
    fn mul_by_halves_agrees_with_the_compiler() {
        let mut rng = fastrand::Rng::with_seed(1);
        let mut factor = || (if rng.bool() { rng.u64(..) } else { u64::MAX }) >> rng.u32(1..64);
        for _ in 0..50_000 {
            let (a, b) = (factor(), factor());
            assert_eq!(mul_by_halves(a, b), mul(a, b));
            assert_eq!(mul_any_by_halves(!a, !b), mul(!a, !b));
        }
    }
}
