//! Where things are, and programs that are fetched into target/.

use std::ffi::OsString;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, bail, ensure};
use xshell::{Cmd, Shell, TempDir, cmd};

use crate::cache;

pub const VERSION: &str = env!("CARGO_PKG_VERSION");
pub const LICENCES: [&str; 2] = ["LICENSE-APACHE", "LICENSE-MIT"];

pub fn root() -> &'static Path {
    Path::new(env!("CARGO_MANIFEST_DIR")).parent().expect("xtask lies in the workspace")
}

/// A folder under target/, for what a task builds or installs.
pub fn scratch(name: &str) -> PathBuf {
    root().join("target").join(name)
}

/// The Rust target of this machine.
pub fn host(sh: &Shell) -> Result<String> {
    Ok(cmd!(sh, "rustc --print host-tuple").read()?)
}

pub fn find(program: &str) -> Option<PathBuf> {
    which::which(program).ok()
}

pub fn locate(program: &str) -> Result<PathBuf> {
    find(program).with_context(|| format!("{program} is not on PATH"))
}

/// The `bin` folder of an environment called `name`, with these conda-forge `packages`.
pub fn conda(sh: &Shell, name: &str, packages: &[&str]) -> Result<PathBuf> {
    let _lock = cache::lock(sh, &scratch("tools"), "conda")?;
    let prefix = scratch("tools").join(name);
    cache::unless_done(sh, &prefix.join(".packages"), &packages.join(" "), || {
        if find("micromamba").is_none() {
            bail!("micromamba is missing, and is needed to fetch {} into target/", packages.join(" "));
        }
        sh.remove_path(&prefix)?;
        let create = cmd!(sh, "micromamba create --quiet --yes --prefix {prefix} --channel conda-forge");
        Ok(create.args(packages).run()?)
    })?;
    Ok(prefix.join("bin"))
}

/// A new repository with the checkout's files as they are now, and its URL.
///
/// The checkout's own may be shallow, and pip's partial clone of such a one takes minutes.
pub fn git_url(sh: &Shell) -> Result<(TempDir, String)> {
    let (folder, root) = (sh.create_temp_dir()?, root());
    let path = folder.path();
    let git = || cmd!(sh, "git --git-dir {path}").env("GIT_CONFIG_GLOBAL", "/dev/null");
    output_of(git().args(["init", "--bare"]))?;
    let author = ["-c", "user.name=tickgate", "-c", "user.email=tickgate@example.com"];
    for verb in [["add", "--all"], ["commit", "--message=Copy"]] {
        output_of(git().args(author).arg("--work-tree").arg(root).args(verb))?;
    }
    let url = format!("git+file://{}", path.display());
    Ok((folder, url))
}

/// `PATH`, with `folder` first.
pub fn path_with(folder: &Path) -> Result<OsString> {
    let path = std::env::var_os("PATH").unwrap_or_default();
    Ok(std::env::join_paths([folder.to_owned()].into_iter().chain(std::env::split_paths(&path)))?)
}

/// Runs `command`, and returns its output. A failure shows the end of what it printed.
pub fn output_of(command: Cmd<'_>) -> Result<String> {
    let text = command.to_string();
    let output = command.ignore_status().output()?;
    let (out, err) = (String::from_utf8_lossy(&output.stdout), String::from_utf8_lossy(&output.stderr));
    let last = &out[out.rmatch_indices('\n').nth(20).map_or(0, |(index, _)| index)..];
    if !output.status.success() {
        bail!("`{text}` ended with {}\n{last}\n{err}", output.status);
    }
    Ok(out.into_owned())
}

/// Runs `command`, which must fail, and returns all that it printed.
pub fn failure_of(command: Cmd<'_>) -> Result<String> {
    let text = command.to_string();
    let output = command.ignore_status().output()?;
    ensure!(!output.status.success(), "`{text}` should have failed");
    Ok(String::from_utf8_lossy(&[output.stdout, output.stderr].concat()).into_owned())
}

/// Runs `command`, which must fail and give `cause`, however it wraps its lines.
pub fn expect_failure(command: Cmd<'_>, cause: &str) -> Result<()> {
    let said = failure_of(command)?;
    let unwrapped = said.split_whitespace().collect::<Vec<_>>().join(" ");
    ensure!(unwrapped.contains(cause), "a failure did not say {cause:?}:\n{said}");
    Ok(())
}
