//! The core for JavaScript. Read `exchange.rs` first: it says how values cross.
//!
//! TypeScript in `../ts` checks types and speaks the language's idiom. Nothing here may trap, so
//! every allocation either may fail or follows [`exchange::room`].

// Other targets compile this crate only to lint it.
#![cfg_attr(target_arch = "wasm32", no_std)]

extern crate alloc;

mod concurrency;
mod decision;
mod exchange;
mod follow;
mod guard;
#[cfg(target_arch = "wasm32")]
mod heap;
mod operation;
mod packed;
mod policy;
mod shared_policy;
mod store;
mod table;
mod wait;

#[cfg(target_arch = "wasm32")]
#[panic_handler]
fn panic(_: &core::panic::PanicInfo<'_>) -> ! {
    core::arch::wasm32::unreachable()
}
