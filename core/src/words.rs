//! Moving words within a slice. The slice's own methods for this would link panic code.

use core::cell::Cell;

use crate::invariant::in_bounds;

/// Moves the first `count` words to the end.
pub(crate) fn rotate_left(words: &mut [u64], count: usize) {
    if count > 0 && count != words.len() {
        let (front, back) = in_bounds(words.split_at_mut_checked(count));
        reverse(front);
        reverse(back);
        reverse(words);
    }
}

fn reverse(mut words: &mut [u64]) {
    while let [first, middle @ .., last] = words {
        (*first, *last) = (*last, *first);
        words = middle;
    }
}

/// Copies `len` words from `from` to `to`. The two runs may overlap.
pub(crate) fn copy_within(words: &mut [u64], from: usize, to: usize, len: usize) {
    let cells = Cell::from_mut(words).as_slice_of_cells();
    let run = |start| in_bounds(cells.get(start..start + len));
    let pairs = run(to).iter().zip(run(from));
    if to < from {
        pairs.for_each(|(to, from)| to.set(from.get()));
    } else {
        pairs.rev().for_each(|(to, from)| to.set(from.get()));
    }
}
