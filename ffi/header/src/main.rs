//! Prints `tickgate.h`: cbindgen's declarations, between `top.h` and `bottom.h`.
//!
//! `cargo xtask test c` says how to run it when the committed header is stale.

use std::error::Error;
use std::path::Path;

fn main() -> Result<(), Box<dyn Error>> {
    let here = Path::new(env!("CARGO_MANIFEST_DIR"));
    let mut config = cbindgen::Config::from_file(here.join("cbindgen.toml"))?;
    let top = include_str!("../top.h")
        .replace("@VERSION@", env!("CARGO_PKG_VERSION"))
        .replace("@MAJOR@", env!("CARGO_PKG_VERSION_MAJOR"))
        .replace("@MINOR@", env!("CARGO_PKG_VERSION_MINOR"))
        .replace("@PATCH@", env!("CARGO_PKG_VERSION_PATCH"));
    config.header = Some(top.trim_end().into());
    config.trailer = Some(include_str!("../bottom.h").into());
    cbindgen::generate_with_config(here.join(".."), config)?.write(std::io::stdout());
    Ok(())
}
