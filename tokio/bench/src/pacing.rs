//! How near waiters and shaped streams come to their rate, in real time.

use std::num::NonZeroU32;
use std::sync::Arc;
use std::time::{Duration, Instant};

use governor::{Quota, RateLimiter};
use tickgate_tokio::Limiter;
use tickgate_tokio::io::ShapedWriter;
use tokio::io::AsyncWriteExt;
use tokio::task::JoinSet;

const WAITERS: usize = 5_000;

/// When each of a crowd went, from before the first asked.
async fn crowd<F: Future<Output = ()> + Send + 'static>(wait: impl Fn() -> F) -> Vec<Duration> {
    let (start, mut tasks) = (Instant::now(), JoinSet::new());
    for _ in 0..WAITERS {
        let turn = wait();
        tasks.spawn(async move {
            turn.await;
            start.elapsed()
        });
    }
    let mut times = tasks.join_all().await;
    times.sort();
    times
}

fn print_crowd(name: &str, times: &[Duration]) {
    let turn = |nth: usize| Duration::from_millis(nth as u64);
    let early = times.iter().enumerate().filter(|&(nth, &at)| at < turn(nth)).count();
    let pace = turn(WAITERS - 1).div_duration_f64(times[WAITERS - 1]);
    println!("| {name} | {:.1}% | {early} |", 100.0 * pace);
}

/// The share of the rate that one stream reaches in about two seconds.
async fn shape(rate: usize, options: &str, chunk: usize) -> f64 {
    let limiter = Limiter::new(format!("{rate} bytes/s {options}").parse().unwrap());
    // What may go at once must not count for the stream: a token bucket's burst, or a leaky one's first turn.
    limiter.charge("", &if options.is_empty() { rate } else { rate / 50 }).unwrap();
    let (mut writer, start) = (ShapedWriter::new(tokio::io::sink(), limiter, "").unwrap(), Instant::now());
    let (bytes, mut written) = (vec![0; chunk], 0);
    while written < 2 * rate {
        written += writer.write(&bytes).await.unwrap();
    }
    written as f64 / rate as f64 / start.elapsed().as_secs_f64()
}

#[tokio::main]
pub async fn run() {
    println!(
        "| 5,000 tasks wait under 1000/s, with no burst | Share of the rate | Went ahead of their turn |\n|---|--:|--:|"
    );
    let quota = Quota::per_second(NonZeroU32::new(1_000).unwrap()).allow_burst(NonZeroU32::MIN);
    let theirs = Arc::new(RateLimiter::direct(quota));
    let until_ready = || {
        let theirs = theirs.clone();
        async move { theirs.until_ready().await }
    };
    print_crowd("governor 0.10.4, `until_ready`", &crowd(until_ready).await);
    let ours = Limiter::new("1000/s leaky_bucket".parse().unwrap());
    let acquire = || {
        let ours = ours.clone();
        async move { drop(ours.acquire("", 1).await.unwrap()) }
    };
    print_crowd("tickgate, `acquire`", &crowd(acquire).await);

    println!("\n| A shaped writer | Chunk | `token_bucket` | `leaky_bucket` |\n|---|--:|--:|--:|");
    for (rate, name, chunk) in
        [(32_000, "32 kB/s", 1), (32_000, "32 kB/s", 1 << 20), (100_000_000, "100 MB/s", 8_192)]
    {
        let (bucket, leaky) = (shape(rate, "", chunk).await, shape(rate, "leaky_bucket", chunk).await);
        println!("| {name} | {chunk} | {:.1}% | {:.1}% |", 100.0 * bucket, 100.0 * leaky);
    }
}
