//! Keys with no scope: version 1 of the log. Read `replay.rs` for what a reply means.
//!
//! All calls on a key have one policy. Each reply holds the whole log, which is ASCII, with numbers
//! in decimal:
//!
//! ```text
//! log     = "tickgate/1 " policy " " generation "\n" [state] {line}
//! state   = "=" base64 {";" receipt} " " stamp "\n"        a snapshot, and the receipts that count
//! line    = [receipt ";"] call {";" call} " " stamp "\n"
//! ```
//!
//! `policy` is 16 hex digits of a digest. `generation` is random, and tells a key from one of the
//! same name that has expired.
//!
//! In Redis the log is followed by 8 hex digits of its SHA-1, and stamps have 16 digits and rise
//! strictly, so a stamp names a line. See `session.rs`. A Durable Object folds at every call, so it
//! holds a `state` and no `line`. See `durable.rs`.

mod durable;
mod replay;
mod session;

pub use session::Session;
pub(super) use session::{APPEND_SCRIPT, APPEND_SHA, FOLD_SCRIPT};
