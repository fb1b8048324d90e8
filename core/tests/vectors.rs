//! The contract as data.

#[path = "support/script.rs"]
mod script;

fn play(file: &str, is_table: bool) {
    let steps = script::steps(file, is_table);
    assert!(steps.len() > 50);
    let mut player = script::Player::default();
    for step in steps {
        assert_eq!(player.answer(&step.text), step.expected, "line {}: {}", step.line, step.text);
    }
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
fn random() {
    play(include_str!("vectors/random.txt"), false);
}

#[test]
fn policies() {
    play(include_str!("vectors/policies.tsv"), true);
}
