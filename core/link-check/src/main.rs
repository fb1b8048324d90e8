//! A program with no `std` and no allocator. It links only if tickgate needs neither.

#![no_std]
#![no_main]

use core::hint::black_box;
use core::time::Duration;

use tickgate::http::{ClientKeys, HeaderStyle, Report, headers};
use tickgate::{
    ConcurrencyLimiter, ConcurrencyOptions, ExtendedWindow, Fixed, FixedWindow, Gate, KeyedGate,
    KeyedLimiter, LeakyBucket, Limiter, Meter, OnFull, Outcome, Policy, Rate, SlidingCounter, SlidingLog,
    SlidingWindow, TickClock, Timestamp, TokenBucket, const_ok,
};

const RATE: Rate = Rate::per_second(4);
const POLICY: Policy = const_ok!(Policy::new(&[const_ok!(TokenBucket::new(RATE)).rule()]));

// Every kind of limiter can be a static.
static TOKENS: Gate<TokenBucket> = const_ok!(TokenBucket::new(RATE)).gate();
static LEAKY: Gate<LeakyBucket> = const_ok!(LeakyBucket::new(RATE)).gate();
static WINDOW: Gate<FixedWindow> = const_ok!(FixedWindow::aligned(RATE)).gate();
static MONTH: Gate<ExtendedWindow, [u64; 3]> = const_ok!(ExtendedWindow::calendar(Rate::per_month(4))).gate();
static COUNTER: Gate<SlidingCounter, [u64; 3]> = const_ok!(SlidingCounter::new(RATE)).gate();
static LOG: Gate<SlidingLog, [u64; 10]> = const_ok!(const_ok!(SlidingLog::new(RATE)).gate());
static SLICES: Gate<SlidingWindow, [u64; 10]> = const_ok!(const_ok!(SlidingWindow::new(RATE, 4)).gate());
static PEERS: KeyedGate<TokenBucket, [u64; 32]> = const_ok!(TOKENS.keyed(OnFull::Deny));
static SINGLE: Limiter<[u64; POLICY.state_words()]> = const_ok!(Limiter::fixed(POLICY));
static KEYED: KeyedLimiter<Fixed<[u64; POLICY.table_words(8)]>> =
    const_ok!(KeyedLimiter::fixed(POLICY, OnFull::Evict, 1));

fn use_gate<A: Meter + Clone, const WORDS: usize>(gate: &Gate<A, [u64; WORDS]>, now: Timestamp) {
    let _ = black_box(gate.clone().check(1, now));
}

fn use_everything() -> Option<()> {
    let now = TickClock::new(32_768, 16).ok()?.timestamp(black_box(5));
    use_gate(&TOKENS, now);
    use_gate(&LEAKY, now);
    use_gate(&WINDOW, now);
    use_gate(&MONTH, now);
    use_gate(&COUNTER, now);
    use_gate(&LOG, now);
    use_gate(&SLICES, now);
    black_box(PEERS.clone().allow(black_box(7u32), 1, now).ok()?);
    let pool = ConcurrencyLimiter::new(black_box(ConcurrencyOptions::auto())).ok()?;
    pool.try_acquire(0, now)?.release(black_box(Outcome::Ok), now);
    black_box(black_box("10/s").parse::<Policy>().ok()?);

    let (mut keyed, mut saved) = (KEYED.clone(), [0; 256]);
    let decision = keyed.check(&ClientKeys::new().key(black_box("::1"), None), 1, now).ok()?;
    black_box(headers(HeaderStyle::Draft10, &[Report::new("api", keyed.policy(), &decision).ok()?]).count());
    let len = keyed.snapshot_into(&mut saved).ok()?;
    SINGLE.clone().resume(saved.get(..len)?, Duration::ZERO, now).ok()
}

#[unsafe(no_mangle)]
extern "C" fn _start() -> ! {
    loop {
        black_box(use_everything());
    }
}

#[panic_handler]
fn halt(_: &core::panic::PanicInfo) -> ! {
    loop {}
}
