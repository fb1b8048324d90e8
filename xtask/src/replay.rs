//! The `tickgate` command of the Python package.

use std::path::PathBuf;
use std::process::Command;

use anyhow::Result;
use xshell::{Shell, cmd};

use crate::python;

/// The linters of the Python part cover this code too.
pub fn test(sh: &Shell) -> Result<()> {
    let bin = python::venv(sh, "replay", &["pytest"])?;
    Ok(cmd!(sh, "{bin}/pytest --quiet python/tests/cli").run()?)
}

pub fn bench(sh: &Shell, args: &[String]) -> Result<()> {
    let bin = package_alone(sh)?;
    Ok(cmd!(sh, "{bin}/python python/benches/replay.py {args...}").quiet().run()?)
}

/// Runs the command in the user's directory, with their standard input, and exits as it does.
pub fn run(sh: &Shell, args: &[String]) -> Result<()> {
    let status = Command::new(package_alone(sh)?.join("tickgate")).args(args).status()?;
    std::process::exit(status.code().unwrap_or(1))
}

fn package_alone(sh: &Shell) -> Result<PathBuf> {
    python::venv(sh, "plain", &[])
}
