//! Finds Rust for another target, without changing the user's toolchain.

use std::path::{Path, PathBuf};

use anyhow::{Result, ensure};
use xshell::{Cmd, Shell, cmd};

use crate::{cache, tools};

pub const WASM: &str = "wasm32-unknown-unknown";

/// The release that is fetched. conda-forge has no wasm32 standard library for some; it has one for this.
const FETCHED: &str = "1.96.0";

pub struct Toolchain {
    /// Where its programs are, unless it is the user's own.
    bin: Option<PathBuf>,
    /// The flag that has Cargo build the target's standard library, if it must.
    build_std: Option<&'static str>,
}

impl Toolchain {
    /// The user's own if it has `target`. Otherwise one that is fetched into target/.
    pub fn for_target(sh: &Shell, target: &str) -> Result<Self> {
        if Path::new(&cmd!(sh, "rustc --print target-libdir --target {target}").read()?).exists() {
            Ok(Self { bin: None, build_std: None })
        } else if tools::find("micromamba").is_some() {
            Self::from_conda(sh, target)
        } else {
            Self::from_rustup(sh, target)
        }
    }

    fn from_conda(sh: &Shell, target: &str) -> Result<Self> {
        let packages =
            ["rust", &format!("rust-std-{WASM}"), "rust-src"].map(|name| format!("{name}={FETCHED}"));
        let bin = tools::conda(sh, &format!("rust-{FETCHED}"), &packages.each_ref().map(String::as_str))?;
        let build_std = match target {
            WASM => None,
            _ if target.contains("-none") => Some("-Zbuild-std=core"),
            _ => Some("-Zbuild-std=std"),
        };
        Ok(Self { bin: Some(bin), build_std })
    }

    fn from_rustup(sh: &Shell, target: &str) -> Result<Self> {
        ensure!(
            tools::find("rustup").is_some(),
            "Rust lacks the target {target}: install it, or rustup or micromamba to have it fetched"
        );
        let _lock = cache::lock(sh, &tools::scratch("tools"), "rustup")?;
        let home = tools::scratch("tools/rustup");
        let rustup = || cmd!(sh, "rustup").env("RUSTUP_HOME", &home).env_remove("RUSTUP_TOOLCHAIN").quiet();
        cache::unless_done(sh, &home.join(format!("{target}.stamp")), FETCHED, || {
            eprintln!("Fetching Rust {FETCHED} into target/. `rustup target add {target}` avoids this.");
            let install = rustup().args(["toolchain", "install", FETCHED, "--target", target]);
            Ok(install.args(["--profile=minimal", "--no-self-update"]).ignore_stdout().run()?)
        })?;
        let mut bin = PathBuf::from(rustup().args(["which", "--toolchain", FETCHED, "cargo"]).read()?);
        bin.pop();
        Ok(Self { bin: Some(bin), build_std: None })
    }

    /// Where it builds, given where the user's own does. In one folder, each would undo the other's builds.
    pub fn target_dir(&self, own: &Path) -> PathBuf {
        if self.bin.is_some() { own.join("cross") } else { own.into() }
    }

    /// Makes `build`, which is `cargo build` or takes its flags, use this.
    pub fn apply<'sh>(&self, build: Cmd<'sh>) -> Result<Cmd<'sh>> {
        let Some(bin) = &self.bin else { return Ok(build) };
        let build = build
            .env("PATH", tools::path_with(bin)?)
            .env("CARGO", bin.join("cargo"))
            .env("RUSTC", bin.join("rustc"));
        Ok(match self.build_std {
            Some(flag) => build.env("RUSTC_BOOTSTRAP", "1").arg(flag),
            None => build,
        })
    }
}

/// A `cargo build --target TARGET` to add arguments to, and the folder that holds its profiles.
pub fn cross_build<'sh>(sh: &'sh Shell, target: &str) -> Result<(Cmd<'sh>, PathBuf)> {
    let toolchain = Toolchain::for_target(sh, target)?;
    let (cargo, folder) =
        (toolchain.bin.clone().unwrap_or_default().join("cargo"), toolchain.target_dir(&tools::scratch("")));
    let build = toolchain.apply(cmd!(sh, "{cargo} build --target {target} --target-dir {folder}"))?;
    Ok((build, folder.join(target)))
}
