//! Taking and freeing a slot that nobody else wants.

use std::hint::black_box;
use std::pin::pin;
use std::task::{Context, Poll, Waker};

use tickgate::{
    ConcurrencyLimiter, ConcurrencyOptions, Outcome, SyncConcurrencyLimiter, SyncSlot, Timestamp,
};
use tokio::sync::Semaphore;

use crate::timing::{cell, header, race, repeat};

const CALLS: usize = 1_000_000;
const LIMIT: u32 = 10;

pub fn run() {
    header(&["Take and free a slot, ns", "Limit", "tokio 1.55.0 `Semaphore`", "tickgate"]);
    let row = |name: &str, limit, [peer, own]: [f64; 2]| {
        println!("| {name} | {limit} | {peer:.1} | {} |", cell(own, peer))
    };
    let peer = Semaphore::new(LIMIT as usize);
    let peer_tries = &mut |calls| repeat(calls, || black_box(&peer).try_acquire().is_ok());
    let peer_waits = &mut |calls| repeat(calls, || at_once(black_box(&peer).acquire()).is_ok());
    let (fixed, auto) = (ConcurrencyOptions::fixed(LIMIT), ConcurrencyOptions::auto());

    let finish = |slot: SyncSlot<'_>| slot.release(Outcome::Ok);
    for (limit, options, key) in
        [("fixed", fixed, ""), ("fixed, with a key", fixed, "alice"), ("auto", auto, "")]
    {
        let pool = SyncConcurrencyLimiter::new(options).unwrap();
        let own = &mut |calls| repeat(calls, || black_box(&pool).try_acquire(key, 0).map(finish).is_ok());
        row("`SyncConcurrencyLimiter::try_acquire`", limit, race(CALLS, true, [peer_tries, own]));
        let own = &mut |calls| {
            repeat(calls, || at_once(black_box(&pool).acquire_async(key, 0)).map(finish).is_ok())
        };
        row("`SyncConcurrencyLimiter::acquire_async`", limit, race(CALLS, true, [peer_waits, own]));
    }

    for (limit, options) in [("fixed", fixed), ("auto", auto)] {
        let (pool, mut nanos) = (ConcurrencyLimiter::new(options).unwrap(), 0);
        let mut tick = || {
            nanos += 1_000_000;
            Timestamp::from_nanos(nanos).unwrap()
        };
        let mut call =
            || black_box(&pool).try_acquire(0, tick()).map(|slot| slot.release(Outcome::Ok, tick()));
        let own = &mut |calls| repeat(calls, || call().is_some());
        row("`ConcurrencyLimiter::try_acquire`", limit, race(CALLS, true, [peer_tries, own]));
    }
}

#[inline(always)]
fn at_once<F: Future>(future: F) -> F::Output {
    match pin!(future).poll(&mut Context::from_waker(Waker::noop())) {
        Poll::Ready(output) => output,
        Poll::Pending => panic!("there is room, so nobody waits"),
    }
}
