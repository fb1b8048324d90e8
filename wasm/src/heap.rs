//! The allocator: dlmalloc, with a large memory growing in fewer steps.

use core::alloc::{GlobalAlloc, Layout};
use core::arch::wasm32::memory_size;

use dlmalloc::GlobalDlmalloc;

const PAGE: usize = 65_536;

/// V8 counts all of a memory anew each time that it grows, and from about this size collects garbage
/// nearly every time. A table with the default bounds stays below it.
const LARGE: usize = 40_000_000;

/// A large memory grows by at least one part in this many.
const PARTS: usize = 8;

struct Heap;

#[global_allocator]
static HEAP: Heap = Heap;

// SAFETY: every call goes on to dlmalloc as it came.
unsafe impl GlobalAlloc for Heap {
    unsafe fn alloc(&self, layout: Layout) -> *mut u8 {
        // SAFETY: the caller keeps the contract.
        growing(|| unsafe { GlobalDlmalloc.alloc(layout) })
    }

    unsafe fn realloc(&self, block: *mut u8, layout: Layout, size: usize) -> *mut u8 {
        // SAFETY: the caller keeps the contract.
        growing(|| unsafe { GlobalDlmalloc.realloc(block, layout, size) })
    }

    unsafe fn dealloc(&self, block: *mut u8, layout: Layout) {
        // SAFETY: the caller keeps the contract.
        unsafe { GlobalDlmalloc.dealloc(block, layout) }
    }
}

fn growing(allocate: impl FnOnce() -> *mut u8) -> *mut u8 {
    let before = memory_size::<0>();
    let block = allocate();
    if before > LARGE / PAGE
        && memory_size::<0>() > before
        && let Ok(spare) = Layout::array::<u8>(before / PARTS * PAGE)
    {
        // SAFETY: the size is above 0, and a block is freed as it was allocated.
        unsafe {
            if let Some(room) = core::ptr::NonNull::new(GlobalDlmalloc.alloc(spare)) {
                GlobalDlmalloc.dealloc(room.as_ptr(), spare);
            }
        }
    }
    block
}
