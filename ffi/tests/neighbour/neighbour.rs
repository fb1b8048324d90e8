//! Another Rust static library, with its own `std`, allocator and panic handler.

#[unsafe(no_mangle)]
pub extern "C" fn neighbour_digits(number: u64) -> usize {
    number.to_string().len()
}
