//! The plans that a table's keys name. Each is dropped with the last key that does.

use alloc::vec::Vec;

use crate::carry::Plan;

/// In order of their tags, each with how often it is named.
#[derive(Clone, Debug, Default)]
pub struct Plans(Vec<(Plan, usize)>);

impl Plans {
    pub fn get(&self, tag: u64) -> Option<&Plan> {
        let found = self.search(tag).ok().and_then(|index| self.0.get(index));
        debug_assert!(found.is_some(), "a key names a plan that is not held");
        found.map(|(plan, _)| plan)
    }

    pub fn hold(&mut self, plan: &Plan) {
        match self.search(plan.tag) {
            Ok(index) => self.0.get_mut(index).into_iter().for_each(|(_, count)| *count += 1),
            Err(index) => self.0.insert(index, (plan.clone(), 1)),
        }
    }

    pub fn release(&mut self, tag: u64) {
        if let Ok(index) = self.search(tag)
            && let Some((_, count)) = self.0.get_mut(index)
        {
            *count -= 1;
            if *count == 0 {
                self.0.remove(index);
            }
        }
    }

    /// Makes sure that `more` can be held without an allocation that fails.
    pub fn reserve(&mut self, more: usize) -> bool {
        self.0.try_reserve(more).is_ok()
    }

    fn search(&self, tag: u64) -> Result<usize, usize> {
        self.0.binary_search_by_key(&tag, |(plan, _)| plan.tag)
    }
}
