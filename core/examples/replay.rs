//! Replays a `time,key,bytes` CSV under a policy, one `check` a row. `time` is in seconds.
//!
//! ```text
//! cargo run --release --example replay -- FILE POLICY
//! ```
//!
//! A row costs one request, and its `bytes` under a rule that counts bytes.

use std::process::ExitCode;
use std::time::Duration;

use anyhow::{Context, Result, bail};
use tickgate::{Cost, KeyedLimiter, Policy, TableOptions, Timestamp};

#[derive(serde::Deserialize)]
struct Row<'a> {
    time: &'a str,
    key: &'a [u8],
    bytes: u64,
}

/// Seconds with up to nine decimals. A float would lose the nanoseconds of a Unix time.
fn timestamp(seconds: &str) -> Result<Timestamp> {
    let (whole, fraction) = seconds.split_once('.').unwrap_or((seconds, ""));
    if fraction.len() > 9 {
        bail!("more than nine decimals");
    }
    let nanos = Duration::from_nanos(format!("{fraction:0<9}").parse()?);
    Ok(Timestamp::from_duration(Duration::from_secs(whole.parse()?) + nanos)?)
}

fn replay(file: &str, policy: Policy) -> Result<()> {
    if let Some(unit) = policy.units().find(|unit| !["requests", "bytes"].contains(unit)) {
        bail!("the policy counts {unit}, but a row has only requests and bytes");
    }
    let mut limiter =
        KeyedLimiter::new(&policy, TableOptions::new().max_keys(usize::MAX).max_bytes(usize::MAX))?;
    let mut reader = (csv::ReaderBuilder::new().trim(csv::Trim::All).from_path(file))
        .with_context(|| format!("cannot read {file}"))?;
    let (header, mut record) = (reader.byte_headers()?.clone(), csv::ByteRecord::new());
    while reader.read_byte_record(&mut record)? {
        let line = record.position().map_or(0, csv::Position::line);
        let row: Row = record.deserialize(Some(&header))?;
        let now = timestamp(row.time).with_context(|| format!("line {line}: bad time {:?}", row.time))?;
        let cost: Vec<_> = policy.units().map(|unit| if unit == "bytes" { row.bytes } else { 1 }).collect();
        limiter.allow(row.key, Cost::InOrder(&cost), now).with_context(|| format!("line {line}"))?;
    }
    let stats = limiter.stats();
    println!("admitted {} of {}", stats.admissions, stats.admissions + stats.denials);
    Ok(())
}

fn main() -> ExitCode {
    let [_, file, policy] = &std::env::args().collect::<Vec<_>>()[..] else {
        eprintln!("usage: replay FILE POLICY, such as: replay traffic.csv '10/min sliding_log'");
        return ExitCode::from(2);
    };
    match policy.parse().map_err(Into::into).and_then(|policy| replay(file, policy)) {
        Ok(()) => ExitCode::SUCCESS,
        Err(error) => {
            eprintln!("replay: {error:#}");
            ExitCode::FAILURE
        }
    }
}
