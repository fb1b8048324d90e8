import { Applied, Operation, RawTable, writes } from "#bindings";
import { checkCallback, checkChoice, checkInteger, checkOptions, isBytes, wrongType } from "./arguments.js";
import { BACKEND, type Backend } from "./backend.js";
import { type Call, readCall, readCheck } from "./call.js";
import type { SystemClock } from "./clock.js";
import { Decision } from "./decision.js";
import { numbers, ok, putAmounts, putArgument, putBytes, putKey, takeBytes } from "./exchange.js";
import type { Permit } from "./permit.js";
import { Policy } from "./policy.js";
import { takeStatus } from "./status.js";
import { TimeSource } from "./time-source.js";
import type {
  AcquireOptions,
  BlockOptions,
  CallOptions,
  Key,
  LimiterOptions,
  RefundOptions,
  ReserveOptions,
  Rule,
  RuleStatus,
  Stats,
  TimeOptions,
} from "./types.js";
import { Waiting } from "./waiting.js";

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
  readonly #timeSource: TimeSource;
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
    this.#timeSource = new TimeSource(clock, this.#table.time_ms());
  }

  /** The policy in its one spelling, which is the same for equal policies. */
  get policy(): string {
    return this.#policy.text;
  }

  /** The policy's rules, in order. */
  get rules(): readonly Rule[] {
    return this.#policy.rules;
  }

  /** Charges the cost and returns true if every rule admits it. A denial charges nothing. */
  allow(key?: Key, options?: CallOptions): boolean {
    const clock = this.#plainClock;
    if (clock === undefined || options !== undefined || typeof key !== "string")
      return this.#allow(readCheck(this.#policy, key, options));
    return this.#table.allow(putKey(key), 1, clock.now());
  }

  #allow({ key, amounts, now }: Call): boolean {
    const time = this.#begin(now);
    return this.#table.allow(putKey(key), putAmounts(amounts), time);
  }

  /** Like `allow`, with what is left and how long to wait. */
  check(key?: Key, options?: CallOptions): Decision {
    const clock = this.#plainClock;
    if (clock === undefined || options !== undefined || typeof key !== "string")
      return this.#check(readCheck(this.#policy, key, options));
    ok(this.#table.check(putKey(key), 1, clock.now()));
    return new Decision(this.#policy);
  }

  #check({ key, amounts, now }: Call): Decision {
    const time = this.#begin(now);
    ok(this.#table.check(putKey(key), putAmounts(amounts), time));
    return new Decision(this.#policy);
  }

  /** The decision that `check` would make, with nothing charged. */
  peek(key?: Key, options?: CallOptions): Decision {
    return this.#apply(readCall(this.#policy, Operation.Peek, key, options));
  }

  /** Books the first moment that admits the cost, if it is within `maxWaitMs`. Go ahead after `delayMs`. */
  reserve(key: Key | undefined, options: ReserveOptions): Decision {
    return this.#apply(readCall(this.#policy, Operation.Reserve, key, options));
  }

  /** Charges the cost whatever is left, going into debt if need be. */
  charge(key?: Key, options?: CallOptions): void {
    this.#apply(readCall(this.#policy, Operation.Charge, key, options));
  }

  /** Gives back a cost that was charged at `chargedAtNs`, if it still counts. */
  refund(key: Key | undefined, options: RefundOptions): void {
    this.#apply(readCall(this.#policy, Operation.Refund, key, options));
  }

  /** Denies the key, and holds its waiters, for `durationMs`. Only `reset` ends that sooner. */
  block(key: Key | undefined, options: BlockOptions): void {
    this.#apply(readCall(this.#policy, Operation.Block, key, options));
  }

  /** Forgets the key's charges, bookings and block. */
  reset(key?: Key, options?: TimeOptions): void {
    this.#apply(readCall(this.#policy, Operation.Reset, key, options));
  }

  /** Waits until the cost is admitted, first come, first served. Giving up loses no quota. */
  acquire(key?: Key, options?: AcquireOptions): Promise<Permit> {
    this.#waiting ??= new Waiting(this[BACKEND]);
    return this.#waiting.acquire(key, options);
  }

  /** What the key has used and has left under each rule. Changes nothing. */
  status(key?: Key, options?: TimeOptions): RuleStatus[] {
    return this.#apply(readCall(this.#policy, Operation.Status, key, options));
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
    this.#backend ??= { policy: this.#policy, isRemote: false, apply: (call) => this.#apply(call) };
    return this.#backend;
  }

  /** Starts a call that can change the table, and returns its time argument. */
  #begin(supplied: Call["now"]): number {
    if (this.#callsUntilSeed > 0 && --this.#callsUntilSeed === 0) this.#seed();
    return this.#timeSource.put(supplied, true);
  }

  #seed(): void {
    try {
      const [high, low] = crypto.getRandomValues(new Uint32Array(2));
      this.#table.reseed(high, low);
      if (this.#policy.unitCount === 1) this.#plainClock = this.#timeSource.systemClock;
    } catch {
      // A Worker has no randomness at module scope.
      this.#callsUntilSeed = SEED_AT_CALL;
    }
  }

  #apply<T>({ operation, key, amounts, argument, now }: Call): T {
    const time = writes(operation) ? this.#begin(now) : this.#timeSource.put(now, false);
    switch (ok(this.#table.apply(operation, putKey(key), putAmounts(amounts), putArgument(argument), time))) {
      case Applied.Decided:
        return new Decision(this.#policy) as T;
      case Applied.Status:
        return takeStatus(this.#policy) as T;
      case Applied.Done:
        return this.#waiting?.hear(key, operation) as T;
    }
  }
}
