//! The contract as data.

#[path = "support/script.rs"]
mod script;

use std::error::Error;

use tickgate::{Fixed, KeyedLimiter, OnFull};

fn play(file: &str, is_table: bool) {
    let steps = script::steps(file, is_table);
    assert!(steps.len() > 50);
    let mut player = script::Player::default();
    for step in steps {
        assert_eq!(player.answer(&step.text), step.expected, "line {}: {}", step.line, step.text);
    }
}

type FixedTable = KeyedLimiter<Fixed<Vec<u64>>>;

fn fixed(policy: &str) -> Result<FixedTable, Box<dyn Error>> {
    Ok(KeyedLimiter::with_storage(policy.parse()?, vec![0; 2_000], OnFull::Deny, 0)?)
}

fn answer_in_fixed_storage(
    limiter: &mut FixedTable,
    verb: &str,
    rest: &str,
) -> Result<String, Box<dyn Error>> {
    match verb {
        "policy" => *limiter = fixed(rest)?,
        "set_policy" => limiter.set_policy(rest.parse()?, limiter.time())?,
        "carry" => {
            let snapshot = std::mem::replace(limiter, fixed(rest)?).snapshot();
            limiter.restore_carrying(&snapshot)?;
        }
        _ => return script::call(limiter, verb, rest),
    }
    Ok("ok".into())
}

/// Leaves out each case from its first `with_policy`, as C does. Returns how many steps that was.
fn play_in_fixed_storage(file: &str) -> usize {
    let (mut limiter, mut skips, mut skipped) = (fixed("1/s").unwrap(), false, 0);
    for step in script::steps(file, false) {
        let (verb, rest) = step.text.split_once(' ').unwrap();
        skips = verb == "with_policy" || skips && verb != "policy";
        skipped += usize::from(skips);
        if !skips {
            let answer = answer_in_fixed_storage(&mut limiter, verb, rest).unwrap_or_else(|_| "error".into());
            assert_eq!(answer, step.expected, "line {}: {}", step.line, step.text);
        }
    }
    skipped
}

#[test]
fn textbook() {
    play(include_str!("vectors/textbook.txt"), false);
}

#[test]
fn hazards() {
    play(include_str!("vectors/hazards.txt"), false);
}

#[test]
fn calendars() {
    play(include_str!("vectors/calendars.txt"), false);
}

#[test]
fn lockouts() {
    play(include_str!("vectors/lockouts.txt"), false);
}

#[test]
fn changes() {
    let file = include_str!("vectors/changes.txt");
    play(file, false);
    assert!(play_in_fixed_storage(file) > 0);
}

#[test]
fn changes_at_once() {
    let file = include_str!("vectors/changes-at-once.txt");
    play(file, false);
    assert_eq!(play_in_fixed_storage(file), 0);
}

#[test]
fn random() {
    play(include_str!("vectors/random.txt"), false);
}

#[test]
fn policies() {
    play(include_str!("vectors/policies.tsv"), true);
}
