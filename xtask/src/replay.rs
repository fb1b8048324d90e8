//! The `tickgate` command of the Python package.

use std::path::PathBuf;
use std::process::Command;

use anyhow::Result;
use xshell::{Shell, cmd};

use crate::python;

const SOURCES: [&str; 2] = ["python/tickgate/cli", "python/tickgate/__main__.py"];
const TESTS: &str = "python/tests/cli";
const BENCHMARK: &str = "python/bench/replay.py";

pub fn test(sh: &Shell) -> Result<()> {
    let bin = python::venv(sh, "replay", &["pytest", "ruff", "mypy"])?;
    cmd!(sh, "{bin}/ruff check --quiet {SOURCES...} {TESTS} {BENCHMARK}").run()?;
    cmd!(sh, "{bin}/ruff format --quiet --diff {SOURCES...} {TESTS} {BENCHMARK}").run()?;
    cmd!(sh, "{bin}/mypy {SOURCES...}").run()?;
    Ok(cmd!(sh, "{bin}/pytest --quiet {TESTS}").run()?)
}

pub fn bench(sh: &Shell, args: &[String]) -> Result<()> {
    let bin = package_alone(sh)?;
    Ok(cmd!(sh, "{bin}/python {BENCHMARK} {args...}").quiet().run()?)
}

/// Runs the command in the user's directory, with their standard input, and exits as it does.
pub fn run(sh: &Shell, args: &[String]) -> Result<()> {
    let status = Command::new(package_alone(sh)?.join("tickgate")).args(args).status()?;
    std::process::exit(status.code().unwrap_or(1))
}

fn package_alone(sh: &Shell) -> Result<PathBuf> {
    python::venv(sh, "plain", &[])
}
