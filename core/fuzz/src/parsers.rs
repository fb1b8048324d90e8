//! Reads each input as policy text, as a snapshot and as responses. What opens must work, and round-trip.

#![no_main]

mod responses;

use core::time::Duration;

use tickgate::{Cost, KeyedLimiter, Memory, OnFull, Policy, TableOptions, Timestamp};

/// What snapshots are carried to. It has twins of some of the fixtures' rules, and heirs of the rest.
const OTHER: &str = "30/h; 4/min sliding_log; 7/min fixed_window lockout=1h; 9/day sliding_window";

libfuzzer_sys::fuzz_target!(|input: &[u8]| {
    if let Ok(text) = str::from_utf8(input) {
        match text.parse::<Policy>() {
            Ok(policy) => assert_eq!(policy.to_string().parse(), Ok(policy)),
            Err(error) => {
                assert!(!error.to_string().contains(char::is_control) && error.offset() <= text.len())
            }
        }
        responses::follow(text);
    }
    open(input);
    if let Some(sealed) = seal(input) {
        open(&sealed);
    }
});

/// Mends the length and the checksum, or hardly any input would get past them.
fn seal(input: &[u8]) -> Option<Vec<u8>> {
    const CRC32: crc::Crc<u32> = crc::Crc::<u32>::new(&crc::CRC_32_ISO_HDLC);
    let mut bytes = input.split_last_chunk::<4>()?.0.to_vec();
    bytes.get_mut(6..14)?.copy_from_slice(&(input.len() as u64).to_le_bytes());
    bytes.extend(CRC32.checksum(&bytes).to_le_bytes());
    Some(bytes)
}

fn open(snapshot: &[u8]) {
    let Ok(policy) = Policy::from_snapshot(snapshot) else { return };
    let growing = |policy| KeyedLimiter::new(policy, TableOptions::new().max_keys(4).seed(0)).unwrap();
    let mut same = growing(&policy);
    if same.restore(snapshot).is_ok() {
        work(same, snapshot);
    }
    let other: Policy = OTHER.parse().unwrap();
    let fixed = KeyedLimiter::with_storage(&other, vec![0; other.table_words(4)], OnFull::Evict, 0);
    carry(growing(&other), snapshot);
    carry(fixed.unwrap(), snapshot);
}

fn carry(mut limiter: KeyedLimiter<impl Memory, &Policy>, snapshot: &[u8]) {
    if limiter.restore_carrying(snapshot).is_ok() {
        work(limiter, snapshot);
    }
}

fn work(mut limiter: KeyedLimiter<impl Memory, &Policy>, snapshot: &[u8]) {
    let cost = vec![1; limiter.policy().units().len()];
    for _ in 0..2 {
        // The keys of the fixtures that seed the corpus.
        for key in ["alice", "42", "stays", "moves", "locked"] {
            let (cost, now) = (Cost::InOrder(&cost), limiter.time());
            let peeked = limiter.peek(key, cost, now).unwrap();
            assert_eq!(limiter.allow(key, cost, now), Ok(peeked.allowed));
            limiter.charge(key, cost, now).unwrap();
            limiter.refund(key, cost, now, now).unwrap();
        }
        limiter.restore(&limiter.snapshot()).unwrap();
        limiter.resume_carrying(snapshot, Duration::from_secs(1), Timestamp::ZERO).unwrap();
    }
}
