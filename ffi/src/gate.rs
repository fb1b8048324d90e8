//! The calls on one algorithm alone. Each algorithm gets its own, so the linker keeps only those used.

/// Exports `$type_allow` and the rest, for an opaque struct that holds a `Gate`.
macro_rules! gate_calls {
    ($type:ident) => {
        /// Charges `cost` if it fits, and says whether it did.
        #[unsafe(export_name = concat!(stringify!($type), "_allow"))]
        pub unsafe extern "C" fn allow(
            limiter: *mut $type,
            cost: u64,
            now_ns: u64,
            allowed: *mut bool,
        ) -> tickgate_result {
            attempt(|| {
                // SAFETY: by the contract, both are ours alone during the call.
                let (gate, allowed) = unsafe { (open_mut(limiter)?, output(allowed)?) };
                allowed.write(gate.allow(cost, timestamp(now_ns)?)?);
                Ok(())
            })
        }

        /// Like `allow`, with what is left and how long to wait.
        #[unsafe(export_name = concat!(stringify!($type), "_check"))]
        pub unsafe extern "C" fn check(
            limiter: *mut $type,
            cost: u64,
            now_ns: u64,
            decision: *mut tickgate_decision,
        ) -> tickgate_result {
            attempt(|| {
                // SAFETY: by the contract, both are ours alone during the call.
                let (gate, decision) = unsafe { (open_mut(limiter)?, output(decision)?) };
                decision.write((&gate.check(cost, timestamp(now_ns)?)?).into());
                Ok(())
            })
        }

        /// The verdict of `check`, with nothing charged or changed.
        #[unsafe(export_name = concat!(stringify!($type), "_peek"))]
        pub unsafe extern "C" fn peek(
            limiter: *const $type,
            cost: u64,
            now_ns: u64,
            decision: *mut tickgate_decision,
        ) -> tickgate_result {
            attempt(|| {
                // SAFETY: by the contract, nothing changes the limiter and the output is ours alone.
                let (gate, decision) = unsafe { (open(limiter)?, output(decision)?) };
                decision.write((&gate.peek(cost, timestamp(now_ns)?)?).into());
                Ok(())
            })
        }

        /// Charges `cost` whatever is left, going into debt if need be.
        #[unsafe(export_name = concat!(stringify!($type), "_charge"))]
        pub unsafe extern "C" fn charge(limiter: *mut $type, cost: u64, now_ns: u64) -> tickgate_result {
            // SAFETY: by the contract, the limiter is ours alone during the call.
            attempt(|| Ok(unsafe { open_mut(limiter) }?.charge(cost, timestamp(now_ns)?)?))
        }

        /// Gives back `cost` that was charged at `charged_at_ns`, if it still counts.
        #[unsafe(export_name = concat!(stringify!($type), "_refund"))]
        pub unsafe extern "C" fn refund(
            limiter: *mut $type,
            cost: u64,
            charged_at_ns: u64,
            now_ns: u64,
        ) -> tickgate_result {
            attempt(|| {
                // SAFETY: by the contract, the limiter is ours alone during the call.
                let gate = unsafe { open_mut(limiter) }?;
                Ok(gate.refund(cost, timestamp(charged_at_ns)?, timestamp(now_ns)?)?)
            })
        }

        /// Forgets every charge.
        #[unsafe(export_name = concat!(stringify!($type), "_reset"))]
        pub unsafe extern "C" fn reset(limiter: *mut $type, now_ns: u64) -> tickgate_result {
            attempt(|| {
                // SAFETY: by the contract, the limiter is ours alone during the call.
                unsafe { open_mut(limiter) }?.reset(timestamp(now_ns)?);
                Ok(())
            })
        }

        /// What is used and what is left.
        #[unsafe(export_name = concat!(stringify!($type), "_status"))]
        pub unsafe extern "C" fn status(
            limiter: *const $type,
            now_ns: u64,
            status: *mut tickgate_status,
        ) -> tickgate_result {
            attempt(|| {
                // SAFETY: by the contract, nothing changes the limiter and the output is ours alone.
                let (gate, status) = unsafe { (open(limiter)?, output(status)?) };
                status.write(tickgate_status::new(&gate.status(timestamp(now_ns)?), 0));
                Ok(())
            })
        }

        $crate::snapshot::snapshot_calls!($type);
    };
}
pub(crate) use gate_calls;
