//! Taking a key from one policy to another. "Changing a policy" in docs/semantics.md is the rule, and
//! defines the words used here.
//!
//! `kin.rs` says which old rule a new one takes from. Fixed storage then moves a key at once, in
//! `handover.rs`. With an allocator, a key is an [`Account`]: it asks a `Prospect` what it would have
//! under the caller's policy, and moves there only when that can neither make quota nor trap it.

#[cfg(feature = "alloc")]
mod account;
mod handover;
#[cfg(feature = "alloc")]
mod heir;
mod kin;
#[cfg(feature = "alloc")]
mod plan;
#[cfg(feature = "alloc")]
mod prospect;

#[cfg(feature = "alloc")]
pub(crate) use account::{Account, Remembered};
pub(crate) use handover::{Handover, carry_in_place};
pub(crate) use kin::list;
#[cfg(feature = "alloc")]
pub use plan::Plan;
