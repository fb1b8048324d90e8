//! Structs that C declares and Rust fills.

use core::mem::MaybeUninit;

use crate::lent::{check, output};
use crate::result::*;

/// A C struct with room for an `Inner` and its tag. Only [`opaque!`] implements it.
pub trait Opaque {
    type Inner;

    /// Tells an initialised struct from zeros, and from a struct of another type.
    const TAG: u32;
}

#[repr(C)]
pub struct Tagged<T> {
    tag: u32,
    inner: T,
}

/// Declares a C struct and the macro for its size, and proves that the Rust value fits.
///
/// The size is part of the ABI, and is the same on every target. Each `$tag` is a different byte.
macro_rules! opaque {
    ($(#[$doc:meta])* $name:ident($inner:ty), $size:ident = $words:literal words, tag $tag:literal) => {
        #[doc = concat!(" sizeof(", stringify!($name), ")")]
        pub const $size: usize = $words * 8;

        $(#[$doc])*
        #[repr(C)]
        pub struct $name {
            opaque: [u64; $words],
        }

        impl $crate::opaque::Opaque for $name {
            type Inner = $inner;

            // Thumb-2 compares with a repeated byte in one instruction.
            const TAG: u32 = u32::from_ne_bytes([$tag; 4]);
        }

        const _: () = {
            assert!(size_of::<$crate::opaque::Tagged<$inner>>() <= $size);
            assert!(align_of::<$crate::opaque::Tagged<$inner>>() <= align_of::<$name>());
        };
    };
}
pub(crate) use opaque;

/// Fills the struct with what `make` returns, without reading it. If the pointer is bad, `make` does
/// not run.
#[inline(always)]
pub unsafe fn init<O: Opaque>(pointer: *mut O, make: impl FnOnce() -> Result<O::Inner>) -> tickgate_result {
    attempt(|| {
        // SAFETY: `opaque!` proves that the value fits, and the caller keeps the contract.
        let place = unsafe { output(pointer.cast::<Tagged<O::Inner>>()) }?;
        place.write(Tagged { tag: O::TAG, inner: make()? });
        Ok(())
    })
}

/// Like [`init`], for a value too large for the stack. If `fill` succeeds it must have written its place, and
/// if it fails it must have left it alone.
#[inline(always)]
pub unsafe fn init_in_place<O: Opaque>(
    pointer: *mut O,
    fill: impl FnOnce(&mut MaybeUninit<O::Inner>) -> Result,
) -> tickgate_result {
    attempt(|| {
        // SAFETY: as in `init`, and a `MaybeUninit` is laid out as its value is.
        let place = unsafe { output(pointer.cast::<Tagged<O::Inner>>()) }?.as_mut_ptr();
        // SAFETY: both fields lie in the place, and neither is read.
        unsafe {
            fill(&mut *(&raw mut (*place).inner).cast())?;
            (&raw mut (*place).tag).write(O::TAG);
        }
        Ok(())
    })
}

#[inline(always)]
unsafe fn find<O: Opaque>(pointer: *const O) -> Result<*mut Tagged<O::Inner>> {
    // SAFETY: it is aligned and not null. By the contract the struct is zeroed or was filled by `init`,
    // and every type has its tag first, so these bytes have been written.
    if check(pointer).is_ok() && unsafe { pointer.cast::<u32>().read() } == O::TAG {
        Ok(pointer.cast_mut().cast())
    } else {
        Err(fault(pointer.cast()))
    }
}

/// Why `find` refused a struct. Out of line, so that each of its tests is a bare branch.
#[cold]
#[inline(never)]
fn fault(pointer: *const u64) -> tickgate_result {
    check(pointer).err().unwrap_or(TICKGATE_ERROR_UNINITIALIZED)
}

/// The value in an initialised struct. The contract must hold for as long as it is used.
#[inline(always)]
pub unsafe fn open<'a, O: Opaque>(pointer: *const O) -> Result<&'a O::Inner> {
    // SAFETY: only `init` writes the tag, and by the contract C has not changed the value since.
    Ok(unsafe { &(*find(pointer)?).inner })
}

#[inline(always)]
pub unsafe fn open_mut<'a, O: Opaque>(pointer: *mut O) -> Result<&'a mut O::Inner> {
    // SAFETY: as in `open`, and by the contract nothing else uses the struct during the call.
    Ok(unsafe { &mut (*find(pointer)?).inner })
}
