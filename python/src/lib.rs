//! `tickgate._native`: converts arguments, reads a clock and calls the core.
//!
//! The Python in ../tickgate sleeps and sends. `_native.pyi` there has these signatures.

mod arguments;
mod concurrency;
mod decision;
mod errors;
mod follow;
mod guard;
mod limiter;
mod operation;
mod policy;
mod raw_headers;
mod records;
mod replay;
mod shortcut;
mod slot;
mod store;
mod table;
mod time_source;
mod wait;

use pyo3::prelude::*;
// No Python code runs under any of our locks, and the GIL is kept. So no thread ever waits for one,
// and no fork copies one locked.
use tickgate::bindings::lock;

#[pymodule(gil_used = true)]
fn _native(module: &Bound<'_, PyModule>) -> PyResult<()> {
    module.add("__version__", env!("CARGO_PKG_VERSION"))?;
    module.add("TableFullError", module.py().get_type::<errors::TableFullError>())?;
    module.add_class::<concurrency::NativePool>()?;
    module.add_class::<decision::Decision>()?;
    module.add_class::<follow::Journal>()?;
    module.add_class::<follow::Pacer>()?;
    module.add_class::<guard::Guard>()?;
    module.add_class::<guard::Passage>()?;
    module.add_class::<limiter::Limiter>()?;
    module.add_class::<operation::Operation>()?;
    module.add_class::<policy::Policy>()?;
    module.add_class::<replay::Requests>()?;
    module.add_class::<replay::Span>()?;
    module.add_class::<slot::Slot>()?;
    module.add_class::<store::SharedPolicy>()?;
    module.add_class::<store::StoreClient>()?;
    module.add_class::<wait::Line>()?;
    module.add("HEADER_NAMES", tickgate::bindings::guard::HEADER_NAMES)?;
    module.add_function(wrap_pyfunction!(arguments::check_priority, module)?)?;
    module.add_function(wrap_pyfunction!(arguments::key_id, module)?)?;
    module.add_function(wrap_pyfunction!(arguments::nanoseconds, module)?)?;
    module.add_function(wrap_pyfunction!(guard::address_key, module)?)?;
    module.add_function(wrap_pyfunction!(guard::merge_headers, module)?)?;
    module.add_function(wrap_pyfunction!(raw_headers::add_raw_headers, module)?)?;
    module.add_function(wrap_pyfunction!(raw_headers::join_forwarded_for, module)?)?;
    module.add_function(wrap_pyfunction!(shortcut::add_shortcuts, module)?)?;
    module.add_function(wrap_pyfunction!(slot::check_outcome, module)?)?;
    module.add_function(wrap_pyfunction!(slot::outcome_of_end, module)?)?;
    module.add_function(wrap_pyfunction!(store::lease_policy, module)?)?;
    module.add_function(wrap_pyfunction!(store::serve, module)?)?;
    Ok(())
}
