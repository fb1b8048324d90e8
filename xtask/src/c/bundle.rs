//! One archive with the header and a library for each target, whose CMake package chooses among them.

use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};
use xshell::{Shell, cmd};

use super::examples::{self, Project};
use super::machine::{BOARDS, M0, M3, M4, M33, Machine, RV32};
use super::package::{self, Package};
use crate::system::{self, Need};
use crate::tools::{self, VERSION, expect_failure, output_of};

const ARM: &str = "arm-none-eabi-gcc";
const RISCV: &str = "riscv64-unknown-elf-gcc";

/// A compiler and its flags, and the library that suits them or the words that say there is none.
const CHOICES: &[(&str, &str, Result<&str, &str>)] = &[
    (ARM, "-mcpu=cortex-m0plus", Ok(M0.target)),
    (ARM, "-mcpu=cortex-m23", Ok(M0.target)),
    (ARM, "-mcpu=cortex-m3 -flto", Ok(M3.target)),
    (ARM, "-mcpu=cortex-m4", Ok(M3.target)),
    (ARM, "-mcpu=cortex-m4 -mfloat-abi=hard", Ok(M4.target)),
    (ARM, "-mcpu=cortex-m7 -mfloat-abi=hard", Ok(M4.target)),
    (ARM, "-mcpu=cortex-m33 -mfloat-abi=softfp", Ok(M3.target)),
    (ARM, "-mcpu=cortex-m33 -mfloat-abi=hard", Ok(M33.target)),
    (ARM, "-mcpu=cortex-m55 -mfloat-abi=hard", Ok(M33.target)),
    ("arm-none-eabi-g++", "-mcpu=cortex-m0", Ok(M0.target)),
    (RISCV, "-march=rv32imc -mabi=ilp32", Ok(RV32.target)),
    (RISCV, "-march=rv32imafc -mabi=ilp32", Ok(RV32.target)),
    (RISCV, "-march=rv32imafc -mabi=ilp32f", Err("no library for riscv32imafc-unknown-none-elf")),
    (RISCV, "-march=rv32im -mabi=ilp32", Err("no library for riscv32im-unknown-none-elf")),
    (RISCV, "-march=rv64imac -mabi=lp64", Err("gcc with the flags \"-march=rv64imac -mabi=lp64\"")),
    (ARM, "-mcpu=cortex-r5", Err("gcc with the flags \"-mcpu=cortex-r5\"")),
    (ARM, "-mcpu=cortex-m3 -mbig-endian", Err("gcc with the flags \"-mcpu=cortex-m3 -mbig-endian\"")),
    (ARM, "", Err("put the ones that do in CMAKE_C_FLAGS")),
];

fn targets(sh: &Shell) -> Result<Vec<String>> {
    Ok([tools::host(sh)?].into_iter().chain(BOARDS.map(|board| board.target.into())).collect())
}

pub fn needs(sh: &Shell) -> Result<Vec<Need>> {
    targets(sh)?
        .iter()
        .filter_map(|target| package::gnu_tools(sh, target).map(|tools| tools.1).transpose())
        .collect()
}

/// Builds the bundle into `folder`, and returns its path.
pub fn build(sh: &Shell, folder: &Path) -> Result<PathBuf> {
    system::require(sh, &needs(sh)?)?;
    let (stage, name, targets) = (sh.create_temp_dir()?, format!("tickgate-c-{VERSION}"), targets(sh)?);
    let (stage, lib) = (stage.path(), stage.path().join(&name).join("lib"));
    package::lay_out(sh, &stage.join(&name))?;
    for file in ["tickgate-choose.cmake", "tickgate-probe.c"] {
        package::fill_in(sh, file, &lib.join("cmake/tickgate"), &[("@TARGETS@", &targets.join(" "))])?;
    }
    for target in &targets {
        let (from, to) = (Package::built(sh, target)?.root.join("lib"), lib.join(target));
        cmd!(sh, "cp -RP {from} {to}").quiet().run()?;
        sh.remove_path(to.join("cmake"))?;
        package::fill_in(sh, "tickgate.pc", &to.join("pkgconfig"), &[("@PREFIX@", "../../..")])?;
    }
    let archive = folder.join(format!("{name}.tar.gz"));
    cmd!(sh, "tar --sort=name --owner=0 --group=0 --numeric-owner -czf {archive} -C {stage} {name}")
        .quiet()
        .run()?;
    Ok(archive)
}

/// Builds and runs the examples with the bundle that is unpacked at `root`, and tries its choices.
pub fn check(sh: &Shell, root: &Path) -> Result<()> {
    let project = Project::with_package(sh, root)?;
    examples::host_program(sh, &project)?;
    let (lib, source) = (format!("lib/{}", tools::host(sh)?), Path::new("ffi/tests/behaviour.c"));
    let support = ["-Iffi/tests/support", "-Iexamples/firmware", "ffi/tests/support/host.c"];
    project.run_with_pkg_config(sh, &lib, source, &support)?;
    for board in [&M0, &M3, &M4, &M33] {
        examples::firmware(sh, &project, &Machine::emulated(sh, board)?)?;
    }
    for &(compiler, flags, expected) in CHOICES {
        check_choice(sh, root, compiler, flags, "", expected)
            .with_context(|| format!("with {compiler} {flags}"))?;
    }
    check_choice(sh, root, ARM, "", M0.target, Ok(M0.target))?;
    check_choice(sh, root, ARM, "-mcpu=cortex-m0", "avr-none", Err("no library for avr-none"))?;
    println!("C: the bundle runs the examples, and chooses or names the library for each core");
    Ok(())
}

/// A choice is right if the library is the `expected` one, and a program links with it.
fn check_choice(
    sh: &Shell,
    root: &Path,
    compiler: &str,
    flags: &str,
    named: &str,
    expected: Result<&str, &str>,
) -> Result<()> {
    let language = if compiler.ends_with("++") { "CXX" } else { "C" };
    let folder = sh.create_temp_dir()?;
    let build = folder.path();
    let configure = cmd!(sh, "cmake -S ffi/tests/choice -B {build} -DCMAKE_PREFIX_PATH={root}")
        .args([format!("-DLANGUAGE={language}"), format!("-DTICKGATE_TARGET={named}")])
        .args([
            format!("-DCMAKE_{language}_COMPILER={compiler}"),
            format!("-DCMAKE_{language}_FLAGS={flags}"),
        ]);
    let target = match expected {
        Ok(target) => target,
        Err(words) => return expect_failure(configure, words),
    };
    output_of(configure)?;
    let commands = output_of(cmd!(sh, "cmake --build {build} --verbose"))?;
    ensure!(commands.contains(&format!("/{target}/libtickgate.a")), "it did not link {target}:\n{commands}");
    Ok(())
}
