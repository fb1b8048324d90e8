//! The middleware of both languages, under real servers.

use anyhow::Result;
use xshell::{Shell, cmd};

use crate::js;
use crate::python::{self, NEWEST, OLDEST};

/// The linters of the Python and JavaScript parts cover this code too.
pub fn test(sh: &Shell) -> Result<()> {
    js::build(sh)?;
    for (version, only) in [(NEWEST, None), (OLDEST, Some("--only-python"))] {
        let bin = python::testing(sh, version)?;
        cmd!(sh, "{bin}/python python/tests/shared/servers.py redis -- {bin}/pytest --quiet --timeout 120")
            .arg("python/tests/adapters")
            .args(only)
            .quiet()
            .run()?;
    }
    Ok(())
}
