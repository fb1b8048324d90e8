//! What a Durable Object does with a key's calls. It runs the core, so it folds them at once.
//!
//! A request to one is never sent twice, so its lines need no receipts.

use alloc::string::String;
use alloc::vec::Vec;

use crate::store::text::put_number;
use crate::store::{Record, SharedError, SharedPolicy};

impl SharedPolicy {
    /// The reply to `calls`, given the `stored` log or nothing, and the record if it has changed.
    ///
    /// The client reads the reply as one from Redis, with a [`Session`](super::Session).
    pub fn serve(
        &self,
        stored: Option<&[u8]>,
        calls: &[u8],
        now_ms: u64,
    ) -> Result<(Vec<u8>, Option<Record>), SharedError> {
        let mut stamp = String::new();
        put_number(&mut stamp, " ", now_ms.saturating_mul(1_000));
        let generation: &[u8] = if stored.is_some() { b"" } else { b"0\n" };
        let reply =
            [stored.unwrap_or(self.header.as_bytes()), generation, calls, stamp.as_bytes(), b"\n"].concat();
        let replay = self.replay(&reply, &mut Vec::new())?;
        // A denial moves only the key's time. That is worth a write only if time may go back.
        let record = (replay.changed || replay.writes && replay.supplied).then(|| {
            let mut log = String::new();
            replay.fold(&mut log);
            Record { log, expires_at_ms: replay.expires_at_ms() }
        });
        Ok((reply, record))
    }
}
