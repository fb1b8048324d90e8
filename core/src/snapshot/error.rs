//! Why a snapshot could not be written or opened.

use core::fmt;

/// The cause of a [`SnapshotError`].
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum SnapshotErrorKind {
    /// The bytes do not start as a snapshot does.
    NotASnapshot,
    /// The snapshot has a format from a later release.
    Newer,
    /// The end of the snapshot is missing.
    Truncated,
    /// The snapshot has been altered.
    Damaged,
    /// The snapshot was made under another policy, which
    /// [`Policy::from_snapshot`](crate::Policy::from_snapshot) reads. Or it has keys under several, and
    /// the limiter has fixed storage. `restore_carrying` opens either.
    OtherPolicy,
    /// The limiter cannot hold all of it: too many keys or, for a gate, a block or a booking.
    NoRoom,
    /// The buffer is shorter than `snapshot_len`.
    ShortBuffer,
}

/// A snapshot that could not be written or opened. The limiter is as it was.
///
/// With `alloc`, the message for another policy shows both.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct SnapshotError {
    kind: SnapshotErrorKind,
    /// A version, a length or a count of keys, as the kind's message needs.
    number: u64,
    #[cfg(feature = "alloc")]
    policies: Option<alloc::boxed::Box<[crate::Policy; 2]>>,
}

impl SnapshotError {
    /// The cause.
    pub const fn kind(&self) -> SnapshotErrorKind {
        self.kind
    }

    pub(crate) const fn new(kind: SnapshotErrorKind, number: u64) -> Self {
        Self {
            kind,
            number,
            #[cfg(feature = "alloc")]
            policies: None,
        }
    }

    /// The error for a snapshot of `keys`, unless the limiter holds them.
    #[inline]
    pub(super) const fn unless_held(keys: usize, is_held: bool) -> Result<(), Self> {
        if is_held { Ok(()) } else { Err(Self::new(SnapshotErrorKind::NoRoom, keys as u64)) }
    }

    #[cfg(feature = "alloc")]
    pub(crate) fn is_of_other_policy(&self) -> bool {
        self.kind == SnapshotErrorKind::OtherPolicy
    }

    #[cfg(feature = "alloc")]
    pub(super) fn other_policy(stored: crate::Policy, stated: crate::Policy) -> Self {
        Self { policies: Some([stored, stated].into()), ..Self::new(SnapshotErrorKind::OtherPolicy, 0) }
    }
}

impl fmt::Display for SnapshotError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        #[cfg(feature = "alloc")]
        if let Some([stored, stated]) = self.policies.as_deref() {
            return write!(f, "the snapshot has the policy \"{stored}\", but the limiter has \"{stated}\"");
        }
        let number = self.number;
        match self.kind {
            SnapshotErrorKind::NotASnapshot => f.write_str("not a tickgate snapshot"),
            SnapshotErrorKind::Newer => {
                write!(f, "the snapshot has format version {number}, which needs a newer tickgate")
            }
            SnapshotErrorKind::Truncated => write!(f, "the snapshot is cut short, at {number} bytes"),
            SnapshotErrorKind::Damaged => f.write_str("the snapshot is damaged"),
            SnapshotErrorKind::OtherPolicy => f.write_str("the snapshot has another policy than the limiter"),
            SnapshotErrorKind::NoRoom => write!(f, "the limiter cannot hold the snapshot's {number} key(s)"),
            SnapshotErrorKind::ShortBuffer => write!(f, "the snapshot needs a buffer of {number} bytes"),
        }
    }
}

impl core::error::Error for SnapshotError {}
