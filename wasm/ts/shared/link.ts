// What a shared limiter and those from its `withPolicy` have in common: the store, the waiters, and what
// a call comes to in an outage.

import { AnswerKind, type StoreKind, writes } from "#bindings";
import { isolatesRequests } from "#runtime";
import { checkCallback, checkChoice, checkInteger, checkOptions, checkText } from "../arguments.js";
import { BACKEND } from "../backend.js";
import type { Call } from "../call.js";
import { Decision } from "../decision.js";
import { takeBytes } from "../exchange.js";
import { Limiter } from "../limiter.js";
import { Policy } from "../policy.js";
import { TimeSource } from "../time-source.js";
import type { Algorithm } from "../types.js";
import { Waiting } from "../waiting.js";
import { Client, KEPT_POLICIES, Model, type OnReply, type Send, sharedPolicy } from "./client.js";
import { StoredValueError, StoreError } from "./errors.js";

export interface SharedOptions {
  /**
   * Names the limit. Limiters of one scope share usage and blocks, whatever their policies. With none,
   * keys are shared by all limiters with an equal policy and prefix, and the policy cannot change.
   */
  scope?: string | undefined;
  /** Starts the name of every key in the store. Default: `tickgate`. */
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
  /** Called with the error of each call that the store fails, whatever `onFailure` says. */
  onError?: ((error: StoreError) => unknown) | undefined;
}

const OPTIONS = ["scope", "prefix", "algorithm", "timeoutMs", "onFailure", "onError"];
const MAX_TIMEOUT_MS = 86_400_000;
const ON_FAILURE = ["raise", "allow", "deny", "local"];

interface Caller {
  call: Call;
  resolve(result: never): void;
  reject(error: unknown): void;
}

/** @internal */
export class Link {
  readonly waiting = new Waiting();
  readonly isScoped: boolean;
  readonly #options: SharedOptions;
  readonly #model: Model;
  readonly #send: Send;
  readonly #policies = new Map<string, Policy>();
  readonly #timeSource = new TimeSource(undefined, 0);
  #local: Limiter | undefined;
  #client: Client<Caller> | undefined;
  #isDegraded = false;

  constructor(store: StoreKind, options: SharedOptions | undefined, send: Send) {
    const given = checkOptions(options, OPTIONS);
    const { scope, prefix = "tickgate", algorithm, timeoutMs = 1000, onFailure, onError } = given;
    this.#options = { algorithm, onFailure, onError };
    this.#send = send;
    this.isScoped = scope !== undefined;
    if (this.isScoped) checkText(scope, "scope");
    checkInteger(timeoutMs, "timeoutMs", MAX_TIMEOUT_MS, 1);
    checkCallback(onError, "onError");
    const choice = checkChoice(onFailure instanceof Limiter ? "local" : onFailure, "onFailure", ON_FAILURE);
    this.#model = new Model(store, checkText(prefix, "prefix"), scope, timeoutMs, choice);
  }

  /** Reads a policy, and checks that calls can be made under it. */
  expect(text: string): Policy {
    const known = this.#policies.get(text);
    if (known) return known;
    const { algorithm, onFailure } = this.#options;
    const policy = new Policy(text, algorithm);
    sharedPolicy(policy.text);
    if (onFailure === "local") this.#local ??= new Limiter(policy.text);
    if (onFailure instanceof Limiter) {
      // Otherwise the first call of an outage would be the one to find out.
      const [own, its] = [policy, onFailure[BACKEND].policy].map(({ units }) => `${[...units].sort()}`);
      if (own !== its) throw new RangeError(`the onFailure limiter must count ${own}, not ${its}`);
    }
    if (this.#policies.size >= KEPT_POLICIES) {
      for (const kept of this.#policies.values()) kept.release();
      this.#policies.clear();
    }
    this.#policies.set(text, policy);
    return policy;
  }

  /** Gives a denial at once if that needs no store. */
  apply<T>(call: Call): T | Promise<T> {
    // Time comes from the store, so this only keeps supplied timestamps apart from it.
    this.#timeSource.choose(call.now, writes(call.operation));
    // A Worker's requests may share no promise or timer, so there only the calls of one turn go together.
    if (!this.#client || this.#client.hasLeft)
      this.#client = new Client(this.#model, this.#send, this.#onReply, isolatesRequests);
    const client = this.#client;
    if (client.submit(call))
      return new Promise((resolve, reject) => client.expect({ call, resolve, reject }));
    return new Decision(call.policy) as T;
  }

  readonly #onReply: OnReply<Caller> = ({ call, resolve, reject }, kind, failure) => {
    try {
      resolve(this.#result(call, kind, failure) as never);
      this.waiting.hear(call.key, call.operation);
    } catch (error) {
      reject(error);
    }
  };

  #result(call: Call, kind: AnswerKind, failure?: Error): object | boolean {
    // The exchange is read before any of the user's code runs.
    const state = (kind === AnswerKind.State && takeBytes()) as Uint8Array;
    const decision = kind === AnswerKind.Decided && new Decision(call.policy, failure !== undefined);
    const error = failure && this.#report(kind, failure);
    const isRaised = kind === AnswerKind.Raise || kind === AnswerKind.RaiseOfValue;
    if (!isRaised && this.#isDegraded !== Boolean(error)) {
      this.#isDegraded = Boolean(error);
      const news = error ? `degraded: ${error.message}` : "using its store again";
      console.warn(`tickgate: "${call.policy.text}" is ${news}`);
    }
    switch (kind) {
      case AnswerKind.Decided:
        return decision;
      case AnswerKind.State: {
        const copy = new Limiter(call.policy.text, { snapshot: state.subarray(8) });
        return copy.status("", { nowNs: new DataView(state.buffer).getBigUint64(0, true) });
      }
      case AnswerKind.Done:
      case AnswerKind.Dropped:
        return !error;
      case AnswerKind.Local:
        return this.#locally(call);
      case AnswerKind.Raise:
      case AnswerKind.RaiseOfValue:
        throw error;
    }
  }

  #report(kind: AnswerKind, failure: Error): StoreError {
    const { message } = failure;
    const error =
      kind === AnswerKind.RaiseOfValue ? new StoredValueError(message) : new StoreError(message, failure);
    const { onError } = this.#options;
    // Not at once: it may call the limiter, which is still handing out replies. It still runs before the caller.
    if (onError)
      Promise.resolve(error)
        .then(onError)
        .catch((fault) => console.warn("tickgate: onError failed:", fault));
    return error;
  }

  #locally(call: Call): object | boolean {
    const local = this.#local?.withPolicy(call.policy.text) ?? (this.#options.onFailure as Limiter);
    const result = local[BACKEND].apply(call);
    return result instanceof Decision ? Object.assign(result, { degraded: true }) : (result ?? false);
  }
}
