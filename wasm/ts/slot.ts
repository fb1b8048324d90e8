// What limits on work in flight share, local or not.

import { checkChoice, checkInteger } from "./arguments.js";
import type { MaybePromise } from "./backend.js";
import type { Key, Outcome } from "./types.js";

export const OUTCOMES: readonly Outcome[] = ["ok", "overloaded", "ignored"];

export function checkOutcome(outcome: unknown): number {
  return checkChoice(outcome, "outcome", OUTCOMES);
}

export function checkPriority(priority: unknown = 0): number {
  return checkInteger(priority, "priority", 2 ** 31 - 1, -(2 ** 31));
}

/** The timeouts of fetch, undici, axios and database clients share no class. */
export function outcomeOfError(error: unknown): Outcome {
  const { name, code, cause } = Object(error);
  return /time(d_?)?out/i.test([name, code, cause?.name, cause?.code].map(String).join())
    ? "overloaded"
    : "ignored";
}

/** There is no room for more work in flight. After a timeout, its `name` is `TimeoutError`. */
export class OverloadedError extends Error {
  /** Whether the caller's own key held all that `perKey` allows. */
  readonly isKeyLimit: boolean;

  constructor(message: string, isKeyLimit = false, isTimeout = false) {
    super(message);
    this.name = isTimeout ? "TimeoutError" : "OverloadedError";
    this.isKeyLimit = isKeyLimit;
  }
}

/** Calls back once a request's client is gone, which may be at once. */
export type Watch = (callback: () => void) => void;

/** A slot, or whether `perKey` is the cause that there is none. An error would be slow to make. */
export type Taken = { release(outcome: Outcome): unknown } | boolean;

/** What middleware needs of any limit on work in flight. */
export interface Slots {
  readonly hasPriorities: boolean;
  /** @internal */
  take(key: Key, priority: number, timeoutMs: number, watch: Watch): MaybePromise<Taken>;
}

export const SLOTS: unique symbol = Symbol("tickgate.slots");

/** A `ConcurrencyLimiter`, or a shared one. */
export interface AnyConcurrencyLimiter {
  readonly [SLOTS]: Slots;
}
