use alloc::vec;

use fastrand::Rng;

use super::*;

fn find(index: Index, slots: &[u32], keys: &[Key], key: Key) -> Option<usize> {
    index.probe(slots, index.hash(key), |number| keys[number] == key).ok().map(|(_, number)| number)
}

#[test]
fn it_agrees_with_a_plain_list() {
    for seed in 0..200 {
        let mut rng = Rng::with_seed(seed);
        let capacity = rng.usize(1..=33);
        // The largest table leaves a tag three bits, so different keys often share one.
        let index = Index::new(seed, if rng.bool() { capacity } else { super::super::MAX_KEYS });
        // With few slots to spare, runs are long and go around the end.
        let mut slots = vec![0; capacity + rng.usize(1..=4)];
        let keys: vec::Vec<_> = (0..capacity).map(|_| Key::from(rng.u64(..))).collect();
        let mut linked = vec![false; capacity];
        for _ in 0..300 {
            let number = rng.usize(..capacity);
            if !linked[number] {
                index.insert(&mut slots, keys[number], number);
                linked[number] = true;
            } else if rng.u8(..3) == 0 {
                index.remove(&mut slots, number, |number| keys[number]);
                linked[number] = false;
            }
            for (number, &key) in keys.iter().enumerate() {
                assert_eq!(find(index, &slots, &keys, key), linked[number].then_some(number), "seed {seed}");
            }
            let taken = slots.iter().filter(|&&slot| slot != 0).count();
            assert_eq!(taken, linked.iter().filter(|&&linked| linked).count(), "seed {seed}");
        }
    }
}

#[test]
fn a_removal_moves_slots_as_in_the_diagram() {
    let (index, mut slots) = (Index::new(1, 4), [0; 6]);
    let mut unused = (0u64..).map(Key::from);
    let keys = [1, 1, 3, 1].map(|at| unused.find(|&key| home(&slots, index.hash(key)) == at).unwrap());
    keys.iter().enumerate().for_each(|(number, &key)| index.insert(&mut slots, key, number));
    let letters = |slots: [u32; 6]| slots.map(|slot| b".ABCD"[(slot & index.number_mask) as usize]);
    assert_eq!(&letters(slots), b".ABCD.");
    index.remove(&mut slots, 0, |number| keys[number]);
    assert_eq!(&letters(slots), b".BDC..");
}

#[test]
fn no_slots_hold_no_key() {
    assert_eq!(find(Index::new(1, 4), &[], &[], Key::default()), None);
}

#[test]
#[cfg(debug_assertions)]
#[should_panic = "missing from the index"]
fn removing_an_absent_entry_is_a_bug() {
    Index::new(1, 4).remove(&mut [0; 6], 0, |_| Key::default());
}
