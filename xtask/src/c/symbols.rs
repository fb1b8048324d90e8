//! What the library and the firmware must not hold, shown from their symbols.

use std::collections::BTreeSet;
use std::path::Path;

use anyhow::{Result, ensure};
use xshell::{Shell, cmd};

use super::machine::Machine;
use super::package;

/// Parts of the names of allocators, formatting, panics, floats and atomics.
const UNWANTED: &[&str] = &[
    "alloc", "sbrk", "fmt", "printf", "panic", "unwind", "_fail", "abort", "float", "aeabi_d", "aeabi_f",
    "atomic", "__sync",
];

/// The compiler's division of 64 and 128 bits, which is a kilobyte of flash.
const WIDE_DIVISION: &[&str] = &["ldivmod", "divdi3", "moddi3", "divti3", "modti3", "u64_div"];

fn names(sh: &Shell, machine: &Machine, file: &Path, filter: &[&str]) -> Result<BTreeSet<String>> {
    let nm = machine.package.tool("nm");
    let list = cmd!(sh, "{nm} --demangle --format=just-symbols {filter...} {file}").read()?;
    Ok(list.lines().map(Into::into).collect())
}

fn forbid<'a>(file: &Path, names: impl IntoIterator<Item = &'a String>, parts: &[&str]) -> Result<()> {
    let found: Vec<_> =
        names.into_iter().filter(|name| parts.iter().any(|part| name.contains(part))).collect();
    ensure!(found.is_empty(), "{} holds {found:#?}", file.display());
    Ok(())
}

/// The archive offers just the header's functions. On a board it needs nothing, and has no globals.
pub fn check_library(sh: &Shell, machine: &Machine) -> Result<()> {
    let archive = &machine.package.archive();
    let offered = names(sh, machine, archive, &["--extern-only", "--defined-only"])?;
    let declared = package::functions(sh)?.into_iter().collect();
    ensure!(offered == declared, "not in both header and library: {:?}", &offered ^ &declared);
    let all = names(sh, machine, archive, &[])?;
    ensure!(all.len() > offered.len(), "{} has lost its inner symbols", archive.display());
    forbid(archive, &all, UNWANTED)?;
    if machine.board.is_some() {
        forbid(archive, &all, WIDE_DIVISION)?;
        let needed = names(sh, machine, archive, &["--undefined-only"])?;
        ensure!(needed.is_empty(), "{} needs {needed:?}", archive.display());
        ensure!(machine.package.footprint(sh, archive)?.1 == 0, "{} has globals", archive.display());
        // With hardware floats there is no helper to find. ARM's instructions for them start with v.
        let objdump = machine.package.tool("objdump");
        let code = cmd!(sh, "{objdump} --disassemble --no-show-raw-insn {archive}").read()?;
        ensure!(!code.contains(":\tv"), "{} uses the FPU", archive.display());
    }
    Ok(())
}

/// The example holds what it calls, and no more.
pub fn check_firmware(sh: &Shell, machine: &Machine, firmware: &Path) -> Result<()> {
    let held = names(sh, machine, firmware, &[])?;
    ensure!(held.contains("tickgate_keyed_check"), "{} has lost its symbols", firmware.display());
    forbid(firmware, &held, UNWANTED)?;
    forbid(firmware, &held, &["tickgate_leaky_bucket", "parse", "snapshot", "extended_window", "calendar"])
}
