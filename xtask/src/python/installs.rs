//! Installs the package each way that a user can: with pip, in a new environment, outside the checkout.

use anyhow::{Result, ensure};
use xshell::{Shell, cmd};

use super::environment::{self, NEWEST, OLDEST};
use crate::tools;

/// Uses the package, and prints the name of everything that is installed.
const USE_IT: &str = r#"
from importlib import metadata, resources

import tickgate, tickgate.asgi, tickgate.wsgi

limiter = tickgate.Limiter("1/hour")
assert limiter.acquire("alice") and not limiter.allow("alice")
assert all((resources.files(tickgate) / name).is_file() for name in ("py.typed", "_native.pyi"))
print(*(package.name for package in metadata.distributions()))
"#;

pub fn check(sh: &Shell) -> Result<()> {
    let wheel = environment::wheel(sh)?.display().to_string();
    ensure!(wheel.contains("-cp310-abi3-"), "{wheel} is not for the stable ABI of CPython 3.10");
    let sdist = super::sdist(sh)?.display().to_string();
    let git = format!("git+file://{}", tools::root().display());
    let tools = environment::build_tools(sh)?;
    for (source, version) in [(wheel, OLDEST), (sdist, OLDEST), (git, NEWEST)] {
        let (python, folder) = (environment::interpreter(sh, version)?, sh.create_temp_dir()?);
        let builds = folder.path().join("target");
        environment::copy_built_dependencies(sh, &builds)?;
        let _outside = sh.push_dir(folder.path());
        let venv = folder.path().join("venv");
        cmd!(sh, "{python} -m venv --without-pip {venv}").quiet().run()?;
        let install = cmd!(sh, "{tools}/pip --python {venv} install --quiet --no-cache-dir {source}");
        environment::sharing_builds(sh, install)?.env("CARGO_TARGET_DIR", &builds).run()?;
        let installed = cmd!(sh, "{venv}/bin/python -c {USE_IT}").read()?;
        ensure!(installed == "tickgate", "{source} installed more than itself: {installed}");
        cmd!(sh, "{venv}/bin/tickgate --help").quiet().ignore_stdout().run()?;
    }
    Ok(())
}
