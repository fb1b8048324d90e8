//! The npm package: building, packing, testing and measuring it.

use std::ffi::OsStr;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};
use xshell::{Shell, cmd};

use crate::conformance::Player;
use crate::toolchain::{self, WASM};
use crate::tools::{self, LICENCES, VERSION};
use crate::{cache, python, system};

/// Where to build wasm-bindgen, so that an install from git can reuse a build of it.
const GLUE_DIR: &str = "TICKGATE_GLUE_DIR";

/// Build tools compile faster without it.
const NO_DEBUG_INFO: [(&str, &str); 1] = [("CARGO_PROFILE_DEV_DEBUG", "false")];

const OTHER_RUNTIMES: &str = r#"{
    "dependencies": { "bun": "1.5.0", "deno": "2.9.6", "jest": "30.5.2", "jest-environment-jsdom": "30.5.2" },
    "allowScripts": { "bun": true, "deno": true }
}"#;

/// Installs the development dependencies and builds the package into wasm/dist. Quick if both are fresh.
pub fn build(sh: &Shell) -> Result<()> {
    let _lock = cache::lock(sh, &tools::scratch("js"), "build")?;
    system::require(sh, &[system::NPM])?;
    // npm has installed them itself before it runs `prepare`.
    if !is_preparing() {
        unless_fresh(sh, "dependencies", &["package-lock.json".into()], "node_modules", || {
            install_dependencies(sh)
        })?;
    }
    let (cargo, profiles) = toolchain::cross_build(sh, WASM)?;
    cargo.args(["--quiet", "--package", "tickgate-wasm", "--profile", "wasm"]).quiet().run()?;
    let module = profiles.join("wasm/tickgate_wasm.wasm");
    let sources = [module.clone(), "wasm/glue/src".into(), file!().into()];
    unless_fresh(sh, "bindings", &sources, "wasm/generated", || bind(sh, &module))?;
    let sources = ["wasm/generated", "wasm/ts", "wasm/build.js", "package.json"];
    unless_fresh(sh, "bundle", &sources.map(PathBuf::from), "wasm/dist", || {
        Ok(cmd!(sh, "node wasm/build.js").run()?)
    })
}

/// They go in target/, like all that a task fetches. Node finds them through a link.
fn install_dependencies(sh: &Shell) -> Result<()> {
    let folder = sh.create_dir(tools::scratch("js/dependencies"))?;
    ["package.json", "package-lock.json"].iter().try_for_each(|file| sh.copy_file(file, &folder))?;
    cmd!(sh, "npm ci --ignore-scripts --no-audit --no-fund --prefix {folder}").run()?;
    cmd!(sh, "rm -rf node_modules").quiet().run()?;
    Ok(cmd!(sh, "ln -s target/js/dependencies/node_modules node_modules").quiet().run()?)
}

/// Writes wasm-bindgen's glue to wasm/generated, and the module's parts to wasm/generated/parts.
fn bind(sh: &Shell, module: &Path) -> Result<()> {
    sh.remove_path("wasm/generated")?;
    let folder = glue_dir();
    let glue = cmd!(sh, "cargo run --quiet --package tickgate-glue --target-dir {folder}");
    glue.arg("--").arg(module).arg("wasm/generated").envs(NO_DEBUG_INFO).run()?;
    let features = &["bulk-memory", "nontrapping-float-to-int", "sign-ext", "reference-types", "multivalue"]
        .map(|feature| format!("--enable-{feature}"));
    for part in sh.read_dir("wasm/generated/parts")? {
        // Functions with like names have like code, which compresses better side by side.
        let passes = ["-Os", "--reorder-functions-by-name"];
        cmd!(sh, "node_modules/.bin/wasm-opt {passes...} {features...} {part} -o {part}").run()?;
    }
    Ok(())
}

/// Builds the package and returns its tarball.
pub fn pack(sh: &Shell) -> Result<PathBuf> {
    build(sh)?;
    let _lock = cache::lock(sh, &tools::scratch("js"), "pack")?;
    let folder = tools::scratch("js/pack");
    let tarball = folder.join(format!("tickgate-{VERSION}.tgz"));
    let files = [&["package.json", "wasm/README.md"][..], &LICENCES].concat();
    let contents: Vec<_> = files.iter().chain(&["wasm/dist"]).map(PathBuf::from).collect();
    unless_fresh(sh, "pack", &contents, &tarball, || {
        // npm takes the README beside package.json, and at the root that is the whole project's.
        let stage = sh.create_temp_dir()?;
        files.iter().try_for_each(|file| sh.copy_file(file, stage.path()))?;
        let inner = sh.create_dir(stage.path().join("wasm"))?;
        cmd!(sh, "cp -R wasm/dist {inner}").quiet().run()?;
        sh.create_dir(&folder)?;
        let _inside = sh.push_dir(stage.path());
        // Both are for building it, which its users cannot and need not do.
        cmd!(sh, "npm pkg delete scripts devDependencies").quiet().run()?;
        Ok(cmd!(sh, "npm pack --silent --pack-destination {folder}").quiet().ignore_stdout().run()?)
    })?;
    Ok(tarball)
}

/// Installs the tarball in `folder`, which becomes a project of ES modules if it is none yet.
pub fn install(sh: &Shell, folder: &Path) -> Result<()> {
    let tarball = pack(sh)?;
    if !sh.path_exists(folder.join("package.json")) {
        sh.write_file(folder.join("package.json"), r#"{ "private": true, "type": "module" }"#)?;
    }
    // npm would keep an earlier build of the same version.
    sh.remove_path(folder.join("node_modules/tickgate"))?;
    let _inside = sh.push_dir(folder);
    Ok(cmd!(sh, "npm install --silent --no-save --no-audit --no-fund {tarball}").run()?)
}

pub fn test(sh: &Shell) -> Result<()> {
    // Building also checks the types.
    let tarball = pack(sh)?;
    let (_repository, url) = tools::git_url(sh)?;
    std::thread::scope(|scope| {
        // Both spend much of their time waiting for downloads, or on one core.
        let from_git = scope.spawn(move || check_install(&Shell::new()?, url.as_ref()));
        lint(sh, &tarball)?;
        test_package(sh)?;
        from_git.join().expect("the install from git does not panic")
    })
}

fn lint(sh: &Shell, tarball: &Path) -> Result<()> {
    cmd!(sh, "cargo clippy --quiet --package tickgate-wasm -- -D warnings").run()?;
    let glue = glue_dir();
    cmd!(sh, "cargo clippy --quiet --package tickgate-glue --target-dir {glue} -- -D warnings")
        .envs(NO_DEBUG_INFO)
        .run()?;
    cmd!(sh, "node_modules/.bin/biome ci --error-on-warnings").run()?;
    cmd!(sh, "node_modules/.bin/publint run --strict {tarball}").run()?;
    Ok(cmd!(sh, "node_modules/.bin/attw --format table-flipped {tarball}").run()?)
}

fn test_package(sh: &Shell) -> Result<()> {
    let project = sh.create_temp_dir()?;
    install(sh, project.path())?;
    let mut files = sh.read_dir("wasm/test")?;
    files.retain(|file| file.to_string_lossy().ends_with(".test.js"));
    cmd!(sh, "node --test --test-reporter=spec --test-concurrency=2 --test-timeout=240000 {files...}")
        .env("PROJECT", project.path())
        .env("CHROMIUM", tools::locate("chromium")?)
        .env("PYTHON", python::venv(sh, "plain", &[])?.join("python"))
        .env("RUNTIMES", other_runtimes(sh)?)
        .run()?;
    Ok(())
}

/// Installs a tarball or a git URL in a new project, as a user would, and uses it.
pub fn check_install(sh: &Shell, source: &OsStr) -> Result<()> {
    let project = sh.create_temp_dir()?;
    let _inside = sh.push_dir(project.path());
    sh.write_file("package.json", "{}")?;
    cmd!(sh, "npm install --no-audit --no-fund --prefer-offline --allow-git=root {source}")
        .env(GLUE_DIR, glue_dir())
        .envs(NO_DEBUG_INFO)
        .env_remove("CARGO_TARGET_DIR")
        .run()?;
    let script =
        "const limiter = new (require('tickgate').Limiter)('1/day'); `${[limiter.allow(), limiter.allow()]}`";
    let verdicts = cmd!(sh, "node --print {script}").read()?;
    ensure!(verdicts == "true,false", "the package from {source:?} answered {verdicts}");
    Ok(())
}

/// The folder of `deno`, `bun` and `jest`. They are too large to fetch for every install from git.
fn other_runtimes(sh: &Shell) -> Result<PathBuf> {
    let folder = tools::scratch("js/runtimes");
    let bin = folder.join("node_modules/.bin");
    unless_fresh(sh, "runtimes", &[file!().into()], &bin, || {
        sh.write_file(folder.join("package.json"), OTHER_RUNTIMES)?;
        Ok(cmd!(sh, "npm install --silent --no-audit --no-fund --prefix {folder}").run()?)
    })?;
    Ok(bin)
}

pub fn players(sh: &Shell) -> Result<Vec<Player>> {
    build(sh)?;
    let player = |(name, runtime): (&str, &'static str)| {
        let sh = sh.clone();
        Player::new(name, move |script| {
            Ok(cmd!(sh, "node wasm/test/support/play.js {runtime} {script}").read()?)
        })
    };
    Ok([("JavaScript in Node", "node"), ("JavaScript in workerd", "workerd")].map(player).into())
}

pub fn bench(sh: &Shell, args: &[String]) -> Result<()> {
    build(sh)?;
    Ok(cmd!(sh, "node wasm/bench/main.js {args...}").quiet().run()?)
}

/// Whether npm is running the script that builds an install from git.
pub fn is_preparing() -> bool {
    std::env::var_os("npm_lifecycle_event").is_some_and(|event| event == "prepare")
}

fn glue_dir() -> PathBuf {
    std::env::var_os(GLUE_DIR).map_or_else(|| tools::scratch("js/glue"), PathBuf::from)
}

/// Runs `make`, unless it has made `product` from the same `sources` before.
fn unless_fresh(
    sh: &Shell,
    name: &str,
    sources: &[PathBuf],
    product: impl AsRef<Path>,
    make: impl FnOnce() -> Result<()>,
) -> Result<()> {
    let stamp = tools::scratch("js").join(name).with_extension("stamp");
    if !sh.path_exists(product) {
        sh.remove_path(&stamp)?;
    }
    cache::unless_done(sh, &stamp, &cache::digest(sh, sources)?, make)
        .with_context(|| format!("the npm package's {name} step failed"))
}
