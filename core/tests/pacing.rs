//! A transport's pacer, in virtual time.

#[path = "support/api.rs"]
mod api;

use api::{Setup, Style, play};
use tickgate::Key;
use tickgate::bindings::follow::{Attempt, Costs, Landing, Pacer, Poll, Reading, Settings};

const SECOND: u64 = 1_000_000_000;
const SERVERS: [&str; 3] = ["token_bucket", "fixed_window", "fixed_window aligned"];
const FAMILIES: [Style; 5] = [Style::Draft10, Style::Draft7, Style::GitHub, Style::OpenAi, Style::Anthropic];

/// No job is lost, and the rate and the refusals are within these percentages.
fn meets(setup: &Setup, least_rate: f64, most_refused: f64) {
    for seed in 0..2 {
        let score = play(setup, seed);
        let is_met = score.lost == 0 && score.rate >= least_rate && score.refused < most_refused;
        assert!(is_met, "seed {seed}: {score:?} in {setup:?}");
    }
}

#[test]
fn one_client_or_two_take_the_servers_rate_in_every_family() {
    for (rate, algorithm) in ["50/s", "100/10s"].into_iter().flat_map(|rate| SERVERS.map(|it| (rate, it))) {
        for style in FAMILIES {
            let setup = Setup::new(&format!("{rate} {algorithm}"), style);
            meets(&setup, 95.0, 1.0);
            meets(&Setup { clients: 2, ..setup }, 90.0, 3.0);
        }
    }
}

#[test]
fn the_client_agrees_with_our_own_headers_under_every_algorithm_with_a_burst() {
    for algorithm in SERVERS.into_iter().chain(["sliding_window", "sliding_log", "sliding_counter"]) {
        for style in [Style::Draft10, Style::XRateLimit] {
            for rate in ["50/s", "100/10s"] {
                meets(&Setup::new(&format!("{rate} {algorithm}"), style), 95.0, 1.0);
            }
        }
    }
}

#[test]
fn slow_replies_that_overtake_each_other_draw_no_refusals() {
    for (algorithm, style) in SERVERS.into_iter().flat_map(|it| FAMILIES.map(|style| (it, style))) {
        meets(
            &Setup { latency: (100, 2_000), ..Setup::new(&format!("100/10s {algorithm}"), style) },
            95.0,
            1.0,
        );
    }
}

#[test]
fn tokens_are_paced_whether_their_cost_is_stated_understated_or_unknown() {
    for (algorithm, style) in SERVERS.into_iter().flat_map(|it| [(it, Style::OpenAi), (it, Style::Anthropic)])
    {
        let setup =
            Setup { tokens: (500, 1_500), ..Setup::new(&format!("100k tokens/min {algorithm}"), style) };
        for stated in [Some(100), Some(40), None] {
            meets(&Setup { stated, ..setup.clone() }, 95.0, 1.0);
        }
    }
}

#[test]
fn a_clock_that_is_an_hour_out_does_no_harm() {
    for (skew, style) in [(-3_600_300, Style::GitHub), (3_600_300, Style::Anthropic)] {
        meets(&Setup { skew, ..Setup::new("100/10s fixed_window", style) }, 95.0, 1.0);
    }
}

#[test]
fn a_first_call_that_is_slow_to_leave_does_not_make_a_window_seem_longer() {
    for (stall, rate) in [200, 500, 900].into_iter().flat_map(|stall| [(stall, "50/s"), (stall, "100/2s")]) {
        meets(&Setup { stall, ..Setup::new(&format!("{rate} fixed_window"), Style::GitHub) }, 95.0, 1.0);
    }
}

#[test]
fn clients_that_are_busy_still_share_a_window_and_follow_a_sliding_one() {
    let busy = |algorithm, style| Setup {
        busy: 8,
        stall: 200,
        latency: (20, 40),
        ..Setup::new(&format!("60/s {algorithm}"), style)
    };
    for style in [Style::Draft10, Style::XRateLimit] {
        for algorithm in ["fixed_window", "fixed_window aligned"] {
            meets(&Setup { clients: 2, ..busy(algorithm, style) }, 90.0, 3.0);
        }
        for algorithm in ["sliding_window", "sliding_log", "sliding_counter"] {
            meets(&Setup { latency: (20, 22), ..busy(algorithm, style) }, 95.0, 1.0);
        }
    }
}

#[test]
fn refusals_alone_teach_a_pace() {
    for (algorithm, style) in
        SERVERS.into_iter().flat_map(|it| [(it, Style::RetryAfter), (it, Style::Nothing)])
    {
        meets(&Setup::new(&format!("50/s {algorithm}"), style), 65.0, 5.0);
    }
}

struct Client {
    pacer: Pacer,
    now: u64,
}

const POST: Attempt<'_> = Attempt { retries: 0, method: "POST", is_replayable: true, deadline: u64::MAX };

impl Client {
    fn new(seed: u64) -> Self {
        let settings =
            Settings { has_policy: false, retries: 3, max_wait: 60 * SECOND, is_isolated: false, seed };
        Self { pacer: Pacer::new(settings), now: SECOND }
    }

    /// Sleeps until the call may go, sends it, and returns how long that took.
    fn send(&mut self, host: &str, ticket: u64) -> u64 {
        let (key, start) = (Key::from(host), self.now);
        self.pacer.join(key, ticket, Costs::default(), self.now);
        while let Poll::Sleep(until) = self.pacer.poll(key, ticket, self.now) {
            self.now = until;
        }
        assert!(self.pacer.depart(key, ticket, self.now));
        self.now - start
    }

    fn land(&mut self, ticket: u64, status: u16, head: &str, attempt: Attempt<'_>) -> Landing {
        let reading = Reading::new(status, head.lines().filter_map(|line| line.split_once(':')), 0, 0);
        self.pacer.land("host".into(), ticket, &reading, attempt, self.now)
    }

    fn call(&mut self, status: u16, head: &str, attempt: Attempt<'_>) -> Landing {
        self.send("host", 1);
        self.land(1, status, head, attempt)
    }
}

#[test]
fn only_a_call_that_took_no_effect_is_sent_again() {
    let is_retried = |status, head, attempt| Client::new(0).call(status, head, attempt).retry_at.is_some();
    assert!(is_retried(429, "", POST) && is_retried(403, "retry-after:1", POST));
    assert!(is_retried(503, "retry-after:1", Attempt { method: "get", ..POST }));
    assert!(!is_retried(503, "retry-after:1", POST) && !is_retried(500, "retry-after:1", POST));
    assert!(!is_retried(403, "", POST) && !is_retried(429, "x-should-retry:false", POST));
    assert!(!is_retried(429, "", Attempt { is_replayable: false, ..POST }));
    assert!(!is_retried(429, "", Attempt { retries: 3, ..POST }));
    assert!(!is_retried(429, "retry-after:9", Attempt { deadline: 5 * SECOND, ..POST }));
}

#[test]
fn retries_come_back_apart_and_never_early() {
    let retry_at = |seed| Client::new(seed).call(429, "retry-after:2", POST).retry_at.unwrap() - SECOND;
    let (least, most) = ((0..50).map(retry_at).min().unwrap(), (0..50).map(retry_at).max().unwrap());
    assert!(least >= 2 * SECOND && most <= 5 * SECOND / 2 && most - least > SECOND / 4, "{least} to {most}");
}

#[test]
fn retry_after_holds_its_own_key_and_no_other() {
    let mut client = Client::new(0);
    assert_eq!(client.call(429, "retry-after:30", POST).block, 30 * SECOND);
    assert_eq!(client.send("other", 2), 0);
    assert_eq!(client.send("host", 3) / SECOND, 30);
}

#[test]
fn a_wait_above_the_bound_goes_to_the_caller_and_holds_nobody() {
    for head in ["retry-after:61", "x-ratelimit-remaining:0\nx-ratelimit-reset:3600"] {
        let mut client = Client::new(0);
        let landing = client.call(429, head, POST);
        assert_eq!((landing.retry_at, landing.block), (None, 0));
        assert_eq!(client.send("host", 2), 0);
        assert_eq!(client.send("host", 3) / SECOND, 1, "but they go one at a time");
    }
}

#[test]
fn retry_after_counts_for_more_than_a_reset_above_the_bound() {
    let mut client = Client::new(0);
    let landing = client.call(429, "retry-after:2\nx-ratelimit-remaining:0\nx-ratelimit-reset:3600", POST);
    assert!(landing.retry_at.is_some());
    assert_eq!(client.send("host", 2) / SECOND, 2);
}

#[test]
fn a_late_reply_does_not_give_back_what_a_newer_one_took() {
    let figures = |left| format!("ratelimit:\"a\";r={left};t=30\nratelimit-policy:\"a\";q=1000;w=30");
    let mut client = Client::new(0);
    client.call(200, &figures(999), POST);
    assert_eq!(client.send("host", 2) + client.send("host", 3), 0);
    client.land(3, 200, &figures(0), POST);
    client.land(2, 200, &figures(998), POST);
    assert!(client.send("host", 4) > 29 * SECOND);
}

#[test]
fn hosts_that_are_idle_are_forgotten() {
    let mut client = Client::new(0);
    for number in 0..10_000 {
        let host = number.to_string();
        client.send(&host, number);
        client.pacer.leave(host.as_str().into(), number, client.now);
        client.now += SECOND;
    }
    assert!(client.pacer.size("host".into()) <= 256);
}
