import { Applied, Operation, writes } from "#bindings";
import { BACKEND, type Backend } from "./backend.js";
import { type Call, readCall, readCheck } from "./call.js";
import type { SystemClock } from "./clock.js";
import { Decision } from "./decision.js";
import { numbers, ok, putAmounts, putArgument, putKey, takeBytes } from "./exchange.js";
import type { Permit } from "./permit.js";
import type { Policy } from "./policy.js";
import { takeStatus } from "./status.js";
import { Table } from "./table.js";
import type {
  AcquireOptions,
  BlockOptions,
  CallOptions,
  FollowOptions,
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

/** While `withPolicy` makes a limiter: the table to share, and the policy. */
let sharing: [Table, Policy] | undefined;

/**
 * A rate limit for each of many keys, in this process's memory. It needs no freeing.
 *
 * ```js
 * const limiter = new Limiter("10/second; 1000/day sliding_window");
 * if (limiter.allow("alice")) serve();
 * ```
 */
export class Limiter {
  readonly #table: Table;
  #policy: Policy;
  /** While the table's `releases` are this many, a call with a text key and no options needs only `#address`. */
  #plainUntil = -1;
  // Copies, as reading one of thousands of policies is a cache miss.
  #address = 0;
  #ruleCount = 0;
  #backend: Backend | undefined;

  constructor(policy: string, options?: LimiterOptions) {
    this.#table = sharing?.[0] ?? new Table(policy, options);
    this.#policy = sharing?.[1] ?? this.#table.policy;
    this.#prepare();
  }

  /** The policy in its one spelling, which is the same for equal policies. */
  get policy(): string {
    return this.#policy.text;
  }

  /** The policy's rules, in order. */
  get rules(): readonly Rule[] {
    return this.#policy.rules;
  }

  /**
   * Decides by `policy` from now on. What each key has used comes with it, and waiters see it at once.
   * Limiters from `withPolicy` keep their own. A mistyped policy throws, and changes nothing.
   */
  setPolicy(policy: string): void {
    this.#policy = this.#table.expect(policy);
    this.#prepare();
    this.#table.waiting?.hearOfPolicy();
  }

  /**
   * A limiter with the same keys, clock and waiters, which decides by `policy`.
   *
   * ```js
   * limiter.withPolicy("10k/day").check("acme"); // what acme has used comes with it
   * ```
   */
  withPolicy(policy: string): Limiter {
    sharing = [this.#table, this.#table.expect(policy)];
    try {
      return new Limiter(policy);
    } finally {
      sharing = undefined;
    }
  }

  /** Charges the cost and returns true if every rule admits it. A denial charges nothing. */
  allow(key?: Key, options?: CallOptions): boolean {
    const table = this.#table;
    if (this.#plainUntil !== table.releases || options !== undefined || typeof key !== "string")
      return this.#allow(readCheck(this.#policy, key, options));
    const now = (table.plainClock as SystemClock).now();
    return table.raw.allow(this.#address, putKey(key), 1, now);
  }

  #allow({ key, policy, amounts, now }: Call): boolean {
    const time = this.#begin(now);
    return this.#table.raw.allow(policy.address, putKey(key), putAmounts(amounts), time);
  }

  /** Like `allow`, with what is left and how long to wait. */
  check(key?: Key, options?: CallOptions): Decision {
    const table = this.#table;
    if (this.#plainUntil !== table.releases || options !== undefined || typeof key !== "string")
      return this.#check(readCheck(this.#policy, key, options));
    const now = (table.plainClock as SystemClock).now();
    ok(table.raw.check(this.#address, putKey(key), 1, now));
    return new Decision(this.#policy, false, this.#ruleCount);
  }

  #check({ key, policy, amounts, now }: Call): Decision {
    const time = this.#begin(now);
    ok(this.#table.raw.check(policy.address, putKey(key), putAmounts(amounts), time));
    return new Decision(policy);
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
    return this.#waiting.acquire(this[BACKEND], key, options);
  }

  /** Brings the key into line with a response's rate-limit headers, and holds it for any Retry-After. */
  follow(key: Key | undefined, options: FollowOptions): void {
    this.#waiting.journal.follow(this[BACKEND], key, options);
  }

  /** What the key has used and has left under each rule. Changes nothing. */
  status(key?: Key, options?: TimeOptions): RuleStatus[] {
    return this.#apply(readCall(this.#policy, Operation.Status, key, options));
  }

  /** Counts of keys and calls. */
  stats(): Stats {
    this.#table.raw.stats();
    const [keys, admissions, denials, evictions, refusals] = numbers();
    return { keys, admissions, denials, evictions, refusals };
  }

  /** The state of every key, which the `snapshot` option opens in any language. */
  snapshot(): Uint8Array {
    ok(this.#table.raw.snapshot(this.#policy.raw));
    return takeBytes();
  }

  get [BACKEND](): Backend {
    const getPolicy = () => this.#policy;
    this.#backend ??= {
      get policy() {
        return getPolicy();
      },
      isRemote: false,
      withPolicy: (text) => this.withPolicy(text)[BACKEND],
      apply: (call) => (this.#isCheck(call) ? (this.#check(call) as never) : this.#apply(call)),
      wait: (ask, signal) => this.#waiting.wait(ask, signal),
    };
    return this.#backend;
  }

  get #waiting(): Waiting {
    this.#table.waiting ??= new Waiting();
    return this.#table.waiting;
  }

  #prepare(): void {
    const isPlain = this.#table.plainClock !== undefined && this.#policy.unitCount === 1;
    this.#plainUntil = isPlain ? this.#table.releases : -1;
    this.#address = this.#policy.address;
    this.#ruleCount = this.#policy.ruleCount;
  }

  #begin(supplied: Call["now"]): number {
    const time = this.#table.begin(supplied);
    this.#prepare();
    return time;
  }

  /** Whether the quicker way of `check` will do. */
  #isCheck({ operation, policy, argument }: Call): boolean {
    return operation === Operation.Reserve && argument === 0 && policy === this.#policy;
  }

  #apply<T>({ operation, key, policy, amounts, argument, now }: Call): T {
    const time = writes(operation) ? this.#begin(now) : this.#table.timeSource.put(now, false);
    const [{ raw }, own, source] = [this.#table, this.#policy.raw, policy.raw];
    switch (
      ok(raw.apply(own, source, operation, putKey(key), putAmounts(amounts), putArgument(argument), time))
    ) {
      case Applied.Decided:
        return new Decision(this.#policy) as T;
      case Applied.Status:
        return takeStatus(this.#policy) as T;
      case Applied.Done:
        return this.#table.waiting?.hear(key, operation) as T;
    }
  }
}
