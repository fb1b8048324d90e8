//! Compiles and runs C on the host and on emulated microcontrollers.

use std::path::{Path, PathBuf};

use anyhow::Result;
use xshell::{Cmd, Shell, cmd};

use super::package::Package;
use crate::system::{self, ARM_GCC, ARM_QEMU, GXX, Need, RISCV_GCC, RISCV_QEMU, VALGRIND};
use crate::tools::{self, output_of};

pub const STRICT: [&str; 4] = ["-Wall", "-Wextra", "-pedantic", "-Werror"];

pub struct Board {
    pub name: &'static str,
    pub target: &'static str,
    pub cpu_flags: &'static [&'static str],
    /// Start-up code and a linker script.
    start: [&'static str; 2],
    /// A linker flag, if its memory is not where the linker script has it.
    pub addresses: Option<&'static str>,
    needs: &'static [Need],
    qemu: &'static str,
    model: &'static str,
}

const CORTEX_M: [&str; 2] = ["examples/firmware/startup.c", "-Texamples/firmware/cortex-m.ld"];

pub const M0: Board = Board {
    name: "Cortex-M0",
    target: "thumbv6m-none-eabi",
    cpu_flags: &["-mcpu=cortex-m0"],
    start: CORTEX_M,
    addresses: None,
    needs: &[ARM_GCC, ARM_QEMU],
    qemu: "qemu-system-arm",
    model: "microbit",
};

pub const M3: Board = Board {
    name: "Cortex-M3",
    target: "thumbv7m-none-eabi",
    cpu_flags: &["-mcpu=cortex-m3"],
    model: "mps2-an385",
    ..M0
};

pub const M4: Board = Board {
    name: "Cortex-M4F",
    target: "thumbv7em-none-eabihf",
    cpu_flags: &["-mcpu=cortex-m4", "-mfloat-abi=hard", "-mfpu=fpv4-sp-d16"],
    model: "mps2-an386",
    ..M0
};

pub const M33: Board = Board {
    name: "Cortex-M33",
    target: "thumbv8m.main-none-eabihf",
    cpu_flags: &["-mcpu=cortex-m33", "-mfloat-abi=hard", "-mfpu=fpv5-sp-d16"],
    // It starts in the secure state.
    addresses: Some("-Wl,--defsym=flash_origin=0x10000000,--defsym=ram_origin=0x38000000"),
    model: "mps2-an505",
    ..M0
};

pub const RV32: Board = Board {
    name: "RV32IMC",
    target: "riscv32imc-unknown-none-elf",
    // GCC has no libgcc for rv32imc itself; these flags choose one that it can run.
    cpu_flags: &["-march=rv32im", "-mabi=ilp32"],
    start: ["ffi/tests/support/riscv.S", "-Tffi/tests/support/riscv.ld"],
    addresses: None,
    needs: &[RISCV_GCC, RISCV_QEMU],
    qemu: "qemu-system-riscv32",
    model: "virt,firmware=none",
};

/// Each is tested, and has a library in the bundle.
pub const BOARDS: [&Board; 5] = [&M0, &M3, &M4, &M33, &RV32];

/// The tests need more flash than a micro:bit has, and the vectors more RAM.
const TEST_FLASH: u32 = 512 << 10;
const TEST_RAM: u32 = 4 << 20;

/// The flag that links for more memory than the example's part has.
pub fn memory(flash: u32, ram: u32, stack: u32) -> String {
    format!("-Wl,--defsym=flash_size={flash},--defsym=ram_size={ram},--defsym=stack_size={stack}")
}

/// The host or a board, with the library built for it.
pub struct Machine {
    pub board: Option<&'static Board>,
    pub package: Package,
    /// The tree whose header and tests it compiles.
    pub sources: PathBuf,
}

impl Machine {
    pub fn host(sh: &Shell) -> Result<Self> {
        system::require(sh, &[GXX, VALGRIND])?;
        Ok(Self {
            board: None,
            package: Package::built(sh, &tools::host(sh)?)?,
            sources: tools::root().into(),
        })
    }

    pub fn emulated(sh: &Shell, board: &'static Board) -> Result<Self> {
        system::require(sh, board.needs)?;
        Ok(Self {
            board: Some(board),
            package: Package::built(sh, board.target)?,
            sources: tools::root().into(),
        })
    }

    /// The host, and then the boards.
    pub fn all(sh: &Shell) -> Result<Vec<Self>> {
        [Self::host(sh)].into_iter().chain(BOARDS.map(|board| Self::emulated(sh, board))).collect()
    }

    pub fn name(&self) -> &'static str {
        self.board.map_or("the host", |board| board.name)
    }

    /// Where to put a program that is built for this machine.
    pub fn program(&self, name: &str) -> PathBuf {
        self.package.root.join(name)
    }

    /// The compiler, set up for this machine and its header.
    pub fn compiler<'sh>(&self, sh: &'sh Shell) -> Cmd<'sh> {
        let (gcc, include) = (self.package.tool("gcc"), self.sources.join("ffi/include"));
        let command = cmd!(sh, "{gcc} {STRICT...} -I{include} -Iexamples/firmware").quiet();
        match self.board {
            Some(board) => command.args(board.cpu_flags).arg("-ffreestanding"),
            None => command,
        }
    }

    /// Links `inputs` with the library. A board gets start-up code and a console, and no libc.
    pub fn link(&self, sh: &Shell, name: &str, inputs: &[&str]) -> Result<PathBuf> {
        let program = self.program(name);
        let mut command = self.compiler(sh).arg("-o").arg(&program).args(inputs).arg(self.package.archive());
        if let Some(board) = self.board {
            command = (command.args(board.addresses).args(board.start).arg("examples/firmware/console.c"))
                .args(["-nostdlib", "-lgcc", "-Wl,--gc-sections,--fatal-warnings"]);
        }
        command.run()?;
        Ok(program)
    }

    /// Builds a file of ffi/tests.
    pub fn link_test(&self, sh: &Shell, name: &str, flags: &[&str]) -> Result<PathBuf> {
        let tests = self.sources.join("ffi/tests").display().to_string();
        let (source, support) = (format!("{tests}/{name}.c"), format!("-I{tests}/support"));
        let memory = memory(TEST_FLASH, TEST_RAM, 256 << 10);
        let platform: &[&str] = match self.board {
            Some(_) => &["ffi/tests/support/board.c", &memory],
            None => &["ffi/tests/support/host.c"],
        };
        self.link(sh, name, &[&["-std=c99", "-g", &support, &source], platform, flags].concat())
    }

    /// The command that runs `program`: under valgrind, which sees into the library too, or in QEMU.
    pub fn runner<'sh>(&self, sh: &'sh Shell, program: &Path) -> Cmd<'sh> {
        let Some(Board { qemu, model, .. }) = self.board else {
            return cmd!(sh, "valgrind --quiet --error-exitcode=1 {program}");
        };
        let console = ["-chardev", "stdio,id=out", "-semihosting-config", "enable=on,chardev=out"];
        cmd!(sh, "timeout 300 {qemu} -M {model} -nodefaults -display none {console...} -kernel {program}")
            .stdin("")
    }

    /// Runs what `link_test` built.
    pub fn run_test(&self, sh: &Shell, program: &Path) -> Result<String> {
        let grown = self.board.is_some_and(|board| board.model == M0.model);
        let sizes = [format!("nrf51-soc.flash-size={TEST_FLASH}"), format!("nrf51-soc.sram-size={TEST_RAM}")];
        let more_memory = sizes.iter().filter(|_| grown).flat_map(|size| ["-global", size]);
        output_of(self.runner(sh, program).args(more_memory))
    }
}
