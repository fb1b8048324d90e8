//! The examples and the docs, built as a user would: from the package, outside the checkout.

use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};
use xshell::{Shell, TempDir, cmd};

use super::machine::{Machine, STRICT};
use super::symbols;
use crate::tools::{self, output_of};

/// A temporary folder, and the package that it builds with.
pub struct Project {
    folder: TempDir,
    package: PathBuf,
}

impl Project {
    /// With a copy of `machine`'s own package.
    pub fn of(sh: &Shell, machine: &Machine) -> Result<Self> {
        let folder = sh.create_temp_dir()?;
        let package = folder.path().join("tickgate");
        machine.package.copy_to(sh, &package)?;
        Ok(Self { folder, package })
    }

    pub fn with_package(sh: &Shell, package: &Path) -> Result<Self> {
        Ok(Self { folder: sh.create_temp_dir()?, package: package.into() })
    }

    fn path(&self, name: &str) -> PathBuf {
        self.folder.path().join(name)
    }

    /// Copies an example in and builds it with CMake, in the folder that it returns.
    fn cmake(&self, sh: &Shell, example: &str, options: &[&str]) -> Result<PathBuf> {
        let (source, build, package) = (self.path("source"), self.path("build"), &self.package);
        [&source, &build].iter().try_for_each(|folder| sh.remove_path(folder))?;
        cmd!(sh, "cp -R examples/{example} {source}").quiet().run()?;
        let configure = cmd!(sh, "cmake -S {source} -B {build} -DCMAKE_PREFIX_PATH={package} {options...}");
        output_of(configure.arg("-DCMAKE_COMPILE_WARNING_AS_ERROR=ON"))?;
        output_of(cmd!(sh, "cmake --build {build}"))?;
        Ok(build)
    }

    /// Compiles with the flags that pkg-config gives, which choose the shared library in `lib`, and runs.
    pub fn run_with_pkg_config(&self, sh: &Shell, lib: &str, source: &Path, flags: &[&str]) -> Result<()> {
        let (lib, program) = (self.package.join(lib), self.path("program"));
        let found =
            cmd!(sh, "pkg-config --cflags --libs tickgate").env("PKG_CONFIG_PATH", lib.join("pkgconfig"));
        let found = found.read()?;
        let found = found.split_whitespace();
        cmd!(sh, "gcc {STRICT...} {flags...} {source} {found...} -o {program}").quiet().run()?;
        output_of(sh.cmd(program).env("LD_LIBRARY_PATH", lib)).map(drop)
    }
}

pub fn firmware(sh: &Shell, project: &Project, machine: &Machine) -> Result<()> {
    let board = machine.board.context("firmware needs a board")?;
    let cpu = format!("-DCPU_FLAGS={}", board.cpu_flags.join(";"));
    let addresses = format!("-DCMAKE_EXE_LINKER_FLAGS={}", board.addresses.unwrap_or_default());
    let build = project.cmake(sh, "firmware", &["--toolchain=arm-none-eabi.cmake", &cpu, &addresses])?;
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

pub fn host_program(sh: &Shell, project: &Project) -> Result<()> {
    for library in ["tickgate::tickgate", "tickgate::shared"] {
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

/// Runs each C block of the READMEs and the docs. One without a `main` is the body of one.
pub fn docs(sh: &Shell, host: &Machine) -> Result<()> {
    let project = Project::of(sh, host)?;
    let mut count = 0;
    let pages = sh
        .read_dir("docs")?
        .into_iter()
        .chain(["README.md", "ffi/README.md"].map(|page| tools::root().join(page)));
    for page in pages.filter(|page| page.is_file() && page.extension().is_some_and(|kind| kind == "md")) {
        let text = sh.read_file(&page)?;
        for block in text.split("```c\n").skip(1).filter_map(|rest| rest.split("```").next()) {
            let (includes, body): (Vec<_>, Vec<_>) =
                block.lines().partition(|line| line.starts_with("#include"));
            let wrapped = format!("{}\nint main(void) {{\n{}\n}}\n", includes.join("\n"), body.join("\n"));
            let source = project.path("block.c");
            sh.write_file(&source, if block.contains("int main(") { block } else { &wrapped })?;
            (project.run_with_pkg_config(
                sh,
                "lib",
                &source,
                &["-std=c11", "-pthread", "-include", "tickgate.h"],
            ))
            .with_context(|| format!("in {}:\n{block}", page.display()))?;
            count += 1;
        }
    }
    ensure!(count > 0, "the docs have no C in them");
    Ok(())
}
