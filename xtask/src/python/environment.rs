//! Interpreters, and virtual environments that hold the wheel or tools.

use std::path::{Path, PathBuf};

use anyhow::Result;
use xshell::{Cmd, Shell, cmd};

use super::packages::Wheel;
use crate::cache::{self, unless_done};
use crate::{system, tools};

pub const OLDEST: &str = "3.10";
pub const NEWEST: &str = "3.13";
/// Whichever supported version `python3` is.
const ANY: &str = "3";

const BUILD_TOOLS: &[&str] = &["maturin==1.17.0", "uv>=0.9"];

pub fn scratch(name: &str) -> PathBuf {
    tools::scratch("python").join(name)
}

/// The folder of the programs in the virtual environment at `folder`.
pub fn programs(folder: &Path) -> PathBuf {
    folder.join(if cfg!(windows) { "Scripts" } else { "bin" })
}

/// The system's Python, if it is new enough and can make an environment.
fn of_system(sh: &Shell) -> Option<PathBuf> {
    let locate = "import ensurepip, sys; assert sys.version_info >= (3, 10); print(sys.executable)";
    let found = |name: &str| cmd!(sh, "{name} -c {locate}").ignore_stderr().read().ok();
    ["python3", "python"].into_iter().find_map(found).map(PathBuf::from)
}

/// Whether there is a Python to build with, or a way to fetch one.
pub fn is_available(sh: &Shell) -> bool {
    tools::find("micromamba").is_some() || of_system(sh).is_some()
}

/// CPython `version`, from PATH, pyenv or conda-forge.
pub fn interpreter(sh: &Shell, version: &str) -> Result<PathBuf> {
    let name = format!("python{version}");
    if version == ANY {
        system::require(sh, &[system::PYTHON])?;
        return of_system(sh).map_or_else(|| interpreter(sh, NEWEST), Ok);
    }
    // A pyenv shim is on PATH for every version, but runs only the one that is chosen.
    let locate = "import sys; print(sys.executable)";
    let found = cmd!(sh, "{name} -c {locate}").env("PYENV_VERSION", version).ignore_stderr().read();
    match found {
        Ok(path) => Ok(path.into()),
        Err(_) => Ok(tools::conda(sh, &name, &[&format!("python={version}"), "pip"])?.join(name)),
    }
}

/// The programs of an environment called `name`, with `packages` and the current wheel.
pub fn venv(sh: &Shell, name: &str, packages: &[&str]) -> Result<PathBuf> {
    venv_on(sh, ANY, name, packages)
}

/// Like [`venv`], on CPython `version`.
pub fn venv_on(sh: &Shell, version: &str, name: &str, packages: &[&str]) -> Result<PathBuf> {
    let _lock = cache::lock(sh, &scratch(""), "venv")?;
    let wheel = Wheel::in_use(sh).build(sh)?;
    let uv = build_tools(sh)?.join("uv");
    let folder = scratch(&format!("{name}-{version}"));
    let install = || cmd!(sh, "{uv} pip install --quiet --python {folder}").quiet();
    unless_done(sh, &folder.join(".packages"), &packages.join(" "), || {
        let python = interpreter(sh, version)?;
        sh.remove_path(&folder)?;
        cmd!(sh, "{python} -m venv --without-pip {folder}").quiet().run()?;
        Ok(install().arg(&wheel).args(packages).run()?)
    })?;
    unless_done(sh, &folder.join(".wheel"), &cache::digest(sh, &[&wheel])?, || {
        Ok(install().arg("--reinstall").arg(&wheel).run()?)
    })?;
    Ok(programs(&folder))
}

/// The folder with maturin, uv and a Python that has pip.
pub fn build_tools(sh: &Shell) -> Result<PathBuf> {
    tools_venv(sh, "tools", BUILD_TOOLS)
}

/// The programs of an environment called `name`, with pip and `packages` but not the wheel.
pub fn tools_venv(sh: &Shell, name: &str, packages: &[&str]) -> Result<PathBuf> {
    let (folder, _lock) = (scratch(name), cache::lock(sh, &scratch(""), name)?);
    let bin = programs(&folder);
    unless_done(sh, &folder.join(".packages"), &packages.join(" "), || {
        let python = interpreter(sh, ANY)?;
        cmd!(sh, "{python} -m venv --clear {folder}").quiet().run()?;
        let install = cmd!(sh, "{bin}/python -m pip install --quiet --disable-pip-version-check");
        Ok(install.arg("--no-compile").args(packages).quiet().run()?)
    })?;
    Ok(bin)
}

/// Lets every build of the native module reuse the compiled dependencies, whichever Python asks.
pub fn sharing_builds<'sh>(sh: &Shell, command: Cmd<'sh>) -> Result<Cmd<'sh>> {
    let command = command.env("CARGO_TARGET_DIR", scratch("cargo"));
    // There the module links with an import library, which only the interpreter can find.
    if cfg!(windows) {
        return Ok(command);
    }
    let config = scratch("pyo3.txt");
    if !config.exists() {
        sh.write_file(&config, format!("implementation=CPython\nversion={OLDEST}\nabi3=true\n"))?;
    }
    Ok(command.env("PYO3_CONFIG_FILE", config))
}
