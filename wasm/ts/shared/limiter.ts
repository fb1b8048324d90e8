// What the limiters on Redis and on Durable Objects share: all but the sending.

import {
  BLOCK_OPTIONS,
  CALL_OPTIONS,
  checkChoice,
  checkInteger,
  checkKey,
  checkNanos,
  checkOptions,
  checkText,
  checkTime,
  MAX_SPAN_MS,
  REFUND_OPTIONS,
  RESERVE_OPTIONS,
  TIME_OPTIONS,
} from "../arguments.js";
import { BACKEND, type Backend } from "../backend.js";
import { Decision } from "../decision.js";
import { numbers } from "../exchange.js";
import { Limiter } from "../limiter.js";
import type { Permit } from "../permit.js";
import { type Amounts, Policy } from "../policy.js";
import { Timeline } from "../timeline.js";
import type {
  AcquireOptions,
  Algorithm,
  BlockOptions,
  CallOptions,
  Key,
  RefundOptions,
  ReserveOptions,
  RuleStatus,
  TimeOptions,
} from "../types.js";
import { Waiting } from "../waiting.js";
import { BLOCK, type Call, CHARGE, Codec, PEEK, REFUND, RESERVE, RESET, STATUS } from "./codec.js";
import { StoredValueError, StoreError } from "./errors.js";

export interface SharedOptions {
  /** Starts the name of every key in the store. Give each limit its own. Default: `tickgate`. */
  prefix?: string | undefined;
  /** The algorithm of rules that name none. Default: `token_bucket`. */
  algorithm?: Algorithm | undefined;
  /** The longest that a call waits for the store, whatever the client's own settings. Default: 1,000. */
  timeoutMs?: number | undefined;
  /**
   * What a call does if the store is down or slow: reject with a `StoreError` (`raise`, the default),
   * allow, deny, or ask a local `Limiter`, which may be your own. Such a decision is `degraded`.
   */
  onFailure?: "raise" | "allow" | "deny" | "local" | Limiter | undefined;
}

/** An `Answer` that lasts. */
export type Result = Decision | Uint8Array | true;

/** What a store's client needs of its limiter. */
export interface Link {
  codec: Codec;
  policy: string;
  timeoutMs: number;
  /** The result of a call of the reply that the codec last read. */
  result(index: number): Result;
}

/** Sends a call on the key `name`. Rejects with a `StoreError` within the timeout. */
export type Ask = (name: string, call: string) => Promise<Result>;

const MAX_TIMEOUT_MS = 86_400_000;

/** No word comes of a refund in another process, so a waiter asks again this often. */
const RETRY_WITHIN_MS = 1000;

function unitsOf(policy: Policy): string[] {
  return [...new Set(policy.rules.map((rule) => rule.unit))];
}

function checkFallback(
  choice: SharedOptions["onFailure"],
  policy: Policy,
): "raise" | "allow" | "deny" | Limiter {
  if (choice instanceof Limiter) {
    // Otherwise the first call of an outage would be the one to find out.
    const [own, its] = [policy, choice[BACKEND].policy].map((each) => unitsOf(each).sort().join(", "));
    if (own !== its) throw new RangeError(`the onFailure limiter must count ${own}, not ${its}`);
    return choice;
  }
  checkChoice(choice, "onFailure", ["raise", "allow", "deny", "local"]);
  return choice === "local" ? new Limiter(policy.text) : (choice ?? "raise");
}

/**
 * A `Limiter` whose keys are in a store. Its methods end in `Async`, since a promise that nobody
 * awaits is truthy, and would admit everyone. Those that decide nothing give false if the store failed.
 */
export abstract class SharedLimiter {
  readonly [BACKEND]: Backend;
  readonly #codec: Codec;
  readonly #policy: Policy;
  readonly #prefix: string;
  readonly #fallback: "raise" | "allow" | "deny" | Limiter;
  readonly #ask: Ask;
  readonly #timeline = new Timeline(undefined, 0);
  readonly #waiting: Waiting;

  /** @internal */
  constructor(
    policy: string,
    options: SharedOptions | undefined,
    seed: number,
    connect: (link: Link) => Ask,
  ) {
    const known = ["prefix", "algorithm", "timeoutMs", "onFailure"];
    const { prefix = "tickgate", algorithm, timeoutMs = 1000, onFailure } = checkOptions(options, known);
    this.#prefix = checkText(prefix, "prefix");
    this.#policy = new Policy(policy, algorithm);
    this.#codec = new Codec(this.#policy.text, seed);
    this.#fallback = checkFallback(onFailure, this.#policy);
    this.#ask = connect({
      codec: this.#codec,
      policy: this.#policy.text,
      timeoutMs: checkInteger(timeoutMs, "timeoutMs", MAX_TIMEOUT_MS, 1),
      result: (index) => {
        const answer = this.#codec.answer(index);
        return answer instanceof Float64Array ? this.#decision(answer, false) : answer;
      },
    });
    this[BACKEND] = {
      policy: this.#policy,
      retryWithinMs: RETRY_WITHIN_MS,
      now: () => this.#timeline.now(),
      reserve: (key, amounts, maxWaitMs) => this.#call(RESERVE, key, amounts, maxWaitMs),
      peek: (key, amounts) => this.#call(PEEK, key, amounts, 0),
      refund: async (key, amounts, chargedAtNs) => void (await this.#free(REFUND, key, amounts, chargedAtNs)),
      charge: async (key, amounts) => void (await this.#call(CHARGE, key, amounts, 0)),
    };
    this.#waiting = new Waiting(this[BACKEND]);
  }

  /** The policy in its one spelling, which is the same for equal policies. */
  get policy(): string {
    return this.#policy.text;
  }

  /** Charges the cost and gives true if every rule admits it. A denial charges nothing. */
  async allowAsync(key?: Key, options?: CallOptions): Promise<boolean> {
    return (await this.checkAsync(key, options)).allowed;
  }

  /** Like `allowAsync`, with what is left and how long to wait. */
  async checkAsync(key?: Key, options?: CallOptions): Promise<Decision> {
    const { cost, now, nowNs } = checkOptions(options, CALL_OPTIONS);
    return await this.#call(RESERVE, checkKey(key), this.#policy.toAdmit(cost), 0, checkTime(now, nowNs));
  }

  /** The decision that `checkAsync` would make, with nothing charged. */
  async peekAsync(key?: Key, options?: CallOptions): Promise<Decision> {
    const { cost, now, nowNs } = checkOptions(options, CALL_OPTIONS);
    return await this.#call(PEEK, checkKey(key), this.#policy.toAdmit(cost), 0, checkTime(now, nowNs));
  }

  /** Books the first moment that admits the cost, if it is within `maxWaitMs`. Go ahead after `delayMs`. */
  async reserveAsync(key: Key | undefined, options: ReserveOptions): Promise<Decision> {
    const { cost, maxWaitMs, now, nowNs } = checkOptions(options, RESERVE_OPTIONS);
    const maxWait = checkInteger(maxWaitMs, "maxWaitMs", MAX_SPAN_MS);
    return await this.#call(
      RESERVE,
      checkKey(key),
      this.#policy.toAdmit(cost),
      maxWait,
      checkTime(now, nowNs),
    );
  }

  /** Charges the cost whatever is left, going into debt if need be. */
  async chargeAsync(key?: Key, options?: CallOptions): Promise<boolean> {
    const { cost, now, nowNs } = checkOptions(options, CALL_OPTIONS);
    return await this.#call(CHARGE, checkKey(key), this.#policy.toAdjust(cost), 0, checkTime(now, nowNs));
  }

  /** Gives back a cost that was charged at `chargedAtNs`, if it still counts. */
  async refundAsync(key: Key | undefined, options: RefundOptions): Promise<boolean> {
    const { cost, chargedAtNs, now, nowNs } = checkOptions(options, REFUND_OPTIONS);
    const chargedAt = checkNanos(chargedAtNs, "chargedAtNs");
    return await this.#free(
      REFUND,
      checkKey(key),
      this.#policy.toAdjust(cost),
      chargedAt,
      checkTime(now, nowNs),
    );
  }

  /** Denies the key everywhere for `durationMs`. Only `resetAsync` ends that sooner. */
  async blockAsync(key: Key | undefined, options: BlockOptions): Promise<boolean> {
    const { durationMs, now, nowNs } = checkOptions(options, BLOCK_OPTIONS);
    const duration = checkInteger(durationMs, "durationMs", MAX_SPAN_MS);
    return await this.#call(BLOCK, checkKey(key), 0, duration, checkTime(now, nowNs));
  }

  /** Forgets the key's charges, bookings and block. */
  async resetAsync(key?: Key, options?: TimeOptions): Promise<boolean> {
    const { now, nowNs } = checkOptions(options, TIME_OPTIONS);
    return await this.#free(RESET, checkKey(key), 0, 0, checkTime(now, nowNs));
  }

  /** What the key has used and has left under each rule. Changes nothing. */
  async statusAsync(key?: Key, options?: TimeOptions): Promise<RuleStatus[]> {
    const { now, nowNs } = checkOptions(options, TIME_OPTIONS);
    const state = await this.#call<Uint8Array | RuleStatus[]>(
      STATUS,
      checkKey(key),
      0,
      0,
      checkTime(now, nowNs),
    );
    if (Array.isArray(state)) return state;
    const copy = new Limiter(this.policy, { snapshot: state.subarray(8) });
    return copy.status("", { nowNs: new DataView(state.buffer).getBigUint64(0, true) });
  }

  /** Waits until the cost is admitted, first come, first served in this process. */
  acquire(key?: Key, options?: AcquireOptions): Promise<Permit<Promise<void>>> {
    return this.#waiting.acquire(key, options);
  }

  async #free(
    verb: number,
    key: Key,
    amounts: Amounts,
    argument: Call["argument"],
    now?: Call["now"],
  ): Promise<boolean> {
    const stored = await this.#call<boolean>(verb, key, amounts, argument, now);
    this.#waiting.wake(key);
    return stored;
  }

  #call<T>(
    verb: number,
    key: Key,
    amounts: Amounts,
    argument: Call["argument"],
    now?: Call["now"],
  ): Promise<T> {
    // Time comes from the store, so this only keeps supplied timestamps apart from it.
    this.#timeline.put(now, verb !== PEEK && verb !== STATUS);
    const call = { verb, key, amounts, argument, now };
    const [name, text] = this.#codec.spell(call);
    const result = this.#ask(this.#prefix + name, text);
    const fallback = this.#fallback;
    if (fallback === "raise") return result as Promise<T>;
    return result.catch((error: unknown) => {
      if (!(error instanceof StoreError) || error instanceof StoredValueError) throw error;
      if (typeof fallback === "object") return this.#locally(fallback, call);
      if (verb === STATUS) throw error;
      if (verb !== RESERVE && verb !== PEEK) return false;
      return this.#decision(this.#codec.withoutStore(call, fallback === "allow"), true);
    }) as Promise<T>;
  }

  #decision(figures: Float64Array, degraded: boolean): Decision {
    numbers().set(figures);
    return new Decision(this.#policy, degraded);
  }

  #locally(local: Limiter, { verb, key, amounts, argument, now }: Call): Decision | RuleStatus[] | false {
    const time = typeof now === "bigint" ? { nowNs: now } : { now };
    const inOrder = [amounts].flat();
    const cost = Object.fromEntries(unitsOf(this.#policy).map((unit, index) => [unit, inOrder[index]]));
    const degraded = (decision: Decision) => Object.assign(decision, { degraded: true });
    if (verb === RESERVE)
      return degraded(local.reserve(key, { ...time, cost, maxWaitMs: argument as number }));
    if (verb === PEEK) return degraded(local.peek(key, { ...time, cost }));
    if (verb === STATUS) return local.status(key, time);
    if (verb === CHARGE) local.charge(key, { ...time, cost });
    else if (verb === REFUND) local.refund(key, { ...time, cost, chargedAtNs: argument as bigint });
    else if (verb === BLOCK) local.block(key, { ...time, durationMs: argument as number });
    else local.reset(key, time);
    return false;
  }
}
