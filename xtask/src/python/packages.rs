//! The wheels and the sdist.

use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use xshell::{Shell, cmd};

use super::environment::{self, scratch};
use crate::cache;
use crate::toolchain::Toolchain;
use crate::tools::{self, LICENCES, output_of};

/// Its linker can link for a C library that this machine does not have.
const ZIG: &str = "ziglang==0.17.1";

/// While this variable is set, environments get the wheel that a release publishes.
pub const USE_PUBLISHED: &str = "TICKGATE_PUBLISHED_WHEEL";

/// What goes into a wheel, beside the licences.
const SOURCES: &[&str] = &[
    "Cargo.lock",
    "Cargo.toml",
    "pyproject.toml",
    "core/Cargo.toml",
    "core/src",
    "python/Cargo.toml",
    "python/README.md",
    "python/src",
    "python/tickgate",
];

#[derive(Clone, Copy)]
pub enum Wheel {
    /// For systems no older than this one. It needs no other linker.
    Native,
    Linux {
        libc: &'static str,
        tag: &'static str,
    },
}

const PUBLISHED: &[Wheel] = if cfg!(target_os = "linux") {
    &[Wheel::Linux { libc: "gnu", tag: "manylinux2014" }, Wheel::Linux { libc: "musl", tag: "musllinux_1_2" }]
} else {
    &[Wheel::Native]
};

/// Builds the sdist and this processor's wheels into `folder`, and returns their paths.
pub fn build(sh: &Shell, folder: &Path) -> Result<Vec<PathBuf>> {
    let mut built = vec![sdist(sh)?];
    for wheel in PUBLISHED {
        built.push(wheel.build(sh)?);
    }
    built.iter().map(|file| crate::dist::copy_into(sh, file, folder)).collect()
}

fn sdist(sh: &Shell) -> Result<PathBuf> {
    let (bin, folder) = (environment::build_tools(sh)?, scratch("sdist"));
    sh.remove_path(&folder)?;
    output_of(cmd!(sh, "{bin}/maturin sdist --out {folder}"))?;
    sh.read_dir(folder)?.pop().context("maturin built no sdist")
}

impl Wheel {
    pub fn in_use(sh: &Shell) -> Self {
        if sh.var_os(USE_PUBLISHED).is_some() { PUBLISHED[0] } else { Self::Native }
    }

    /// Returns its path. Quick if it is fresh.
    pub fn build(self, sh: &Shell) -> Result<PathBuf> {
        let name = if let Self::Linux { tag, .. } = self { tag } else { "native" };
        let (_lock, folder) = (cache::lock(sh, &scratch(""), name)?, scratch(name));
        let sources = cache::digest(sh, &[SOURCES, &LICENCES, &[file!()]].concat())?;
        cache::unless_done(sh, &folder.with_extension("sources"), &sources, || {
            eprintln!("Building the {name} wheel");
            sh.remove_path(&folder)?;
            self.compile(sh, &folder)
        })?;
        sh.read_dir(folder)?.pop().context("maturin built no wheel")
    }

    fn compile(self, sh: &Shell, folder: &Path) -> Result<()> {
        let (bin, _root) = (environment::build_tools(sh)?, sh.push_dir(tools::root()));
        let build =
            environment::sharing_builds(sh, cmd!(sh, "{bin}/maturin build --release --out {folder}"))?;
        let Self::Linux { libc, tag } = self else {
            let python = bin.join("python").with_extension(std::env::consts::EXE_EXTENSION);
            return output_of(build.arg("--interpreter").arg(python)).map(drop);
        };
        let target = format!("{}-unknown-linux-{libc}", std::env::consts::ARCH);
        let (toolchain, zig) =
            (Toolchain::for_target(sh, &target)?, environment::tools_venv(sh, "zig", &[ZIG])?);
        // maturin fails if the module needs more of the system than the tag promises.
        let build = build
            .args(["--locked", "--zig", "--target", &target, "--compatibility", tag, "--auditwheel", "check"])
            .env("CARGO_TARGET_DIR", toolchain.target_dir(&scratch("cargo")))
            .env("CARGO_ZIGBUILD_PYTHON_PATH", zig.join("python"))
            .env("CARGO_ZIGBUILD_CACHE_DIR", scratch("zig-cache"))
            .env("ZIG_GLOBAL_CACHE_DIR", scratch("zig-cache"));
        output_of(toolchain.apply(build)?).map(drop)
    }
}
