//! Installs the package each way that a user can: with pip, in a new environment, outside the checkout.

use std::ffi::OsStr;
use std::path::{Path, PathBuf};

use anyhow::{Result, ensure};
use xshell::{Cmd, Shell, TempDir, cmd};

use super::environment::{self, NEWEST, OLDEST};
use crate::tools::{self, expect_failure, output_of};

/// A virtual environment with nothing in it.
struct Empty {
    folder: TempDir,
    python: PathBuf,
}

impl Empty {
    fn new(sh: &Shell, interpreter: &Path) -> Result<Self> {
        let folder = sh.create_temp_dir()?;
        let venv = folder.path().join("venv");
        cmd!(sh, "{interpreter} -m venv --without-pip {venv}").quiet().run()?;
        Ok(Self { folder, python: environment::programs(&venv).join("python") })
    }

    fn install<'sh>(&self, sh: &'sh Shell, source: impl AsRef<OsStr>) -> Result<Cmd<'sh>> {
        let (tools, python) = (environment::build_tools(sh)?, &self.python);
        let pip = cmd!(sh, "{tools}/python -m pip --python {python} --disable-pip-version-check");
        Ok(pip.args(["install", "--quiet", "--no-cache-dir"]).arg(source))
    }

    fn use_it(&self, sh: &Shell) -> Result<()> {
        let _outside = sh.push_dir(self.folder.path());
        output_of(sh.cmd(&self.python).arg(tools::root().join("python/tests/installed.py"))).map(drop)
    }
}

/// Checks the metadata as PyPI will.
pub fn check_metadata(sh: &Shell, packages: &[&Path]) -> Result<()> {
    let bin = environment::tools_venv(sh, "twine", &["twine>=7"])?;
    Ok(cmd!(sh, "{bin}/twine check --strict {packages...}").quiet().run()?)
}

/// Installs and uses `wheel` on this system.
pub fn check_here(sh: &Shell, wheel: &Path) -> Result<()> {
    let here = Empty::new(sh, &environment::interpreter(sh, NEWEST)?)?;
    here.install(sh, wheel)?.run()?;
    here.use_it(sh)
}

/// Installs and uses `wheel` on this system's glibc, and on 2.17 itself.
pub fn check_manylinux(sh: &Shell, wheel: &Path) -> Result<()> {
    check_here(sh, wheel)?;

    let packages = [&format!("python={OLDEST}"), "sysroot_linux-64=2.17", "patchelf"];
    let bin = tools::conda(sh, "glibc-2.17", &packages)?;
    let (glibc, python) = (bin.join("../x86_64-conda-linux-gnu/sysroot/lib64"), bin.join("python-on-2.17"));
    // Unlike LD_LIBRARY_PATH, a path in the program reaches no other that it starts.
    let libraries = format!("{}:{}", glibc.display(), bin.join("../lib").display());
    cmd!(sh, "{bin}/patchelf --set-interpreter {glibc}/ld-2.17.so --force-rpath --set-rpath {libraries}")
        .args([Path::new("--output"), &python, &bin.join("python3")])
        .quiet()
        .run()?;
    let old = Empty::new(sh, &python)?;
    let version =
        sh.cmd(&old.python).args(["-c", "import os; print(os.confstr('CS_GNU_LIBC_VERSION'))"]).read()?;
    ensure!(version == "glibc 2.17", "the old system has {version}");
    old.install(sh, wheel)?.run()?;
    old.use_it(sh)
}

/// Debian and conda-forge have no Python for musl, so only musl's loader tries the module in `unpacked`.
pub fn check_musllinux(sh: &Shell, unpacked: &Path) -> Result<()> {
    let list = || cmd!(sh, "musl-ldd {unpacked}/tickgate/_native.abi3.so");
    expect_failure(list(), "PyModule")?;
    let complaints = list().ignore_status().ignore_stdout().read_stderr()?;
    let not_pythons: Vec<_> =
        complaints.lines().filter(|line| !line.contains(": Py") && !line.contains(": _Py")).collect();
    ensure!(not_pythons.is_empty(), "musl cannot load the module: {not_pythons:#?}");
    Ok(())
}

/// Builds and uses the sdist, and the checkout from a git URL.
pub fn check_sources(sh: &Shell, sdist: &Path) -> Result<()> {
    let ((_repository, git), builds) = (tools::git_url(sh)?, environment::scratch("from-source"));
    for (source, version) in [(sdist.as_os_str(), OLDEST), (git.as_ref(), NEWEST)] {
        // Cargo would take a copy of a crate for the one that it built before, if its files are no newer.
        cmd!(sh, "cargo clean --quiet --package tickgate --package tickgate-python --target-dir {builds}")
            .quiet()
            .run()?;
        let empty = Empty::new(sh, &environment::interpreter(sh, version)?)?;
        let outside = sh.push_dir(empty.folder.path());
        // Optimising takes most of the time, and the wheels show that it works.
        environment::sharing_builds(sh, empty.install(sh, source)?)?
            .env("MATURIN_PEP517_ARGS", "--profile dev")
            .env("CARGO_TARGET_DIR", &builds)
            .run()?;
        drop(outside);
        empty.use_it(sh)?;
    }
    Ok(())
}
