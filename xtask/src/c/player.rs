//! The conformance player: ffi/tests/player.c, on one machine.

use anyhow::Result;
use tickgate::{Policy, Rule};
use xshell::Shell;

use super::machine::Machine;
use crate::conformance::Player;

pub fn new(sh: &Shell, machine: Machine) -> Result<Player> {
    let program = machine.link_test(sh, "player", &["-O1"])?;
    let runner = if machine.board.is_some() { "QEMU" } else { "valgrind" };
    Ok(Player::new(format!("C on {} ({runner})", machine.name()), move |script| {
        let sh = Shell::new()?;
        let folder = sh.create_temp_dir()?;
        sh.change_dir(folder.path());
        sh.write_file("script.txt", sh.read_file(script)?.lines().map(with_structs).collect::<String>())?;
        machine.run_test(&sh, &program)
    }))
}

/// The step, after a line for each rule if it starts a policy.
fn with_structs(step: &str) -> String {
    let policy = step.strip_prefix("policy ").and_then(|text| text.parse::<Policy>().ok());
    policy.iter().flat_map(Policy::rules).map(fields).chain([format!("{step}\n")]).collect()
}

/// The fields of a `tickgate_extended_rule`. Options come from the rule's text, which has one spelling.
fn fields(rule: Rule<'_>) -> String {
    let text = rule.to_string();
    let options = || text.split_once('/').map_or("", |(_, rest)| rest).split(' ');
    let value = |name| options().find_map(|option| option.strip_prefix(name));
    let flag = |name, bit: u8| value(name).map_or(0, |_| bit);
    let flags = flag("aligned", 1) | flag("strict", 2) | flag("calendar", 4);
    format!(
        "rule {} {} {} {} {} {flags} {} {} {} {} {}\n",
        rule.algorithm() as u8,
        rule.rate().limit(),
        rule.rate().period_ns(),
        value("burst=").unwrap_or("0"),
        value("slices=").unwrap_or("0"),
        value("lockout=").and_then(nanos).unwrap_or(0),
        value("offset=").and_then(minutes).unwrap_or(0),
        value("starts=").unwrap_or("0"),
        rule.unit(),
        value("caps=").unwrap_or("").replace(':', " "),
    )
}

/// A length of time, read as a rule's period is.
fn nanos(time: &str) -> Option<u64> {
    Some(format!("1/{time}").parse::<Policy>().ok()?.rules().next()?.rate().period_ns())
}

/// An offset such as `-08:00`.
fn minutes(offset: &str) -> Option<i32> {
    let digits: i32 = offset.replace(':', "").parse().ok()?;
    Some(digits / 100 * 60 + digits % 100)
}
