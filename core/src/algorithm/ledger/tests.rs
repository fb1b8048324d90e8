use alloc::vec;
use alloc::vec::Vec;

use fastrand::Rng;

use super::*;

/// A ledger as a plain list of expiries and counts, oldest first.
struct Model {
    entries: Vec<(u64, u64)>,
    capacity: usize,
}

impl Model {
    fn add(&mut self, now: u64, expiry: u64, cost: u64) {
        self.entries.retain(|&(expiry, _)| expiry > now);
        match self.entries.last_mut() {
            Some((newest, count)) if *newest == expiry => *count = add_count(*count, cost),
            _ => self.entries.push((expiry, cost)),
        }
        if self.entries.len() > self.capacity {
            let (_, count) = self.entries.remove(0);
            self.entries[0].1 = add_count(self.entries[0].1, count);
        }
    }

    fn refund(&mut self, now: u64, expiry: u64, cost: u64) {
        for (_, count) in self.entries.iter_mut().filter(|entry| entry.0 == expiry && expiry > now) {
            *count = count.saturating_sub(cost);
        }
        self.entries.retain(|&(_, count)| count > 0);
    }

    fn live_sum(&self, now: u64) -> u64 {
        self.entries.iter().filter(|&&(expiry, _)| expiry > now).map(|(_, count)| count).sum()
    }

    fn expiry_leaving(&self, room: u64, now: u64) -> Option<u64> {
        (now..).find(|&time| self.live_sum(time) <= room).filter(|&time| time > now)
    }
}

#[test]
fn it_agrees_with_a_plain_list() {
    for seed in 0..300 {
        let mut rng = Rng::with_seed(seed);
        let (capacity, period) = (rng.usize(1..=12), rng.u64(1..=20));
        let (mut state, mut model) = (vec![0; words(capacity)], Model { entries: vec![], capacity });
        // The totals start near their end, so that they wrap.
        state[1] = u64::MAX - rng.u64(..100);
        let mut now = 0;
        for _ in 0..200 {
            now += if rng.u8(..30) == 0 { period } else { rng.u64(..3) };
            let cost = if rng.u8(..20) == 0 { MAX_COUNT - 1 } else { rng.u64(1..=5) };
            if rng.u8(..3) == 0 {
                let expiry = (now + period).saturating_sub(rng.u64(..period + 3));
                Ledger::open(&mut state[..]).refund(now, expiry, cost);
                model.refund(now, expiry, cost);
            } else {
                Ledger::open(&mut state[..]).add(now, now + period, cost);
                model.add(now, now + period, cost);
            }
            let (ledger, later, room) = (Ledger::open(&state), now + rng.u64(..=period), rng.u64(..20));
            assert_eq!(ledger.entries().collect::<Vec<_>>(), model.entries, "seed {seed}");
            assert_eq!(ledger.newest(), model.entries.last().copied(), "seed {seed}");
            assert_eq!(ledger.live_sum(later), model.live_sum(later), "seed {seed}");
            assert_eq!(ledger.expiry_leaving(room, later), model.expiry_leaving(room, later), "seed {seed}");
        }
    }
}

#[test]
fn the_diagram_reads_as_it_says() {
    let ledger = Ledger::open([2 << 32 | 3, 10, 70, 17, 0, 0, 50, 12, 60, 13]);
    assert_eq!(ledger.entries().collect::<Vec<_>>(), [(50, 2), (60, 1), (70, 4)]);
    assert_eq!(ledger.live_sum(55), 5);
}

#[test]
fn no_words_are_an_empty_ledger() {
    let ledger = Ledger::open([]);
    assert_eq!((ledger.live_sum(0), ledger.newest(), ledger.expiry_leaving(0, 0)), (0, None, None));
}

#[test]
fn a_sum_never_wraps_to_a_small_one() {
    let mut state = vec![0; words(3_000)];
    for charges in 1..=3_000 {
        Ledger::open(&mut state[..]).add(0, charges, MAX_COUNT);
        assert_eq!(Ledger::open(&state).live_sum(0), charges.min(MAX_SUM / MAX_COUNT) * MAX_COUNT);
    }
}
