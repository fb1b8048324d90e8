//! Interleaved timing.

use std::time::Instant;

const ROUNDS: usize = 11;

/// Makes a number of calls, and returns how many were admitted.
pub type Work<'a> = &'a mut dyn FnMut(usize) -> usize;

/// The median nanoseconds a call for each contender. Every call must get the verdict `admit`.
pub fn race<const N: usize>(calls: usize, admit: bool, mut contenders: [Work<'_>; N]) -> [f64; N] {
    let mut times = [[0.0; ROUNDS]; N];
    for round in 0..ROUNDS {
        for (work, times) in contenders.iter_mut().zip(&mut times) {
            let start = Instant::now();
            let admitted = work(calls);
            times[round] = start.elapsed().as_secs_f64() * 1e9 / calls as f64;
            assert_eq!(admitted, if admit { calls } else { 0 });
        }
    }
    times.map(|mut times| {
        times.sort_by(f64::total_cmp);
        times[ROUNDS / 2]
    })
}

#[inline(always)]
pub fn repeat(calls: usize, mut call: impl FnMut() -> bool) -> usize {
    (0..calls).filter(|_| call()).count()
}

/// Splits `inputs` between `threads`, and returns how many were admitted.
#[inline(always)]
pub fn share<T: Sync>(threads: usize, inputs: &[T], call: impl Fn(&T) -> bool + Sync) -> usize {
    std::thread::scope(|scope| {
        let call = &call;
        let spawn = |part| scope.spawn(move || <[T]>::iter(part).filter(|input| call(input)).count());
        let workers: Vec<_> = inputs.chunks(inputs.len() / threads).map(spawn).collect();
        workers.into_iter().map(|worker| worker.join().unwrap()).sum()
    })
}

/// A time, and how many times as fast as `peer` it is.
pub fn cell(time: f64, peer: f64) -> String {
    format!("{time:.1} ({:.2}x)", peer / time)
}

pub fn header(columns: &[&str]) {
    println!("| {} |\n|{}", columns.join(" | "), "---|".repeat(columns.len()));
}
