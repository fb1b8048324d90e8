//! The wheels and the sdist that a release publishes.

use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use xshell::{Shell, cmd};

use super::environment;
use crate::toolchain::Toolchain;
use crate::tools::{self, output_of};

/// Its linker can link for a C library that this machine does not have.
const ZIG: &str = "ziglang==0.17.1";

/// Builds the sdist and this processor's wheels into `folder`, and returns their paths.
pub fn build(sh: &Shell, folder: &Path) -> Result<Vec<PathBuf>> {
    let mut built = vec![sdist(sh)?];
    match tools::host(sh)?.split_once("-unknown-linux-") {
        Some((cpu, _)) => {
            for (libc, tag) in [("gnu", "manylinux2014"), ("musl", "musllinux_1_2")] {
                built.push(linux_wheel(sh, &format!("{cpu}-unknown-linux-{libc}"), tag)?);
            }
        }
        None => built.push(environment::wheel(sh)?),
    }
    built.iter().map(|file| crate::dist::copy_into(sh, file, folder)).collect()
}

fn sdist(sh: &Shell) -> Result<PathBuf> {
    let (bin, folder) = (environment::build_tools(sh)?, environment::scratch("sdist"));
    sh.remove_path(&folder)?;
    output_of(cmd!(sh, "{bin}/maturin sdist --out {folder}"))?;
    sh.read_dir(folder)?.pop().context("maturin built no sdist")
}

/// maturin fails if the module needs more of the system than `tag` promises.
fn linux_wheel(sh: &Shell, target: &str, tag: &str) -> Result<PathBuf> {
    let (bin, zig) = (environment::build_tools(sh)?, environment::tools_venv(sh, "zig", &[ZIG])?);
    let (toolchain, folder) = (Toolchain::for_target(sh, target)?, environment::scratch(tag));
    sh.remove_path(&folder)?;
    eprintln!("Building the {tag} wheel");
    let build = cmd!(sh, "{bin}/maturin build --release --locked --zig --target {target} --out {folder}")
        .args(["--compatibility", tag, "--auditwheel", "check"])
        .env("CARGO_ZIGBUILD_PYTHON_PATH", zig.join("python"))
        .env("CARGO_ZIGBUILD_CACHE_DIR", environment::scratch("zig-cache"))
        .env("ZIG_GLOBAL_CACHE_DIR", environment::scratch("zig-cache"));
    let build = environment::sharing_builds(sh, toolchain.apply(build)?)?;
    output_of(build.env("CARGO_TARGET_DIR", toolchain.target_dir(&environment::scratch("cargo"))))?;
    sh.read_dir(folder)?.pop().context("maturin built no wheel")
}
