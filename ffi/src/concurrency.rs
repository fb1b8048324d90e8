//! A limit on work in flight.

use tickgate::{ConcurrencyLimiter, ConcurrencyOptions, Outcome, Slot};

use self::tickgate_outcome::*;
use crate::lent::output;
use crate::opaque::{init, opaque, open, open_mut};
use crate::result::*;
use crate::time::timestamp;

opaque! {
    /// A limit on how much work runs at once. It must stay in place while any of its slots is taken.
    tickgate_pool(ConcurrencyLimiter), TICKGATE_POOL_SIZE = 48 words, tag 0xCC
}

opaque! {
    /// One piece of work's hold on a pool. It is released where it was taken: a copy of it is not a slot.
    tickgate_slot(Placed), TICKGATE_SLOT_SIZE = 6 words, tag 0xCD
}

pub struct Placed {
    slot: Option<Slot<'static>>,
    /// C copies structs freely, and each copy could otherwise be released.
    address: *const tickgate_slot,
}

/// How the work in a slot ended. Only an automatic limit learns from it.
#[repr(u32)]
pub enum tickgate_outcome {
    /// It was done, and its latency counts.
    TICKGATE_OUTCOME_OK = 0,
    /// It timed out, or what it called said that it is overloaded.
    TICKGATE_OUTCOME_OVERLOADED = 1,
    /// It failed for another reason, or was cancelled. This teaches nothing.
    TICKGATE_OUTCOME_IGNORED = 2,
}

/// A [`tickgate_outcome`] from C, which may hold any number. The header gives both one name.
pub type AnyOutcome = u32;

/// Starts a pool of `limit` slots, at most 1,000,000. A limit of 0 admits nothing.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn tickgate_pool_init(pool: *mut tickgate_pool, limit: u32) -> tickgate_result {
    // SAFETY: by the contract, `pool` is ours to write.
    unsafe { init(pool, || Ok(ConcurrencyLimiter::new(ConcurrencyOptions::fixed(limit))?)) }
}

/// Starts a pool that finds its limit from the latency and throughput of the work, within these bounds.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn tickgate_pool_init_auto(
    pool: *mut tickgate_pool,
    min_limit: u32,
    max_limit: u32,
) -> tickgate_result {
    let options = ConcurrencyOptions::auto().min_limit(min_limit).max_limit(max_limit);
    // SAFETY: by the contract, `pool` is ours to write.
    unsafe { init(pool, || Ok(ConcurrencyLimiter::new(options)?)) }
}

/// Takes a slot if there is room. Under overload, the last slots are kept for greater priorities.
///
/// It fills `slot` either way. One that holds a slot already loses it for good.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn tickgate_pool_try_acquire(
    pool: *mut tickgate_pool,
    priority: i32,
    now_ns: u64,
    slot: *mut tickgate_slot,
    acquired: *mut bool,
) -> tickgate_result {
    let take = || {
        // SAFETY: by the contract, `acquired` is ours to write, and the pool outlives its slots.
        let (pool, acquired) = unsafe { (open(pool)?, output(acquired)?) };
        let taken = pool.try_acquire(priority, timestamp(now_ns)?);
        acquired.write(taken.is_some());
        Ok(Placed { slot: taken, address: slot })
    };
    // SAFETY: by the contract, `slot` is ours to write.
    unsafe { init(slot, take) }
}

/// The limit now, and the slots that are taken. Just after the limit has fallen, those may be more.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn tickgate_pool_status(
    pool: *const tickgate_pool,
    limit: *mut u32,
    in_flight: *mut u32,
) -> tickgate_result {
    attempt(|| {
        // SAFETY: by the contract, all three are ours alone during the call.
        let (status, limit, in_flight) =
            unsafe { (open(pool)?.status(), output(limit)?, output(in_flight)?) };
        limit.write(status.limit);
        in_flight.write(status.in_flight);
        Ok(())
    })
}

/// Frees the slot. If it holds none, or is a copy, that is TICKGATE_ERROR_NO_SLOT.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn tickgate_slot_release(
    slot: *mut tickgate_slot,
    outcome: AnyOutcome,
    now_ns: u64,
) -> tickgate_result {
    attempt(|| {
        // SAFETY: by the contract, the slot and its pool are ours alone during the call.
        let placed = unsafe { open_mut(slot) }?;
        let outcome = match outcome {
            _ if outcome == TICKGATE_OUTCOME_OK as u32 => Outcome::Ok,
            _ if outcome == TICKGATE_OUTCOME_OVERLOADED as u32 => Outcome::Overloaded,
            _ if outcome == TICKGATE_OUTCOME_IGNORED as u32 => Outcome::Ignored,
            _ => return Err(TICKGATE_ERROR_ENUM),
        };
        let now = timestamp(now_ns)?;
        let taken = placed.slot.take_if(|_| placed.address == slot);
        taken.map(|taken| taken.release(outcome, now)).ok_or(TICKGATE_ERROR_NO_SLOT)
    })
}

/// Frees the slot as TICKGATE_OUTCOME_IGNORED, if it holds one. With GCC or Clang, this brings back a slot
/// that goes out of scope:
///
///     __attribute__((cleanup(tickgate_slot_drop))) tickgate_slot slot = {{0}};
#[unsafe(no_mangle)]
pub unsafe extern "C" fn tickgate_slot_drop(slot: *mut tickgate_slot) {
    // SAFETY: the contract is the same. The pool takes the earliest time for its latest.
    unsafe { tickgate_slot_release(slot, TICKGATE_OUTCOME_IGNORED as u32, 0) };
}
