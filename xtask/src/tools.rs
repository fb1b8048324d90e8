//! Finds the programs and toolchains that tasks need, and installs those that are missing.

use std::path::{Path, PathBuf};

use anyhow::{Context, Result, bail};
use xshell::{Cmd, Shell, cmd};

use crate::cache;

/// conda-forge has no wasm32 standard library for every release; it has one for this.
const CONDA_RUST: &str = "1.96.0";

pub fn root() -> &'static Path {
    Path::new(env!("CARGO_MANIFEST_DIR")).parent().expect("xtask lies in the workspace")
}

/// A folder under target/, for what a task builds or installs.
pub fn scratch(name: &str) -> PathBuf {
    root().join("target").join(name)
}

/// The Rust target of this machine.
pub fn host(sh: &Shell) -> Result<String> {
    Ok(cmd!(sh, "rustc --print host-tuple").read()?)
}

pub fn find(program: &str) -> Option<PathBuf> {
    which::which(program).ok()
}

/// The path of `program`. If it is missing, installs these Debian `packages` or fails naming them.
pub fn debian(sh: &Shell, program: &str, packages: &[&str]) -> Result<PathBuf> {
    if find(program).is_none() {
        apt_install(sh, packages).with_context(|| format!("{program} is missing"))?;
    }
    find(program).with_context(|| format!("{program} is still not on PATH"))
}

pub fn apt_install(sh: &Shell, packages: &[&str]) -> Result<()> {
    let advice = || format!("install it; on Debian: apt-get install {}", packages.join(" "));
    find("apt-get").with_context(advice)?;
    let _lock = cache::lock(sh, &scratch("tools"), "apt")?;
    let sudo = &if cmd!(sh, "id -u").read()? == "0" { None } else { Some("sudo") };
    cmd!(sh, "env {sudo...} apt-get update -qq").run().with_context(advice)?;
    let install = cmd!(sh, "env {sudo...} env DEBIAN_FRONTEND=noninteractive apt-get install -qqy");
    install.arg("--no-install-recommends").args(packages).run().with_context(advice)
}

/// The `bin` folder of an environment called `name`, with these conda-forge `packages`.
pub fn conda(sh: &Shell, name: &str, packages: &[&str]) -> Result<PathBuf> {
    let _lock = cache::lock(sh, &scratch("tools"), "conda")?;
    let prefix = scratch("tools").join(name);
    let complete = prefix.join(".complete");
    if !complete.exists() {
        if find("micromamba").is_none() {
            bail!("{name} is missing: install it, or micromamba to have {} fetched", packages.join(" "));
        }
        sh.remove_path(&prefix)?;
        cmd!(sh, "micromamba create --quiet --yes --prefix {prefix} --channel conda-forge {packages...}")
            .run()?;
        sh.write_file(complete, "")?;
    }
    Ok(prefix.join("bin"))
}

/// A `cargo build --target TARGET` to add arguments to, and the folder that holds its profiles.
///
/// It uses the target if it is installed, else conda-forge's toolchain, else asks rustup for it.
pub fn cross_build<'sh>(sh: &'sh Shell, target: &str) -> Result<(Cmd<'sh>, PathBuf)> {
    let installed = Path::new(&cmd!(sh, "rustc --print target-libdir --target {target}").read()?).exists();
    if installed || find("micromamba").is_none() {
        if !installed {
            let _lock = cache::lock(sh, &scratch("tools"), "rustup")?;
            cmd!(sh, "rustup target add {target}").run()?;
        }
        let folder = root().join("target");
        return Ok((cmd!(sh, "cargo build --target {target} --target-dir {folder}"), folder.join(target)));
    }
    let packages =
        ["rust", "rust-std-wasm32-unknown-unknown", "rust-src"].map(|name| format!("{name}={CONDA_RUST}"));
    let bin = conda(sh, &format!("rust-{CONDA_RUST}"), &packages.each_ref().map(String::as_str))?;
    // A second toolchain would invalidate the first one's builds in a shared folder.
    let folder = scratch("cross");
    let mut build = cmd!(sh, "{bin}/cargo build --target {target} --target-dir {folder}")
        .env("PATH", path_with(&bin)?)
        .env("RUSTC", bin.join("rustc"));
    if target != "wasm32-unknown-unknown" {
        build = build.env("RUSTC_BOOTSTRAP", "1").arg("-Zbuild-std=core");
    }
    Ok((build, folder.join(target)))
}

/// `PATH`, with `folder` first.
fn path_with(folder: &Path) -> Result<std::ffi::OsString> {
    let path = std::env::var_os("PATH").unwrap_or_default();
    Ok(std::env::join_paths([folder.to_owned()].into_iter().chain(std::env::split_paths(&path)))?)
}
