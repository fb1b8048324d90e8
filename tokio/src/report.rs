//! What must not go unseen.

use std::fmt::Arguments;
use std::io::{Write, stderr};
use std::panic::{AssertUnwindSafe, catch_unwind};

use log::{Level, LevelFilter};

/// Logs under the target `tickgate` or, if the program has no logger, to standard error.
pub fn report(level: Level, message: Arguments<'_>) {
    if log::max_level() == LevelFilter::Off {
        _ = writeln!(stderr(), "tickgate: {message}");
    } else {
        log::log!(target: "tickgate", level, "{message}");
    }
}

/// Calls a function of the user's whose panic must change no verdict.
pub fn contain<R>(name: &str, call: impl FnOnce() -> R) -> Option<R> {
    catch_unwind(AssertUnwindSafe(call))
        .map_err(|_| report(Level::Error, format_args!("{name} panicked")))
        .ok()
}
