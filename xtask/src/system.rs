//! The system's packages that tasks need. `test` and `run` install them; other tasks name them and stop.

use anyhow::{Context, Result, ensure};
use xshell::{Shell, cmd};

use crate::{python, tools};

/// A package, by its name in Debian.
#[derive(Clone, Copy)]
pub struct Need {
    package: &'static str,
    is_met: fn(&Shell) -> bool,
}

macro_rules! program {
    ($program:literal, $package:literal) => {
        Need { package: $package, is_met: |_| tools::find($program).is_some() }
    };
}

pub const ARM_BINUTILS: Need = program!("arm-none-eabi-objcopy", "binutils-arm-none-eabi");
pub const ARM_GCC: Need = program!("arm-none-eabi-gcc", "gcc-arm-none-eabi");
pub const ARM_QEMU: Need = program!("qemu-system-arm", "qemu-system-arm");
pub const BINUTILS: Need = program!("objcopy", "binutils");
pub const CHROMIUM: Need = program!("chromium", "chromium");
pub const CMAKE: Need = program!("cmake", "cmake");
pub const GXX: Need = program!("g++", "g++");
pub const MAKE: Need = program!("make", "make");
pub const MUSL: Need = program!("musl-ldd", "musl-tools");
pub const NPM: Need = program!("npm", "npm");
pub const PKG_CONFIG: Need = program!("pkg-config", "pkg-config");
pub const REDIS: Need = program!("redis-server", "redis-server");
pub const RISCV_BINUTILS: Need = program!("riscv64-unknown-elf-objcopy", "binutils-riscv64-unknown-elf");
pub const RISCV_GCC: Need = program!("riscv64-unknown-elf-gcc", "gcc-riscv64-unknown-elf");
pub const RISCV_QEMU: Need = program!("qemu-system-riscv32", "qemu-system-misc");
pub const VALGRIND: Need = program!("valgrind", "valgrind");

pub const PYTHON: Need = Need { package: "python3-venv", is_met: python::is_available };

pub const NEWLIB: Need = Need {
    package: "libnewlib-arm-none-eabi",
    // GCC repeats the name of a file that it cannot find.
    is_met: |sh| {
        cmd!(sh, "arm-none-eabi-gcc -print-file-name=nano.specs")
            .read()
            .is_ok_and(|path| path != "nano.specs")
    },
};

/// Fails unless all of `needs` are installed, and names each one that is not.
pub fn require(sh: &Shell, needs: &[Need]) -> Result<()> {
    let missing = missing(sh, needs);
    ensure!(missing.is_empty(), advice(&missing));
    Ok(())
}

/// Installs those of `needs` that are missing, after saying so.
pub fn install(sh: &Shell, needs: &[Need]) -> Result<()> {
    let missing = &missing(sh, needs);
    if missing.is_empty() {
        return Ok(());
    }
    tools::find("apt-get").with_context(|| advice(missing))?;
    eprintln!("Installing on this system, with apt-get as root: {}", missing.join(" "));
    let sudo = &if cmd!(sh, "id -u").read()? == "0" { None } else { Some("sudo") };
    // Standard output belongs to the command that `run` runs.
    for verb in [&["update"][..], &[&["install", "--yes", "--no-install-recommends"], &missing[..]].concat()]
    {
        let apt = cmd!(sh, "env {sudo...} env DEBIAN_FRONTEND=noninteractive apt-get -qq {verb...}");
        apt.quiet().ignore_stdout().run().with_context(|| advice(missing))?;
    }
    require(sh, needs)
}

/// Adds rustfmt and clippy to the toolchain if it lacks them, after saying so.
pub fn install_linters(sh: &Shell) -> Result<()> {
    for (command, component) in [("fmt", "rustfmt"), ("clippy", "clippy")] {
        if cmd!(sh, "cargo {command} --version").ignore_stderr().read().is_err() {
            eprintln!("Installing in your Rust toolchain, with rustup: {component}");
            cmd!(sh, "rustup component add {component}").quiet().run()?;
        }
    }
    Ok(())
}

fn missing(sh: &Shell, needs: &[Need]) -> Vec<&'static str> {
    let mut missing: Vec<_> =
        needs.iter().filter(|need| !(need.is_met)(sh)).map(|need| need.package).collect();
    missing.sort_unstable();
    missing.dedup();
    missing
}

fn advice(missing: &[&str]) -> String {
    let names = missing.join(" ");
    format!("this system lacks {}. On Debian or Ubuntu: apt-get install {names}", missing.join(", "))
}
