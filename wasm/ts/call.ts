// An operation with checked arguments, as any limiter takes it.

import { Operation } from "#bindings";
import { checkInteger, checkKey, checkNanos, checkOptions, checkTime, MAX_SPAN_MS } from "./arguments.js";
import type { Amounts, Policy } from "./policy.js";
import type { BlockOptions, CallOptions, Key, RefundOptions, ReserveOptions } from "./types.js";

export interface Call {
  operation: Operation;
  key: Key;
  /** The one whose units `amounts` are in. A limiter may have changed its own since. */
  policy: Policy;
  amounts: Amounts;
  /** `maxWaitMs`, `chargedAtNs`, `durationMs` or 0. */
  argument: number | bigint;
  /** A supplied timestamp, in milliseconds or nanoseconds. */
  now?: number | bigint | undefined;
  isForLease?: boolean;
}

type Options = Partial<ReserveOptions & RefundOptions & BlockOptions>;
type Signature = [options: string[], read: (policy: Policy, given: Options) => [Amounts, number | bigint]];

const TIME = ["now", "nowNs"];
const CALL_OPTIONS = ["cost", ...TIME];

const SIGNATURES: Record<Operation, Signature> = {
  [Operation.Reserve]: [
    ["cost", "maxWaitMs", ...TIME],
    (policy, given) => [policy.toAdmit(given.cost), checkInteger(given.maxWaitMs, "maxWaitMs", MAX_SPAN_MS)],
  ],
  [Operation.Peek]: [CALL_OPTIONS, (policy, given) => [policy.toAdmit(given.cost), 0]],
  [Operation.Charge]: [CALL_OPTIONS, (policy, given) => [policy.toAdjust(given.cost), 0]],
  [Operation.Refund]: [
    ["cost", "chargedAtNs", ...TIME],
    (policy, given) => [policy.toAdjust(given.cost), checkNanos(given.chargedAtNs, "chargedAtNs")],
  ],
  [Operation.Block]: [
    ["durationMs", ...TIME],
    (_, given) => [0, checkInteger(given.durationMs, "durationMs", MAX_SPAN_MS)],
  ],
  [Operation.Reset]: [TIME, () => [0, 0]],
  [Operation.Status]: [TIME, () => [0, 0]],
};

export function readCall(policy: Policy, operation: Operation, key: unknown, options?: Options): Call {
  const [known, read] = SIGNATURES[operation];
  const [checked, given] = [checkKey(key), checkOptions(options, known)];
  const [amounts, argument] = read(policy, given);
  return { operation, key: checked, policy, amounts, argument, now: checkTime(given.now, given.nowNs) };
}

/** `check` is a `reserve` with no wait, and has no option for one. */
export function readCheck(policy: Policy, given: unknown, options?: CallOptions): Call {
  const key = checkKey(given);
  const { cost, now, nowNs } = checkOptions(options, CALL_OPTIONS);
  const amounts = policy.toAdmit(cost);
  return { operation: Operation.Reserve, key, policy, amounts, argument: 0, now: checkTime(now, nowNs) };
}
