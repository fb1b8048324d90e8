//! Memory that C lends, checked as far as it can be.
//!
//! A function borrows all of its arguments before it changes anything, so an error writes nothing.
//! The `unsafe` functions here need the crate's contract to hold for as long as their result lives.

use core::ffi::{CStr, c_char, c_void};
use core::mem::MaybeUninit;
use core::slice;

use crate::result::*;

#[inline(always)]
pub fn check<T>(pointer: *const T) -> Result {
    if pointer.is_null() {
        Err(TICKGATE_ERROR_NULL)
    } else if pointer.is_aligned() {
        Ok(())
    } else {
        Err(TICKGATE_ERROR_MISALIGNED)
    }
}

/// A negative length, cast to `size_t`, fails here.
#[inline(always)]
fn check_array<T>(first: *const T, count: usize) -> Result {
    check(first)?;
    if count > isize::MAX as usize / size_of::<T>() { Err(TICKGATE_ERROR_SIZE) } else { Ok(()) }
}

/// A place for an answer.
#[inline(always)]
pub unsafe fn output<'a, T>(pointer: *mut T) -> Result<&'a mut MaybeUninit<T>> {
    check(pointer)?;
    // SAFETY: it is aligned and not null, and by the contract it is a `T`'s room that only we use.
    Ok(unsafe { &mut *pointer.cast() })
}

/// An array to read, which by the contract has been written. An empty one may be null, as an empty
/// `std::string_view` is.
pub unsafe fn array<'a, T>(first: *const T, count: usize) -> Result<&'a [T]> {
    if count == 0 {
        return Ok(&[]);
    }
    check_array(first, count)?;
    // SAFETY: the pointer and the length are possible ones, and the contract vouches for the rest.
    Ok(unsafe { slice::from_raw_parts(first, count) })
}

/// An array of integers that may never have been written, and so is not yet a `[T]`.
///
/// Its methods write to it. Call them when nothing else in the call can fail.
pub struct Blank<'a, T>(&'a mut [MaybeUninit<T>]);

impl<'a, T: Copy + From<u8>> Blank<'a, T> {
    /// The first `count` elements, zeroed. The rest are left as they are.
    pub fn first(self, count: usize) -> Result<&'a mut [T]> {
        let first = self.0.get_mut(..count).ok_or(TICKGATE_ERROR_SIZE)?;
        first.fill(MaybeUninit::new(T::from(0)));
        // SAFETY: every element has just been written, and `MaybeUninit<T>` is laid out as `T` is.
        Ok(unsafe { slice::from_raw_parts_mut(first.as_mut_ptr().cast(), count) })
    }

    /// Every element, zeroed, if there are at least `needed`.
    pub fn whole(self, needed: usize) -> Result<&'a mut [T]> {
        let count = self.0.len().max(needed);
        self.first(count)
    }
}

/// An array to write.
pub unsafe fn blank<'a, T>(first: *mut T, count: usize) -> Result<Blank<'a, T>> {
    check_array(first, count)?;
    // SAFETY: as in `array`, and only we use it. A `MaybeUninit` need not have been written.
    Ok(Blank(unsafe { slice::from_raw_parts_mut(first.cast(), count) }))
}

pub type Storage = &'static mut [u64];

/// The whole words in `size` bytes, for a limiter to keep.
pub unsafe fn storage(start: *mut c_void, size: usize) -> Result<Blank<'static, u64>> {
    check_array(start.cast::<u8>(), size)?;
    // SAFETY: the words lie within the bytes, which by the contract outlive the limiter's use.
    unsafe { blank(start.cast(), size / size_of::<u64>()) }
}

pub unsafe fn text<'a>(start: *const c_char) -> Result<&'a str> {
    check(start)?;
    // SAFETY: it is not null, and by the contract it ends with a NUL.
    let bytes = unsafe { CStr::from_ptr(start) }.to_bytes();
    // `str::from_utf8` is faster on long text, and several times the flash.
    let valid = bytes.utf8_chunks().next().map_or("", |chunk| chunk.valid());
    if valid.len() == bytes.len() { Ok(valid) } else { Err(TICKGATE_ERROR_UTF8) }
}
