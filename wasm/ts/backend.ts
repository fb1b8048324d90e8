// What waiting, permits and middleware need of a limiter, local or shared.

import type { Decision } from "./decision.js";
import type { Amounts, Policy } from "./policy.js";
import type { Key } from "./types.js";

export type MaybePromise<T> = T | Promise<T>;

/** Calls on the limiter's own clock, with checked arguments. A shared limiter's return promises. */
export interface Backend {
  readonly policy: Policy;
  /** Milliseconds on a clock that never steps back, for timeouts. */
  now(): number;
  reserve(key: Key, amounts: Amounts, maxWaitMs: number): MaybePromise<Decision>;
  peek(key: Key, amounts: Amounts): MaybePromise<Decision>;
  /** Also wakes the key's waiters. */
  refund(key: Key, amounts: Amounts, chargedAtNs: bigint): MaybePromise<void>;
  charge(key: Key, amounts: Amounts): MaybePromise<void>;
  /** The longest that a waiter sleeps between tries, if others can refund unseen. */
  readonly retryWithinMs?: number;
}

export const BACKEND: unique symbol = Symbol("tickgate.backend");

/** A `Limiter`, or a shared one. */
export interface AnyLimiter {
  readonly [BACKEND]: Backend;
}

/** Refunds an admission, unless it was degraded: the store may not have charged that one. */
export function giveBack(
  backend: Backend,
  key: Key,
  amounts: Amounts,
  admission: Decision,
): MaybePromise<void> {
  return admission.degraded ? Promise.resolve() : backend.refund(key, amounts, admission.atNs as bigint);
}

/** Applies `next` to a value at once, or to a promise's when it comes. */
export function after<T, R>(value: MaybePromise<T>, next: (value: T) => MaybePromise<R>): MaybePromise<R> {
  return value instanceof Promise ? value.then(next) : next(value);
}
