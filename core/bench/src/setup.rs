//! The same limits and keys for both libraries, and fake clocks for the sections that supply the time.

use std::net::Ipv4Addr;
use std::num::NonZeroU32;
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};
use std::time::Duration;

use governor::Quota;
use governor::clock::FakeRelativeClock;
use tickgate::{Clock, Policy, Rate, SyncKeyedLimiter, TableOptions, Timestamp, TokenBucket};

/// A token bucket that admits every call of a run, or only a key's first.
#[derive(Clone, Copy)]
pub struct Case {
    pub admit: bool,
    rate: Rate,
    burst: u32,
}

// Both refill too slowly for a key to become idle during a run.
pub const ADMIT: Case = Case { admit: true, rate: Rate::per_hour(300), burst: 200_000_000 };
pub const DENY: Case = Case { admit: false, rate: Rate::per_day(24), burst: 1 };

impl Case {
    pub fn name(self) -> &'static str {
        if self.admit { "admit" } else { "deny" }
    }

    pub fn bucket(self) -> TokenBucket {
        std::hint::black_box(TokenBucket::with_burst(self.rate, self.burst.into()).unwrap())
    }

    pub fn policy(self) -> Policy {
        Policy::new(&[self.bucket().rule()]).unwrap()
    }

    pub fn quota(self) -> Quota {
        let burst = NonZeroU32::new(self.burst).unwrap();
        let interval = Duration::from_nanos(self.rate.period_ns() / self.rate.limit());
        std::hint::black_box(Quota::with_period(interval).unwrap().allow_burst(burst))
    }

    pub fn sync_keyed(self) -> SyncKeyedLimiter<FakeClock> {
        SyncKeyedLimiter::with_clock(self.policy(), TableOptions::new(), FakeClock::default()).unwrap()
    }

    pub fn governor_keyed<K: Clone + Eq + std::hash::Hash>(self) -> Governor<K> {
        governor::RateLimiter::dashmap_with_clock(self.quota(), FakeRelativeClock::default())
    }
}

pub type Governor<K> = governor::RateLimiter<
    K,
    governor::state::keyed::DashMapStateStore<K>,
    FakeRelativeClock,
    governor::middleware::NoOpMiddleware<governor::nanos::Nanos>,
>;

/// Costs what governor's fake clock does: one atomic load.
#[derive(Clone, Default)]
pub struct FakeClock(Arc<AtomicU64>);

impl Clock for FakeClock {
    #[inline]
    fn now(&self) -> Timestamp {
        Timestamp::from_nanos(self.0.load(Ordering::Relaxed)).unwrap_or(Timestamp::MAX)
    }
}

/// An odd factor scatters numbers without repeating any.
pub fn number_key(nth: usize) -> u64 {
    (nth as u64).wrapping_mul(0x9E37_79B9_7F4A_7C15)
}

pub fn address_key(nth: usize) -> String {
    Ipv4Addr::from_bits(number_key(nth) as u32).to_string().as_str().into()
}

/// As long as a UUID, and so held as a digest.
pub fn long_key(nth: usize) -> String {
    format!("{:036x}", number_key(nth))
}

/// Seeded calls on `keys` keys, in random order.
pub fn traffic<K>(keys: usize, make: fn(usize) -> K) -> Vec<K> {
    let mut rng = fastrand::Rng::with_seed(1);
    (0..500_000).map(|_| make(rng.usize(..keys))).collect()
}
