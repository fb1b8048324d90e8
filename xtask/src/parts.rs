//! The parts of `cargo xtask test`, what each needs, and the order in which they run.

use std::time::Instant;

use anyhow::{Context, Result, anyhow};
use clap::ValueEnum;
use xshell::{Shell, cmd};

use crate::conformance::{self, Player, Vectors};
use crate::system::{self, CHROMIUM, GXX, MUSL, NPM, Need, PYTHON, REDIS};
use crate::{adapters, c, compat, dist, js, playground, python, replay, rust, shared, tokio, tools};

#[derive(Clone, Copy, Debug, PartialEq, ValueEnum)]
pub enum Part {
    Rust,
    Tokio,
    Python,
    Js,
    C,
    Shared,
    Adapters,
    Replay,
    Playground,
    Compat,
    Dist,
}

/// These mostly compile, and the rest mostly use one core. So each list runs meanwhile, at low priority.
const MEANWHILE: [&[Part]; 2] = [&[Part::Rust, Part::Tokio, Part::Compat], &[Part::C, Part::Dist]];

impl Part {
    fn needs(self) -> Vec<Need> {
        match self {
            Self::Rust => vec![GXX],
            Self::Tokio => Vec::new(),
            Self::Python | Self::Replay => vec![PYTHON],
            Self::Js => vec![NPM, PYTHON, CHROMIUM],
            Self::C => c::NEEDS.into(),
            Self::Shared | Self::Adapters => vec![NPM, PYTHON, REDIS],
            Self::Playground => vec![NPM, CHROMIUM],
            Self::Compat => [c::NEEDS, &[NPM, PYTHON]].concat(),
            Self::Dist => [c::NEEDS, &[NPM, PYTHON, MUSL]].concat(),
        }
    }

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
            Self::Compat => compat::test(sh),
            Self::Dist => dist::test(sh),
        }
    }

    pub fn players(self, sh: &Shell) -> Result<Vec<Player>> {
        match self {
            Self::Rust => Ok(vec![conformance::rust_player()]),
            Self::Tokio => tokio::players(sh),
            Self::Python => python::players(sh),
            Self::Js => js::players(sh),
            Self::C => c::players(sh),
            Self::Shared => shared::players(sh),
            Self::Adapters | Self::Replay | Self::Playground | Self::Compat | Self::Dist => Ok(Vec::new()),
        }
    }
}

/// Installs what the `chosen` parts need and tests them, or all if there are none.
pub fn test(sh: &Shell, chosen: &[Part]) -> Result<()> {
    let needs: Vec<_> = crate::or_all(chosen).iter().flat_map(|part| part.needs()).collect();
    system::install(sh, &needs)?;
    system::install_linters(sh)?;
    // Both slow a build down, for the sake of editing and debugging.
    sh.set_var("CARGO_INCREMENTAL", "0");
    sh.set_var("CARGO_PROFILE_DEV_DEBUG", "0");
    // Containers often switch this cache off, and then each server that a test starts compiles its framework.
    sh.set_var("PYTHONDONTWRITEBYTECODE", "");
    sh.set_var("PYTHONPYCACHEPREFIX", tools::scratch("python/bytecode"));
    sh.set_var(python::packages::USE_PUBLISHED, "1");
    if chosen.is_empty() { test_everything(sh) } else { test_in_turn(sh, chosen) }
}

fn test_in_turn(sh: &Shell, parts: &[Part]) -> Result<()> {
    let vectors = Vectors::read(sh, &[])?;
    for part in parts {
        let start = Instant::now();
        part.test(sh).with_context(|| format!("the {part:?} tests failed"))?;
        vectors.check(part.players(sh)?)?;
        println!("== {part:?} passed in {} s", start.elapsed().as_secs());
    }
    Ok(())
}

fn test_everything(sh: &Shell) -> Result<()> {
    let this = &std::env::current_exe()?;
    let mut others = Part::value_variants().to_vec();
    others.retain(|part| !MEANWHILE.concat().contains(part));
    std::thread::scope(|scope| {
        let meanwhile = MEANWHILE.map(|parts| {
            let (sh, names) = (sh.clone(), parts.iter().map(|part| format!("{part:?}").to_lowercase()));
            scope.spawn(move || cmd!(sh, "nice -n 19 {this} test {names...}").ignore_status().output())
        });
        let mut tested = test_in_turn(sh, &others);
        for (parts, thread) in MEANWHILE.iter().zip(meanwhile) {
            let output = thread.join().expect("running a command does not panic")?;
            print!("{}", String::from_utf8_lossy(&output.stdout));
            eprint!("{}", String::from_utf8_lossy(&output.stderr));
            if !output.status.success() {
                tested = tested.and(Err(anyhow!("one of {parts:?} failed, as shown above")));
            }
        }
        tested
    })
}
