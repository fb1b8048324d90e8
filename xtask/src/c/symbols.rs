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

/// The most flash that the library may add to the example.
const EXAMPLE_FLASH: u64 = 12 << 10;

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

/// The example holds what it calls, and no more. Its linker script sees that all of it fits its part.
pub fn check_firmware(sh: &Shell, machine: &Machine, firmware: &Path) -> Result<()> {
    let held = names(sh, machine, firmware, &[])?;
    ensure!(
        held.contains("tickgate_token_bucket_table_allow"),
        "{} has lost its symbols",
        firmware.display()
    );
    forbid(firmware, &held, UNWANTED)?;
    forbid(firmware, &held, &["tickgate_keyed", "Placed", "parse", "ledger", "siphash", "carry"])?;

    // The library's share is what its functions take when they are linked with nothing else.
    let calls = package::functions(sh)?.into_iter().filter(|name| held.contains(name));
    let roots = calls.map(|name| format!("--require-defined={name}"));
    let (ld, archive, alone) =
        (machine.package.tool("ld"), machine.package.archive(), machine.program("share"));
    cmd!(sh, "{ld} --gc-sections --entry=0 {roots...} {archive} -o {alone}").quiet().run()?;
    let (flash, _) = machine.package.footprint(sh, &alone)?;
    ensure!(
        flash <= EXAMPLE_FLASH,
        "on {}, the example's limits take {flash} bytes of flash",
        machine.name()
    );
    let (whole, ram) = machine.package.footprint(sh, firmware)?;
    println!(
        "C on {}: the example takes {whole} bytes of flash, {flash} of them the library's, and {ram} \
         of RAM with its stack",
        machine.name()
    );
    Ok(())
}
