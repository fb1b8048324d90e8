//! `cargo xtask`: builds, tests and measures every package, setting up what it needs.

mod adapters;
mod c;
mod cache;
mod compat;
mod conformance;
mod crates;
mod dist;
mod js;
mod parts;
mod playground;
mod python;
mod replay;
mod rust;
mod shared;
mod system;
mod tokio;
mod toolchain;
mod tools;

use std::path::PathBuf;
use std::process::ExitCode;

use anyhow::Result;
use clap::{Parser, ValueEnum};
use xshell::Shell;

use crate::parts::Part;

#[derive(Parser)]
#[command(bin_name = "cargo xtask", about = "Builds, tests and measures tickgate")]
enum Task {
    /// Lint and test the given parts, or everything. Installs missing system packages
    Test { parts: Vec<Part> },
    /// Run vector files, or the project's own, through every language
    Conformance {
        files: Vec<PathBuf>,
        /// Only through this part
        #[arg(long)]
        only: Vec<Part>,
    },
    /// Measure one suite beside its peers, or all of them
    Bench {
        suite: Option<Suite>,
        /// Passed on to the suite
        #[arg(last = true)]
        args: Vec<String>,
    },
    /// Build everything that a release publishes, or one package, into dist/
    Dist {
        #[command(subcommand)]
        package: Option<dist::Package>,
    },
    /// Build the playground and serve it on loopback
    Playground,
    /// Build the Python package and run its `tickgate` command, such as `run demo`
    Run {
        #[arg(trailing_var_arg = true, allow_hyphen_values = true)]
        args: Vec<String>,
    },
}

#[derive(Clone, Copy, ValueEnum)]
enum Suite {
    Rust,
    Tokio,
    Python,
    Js,
    C,
    Redis,
    Overload,
    Clients,
    Replay,
}

impl Suite {
    fn bench(self, sh: &Shell, args: &[String]) -> Result<()> {
        match self {
            Self::Rust => rust::bench(sh, args),
            Self::Tokio => tokio::bench(sh, args),
            Self::Python => python::bench(sh, args),
            Self::Js => js::bench(sh, args),
            Self::C => c::bench(sh, args),
            Self::Redis => shared::bench(sh, args),
            Self::Overload => python::overload(sh, args),
            Self::Clients => python::clients(sh, args),
            Self::Replay => replay::bench(sh, args),
        }
    }
}

fn or_all<T: ValueEnum>(chosen: &[T]) -> &[T] {
    if chosen.is_empty() { T::value_variants() } else { chosen }
}

fn main() -> ExitCode {
    let Err(error) = run(Task::parse()) else {
        return ExitCode::SUCCESS;
    };
    eprintln!("error: {error:#}");
    ExitCode::FAILURE
}

fn run(task: Task) -> Result<()> {
    let sh = &Shell::new()?;
    sh.change_dir(tools::root());
    match task {
        Task::Test { parts } => parts::test(sh, &parts),
        Task::Conformance { files, only } => {
            let vectors = conformance::Vectors::read(sh, &files)?;
            or_all(&only).iter().try_for_each(|part| vectors.check(part.players(sh)?))
        }
        Task::Bench { suite, args } => {
            or_all(suite.as_slice()).iter().try_for_each(|suite| suite.bench(sh, &args))
        }
        Task::Dist { package } => dist::run(sh, package),
        Task::Playground => playground::serve(sh),
        Task::Run { args } => {
            system::install(sh, &[system::PYTHON])?;
            replay::run(sh, &args)
        }
    }
}
