//! What the manual says of policies. Its Rust runs as doctests.

mod support;

use support::{SECOND, at, policy};
use tickgate::Limiter;

#[test]
fn every_policy_in_the_tables_parses() {
    let column = |page: &'static str, nth| {
        page.lines().filter_map(move |row| row.split(" | ").nth(nth)?.split('`').nth(1))
    };
    let (examples, _) = include_str!("../../docs/policy.md").split_once("## Grammar").unwrap();
    let texts = column(examples, 0).chain(column(include_str!("../../docs/migrating.md"), 2));
    assert!(
        texts.filter(|text| text.starts_with(|first: char| first.is_ascii_digit())).map(policy).count() > 10
    );
}

#[test]
fn a_daily_token_bucket_admits_nearly_twice_its_limit_on_the_first_day() {
    let mut limiter = Limiter::new(policy("1000/day"));
    assert_eq!((0..86_400).filter(|second| limiter.allow(1, at(second * SECOND)).unwrap()).count(), 1_999);
}
