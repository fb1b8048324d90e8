// What waiting, permits and middleware need of a limiter, local or shared.

import { Operation } from "#bindings";
import type { Call } from "./call.js";
import { Decision } from "./decision.js";
import type { Amounts, Policy } from "./policy.js";
import type { Key } from "./types.js";

export type MaybePromise<T> = T | Promise<T>;

export interface Backend {
  readonly policy: Policy;
  /** Whether its calls do I/O, and so return promises. */
  readonly isRemote: boolean;
  /** @internal Makes the call, and tells the key's waiters. */
  apply<T = Decision>(call: Call): MaybePromise<T>;
}

export const BACKEND: unique symbol = Symbol("tickgate.backend");

/** A `Limiter`, or a shared one. */
export interface AnyLimiter {
  readonly [BACKEND]: Backend;
}

/** Refunds `amounts`, if `result` is an admission. A degraded one may not have been charged, so it stays. */
export function giveBack(
  backend: Backend,
  key: Key,
  amounts: Amounts,
  result: unknown,
): MaybePromise<unknown> {
  if (!(result instanceof Decision) || result.atNs === null || result.degraded) return;
  return backend.apply({ operation: Operation.Refund, key, amounts, argument: result.atNs });
}
