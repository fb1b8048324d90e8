//! Keys with a scope: version 2 of the log. Read this page, then `view.rs` for what a log means, and
//! `session.rs` for what is asked of Redis.
//!
//! Each call names its policy, and the key is carried from one to another as in a `Limiter`. A log is
//! ASCII, and only ever grows at its end until it is folded:
//!
//! ```text
//! log   = "tickgate/2\n" [state] {line}
//! state = "=" base64 {";" receipt} seal      a snapshot, and the receipts that count
//! line  = [receipt ";"] group {group} seal
//! group = "[" policy "]" call {";" call}     the policy as it is printed
//! seal  = " " serial checksum stamp "\n"     see seal.rs
//! ```
//!
//! A client keeps a [`View`](view::View) of each key that it has used of late. It tells Redis the last
//! seal that it saw and where, and gets only what follows. If that seal has moved, it gets the whole log.
//! A view also tells which calls will be denied. Those only read, and in a flood most need no store at
//! all. See `views.rs`.
//!
//! A Durable Object and a SQLite file hold a `state` and no `line`. See `serve.rs`.

mod plans;
mod seal;
mod serve;
mod session;
mod view;
mod views;

pub use serve::serve;
pub(super) use session::{Ask, Reading, SCRIPT, SCRIPT_SHA, Session};
pub use views::Views;
pub(super) use views::note_freed;

const HEADER: &str = "tickgate/2\n";
