//! Interpreters, the wheel, and virtual environments that hold it.

use std::fs::File;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use xshell::{Cmd, Shell, cmd};

use crate::cache::{self, unless_done};
use crate::tools;

pub const OLDEST: &str = "3.10";
pub const NEWEST: &str = "3.13";
/// Whichever supported version `python3` is.
const ANY: &str = "3";

const BUILD_TOOLS: &[&str] = &["maturin==1.17.0", "uv>=0.9"];

/// Everything that goes into the wheel.
const SOURCES: &[&str] = &[
    "Cargo.toml",
    "README.md",
    "pyproject.toml",
    "core/Cargo.toml",
    "core/src",
    "python/Cargo.toml",
    "python/src",
    "python/tickgate",
];

pub fn scratch(name: &str) -> PathBuf {
    tools::scratch("python").join(name)
}

/// CPython `version`, from PATH, pyenv or conda-forge.
pub fn interpreter(sh: &Shell, version: &str) -> Result<PathBuf> {
    let name = format!("python{version}");
    if version == ANY {
        let locate = "import sys; assert sys.version_info >= (3, 10); print(sys.executable)";
        let found = cmd!(sh, "{name} -c {locate}").ignore_stderr().read();
        return found.map(PathBuf::from).or_else(|_| interpreter(sh, NEWEST));
    }
    // A pyenv shim is on PATH for every version, but runs only the one that is chosen.
    let locate = "import sys; print(sys.executable)";
    let found = cmd!(sh, "{name} -c {locate}").env("PYENV_VERSION", version).ignore_stderr().read();
    match found {
        Ok(path) => Ok(path.into()),
        Err(_) => Ok(tools::conda(sh, &name, &[&format!("python={version}"), "pip"])?.join(name)),
    }
}

/// The `bin` folder of an environment called `name`, with `packages` and the current wheel.
pub fn venv(sh: &Shell, name: &str, packages: &[&str]) -> Result<PathBuf> {
    venv_on(sh, ANY, name, packages)
}

/// Like [`venv`], on CPython `version`.
pub fn venv_on(sh: &Shell, version: &str, name: &str, packages: &[&str]) -> Result<PathBuf> {
    let _lock = lock(sh)?;
    let (wheel, sources) = build_wheel(sh)?;
    let uv = build_tools(sh)?.join("uv");
    let folder = scratch(&format!("{name}-{version}"));
    let install = || cmd!(sh, "{uv} pip install --quiet --python {folder}").quiet();
    unless_done(sh, &folder.join(".packages"), &packages.join(" "), || {
        let python = interpreter(sh, version)?;
        sh.remove_path(&folder)?;
        cmd!(sh, "{python} -m venv --without-pip {folder}").quiet().run()?;
        Ok(install().arg(&wheel).args(packages).run()?)
    })?;
    unless_done(sh, &folder.join(".wheel"), &sources, || {
        Ok(install().arg("--reinstall").arg(&wheel).run()?)
    })?;
    Ok(folder.join("bin"))
}

/// The wheel of the current sources.
pub fn wheel(sh: &Shell) -> Result<PathBuf> {
    let _lock = lock(sh)?;
    Ok(build_wheel(sh)?.0)
}

/// The `bin` folder with maturin, pip and uv.
pub fn build_tools(sh: &Shell) -> Result<PathBuf> {
    let folder = scratch("tools");
    unless_done(sh, &folder.join(".packages"), &BUILD_TOOLS.join(" "), || {
        let python = interpreter(sh, ANY)?;
        cmd!(sh, "{python} -m venv --clear {folder}").quiet().run()?;
        Ok(cmd!(sh, "{folder}/bin/pip install --quiet {BUILD_TOOLS...}").quiet().run()?)
    })?;
    Ok(folder.join("bin"))
}

/// Lets every build of the native module reuse the compiled dependencies, whichever Python asks.
pub fn sharing_builds<'sh>(sh: &Shell, command: Cmd<'sh>) -> Result<Cmd<'sh>> {
    let config = scratch("pyo3.txt");
    if !config.exists() {
        sh.write_file(&config, format!("implementation=CPython\nversion={OLDEST}\nabi3=true\n"))?;
    }
    Ok(command.env("CARGO_TARGET_DIR", scratch("cargo")).env("PYO3_CONFIG_FILE", config))
}

/// Makes a target folder in which only the project's own crates have yet to be built.
///
/// Cargo takes a copy of a crate for the original if its files are no newer. In the shared folder,
/// an sdist would go unbuilt, and a clone's build would pass for the checkout's.
pub fn copy_built_dependencies(sh: &Shell, target: &Path) -> Result<()> {
    let (_lock, built) = (lock(sh)?, scratch("cargo/release"));
    sh.create_dir(target)?;
    cmd!(sh, "cp -Rp {built} {target}").quiet().run()?;
    let clean = cmd!(sh, "cargo clean --quiet --release --package tickgate --package tickgate-python");
    Ok(clean.env("CARGO_TARGET_DIR", target).quiet().run()?)
}

/// The wheel, and a digest of its sources.
fn build_wheel(sh: &Shell) -> Result<(PathBuf, String)> {
    let (folder, sources) = (scratch("wheel"), cache::digest(sh, SOURCES)?);
    unless_done(sh, &scratch("wheel.sources"), &sources, || {
        let bin = build_tools(sh)?;
        sh.remove_path(&folder)?;
        let _root = sh.push_dir(tools::root());
        let build =
            cmd!(sh, "{bin}/maturin build --quiet --release --interpreter {bin}/python --out {folder}");
        // Standard output belongs to the command that needs the wheel.
        Ok(sharing_builds(sh, build)?.quiet().ignore_stdout().run()?)
    })?;
    Ok((sh.read_dir(folder)?.pop().context("maturin built no wheel")?, sources))
}

fn lock(sh: &Shell) -> Result<File> {
    cache::lock(sh, &scratch(""), "build")
}
