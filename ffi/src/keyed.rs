//! A policy and many keys.

use core::ffi::c_void;

use tickgate::{Fixed, Key, KeyedLimiter, OnFull, Policy};

use self::tickgate_on_full::*;
use crate::answers::{tickgate_decision, tickgate_status};
use crate::lent::{self, Storage, output};
use crate::opaque::{init, opaque, open, open_mut};
use crate::operations::operations;
use crate::policy::tickgate_policy;
use crate::result::*;
use crate::time::{duration, timestamp};

opaque! {
    /// A policy for each of many keys. A key is any bytes, and takes the same room at any length.
    ///
    /// Its calls are those of tickgate_limiter, for one key. It takes back idle keys as new ones arrive.
    tickgate_keyed(KeyedLimiter<Fixed<Storage>, &'static Policy>), TICKGATE_KEYED_SIZE = 24 words, tag 0xC8
}

/// What a full table does with a new key when it finds no idle one.
#[repr(u32)]
pub enum tickgate_on_full {
    /// Forget the least used of a few keys, blocked and booked ones last.
    TICKGATE_ON_FULL_EVICT = 0,
    /// Deny it with TICKGATE_REASON_FULL. `charge` and `block` return TICKGATE_ERROR_FULL.
    TICKGATE_ON_FULL_DENY = 1,
}

/// A [`tickgate_on_full`] from C, which may hold any number. The header gives both one name.
pub type AnyOnFull = u32;

#[inline(always)]
pub fn on_full(number: AnyOnFull) -> Result<OnFull> {
    match number {
        number if number == TICKGATE_ON_FULL_EVICT as u32 => Ok(OnFull::Evict),
        number if number == TICKGATE_ON_FULL_DENY as u32 => Ok(OnFull::Deny),
        _ => Err(TICKGATE_ERROR_ENUM),
    }
}

/// What a keyed limiter holds, and has done so far.
#[repr(C)]
pub struct tickgate_stats {
    /// The most keys that its storage holds.
    capacity: u64,
    /// Keys held now, including idle ones that have not yet been taken back.
    keys: u64,
    /// Calls admitted.
    admissions: u64,
    /// Calls denied, for any reason.
    denials: u64,
    /// Keys forgotten while they were not idle.
    evictions: u64,
    /// New keys turned away by a full table.
    refusals: u64,
}

/// The contract must hold for `key`.
unsafe fn read_key(key: *const c_void, size: usize) -> Result<Key> {
    // SAFETY: by the contract, it has `size` bytes.
    Ok(unsafe { lent::array(key.cast::<u8>(), size) }?.into())
}

/// Starts a table. It keeps `policy` and `storage`, and holds as many keys as fit there: see
/// TICKGATE_KEYED_WORDS.
///
/// If others choose the keys, give a random `seed`, so that they cannot slow lookups down.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn tickgate_keyed_init(
    limiter: *mut tickgate_keyed,
    policy: *const tickgate_policy,
    storage: *mut c_void,
    storage_size: usize,
    on_full: AnyOnFull,
    seed: u64,
) -> tickgate_result {
    let make = || {
        let on_full = self::on_full(on_full)?;
        // SAFETY: by the contract, the storage has this size, and both are left to the limiter.
        let (policy, storage) = unsafe { (open(policy)?, lent::storage(storage, storage_size)?) };
        Ok(KeyedLimiter::with_storage(policy, storage.whole(policy.table_words(1))?, on_full, seed)?)
    };
    // SAFETY: by the contract, `limiter` is ours to write.
    unsafe { init(limiter, make) }
}

operations!(tickgate_keyed, key, key_size);

/// Like `snapshot`, of one key and without its name. A tickgate_limiter can restore it too.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn tickgate_keyed_snapshot_key(
    limiter: *const tickgate_keyed,
    key: *const c_void,
    key_size: usize,
    buffer: *mut c_void,
    size: usize,
    length: *mut usize,
) -> tickgate_result {
    attempt(|| {
        // SAFETY: by the contract, nothing changes the limiter and the key has this size.
        let (limiter, key) = unsafe { (open(limiter)?, read_key(key, key_size)?) };
        // SAFETY: by the contract, `buffer` has `size` bytes, and both are ours alone.
        let (buffer, length) = unsafe { (lent::blank(buffer.cast(), size)?, output(length)?) };
        length.write(limiter.snapshot_key_into(key, buffer.first(limiter.snapshot_key_len(key))?)?);
        Ok(())
    })
}

/// Replaces the state of `key` with a snapshot of one key, taken on the same clock.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn tickgate_keyed_restore_key(
    limiter: *mut tickgate_keyed,
    key: *const c_void,
    key_size: usize,
    snapshot: *const c_void,
    length: usize,
) -> tickgate_result {
    attempt(|| {
        // SAFETY: by the contract, the limiter is ours alone, and the key and snapshot have these sizes.
        let (limiter, key, snapshot) =
            unsafe { (open_mut(limiter)?, read_key(key, key_size)?, lent::array(snapshot.cast(), length)?) };
        Ok(limiter.restore_key(key, snapshot)?)
    })
}

/// Counts keys and calls.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn tickgate_keyed_stats(
    limiter: *const tickgate_keyed,
    stats: *mut tickgate_stats,
) -> tickgate_result {
    attempt(|| {
        // SAFETY: by the contract, nothing changes the limiter and the output is ours alone.
        let (limiter, stats) = unsafe { (open(limiter)?, output(stats)?) };
        let counts = limiter.stats();
        stats.write(tickgate_stats {
            capacity: limiter.capacity() as u64,
            keys: counts.keys as u64,
            admissions: counts.admissions,
            denials: counts.denials,
            evictions: counts.evictions,
            refusals: counts.refusals,
        });
        Ok(())
    })
}
