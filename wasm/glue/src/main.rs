//! `tickgate-glue MODULE FOLDER` writes `bindings.js` and its types to FOLDER, and the module's parts.

mod split;

use std::path::Path;

use anyhow::{Result, bail};
use wasm_bindgen_cli_support::Bindgen;

/// Each part besides the main one, and how the names of its exports start. A program loads only the parts
/// that its imports need.
const PARTS: [(&str, &[&str]); 4] = [
    ("extras", &["rawpool_", "client_key"]),
    ("guard", &["rawguard_", "rawpassage_", "merge_headers"]),
    ("pacer", &["rawpacer_"]),
    ("store", &["rawclient_", "rawsharedpolicy_", "lease_policy"]),
];

fn main() -> Result<()> {
    let arguments: Vec<_> = std::env::args_os().skip(1).collect();
    let [module, folder] = arguments.as_slice() else {
        bail!("usage: tickgate-glue MODULE FOLDER");
    };
    Bindgen::new()
        .input_path(module)
        .out_name("bindings")
        .web(true)?
        .typescript(true)
        .omit_default_module_path(true)
        .remove_producers_section(true)
        .generate(folder)?;
    let folder = Path::new(folder);
    let whole = std::fs::read(folder.join("bindings_bg.wasm"))?;
    std::fs::create_dir_all(folder.join("parts"))?;
    for (name, mut part) in split::split(&whole, &PARTS)? {
        part.emit_wasm_file(folder.join(format!("parts/{name}.wasm")))?;
    }
    Ok(())
}
