//! Fails on a break of the first release, whose interfaces and tests are in compat/first-release.tar.gz.

use std::path::{Path, PathBuf};

use anyhow::{Result, ensure};
use xshell::{Cmd, Shell, cmd};

use crate::c::machine::{M0, Machine, RV32};
use crate::c::package::HEADER;
use crate::tools::{self, failure_of, output_of};
use crate::{js, python};

/// For the release's Rust tests, which lie in target/compat/NAME/source/core.
const MANIFEST: &str = r#"
package = { name = "first-release", edition = "2024" }
workspace = {}
profile.test.package.tickgate.opt-level = 1

[dev-dependencies]
allocation-counter = "0.8"
anyhow = "1.0"
csv = "1.4"
fastrand = "2.5"
serde = { version = "1.0", features = ["derive"] }
tickgate = { path = "../../../../../core", features = ["std"] }
"#;

/// Where the release's tests assumed something that it never promised, or expected a wrong result.
const AMENDMENTS: &[(&str, &str, &str)] = &[
    // They took version 2 for an example of a snapshot that is too new.
    ("ffi/tests/bad_input.c", "w.buffer[4]++;", "w.buffer[4] = 255;"),
    ("core/tests/snapshots.rs", "newer[4] = 2;", "newer[4] = 255;"),
    ("core/tests/snapshots.rs", "format version 2,", "format version 255,"),
    // They took it that there would be no new errors, and no later version.
    ("ffi/tests/behaviour.c", "result < 100", "result <= TICKGATE_ERROR_OTHER"),
    ("ffi/tests/behaviour.c", "EQUAL(strcmp(tickgate_version(), TICKGATE_VERSION), 0);", ""),
    // Their example of a block that is too long now means the longest one.
    ("core/tests/bounds.rs", r#"block("a", Duration::MAX,"#, r#"block("a", too_long,"#),
    // A corrected result: `t` is the wait until more is left, and never later than Retry-After.
    ("core/tests/helpers.rs", "r=990;t=60", "r=990;t=2"),
];

/// Edits after which the release has something that today's lacks, and what each check must then name.
const FORGERIES: &[(&str, &str, &str, &str)] = &[
    ("ffi/include/tickgate.h", "_ERROR_FULL = 24", "_ERROR_FULL = 99", "TICKGATE_ERROR_FULL = 99"),
    ("ffi/include/tickgate.h", "uint64_t at_ns;", "", "struct tickgate_decision"),
    (
        "python/tickgate/_native.pyi",
        "def remaining(self) -> int",
        "def remaining(self) -> str",
        "it.remaining",
    ),
    ("python/tickgate/_native.pyi", "def stats(", "def gone(", "it.gone"),
    ("python/tickgate/_limiter.py", "= 1_000_000", "= 5", "max_keys"),
    ("wasm/ts/types.ts", "maxKeys?:", "gone?:", "\"gone\""),
    ("wasm/ts/types.ts", "durationMs: number", "durationMs: string", "\"block\""),
    ("wasm/ts/guard.ts", "trustedProxies?: number", "trustedProxies?: string", "'trustedProxies'"),
];

pub fn test(sh: &Shell) -> Result<()> {
    let release = unpack(sh, "release")?;
    js::build(sh)?;
    let lost = lost_from_header(sh, &release)?;
    ensure!(lost.is_empty(), "tickgate.h no longer has: {lost:#?}");
    stubs(sh, &release)?.run()?;
    declarations(sh, &release)?.run()?;
    c_tests(sh, &release)?;
    rust_tests(sh, &release)?;
    forgeries_fail(sh)
}

fn unpack(sh: &Shell, name: &str) -> Result<PathBuf> {
    let folder = tools::scratch("compat").join(name);
    sh.remove_path(&folder)?;
    let release = sh.create_dir(folder.join("source"))?;
    cmd!(sh, "tar -xzf compat/first-release.tar.gz -C {release}").quiet().run()?;
    AMENDMENTS.iter().try_for_each(|(file, old, new)| edit(sh, &release.join(file), old, new))?;
    Ok(release)
}

fn edit(sh: &Shell, file: &Path, old: &str, new: &str) -> Result<()> {
    let text = sh.read_file(file)?;
    ensure!(text.contains(old), "{} has no {old}", file.display());
    Ok(sh.write_file(file, text.replace(old, new))?)
}

fn stubs<'sh>(sh: &'sh Shell, release: &Path) -> Result<Cmd<'sh>> {
    let (bin, work) = (python::linting(sh)?, sh.create_dir(release.with_file_name("python"))?);
    Ok(cmd!(sh, "{bin}/python compat/stubs.py {release} {work}").quiet())
}

fn declarations<'sh>(sh: &'sh Shell, release: &Path) -> Result<Cmd<'sh>> {
    let work = sh.create_dir(release.with_file_name("typescript"))?;
    Ok(cmd!(sh, "node compat/declarations.js {release} {work}").quiet())
}

/// Each macro, enum value, whole struct and prototype of a header, without comments or layout.
fn items(sh: &Shell, header: &Path) -> Result<Vec<String>> {
    let text = cmd!(sh, "gcc -fpreprocessed -dD -E -P -w -xc {header}").read()?;
    let (mut items, mut item) = (Vec::new(), String::new());
    for line in text.lines() {
        item += line;
        let is_in_struct = item.starts_with("typedef struct") && item.contains('{') && !item.contains('}');
        let is_in_prototype = item.matches('(').count() > item.matches(')').count();
        if !(is_in_struct || is_in_prototype || line.ends_with('\\')) {
            items.push(std::mem::take(&mut item).split_whitespace().collect::<Vec<_>>().join(" "));
        }
    }
    Ok(items)
}

fn lost_from_header(sh: &Shell, release: &Path) -> Result<Vec<String>> {
    let (was, now) = (items(sh, &release.join(HEADER))?, items(sh, Path::new(HEADER))?);
    Ok(was.into_iter().filter(|item| !now.contains(item) && !item.contains("TICKGATE_VERSION")).collect())
}

/// The release's tests, compiled with its header and linked with today's library.
fn c_tests(sh: &Shell, release: &Path) -> Result<()> {
    for machine in [Machine::host(sh)?, Machine::emulated(sh, &M0)?, Machine::emulated(sh, &RV32)?] {
        let machine = Machine { sources: release.into(), ..machine };
        for name in ["bad_input", "behaviour"] {
            machine.run_test(sh, &machine.link_test(sh, name, &[])?)?;
        }
        println!("C on {}: the release's header and tests work with today's library", machine.name());
    }
    Ok(())
}

/// The release's tests and examples, in a crate that depends on today's core.
fn rust_tests(sh: &Shell, release: &Path) -> Result<()> {
    let (project, target) = (release.join("core"), tools::scratch(""));
    let _inside = sh.push_dir(&project);
    sh.write_file("Cargo.toml", MANIFEST)?;
    // Today's versions of the dependencies are already fetched.
    sh.copy_file(tools::root().join("Cargo.lock"), &project)?;
    // Left out are the tests of its manual and of the feature `bindings`, which promises nothing.
    ["tests/manual.rs", "tests/shared.rs"].iter().try_for_each(|file| sh.remove_path(file))?;
    let helpers = sh.read_file("tests/helpers.rs")?;
    let public = helpers.split("#[test]\nfn a_line_").next().unwrap_or_default().lines();
    let public: Vec<_> = public.filter(|line| !line.contains("tickgate::bindings")).collect();
    sh.write_file("tests/helpers.rs", public.join("\n"))?;
    let report = output_of(cmd!(sh, "cargo test --no-fail-fast --tests --examples --target-dir {target}"))?;
    println!("Rust: {} of the release's tests pass", report.matches("... ok").count());
    Ok(())
}

fn forgeries_fail(sh: &Shell) -> Result<()> {
    let forged = unpack(sh, "forged")?;
    FORGERIES.iter().try_for_each(|(file, old, new, _)| edit(sh, &forged.join(file), old, new))?;
    let lost = lost_from_header(sh, &forged)?.join("\n");
    let reports = [
        ("ffi", lost),
        ("python", failure_of(stubs(sh, &forged)?)?),
        ("wasm", failure_of(declarations(sh, &forged)?)?),
    ];
    for (file, .., named) in FORGERIES {
        let is_named =
            reports.iter().any(|(folder, report)| file.starts_with(folder) && report.contains(named));
        ensure!(is_named, "a break in {file} did not name {named}: {reports:#?}");
    }
    Ok(())
}
