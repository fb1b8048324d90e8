//! The core crate: lints, tests, the fuzzer, and builds for targets with no allocator.

use anyhow::{Result, ensure};
use xshell::{Shell, cmd};

use crate::toolchain::{self, WASM};
use crate::tools;

const BARE_TARGETS: [&str; 3] = ["thumbv6m-none-eabi", "riscv32imc-unknown-none-elf", WASM];

/// Crates that stand outside the workspace.
const SIDE_CRATES: [&str; 3] = ["core/bench", "core/fuzz", "core/link-check"];

/// What `cargo fuzz` passes to the compiler, less the sanitizers that need a nightly one.
const COVERAGE: &str = "-Cpasses=sancov-module -Cllvm-args=-sanitizer-coverage-level=4 \
    -Cllvm-args=-sanitizer-coverage-inline-8bit-counters -Cllvm-args=-sanitizer-coverage-pc-table \
    -Cllvm-args=-sanitizer-coverage-trace-compares";

pub fn test(sh: &Shell) -> Result<()> {
    lint(sh)?;
    cmd!(sh, "cargo test --quiet --package tickgate").run()?;
    examples(sh)?;
    link_without_allocator(sh)?;
    fuzz(sh)
}

pub fn bench(sh: &Shell, args: &[String]) -> Result<()> {
    let folder = tools::scratch("side");
    Ok(cmd!(
        sh,
        "cargo run --quiet --release --manifest-path core/bench/Cargo.toml --target-dir {folder} -- {args...}"
    )
    .run()?)
}

fn lint(sh: &Shell) -> Result<()> {
    cmd!(sh, "cargo fmt --all --check").run()?;
    for features in ["", "alloc", "bindings", "std"] {
        cmd!(sh, "cargo clippy --quiet --package tickgate --features={features} -- -D warnings").run()?;
    }
    cmd!(sh, "cargo clippy --quiet --package tickgate --package xtask --all-targets -- -D warnings").run()?;
    cmd!(sh, "cargo doc --quiet --no-deps --package tickgate --features std")
        .env("RUSTDOCFLAGS", "-D warnings")
        .run()?;
    let folder = tools::scratch("side");
    for side in SIDE_CRATES {
        cmd!(sh, "cargo fmt --check --manifest-path {side}/Cargo.toml").run()?;
        // Checking links nothing, so libFuzzer need not be compiled for it.
        cmd!(
            sh,
            "cargo clippy --quiet --manifest-path {side}/Cargo.toml --target-dir {folder} -- -D warnings"
        )
        .env("CUSTOM_LIBFUZZER_PATH", "/libunused.a")
        .run()?;
    }
    Ok(())
}

fn examples(sh: &Shell) -> Result<()> {
    let folder = sh.create_temp_dir()?;
    let file = folder.path().join("traffic.csv");
    sh.write_file(&file, "time,key,bytes\n0,a,600\n0.5,a,600\n0.5,\"b,c\",10\n1,a,100\n")?;
    for (policy, expected) in [("1/s", "admitted 3 of 4"), ("500 bytes/min; 9/s", "admitted 2 of 4")] {
        let output =
            cmd!(sh, "cargo run --quiet --profile test --example replay -- {file} {policy}").read()?;
        ensure!(output == expected, "replay under {policy} printed {output:?}");
    }
    let output = cmd!(sh, "cargo run --quiet --profile test --example textbook").read()?;
    ensure!(
        sh.read_file("docs/algorithms.md")?.contains(output.trim()),
        "docs/algorithms.md should show:\n{output}"
    );
    Ok(())
}

fn link_without_allocator(sh: &Shell) -> Result<()> {
    let build = |target| -> Result<_> {
        Ok(toolchain::cross_build(sh, target)?.0.args([
            "--quiet",
            "--manifest-path",
            "core/link-check/Cargo.toml",
        ]))
    };
    for target in BARE_TARGETS {
        build(target)?.run()?;
    }
    // The same program must fail once it does need an allocator, or the check shows nothing.
    let control = build(WASM)?.args(["--features", "tickgate/alloc"]).ignore_status().read_stderr()?;
    ensure!(control.contains("no global memory allocator"), "the link check missed an allocator:\n{control}");
    Ok(())
}

/// A short, seeded run. For a long one: `cargo fuzz run parsers`, in core/.
fn fuzz(sh: &Shell) -> Result<()> {
    let corpus = sh.create_temp_dir()?;
    let (corpus, folder) = (corpus.path(), tools::scratch("side"));
    for version in 1..=2 {
        sh.copy_file(format!("core/tests/fixtures/snapshot-v{version}.bin"), corpus)?;
    }
    for (index, row) in sh.read_file("core/tests/vectors/policies.tsv")?.lines().enumerate() {
        sh.write_file(corpus.join(index.to_string()), row.split('\t').next().unwrap_or(row))?;
    }
    for (index, responses) in sh.read_file("core/fuzz/responses.txt")?.split("\n\n\n").enumerate() {
        sh.write_file(corpus.join(format!("responses-{index}")), responses)?;
    }
    // Naming the target keeps the instrumentation out of build scripts.
    let host = tools::host(sh)?;
    let run = cmd!(
        sh,
        "cargo run --quiet --manifest-path core/fuzz/Cargo.toml --target {host} --target-dir {folder}"
    )
    .args(["--", "-seed=1", "-runs=100000", "-verbosity=0", "-malloc_limit_mb=64"])
    .arg(format!("-artifact_prefix={}/", folder.display()))
    .arg(corpus)
    .env("RUSTFLAGS", COVERAGE)
    .ignore_status()
    .output()?;
    ensure!(run.status.success(), "the fuzzer failed:\n{}", String::from_utf8_lossy(&run.stderr));
    println!("Fuzzing the parsers found nothing");
    Ok(())
}
