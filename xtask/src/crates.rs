//! The two crates that a release publishes.

use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use xshell::{Shell, cmd};

use crate::tools::{self, VERSION};

/// Builds their archives into `folder`, and returns their paths.
pub fn build(sh: &Shell, folder: &Path) -> Result<Vec<PathBuf>> {
    let target = tools::scratch("");
    // Cargo's own check would keep the first archive of the core that it ever unpacked at this version.
    cmd!(sh, "cargo package --quiet --allow-dirty --no-verify --target-dir {target}")
        .args(["--package", "tickgate", "--package", "tickgate-tokio"])
        .quiet()
        .run()?;
    let archive = |name| target.join(format!("package/{name}-{VERSION}.crate"));
    ["tickgate", "tickgate-tokio"]
        .iter()
        .map(|name| crate::dist::copy_into(sh, &archive(name), folder))
        .collect()
}

/// Adds the unpacked crates to a new project with every feature, and runs the program of each one's README.
pub fn check(sh: &Shell, core: &Path, tokio: &Path) -> Result<()> {
    let (folder, target) = (sh.create_temp_dir()?, tools::scratch(""));
    let _inside = sh.push_dir(folder.path());
    cmd!(sh, "cargo init --quiet --vcs none --name newcomer").quiet().run()?;
    let manifest = format!(
        "{}tickgate = {{ version = '{VERSION}', features = ['std'] }}\n\
         tickgate-tokio = {{ version = '{VERSION}', features = ['axum', 'io', 'redis', 'tonic'] }}\n\
         tokio = {{ version = '1', features = ['macros', 'rt-multi-thread'] }}\n\
         [patch.crates-io]\n\
         tickgate.path = {core:?}\n\
         tickgate-tokio.path = {tokio:?}\n",
        sh.read_file("Cargo.toml")?
    );
    sh.write_file("Cargo.toml", manifest)?;
    for unpacked in [core, tokio] {
        let readme = sh.read_file(unpacked.join("README.md"))?;
        let program = readme.split("```rust\n").nth(1).and_then(|rest| rest.split("```").next());
        sh.write_file("src/main.rs", program.context("a crate's README has no program")?)?;
        cmd!(sh, "cargo run --quiet --target-dir {target}").run()?;
    }
    Ok(())
}
