// How values cross to and from WASM. ../src/exchange.rs is the other half.
//
// There is one exchange for all limiters. Check every argument first, as that can run the user's
// code. Then write, call and read with nothing in between.

import { clear_output, exchange_address, initSync, locate_output, long_input_address } from "#bindings";
import { compile } from "#runtime";
import type { Amounts } from "./policy.js";
import { parts } from "./runtime/parts.js";
import { Decoder, Encoder } from "./runtime/text.js";
import type { Key } from "./types.js";

const NUMBERS = 44;
const TIMES = 2;
const SHORT = 256;

/** Up to this length, a loop copies text faster than a call to the encoder. */
const LOOPED = 48;

const LONE_SURROGATE = /(\p{Cs})/u;

const main = initSync({ module: compile() });
const { memory } = main;
const address = exchange_address();
const encoder = new Encoder();
const decoder = new Decoder("utf-8", { ignoreBOM: true });

/** Call it before any binding that is in this part of the module: see ../glue/src/main.rs. */
export function link(
  part: "extras" | "guard" | "pacer" | "store",
  compilePart: () => WebAssembly.Module,
): void {
  parts[part] ??= new WebAssembly.Instance(compilePart(), { main: main as never }).exports;
}

// Growing the memory empties every view of it.
let numberView = new Float64Array(0);
let halfView = new Int32Array(0);
let timeView = new BigUint64Array(0);
let inputView = new Uint8Array(0);

function renewViews(): void {
  numberView = new Float64Array(memory.buffer, address, NUMBERS);
  halfView = new Int32Array(memory.buffer, address, 2 * NUMBERS);
  timeView = new BigUint64Array(memory.buffer, address + 8 * NUMBERS, TIMES);
  inputView = new Uint8Array(memory.buffer, address + 8 * (NUMBERS + TIMES), SHORT);
}

/** The slots for numbers. Good until the next call into WASM. */
export function numbers(): Float64Array {
  if (numberView.length === 0) renewViews();
  return numberView;
}

/** The bits of `numbers`: each one's low half, and then its high half. */
export function halves(): Int32Array {
  if (halfView.length === 0) renewViews();
  return halfView;
}

/** The slots for a call's exact timestamp, and for its exact argument. */
export function times(): BigUint64Array {
  if (timeView.length === 0) renewViews();
  return timeView;
}

/** Stages a cost, and returns the argument that stands for it. */
export function putAmounts(amounts: Amounts): number {
  if (typeof amounts === "number") return amounts;
  numbers().set(amounts);
  return -1;
}

/** Stages milliseconds or exact nanoseconds, and returns the argument that stands for them. */
export function putTime(time: number | bigint, slot = 0): number {
  if (typeof time === "number") return time;
  times()[slot] = time;
  return -1;
}

/** Like `putTime`, for a call's argument. */
export function putArgument(argument: number | bigint): number {
  return putTime(argument, 1);
}

export function outOfMemory(): RangeError {
  return new RangeError("tickgate's WebAssembly memory is full");
}

/** Makes `bytes` the input, and returns their length. */
export function putBytes(bytes: Uint8Array): number {
  const { length } = bytes;
  if (length <= SHORT) {
    if (inputView.length === 0) renewViews();
    inputView.set(bytes);
    return length;
  }
  longInput(length).set(bytes);
  return length;
}

/** The place for input that is too long for the exchange itself. */
function longInput(length: number): Uint8Array {
  const start = length < 2 ** 31 ? long_input_address(length) : 0;
  if (start === 0) throw outOfMemory();
  return new Uint8Array(memory.buffer, start, length);
}

/** Makes `text` the input if it is short and ASCII, and tells whether it was. */
function putShortAscii(text: string): boolean {
  const { length } = text;
  if (length > LOOPED) return false;
  if (inputView.length === 0) renewViews();
  const input = inputView;
  let bits = 0;
  for (let index = 0; index < length; index++) {
    const code = text.charCodeAt(index);
    bits |= code;
    input[index] = code;
  }
  return bits < 0x80;
}

/** Makes `text` the input, with U+FFFD for any lone surrogate, and returns its length in bytes. */
export function putText(text: string): number {
  if (putShortAscii(text)) return text.length;
  if (inputView.length === 0) renewViews();
  const { read, written } = encoder.encodeInto(text, inputView);
  return read === text.length ? written : putBytes(encoder.encode(text));
}

/** Like `putText`. The length of ASCII is known, so a long text needs no buffer on the way. */
export function putAscii(text: string): number {
  if (text.length <= SHORT) return putText(text);
  encoder.encodeInto(text, longInput(text.length));
  return text.length;
}

/** Makes a checked key the input, and returns its length in bytes. */
export function putKey(key: Key): number {
  if (typeof key !== "string") return typeof key === "object" ? putBytes(key) : putKey(`${key}`);
  if (putShortAscii(key)) return key.length;
  return LONE_SURROGATE.test(key) ? putBytes(keyBytes(key)) : putText(key);
}

/** A text key's bytes: UTF-8, with lone surrogates encoded as they stand. */
function keyBytes(text: string): Uint8Array {
  const bytes = encoder.encode(text);
  let end = 0;
  // The encoder has left three bytes in the place of each.
  text.split(LONE_SURROGATE).forEach((part, index) => {
    const code = part.charCodeAt(0);
    if (index % 2) bytes.set([0xed, 0x80 | ((code >> 6) & 0x3f), 0x80 | (code & 0x3f)], end);
    end += index % 2 ? 3 : encoder.encode(part).length;
  });
  return bytes;
}

function takeOutput<T>(read: (bytes: Uint8Array<ArrayBuffer>) => T): T {
  locate_output();
  const slots = numbers();
  try {
    return read(new Uint8Array(memory.buffer, slots[0], slots[1]));
  } finally {
    clear_output();
  }
}

export function takeBytes(): Uint8Array<ArrayBuffer> {
  return takeOutput((bytes) => bytes.slice());
}

export function takeText(): string {
  return takeOutput((bytes) => decoder.decode(bytes));
}

let textView: Buffer | undefined;

/** Like `takeText`. Node reads ASCII through a `Buffer` in two thirds of the time. */
export function takeAscii(): string {
  if (typeof Buffer !== "function") return takeText();
  locate_output();
  const slots = numbers();
  if (!textView?.length) textView = Buffer.from(memory.buffer);
  const text = textView.toString("latin1", slots[0], slots[0] + slots[1]);
  clear_output();
  return text;
}

/** A message of the core's, with the names that its options have here. */
export function inCamelCase(message: string): string {
  return message.replace(/^max_bytes|\b(m(in|ax)_limit|per_key)\b/g, (name) =>
    name.replace(/_(.)/, (_, letter) => letter.toUpperCase()),
  );
}

/** The result of a call into WASM, or the error for a call that failed. */
export function ok<T>(result: T | false | undefined): T {
  if (result) return result;
  const message = takeText();
  throw message ? new RangeError(inCamelCase(message)) : outOfMemory();
}
