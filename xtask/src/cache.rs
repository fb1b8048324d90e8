//! Skips work whose inputs have not changed, and keeps tasks that run at once from doing it together.

use std::fs::File;
use std::hash::{DefaultHasher, Hash, Hasher};
use std::path::Path;

use anyhow::Result;
use xshell::Shell;

use crate::tools;

/// Waits for the lock `name` in `folder`, and holds it until the result is dropped.
pub fn lock(sh: &Shell, folder: &Path, name: &str) -> Result<File> {
    let file = File::create(sh.create_dir(folder)?.join(name).with_extension("lock"))?;
    file.lock()?;
    Ok(file)
}

/// A digest of the names and contents of these files and folders of the workspace.
pub fn digest(sh: &Shell, sources: &[impl AsRef<Path>]) -> Result<String> {
    let mut hasher = DefaultHasher::new();
    sources.iter().try_for_each(|source| hash_tree(sh, &tools::root().join(source), &mut hasher))?;
    Ok(hasher.finish().to_string())
}

fn hash_tree(sh: &Shell, path: &Path, hasher: &mut DefaultHasher) -> Result<()> {
    if !path.is_dir() {
        (path, sh.read_binary_file(path)?).hash(hasher);
    } else if !path.ends_with("__pycache__") {
        sh.read_dir(path)?.iter().try_for_each(|entry| hash_tree(sh, entry, hasher))?;
    }
    Ok(())
}

/// Runs `work`, unless `stamp` says that it last succeeded with these `inputs`.
pub fn unless_done(sh: &Shell, stamp: &Path, inputs: &str, work: impl FnOnce() -> Result<()>) -> Result<()> {
    if sh.read_file(stamp).ok().as_deref() != Some(inputs) {
        sh.remove_path(stamp)?;
        work()?;
        sh.write_file(stamp, inputs)?;
    }
    Ok(())
}
