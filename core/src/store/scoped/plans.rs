//! The policies that logs name, each parsed once.

use alloc::collections::BTreeMap;
use alloc::vec::Vec;

use crate::carry::Plan;
use crate::store::{SharedError, check_logs};

/// A plan takes a kilobyte. With more in use than this, some are parsed again, in a few microseconds.
const MAX_PLANS: usize = 256;

#[derive(Default)]
pub struct Plans(BTreeMap<Vec<u8>, Plan>);

impl Plans {
    /// The line's checksum holds, so a policy that does not parse is of a later release.
    pub fn get(&mut self, text: &[u8]) -> Result<Plan, SharedError> {
        if let Some(plan) = self.0.get(text) {
            return Ok(plan.clone());
        }
        let policy = str::from_utf8(text).ok().and_then(|text| text.parse().ok());
        let plan = Plan::new(policy.filter(|policy| check_logs(policy).is_ok()).ok_or(SharedError::Version)?);
        if self.0.len() == MAX_PLANS {
            self.0.clear();
        }
        self.0.insert(text.into(), plan.clone());
        Ok(plan)
    }
}
