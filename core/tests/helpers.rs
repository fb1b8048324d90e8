//! Status, the tick clock, HTTP headers, client addresses and settling.

mod support;

use std::time::Duration;

use fastrand::Rng;
use support::{SECOND, at, policy};
use tickgate::bindings::Amounts;
use tickgate::http::{ClientKeys, HeaderStyle, Report, headers};
use tickgate::{Cost, ErrorKind, Limiter, TickClock};

#[test]
fn status_shows_use_rate_and_slices() {
    let mut limiter = Limiter::new(policy("60/4s sliding_window slices=4 strict; 100/10s"));
    for (second, cost) in [(0, 9), (1, 2), (4, 5), (5, 1)] {
        limiter.charge(cost, at(second * SECOND)).unwrap();
    }
    let (now, mut counts) = (at(5 * SECOND), [9; 6]);
    let window = limiter.status(now).rules()[0];
    assert_eq!((window.used, window.remaining, window.reset_after_ns), (8, 52, 5 * SECOND));
    assert_eq!(window.observed_per_second(), 2.0);
    assert_eq!((limiter.slice_counts(0, now, &mut counts), counts), (Ok(5), [2, 0, 0, 5, 1, 9]));
    assert_eq!(limiter.slice_counts(1, now, &mut counts), Ok(0));

    limiter.block(Duration::from_secs(60), now).unwrap();
    let blocked = limiter.status(now);
    assert_eq!(
        (blocked.closed_for_ns, blocked.rules()[0].used, blocked.rules()[0].remaining),
        (60 * SECOND, 8, 0)
    );
}

#[test]
fn ticks_do_not_drift_over_many_wraps() {
    for (hertz, bits) in [(1_000, 32), (32_768, 16), (32_768, 24), (7, 16), (168_000_000, 32), (u32::MAX, 32)]
    {
        let (mut clock, mut rng, mut ticks) = (TickClock::new(hertz, bits).unwrap(), Rng::with_seed(3), 0u64);
        for _ in 0..1_000 {
            ticks += rng.u64(..1 << bits);
            let exact = u128::from(ticks) * u128::from(SECOND) / u128::from(hertz);
            assert_eq!(u128::from(clock.timestamp((ticks % (1 << bits)) as u32).as_nanos()), exact);
        }
    }
    let mut slow = TickClock::new(1, 32).unwrap();
    assert_eq!((1..9).map(|nth| slow.timestamp(nth << 31)).last(), Some(tickgate::Timestamp::MAX));
}

fn lines(style: HeaderStyle, reports: &[Report<'_>]) -> Vec<String> {
    headers(style, reports).map(|header| format!("{}: {header}", header.name())).collect()
}

#[test]
fn headers_list_every_rule_and_round_up() {
    let now = at(1_000 * SECOND + 1);
    let mut client = Limiter::new(policy("2/3s; 1000 bytes/min fixed_window"));
    let mut service = Limiter::new(policy("50/500ms"));
    assert_eq!(client.allow(Cost::InOrder(&[2, 10]), now), Ok(true));
    let (denied, allowed) = (client.check(&[("bytes", 1)], now).unwrap(), service.check(1, now).unwrap());
    let reports = [
        Report::new("all", service.policy(), &allowed).unwrap(),
        Report::new(r#"a"b"#, client.policy(), &denied).unwrap(),
    ];
    let draft = [
        r#"RateLimit-Policy: "all";q=50;w=1, "a\"b-1";q=2;w=3, "a\"b-2";q=1000;qu="content-bytes";w=60"#,
        r#"RateLimit: "all";r=49;t=1, "a\"b-1";r=0;t=2, "a\"b-2";r=990;t=2"#,
        "Retry-After: 2",
    ];
    assert_eq!(lines(HeaderStyle::Draft10, &reports), draft);
    let legacy =
        ["X-RateLimit-Limit: 2", "X-RateLimit-Remaining: 0", "X-RateLimit-Reset: 1002", "Retry-After: 2"];
    assert_eq!(lines(HeaderStyle::XRateLimit, &reports), legacy);
    assert_eq!(lines(HeaderStyle::RetryAfterOnly, &reports[..1]), [""; 0]);

    let never = service.peek(51, now).unwrap();
    assert_eq!(
        lines(HeaderStyle::RetryAfterOnly, &[Report::new("", service.policy(), &never).unwrap()]),
        [""; 0]
    );
    assert_eq!(Report::new("a\r\nb", service.policy(), &never).unwrap_err().kind(), ErrorKind::HeaderName);
}

#[test]
fn an_address_has_one_spelling() {
    let spellings = [
        (
            "1.2.3.4",
            &["1.2.3.4", "1.2.3.4:80", " ::ffff:1.2.3.4", "::FFFF:102:304", "[::ffff:1.2.3.4]:80"][..],
        ),
        ("2001:db8:0:100::/56", &["2001:DB8:0:1ff:a::1", "[2001:db8:0:100::]:443", "2001:db8:0:123::1%eth0"]),
        ("testclient", &["testclient"]),
        ("", &[""]),
    ];
    for (key, peers) in spellings {
        peers.iter().for_each(|peer| assert_eq!(ClientKeys::new().key(peer, Some("6.6.6.6")).as_str(), key));
    }
    let longest = "ffff:ffff:ffff:ffff:ffff:ffff:ffff:ffff";
    let grouped = |bits| ClientKeys::new().ipv6_prefix(bits).map(|keys| keys.key(longest, None).to_string());
    assert_eq!((grouped(128), grouped(0)), (Ok(format!("{longest}/128")), Ok("::/0".into())));
    assert_eq!(grouped(129).unwrap_err().kind(), ErrorKind::Ipv6Prefix);
}

#[test]
fn forwarded_for_is_read_from_the_right() {
    let key =
        |proxies, header| ClientKeys::new().trusted_proxies(proxies).key("10.0.0.1:9", header).to_string();
    let chain = Some("6.6.6.6, 1.2.3.4:5,10.0.0.2");
    assert_eq!(
        [0, 1, 2, 4].map(|proxies| key(proxies, chain)),
        ["10.0.0.1", "10.0.0.2", "1.2.3.4", "10.0.0.1"]
    );
    assert_eq!([key(1, None), key(1, Some("6.6.6.6, unknown"))], ["10.0.0.1"; 2]);
}

#[test]
fn settling_leaves_unnamed_units_as_booked() {
    let policy = policy("9/s; 90 tokens/s; 900 bytes/s");
    let booked = Amounts::to_admit(&policy, (&[("tokens", 40), ("bytes", 5)]).into()).unwrap();
    let settled = booked.settle(&policy, (&[("tokens", 10), ("bytes", 7)]).into()).unwrap();
    assert_eq!([settled.refund.as_slice(), settled.charge.as_slice()], [[0, 30, 0], [0, 0, 2]]);
}
