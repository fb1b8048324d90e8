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

/// The fields of a `tickgate_rule`. Options come from the rule's text, which has one spelling.
fn fields(rule: Rule<'_>) -> String {
    let text = rule.to_string();
    let options = || text.split_once('/').map_or("", |(_, rest)| rest).split(' ');
    let value = |name| options().find_map(|option| option.strip_prefix(name));
    let flags = u8::from(value("aligned").is_some()) + 2 * u8::from(value("strict").is_some());
    format!(
        "rule {} {} {} {} {} {flags} {} {}\n",
        rule.algorithm() as u8,
        rule.rate().limit(),
        rule.rate().period_ns(),
        value("burst=").unwrap_or("0"),
        value("slices=").unwrap_or("0"),
        rule.unit(),
        value("caps=").unwrap_or("").replace(':', " "),
    )
}
