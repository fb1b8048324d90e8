//! `allow` and `check`, called straight from CPython.
//!
//! pyo3's way in and out of a method takes longer than the decision. So the commonest calls, with
//! a `str` key and an `int` cost on the system clock, are answered here, and all others go on to the
//! methods in limiter.rs. All of the package's `unsafe` is in this file, and relies on the GIL.

use std::ffi::CStr;
use std::sync::{OnceLock, PoisonError};

use pyo3::exceptions::PyTypeError;
use pyo3::ffi::{self, Py_ssize_t, PyCFunctionFastWithKeywords, PyMethodDef, PyObject};
use pyo3::prelude::*;
use pyo3::types::{PyBool, PyType};
use tickgate::bindings::Keys;
use tickgate::{Key, SystemClock};

use crate::limiter::Limiter;
use crate::table::Seat;

static FULL_ALLOW: OnceLock<PyCFunctionFastWithKeywords> = OnceLock::new();
static FULL_CHECK: OnceLock<PyCFunctionFastWithKeywords> = OnceLock::new();

/// Puts the shortcuts on `cls`. CPython calls a method fastest on the very class that has it.
#[pyfunction]
#[pyo3(signature = (cls, /))]
pub fn add_shortcuts(cls: &Bound<'_, PyType>) -> PyResult<()> {
    if !cls.is_subclass_of::<Limiter>()? {
        return Err(PyTypeError::new_err("only a limiter has these shortcuts"));
    }
    let shortcuts: [(_, _, PyCFunctionFastWithKeywords); 2] =
        [(c"allow", &FULL_ALLOW, allow), (c"check", &FULL_CHECK, check)];
    for (name, full, shortcut) in shortcuts {
        let mut method = full_method(cls.py(), name)?;
        // SAFETY: `full_method` has checked the flags, which say what the union holds.
        full.get_or_init(|| unsafe { method.ml_meth.PyCFunctionFastWithKeywords });
        method.ml_meth.PyCFunctionFastWithKeywords = shortcut;
        // SAFETY: the definition is leaked, so it outlives the descriptor, which is a new reference.
        let descriptor = unsafe {
            let descriptor = ffi::PyDescr_NewMethod(cls.as_type_ptr(), Box::leak(Box::new(method)));
            Bound::from_owned_ptr_or_err(cls.py(), descriptor)?
        };
        cls.setattr(name.to_string_lossy(), descriptor)?;
    }
    Ok(())
}

/// A copy of pyo3's definition of a method, with its signature and documentation.
fn full_method(py: Python<'_>, name: &CStr) -> PyResult<PyMethodDef> {
    // SAFETY: the slot is null or an array of definitions, ended by one with no name.
    unsafe {
        let slot = ffi::PyType_GetSlot(py.get_type::<Limiter>().as_type_ptr(), ffi::Py_tp_methods);
        let mut next = slot.cast::<PyMethodDef>();
        while let Some(method) = next.as_ref().filter(|method| !method.ml_name.is_null()) {
            if CStr::from_ptr(method.ml_name) == name
                && method.ml_flags == ffi::METH_FASTCALL | ffi::METH_KEYWORDS
            {
                return Ok(*method);
            }
            next = next.add(1);
        }
    }
    Err(PyTypeError::new_err(format!("the limiter has no method {name:?} that takes a fast call")))
}

macro_rules! shortcut {
    ($name:ident, $full:ident, $answer:ident) => {
        unsafe extern "C" fn $name(
            this: *mut PyObject,
            args: *const *mut PyObject,
            count: Py_ssize_t,
            keywords: *mut PyObject,
        ) -> *mut PyObject {
            // SAFETY: CPython holds the GIL, has checked that `this` is of the descriptor's class,
            // and lends it and `count` arguments for the call. `add_shortcuts` has set the method.
            unsafe {
                let py = Python::assume_attached();
                let limiter = Borrowed::from_ptr(py, this).cast_unchecked::<Limiter>();
                if let Some((key, cost)) = plain_arguments(args, count, keywords)
                    && let Some(clock) = limiter.get().time_source().known_system()
                    && let Some(answer) = $answer(py, limiter.get(), key, cost, clock)
                {
                    return answer.into_ptr();
                }
                $full.get().unwrap_unchecked()(this, args, count, keywords)
            }
        }
    };
}
shortcut!(allow, FULL_ALLOW, verdict);
shortcut!(check, FULL_CHECK, decision);

/// The key and cost of `()`, `(key)`, `(key, cost)` and `(key, cost=cost)`.
///
/// # Safety
/// The GIL is held, and these are the arguments of a fast call.
#[inline(always)]
unsafe fn plain_arguments(
    args: *const *mut PyObject,
    count: Py_ssize_t,
    keywords: *mut PyObject,
) -> Option<(Key, u64)> {
    // SAFETY: `keywords` is null or a tuple of names, whose values follow the `count` in `args`.
    unsafe {
        let is_cost = || {
            ffi::PyTuple_Size(keywords) == 1
                && ffi::PyUnicode_CompareWithASCIIString(ffi::PyTuple_GetItem(keywords, 0), c"cost".as_ptr())
                    == 0
        };
        let cost = match (count, keywords.is_null()) {
            (0, true) => return Some((Key::default(), 1)),
            (1, true) => 1,
            (2, true) => plain_cost(*args.add(1))?,
            (1, false) if is_cost() => plain_cost(*args.add(1))?,
            _ => return None,
        };
        Some((plain_key(*args)?, cost))
    }
}

/// # Safety
/// The GIL is held, and `key` is a live object.
#[inline(always)]
unsafe fn plain_key(key: *mut PyObject) -> Option<Key> {
    // SAFETY: the text belongs to the `str`, which the caller keeps alive.
    unsafe {
        if ffi::PyUnicode_CheckExact(key) == 0 {
            return None;
        }
        let mut len = 0;
        let text = ffi::PyUnicode_AsUTF8AndSize(key, &mut len);
        if text.is_null() {
            // It has a lone surrogate.
            ffi::PyErr_Clear();
            return None;
        }
        Some(std::slice::from_raw_parts(text.cast::<u8>(), len as usize).into())
    }
}

/// # Safety
/// The GIL is held, and `cost` is a live object.
unsafe fn plain_cost(cost: *mut PyObject) -> Option<u64> {
    // SAFETY: on an `int` this raises nothing, and gives -1 for one that is out of range.
    unsafe {
        let is_int = ffi::PyLong_CheckExact(cost) != 0;
        is_int.then(|| ffi::PyLong_AsLongLongAndOverflow(cost, &mut 0))?.try_into().ok()
    }
}

/// A pointer through which `part` of a frozen `object` may be changed.
#[inline(always)]
fn inside<O, P>(object: &Py<O>, part: &P) -> *mut P {
    object.as_ptr().with_addr(std::ptr::from_ref(part).addr()).cast()
}

/// The keys and the seat of `limiter`, without the two atomic instructions of their lock.
///
/// # Safety
/// No Python code runs, and the table is not locked, while the result is in use.
#[inline(always)]
#[expect(clippy::mut_from_ref, reason = "the GIL makes it the only one")]
unsafe fn unlocked<'a>(_: Python<'_>, limiter: &'a Limiter) -> (&'a mut Keys, &'a Seat) {
    // SAFETY: whoever takes the lock keeps the GIL and runs no Python code until it is free again. So
    // nobody has it now, or a reference to what it guards.
    let shared = unsafe { &mut *inside(&limiter.table, &limiter.table.get().shared) };
    shared.get_mut().unwrap_or_else(PoisonError::into_inner).parts(limiter.seat)
}

// A call that fails has changed nothing, so the full method can make it again and raise the error.

#[inline(always)]
fn verdict<'py>(
    py: Python<'py>,
    limiter: &Limiter,
    key: Key,
    cost: u64,
    clock: &SystemClock,
) -> Option<Bound<'py, PyAny>> {
    // SAFETY: the result is not used after this call, which runs no Python code.
    let (keys, seat) = unsafe { unlocked(py, limiter) };
    let allowed =
        keys.allow_hashed(&seat.plan, key, keys.hash(key), cost.into(), || clock.quick_now()).ok()?;
    Some(PyBool::new(py, allowed).to_owned().into_any())
}

/// Writes over a spare decision that nobody else holds, as `zip` does with its tuple.
#[inline(always)]
fn decision<'py>(
    py: Python<'py>,
    limiter: &Limiter,
    key: Key,
    cost: u64,
    clock: &SystemClock,
) -> Option<Bound<'py, PyAny>> {
    let table = limiter.table.get();
    // SAFETY: the table keeps its spares alive.
    let spare = table.spares.iter().find(|spare| unsafe { ffi::Py_REFCNT(spare.as_ptr()) } == 1)?;
    // SAFETY: only the table refers to the spare, Python cannot find it, and no reference to its contents
    // is live.
    let place = unsafe { &mut *inside(spare, spare.get()) };
    // SAFETY: the result is not used after this call, which runs no Python code.
    let (keys, seat) = unsafe { unlocked(py, limiter) };
    let (hash, put) = (keys.hash(key), |decision| place.core = decision);
    keys.check_hashed(&seat.plan, key, hash, cost.into(), || clock.quick_now(), put).ok()?;
    if !place.policy.is(&seat.policy) {
        // Freeing a policy runs no Python code.
        std::mem::replace(&mut place.policy, seat.policy.clone_ref(py)).drop_ref(py);
    }
    Some(spare.bind(py).clone().into_any())
}
