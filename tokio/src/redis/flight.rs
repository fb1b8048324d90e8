//! One command, through the `redis` crate.

use std::error::Error;
use std::io;
use std::pin::pin;
use std::sync::Arc;
use std::time::Duration;

use redis::aio::ConnectionLike;
use redis::{ErrorKind, RedisError, RedisResult, ServerErrorKind};
use tickgate::bindings::store::{Command, Fault};
use tokio::time::{Instant, timeout_at};

/// The crate gives up on a reply after half a second by default. This many tries outlast our own default
/// timeout, which must be the one to end a call, or a silent store would never be given a rest.
const TRIES: usize = 3;

/// While a reply is awaited, a timer beats this often. If it is `LATE`, the runtime is busy enough that the
/// few turns which a reply needs could take up the crate's timeout.
const BEAT: Duration = Duration::from_millis(25);
const LATE: Duration = Duration::from_millis(50);

pub async fn fly(mut connection: impl ConnectionLike, command: Command) -> RedisResult<Vec<u8>> {
    let Command { verb, script, names, argument } = command;
    let (mut command, mut tries) = (redis::cmd(verb), 0);
    command.arg(script).arg(names.len()).arg(names).arg(argument);
    loop {
        tries += 1;
        match watching_load(command.query_async(&mut connection)).await {
            // Load must not pass for an outage, or it could switch the limit off.
            (Err(error), true) if error.is_timeout() => {
                let cause = "this process was too busy to read the reply in time";
                return Err(io::Error::new(io::ErrorKind::ResourceBusy, cause).into());
            }
            (Err(error), false) if error.is_timeout() && tries < TRIES => {}
            (result, _) => return result,
        }
    }
}

/// The reply, and whether the runtime fell behind meanwhile.
async fn watching_load<R>(reply: impl Future<Output = R>) -> (R, bool) {
    let (mut reply, mut is_busy) = (pin!(reply), false);
    loop {
        let beat = Instant::now() + BEAT;
        let result = timeout_at(beat, &mut reply).await;
        is_busy |= beat.elapsed() > LATE;
        if let Ok(result) = result {
            return (result, is_busy);
        }
    }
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
