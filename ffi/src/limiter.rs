//! A policy and one key.

use core::ffi::c_void;

use tickgate::{Limiter, Policy};

use crate::answers::{tickgate_decision, tickgate_status};
use crate::lent::{self, Storage, output};
use crate::opaque::{init, opaque, open, open_mut};
use crate::operations::operations;
use crate::policy::tickgate_policy;
use crate::result::*;
use crate::time::{duration, timestamp};

opaque! {
    /// A policy for one caller, with bookings and blocks.
    tickgate_limiter(Limiter<Storage, &'static Policy>), TICKGATE_LIMITER_SIZE = 8 words, tag 0xC7
}

/// Starts a limiter. It keeps `policy` and `storage`, which needs TICKGATE_LIMITER_WORDS words.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn tickgate_limiter_init(
    limiter: *mut tickgate_limiter,
    policy: *const tickgate_policy,
    storage: *mut c_void,
    storage_size: usize,
) -> tickgate_result {
    let make = || {
        // SAFETY: by the contract, the storage has this size, and both are left to the limiter.
        let (policy, storage) = unsafe { (open(policy)?, lent::storage(storage, storage_size)?) };
        Ok(Limiter::with_storage(policy, storage.whole(policy.state_words())?)?)
    };
    // SAFETY: by the contract, `limiter` is ours to write.
    unsafe { init(limiter, make) }
}

operations!(tickgate_limiter);
