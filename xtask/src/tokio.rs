//! The crate `tickgate-tokio`. Its tests that need Redis are among the shared ones.

use std::path::PathBuf;

use anyhow::Result;
use xshell::{Shell, cmd};

use crate::conformance::Player;
use crate::tools;

pub fn test(sh: &Shell) -> Result<()> {
    lint(sh)?;
    Ok(cmd!(sh, "cargo test --quiet --package tickgate-tokio --test local").run()?)
}

fn lint(sh: &Shell) -> Result<()> {
    for features in ["", "io", "redis", "tower"] {
        cmd!(sh, "cargo clippy --quiet --package tickgate-tokio --features={features} -- -D warnings")
            .run()?;
    }
    let both = ["--package", "tickgate-tokio", "--package", "tickgate-tokio-bench"];
    cmd!(sh, "cargo clippy --quiet {both...} --all-targets -- -D warnings").run()?;
    let doc = cmd!(sh, "cargo doc --quiet --no-deps --package tickgate-tokio --all-features");
    Ok(doc.env("RUSTDOCFLAGS", "-D warnings").run()?)
}

/// Builds the examples, and returns the program that plays this crate's part beside other languages.
pub fn peer(sh: &Shell) -> Result<PathBuf> {
    cmd!(sh, "cargo build --quiet --profile test --package tickgate-tokio --examples").quiet().run()?;
    Ok(tools::scratch("debug/examples/peer"))
}

pub fn players(sh: &Shell) -> Result<Vec<Player>> {
    let (peer, sh) = (peer(sh)?, sh.clone());
    Ok(vec![Player::new(
        "Rust on tokio",
        move |script| Ok(cmd!(sh, "{peer} play local '' {script}").read()?),
    )])
}

pub fn bench(sh: &Shell, args: &[String]) -> Result<()> {
    // Cargo's default release profile, which is what a service has.
    let profile = [("CARGO_PROFILE_RELEASE_LTO", "false"), ("CARGO_PROFILE_RELEASE_CODEGEN_UNITS", "16")];
    Ok(cmd!(sh, "cargo run --quiet --release --package tickgate-tokio-bench -- {args...}")
        .envs(profile)
        .run()?)
}
