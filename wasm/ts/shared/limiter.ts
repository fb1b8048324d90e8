// What the limiters on Redis and on Durable Objects share: all but the sending.

import { AnswerKind, Operation, writes } from "#bindings";
import { isolatesRequests } from "#runtime";
import { checkChoice, checkInteger, checkOptions, checkText } from "../arguments.js";
import { BACKEND, type Backend } from "../backend.js";
import { type Call, readCall, readCheck } from "../call.js";
import { Decision } from "../decision.js";
import { numbers } from "../exchange.js";
import { Limiter } from "../limiter.js";
import type { Permit } from "../permit.js";
import { Policy } from "../policy.js";
import { TimeSource } from "../time-source.js";
import type {
  AcquireOptions,
  Algorithm,
  BlockOptions,
  CallOptions,
  Key,
  RefundOptions,
  ReserveOptions,
  Rule,
  RuleStatus,
  TimeOptions,
} from "../types.js";
import { Waiting } from "../waiting.js";
import { Client, createModel, type OnReply, type Send } from "./client.js";
import { StoredValueError, StoreError } from "./errors.js";

export interface SharedOptions {
  /** Starts the name of every key in the store. Give each limit its own. Default: `tickgate`. */
  prefix?: string | undefined;
  /** The algorithm of rules that name none. Default: `token_bucket`. */
  algorithm?: Algorithm | undefined;
  /** The longest that a call waits for a silent store, whatever the client's own settings. Default: 1,000. */
  timeoutMs?: number | undefined;
  /**
   * What a call does if the store is down or slow: reject with a `StoreError` (`raise`, the default),
   * allow, deny, or ask a local `Limiter`, which may be your own. Such a decision is `degraded`.
   */
  onFailure?: "raise" | "allow" | "deny" | "local" | Limiter | undefined;
}

const MAX_TIMEOUT_MS = 86_400_000;
const ON_FAILURE = ["raise", "allow", "deny", "local"];

/**
 * A `Limiter` whose keys are in a store. Its methods end in `Async`, since a promise that nobody
 * awaits is truthy, and would admit everyone. Those that decide nothing give false if the store failed.
 */
export abstract class SharedLimiter {
  readonly [BACKEND]: Backend;
  readonly #policy: Policy;
  readonly #local: Backend | undefined;
  readonly #timeSource = new TimeSource(undefined, 0);
  readonly #waiting = new Waiting();
  readonly #newClient: () => Client;
  #client: Client | undefined;
  #isDegraded = false;

  /** @internal */
  constructor(policy: string, options: SharedOptions | undefined, isDurable: boolean, send: Send) {
    const known = ["prefix", "algorithm", "timeoutMs", "onFailure"];
    const { prefix = "tickgate", algorithm, timeoutMs = 1000, onFailure } = checkOptions(options, known);
    this.#policy = new Policy(policy, algorithm);
    const local = onFailure === "local" ? new Limiter(this.policy) : onFailure;
    this.#local = local instanceof Limiter ? local[BACKEND] : undefined;
    // Otherwise the first call of an outage would be the one to find out.
    const [own, its] = [this.#policy, this.#local?.policy ?? this.#policy].map(
      ({ units }) => `${[...units].sort()}`,
    );
    if (own !== its) throw new RangeError(`the onFailure limiter must count ${own}, not ${its}`);
    checkInteger(timeoutMs, "timeoutMs", MAX_TIMEOUT_MS, 1);
    const choice = checkChoice(this.#local ? "local" : onFailure, "onFailure", ON_FAILURE);
    const model = createModel(this.policy, isDurable, checkText(prefix, "prefix"), timeoutMs, choice);
    // A Worker's requests may share no promise or timer, so there only the calls of one turn go together.
    this.#newClient = () => new Client(model, send, isolatesRequests);
    this[BACKEND] = { policy: this.#policy, isRemote: true, apply: (call) => this.#apply(call) };
  }

  /** The policy in its one spelling, which is the same for equal policies. */
  get policy(): string {
    return this.#policy.text;
  }

  /** The policy's rules, in order. */
  get rules(): readonly Rule[] {
    return this.#policy.rules;
  }

  /** Charges the cost and gives true if every rule admits it. A denial charges nothing. */
  async allowAsync(key?: Key, options?: CallOptions): Promise<boolean> {
    return (await this.checkAsync(key, options)).allowed;
  }

  /** Like `allowAsync`, with what is left and how long to wait. */
  async checkAsync(key?: Key, options?: CallOptions): Promise<Decision> {
    return await this.#apply(readCheck(this.#policy, key, options));
  }

  /** The decision that `checkAsync` would make, with nothing charged. */
  async peekAsync(key?: Key, options?: CallOptions): Promise<Decision> {
    return await this.#apply(readCall(this.#policy, Operation.Peek, key, options));
  }

  /** Books the first moment that admits the cost, if it is within `maxWaitMs`. Go ahead after `delayMs`. */
  async reserveAsync(key: Key | undefined, options: ReserveOptions): Promise<Decision> {
    return await this.#apply(readCall(this.#policy, Operation.Reserve, key, options));
  }

  /** Charges the cost whatever is left, going into debt if need be. */
  async chargeAsync(key?: Key, options?: CallOptions): Promise<boolean> {
    return await this.#apply(readCall(this.#policy, Operation.Charge, key, options));
  }

  /** Gives back a cost that was charged at `chargedAtNs`, if it still counts. */
  async refundAsync(key: Key | undefined, options: RefundOptions): Promise<boolean> {
    return await this.#apply(readCall(this.#policy, Operation.Refund, key, options));
  }

  /** Denies the key everywhere for `durationMs`. Only `resetAsync` ends that sooner. */
  async blockAsync(key: Key | undefined, options: BlockOptions): Promise<boolean> {
    return await this.#apply(readCall(this.#policy, Operation.Block, key, options));
  }

  /** Forgets the key's charges, bookings and block. */
  async resetAsync(key?: Key, options?: TimeOptions): Promise<boolean> {
    return await this.#apply(readCall(this.#policy, Operation.Reset, key, options));
  }

  /** What the key has used and has left under each rule. Changes nothing. */
  async statusAsync(key?: Key, options?: TimeOptions): Promise<RuleStatus[]> {
    return await this.#apply(readCall(this.#policy, Operation.Status, key, options));
  }

  /** Waits until the cost is admitted, first come, first served in this process. */
  acquire(key?: Key, options?: AcquireOptions): Promise<Permit<Promise<void>>> {
    return this.#waiting.acquire(this[BACKEND], key, options);
  }

  #apply<T>(call: Call): Promise<T> {
    // Time comes from the store, so this only keeps supplied timestamps apart from it.
    this.#timeSource.put(call.now, writes(call.operation));
    if (!this.#client || (this.#client.isPassing && !this.#client.isGathering))
      this.#client = this.#newClient();
    const client = this.#client;
    return new Promise((resolve, reject) =>
      client.submit(call, (...reply) => {
        try {
          resolve(this.#result(call, ...reply) as T);
          this.#waiting.hear(call.key, call.operation);
        } catch (error) {
          reject(error);
        }
      }),
    );
  }

  #result(call: Call, ...[kind, figures, failure]: Parameters<OnReply>): object | boolean {
    const isRaised = kind === AnswerKind.Raise || kind === AnswerKind.RaiseOfValue;
    const isDegraded = failure !== undefined;
    if (kind === AnswerKind.Decided) numbers().set(figures);
    const decision = kind === AnswerKind.Decided && new Decision(this.#policy, isDegraded);
    if (!isRaised && this.#isDegraded !== isDegraded) {
      this.#isDegraded = isDegraded;
      console.warn(
        `tickgate: "${this.policy}" is ${failure ? `degraded: ${failure.message}` : "using its store again"}`,
      );
    }
    switch (kind) {
      case AnswerKind.Decided:
        return decision;
      case AnswerKind.State: {
        const copy = new Limiter(this.policy, { snapshot: (figures as Uint8Array).subarray(8) });
        return copy.status("", { nowNs: new DataView(figures.buffer).getBigUint64(0, true) });
      }
      case AnswerKind.Done:
      case AnswerKind.Dropped:
        return !isDegraded;
      case AnswerKind.Local:
        return this.#locally(this.#local as Backend, call);
      case AnswerKind.Raise:
        throw new StoreError(failure?.message, failure);
      case AnswerKind.RaiseOfValue:
        throw new StoredValueError(failure?.message);
    }
  }

  #locally(local: Backend, call: Call): object | boolean {
    const result = local.apply(call);
    return result instanceof Decision ? Object.assign(result, { degraded: true }) : (result ?? false);
  }
}
