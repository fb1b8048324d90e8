//! The snapshot calls, which every kind of limiter has.

macro_rules! snapshot_calls {
    ($type:ident) => {
        /// The length of a snapshot taken now. TICKGATE_SNAPSHOT_SIZE bounds it at compile time.
        #[unsafe(export_name = concat!(stringify!($type), "_snapshot_length"))]
        pub unsafe extern "C" fn snapshot_length(
            limiter: *const $type,
            length: *mut usize,
        ) -> tickgate_result {
            attempt(|| {
                // SAFETY: by the contract, nothing changes the limiter and the output is ours alone.
                let (limiter, length) = unsafe { (open(limiter)?, output(length)?) };
                length.write(limiter.snapshot_len());
                Ok(())
            })
        }

        /// Writes a snapshot to the start of `buffer`, and gives its length.
        #[unsafe(export_name = concat!(stringify!($type), "_snapshot"))]
        pub unsafe extern "C" fn snapshot(
            limiter: *const $type,
            buffer: *mut c_void,
            size: usize,
            length: *mut usize,
        ) -> tickgate_result {
            attempt(|| {
                // SAFETY: by the contract, nothing changes the limiter during the call.
                let limiter = unsafe { open(limiter) }?;
                // SAFETY: by the contract, `buffer` has `size` bytes, and both are ours alone.
                let (buffer, length) = unsafe { (lent::blank(buffer.cast(), size)?, output(length)?) };
                length.write(limiter.snapshot_into(buffer.first(limiter.snapshot_len())?)?);
                Ok(())
            })
        }

        $crate::snapshot::loading_calls! {
            $type
            /// Replaces all state with a snapshot of the same rules, taken on the same clock.
            restore
            /// Like `restore`, on a clock that started again: `elapsed_ns` after the last call before
            /// the snapshot, it reads `now_ns`.
            resume
        }

        $crate::snapshot::loading_calls! {
            $type
            /// Like `restore`, for a snapshot of any rules. What is used, and any lockout, comes with it.
            restore_carrying
            /// Like `resume`, for a snapshot of any rules. Use it if an update may have changed a limit.
            resume_carrying
        }
    };
}
pub(crate) use snapshot_calls;

macro_rules! loading_calls {
    ($type:ident $(#[$restore_doc:meta])* $restore:ident $(#[$resume_doc:meta])* $resume:ident) => {
        $(#[$restore_doc])*
        #[unsafe(export_name = concat!(stringify!($type), "_", stringify!($restore)))]
        pub unsafe extern "C" fn $restore(
            limiter: *mut $type,
            snapshot: *const c_void,
            length: usize,
        ) -> tickgate_result {
            // SAFETY: by the contract, the limiter is ours alone and `snapshot` has `length` bytes.
            attempt(|| Ok(unsafe { open_mut(limiter)?.$restore(lent::array(snapshot.cast(), length)?) }?))
        }

        $(#[$resume_doc])*
        #[unsafe(export_name = concat!(stringify!($type), "_", stringify!($resume)))]
        pub unsafe extern "C" fn $resume(
            limiter: *mut $type,
            snapshot: *const c_void,
            length: usize,
            elapsed_ns: u64,
            now_ns: u64,
        ) -> tickgate_result {
            attempt(|| {
                // SAFETY: by the contract, the limiter is ours alone during the call.
                let limiter = unsafe { open_mut(limiter) }?;
                // SAFETY: by the contract, it has `length` bytes.
                let snapshot = unsafe { lent::array(snapshot.cast(), length) }?;
                Ok(limiter.$resume(snapshot, $crate::time::duration(elapsed_ns), timestamp(now_ns)?)?)
            })
        }
    };
}
pub(crate) use loading_calls;
