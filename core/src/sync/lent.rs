//! A lone token bucket in one atomic word, which a key lends to a handle so that its calls take no lock.
//!
//! The word is the end of the backlog. It fits because it counts from the first loan, in the coarsest grains
//! that are still exact. A state or a call that does not fit takes the lock, so no decision changes.

use core::sync::atomic::AtomicU64;
use core::sync::atomic::Ordering::{AcqRel, Acquire, Relaxed, Release};

use crate::algorithm::{Steps, TokenBucket, backlog};
use crate::carry::{bucket_figures, lone_decision};
use crate::decision::Decision;
use crate::policy::{Fit, closed_until};
use crate::rate::Rate;
use crate::time::{Moment, NEVER, Timestamp};
use crate::wide::mul;

/// The word while the key has its own state. No backlog ends here.
const RETURNED: u64 = u64::MAX;

/// How many pauses a call makes when another got in first. In that fraction of a microsecond the winner keeps
/// the cache line for several calls, so that all threads together get more done.
const BACK_OFF: u32 = 8;

#[derive(Debug)]
pub struct LentBucket {
    /// The policy's bucket, with its rate in lowest terms.
    bucket: TokenBucket,
    /// The backlog of the bucket when it is empty.
    depth: u64,
    /// How many of the policy's grains make one of this bucket's.
    grain: u64,
    /// The time from which the word counts. It is set once, so that a word always means the same.
    origin: AtomicU64,
    words: Words,
}

/// What calls write, on a cache line of its own.
#[derive(Debug)]
#[repr(align(64))]
struct Words {
    end: AtomicU64,
    /// The limiter's time. Of two calls at once the earlier may win, which makes no quota.
    time: AtomicU64,
}

/// A call that has been decided.
pub struct Taken {
    pub allowed: bool,
    moment: Moment,
    since_origin: u64,
    end: u64,
}

impl LentBucket {
    pub fn new(bucket: TokenBucket) -> Option<Self> {
        let Rate { limit, period } = bucket.rate();
        let grain = greatest_common_divisor(limit, period);
        let (rate, burst) = (Rate::per_nanos(limit / grain, period / grain), bucket.burst());
        let (bucket, depth) = (TokenBucket::with_burst(rate, burst).ok()?, burst.checked_mul(rate.period)?);
        let words = Words { end: RETURNED.into(), time: 0.into() };
        Some(Self { bucket, depth, grain, origin: NEVER.into(), words })
    }

    /// Takes over the `state` of a key at `time`, if it fits. The key is locked.
    pub fn borrow(&self, state: &[u64], time: u64) -> Option<()> {
        let [_, words @ ..] = state else { return None };
        if self.origin.load(Relaxed) == NEVER {
            self.origin.store(time, Relaxed);
        }
        let (rate, since_origin) = (self.policy_rate(), time.checked_sub(self.origin.load(Relaxed))?);
        let (owed, grain) = (backlog::grains(rate, words, time), u128::from(self.grain));
        let end = u64::try_from(mul(since_origin, self.bucket.rate().limit) + owed / grain).ok()?;
        (closed_until(state) <= time && owed % grain == 0 && end != RETURNED).then(|| {
            self.words.time.store(time, Relaxed);
            self.words.end.store(end, Release);
        })
    }

    /// Ends a loan. The key is locked.
    pub fn give_back(&self, state: &mut [u64], time: &mut u64) {
        let end = self.words.end.swap(RETURNED, AcqRel);
        debug_assert!(end != RETURNED, "a bucket is given back twice");
        if let [_, words @ ..] = state {
            let origin = mul(self.origin.load(Relaxed), self.policy_rate().limit);
            backlog::set_end(words, origin + mul(end, self.grain));
        }
        *time = self.words.time.load(Relaxed).max(*time);
    }

    /// Decides a call, unless it needs the lock.
    #[inline(always)]
    pub fn take(&self, amount: u64, now: Timestamp) -> Option<Taken> {
        let Rate { limit, period } = self.bucket.rate();
        let (cost, mut end) = (amount.checked_mul(period)?, self.words.end.load(Acquire));
        while end != RETURNED {
            let moment = Moment::glance(self.words.time.load(Relaxed), now);
            let since_origin = moment.time.checked_sub(self.origin.load(Relaxed))?;
            // `TokenBucket::take` in one word. Each step here delays the exchange below.
            let opening = since_origin.checked_mul(limit)?;
            let charged = end.max(opening).checked_add(cost).filter(|&charged| charged != RETURNED)?;
            let allowed = charged - opening <= self.depth;
            let after = if allowed { charged } else { end };
            if allowed && self.words.end.compare_exchange(end, after, AcqRel, Relaxed).is_err() {
                (0..BACK_OFF).for_each(|_| core::hint::spin_loop());
                end = self.words.end.load(Acquire);
                continue;
            }
            self.words.time.store(moment.time, Relaxed);
            return Some(Taken { allowed, moment, since_origin, end: after });
        }
        None
    }

    /// The figures of a call that `take` has decided.
    #[inline(always)]
    pub fn report(&self, amount: u64, Taken { allowed, moment, since_origin, end }: Taken) -> Decision {
        let (words, origin) = ([end, 0], moment.time - since_origin);
        let turn = if allowed { since_origin } else { self.bucket.earliest(&words, since_origin, amount) };
        let fit = Fit::new(moment.time, turn.saturating_add(origin), 0, None);
        let (left, idle_at) = bucket_figures(&self.bucket, &words, since_origin);
        lone_decision(fit, moment, 0, (left, idle_at.saturating_add(origin))).widen()
    }

    fn policy_rate(&self) -> Rate {
        let Rate { limit, period } = self.bucket.rate();
        Rate::per_nanos(limit * self.grain, period * self.grain)
    }
}

fn greatest_common_divisor(a: u64, b: u64) -> u64 {
    if b == 0 { a } else { greatest_common_divisor(b, a % b) }
}
