//! The C interface. `cargo xtask dist c` packages it, and `header/` makes `tickgate.h` from it.
//!
//! Items have their C names, and their doc comments are the header's. Read `lent.rs`, then `gate.rs`.
//!
//! # Safety
//!
//! Every function relies on *the contract* at the top of the header. A pointer may be null or
//! misaligned, which is an error; otherwise:
//!
//! - It points to as much memory as its type or its length says. Text ends with a NUL.
//! - Outputs, storage, and the struct that `init` or `parse` fills may never have been written.
//!   Every byte of any other argument has been.
//! - An opaque struct is zeroed, or is as the library left it, though perhaps as another type.
//! - What a call may write overlaps no other argument, and nothing else uses it during the call.
//! - What `init` keeps (storage, caps, a policy) stays in place and is left alone from then on. A pool
//!   stays in place while any of its slots is taken.

#![no_std]
#![allow(non_camel_case_types)]
#![warn(clippy::undocumented_unsafe_blocks)]
// Firmware must link no panic code.
#![cfg_attr(not(test), warn(clippy::indexing_slicing, clippy::unwrap_used, clippy::expect_used))]

// Tests and workspace builds unwind, and may link `std` through the core's features.
#[cfg(panic = "unwind")]
extern crate std;

// What every call uses.
mod answers;
mod lent;
#[cfg(all(target_arch = "arm", target_os = "none"))]
mod memory;
mod opaque;
mod result;
mod time;

// Calls that several types have, as macros.
mod gate;
mod operations;
mod snapshot;

// The types, in the header's order.
mod algorithms;
mod policy;
mod rule;

mod extended;

mod limiter;

mod keyed;

mod tables;

mod concurrency;

/// The version of the library, to compare with the header's TICKGATE_VERSION.
#[unsafe(no_mangle)]
pub extern "C" fn tickgate_version() -> *const core::ffi::c_char {
    concat!(env!("CARGO_PKG_VERSION"), "\0").as_ptr().cast()
}

/// The language requires one. Nothing reaches it: `cargo xtask test c` finds no trace of it.
#[cfg(panic = "abort")]
#[panic_handler]
fn panic(_: &core::panic::PanicInfo<'_>) -> ! {
    loop {
        core::hint::spin_loop();
    }
}
