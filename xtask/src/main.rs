//! `cargo xtask`: builds, tests and measures every package, setting up what it needs.

mod adapters;
mod c;
mod cache;
mod conformance;
mod js;
mod playground;
mod python;
mod replay;
mod rust;
mod shared;
mod tokio;
mod tools;

use std::path::PathBuf;
use std::process::ExitCode;
use std::time::Instant;

use anyhow::{Context, Result, ensure};
use clap::{Parser, Subcommand, ValueEnum};
use xshell::{Shell, cmd};

#[derive(Parser)]
#[command(bin_name = "cargo xtask", about = "Builds, tests and measures tickgate")]
enum Task {
    /// Lint and test the given parts, or everything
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
    /// Build a package into dist/
    #[command(subcommand)]
    Dist(Package),
    /// Build the playground and serve it on loopback
    Playground,
    /// Build the Python package and run its `tickgate` command, such as `run demo`
    Run {
        #[arg(trailing_var_arg = true, allow_hyphen_values = true)]
        args: Vec<String>,
    },
}

#[derive(Clone, Copy, Debug, ValueEnum)]
enum Part {
    Rust,
    Tokio,
    Python,
    Js,
    C,
    Shared,
    Adapters,
    Replay,
    Playground,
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

#[derive(Subcommand)]
enum Package {
    /// The wheel and the sdist
    Python,
    /// The npm tarball
    Js,
    /// The header, the libraries, and CMake and pkg-config files
    C {
        /// A Rust target, such as thumbv6m-none-eabi [default: the host]
        #[arg(long)]
        target: Option<String>,
    },
}

impl Part {
    fn test(self, sh: &Shell) -> Result<()> {
        match self {
            Self::Rust => rust::test(sh),
            Self::Tokio => tokio::test(sh),
            Self::Python => python::test(sh),
            Self::Js => js::test(sh),
            Self::C => c::test(sh),
            Self::Shared => shared::test(sh),
            Self::Adapters => adapters::test(sh),
            Self::Replay => replay::test(sh),
            Self::Playground => playground::test(sh),
        }
    }

    fn players(self, sh: &Shell) -> Result<Vec<conformance::Player>> {
        match self {
            Self::Rust => Ok(vec![conformance::rust_player()]),
            Self::Tokio => tokio::players(sh),
            Self::Python => python::players(sh),
            Self::Js => js::players(sh),
            Self::C => c::players(sh),
            Self::Shared => shared::players(sh),
            Self::Adapters | Self::Replay | Self::Playground => Ok(Vec::new()),
        }
    }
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
        Task::Test { parts } if parts.is_empty() => test_everything(sh),
        Task::Test { parts } => test(sh, &parts),
        Task::Conformance { files, only } => {
            let vectors = conformance::Vectors::read(sh, &files)?;
            or_all(&only).iter().try_for_each(|part| vectors.check(part.players(sh)?))
        }
        Task::Bench { suite, args } => {
            or_all(suite.as_slice()).iter().try_for_each(|suite| suite.bench(sh, &args))
        }
        Task::Dist(Package::Python) => python::dist(sh),
        Task::Dist(Package::Js) => js::dist(sh),
        Task::Dist(Package::C { target }) => c::dist(sh, target.as_deref()),
        Task::Playground => playground::serve(sh),
        Task::Run { args } => replay::run(sh, &args),
    }
}

fn test(sh: &Shell, parts: &[Part]) -> Result<()> {
    let vectors = conformance::Vectors::read(sh, &[])?;
    for part in parts {
        let start = Instant::now();
        part.test(sh).with_context(|| format!("the {part:?} tests failed"))?;
        vectors.check(part.players(sh)?)?;
        println!("== {part:?} passed in {} s", start.elapsed().as_secs());
    }
    Ok(())
}

/// Three parts mostly compile, and the rest mostly use one core. So those three run meanwhile, at the lowest
/// priority.
fn test_everything(sh: &Shell) -> Result<()> {
    let (this, own) = (std::env::current_exe()?, sh.clone());
    let others =
        Part::value_variants().iter().filter(|part| !matches!(part, Part::Rust | Part::Tokio | Part::C));
    std::thread::scope(|scope| {
        let meanwhile =
            scope.spawn(move || cmd!(own, "nice -n 19 {this} test rust tokio c").ignore_status().output());
        let tested = test(sh, &others.copied().collect::<Vec<_>>());
        let output = meanwhile.join().expect("running a command does not panic")?;
        print!("{}", String::from_utf8_lossy(&output.stdout));
        eprint!("{}", String::from_utf8_lossy(&output.stderr));
        tested?;
        ensure!(output.status.success(), "the Rust, Tokio or C tests failed, as shown above");
        Ok(())
    })
}
