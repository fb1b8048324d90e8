//! What a store that runs the core does with a key's calls: it folds them at once.
//!
//! A request to one is never sent twice, so its lines need no receipts.

use alloc::string::String;

use super::HEADER;
use super::plans::Plans;
use super::seal::put_stamp;
use super::view::View;
use crate::store::{Record, SharedError};

/// The reply to `line`, given the `stored` log or nothing, and the record if it has changed. An empty line
/// only reads. `stamp` is Unix time in microseconds, and must be read after `stored`.
///
/// The reply is the one that `script.lua` would give a client that knows nothing of the key.
pub fn serve(stored: Option<&str>, line: &str, stamp: u64) -> (String, Option<Record>) {
    let (log, mut reply) = (stored.unwrap_or(HEADER), String::new());
    put_stamp(&mut reply, stamp);
    let (sign, text, record) = match fold(log, line, stamp) {
        Ok(record) => ("=", log, record),
        Err(SharedError::Damaged) => ("!", "damaged", None),
        Err(SharedError::Version) => ("!", "version", None),
        Err(_) => ("!", "", None),
    };
    reply.extend([sign, text]);
    (reply, record)
}

fn fold(log: &str, line: &str, stamp: u64) -> Result<Option<Record>, SharedError> {
    let (plans, mut line) = (&mut Plans::default(), String::from(line));
    let mut view = View::of(log.as_bytes(), plans)?;
    if line.is_empty() {
        return Ok(None);
    }
    put_stamp(&mut line, stamp);
    let effect = view.replay(line.as_bytes(), plans, None)?;
    let expires_at_ms = stamp / 1_000 + view.kept_ms(effect.supplied);
    Ok(effect.changed.then(|| view.fold(0)).flatten().map(|log| Record { log, expires_at_ms }))
}
