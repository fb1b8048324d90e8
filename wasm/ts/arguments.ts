// Checks of what users pass. Each returns the value, or throws an error that names the argument.

import type { Key, TimeOptions } from "./types.js";

export const MAX_COST = 999_999_999_999_999;

/** 100 years of 365 days: the longest wait or block. */
export const MAX_SPAN_MS = 3_153_600_000_000;

const MAX_TIME_NS = 2n ** 63n - 1n;
const MAX_TIME_MS = 9_223_372_036_854;

const NO_OPTIONS = Object.freeze({});

/** The built-in kind of an object, which `instanceof` misjudges across realms. */
function kindOf(value: unknown): string {
  return Object.prototype.toString.call(value).slice(8, -1);
}

export function wrongType(name: string, expected: string, value: unknown): TypeError {
  const kind = typeof value === "object" && value !== null ? kindOf(value) : typeof value;
  return new TypeError(`${name} must be ${expected}; got ${value === null ? "null" : kind}`);
}

export function isBytes(value: unknown): value is Uint8Array {
  return ArrayBuffer.isView(value) && kindOf(value) === "Uint8Array";
}

export function isRecord(value: unknown): value is Record<string, unknown> {
  return kindOf(value) === "Object";
}

export function checkInteger(
  value: unknown,
  name: string,
  most = Number.MAX_SAFE_INTEGER,
  least = 0,
): number {
  if (typeof value !== "number") throw wrongType(name, "a number", value);
  if (Number.isInteger(value) && value >= least && value <= most) return value;
  throw new RangeError(`${name} must be an integer from ${least} to ${most}; got ${value}`);
}

export function checkNanos(value: unknown, name: string): bigint {
  if (typeof value !== "bigint") throw wrongType(name, "a bigint", value);
  if (value >= 0n && value <= MAX_TIME_NS) return value;
  throw new RangeError(`${name} must be from 0 to 2^63 - 1; got ${value}`);
}

/** A supplied timestamp, if any: a number of milliseconds or a bigint of nanoseconds. */
export function checkTime(now: unknown, nowNs: unknown): number | bigint | undefined {
  if (nowNs === undefined) return now === undefined ? now : checkInteger(now, "now", MAX_TIME_MS);
  if (now !== undefined) throw new TypeError("give now or nowNs, not both");
  return checkNanos(nowNs, "nowNs");
}

export function readTime(options: TimeOptions | undefined): number | bigint | undefined {
  const { now, nowNs } = checkOptions(options, ["now", "nowNs"]);
  return checkTime(now, nowNs);
}

/** With none, it is infinite. */
export function checkTimeout(timeoutMs: unknown, name = "timeoutMs"): number {
  return timeoutMs === undefined ? Infinity : checkInteger(timeoutMs, name, MAX_SPAN_MS);
}

export function checkSignal(signal: AbortSignal | undefined): AbortSignal | undefined {
  if (signal === undefined || typeof signal?.addEventListener === "function") return signal;
  throw wrongType("signal", "an AbortSignal", signal);
}

export function checkKey(key: unknown): Key {
  if (typeof key === "string") return key;
  if (key === undefined) return "";
  if (typeof key === "number") return checkInteger(key, "key", undefined, Number.MIN_SAFE_INTEGER);
  if (typeof key === "bigint" || isBytes(key)) return key;
  throw wrongType("key", "a string, an integer or a Uint8Array", key);
}

/** For a key that is kept past the call, as its owner may change the bytes meanwhile. */
export function ownKey(key: Key): Key {
  return typeof key === "object" ? new Uint8Array(key) : key;
}

export function checkText(value: unknown, name: string): string {
  if (typeof value !== "string") throw wrongType(name, "a string", value);
  return value;
}

export function checkCallback<F>(value: F | undefined, name: string): F | undefined {
  if (value === undefined || typeof value === "function") return value;
  throw wrongType(name, "a function", value);
}

/** The index of `value` among `choices`, of which the first is the default. */
export function checkChoice(value: unknown, name: string, choices: readonly string[]): number {
  const index = value === undefined ? 0 : choices.indexOf(checkText(value, name));
  if (index >= 0) return index;
  throw new RangeError(`${name} must be one of ${choices.join(", ")}; got ${JSON.stringify(value)}`);
}

/** Refuses a misspelt option, which would otherwise be a limit that silently differs. */
export function checkOptions<T extends object>(options: T | undefined, known: readonly string[]): Partial<T> {
  if (options === undefined) return NO_OPTIONS;
  if (typeof options !== "object" || options === null) throw wrongType("options", "an object", options);
  for (const name in options) {
    if (!known.includes(name) && Object.hasOwn(options, name)) {
      throw new TypeError(`unknown option ${JSON.stringify(name)}; expected ${known.join(", ")}`);
    }
  }
  return options;
}
