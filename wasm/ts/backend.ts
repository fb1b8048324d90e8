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
  /** @internal The same keys, under another policy. */
  withPolicy(text: string): Backend;
  /** @internal Makes the call, and tells the key's waiters. */
  apply<T = Decision>(call: Call): MaybePromise<T>;
  /** @internal Stands in the key's line until admitted. */
  wait(ask: Ask, signal: AbortSignal | undefined): Promise<{ decision: Decision }>;
}

export const BACKEND: unique symbol = Symbol("tickgate.backend");

/** A `Limiter`, or a shared one. */
export interface AnyLimiter {
  readonly [BACKEND]: Backend;
}

/** What a caller wants of a limiter, with a cost in the units of the policy that it had then. */
export interface Ask {
  backend: Backend;
  key: Key;
  policy: Policy;
  amounts: Amounts;
}

/** @internal */
export function start<T = Decision>(
  ask: Ask,
  operation: Operation,
  argument: Call["argument"] = 0,
): MaybePromise<T> {
  return ask.backend.apply({ operation, key: ask.key, policy: ask.policy, amounts: ask.amounts, argument });
}

/** @internal Refunds the cost, if `result` is an admission. A degraded one may not have been charged, so it stays. */
export function giveBack(ask: Ask, result: unknown): MaybePromise<unknown> {
  if (!(result instanceof Decision) || result.atNs === null || result.degraded) return;
  return start(ask, Operation.Refund, result.atNs);
}
