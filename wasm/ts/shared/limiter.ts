// What the limiters on Redis and on Durable Objects share: all but the sending.

import { Operation } from "#bindings";
import { BACKEND, type Backend } from "../backend.js";
import { type Call, readCall, readCheck } from "../call.js";
import type { Decision } from "../decision.js";
import type { Permit } from "../permit.js";
import type { Policy } from "../policy.js";
import type {
  AcquireOptions,
  BlockOptions,
  CallOptions,
  FollowOptions,
  Key,
  RefundOptions,
  ReserveOptions,
  Rule,
  RuleStatus,
  TimeOptions,
} from "../types.js";
import type { Link } from "./link.js";

/**
 * A `Limiter` whose keys are in a store. Its methods end in `Async`, since a promise that nobody
 * awaits is truthy, and would admit everyone. Those that decide nothing give false if the store failed.
 */
export abstract class SharedLimiter {
  readonly #link: Link;
  #policy: Policy;
  #backend: Backend | undefined;

  /** @internal */
  constructor(link: Link, policy: string) {
    this.#link = link;
    this.#policy = link.expect(policy);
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
   * Decides by `policy` from now on. What each key has used comes with it. It needs a `scope`. Other
   * limiters of the scope keep their own policies, here and in other processes.
   */
  setPolicy(policy: string): void {
    this.#policy = this.#changed("setPolicy", policy);
    this.#link.waiting.hearOfPolicy();
  }

  /** A limiter with the same keys, client and waiters, which decides by `policy`. It needs a `scope`. */
  withPolicy(policy: string): this {
    this.#changed("withPolicy", policy);
    return Object.assign(Reflect.construct(SharedLimiter, [this.#link, policy], this.constructor), this);
  }

  /** Charges the cost and gives true if every rule admits it. A denial charges nothing. */
  async allowAsync(key?: Key, options?: CallOptions): Promise<boolean> {
    return (await this.checkAsync(key, options)).allowed;
  }

  /** Like `allowAsync`, with what is left and how long to wait. */
  async checkAsync(key?: Key, options?: CallOptions): Promise<Decision> {
    return await this.#link.apply(readCheck(this.#policy, key, options));
  }

  /** The decision that `checkAsync` would make, with nothing charged. */
  async peekAsync(key?: Key, options?: CallOptions): Promise<Decision> {
    return await this.#link.apply(readCall(this.#policy, Operation.Peek, key, options));
  }

  /** Books the first moment that admits the cost, if it is within `maxWaitMs`. Go ahead after `delayMs`. */
  async reserveAsync(key: Key | undefined, options: ReserveOptions): Promise<Decision> {
    return await this.#link.apply(readCall(this.#policy, Operation.Reserve, key, options));
  }

  /** Charges the cost whatever is left, going into debt if need be. */
  async chargeAsync(key?: Key, options?: CallOptions): Promise<boolean> {
    return await this.#link.apply(readCall(this.#policy, Operation.Charge, key, options));
  }

  /** Gives back a cost that was charged at `chargedAtNs`, if it still counts. */
  async refundAsync(key: Key | undefined, options: RefundOptions): Promise<boolean> {
    return await this.#link.apply(readCall(this.#policy, Operation.Refund, key, options));
  }

  /** Denies the key everywhere for `durationMs`. Only `resetAsync` ends that sooner. */
  async blockAsync(key: Key | undefined, options: BlockOptions): Promise<boolean> {
    return await this.#link.apply(readCall(this.#policy, Operation.Block, key, options));
  }

  /** Forgets the key's charges, bookings and block. */
  async resetAsync(key?: Key, options?: TimeOptions): Promise<boolean> {
    return await this.#link.apply(readCall(this.#policy, Operation.Reset, key, options));
  }

  /** Brings the key into line with a response's rate-limit headers, and holds it for any Retry-After. */
  async followAsync(key: Key | undefined, options: FollowOptions): Promise<boolean> {
    return await this.#link.waiting.journal.follow(this[BACKEND], key, options);
  }

  /** What the key has used and has left under each rule. Changes nothing. */
  async statusAsync(key?: Key, options?: TimeOptions): Promise<RuleStatus[]> {
    return await this.#link.apply(readCall(this.#policy, Operation.Status, key, options));
  }

  /** Waits until the cost is admitted, first come, first served in this process. */
  acquire(key?: Key, options?: AcquireOptions): Promise<Permit<Promise<void>>> {
    return this.#link.waiting.acquire(this[BACKEND], key, options);
  }

  get [BACKEND](): Backend {
    const getPolicy = () => this.#policy;
    this.#backend ??= {
      get policy() {
        return getPolicy();
      },
      isRemote: true,
      withPolicy: (text) => this.withPolicy(text)[BACKEND],
      apply: (call) => Promise.resolve(this.#link.apply(this.#translated(call))),
      wait: (ask, signal) => this.#link.waiting.wait(ask, signal),
    };
    return this.#backend;
  }

  /** A waiter or a permit may have had its cost since before a change of policy. */
  #translated(call: Call): Call {
    const policy = this.#policy;
    return call.policy === policy ? call : { ...call, policy, amounts: policy.translate(call) };
  }

  #changed(method: string, policy: string): Policy {
    if (this.#link.isScoped) return this.#link.expect(policy);
    throw new TypeError(
      `${method} needs a limiter that was made with a scope, such as { scope: "api" }; ` +
        "without one, another policy would have other keys and fresh counts",
    );
  }
}
