//! The classic demonstrations, with each algorithm's verdicts side by side.
//!
//! ```text
//! cargo run --example textbook
//! ```

use std::error::Error;
use std::time::Duration;

use tickgate::{Limiter, Timestamp};

const ALGORITHMS: [&str; 8] = [
    "token_bucket",
    "leaky_bucket",
    "fixed_window",
    "fixed_window aligned",
    "sliding_window",
    "sliding_window strict",
    "sliding_log",
    "sliding_counter",
];

/// Prints one row for each algorithm. Calls are at `millis`.
fn play(title: &str, rate: &str, millis: &[u64]) -> Result<(), Box<dyn Error>> {
    println!("{title} ({rate})");
    for algorithm in ALGORITHMS {
        let mut limiter = Limiter::new(format!("{rate} {algorithm}").parse::<tickgate::Policy>()?);
        let (mut verdicts, mut previous) = (String::new(), 0);
        for &time in millis {
            if time / 1_000 != previous / 1_000 {
                verdicts.push(' ');
            }
            let now = Timestamp::from_duration(Duration::from_millis(time))?;
            verdicts.push(if limiter.allow(1, now)? { '#' } else { '.' });
            previous = time;
        }
        println!("  {algorithm:<22} {verdicts}  {:>2} of {}", verdicts.matches('#').count(), millis.len());
    }
    println!();
    Ok(())
}

fn main() -> Result<(), Box<dyn Error>> {
    println!("# admitted   . denied   (a space starts a new second)\n");
    play("15 calls at once", "10/minute", &[0; 15])?;
    play("A call every 100 ms", "3/second", &(0..30).map(|nth| nth * 100).collect::<Vec<_>>())?;
    let boundary = [&[0][..], &[59_000; 10], &[61_000; 10]].concat();
    play("A window's boundary: 1 call at 0 s, 10 at 59 s, 10 at 61 s", "10/minute", &boundary)
}
