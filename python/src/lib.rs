//! `tickgate._native`: converts arguments, reads a clock and calls the core.
//!
//! Waiting and middleware are in Python, in ../tickgate. `_native.pyi` there has these signatures.

mod arguments;
mod decision;
mod errors;
mod http;
mod limiter;
mod policy;
mod records;
mod shared;
mod shortcut;
mod timeline;

use pyo3::prelude::*;

#[pymodule(gil_used = true)]
fn _native(module: &Bound<'_, PyModule>) -> PyResult<()> {
    module.add("__version__", env!("CARGO_PKG_VERSION"))?;
    module.add("TableFullError", module.py().get_type::<errors::TableFullError>())?;
    module.add_class::<decision::Decision>()?;
    module.add_class::<http::ClientKeys>()?;
    module.add_class::<limiter::Limiter>()?;
    module.add_class::<policy::Policy>()?;
    module.add_class::<shared::RedisCodec>()?;
    module.add_function(wrap_pyfunction!(arguments::key_id, module)?)?;
    module.add_function(wrap_pyfunction!(arguments::nanoseconds, module)?)?;
    module.add_function(wrap_pyfunction!(decision::booking_window, module)?)?;
    module.add_function(wrap_pyfunction!(decision::next_step, module)?)?;
    module.add_function(wrap_pyfunction!(http::headers, module)?)?;
    module.add_function(wrap_pyfunction!(shortcut::add_shortcuts, module)?)?;
    Ok(())
}
