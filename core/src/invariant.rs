//! Lookups that only a bug in this crate can make fail.
//!
//! Firmware must link no panic code, so a release build carries on with an empty value. An empty
//! state reads as a new key and admits, so a debug build stops instead.

/// What a lookup found, given that its index or range is in bounds.
#[inline(always)]
#[cfg_attr(debug_assertions, track_caller)]
pub(crate) fn in_bounds<T: Default>(found: Option<T>) -> T {
    debug_assert!(found.is_some(), "an index or a range is out of bounds");
    found.unwrap_or_default()
}

#[cfg(all(test, debug_assertions))]
mod tests {
    use crate::Policy;

    fn policy() -> Policy {
        "1/s; 5/h sliding_log".parse().unwrap()
    }

    #[test]
    fn an_empty_state_is_a_new_key() {
        assert!(policy().admits(&[], 0, &[1]));
    }

    #[test]
    #[should_panic = "out of bounds"]
    fn a_short_state_is_not_a_new_key() {
        policy().admits(&[0; 4], 0, &[1]);
    }

    #[test]
    #[should_panic = "out of bounds"]
    fn an_empty_state_takes_no_charge() {
        policy().charge(&mut [], 0, &[1]);
    }

    #[test]
    #[should_panic = "out of bounds"]
    fn a_missing_amount_is_not_free() {
        policy().admits(&[], 0, &[]);
    }
}
