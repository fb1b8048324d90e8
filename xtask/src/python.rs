//! The Python package: its checks and its benchmarks.

mod environment;
pub mod installs;
pub mod packages;

use std::path::{Path, PathBuf};

use anyhow::{Result, ensure};
use environment::venv_on;
pub use environment::{NEWEST, OLDEST, is_available, venv};
use xshell::{Shell, cmd};

use crate::conformance::Player;

const TESTING: &[&str] = &[
    "anthropic",
    "django-cors-headers",
    "flask-cors",
    "gunicorn",
    "hypercorn",
    "openai",
    "prometheus-client",
    "pytest",
    "pytest-timeout",
    "redis",
    "uvicorn",
];
/// With the least versions that pyproject.toml declares, which the oldest Python gets.
const FRAMEWORKS: &[(&str, &str)] = &[
    ("anyio", "4.0.0"),
    ("django", "4.2.0"),
    ("djangorestframework", "3.14.0"),
    ("fastapi", "0.121.0"),
    ("flask", "2.3.3"),
    ("httpx", "0.27.0"),
    ("httpx2", "2.6.0"),
    ("requests", "2.31.0"),
    ("trio", "0.22.0"),
];
/// httpx2 needs a later anyio than the least that tickgate does.
const WITHOUT_ASYNC_HTTPX2: [&str; 2] = ["-k", "not (httpx2-asyncio or async_sdk or llm_client)"];
/// Pinned, as a new release may find new faults in old code.
const LINTING: &[&str] = &[
    "mypy==2.5.0",
    "ruff==0.17.8",
    "djangorestframework-stubs",
    "fastapi",
    "flask",
    "griffelib==2.5.0",
    "httpx",
    "httpx2",
    "redis",
    "requests",
    "trio",
];
const BENCHING: &[&str] =
    &["limits", "psutil", "pyrate-limiter", "slowapi", "starlette", "throttled-py", "token-bucket"];

pub fn test(sh: &Shell) -> Result<()> {
    lint(sh)?;
    for (version, only) in [(OLDEST, &WITHOUT_ASYNC_HTTPX2[..]), (NEWEST, &[])] {
        let bin = testing(sh, version)?;
        // The folders in there have parts of their own.
        let files = sh.read_dir("python/tests")?.into_iter().filter(|path| is_test_file(path));
        cmd!(sh, "{bin}/pytest --quiet --timeout 120 {only...}").args(files).quiet().run()?;
    }
    Ok(())
}

/// The programs of the environment in which CPython `version` is tested.
pub fn testing(sh: &Shell, version: &str) -> Result<PathBuf> {
    let declared = sh.read_file("pyproject.toml")?;
    let mut frameworks = Vec::new();
    for (name, least) in FRAMEWORKS {
        let floor = format!("\"{name}>={}\"", least.trim_end_matches(".0"));
        ensure!(declared.contains(&floor), "pyproject.toml does not declare {floor}");
        frameworks.push(if version == OLDEST { format!("{name}=={least}") } else { name.to_string() });
    }
    let packages: Vec<_> = frameworks.iter().map(String::as_str).chain(TESTING.iter().copied()).collect();
    venv_on(sh, version, "test", &packages)
}

/// The programs of the environment that has the linters, and the frameworks whose types they need.
pub fn linting(sh: &Shell) -> Result<PathBuf> {
    venv_on(sh, NEWEST, "lint", LINTING)
}

fn is_test_file(path: &Path) -> bool {
    path.file_name().is_some_and(|name| name.as_encoded_bytes().starts_with(b"test_"))
}

fn lint(sh: &Shell) -> Result<()> {
    let clippy = cmd!(sh, "cargo clippy --quiet --package tickgate-python -- -D warnings");
    environment::sharing_builds(sh, clippy)?.run()?;
    let bin = linting(sh)?;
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

/// Floods a real server, without a limit on work in flight and with one.
pub fn overload(sh: &Shell, args: &[String]) -> Result<()> {
    let bin = venv_on(sh, NEWEST, "overload", &["fastapi", "matplotlib", "uvicorn"])?;
    Ok(cmd!(sh, "{bin}/python examples/overload.py {args...}").quiet().run()?)
}

/// Sends a batch through real clients, in Python and in Node, to servers that limit it.
pub fn clients(sh: &Shell, args: &[String]) -> Result<()> {
    crate::js::build(sh)?;
    let packages = ["aiolimiter", "anthropic", "httpx", "openai", "requests", "uvicorn"];
    let bin = venv_on(sh, NEWEST, "clients", &packages)?;
    Ok(cmd!(sh, "{bin}/python python/benches/clients {args...}").quiet().run()?)
}
