//! An order in which to search a table's entries: each once in a round, and shuffled.
//!
//! Idle keys often lie in runs or at even steps, because they arrived so. A shuffle meets them as
//! often as if they lay at random. Visiting each entry once in a round means that a search never
//! goes back to where the searches before it have taken the idle keys.

/// Any odd multiplier maps the numbers below a power of two onto themselves. This is 2^32 over the
/// golden ratio, whose bits have no pattern.
const MULTIPLIER: u32 = 0x9E37_79B9;

/// A place in the order.
#[derive(Clone, Copy, Debug)]
pub struct Tour(u32);

impl Tour {
    pub const START: Self = Self(0);

    /// The next of `len` entries, at most `most` and none twice. It moves on only as far as is read.
    pub fn next_of(&mut self, len: usize, most: usize) -> impl Iterator<Item = usize> {
        // A round covers the numbers below a power of two, and at least half of those are entries.
        let bits = u32::BITS - (len as u32).saturating_sub(1).leading_zeros();
        let step = move |_| {
            self.0 = self.0.wrapping_add(1);
            shuffle(self.0, bits) as usize
        };
        (0..(2 * most).min(1 << bits)).map(step).filter(move |&number| number < len).take(most)
    }
}

/// Maps the low `bits` of `step` one to one onto the numbers below `2^bits`.
fn shuffle(step: u32, bits: u32) -> u32 {
    // A product carries low bits upwards, and the shift brings high bits back down.
    let mix = |number: u32| {
        let product = number.wrapping_mul(MULTIPLIER) & ((1 << bits) - 1);
        product ^ product >> (bits / 2 + 1)
    };
    mix(mix(mix(step)))
}

#[cfg(test)]
mod tests {
    use alloc::vec::Vec;

    use super::*;

    #[test]
    fn a_round_visits_every_entry_once() {
        for len in (0..300).chain([4_096, 4_097, 100_000]) {
            // The count of steps wraps during the round.
            let mut visited: Vec<_> = Tour(u32::MAX - 9).next_of(len, len).collect();
            visited.sort_unstable();
            assert!(visited.into_iter().eq(0..len), "{len}");
        }
    }

    #[test]
    fn a_search_is_bounded_and_the_next_goes_on_from_it() {
        let (mut whole, mut parts) = (Tour::START, Tour::START);
        let first: Vec<_> = parts.next_of(1_000, 64).collect();
        assert_eq!(first.len(), 64);
        assert!(first.into_iter().chain(parts.next_of(1_000, 64)).eq(whole.next_of(1_000, 128)));
    }
}
