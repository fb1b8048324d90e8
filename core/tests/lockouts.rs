//! Lockouts, where the model and the vectors do not reach: snapshots, headers, full tables and errors.

mod support;

use std::time::Duration;

use support::{CENTURY, MINUTE, SECOND, at, policy};
use tickgate::http::{HeaderStyle, Report, headers};
use tickgate::{ErrorKind, KeyedLimiter, Limiter, Policy, TableOptions, Timestamp};

const HOUR: u64 = 60 * MINUTE;
const START: u64 = 500_000 * HOUR;

/// A limiter of 5 in 15 minutes whose window opened at `START`, and was used up 14 minutes later.
fn locked_out(options: &str) -> Limiter<Vec<u64>> {
    let mut limiter = Limiter::new(policy(&format!("5/15min fixed_window {options}")));
    assert_eq!(limiter.allow(1, at(START)), Ok(true));
    assert_eq!(limiter.allow(4, at(START + 14 * MINUTE)), Ok(true));
    limiter
}

#[test]
fn a_snapshot_keeps_a_century_of_lockout_and_the_windows_start() {
    for options in ["lockout=100year", "aligned lockout=100year"] {
        let (mut old, now) = (locked_out(options), START + CENTURY / 2);
        assert_eq!(old.allow(1, at(now)), Ok(false));
        let mut new = Limiter::new(old.policy().clone());
        new.restore(&old.snapshot()).unwrap();
        new.refund(1, at(START - 1), at(now)).unwrap();
        assert_eq!(new.check(1, at(now)).unwrap().retry_after_ns, Some(CENTURY / 2 + 14 * MINUTE));
        new.refund(1, at(START), at(now)).unwrap();
        assert_eq!(new.check(1, at(now)).unwrap().remaining, 4);
    }
}

#[test]
fn a_reset_of_the_clock_neither_shortens_nor_lengthens_a_lockout() {
    for options in ["lockout=1h", "aligned lockout=1h"] {
        for (minutes, now) in [(0, 0), (30, 0), (59, 0), (59, 16 * MINUTE), (30, START + 1)] {
            let mut limiter = locked_out(options);
            limiter.resume(&limiter.snapshot(), Duration::from_secs(60 * minutes), at(now)).unwrap();
            let wait = limiter.check(1, at(now)).unwrap().retry_after_ns;
            assert_eq!(wait, Some(HOUR - minutes * MINUTE), "{options}, {minutes} minutes on, at {now}");
        }
    }
}

#[test]
fn only_a_rule_that_needs_it_makes_a_snapshot_version_2() {
    let version = |text| Limiter::new(policy(text)).snapshot()[4];
    assert_eq!(version("1/s; 5/month fixed_window aligned"), 1);
    assert_eq!(version("1/s; 5/min fixed_window lockout=1h"), 2);
    assert_eq!(version("5/day fixed_window calendar; 1/s"), 2);

    let error = locked_out("lockout=2h").restore(&locked_out("lockout=1h").snapshot()).unwrap_err();
    assert!(error.to_string().contains(r#"has the policy "5/15min fixed_window lockout=1h""#), "{error}");
}

#[test]
fn headers_give_the_end_of_the_lockout() {
    let (limiter, now) = (locked_out("lockout=1h"), at(START + 20 * MINUTE));
    let decision = limiter.peek(1, now).unwrap();
    let reports = [Report::new("login", limiter.policy(), &decision).unwrap()];
    let lines = |style| headers(style, &reports).map(|header| header.to_string()).collect::<Vec<_>>();
    assert_eq!(lines(HeaderStyle::Draft10), [r#""login";q=5;w=900"#, r#""login";r=0;t=3240"#, "3240"]);
    let reset = ((START + 74 * MINUTE) / SECOND).to_string();
    assert_eq!(lines(HeaderStyle::XRateLimit), ["5", "0", &reset, "3240"]);
}

#[test]
fn a_flood_that_uses_up_a_shorter_rule_does_not_push_out_a_lockout() {
    let rules = policy("5 logins/min fixed_window lockout=1day; 3/h fixed_window");
    let mut table = KeyedLimiter::new(rules, TableOptions::new().max_keys(16).seed(1)).unwrap();
    let now = Timestamp::ZERO;
    assert_eq!(table.allow("mallory", &[("logins", 5), ("requests", 0)], now), Ok(true));
    for key in 0..1_000 {
        assert_eq!(table.allow(key, &[("logins", 0), ("requests", 3)], now), Ok(true));
    }
    assert_eq!(table.allow("mallory", &[("logins", 1)], now), Ok(false));
}

#[test]
fn errors_name_their_cause() {
    let cause = |lockout| format!("5/min fixed_window lockout={lockout}").parse::<Policy>().unwrap_err();
    for lockout in ["0s", "3153600000000000001ns", "99999999999999999999h"] {
        assert_eq!(cause(lockout).bound().map(|error| error.kind()), Some(ErrorKind::Lockout));
    }
    for lockout in ["0", "60", "", "1h30m", "-1h"] {
        assert!(cause(lockout).to_string().contains("expected a time: ns, us"), "{}", cause(lockout));
    }
}
