//! The examples and the docs, built as a user would: from the package, outside the checkout.

use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};
use xshell::{Shell, TempDir, cmd};

use super::machine::{Machine, STRICT, output_of};
use super::symbols;
use crate::tools;

/// A temporary folder with a copy of a machine's package.
struct Project {
    folder: TempDir,
}

impl Project {
    fn new(sh: &Shell, machine: &Machine) -> Result<Self> {
        let project = Self { folder: sh.create_temp_dir()? };
        let (from, to) = (&machine.package.root, sh.create_dir(project.path("tickgate"))?);
        cmd!(sh, "cp -R {from}/include {from}/lib {to}").quiet().run()?;
        Ok(project)
    }

    fn path(&self, name: &str) -> PathBuf {
        self.folder.path().join(name)
    }

    /// Copies an example in and builds it with CMake, in the folder that it returns.
    fn cmake(&self, sh: &Shell, example: &str, options: &[&str]) -> Result<PathBuf> {
        for program in ["cmake", "make"] {
            tools::debian(sh, program, &["cmake", "make"])?;
        }
        let (source, build, package) = (self.path("source"), self.path("build"), self.path("tickgate"));
        cmd!(sh, "cp -R examples/{example} {source}").quiet().run()?;
        let configure = cmd!(sh, "cmake -S {source} -B {build} -DCMAKE_PREFIX_PATH={package} {options...}");
        output_of(configure.arg("-DCMAKE_COMPILE_WARNING_AS_ERROR=ON"))?;
        output_of(cmd!(sh, "cmake --build {build}"))?;
        Ok(build)
    }

    /// Compiles with the flags that pkg-config gives, which choose the shared library, and runs.
    fn run_with_pkg_config(&self, sh: &Shell, source: &Path, flags: &[&str]) -> Result<()> {
        tools::debian(sh, "pkg-config", &["pkg-config"])?;
        let (lib, program) = (self.path("tickgate/lib"), self.path("program"));
        let found =
            cmd!(sh, "pkg-config --cflags --libs tickgate").env("PKG_CONFIG_PATH", lib.join("pkgconfig"));
        let found = found.read()?;
        let found = found.split_whitespace();
        cmd!(sh, "gcc {STRICT...} {flags...} {source} {found...} -o {program}").quiet().run()?;
        output_of(sh.cmd(program).env("LD_LIBRARY_PATH", lib)).map(drop)
    }
}

pub fn firmware(sh: &Shell, machine: &Machine) -> Result<()> {
    if cmd!(sh, "arm-none-eabi-gcc -print-file-name=nano.specs").read()? == "nano.specs" {
        tools::apt_install(sh, &["libnewlib-arm-none-eabi"])?;
    }
    let cpu = format!("-DCPU_FLAGS={}", machine.board.context("firmware needs a board")?.cpu_flags.join(";"));
    let project = Project::new(sh, machine)?;
    let build = project.cmake(sh, "firmware", &["--toolchain=arm-none-eabi.cmake", &cpu])?;
    let firmware = build.join("firmware.elf");
    symbols::check_firmware(sh, machine, &firmware)?;

    // The map lists each archive member that was needed, above the symbol that it was needed for.
    let map = sh.read_file(build.join("firmware.map"))?;
    for (library, symbol) in [("libc_nano.a", "(strlen)"), ("libgcc.a", "(__aeabi_uldivmod)")] {
        let mut pairs = map.lines().zip(map.lines().skip(1));
        let found = pairs.any(|(member, need)| member.contains(library) && need.ends_with(symbol));
        ensure!(found, "the firmware did not get {symbol} from {library}");
    }

    // Counting instructions makes the emulated time the same on every run, however busy the host.
    let output = output_of(machine.runner(sh, &firmware).args(["-icount", "shift=4,sleep=off"]))?;
    let expected = sh.read_file("examples/firmware/expected.txt")?;
    ensure!(output == expected, "on {}, the firmware printed:\n{output}", machine.name());
    Ok(())
}

pub fn host_program(sh: &Shell, host: &Machine) -> Result<()> {
    for library in ["tickgate::tickgate", "tickgate::shared"] {
        let project = Project::new(sh, host)?;
        let throttle =
            project.cmake(sh, "c-host", &[&format!("-DTICKGATE_LIBRARY={library}")])?.join("throttle");
        let passed = output_of(cmd!(sh, "{throttle} 2/day").stdin("disk 1\ndisk 2\nfan 1\ndisk 3\nfan 2\n"))?;
        ensure!(passed == "disk 1\ndisk 2\nfan 1\nfan 2\n", "with {library}, throttle passed:\n{passed}");
        let complaint = cmd!(sh, "{throttle} 2/dya").ignore_status().read_stderr()?;
        ensure!(complaint == "2/dya\n  ^\nthrottle: policy text is malformed", "throttle said:\n{complaint}");
    }
    Ok(())
}

pub fn beside_another_rust_library(sh: &Shell, host: &Machine) -> Result<()> {
    let (ours, include) = (host.package.archive(), host.package.include());
    let (theirs, program) = (host.program("libneighbour.a"), host.program("neighbour"));
    cmd!(sh, "rustc --edition=2024 --crate-type=staticlib ffi/tests/neighbour/neighbour.rs -o {theirs}")
        .quiet()
        .run()?;
    for archives in [[&ours, &theirs], [&theirs, &ours]] {
        let compile =
            cmd!(sh, "g++ -std=c++17 {STRICT...} -I{include} ffi/tests/neighbour/main.cpp -o {program}");
        compile.args(archives).args(["-pthread", "-ldl"]).quiet().run()?;
        output_of(sh.cmd(&program))?;
    }
    Ok(())
}

/// Runs each C block of the README and the docs. One without a `main` is the body of one.
pub fn docs(sh: &Shell, host: &Machine) -> Result<()> {
    let project = Project::new(sh, host)?;
    let mut count = 0;
    let pages = sh.read_dir("docs")?.into_iter().chain([tools::root().join("README.md")]);
    for page in pages.filter(|page| page.is_file() && page.extension().is_some_and(|kind| kind == "md")) {
        let text = sh.read_file(&page)?;
        for block in text.split("```c\n").skip(1).filter_map(|rest| rest.split("```").next()) {
            let (includes, body): (Vec<_>, Vec<_>) =
                block.lines().partition(|line| line.starts_with("#include"));
            let wrapped = format!("{}\nint main(void) {{\n{}\n}}\n", includes.join("\n"), body.join("\n"));
            let source = project.path("block.c");
            sh.write_file(&source, if block.contains("int main(") { block } else { &wrapped })?;
            (project.run_with_pkg_config(sh, &source, &["-std=c11", "-pthread", "-include", "tickgate.h"]))
                .with_context(|| format!("in {}:\n{block}", page.display()))?;
            count += 1;
        }
    }
    ensure!(count > 0, "the docs have no C in them");
    Ok(())
}
