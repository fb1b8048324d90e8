//! `cargo xtask dist`: builds what a release publishes.

mod checks;

use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
pub use checks::test;
use clap::Subcommand;
use xshell::Shell;

use crate::c::{bundle, package};
use crate::{crates, js, python, system, tools};

#[derive(Subcommand)]
pub enum Package {
    /// The sdist, and the wheels for this system and processor
    Python,
    /// The npm tarball
    Js,
    /// The crates tickgate and tickgate-tokio
    Rust,
    /// The header, the libraries, and CMake and pkg-config files
    C {
        /// A Rust target, such as thumbv6m-none-eabi [default: the host]
        #[arg(long)]
        target: Option<String>,
        /// One archive for the host, Cortex-M and RV32
        #[arg(long, conflicts_with = "target")]
        bundle: bool,
    },
}

pub fn run(sh: &Shell, package: Option<Package>) -> Result<()> {
    if matches!(package, Some(Package::Js)) && js::is_preparing() {
        return js::build(sh);
    }
    let folder = sh.create_dir("dist")?;
    let built = match package {
        Some(package) => package.build(sh, &folder)?,
        None => everything(sh, &folder)?,
    };
    built.iter().for_each(|path| println!("{}", path.display()));
    Ok(())
}

fn everything(sh: &Shell, folder: &Path) -> Result<Vec<PathBuf>> {
    // All at once, and before the minutes that the builds take.
    system::require(sh, &[&bundle::needs(sh)?[..], &[system::PYTHON, system::NPM]].concat())?;
    let mut built = Vec::new();
    for package in [Package::Python, Package::Js, Package::Rust, Package::C { target: None, bundle: true }] {
        built.extend(package.build(sh, folder)?);
    }
    Ok(built)
}

impl Package {
    fn build(self, sh: &Shell, folder: &Path) -> Result<Vec<PathBuf>> {
        match self {
            Self::Python => python::packages::build(sh, folder),
            Self::Js => Ok(vec![copy_into(sh, &js::pack(sh)?, folder)?]),
            Self::Rust => crates::build(sh, folder),
            Self::C { bundle: true, .. } => Ok(vec![bundle::build(sh, folder)?]),
            Self::C { target, .. } => {
                let target = target.map_or_else(|| tools::host(sh), Ok)?;
                let root = folder.join("c").join(&target);
                package::Package::built(sh, &target)?.copy_to(sh, &root)?;
                Ok(vec![root])
            }
        }
    }
}

/// Returns the path of the copy.
pub fn copy_into(sh: &Shell, file: &Path, folder: &Path) -> Result<PathBuf> {
    let copy = folder.join(file.file_name().context("a package has no name")?);
    sh.copy_file(file, &copy)?;
    Ok(copy)
}
