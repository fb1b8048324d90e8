//! The library as users get it: header, archive, shared object, CMake package and pkg-config file.

use std::path::{Path, PathBuf};

use anyhow::{Result, bail};
use xshell::{Shell, cmd};

use crate::tools;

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

/// What the names of the GNU tools for `target` start with.
fn tool_prefix(sh: &Shell, target: &str) -> Result<String> {
    if let Ok(prefix) = sh.var("CROSS_COMPILE") {
        return Ok(prefix);
    }
    let (prefix, package) = match target.split('-').collect::<Vec<_>>()[..] {
        [_, "none", "eabi" | "eabihf"] => ("arm-none-eabi-", "binutils-arm-none-eabi"),
        [cpu, _, "none", "elf"] if cpu.starts_with("riscv") => {
            ("riscv64-unknown-elf-", "binutils-riscv64-unknown-elf")
        }
        [_, _, "linux", ..] if target == tools::host(sh)? => ("", "binutils"),
        _ => bail!(
            "{target} needs GNU tools for ELF: set CROSS_COMPILE to their prefix, such as aarch64-linux-gnu-"
        ),
    };
    tools::debian(sh, &format!("{prefix}objcopy"), &[package])?;
    Ok(prefix.into())
}

impl Package {
    /// Builds the package for `target` in a folder of that name under `parent`.
    pub fn build(sh: &Shell, target: &str, parent: &Path) -> Result<Self> {
        let package = Self { root: parent.join(target), prefix: tool_prefix(sh, target)? };
        let (build, built) = tools::cross_build(sh, target)?;
        // With an operating system, speed matters more than size. Without one, the profile's "z"
        // does not inline the checks on arguments, which doubles the flash of an algorithm alone.
        let level = if is_hosted(target) { "opt-level=3" } else { "package.tickgate-ffi.opt-level='s'" };
        let level = format!("--config=profile.firmware.{level}");
        build.args(["--quiet", "--package=tickgate-ffi", "--profile=firmware", &level]).quiet().run()?;

        let work = sh.create_temp_dir()?;
        let object = work.path().join("tickgate.o");
        package.seal(sh, target, &built.join("firmware/libtickgate_ffi.a"), &object)?;

        sh.remove_path(&package.root)?;
        let lib = sh.create_dir(package.root.join("lib"))?;
        sh.copy_file(HEADER, sh.create_dir(package.include())?)?;
        let (ar, gcc, archive) = (package.tool("ar"), package.tool("gcc"), package.archive());
        cmd!(sh, "{ar} crsD {archive} {object}").quiet().run()?;
        if is_hosted(target) {
            cmd!(sh, "{gcc} -shared -Wl,-soname,{SONAME} -Wl,-z,defs {object} -o {lib}/{SONAME}")
                .quiet()
                .run()?;
            cmd!(sh, "ln -s {SONAME} {lib}/libtickgate.so").quiet().run()?;
        }
        for (folder, name) in [
            ("cmake/tickgate", "tickgate-config.cmake"),
            ("cmake/tickgate", "tickgate-config-version.cmake"),
            ("pkgconfig", "tickgate.pc"),
        ] {
            let text = (sh.read_file(Path::new("ffi/package").join(name))?)
                .replace("@VERSION@", env!("CARGO_PKG_VERSION"))
                .replace("@MAJOR@", env!("CARGO_PKG_VERSION_MAJOR"))
                .replace("@SONAME@", SONAME);
            sh.write_file(lib.join(folder).join(name), text)?;
        }
        Ok(package)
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
