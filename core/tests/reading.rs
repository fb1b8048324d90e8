//! The reader of other servers' rate-limit headers.

use tickgate::bindings::follow::Reading;

const MILLI: u64 = 1_000_000;

/// Friday, 15 January 2027, at 08:00:00 UTC.
const WALL: u64 = 1_800_000_000_000 * MILLI;

fn read(status: u16, head: &str) -> Reading {
    Reading::new(status, head.lines().filter_map(|line| line.trim().split_once(':')), WALL, 0)
}

/// Each quota as `remaining/limit unit, reset`, with its window if it has one. Times are milliseconds.
fn quotas(head: &str) -> Vec<String> {
    let or_unknown = |number: Option<u64>| number.map_or("?".into(), |number| number.to_string());
    let quotas = read(200, head).quotas.into_iter().map(|quota| {
        let (limit, reset) =
            (or_unknown(quota.limit), or_unknown(quota.reset.map(|wait| wait.nanos / MILLI)));
        let window = quota.window.map_or(String::new(), |window| format!(" of {}", window / MILLI));
        format!("{}/{limit} {}, {reset}{window}", quota.remaining, quota.unit())
    });
    quotas.collect()
}

fn retry_after(head: &str) -> Option<u64> {
    read(429, head).retry_after.map(|nanos| nanos / MILLI)
}

#[test]
fn reads_each_draft_of_the_ietf() {
    let draft_10 = r#"RateLimit: "burst";r=5;t=30, "a;b, \"c\"";r=900;t=3000
        RateLimit-Policy: "a;b, \"c\"";q=1000;w=3600;qu="content-bytes"
        RateLimit-Policy: "burst";q=10;w=60"#;
    assert_eq!(quotas(draft_10), ["5/10 requests, 30000 of 60000", "900/1000 bytes, 3000000 of 3600000"]);
    assert_eq!(quotas(r#"ratelimit: "alone";r=5"#), ["5/? requests, ?"]);
    let in_flight = "RateLimit: \"c\";r=0\nRateLimit-Policy: \"c\";q=4;qu=\"concurrent-requests\"";
    assert_eq!(quotas(in_flight), [""; 0]);

    let draft_7 = "RateLimit: limit=100, remaining=50, reset=5\nRateLimit-Policy: 10;w=1, 100;w=60";
    assert_eq!(quotas(draft_7), ["50/100 requests, 5000 of 60000"]);
    let draft_1 = "RateLimit-Limit: 100, 100;w=60\nRateLimit-Remaining: 50\nRateLimit-Reset: 5";
    assert_eq!(quotas(draft_1), ["50/100 requests, 5000 of 60000"]);
}

#[test]
fn reads_each_meaning_of_x_ratelimit() {
    let github = "x-ratelimit-limit: 5000\nx-ratelimit-remaining: 4999\nx-ratelimit-reset: 1800003600";
    assert_eq!(quotas(github), ["4999/5000 requests, 3600000"]);
    assert_eq!(quotas(&github.replace("ratelimit", "rate-limit")), quotas(github));
    assert_eq!(quotas(&format!("{github}000")), quotas(github));
    let reddit = "x-ratelimit-used: 5\nx-ratelimit-remaining: 595.0\nx-ratelimit-reset: 312";
    assert_eq!(quotas(reddit), ["595/? requests, 312000"]);
    let discord = "X-RateLimit-Limit: 5
        X-RateLimit-Remaining: 0
        X-RateLimit-Reset: 1800000009.5
        X-RateLimit-Reset-After: 1.234";
    assert_eq!(quotas(discord), ["0/5 requests, 1234"]);
}

#[test]
fn reads_openai_and_azure() {
    let openai = "x-ratelimit-limit-requests: 60
        x-ratelimit-remaining-requests: 59
        x-ratelimit-reset-requests: 12ms
        x-ratelimit-limit-tokens: 150000
        x-ratelimit-remaining-tokens: 149984
        x-ratelimit-reset-tokens: 1h6m0.5s";
    assert_eq!(quotas(openai), ["59/60 requests, 12", "149984/150000 tokens, 3960500"]);
    let azure =
        "x-ratelimit-remaining-requests: -1\nx-ratelimit-limit-tokens: -1\nx-ratelimit-remaining-tokens: 70";
    assert_eq!(quotas(azure), ["70/? tokens, ?"]);
}

#[test]
fn takes_the_least_that_anthropics_rounded_tokens_can_mean() {
    let anthropic = "anthropic-ratelimit-requests-limit: 4000
        anthropic-ratelimit-requests-remaining: 3000
        anthropic-ratelimit-requests-reset: 2027-01-15T08:00:15Z
        anthropic-ratelimit-input-tokens-limit: 80000
        anthropic-ratelimit-input-tokens-remaining: 78000
        anthropic-ratelimit-input-tokens-reset: 2027-01-15T09:00:02+01:00
        anthropic-ratelimit-output-tokens-remaining: 0";
    let expected = ["3000/4000 requests, 15000", "77500/80000 input_tokens, 2000", "0/? output_tokens, ?"];
    assert_eq!(quotas(anthropic), expected);
}

#[test]
fn reads_each_form_of_retry_after() {
    assert_eq!(retry_after("Retry-After: 2"), Some(2_000));
    assert_eq!(retry_after("Retry-After: 0.25"), Some(250));
    assert_eq!(retry_after("Retry-After: 2\nretry-after-ms: 1500"), Some(1_500));
    assert_eq!(retry_after("Retry-After: 2\nretry-after-ms: soon"), Some(2_000));
    assert_eq!(retry_after("Retry-After: Fri, 15 Jan 2027 08:00:07 GMT"), Some(7_000));
    assert_eq!(retry_after("Retry-After: Fri, 15 Jan 2027 07:59:00 GMT"), Some(0));
    assert_eq!(read(202, "Retry-After: 2").retry_after, None, "that one says when to poll");
}

#[test]
fn a_403_is_a_refusal_only_if_a_limit_caused_it() {
    let is_refusal = |status, head| read(status, head).is_refusal;
    assert!(is_refusal(429, "") && is_refusal(403, "retry-after: 60"));
    assert!(is_refusal(403, "x-ratelimit-remaining: 0") && !is_refusal(403, "x-ratelimit-remaining: 1"));
    assert!(!is_refusal(200, "x-ratelimit-remaining: 0") && !is_refusal(503, "retry-after: 60"));
}

#[test]
fn the_servers_date_corrects_for_a_skewed_clock() {
    let wait = |date, until| retry_after(&format!("Date: {date} GMT\nRetry-After: {until} GMT"));
    assert_eq!(wait("Fri, 15 Jan 2027 07:00:00", "Fri, 15 Jan 2027 07:00:05"), Some(5_000));
    assert_eq!(wait("Sat, 15 Jan 2028 08:00:00", "Sat, 15 Jan 2028 08:00:05"), Some(5_000));
    // Within the rounding of `Date`, our own clock is the more exact.
    assert_eq!(wait("Fri, 15 Jan 2027 07:59:59", "Fri, 15 Jan 2027 08:00:05"), Some(5_000));
    assert_eq!(wait("Thu, 01 Jan 1970 00:00:00", "Fri, 15 Jan 2027 08:00:05"), Some(5_000));
    let behind =
        "date: Fri, 15 Jan 2027 07:50:00 GMT\nx-ratelimit-remaining: 0\nx-ratelimit-reset: 1799999430";
    assert_eq!(quotas(behind), ["0/? requests, 30000"]);
}

#[test]
fn a_bad_value_reads_as_if_its_header_were_absent() {
    let long = "1".repeat(5_000);
    let malformed =
        ["", "-1", "+1", "1e3", "NaN", "inf", "0x10", "1.", ".5", "1.2.3", "１", "5 s", "5x", "\0"];
    for value in malformed.into_iter().chain(["99999999999999999999", "18446744073709551615", &long]) {
        assert_eq!(retry_after(&format!("retry-after: {value}\nretry-after-ms: {value}")), None, "{value}");
        assert_eq!(
            quotas(&format!("x-ratelimit-limit: 9\nx-ratelimit-remaining: {value}")),
            [""; 0],
            "{value}"
        );
        assert_eq!(quotas(&format!("ratelimit: \"a\";r={value};t=1")), [""; 0], "{value}");
        let around =
            format!("x-ratelimit-limit: {value}\nx-ratelimit-remaining: 3\nx-ratelimit-reset: {value}");
        assert_eq!(quotas(&around), ["3/? requests, ?"], "{value}");
    }
    for absurd in ["3024001", "900h", "1700000000", "Fri, 15 Jan 2100 08:00:00 GMT", "2027-02-30T00:00:00Z"] {
        assert_eq!(retry_after(&format!("retry-after: {absurd}")), None, "{absurd}");
    }
    assert_eq!(quotas("x-ratelimit-limit: 10\nx-ratelimit-remaining: 99999"), [""; 0]);
}

#[test]
fn figures_from_a_cache_are_ignored() {
    assert_eq!(quotas("age: 30\nx-ratelimit-remaining: 9"), [""; 0]);
    assert_eq!(quotas("age: 0\nx-ratelimit-remaining: 9").len(), 1);
}
