//! The operations on a policy, written once for one key and for many.

use tickgate::Cost;

/// One cost for each unit. As a type of its own, it lets the compiler drop the code for named costs.
pub struct Costs<'a>(pub &'a [u64]);

impl<'a> From<Costs<'a>> for Cost<'a> {
    fn from(Costs(amounts): Costs<'a>) -> Self {
        Self::InOrder(amounts)
    }
}

/// Exports a call that takes a cost twice: with one amount, and as `_units` with one for each unit.
macro_rules! costed_call {
    (
        $(#[$doc:meta])*
        $type:ident $name:ident $units:ident($limiter:ident: $pointer:ty, $([$key:ident, $key_size:ident],)? $cost:ident
            $(, $argument:ident: $argument_type:ty)*) $body:block
    ) => {
        $(#[$doc])*
        #[unsafe(export_name = concat!(stringify!($type), "_", stringify!($name)))]
        pub unsafe extern "C" fn $name(
            $limiter: $pointer,
            $($key: *const c_void, $key_size: usize,)?
            cost: u64,
            $($argument: $argument_type),*
        ) -> tickgate_result {
            // SAFETY: `cost` is an array of one, and the rest are the caller's, under the contract.
            unsafe { $units($limiter, $($key, $key_size,)? &cost, 1, $($argument),*) }
        }

        #[doc = concat!(" Like `", stringify!($name), "`, with a cost for each of the policy's units.")]
        #[unsafe(export_name = concat!(stringify!($type), "_", stringify!($units)))]
        pub unsafe extern "C" fn $units(
            $limiter: $pointer,
            $($key: *const c_void, $key_size: usize,)?
            costs: *const u64,
            cost_count: usize,
            $($argument: $argument_type),*
        ) -> tickgate_result {
            attempt(|| {
                // SAFETY: by the contract, the key has this size.
                $(let $key = unsafe { read_key($key, $key_size) }?;)?
                // SAFETY: by the contract, there are this many costs.
                let $cost = $crate::operations::Costs(unsafe { lent::array(costs, cost_count) }?);
                $body
                Ok(())
            })
        }
    };
}
pub(crate) use costed_call;

/// Exports every operation of a `Limiter` or, given names for the key's arguments, a `KeyedLimiter`.
macro_rules! operations {
    ($type:ident $(, $key:ident, $key_size:ident)?) => {
        $crate::operations::costed_call! {
            /// Charges every rule if every rule admits `cost`, and says whether it did.
            $type allow allow_units(limiter: *mut $type, $([$key, $key_size],)? cost,
                now_ns: u64, allowed: *mut bool) {
                // SAFETY: by the contract, both are ours alone during the call.
                let (limiter, allowed) = unsafe { (open_mut(limiter)?, output(allowed)?) };
                allowed.write(limiter.allow($($key,)? cost, timestamp(now_ns)?)?);
            }
        }

        $crate::operations::costed_call! {
            /// Like `allow`, with what is left and how long to wait.
            $type check check_units(limiter: *mut $type, $([$key, $key_size],)? cost,
                now_ns: u64,
                decision: *mut tickgate_decision) {
                // SAFETY: by the contract, both are ours alone during the call.
                let (limiter, decision) = unsafe { (open_mut(limiter)?, output(decision)?) };
                // `check` would also make each rule's figures, which C does not report.
                let (max_wait, now) = (core::time::Duration::ZERO, timestamp(now_ns)?);
                decision.write((&limiter.reserve_as::<0>($($key,)? cost, max_wait, now)?).into());
            }
        }

        $crate::operations::costed_call! {
            /// The verdict of `check`, with nothing charged or changed.
            $type peek peek_units(limiter: *const $type, $([$key, $key_size],)? cost,
                now_ns: u64,
                decision: *mut tickgate_decision) {
                // SAFETY: by the contract, nothing changes the limiter and the output is ours alone.
                let (limiter, decision) = unsafe { (open(limiter)?, output(decision)?) };
                decision.write((&limiter.peek($($key,)? cost, timestamp(now_ns)?)?).into());
            }
        }

        $crate::operations::costed_call! {
            /// Books the first moment that admits `cost`, if it is within `max_wait_ns`.
            ///
            /// Wait for the decision's `delay_ns`, then go ahead. Later calls queue behind it.
            $type reserve reserve_units(limiter: *mut $type, $([$key, $key_size],)? cost,
                max_wait_ns: u64, now_ns: u64,
                decision: *mut tickgate_decision) {
                // SAFETY: by the contract, both are ours alone during the call.
                let (limiter, decision) = unsafe { (open_mut(limiter)?, output(decision)?) };
                let (max_wait, now) = (duration(max_wait_ns), timestamp(now_ns)?);
                decision.write((&limiter.reserve_as::<0>($($key,)? cost, max_wait, now)?).into());
            }
        }

        $crate::operations::costed_call! {
            /// Charges `cost` whatever is left, going into debt if need be.
            $type charge charge_units(limiter: *mut $type, $([$key, $key_size],)? cost,
                now_ns: u64) {
                // SAFETY: by the contract, the limiter is ours alone during the call.
                unsafe { open_mut(limiter) }?.charge($($key,)? cost, timestamp(now_ns)?)?;
            }
        }

        $crate::operations::costed_call! {
            /// Gives back `cost` that was charged at `charged_at_ns`, if it still counts.
            $type refund refund_units(limiter: *mut $type, $([$key, $key_size],)? cost,
                charged_at_ns: u64, now_ns: u64) {
                // SAFETY: by the contract, the limiter is ours alone during the call.
                let limiter = unsafe { open_mut(limiter) }?;
                limiter.refund($($key,)? cost, timestamp(charged_at_ns)?, timestamp(now_ns)?)?;
            }
        }

        /// Denies every call for at least `duration_ns`. Only `reset` ends it sooner.
        #[unsafe(export_name = concat!(stringify!($type), "_block"))]
        pub unsafe extern "C" fn block(
            limiter: *mut $type,
            $($key: *const c_void, $key_size: usize,)?
            duration_ns: u64,
            now_ns: u64,
        ) -> tickgate_result {
            attempt(|| {
                // SAFETY: by the contract, the limiter is ours alone and any key has this size.
                let (limiter, $($key)?) = unsafe { (open_mut(limiter)?, $(read_key($key, $key_size)?)?) };
                Ok(limiter.block($($key,)? duration(duration_ns), timestamp(now_ns)?)?)
            })
        }

        /// Forgets every charge, booking and block.
        #[unsafe(export_name = concat!(stringify!($type), "_reset"))]
        pub unsafe extern "C" fn reset(
            limiter: *mut $type,
            $($key: *const c_void, $key_size: usize,)?
            now_ns: u64,
        ) -> tickgate_result {
            attempt(|| {
                // SAFETY: by the contract, the limiter is ours alone and any key has this size.
                let (limiter, $($key)?) = unsafe { (open_mut(limiter)?, $(read_key($key, $key_size)?)?) };
                limiter.reset($($key,)? timestamp(now_ns)?);
                Ok(())
            })
        }

        /// What is used and what is left under the rule with this index.
        #[unsafe(export_name = concat!(stringify!($type), "_status"))]
        pub unsafe extern "C" fn status(
            limiter: *const $type,
            $($key: *const c_void, $key_size: usize,)?
            rule: usize,
            now_ns: u64,
            status: *mut tickgate_status,
        ) -> tickgate_result {
            attempt(|| {
                // SAFETY: by the contract, nothing changes the limiter and any key has this size.
                let (limiter, $($key)?) = unsafe { (open(limiter)?, $(read_key($key, $key_size)?)?) };
                // SAFETY: by the contract, the output is ours alone.
                let status = unsafe { output(status) }?;
                let whole = limiter.status($($key,)? timestamp(now_ns)?);
                let rule = whole.rules().get(rule).ok_or(TICKGATE_ERROR_RULE_INDEX)?;
                status.write(tickgate_status::new(rule, whole.closed_for_ns));
                Ok(())
            })
        }

        /// Writes the count of each slice of a rule, oldest first, and how many: `slices`, one more
        /// if strict, or 0 if the rule is no sliding window.
        #[unsafe(export_name = concat!(stringify!($type), "_slice_counts"))]
        pub unsafe extern "C" fn slice_counts(
            limiter: *const $type,
            $($key: *const c_void, $key_size: usize,)?
            rule: usize,
            now_ns: u64,
            counts: *mut u64,
            capacity: usize,
            written: *mut usize,
        ) -> tickgate_result {
            attempt(|| {
                // SAFETY: by the contract, nothing changes the limiter and any key has this size.
                let (limiter, $($key)?) = unsafe { (open(limiter)?, $(read_key($key, $key_size)?)?) };
                // SAFETY: by the contract, `counts` has `capacity` words, and both are ours alone.
                let (counts, written) = unsafe { (lent::blank(counts, capacity)?, output(written)?) };
                let now = timestamp(now_ns)?;
                // A bad index has no counts, so nothing is written before it is refused.
                let counts = counts.first(limiter.policy().slice_counts_len(rule))?;
                written.write(limiter.slice_counts($($key,)? rule, now, counts)?);
                Ok(())
            })
        }

        /// Decides by `policy` from now on, and keeps it in place of the old one, which is then free.
        ///
        /// What is used comes with it, and a block or a lockout stays. If the storage does not hold all that
        /// still counts, it gives TICKGATE_ERROR_SIZE and changes nothing.
        #[unsafe(export_name = concat!(stringify!($type), "_set_policy"))]
        pub unsafe extern "C" fn set_policy(
            limiter: *mut $type,
            policy: *const tickgate_policy,
            now_ns: u64,
        ) -> tickgate_result {
            attempt(|| {
                // SAFETY: by the contract, the limiter is ours alone and the policy is left to it.
                let (limiter, policy) = unsafe { (open_mut(limiter)?, open(policy)?) };
                // If it was written over, the rules that the state belongs to are gone.
                if core::ptr::eq(limiter.policy(), policy) {
                    return Err(TICKGATE_ERROR_POLICY_IN_USE);
                }
                Ok(limiter.set_policy(policy, timestamp(now_ns)?)?)
            })
        }

        $crate::snapshot::snapshot_calls!($type);
    };
}
pub(crate) use operations;
