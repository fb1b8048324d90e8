//! The library as users get it: header, archive, shared object, CMake package and pkg-config file.

use std::path::{Path, PathBuf};

use anyhow::{Result, bail};
use xshell::{Shell, cmd};

use crate::system::{self, Need};
use crate::tools::{self, LICENCES, VERSION};
use crate::{cache, toolchain};

const SONAME: &str = concat!("libtickgate.so.", env!("CARGO_PKG_VERSION_MAJOR"));

pub const HEADER: &str = "ffi/include/tickgate.h";

/// A folder laid out as `dist/c/TARGET` is, and the GNU tools for its target.
pub struct Package {
    pub root: PathBuf,
    prefix: String,
}

/// The name of every function that the header declares.
pub fn functions(sh: &Shell) -> Result<Vec<String>> {
    let name = |line: &str| {
        let declared =
            ["tickgate_result ", "const char *", "void "].iter().find_map(|kind| line.strip_prefix(kind))?;
        Some(declared.split_once('(')?.0.to_owned())
    };
    Ok(sh.read_file(HEADER)?.lines().filter_map(name).collect())
}

fn is_hosted(target: &str) -> bool {
    !target.contains("-none")
}

/// What the names of the GNU tools for `target` start with, and their package if it is known.
pub fn gnu_tools(sh: &Shell, target: &str) -> Result<(String, Option<Need>)> {
    if let Ok(prefix) = sh.var("CROSS_COMPILE") {
        return Ok((prefix, None));
    }
    let (prefix, need) = match target.split('-').collect::<Vec<_>>()[..] {
        [_, "none", "eabi" | "eabihf"] => ("arm-none-eabi-", system::ARM_BINUTILS),
        [cpu, _, "none", "elf"] if cpu.starts_with("riscv") => {
            ("riscv64-unknown-elf-", system::RISCV_BINUTILS)
        }
        [_, _, "linux", ..] if target == tools::host(sh)? => ("", system::BINUTILS),
        _ => bail!(
            "{target} needs GNU tools for ELF: set CROSS_COMPILE to their prefix, such as aarch64-linux-gnu-"
        ),
    };
    Ok((prefix.into(), Some(need)))
}

/// Copies a file of ffi/package into `folder`, with the versions and these `values` filled in.
pub fn fill_in(sh: &Shell, name: &str, folder: &Path, values: &[(&str, &str)]) -> Result<()> {
    let versions =
        [("@VERSION@", VERSION), ("@MAJOR@", env!("CARGO_PKG_VERSION_MAJOR")), ("@SONAME@", SONAME)];
    let template = sh.read_file(Path::new("ffi/package").join(name))?;
    let text = versions.iter().chain(values).fold(template, |text, (mark, value)| text.replace(mark, value));
    Ok(sh.write_file(folder.join(name), text)?)
}

/// Starts a package at `root` with what is the same for every target.
pub fn lay_out(sh: &Shell, root: &Path) -> Result<()> {
    sh.remove_path(root)?;
    sh.copy_file(HEADER, sh.create_dir(root.join("include"))?)?;
    LICENCES.iter().chain(&["ffi/README.md"]).try_for_each(|file| sh.copy_file(file, root))?;
    let cmake = ["tickgate-config.cmake", "tickgate-config-version.cmake"];
    cmake.iter().try_for_each(|name| fill_in(sh, name, &root.join("lib/cmake/tickgate"), &[]))
}

impl Package {
    /// The package for `target`, under target/. Quick if it is fresh.
    pub fn built(sh: &Shell, target: &str) -> Result<Self> {
        let (prefix, need) = gnu_tools(sh, target)?;
        system::require(sh, need.as_slice())?;
        let (build, built) = toolchain::cross_build(sh, target)?;
        // With an operating system, speed matters more than size. Without one, the profile's "z"
        // does not inline the checks on arguments, which doubles the flash of an algorithm alone.
        let level = if is_hosted(target) { "opt-level=3" } else { "package.tickgate-ffi.opt-level='s'" };
        let level = format!("--config=profile.firmware.{level}");
        let _lock = cache::lock(sh, &tools::scratch("c"), &target.replace('.', "-"))?;
        build.args(["--quiet", "--package=tickgate-ffi", "--profile=firmware", &level]).quiet().run()?;

        let package = Self { root: tools::scratch("c").join(target), prefix };
        let archive = built.join("firmware/libtickgate_ffi.a");
        let sources = [HEADER, "ffi/package", "ffi/README.md", file!()].map(Path::new);
        let inputs = cache::digest(sh, &[&sources[..], &[&archive]].concat())? + &package.prefix;
        cache::unless_done(sh, &package.root.join(".inputs"), &inputs, || {
            package.assemble(sh, target, &archive)
        })?;
        Ok(package)
    }

    fn assemble(&self, sh: &Shell, target: &str, built: &Path) -> Result<()> {
        let work = sh.create_temp_dir()?;
        let object = work.path().join("tickgate.o");
        self.seal(sh, target, built, &object)?;

        lay_out(sh, &self.root)?;
        let (ar, gcc, archive, lib) =
            (self.tool("ar"), self.tool("gcc"), self.archive(), self.root.join("lib"));
        cmd!(sh, "{ar} crsD {archive} {object}").quiet().run()?;
        if is_hosted(target) {
            cmd!(sh, "{gcc} -shared -Wl,-soname,{SONAME} -Wl,-z,defs {object} -o {lib}/{SONAME}")
                .quiet()
                .run()?;
            cmd!(sh, "ln -s {SONAME} {lib}/libtickgate.so").quiet().run()?;
        }
        fill_in(sh, "tickgate.pc", &lib.join("pkgconfig"), &[("@PREFIX@", "../..")])
    }

    /// Copies the package to `root`, without the programs that tests have built in it.
    pub fn copy_to(&self, sh: &Shell, root: &Path) -> Result<()> {
        lay_out(sh, root)?;
        let lib = self.root.join("lib");
        Ok(cmd!(sh, "cp -RP {lib} {root}").quiet().run()?)
    }

    /// Makes one object of what the header's functions reach, in which only they are visible.
    ///
    /// Cargo's archive also offers `memcpy` and the compiler's helpers, which would displace the
    /// program's own, and clash with those of another Rust library.
    fn seal(&self, sh: &Shell, target: &str, archive: &Path, object: &Path) -> Result<()> {
        let (ld, objcopy) = (self.tool("ld"), self.tool("objcopy"));
        let emulation = target.starts_with("riscv32").then_some("-melf32lriscv");
        let roots = functions(sh)?.into_iter().map(|name| format!("--require-defined={name}"));
        cmd!(sh, "{ld} {emulation...} --relocatable --gc-sections {roots...} {archive} -o {object}")
            .quiet()
            .run()?;
        // Embedded bitcode confuses GNU tools, and nothing here unwinds.
        let mut unwanted = vec![".llvmbc", ".llvmcmd", ".ARM.exidx*"];
        if !is_hosted(target) {
            // If one object has this note, the linker warns of each that lacks it, as libgcc's do.
            unwanted.push(".note.GNU-stack");
        }
        let unwanted = unwanted.iter().map(|name| format!("--remove-section={name}"));
        cmd!(sh, "{objcopy} {unwanted...} --strip-debug --wildcard --keep-global-symbol=tickgate_* {object}")
            .quiet()
            .run()?;
        Ok(())
    }

    pub fn tool(&self, name: &str) -> String {
        format!("{}{name}", self.prefix)
    }

    pub fn include(&self) -> PathBuf {
        self.root.join("include")
    }

    pub fn archive(&self) -> PathBuf {
        self.root.join("lib/libtickgate.a")
    }

    /// The bytes of flash and of static RAM in an object or a program.
    pub fn footprint(&self, sh: &Shell, file: &Path) -> Result<(u64, u64)> {
        let size = self.tool("size");
        let table = cmd!(sh, "{size} {file}").read()?;
        let numbers: Vec<u64> = table.split_whitespace().filter_map(|word| word.parse().ok()).collect();
        let [text, data, bss, ..] = numbers[..] else { bail!("{size} printed {table}") };
        Ok((text + data, data + bss))
    }
}
