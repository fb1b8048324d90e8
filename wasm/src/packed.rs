//! Plans side by side in memory.
//!
//! The allocator would put each beside its policy, a kilobyte from the next. With thousands of plans,
//! reading one would then take longer than the decision.

use alloc::boxed::Box;
use core::cell::Cell;
use core::mem::ManuallyDrop;
use core::ops::Deref;
use core::ptr::NonNull;

use tickgate::bindings::Plan;

/// So many take under 4 kB, which `exchange::room` covers.
const BLOCK: usize = 48;

union Slot {
    plan: ManuallyDrop<Plan>,
    next_free: Option<NonNull<Slot>>,
}

struct FreeList(Cell<Option<NonNull<Slot>>>);

// SAFETY: the module runs on one thread.
unsafe impl Sync for FreeList {}

static FREE: FreeList = FreeList(Cell::new(None));

/// A plan that stays at one address until it is dropped. Its slot then serves the next.
pub struct Packed(NonNull<Slot>);

impl Packed {
    pub fn new(plan: Plan) -> Self {
        loop {
            if let Some(slot) = FREE.0.get() {
                // SAFETY: a slot on the list holds a link, and nothing else refers to it.
                unsafe { FREE.0.set(slot.replace(Slot { plan: ManuallyDrop::new(plan) }).next_free) };
                return Self(slot);
            }
            for slot in Box::leak(Box::new_uninit_slice(BLOCK)) {
                FREE.0.set(Some(slot.write(Slot { next_free: FREE.0.get() }).into()));
            }
        }
    }
}

impl Deref for Packed {
    type Target = Plan;

    #[inline]
    fn deref(&self) -> &Plan {
        // SAFETY: the slot holds a plan until `drop`.
        unsafe { &self.0.as_ref().plan }
    }
}

impl Drop for Packed {
    fn drop(&mut self) {
        let free = Slot { next_free: FREE.0.replace(Some(self.0)) };
        // SAFETY: the slot held a plan, and only this value referred to it.
        drop(ManuallyDrop::into_inner(unsafe { self.0.replace(free).plan }));
    }
}
