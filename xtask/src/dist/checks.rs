//! Builds a release, and uses each of its packages outside the checkout.

use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};
use xshell::{Shell, cmd};

use crate::c::bundle;
use crate::python::packages::Wheel;
use crate::python::{self, installs};
use crate::tools::{self, LICENCES, VERSION, expect_failure, output_of};
use crate::{crates, js};

pub fn test(sh: &Shell) -> Result<()> {
    lint_workflow(sh)?;
    installs_nothing(sh)?;

    let folder = sh.create_temp_dir()?;
    let built = super::everything(sh, folder.path())?;
    let names = [
        "tickgate-V.tar.gz",
        "tickgate-V-cp310-abi3-manylinux2014_x86_64.manylinux_2_17_x86_64.whl",
        "tickgate-V-cp310-abi3-musllinux_1_2_x86_64.whl",
        "tickgate-V.tgz",
        "tickgate-V.crate",
        "tickgate-tokio-V.crate",
        "tickgate-c-V.tar.gz",
    ];
    let expected = names.map(|name| folder.path().join(name.replace('V', VERSION)));
    ensure!(built == expected, "a release should be {expected:#?}, but is {built:#?}");
    let [sdist, manylinux, musllinux, npm, core, tokio, c] = &expected;

    installs::check_metadata(sh, &[sdist, manylinux, musllinux])?;
    unpack(sh, sdist, "python")?;
    installs::check_sources(sh, sdist)?;
    unpack(sh, manylinux, "python")?;
    installs::check_manylinux(sh, manylinux)?;
    installs::check_musllinux(sh, &unpack(sh, musllinux, "python")?)?;
    // `run` builds this one, and so does a release on macOS and Windows.
    installs::check_here(sh, &Wheel::Native.build(sh)?)?;
    unpack(sh, npm, "wasm")?;
    js::check_install(sh, npm.as_os_str())?;
    crates::check(sh, &unpack(sh, core, "core")?, &unpack(sh, tokio, "tokio")?)?;
    bundle::check(sh, &unpack(sh, c, "ffi")?)
}

/// Unpacks `package` beside itself, and sees that it has the licences and the README of the folder `source`.
fn unpack(sh: &Shell, package: &Path, source: &str) -> Result<PathBuf> {
    let root = sh.create_dir(format!("{}.unpacked", package.display()))?;
    let (readme, licences) = if package.extension().is_some_and(|kind| kind == "whl") {
        let python = python::venv(sh, "plain", &[])?.join("python");
        cmd!(sh, "{python} -m zipfile --extract {package} {root}").quiet().run()?;
        let info = root.join(format!("tickgate-{VERSION}.dist-info"));
        (info.join("METADATA"), info.join("licenses"))
    } else {
        cmd!(sh, "tar -xzf {package} --strip-components=1 -C {root}").quiet().run()?;
        (root.join(if source == "python" { "PKG-INFO" } else { "README.md" }), root.clone())
    };
    let shipped = [(readme, format!("{source}/README.md"))].into_iter();
    for (copy, original) in shipped.chain(LICENCES.map(|name| (licences.join(name), name.into()))) {
        let is_whole = sh.read_file(&copy)?.contains(&sh.read_file(&original)?);
        ensure!(is_whole, "{} does not hold {original}", copy.display());
    }
    Ok(root)
}

/// actionlint has shellcheck read the steps, if it finds it.
fn lint_workflow(sh: &Shell) -> Result<()> {
    let bin = tools::conda(sh, "actionlint", &["actionlint=1.7.12", "shellcheck=0.11"])?;
    Ok(cmd!(sh, "{bin}/actionlint -shellcheck {bin}/shellcheck .github/workflows/release.yml").run()?)
}

/// On a system with Rust and no other tools, `dist` names every package that it needs. `run` installs.
fn installs_nothing(sh: &Shell) -> Result<()> {
    let (folder, this) = (sh.create_temp_dir()?, std::env::current_exe()?);
    let (path, record) = (folder.path(), folder.path().join("installed"));
    for program in ["env", "id", "rustc"] {
        let real = tools::locate(program)?;
        cmd!(sh, "ln -s {real} {path}/{program}").quiet().run()?;
    }
    for program in ["apt-get", "rustup", "sudo"] {
        sh.write_file(path.join(program), format!("#!/bin/sh\necho {program} \"$@\" >> {record:?}\n"))?;
        output_of(cmd!(sh, "chmod +x {path}/{program}"))?;
    }
    let xtask = |args: &[&str]| sh.cmd(&this).args(args).env("PATH", path).env_remove("CROSS_COMPILE");

    let all = "binutils binutils-arm-none-eabi binutils-riscv64-unknown-elf npm python3-venv";
    expect_failure(xtask(&["dist"]), &format!("apt-get install {all}"))?;
    expect_failure(xtask(&["dist", "c", "--target=thumbv6m-none-eabi"]), "install binutils-arm-none-eabi")?;
    expect_failure(xtask(&["bench", "redis"]), "apt-get install redis-server")?;
    ensure!(!record.exists(), "a task ran {}", sh.read_file(&record)?);

    expect_failure(xtask(&["run", "demo"]), "Installing on this system, with apt-get as root: python3-venv")?;
    let ran = sh.read_file(&record).context("`run` did not call apt-get")?;
    ensure!(ran.contains("python3-venv"), "`run` ran {ran}");
    Ok(())
}
