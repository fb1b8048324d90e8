//! One algorithm for each of a few keys. Each table has its own calls, so the linker keeps only those used.

use core::ffi::c_void;

use tickgate::{ExtendedWindow, KeyedGate, Meter, Rate, TokenBucket};

use crate::answers::tickgate_decision;
use crate::keyed::{self, AnyOnFull};
use crate::lent::{self, Storage, output};
use crate::opaque::{init, opaque, open, open_mut};
use crate::result::*;
use crate::time::timestamp;
use crate::{extended, rule};

/// The contract must hold for `storage`.
#[inline(always)]
unsafe fn table_of<A: Meter>(
    meter: A,
    storage: *mut c_void,
    storage_size: usize,
    on_full: AnyOnFull,
) -> Result<KeyedGate<A, Storage>> {
    // SAFETY: by the contract, it has this size and is left to the table.
    let (on_full, storage) = (keyed::on_full(on_full)?, unsafe { lent::storage(storage, storage_size) }?);
    let storage = storage.whole(KeyedGate::<A, Storage>::key_words(&meter))?;
    Ok(KeyedGate::with_storage(meter, storage, on_full)?)
}

/// Exports `$type_allow` and the rest, for an opaque struct that holds a `KeyedGate`.
macro_rules! table_calls {
    ($type:ident) => {
        /// Charges `cost` to `key` if it fits, and says whether it did.
        #[unsafe(export_name = concat!(stringify!($type), "_allow"))]
        pub unsafe extern "C" fn allow(
            table: *mut $type,
            key: u64,
            cost: u64,
            now_ns: u64,
            allowed: *mut bool,
        ) -> tickgate_result {
            attempt(|| {
                // SAFETY: by the contract, both are ours alone during the call.
                let (table, allowed) = unsafe { (open_mut(table)?, output(allowed)?) };
                allowed.write(table.allow(key, cost, timestamp(now_ns)?)?);
                Ok(())
            })
        }

        /// Like `allow`, with what is left and how long to wait.
        #[unsafe(export_name = concat!(stringify!($type), "_check"))]
        pub unsafe extern "C" fn check(
            table: *mut $type,
            key: u64,
            cost: u64,
            now_ns: u64,
            decision: *mut tickgate_decision,
        ) -> tickgate_result {
            attempt(|| {
                // SAFETY: by the contract, both are ours alone during the call.
                let (table, decision) = unsafe { (open_mut(table)?, output(decision)?) };
                decision.write((&table.check(key, cost, timestamp(now_ns)?)?).into());
                Ok(())
            })
        }

        /// The verdict of `check`, with nothing charged or changed.
        #[unsafe(export_name = concat!(stringify!($type), "_peek"))]
        pub unsafe extern "C" fn peek(
            table: *const $type,
            key: u64,
            cost: u64,
            now_ns: u64,
            decision: *mut tickgate_decision,
        ) -> tickgate_result {
            attempt(|| {
                // SAFETY: by the contract, nothing changes the table and the output is ours alone.
                let (table, decision) = unsafe { (open(table)?, output(decision)?) };
                decision.write((&table.peek(key, cost, timestamp(now_ns)?)?).into());
                Ok(())
            })
        }

        /// Charges `cost` whatever is left, going into debt if need be.
        #[unsafe(export_name = concat!(stringify!($type), "_charge"))]
        pub unsafe extern "C" fn charge(
            table: *mut $type,
            key: u64,
            cost: u64,
            now_ns: u64,
        ) -> tickgate_result {
            // SAFETY: by the contract, the table is ours alone during the call.
            attempt(|| Ok(unsafe { open_mut(table) }?.charge(key, cost, timestamp(now_ns)?)?))
        }

        /// Gives back `cost` that was charged at `charged_at_ns`, if it still counts.
        #[unsafe(export_name = concat!(stringify!($type), "_refund"))]
        pub unsafe extern "C" fn refund(
            table: *mut $type,
            key: u64,
            cost: u64,
            charged_at_ns: u64,
            now_ns: u64,
        ) -> tickgate_result {
            attempt(|| {
                // SAFETY: by the contract, the table is ours alone during the call.
                let table = unsafe { open_mut(table) }?;
                Ok(table.refund(key, cost, timestamp(charged_at_ns)?, timestamp(now_ns)?)?)
            })
        }

        /// Forgets the key's charges.
        #[unsafe(export_name = concat!(stringify!($type), "_reset"))]
        pub unsafe extern "C" fn reset(table: *mut $type, key: u64, now_ns: u64) -> tickgate_result {
            attempt(|| {
                // SAFETY: by the contract, the table is ours alone during the call.
                unsafe { open_mut(table) }?.reset(key, timestamp(now_ns)?);
                Ok(())
            })
        }

        /// How many keys it has forgotten while they were not idle. If this keeps rising, it is too small.
        #[unsafe(export_name = concat!(stringify!($type), "_evictions"))]
        pub unsafe extern "C" fn evictions(table: *const $type, evictions: *mut u64) -> tickgate_result {
            attempt(|| {
                // SAFETY: by the contract, nothing changes the table and the output is ours alone.
                let (table, evictions) = unsafe { (open(table)?, output(evictions)?) };
                evictions.write(table.evictions());
                Ok(())
            })
        }
    };
}

mod token_bucket {
    use super::*;

    opaque! {
        /// A token bucket for each of a few keys, with no policy. A key is a number, such as an address.
        ///
        /// A call may read every key. A new one takes the place of any that is idle.
        tickgate_token_bucket_table(KeyedGate<TokenBucket, Storage>),
        TICKGATE_TOKEN_BUCKET_TABLE_SIZE = 12 words, tag 0xD1
    }

    /// Starts a table of buckets; see tickgate_token_bucket_init. It keeps `storage`, and holds as many keys
    /// as fit there: see TICKGATE_TABLE_WORDS.
    #[unsafe(no_mangle)]
    pub unsafe extern "C" fn tickgate_token_bucket_table_init(
        table: *mut tickgate_token_bucket_table,
        limit: u64,
        period_ns: u64,
        burst: u64,
        storage: *mut c_void,
        storage_size: usize,
        on_full: AnyOnFull,
    ) -> tickgate_result {
        let bucket = || rule::token_bucket(Rate::per_nanos(limit, period_ns), burst);
        // SAFETY: by the contract, `table` is ours to write, and the storage is left to it.
        unsafe { init(table, || table_of(bucket()?, storage, storage_size, on_full)) }
    }

    table_calls!(tickgate_token_bucket_table);
}

mod extended_window {
    use super::*;

    opaque! {
        /// Like tickgate_token_bucket_table, of windows that follow the calendar, have a lockout, or both.
        tickgate_extended_window_table(KeyedGate<ExtendedWindow, Storage>),
        TICKGATE_EXTENDED_WINDOW_TABLE_SIZE = 12 words, tag 0xD2
    }

    /// Starts a table of windows; see tickgate_extended_window_init. It keeps `storage`, and holds as many
    /// keys as fit there: see TICKGATE_TABLE_WORDS.
    #[unsafe(no_mangle)]
    pub unsafe extern "C" fn tickgate_extended_window_table_init(
        table: *mut tickgate_extended_window_table,
        limit: u64,
        period_ns: u64,
        flags: u32,
        lockout_ns: u64,
        offset_minutes: i32,
        start_day: u32,
        storage: *mut c_void,
        storage_size: usize,
        on_full: AnyOnFull,
    ) -> tickgate_result {
        let rate = Rate::per_nanos(limit, period_ns);
        let window = || extended::window(rate, flags, lockout_ns, offset_minutes, start_day);
        // SAFETY: by the contract, `table` is ours to write, and the storage is left to it.
        unsafe { init(table, || table_of(window()?, storage, storage_size, on_full)) }
    }

    table_calls!(tickgate_extended_window_table);
}
