//! One command, through the `redis` crate.

use std::error::Error;
use std::io;
use std::sync::Arc;

use redis::aio::ConnectionLike;
use redis::{ErrorKind, RedisError, RedisResult, ServerErrorKind};
use tickgate::bindings::store::{Command, Fault};

/// The crate gives up on a reply after half a second by default, even if this process was too busy to read
/// it. Load must not pass for an outage, so the command goes again. This many tries outlast our own default
/// timeout, which tells the two apart.
const TRIES: usize = 3;

pub async fn fly(mut connection: impl ConnectionLike, command: Command) -> RedisResult<Vec<u8>> {
    let Command { verb, script, names, argument } = command;
    let mut command = redis::cmd(verb);
    command.arg(script).arg(names.len()).arg(names).arg(argument);
    for _ in 1..TRIES {
        match command.query_async(&mut connection).await {
            Err(error) if error.is_timeout() => {}
            result => return result,
        }
    }
    command.query_async(&mut connection).await
}

pub fn classify(error: &RedisError) -> Fault {
    let cause = error.source().and_then(|cause| cause.downcast_ref::<Arc<dyn Error + Send + Sync>>());
    let io_kind = cause.and_then(|cause| cause.downcast_ref::<io::Error>()).map(io::Error::kind);
    match error.kind() {
        ErrorKind::Server(ServerErrorKind::NoScript) => Fault::NoScript,
        ErrorKind::Server(ServerErrorKind::CrossSlot) => Fault::CrossSlot,
        _ if io_kind == Some(io::ErrorKind::ResourceBusy) => Fault::Crowded,
        _ => Fault::Error,
    }
}
