//! Snapshots of keys under several policies, and snapshots opened under another.

mod support;

use std::time::Duration;

use support::{MINUTE, SECOND, at, keyed, policy};
use tickgate::SnapshotErrorKind::{Damaged, NoRoom, OtherPolicy, Truncated};
use tickgate::{
    FixedWindow, Growing, KeyedLimiter, Limiter, OnFull, Policy, Rate, SnapshotError, SyncKeyedLimiter,
    SyncLimiter, TableOptions, Timestamp, TokenBucket,
};

/// Written by format version 2. Never regenerate it: every later release must open it.
const VERSION_2: &[u8] = include_bytes!("fixtures/snapshot-v2.bin");
const OLD: &str = "40/h; 9/min sliding_log; 12/min sliding_window slices=6 caps=8:9";
const NEW: &str = "100/month fixed_window calendar offset=-08:00 starts=15; 5/min fixed_window lockout=1h";

/// 04:26:40 UTC on 23 December 2026.
const START: u64 = 1_798_000_000 * SECOND;

fn fixture_state() -> KeyedLimiter<Growing> {
    let mut limiter = keyed(OLD);
    limiter.charge("stays", 7, at(START)).unwrap();
    limiter.block("stays", Duration::from_secs(20), at(START)).unwrap();
    limiter.charge("moves", 2, at(START)).unwrap();
    limiter.set_policy(policy(NEW)).unwrap();
    limiter.charge("moves", 1, at(START + SECOND)).unwrap();
    limiter.charge("locked", 5, at(START + 2 * SECOND)).unwrap();
    limiter
}

fn version(snapshot: &[u8]) -> u8 {
    snapshot[4]
}

#[test]
fn version_2_opens_whole() {
    assert_eq!((version(VERSION_2), Policy::from_snapshot(VERSION_2)), (2, Ok(policy(NEW))));
    let (mut opened, now) = (keyed(NEW), at(START + 2 * SECOND));
    opened.restore(VERSION_2).unwrap();
    let rules = |limiter: &KeyedLimiter<Growing>, key| -> Vec<_> {
        limiter
            .status(key, now)
            .rules()
            .iter()
            .map(|rule| (rule.used, rule.reset_after_ns / SECOND))
            .collect()
    };
    // The month ends at 08:00 UTC on 15 January.
    let month = 23 * 86_400 + 3 * 3_600 + 33 * 60 + 18;
    assert_eq!(rules(&opened, "locked"), [(5, month), (5, 3_600)]);
    assert_eq!(rules(&opened, "moves"), [(3, month), (3, 59)]);
    assert_eq!(opened.status("stays", now).closed_for_ns, 18 * SECOND);

    opened.set_policy(policy(OLD)).unwrap();
    assert_eq!(rules(&opened, "stays"), [(7, 628), (7, 58), (7, 58)]);
    // The lone bucket's period is too short to inherit from the month, so its debt is the remembered one.
    opened.set_policy(policy("40/h")).unwrap();
    opened.refund("moves", 0, now, now).unwrap();
    assert_eq!(opened.status("moves", at(START + 61 * SECOND)).rules()[0].used, 2);
}

#[test]
fn the_same_calls_write_the_same_bytes() {
    assert_eq!(fixture_state().snapshot(), VERSION_2);
}

#[test]
fn version_1_is_written_whenever_it_can_hold_the_keys() {
    for (old, new, before_a_call, after_it) in [
        ("5/min fixed_window; 9/s", "3/min fixed_window; 9/s", 1, 1),
        ("5/min sliding_window", "9/min sliding_window", 1, 1),
        ("5/min sliding_counter", "1/min sliding_counter", 1, 1),
        ("5/min sliding_log", "2/min sliding_log", 1, 1),
        ("5/min sliding_log", "1/min sliding_log", 2, 2),
        ("5/min", "9/min", 2, 1),
        ("5/min", "9/min sliding_log", 2, 2),
        ("5/min fixed_window lockout=1h", "5/s", 2, 2),
    ] {
        let mut limiter = keyed(old);
        limiter.charge("key", 2, at(0)).unwrap();
        limiter.set_policy(policy(new)).unwrap();
        let mut versions = vec![version(&limiter.snapshot())];
        limiter.allow("key", 1, at(0)).unwrap();
        versions.extend([limiter.snapshot(), limiter.snapshot_key("key")].map(|bytes| version(&bytes)));
        assert_eq!(versions, [before_a_call, after_it, after_it], "{old} to {new}");

        // Once the old key is idle, nothing tells that the policy ever changed.
        let mut plain = keyed(new);
        for each in [&mut limiter, &mut plain] {
            each.charge("other", 1, at(5 * MINUTE)).unwrap();
        }
        assert_eq!(
            (version(&limiter.snapshot()), limiter.snapshot()),
            (1, plain.snapshot()),
            "{old} to {new}"
        );
    }
}

#[test]
fn fixed_storage_opens_keys_under_other_policies_only_by_carrying() {
    let mut table = KeyedLimiter::with_storage(policy(NEW), [0; 40], OnFull::Deny, 0).unwrap();
    assert_eq!(table.restore(VERSION_2).unwrap_err().kind(), OtherPolicy);
    table.restore_carrying(VERSION_2).unwrap();
    let used =
        |key| table.status(key, at(START + 20 * SECOND)).rules().iter().map(|rule| rule.used).collect();
    assert_eq!(["stays", "moves", "locked"].map::<_, Vec<_>>(used), [[7, 5], [3, 3], [5, 5]]);
    assert_eq!(Limiter::new(policy(NEW)).restore_carrying(VERSION_2).unwrap_err().kind(), NoRoom);
    assert_eq!(keyed(OLD).restore(VERSION_2).unwrap_err().kind(), OtherPolicy);
}

#[test]
fn an_update_that_changes_the_rule_keeps_a_saved_lockout() {
    let mut saved = Limiter::new(policy("3/min fixed_window lockout=1h"));
    saved.charge(3, at(START)).unwrap();
    let (saved, off, boot, left) = (saved.snapshot(), Duration::from_secs(600), Timestamp::ZERO, 50 * MINUTE);
    for (limit, lockout) in [(9, 3_600), (2, 3_600), (3, 1), (9, 1), (3, 86_400)] {
        let window = FixedWindow::new(Rate::per_minute(limit)).unwrap();
        let mut gate = window.with_lockout(Duration::from_secs(lockout)).unwrap().gate();
        gate.resume_carrying(&saved, off, boot).unwrap();
        // The device may start again at any time, and its next snapshot must hold the lockout too.
        gate.resume(&gate.snapshot(), Duration::ZERO, boot).unwrap();
        assert_eq!(gate.check(1, boot).unwrap().retry_after_ns, Some(left), "{limit}, {lockout}");
        assert_eq!(gate.allow(1, at(left)), Ok(true));
    }
    let mut gate = FixedWindow::new(Rate::per_second(3)).unwrap().with_lockout(off).unwrap().gate();
    gate.resume_carrying(&saved, off, boot).unwrap();
    gate.resume(&gate.snapshot(), Duration::ZERO, boot).unwrap();
    assert_eq!(gate.check(1, boot).unwrap().retry_after_ns, Some(left), "a period that inherits nothing");

    for new in ["9/min fixed_window lockout=1h", "3/min fixed_window lockout=1s", "9/min", "9/s sliding_log"]
    {
        let (mut single, mut table) = (Limiter::new(policy(new)), keyed(new));
        let shared = SyncLimiter::with_clock(policy(new), || boot);
        let sharded = SyncKeyedLimiter::with_clock(policy(new), TableOptions::new(), || boot).unwrap();
        single.resume_carrying(&saved, off, boot).unwrap();
        single.resume(&single.snapshot(), Duration::ZERO, boot).unwrap();
        table.resume_carrying(&saved, off, boot).unwrap();
        shared.resume_carrying(&saved, off).unwrap();
        sharded.resume_carrying(&saved, off).unwrap();
        for denied in [single.check(1, boot), table.check("", 1, boot), shared.check(1), sharded.check("", 1)]
        {
            assert_eq!(denied.unwrap().retry_after_ns, Some(left), "{new}");
        }
    }

    let mut bucket = TokenBucket::new(Rate::per_minute(3)).unwrap().gate();
    bucket.charge(1, boot).unwrap();
    let before = bucket.snapshot();
    assert_eq!(bucket.resume_carrying(&saved, off, boot).unwrap_err().kind(), NoRoom, "it cannot be closed");
    assert_eq!(bucket.snapshot(), before);
}

/// Mends the length and the checksum, so that the damage reaches the reader of keys.
fn sealed(body: &[u8]) -> Vec<u8> {
    let mut bytes = body.to_vec();
    bytes[6..14].copy_from_slice(&(body.len() as u64 + 4).to_le_bytes());
    bytes.extend(crc::Crc::<u32>::new(&crc::CRC_32_ISO_HDLC).checksum(&bytes).to_le_bytes());
    bytes
}

/// `open` returns the limiter's snapshot from before and after it tried the bytes.
fn assert_damage_changes_nothing(
    mut open: impl FnMut(&[u8]) -> (Vec<u8>, Result<(), SnapshotError>, Vec<u8>),
) {
    let mut refusal = |bytes: &[u8]| {
        let (before, result, after) = open(bytes);
        result.err().inspect(|_| assert_eq!(before, after)).map(|error| error.kind())
    };
    let (body, mut malformed) = (&VERSION_2[..VERSION_2.len() - 4], 0);
    for index in 14..body.len() {
        assert_eq!(refusal(&VERSION_2[..index]), Some(Truncated));
        let mut altered = VERSION_2.to_vec();
        altered[index] ^= 1 << (index % 8);
        assert_eq!(refusal(&altered), Some(Damaged));
        for bytes in [sealed(&body[..index]), sealed(&altered[..body.len()])] {
            malformed += usize::from(refusal(&bytes) == Some(Damaged));
        }
    }
    assert!(malformed > body.len(), "{malformed}");
}

#[test]
fn damaged_version_2_bytes_are_refused_and_change_nothing() {
    let mut saved = keyed(OLD);
    saved.charge("bob", 1, at(5)).unwrap();
    macro_rules! check {
        ($new:expr) => {
            assert_damage_changes_nothing(|bytes| {
                #[allow(unused_mut, reason = "a shared limiter needs none")]
                let mut limiter = $new;
                limiter.restore_carrying(&saved.snapshot()).unwrap();
                (limiter.snapshot(), limiter.restore_carrying(bytes), limiter.snapshot())
            })
        };
    }
    check!(keyed(OLD));
    check!(keyed(NEW));
    check!(KeyedLimiter::with_storage(policy(NEW), [0; 40], OnFull::Deny, 0).unwrap());
    check!(Limiter::new(policy(NEW)));
    check!(TokenBucket::new(Rate::per_hour(3)).unwrap().gate());
    check!(SyncLimiter::with_clock(policy(NEW), || at(0)));
    check!(SyncKeyedLimiter::with_clock(policy(OLD), TableOptions::new().max_keys(600), || at(0)).unwrap());
}
