//! Calendar windows, against the date library jiff.

mod support;

use std::time::Duration;

use fastrand::Rng;
use jiff::ToSpan;
use jiff::civil::{Date, Weekday, date};
use jiff::tz::Offset;
use support::{SECOND, at, calls, keyed, policy};
use tickgate::http::{HeaderStyle, Report, headers};
use tickgate::{ErrorKind, ExtendedWindow, FixedWindow, Limiter, Policy, Rate, Timestamp};

const DAY: u64 = 86_400 * SECOND;

/// Minutes ahead of UTC: the two extremes, and some that are no whole hour.
const OFFSETS: [i32; 6] = [0, -8 * 60, 5 * 60 + 45, -1, 14 * 60, -14 * 60];

/// The Unix time at which `day` starts, `offset` minutes ahead of UTC.
fn midnight(day: Date, offset: i32) -> i128 {
    Offset::from_seconds(offset * 60).unwrap().to_timestamp(day.into()).unwrap().as_nanosecond()
}

fn utc(year: i16, month: i8, day: i8) -> u64 {
    midnight(date(year, month, day), 0) as u64
}

/// Every day from the year before timestamp 0 to the end of 2200.
fn days() -> impl Iterator<Item = Date> {
    date(1969, 1, 1).series(1.day()).take_while(|&day| day <= date(2201, 2, 1))
}

/// Asserts that `window` has one period from each of `firsts` to the next, and returns how many.
fn assert_periods(window: ExtendedWindow, offset: i32, firsts: &[Date]) -> usize {
    let window = window.with_offset(offset).unwrap();
    let edges = firsts.iter().map(|&day| midnight(day, offset).max(0) as u64).collect::<Vec<_>>();
    let periods = edges.windows(2).filter(|edges| edges[0] < edges[1]);
    let check = |edges: &[u64]| {
        let (start, end) = (edges[0], edges[1]);
        for now in [start, start.midpoint(end), end - 1] {
            let mut gate = window.gate();
            let context = || format!("{} at {now}", window.rule());
            assert_eq!(gate.check(3, at(now)).unwrap().reset_after_ns, end - now, "{}", context());
            // Only a refund shows where the window starts.
            gate.refund(1, at(start), at(now)).unwrap();
            if start > 0 {
                gate.refund(1, at(start - 1), at(now)).unwrap();
            }
            let used = [end - 1, end].map(|time| gate.status(at(time)).used);
            assert_eq!(used, [2, 0], "{}", context());
        }
    };
    periods.map(check).count()
}

#[test]
fn every_month_from_1970_to_2200_starts_on_its_billing_day() {
    let months: Vec<_> = days().filter(|day| day.day() == 1).collect();
    for starts in 1..=31 {
        let window = ExtendedWindow::calendar(Rate::per_month(5)).unwrap().with_start_day(starts as u64);
        let billing_day = |month: &Date| date(month.year(), month.month(), month.days_in_month().min(starts));
        let firsts: Vec<_> = months.iter().map(billing_day).collect();
        for offset in OFFSETS {
            assert!(assert_periods(window.unwrap(), offset, &firsts) >= 231 * 12);
        }
    }
}

#[test]
fn every_day_week_and_year_from_1970_to_2200_is_the_calendars() {
    let starting = |is_first: fn(&Date) -> bool| days().filter(is_first).collect::<Vec<_>>();
    for (rate, firsts, least) in [
        (Rate::per_day(5), starting(|_| true), 231 * 365),
        (Rate::per_week(5), starting(|day| day.weekday() == Weekday::Monday), 231 * 52),
        (Rate::per_year(5), starting(|day| day.day_of_year() == 1), 231),
    ] {
        for offset in OFFSETS {
            assert!(assert_periods(ExtendedWindow::calendar(rate).unwrap(), offset, &firsts) >= least);
        }
    }
}

#[test]
fn the_last_window_ends_after_the_last_timestamp() {
    for (period, end) in [("day", utc(2262, 4, 12)), ("month", utc(2262, 5, 1)), ("year", utc(2263, 1, 1))] {
        let mut limiter = Limiter::new(policy(&format!("1/{period} fixed_window calendar")));
        let admitted = limiter.check(1, Timestamp::MAX).unwrap();
        assert_eq!(admitted.reset_after_ns, end - Timestamp::MAX.as_nanos());
        assert_eq!(limiter.check(1, Timestamp::MAX).unwrap().retry_after_ns, None);
    }
}

#[test]
fn snapshots_change_no_decision() {
    for seed in 0..60 {
        let mut rng = Rng::with_seed(seed);
        let (period, pace) =
            rng.choice([("day", DAY), ("week", 4 * DAY), ("month", 20 * DAY), ("year", 200 * DAY)]).unwrap();
        let starts = if period == "month" { format!("starts={}", rng.u8(1..=31)) } else { String::new() };
        let lockout = if rng.bool() { format!("lockout={}ns", rng.u64(1..3 * pace)) } else { String::new() };
        let offset = rng.choice(["+00:00", "-09:30", "+13:00"]).unwrap();
        let text = format!("6/{period} fixed_window {lockout} calendar offset={offset} {starts}");
        assert_eq!(policy(&policy(&text).to_string()), policy(&text));
        let (mut limiter, mut restored) = (keyed(&text), keyed(&text));
        for call in calls(&mut rng, 0, pace, 2).take(200) {
            assert_eq!(call.on(&mut restored), call.on(&mut limiter), "{text}: {call:?}");
            let snapshot = restored.snapshot();
            assert_eq!(Policy::from_snapshot(&snapshot), Ok(policy(&text)));
            restored = keyed(&text);
            restored.restore(&snapshot).unwrap();
        }
    }
}

#[test]
fn on_a_new_timeline_what_counts_lasts_to_the_end_of_the_month() {
    let mut limiter = Limiter::new(policy("5/month fixed_window calendar"));
    limiter.charge(5, at(utc(1970, 1, 30))).unwrap();
    let now = at(utc(2028, 2, 10));
    limiter.resume(&limiter.snapshot(), Duration::ZERO, now).unwrap();
    assert_eq!(limiter.check(1, now).unwrap().retry_after_ns, Some(20 * DAY));
}

#[test]
fn headers_give_the_true_reset_and_the_nominal_period() {
    let mut limiter = Limiter::new(policy("2/month fixed_window calendar offset=-08:00"));
    let (now, reset) = (utc(2027, 1, 1) + DAY / 3, utc(2027, 2, 1) + DAY / 3);
    let mut lines = |style| {
        let decision = limiter.check(1, at(now)).unwrap();
        let reports = [Report::new("plan", limiter.policy(), &decision).unwrap()];
        headers(style, &reports).map(|header| header.to_string()).collect::<Vec<_>>()
    };
    assert_eq!(lines(HeaderStyle::Draft10), [r#""plan";q=2;w=2592000"#, r#""plan";r=1;t=2678400"#]);
    let reset = (reset / SECOND).to_string();
    assert_eq!(lines(HeaderStyle::XRateLimit), ["2", "0", &reset]);
    assert_eq!(lines(HeaderStyle::XRateLimit), ["2", "0", &reset, "2678400"]);
}

#[test]
fn a_calendar_prints_its_period_by_name_and_leaves_out_defaults() {
    for (text, printed) in [
        ("1/D fixed_window calendar offset=-00:00", "1/day fixed_window calendar"),
        ("1/w fixed_window offset -00:05 calendar", "1/week fixed_window calendar offset=-00:05"),
        ("1/months fixed_window calendar starts=1", "1/month fixed_window calendar"),
        (
            "1/month fixed_window lockout=hour starts 31 offset=+14:00 calendar",
            "1/month fixed_window calendar offset=+14:00 starts=31 lockout=1h",
        ),
        ("1/year fixed_window calendar", "1/year fixed_window calendar"),
        ("1/month fixed_window aligned", "1/30day fixed_window aligned"),
    ] {
        assert_eq!(policy(text).to_string(), printed);
    }
}

#[test]
fn errors_name_their_cause() {
    use ErrorKind::{CalendarAligned, CalendarPeriod, NoCalendar, Offset, StartDay};
    let cause = |text: &str| text.parse::<Policy>().unwrap_err();
    for (period, options, kind) in [
        ("7min", "calendar", CalendarPeriod),
        ("hour", "calendar", CalendarPeriod),
        ("24h", "calendar", CalendarPeriod),
        ("1day", "calendar", CalendarPeriod),
        ("30day", "calendar", CalendarPeriod),
        ("day", "aligned calendar", CalendarAligned),
        ("day", "offset=+00:00", NoCalendar),
        ("month", "aligned starts=1 lockout=1h", NoCalendar),
        ("day", "calendar offset=+14:01", Offset),
        ("day", "calendar offset=-99:00", Offset),
        ("day", "calendar offset=+01:60", Offset),
        ("month", "calendar starts=0", StartDay),
        ("month", "calendar starts=32", StartDay),
        ("month", "calendar starts=257", StartDay),
        ("week", "calendar starts=1", StartDay),
    ] {
        let text = format!("1/{period} fixed_window {options}");
        assert_eq!(cause(&text).bound().map(|error| error.kind()), Some(kind), "{text}");
    }
    for offset in ["08:00", "+8:00", "+08", "+0800", "+08:00:00", "+08:00h", "UTC", ""] {
        let message = cause(&format!("1/day fixed_window calendar offset={offset}")).to_string();
        assert!(message.contains("hours and minutes, such as -08:00"), "{message}");
    }
    assert!(cause("1/day calendar").to_string().contains("fixed_window before this option"));

    let locking = FixedWindow::new(Rate::per_month(1)).unwrap().with_lockout(Duration::from_secs(1)).unwrap();
    for (result, kind) in [
        (ExtendedWindow::calendar(Rate::per_nanos(1, DAY + 1)), CalendarPeriod),
        (ExtendedWindow::calendar(Rate::per_nanos(1, 31 * DAY)), CalendarPeriod),
        (ExtendedWindow::calendar(Rate::per_day(1)).unwrap().with_offset(i32::MIN), Offset),
        (locking.with_offset(60), NoCalendar),
        (locking.with_start_day(2), NoCalendar),
    ] {
        assert_eq!(result.unwrap_err().kind(), kind);
    }
}
