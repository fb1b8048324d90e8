//! What ARM code calls to zero and to copy memory, in a fifth of the flash that the compiler's own takes.
//!
//! Packaging hides these from the rest of the firmware. Their writes are volatile, or the compiler would turn
//! each loop back into a call.

use core::mem::MaybeUninit;

// What is copied may hold padding.
type Byte = MaybeUninit<u8>;
type Word = MaybeUninit<u32>;

#[unsafe(no_mangle)]
unsafe extern "C" fn __aeabi_memclr(start: *mut u8, size: usize) {
    for offset in 0..size {
        // SAFETY: the compiler asks only for memory that is its to write.
        unsafe { start.add(offset).write_volatile(0) };
    }
}

#[unsafe(no_mangle)]
unsafe extern "C" fn __aeabi_memclr8(start: *mut u8, mut size: usize) {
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

#[unsafe(no_mangle)]
unsafe extern "C" fn __aeabi_memclr4(start: *mut u8, size: usize) {
    // SAFETY: it needs only the alignment of four that this one is promised.
    unsafe { __aeabi_memclr8(start, size) }
}

#[unsafe(no_mangle)]
#[inline(never)]
unsafe extern "C" fn __aeabi_memcpy(to: *mut Byte, from: *const Byte, mut size: usize) {
    while size > 0 {
        if (to.addr() | from.addr() | size) % 4 == 0 {
            size -= 4;
            // SAFETY: the compiler asks only for memory that is its to read and write, and both are aligned.
            unsafe { to.add(size).cast::<Word>().write_volatile(from.add(size).cast::<Word>().read()) };
        } else {
            size -= 1;
            // SAFETY: the compiler asks only for memory that is its to read and write.
            unsafe { to.add(size).write_volatile(from.add(size).read()) };
        }
    }
}

#[unsafe(no_mangle)]
unsafe extern "C" fn __aeabi_memcpy4(to: *mut Byte, from: *const Byte, size: usize) {
    // SAFETY: the two have one contract, but for alignment.
    unsafe { __aeabi_memcpy(to, from, size) }
}

#[unsafe(no_mangle)]
unsafe extern "C" fn __aeabi_memcpy8(to: *mut Byte, from: *const Byte, size: usize) {
    // SAFETY: the two have one contract, but for alignment.
    unsafe { __aeabi_memcpy(to, from, size) }
}
