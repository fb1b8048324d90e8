import { RawTable } from "#bindings";
import {
  BLOCK_OPTIONS,
  CALL_OPTIONS,
  checkCallback,
  checkChoice,
  checkInteger,
  checkKey,
  checkNanos,
  checkOptions,
  checkTime,
  isBytes,
  MAX_SPAN_MS,
  REFUND_OPTIONS,
  RESERVE_OPTIONS,
  TIME_OPTIONS,
  wrongType,
} from "./arguments.js";
import { BACKEND, type Backend } from "./backend.js";
import type { SystemClock } from "./clock.js";
import { Decision } from "./decision.js";
import { numbers, ok, putAmounts, putBytes, putKey, takeBytes, times } from "./exchange.js";
import type { Permit } from "./permit.js";
import { type Amounts, Policy } from "./policy.js";
import { takeStatus } from "./status.js";
import { Timeline } from "./timeline.js";
import type {
  AcquireOptions,
  BlockOptions,
  CallOptions,
  Key,
  LimiterOptions,
  RefundOptions,
  ReserveOptions,
  RuleStatus,
  Stats,
  TimeOptions,
} from "./types.js";
import { Waiting } from "./waiting.js";

type Supplied = number | bigint | undefined;

const OPTIONS = ["algorithm", "maxKeys", "maxBytes", "onFull", "snapshot", "clock"];

/**
 * The hash gets a secret seed at this call: too soon for anyone to have flooded the table, and late
 * enough that a short script never loads Node's `crypto`, which takes longer than this package.
 */
const SEED_AT_CALL = 64;

/**
 * A rate limit for each of many keys, in this process's memory. It needs no freeing.
 *
 * ```js
 * const limiter = new Limiter("10/second; 1000/day sliding_window");
 * if (limiter.allow("alice")) serve();
 * ```
 */
export class Limiter {
  readonly #policy: Policy;
  readonly #table: RawTable;
  readonly #timeline: Timeline;
  #callsUntilSeed = SEED_AT_CALL;
  /** Set once a call with a text key and no options has nothing left to check or set up. */
  #plainClock: SystemClock | undefined;
  #backend: Backend | undefined;
  #waiting: Waiting | undefined;

  constructor(policy: string, options?: LimiterOptions) {
    const {
      algorithm,
      maxKeys = 100_000,
      maxBytes = 32_000_000,
      onFull,
      snapshot,
      clock,
    } = checkOptions(options, OPTIONS);
    checkInteger(maxKeys, "maxKeys", undefined, 1);
    checkInteger(maxBytes, "maxBytes");
    checkCallback(clock, "clock");
    const denies = checkChoice(onFull, "onFull", ["evict", "deny"]) === 1;
    if (snapshot !== undefined && !isBytes(snapshot)) throw wrongType("snapshot", "a Uint8Array", snapshot);
    this.#policy = new Policy(policy, algorithm);
    this.#table = ok(RawTable.create(this.#policy.raw, maxKeys, maxBytes, denies, Math.random()));
    if (snapshot) ok(this.#table.restore(putBytes(snapshot)));
    this.#timeline = new Timeline(clock, this.#table.time_ms());
  }

  /** The policy in its one spelling, which is the same for equal policies. */
  get policy(): string {
    return this.#policy.text;
  }

  /** Charges the cost and returns true if every rule admits it. A denial charges nothing. */
  allow(key?: Key, options?: CallOptions): boolean {
    const clock = this.#plainClock;
    if (clock === undefined || options !== undefined || typeof key !== "string")
      return this.#allow(key, options);
    return this.#table.allow(putKey(key), 1, clock.now());
  }

  #allow(key: unknown, options: CallOptions | undefined): boolean {
    const checked = checkKey(key);
    const { cost, now, nowNs } = checkOptions(options, CALL_OPTIONS);
    const amounts = this.#policy.toAdmit(cost);
    const time = this.#begin(checkTime(now, nowNs));
    return this.#table.allow(putKey(checked), putAmounts(amounts), time);
  }

  /** Like `allow`, with what is left and how long to wait. */
  check(key?: Key, options?: CallOptions): Decision {
    const clock = this.#plainClock;
    if (clock === undefined || options !== undefined || typeof key !== "string")
      return this.#check(key, options);
    ok(this.#table.reserve(putKey(key), 1, 0, clock.now()));
    return new Decision(this.#policy);
  }

  #check(key: unknown, options: CallOptions | undefined): Decision {
    const { cost, now, nowNs } = checkOptions(options, CALL_OPTIONS);
    return this.#reserve(checkKey(key), this.#policy.toAdmit(cost), 0, checkTime(now, nowNs));
  }

  /** The decision that `check` would make, with nothing charged. */
  peek(key?: Key, options?: CallOptions): Decision {
    const { cost, now, nowNs } = checkOptions(options, CALL_OPTIONS);
    return this.#peek(checkKey(key), this.#policy.toAdmit(cost), checkTime(now, nowNs));
  }

  /** Books the first moment that admits the cost, if it is within `maxWaitMs`. Go ahead after `delayMs`. */
  reserve(key: Key | undefined, options: ReserveOptions): Decision {
    const checked = checkKey(key);
    const { cost, maxWaitMs, now, nowNs } = checkOptions(options, RESERVE_OPTIONS);
    const maxWait = checkInteger(maxWaitMs, "maxWaitMs", MAX_SPAN_MS);
    return this.#reserve(checked, this.#policy.toAdmit(cost), maxWait, checkTime(now, nowNs));
  }

  /** Charges the cost whatever is left, going into debt if need be. */
  charge(key?: Key, options?: CallOptions): void {
    const { cost, now, nowNs } = checkOptions(options, CALL_OPTIONS);
    this.#charge(checkKey(key), this.#policy.toAdjust(cost), checkTime(now, nowNs));
  }

  /** Gives back a cost that was charged at `chargedAtNs`, if it still counts. */
  refund(key: Key | undefined, options: RefundOptions): void {
    const checked = checkKey(key);
    const { cost, chargedAtNs, now, nowNs } = checkOptions(options, REFUND_OPTIONS);
    const chargedAt = checkNanos(chargedAtNs, "chargedAtNs");
    this.#refund(checked, this.#policy.toAdjust(cost), chargedAt, checkTime(now, nowNs));
  }

  /** Denies the key, and holds its waiters, for `durationMs`. Only `reset` ends that sooner. */
  block(key: Key | undefined, options: BlockOptions): void {
    const checked = checkKey(key);
    const { durationMs, now, nowNs } = checkOptions(options, BLOCK_OPTIONS);
    const duration = checkInteger(durationMs, "durationMs", MAX_SPAN_MS);
    const time = this.#begin(checkTime(now, nowNs));
    ok(this.#table.block(putKey(checked), duration, time));
  }

  /** Forgets the key's charges, bookings and block. */
  reset(key?: Key, options?: TimeOptions): void {
    const checked = checkKey(key);
    const { now, nowNs } = checkOptions(options, TIME_OPTIONS);
    const time = this.#begin(checkTime(now, nowNs));
    this.#table.reset(putKey(checked), time);
    this.#waiting?.wake(checked);
  }

  /** Waits until the cost is admitted, first come, first served. Giving up loses no quota. */
  acquire(key?: Key, options?: AcquireOptions): Promise<Permit> {
    this.#waiting ??= new Waiting(this[BACKEND]);
    return this.#waiting.acquire(key, options);
  }

  /** What the key has used and has left under each rule. Changes nothing. */
  status(key?: Key, options?: TimeOptions): RuleStatus[] {
    const checked = checkKey(key);
    const { now, nowNs } = checkOptions(options, TIME_OPTIONS);
    const time = this.#timeline.put(checkTime(now, nowNs), false);
    ok(this.#table.status(putKey(checked), time));
    return takeStatus(this.#policy);
  }

  /** Counts of keys and calls. */
  stats(): Stats {
    this.#table.stats();
    const [keys, admissions, denials, evictions, refusals] = numbers();
    return { keys, admissions, denials, evictions, refusals };
  }

  /** The state of every key, which the `snapshot` option opens in any language. */
  snapshot(): Uint8Array {
    ok(this.#table.snapshot());
    return takeBytes();
  }

  get [BACKEND](): Backend {
    this.#backend ??= {
      policy: this.#policy,
      now: () => this.#timeline.now(),
      reserve: (key, amounts, maxWaitMs) => this.#reserve(key, amounts, maxWaitMs, undefined),
      peek: (key, amounts) => this.#peek(key, amounts, undefined),
      refund: (key, amounts, chargedAtNs) => this.#refund(key, amounts, chargedAtNs, undefined),
      charge: (key, amounts) => this.#charge(key, amounts, undefined),
    };
    return this.#backend;
  }

  /** Starts a call that can change the table, and returns its time argument. */
  #begin(supplied: Supplied): number {
    if (this.#callsUntilSeed > 0 && --this.#callsUntilSeed === 0) this.#seed();
    return this.#timeline.put(supplied, true);
  }

  #seed(): void {
    try {
      const [high, low] = crypto.getRandomValues(new Uint32Array(2));
      this.#table.reseed(high, low);
      if (this.#policy.unitCount === 1) this.#plainClock = this.#timeline.systemClock;
    } catch {
      // A Worker has no randomness at module scope.
      this.#callsUntilSeed = SEED_AT_CALL;
    }
  }

  #reserve(key: Key, amounts: Amounts, maxWaitMs: number, supplied: Supplied): Decision {
    const time = this.#begin(supplied);
    ok(this.#table.reserve(putKey(key), putAmounts(amounts), maxWaitMs, time));
    return new Decision(this.#policy);
  }

  #peek(key: Key, amounts: Amounts, supplied: Supplied): Decision {
    const time = this.#timeline.put(supplied, false);
    ok(this.#table.peek(putKey(key), putAmounts(amounts), time));
    return new Decision(this.#policy);
  }

  #charge(key: Key, amounts: Amounts, supplied: Supplied): void {
    const time = this.#begin(supplied);
    ok(this.#table.charge(putKey(key), putAmounts(amounts), time));
  }

  #refund(key: Key, amounts: Amounts, chargedAtNs: bigint, supplied: Supplied): void {
    const time = this.#begin(supplied);
    times()[1] = chargedAtNs;
    ok(this.#table.refund(putKey(key), putAmounts(amounts), time));
    this.#waiting?.wake(key);
  }
}
