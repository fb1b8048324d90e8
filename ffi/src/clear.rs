//! Zeroing, in a fifth of the flash that the compiler's own takes. Every `init` needs it.

/// What ARM code calls to zero aligned memory. Packaging hides it from the rest of the firmware.
#[unsafe(no_mangle)]
unsafe extern "C" fn __aeabi_memclr8(start: *mut u8, mut size: usize) {
    // Volatile, or the compiler would turn each loop back into a call to this function.
    while size % 4 != 0 {
        size -= 1;
        // SAFETY: the compiler asks only for memory that is its to write.
        unsafe { start.add(size).write_volatile(0) };
    }
    while size > 0 {
        size -= 4;
        // SAFETY: as above, and `start` and `size` are multiples of four.
        unsafe { start.add(size).cast::<u32>().write_volatile(0) };
    }
}
