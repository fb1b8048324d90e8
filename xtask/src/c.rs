//! The C library: its package, its tests on the host and in QEMU, and its footprint.

mod bench;
pub mod bundle;
mod examples;
pub mod machine;
pub mod package;
mod player;
mod symbols;

use anyhow::{Result, ensure};
use xshell::{Shell, cmd};

use self::examples::Project;
use self::machine::{M0, Machine};
use self::package::HEADER;
use crate::conformance::Player;
use crate::system::{
    ARM_BINUTILS, ARM_GCC, ARM_QEMU, BINUTILS, CMAKE, GXX, MAKE, NEWLIB, Need, PKG_CONFIG, RISCV_BINUTILS,
    RISCV_GCC, RISCV_QEMU, VALGRIND,
};
use crate::tools::{self, output_of};

pub const NEEDS: &[Need] = &[
    ARM_BINUTILS,
    ARM_GCC,
    ARM_QEMU,
    BINUTILS,
    CMAKE,
    GXX,
    MAKE,
    NEWLIB,
    PKG_CONFIG,
    RISCV_BINUTILS,
    RISCV_GCC,
    RISCV_QEMU,
    VALGRIND,
];

pub fn test(sh: &Shell) -> Result<()> {
    cmd!(sh, "cargo clippy --quiet -p tickgate-ffi -p tickgate-header --all-targets -- -D warnings").run()?;
    cmd!(sh, "cargo test --quiet -p tickgate-ffi").run()?;
    header_is_fresh(sh)?;

    let machines = Machine::all(sh)?;
    for machine in &machines {
        header_compiles(sh, machine)?;
        symbols::check_library(sh, machine)?;
        for name in ["bad_input", "behaviour"] {
            machine.run_test(sh, &machine.link_test(sh, name, &["-fshort-enums"])?)?;
            if machine.board.is_none() {
                let sanitizers = ["-fsanitize=address,undefined", "-fno-sanitize-recover=all"];
                // Valgrind has looked for leaks; LeakSanitizer needs ptrace, which containers lack.
                output_of(
                    sh.cmd(machine.link_test(sh, name, &sanitizers)?).env("ASAN_OPTIONS", "detect_leaks=0"),
                )?;
            }
        }
        println!("C on {}: the header, the symbols and the API pass", machine.name());
    }

    let (host, m0) = (&machines[0], &Machine::emulated(sh, &M0)?);
    uninitialised_memory(sh, host)?;
    // The bundle's tests run the firmware on the other cores.
    examples::firmware(sh, &Project::of(sh, m0)?, m0)?;
    examples::host_program(sh, &Project::of(sh, host)?)?;
    examples::beside_another_rust_library(sh, host)?;
    examples::docs(sh, host)?;
    println!("C: the examples and the docs run");
    Ok(())
}

/// Valgrind must pass what the contract allows, and catch the library reading what it forbids.
fn uninitialised_memory(sh: &Shell, host: &Machine) -> Result<()> {
    let program = host.link_test(sh, "uninitialised", &[])?;
    host.run_test(sh, &program)?;
    let report = host.runner(sh, &program).arg("misuse").quiet().ignore_status().read_stderr()?;
    ensure!(
        report.contains("uninitialised value") && report.contains("tickgate_token_bucket_reset"),
        "valgrind missed a read of an uninitialised struct:\n{report}"
    );
    println!("C: the library reads no uninitialised memory");
    Ok(())
}

fn header_is_fresh(sh: &Shell) -> Result<()> {
    let fresh = tools::scratch("c/tickgate.h");
    cmd!(sh, "cargo build --quiet -p tickgate-header").run()?;
    // cbindgen has the compiler expand macros, which is an unstable option.
    let generate = sh.cmd(tools::scratch("debug/tickgate-header")).env("RUSTC_BOOTSTRAP", "1");
    sh.write_file(&fresh, output_of(generate.env("CARGO_EXPAND_TARGET_DIR", tools::scratch("c/expand")))?)?;
    ensure!(
        sh.read_file(&fresh)? == sh.read_file(HEADER)?,
        "the header is stale: cp {} {HEADER}",
        fresh.display()
    );
    Ok(())
}

/// Compiling the header also checks every size and alignment in it.
fn header_compiles(sh: &Shell, machine: &Machine) -> Result<()> {
    for language in [["-xc", "-std=c99"], ["-xc", "-std=c11"], ["-xc++", "-std=c++17"]] {
        for enums in ["-fshort-enums", "-fno-short-enums"] {
            let compile = machine.compiler(sh).args(language).args([enums, "-fsyntax-only", "-"]);
            compile.stdin("#include <tickgate.h>\n#include <tickgate.h>\n").run()?;
        }
    }
    Ok(())
}

pub fn players(sh: &Shell) -> Result<Vec<Player>> {
    Machine::all(sh)?.into_iter().map(|machine| player::new(sh, machine)).collect()
}

/// An argument picks the rows to measure, such as `token_bucket`.
pub fn bench(sh: &Shell, args: &[String]) -> Result<()> {
    bench::run(sh, args.first().map_or("", String::as_str))
}
