//! The playground page, built on the npm package as a user would install it.

use std::net::{Ipv4Addr, TcpListener};
use std::path::PathBuf;

use anyhow::Result;
use xshell::{Shell, cmd};

use crate::{js, tools};

const SOURCE: &str = "examples/playground";

/// The linter of the JavaScript part covers this code too.
pub fn test(sh: &Shell) -> Result<()> {
    let site = build(sh)?;
    let chromium = tools::locate("chromium")?;
    let test = cmd!(sh, "node --test {SOURCE}/page.test.js");
    Ok(test.env("CHROMIUM", chromium).env("SITE", site).run()?)
}

pub fn serve(sh: &Shell) -> Result<()> {
    let site = build(sh)?;
    let bind = |port| TcpListener::bind((Ipv4Addr::LOCALHOST, port))?.local_addr();
    let address = bind(8000).or_else(|_| bind(0))?.to_string();
    println!("The playground is at http://{address}/ (Ctrl-C stops it)");
    // With no `forever`, esbuild would stop at the end of its standard input.
    let options = ["--watch=forever", "--log-level=warning"];
    Ok(cmd!(sh, "node_modules/.bin/esbuild --serve={address} --servedir={site} {options...}")
        .quiet()
        .run()?)
}

/// Returns the folder of static files.
fn build(sh: &Shell) -> Result<PathBuf> {
    let project = tools::scratch("playground");
    js::install(sh, &project)?;
    let (source, site) = (project.join("src"), project.join("site"));
    sh.remove_path(&source)?;
    sh.create_dir(&source)?;
    sh.read_dir(format!("{SOURCE}/src"))?.iter().try_for_each(|file| sh.copy_file(file, &source))?;
    cmd!(
        sh,
        "node_modules/.bin/esbuild {source}/main.js --bundle --minify --log-level=warning --outdir={site}"
    )
    .run()?;
    sh.copy_file(format!("{SOURCE}/index.html"), &site)?;
    Ok(site)
}
