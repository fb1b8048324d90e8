//! What a limiter's `follow` makes of a response.

mod support;

use support::{SECOND, at, keyed};
use tickgate::bindings::follow::{Costs, Journal, Reading};
use tickgate::{Cost, Growing, KeyedLimiter};

struct Follower {
    limiter: KeyedLimiter<Growing>,
    journal: Journal,
    now: u64,
}

impl Follower {
    fn new(policy: &str) -> Self {
        Self { limiter: keyed(policy), journal: Journal::default(), now: 0 }
    }

    /// Admits one call, a nanosecond after the last, and returns its time.
    fn acquire(&mut self) -> u64 {
        self.now += 1;
        assert!(self.limiter.allow("key", 1, at(self.now)).unwrap());
        let costs = Costs::new(Some(self.limiter.policy()), Cost::Amount(1)).unwrap();
        self.journal.note("key".into(), at(self.now), costs);
        self.now
    }

    /// Returns what it charged, and for how many whole seconds it would block.
    fn follow(&mut self, charged_at: Option<u64>, status: u16, head: &str) -> (u64, u64) {
        let reading = Reading::new(status, head.lines().filter_map(|line| line.split_once(':')), 0, 0);
        let state = (&self.limiter.peek("key", 0, at(self.now)).unwrap(), self.journal.mark());
        let policy = self.limiter.policy();
        let correction = self.journal.correct(policy, "key".into(), state, &reading, charged_at.map(at));
        let charge = correction.charge.as_slice()[0];
        self.limiter.charge("key", charge, at(self.now)).unwrap();
        (charge, correction.block / SECOND)
    }

    fn remaining(&mut self) -> u64 {
        self.limiter.peek("key", 0, at(self.now)).unwrap().remaining
    }
}

fn left(remaining: u64) -> String {
    format!("x-ratelimit-limit:40\nx-ratelimit-remaining:{remaining}\nx-ratelimit-reset:50")
}

#[test]
fn it_tightens_and_never_loosens() {
    let mut follower = Follower::new("100/min");
    assert_eq!(follower.follow(None, 200, &left(30)), (70, 0));
    assert_eq!(follower.follow(None, 200, &left(39)), (0, 0));
    assert_eq!(follower.follow(None, 200, "x-ratelimit-remaining:-5"), (0, 0));
    assert_eq!(follower.remaining(), 30);
}

#[test]
fn it_allows_for_calls_in_flight_and_for_replies_out_of_order() {
    let mut follower = Follower::new("100/min");
    let calls = [(); 5].map(|()| follower.acquire());
    follower.follow(Some(calls[2]), 200, &left(37));
    assert_eq!(follower.remaining(), 35);
    for (call, remaining) in [(0, 39), (4, 35), (3, 36), (1, 38)] {
        assert_eq!(follower.follow(Some(calls[call]), 200, &left(remaining)), (0, 0));
    }
}

#[test]
fn a_slow_reply_from_an_old_window_does_not_block_the_new_one() {
    let mut follower = Follower::new("100/min");
    let (slow, next) = (follower.acquire(), follower.acquire());
    follower.follow(Some(next), 200, &left(39));
    assert_eq!(follower.follow(Some(slow), 200, &left(0)), (0, 0));
}

#[test]
fn it_blocks_until_there_is_room() {
    let block = |status, head: &str| Follower::new("100/min").follow(None, status, head).1;
    assert_eq!(block(200, &left(0)), 50);
    assert_eq!(block(429, &format!("{}\nretry-after:7", left(0))), 7);
    assert_eq!(block(429, ""), 1);
    let bucket =
        "x-ratelimit-limit-requests:20\nx-ratelimit-remaining-requests:0\nx-ratelimit-reset-requests:1m";
    assert_eq!(block(200, bucket), 3, "a bucket has room long before it is full");
}

#[test]
fn a_limit_on_each_minute_does_not_use_up_a_days_quota() {
    assert_eq!(Follower::new("10000/day").follow(None, 200, &left(0)), (0, 50));
}
