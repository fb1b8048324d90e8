//! The Python package: its checks, its benchmark and its distribution.

mod environment;
mod installs;

use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
pub use environment::venv;
use environment::{NEWEST, OLDEST, venv_on};
use xshell::{Shell, cmd};

use crate::conformance::Player;
use crate::tools;

const TESTING: &[&str] = &["fastapi", "flask", "httpx", "pytest", "pytest-timeout", "uvicorn"];
/// Pinned, as a new release may find new faults in old code.
const LINTING: &[&str] = &["mypy==2.5.0", "ruff==0.17.8", "fastapi", "redis"];
const BENCHING: &[&str] = &["limits", "psutil", "pyrate-limiter", "throttled-py", "token-bucket"];

pub fn test(sh: &Shell) -> Result<()> {
    lint(sh)?;
    for version in [OLDEST, NEWEST] {
        let bin = venv_on(sh, version, "test", TESTING)?;
        // The folders in there have parts of their own.
        let files = sh.read_dir("python/tests")?.into_iter().filter(|path| is_test_file(path));
        cmd!(sh, "{bin}/pytest --quiet --timeout 120").args(files).quiet().run()?;
    }
    installs::check(sh)
}

fn is_test_file(path: &Path) -> bool {
    path.file_name().is_some_and(|name| name.as_encoded_bytes().starts_with(b"test_"))
}

fn lint(sh: &Shell) -> Result<()> {
    let clippy = cmd!(sh, "cargo clippy --quiet --package tickgate-python -- -D warnings");
    environment::sharing_builds(sh, clippy)?.run()?;
    let bin = venv_on(sh, NEWEST, "lint", LINTING)?;
    cmd!(sh, "{bin}/ruff check").run()?;
    cmd!(sh, "{bin}/ruff format --check").run()?;
    cmd!(sh, "{bin}/mypy --python-version {OLDEST}").run()?;
    // Away from the sources, so that it holds the wheel's stubs against the wheel's module.
    let _away = sh.push_dir(environment::scratch(""));
    Ok(cmd!(sh, "{bin}/python -m mypy.stubtest tickgate._native").run()?)
}

pub fn players(sh: &Shell) -> Result<Vec<Player>> {
    let (sh, bin) = (sh.clone(), venv(sh, "plain", &[])?);
    Ok(vec![Player::new("Python", move |script| {
        Ok(cmd!(sh, "{bin}/python python/tests/player.py {script}").read()?)
    })])
}

pub fn bench(sh: &Shell, args: &[String]) -> Result<()> {
    let bin = venv_on(sh, NEWEST, "bench", BENCHING)?;
    Ok(cmd!(sh, "{bin}/python python/benches/limiter {args...}").quiet().run()?)
}

pub fn dist(sh: &Shell) -> Result<()> {
    let dist = sh.create_dir(tools::root().join("dist"))?;
    for package in [environment::wheel(sh)?, sdist(sh)?] {
        sh.copy_file(&package, &dist)?;
        println!("{}", dist.join(package.file_name().unwrap_or_default()).display());
    }
    Ok(())
}

fn sdist(sh: &Shell) -> Result<PathBuf> {
    let (bin, folder) = (environment::build_tools(sh)?, environment::scratch("sdist"));
    sh.remove_path(&folder)?;
    cmd!(sh, "{bin}/maturin sdist --out {folder}").run()?;
    sh.read_dir(folder)?.pop().context("maturin built no sdist")
}
