//! A policy that limiters, handles and keys can share.

use core::borrow::Borrow;
use core::ops::Deref;

use siphasher::sip128::{Hasher128, SipHasher24};

use crate::policy::Policy;
use crate::snapshot::put_policy;

// `Rc` would keep a limiter from being sent to another thread.
#[cfg(target_has_atomic = "ptr")]
type Held = alloc::sync::Arc<Policy>;
#[cfg(not(target_has_atomic = "ptr"))]
type Held = alloc::boxed::Box<Policy>;

/// A policy, with the one word by which a key names it. A clone is cheap.
#[derive(Clone, Debug)]
pub struct Plan {
    policy: Held,
    /// A digest, so that equal policies agree on it with no registry or lock between them. It is even and
    /// above 0, which leaves a table a flag and an end mark.
    pub(crate) tag: u64,
}

impl Plan {
    /// Its tag is the same for equal policies.
    pub fn new(policy: Policy) -> Self {
        let mut hasher = SipHasher24::new();
        put_policy(&mut |bytes| core::hash::Hasher::write(&mut hasher, bytes), &policy);
        Self { tag: hasher.finish128().h1 & !1 | 2, policy: policy.into() }
    }
}

impl PartialEq for Plan {
    #[inline]
    fn eq(&self, other: &Self) -> bool {
        self.tag == other.tag
    }
}

impl Deref for Plan {
    type Target = Policy;

    #[inline]
    fn deref(&self) -> &Policy {
        &self.policy
    }
}

impl Borrow<Policy> for Plan {
    #[inline]
    fn borrow(&self) -> &Policy {
        self
    }
}
