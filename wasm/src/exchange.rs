//! How values cross to and from JavaScript. `../ts/exchange.ts` is the other half.
//!
//! Arguments are numbers. The rest goes through memory: a call has one run of input bytes, one of
//! output bytes, and a few slots. wasm-bindgen's own strings would cost more than a decision, merge
//! lone surrogates, and trap when memory runs out.
//!
//! A call that fails returns `false` or `None`, with its message as the output.

use alloc::vec::Vec;
use core::cell::Cell;
use core::fmt::{self, Display, Write};

use tickgate::{Key, Timestamp};
use wasm_bindgen::prelude::wasm_bindgen;

pub const NANOS_PER_MILLI: u64 = 1_000_000;

/// Input up to this long needs no allocation.
const SHORT: usize = 256;

/// Output up to this long keeps its buffer for the next call.
const KEPT_OUTPUT: usize = 4_096;

#[repr(C)]
struct Exchange {
    numbers: [Cell<f64>; 44],
    /// Exact timestamps: a call's own, and its argument.
    times: [Cell<u64>; 2],
    short_input: Cell<[u8; SHORT]>,
    long_input: Cell<Vec<u8>>,
    output: Cell<Vec<u8>>,
}

// SAFETY: the module runs on one thread.
unsafe impl Sync for Exchange {}

static EXCHANGE: Exchange = Exchange {
    numbers: [const { Cell::new(0.0) }; 44],
    times: [const { Cell::new(0) }; 2],
    short_input: Cell::new([0; SHORT]),
    long_input: Cell::new(Vec::new()),
    output: Cell::new(Vec::new()),
};

#[wasm_bindgen]
pub fn exchange_address() -> usize {
    (&raw const EXCHANGE).expose_provenance()
}

/// Where to write input that is too long for the exchange itself, or 0 if memory has run out.
#[wasm_bindgen]
pub fn long_input_address(len: usize) -> usize {
    let Ok(mut input) = zeroed(len) else {
        return 0;
    };
    let address = input.as_mut_ptr().expose_provenance();
    EXCHANGE.long_input.set(input);
    address
}

/// Puts the output's address and length in the first two numbers.
#[wasm_bindgen]
pub fn locate_output() {
    let output = EXCHANGE.output.take();
    put_numbers([output.as_ptr().expose_provenance() as f64, output.len() as f64]);
    EXCHANGE.output.set(output);
}

#[wasm_bindgen]
pub fn clear_output() {
    let mut output = EXCHANGE.output.take();
    if output.capacity() <= KEPT_OUTPUT {
        output.clear();
        EXCHANGE.output.set(output);
    }
}

/// Puts in the times the key's two words, which are the same for every spelling of it.
#[wasm_bindgen]
pub fn identify_key(len: usize) {
    for (slot, word) in EXCHANGE.times.iter().zip(tickgate::bindings::key_words(key(len))) {
        slot.set(word);
    }
}

/// A failure whose message is the output. No message means that memory ran out.
pub struct Failure;

pub type Outcome<T = ()> = Result<T, Failure>;

impl<E: core::error::Error> From<E> for Failure {
    #[cold]
    fn from(error: E) -> Self {
        fail(&error)
    }
}

#[inline(never)]
pub fn fail(message: &dyn Display) -> Failure {
    clear_output();
    let _ = print(message);
    Failure
}

/// Runs the body of an export.
#[inline]
pub fn succeeds(body: impl FnOnce() -> Outcome) -> bool {
    body().is_ok()
}

/// Fails unless a few small allocations will succeed. Call it before any that cannot fail.
pub fn room() -> Outcome {
    room_for(8_192)
}

/// Fails unless `len` more bytes can be allocated.
pub fn room_for(len: usize) -> Outcome {
    let mut probe = Vec::<u8>::new();
    probe.try_reserve_exact(len).map_err(|_| Failure)?;
    drop(core::hint::black_box(probe));
    Ok(())
}

pub fn zeroed(len: usize) -> Outcome<Vec<u8>> {
    let mut bytes = Vec::new();
    bytes.try_reserve_exact(len).map_err(|_| Failure)?;
    bytes.resize(len, 0);
    Ok(bytes)
}

/// Lends the call's `len` bytes of input, once.
#[inline]
pub fn with_input<R>(len: usize, read: impl FnOnce(&[u8]) -> R) -> R {
    // SAFETY: only JavaScript writes these bytes, and it does not run during a call.
    let short = unsafe { &*EXCHANGE.short_input.as_ptr() };
    let long;
    read(match short.get(..len) {
        Some(bytes) => bytes,
        None => {
            long = EXCHANGE.long_input.take();
            &long
        }
    })
}

/// Like [`with_input`], for input that is well-formed text.
pub fn with_text<R>(len: usize, read: impl FnOnce(&str) -> R) -> R {
    with_input(len, |bytes| read(str::from_utf8(bytes).unwrap_or_default()))
}

#[inline(never)]
pub fn key(len: usize) -> Key {
    with_input(len, |bytes| bytes.into())
}

pub fn numbers() -> &'static [Cell<f64>] {
    &EXCHANGE.numbers
}

#[inline]
pub fn put_numbers(values: impl IntoIterator<Item = f64>) {
    numbers().iter().zip(values).for_each(|(slot, value)| slot.set(value));
}

/// A call's timestamp: `ms`, or the exact one if that is negative. JavaScript has checked both.
#[inline]
pub fn now(ms: f64) -> Timestamp {
    timestamp(if ms < 0.0 { EXCHANGE.times[0].get() } else { nanos(ms) })
}

/// A call's argument in nanoseconds: `ms`, or the exact one if that is negative.
pub fn argument(ms: f64) -> u64 {
    if ms < 0.0 { EXCHANGE.times[1].get() } else { nanos(ms) }
}

#[inline]
pub fn timestamp(nanos: u64) -> Timestamp {
    Timestamp::from_nanos(nanos).unwrap_or(Timestamp::MAX)
}

/// Exact for whole milliseconds, which a product of floats would not be.
#[inline]
pub fn nanos(ms: f64) -> u64 {
    let whole = ms as i64;
    let fraction = (ms - whole as f64) * NANOS_PER_MILLI as f64;
    (whole as u64).wrapping_mul(NANOS_PER_MILLI).wrapping_add(fraction as i64 as u64)
}

pub fn millis(nanos: u64) -> f64 {
    nanos as f64 / NANOS_PER_MILLI as f64
}

pub fn put_output(bytes: Vec<u8>) {
    EXCHANGE.output.set(bytes);
}

/// Appends to the output. If memory runs out, it leaves none.
#[inline(never)]
pub fn append(bytes: &[u8]) -> Outcome {
    let mut output = EXCHANGE.output.take();
    output.try_reserve(bytes.len()).map_err(|_| Failure)?;
    output.extend_from_slice(bytes);
    put_output(output);
    Ok(())
}

/// What is written to it is appended to the output.
pub struct Output;

impl Write for Output {
    fn write_str(&mut self, text: &str) -> fmt::Result {
        append(text.as_bytes()).map_err(|_| fmt::Error)
    }
}

/// Appends text to the output.
pub fn print(text: &dyn Display) -> Outcome {
    write!(Output, "{text}").map_err(|_| Failure)
}
