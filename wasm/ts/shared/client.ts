// Sends, and keeps the timer, for the core's store client: see core/src/store/client.rs.

import {
  type AnswerKind,
  Fault,
  RawClient,
  RawPolicy,
  RawSharedPolicy,
  type StoreKind,
  Submitted,
} from "#bindings";
import { compile } from "#runtime/store";
import type { Call } from "../call.js";
import { SystemClock } from "../clock.js";
import {
  link,
  ok,
  putAmounts,
  putArgument,
  putAscii,
  putKey,
  putText,
  putTime,
  takeAscii,
  takeText,
} from "../exchange.js";

export interface Command {
  verb: "EVAL" | "EVALSHA";
  script: string;
  names: string[];
  argument: string;
}

/** Gives the store's reply, or why there is none. It never rejects. */
export type Send = (command: Command) => Promise<string | { fault: Fault; cause: unknown }>;

/** A decision is in the numbers, and a state is the output. */
export type OnReply<Caller> = (caller: Caller, kind: AnswerKind, failure?: Error) => void;

/** How many policies are kept by their text, so that `withPolicy` on each request parses none. */
export const KEPT_POLICIES = 256;

const NOT_ASCII = /[^\t-~]/;
const SHORT_REPLY = 48;
const RESOLVED = Promise.resolve();

/** A number, in runtimes other than Node and Bun. */
interface Timer {
  ref?(): unknown;
  unref?(): unknown;
}

link("store", compile);

const clock = new SystemClock();
const policies = new Map<string, RawSharedPolicy>();

/** `text` names each rule's algorithm. It may use the exchange, and the result is good until the next call. */
export function sharedPolicy(text: string): RawSharedPolicy {
  let policy = policies.get(text);
  if (policy) return policy;
  const parsed = ok(RawPolicy.parse(putText(text), 0));
  try {
    policy = ok(RawSharedPolicy.create(parsed));
  } finally {
    parsed.free();
  }
  if (policies.size >= KEPT_POLICIES) {
    // Finalizers do not run in a busy loop of calls, nor in every Worker.
    for (const kept of policies.values()) kept.free();
    policies.clear();
  }
  policies.set(text, policy);
  return policy;
}

/** A limiter's settings, and what it knows of its keys. It has no timer or promise, so requests may share it. */
export class Model {
  readonly raw: RawClient;

  constructor(
    store: StoreKind,
    readonly prefix: string,
    scope: string | undefined,
    timeoutMs: number,
    onFailure: number,
  ) {
    this.raw = ok(RawClient.create(store, putText(prefix), timeoutMs, onFailure));
    if (scope !== undefined) ok(this.raw.set_scope(putText(scope)));
  }
}

/** 48 random bits. A Worker has none at module scope. */
function randomSeed(): number {
  return Number(crypto.getRandomValues(new BigUint64Array(1))[0] >> 16n);
}

export class Client<Caller> {
  readonly #raw: RawClient;
  readonly #prefix: string;
  readonly #callers = new Map<number, Caller>();
  #lastCaller = 0;
  /** The time of the latest call. */
  #now = 0;
  #timer: Timer | undefined;
  #isIdle = true;
  /** Whether the timer was set before the calls that it is to tick for. */
  #isTimerEarly = false;
  #isGathering = false;
  /** The user's client's error since its last reply. One that retries gives it only after the timeout. */
  #lastError: unknown;
  /** Whether it takes no more calls. */
  hasLeft = false;

  /** One that `isPassing` takes the calls of one turn, and is freed once they have ended. */
  constructor(
    model: Model,
    readonly send: Send,
    readonly onReply: OnReply<Caller>,
    readonly isPassing: boolean,
  ) {
    this.#raw = ok(model.raw.twin(randomSeed()));
    this.#prefix = model.prefix;
  }

  /** After true, `expect` must follow at once. False is for a flooded key: its denial is in the numbers. */
  submit({ operation, key, policy, amounts, argument, now, isForLease = false }: Call): boolean {
    const raw = sharedPolicy(policy.text);
    const caller = (this.#lastCaller % 2 ** 30) + 1;
    this.#now = clock.now();
    const [length, cost, supplied] = [putKey(key), putAmounts(amounts), putTime(now ?? Number.NaN)];
    const fate = this.#raw.submit(
      caller,
      raw,
      operation,
      length,
      cost,
      putArgument(argument),
      supplied,
      this.#now,
      isForLease,
    );
    if (ok(fate) === Submitted.Denied) return false;
    this.#lastCaller = caller;
    return true;
  }

  /** Names the caller of the call that has just been submitted. It is sent at the end of this turn. */
  expect(caller: Caller): void {
    this.#callers.set(this.#lastCaller, caller);
    if (this.#isGathering) return;
    this.#isGathering = true;
    void RESOLVED.then(this.#depart);
  }

  readonly #depart = (): void => {
    this.#isGathering = false;
    this.hasLeft = this.isPassing;
    this.#follow(this.#now);
  };

  readonly #tick = (): void => {
    const now = clock.now();
    if (!this.#isTimerEarly) this.#raw.tick(now);
    this.#timer = undefined;
    this.#isTimerEarly = false;
    this.#follow(now);
  };

  /** `cause` is the error to give with any failure. */
  #follow(now: number, cause = this.#lastError): void {
    const raw = this.#raw;
    for (let id = raw.next_caller(); id > 0; id = raw.next_caller()) {
      const caller = this.#callers.get(id) as Caller;
      this.#callers.delete(id);
      const message = raw.failure() && takeText() + (cause ? `: ${cause}` : "");
      const kind = ok(raw.answer());
      const failure = message ? new Error(message, cause ? { cause } : {}) : undefined;
      this.onReply(caller, kind, failure);
    }
    const tickMs = raw.next_tick_ms();
    if (tickMs === 0) {
      this.#rest();
      return;
    }
    for (let flight = raw.take_off(now); flight > 0; flight = raw.take_off(now)) this.#fly(flight);
    if (this.#isIdle && this.#timer) {
      this.#timer.ref?.();
      this.#isTimerEarly = true;
    }
    this.#isIdle = false;
    this.#timer ??= setTimeout(this.#tick, tickMs) as Timer;
  }

  /** No timer may keep the process alive. Setting one takes as long as a call, so it is kept if it can be. */
  #rest(): void {
    this.#isIdle = true;
    if (this.#timer?.unref && !this.isPassing) return void this.#timer.unref();
    clearTimeout(this.#timer as number);
    this.#timer = undefined;
    if (this.isPassing) this.#raw.free();
  }

  #fly(flight: number): void {
    const text = takeAscii();
    const words = [];
    for (let start = 0, end = 0; start < text.length; start = end + 1) {
      end = text.indexOf("\0", start);
      words.push(words.length < 3 ? text.slice(start, end) : this.#prefix + text.slice(start, end));
    }
    const command = {
      verb: words[0] as Command["verb"],
      script: words[1],
      argument: words[2],
      names: words.slice(3),
    };
    void this.send(command).then((result) => this.#land(flight, result));
  }

  #land(flight: number, result: Awaited<ReturnType<Send>>): void {
    if (this.isPassing && this.#isIdle) return;
    const now = clock.now();
    if (typeof result === "string") {
      this.#lastError = undefined;
      // A short text is copied as fast as a key.
      const length =
        result.length > SHORT_REPLY && !NOT_ASCII.test(result) ? putAscii(result) : putKey(result);
      this.#raw.land(flight, length, undefined, now);
      this.#follow(now);
    } else {
      if (result.fault === Fault.Error || result.fault === Fault.Crowded) this.#lastError = result.cause;
      this.#raw.land(flight, 0, result.fault, now);
      this.#follow(now, result.cause);
    }
  }
}
