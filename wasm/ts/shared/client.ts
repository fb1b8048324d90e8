// Sends, and keeps the timer, for the core's store client: see core/src/store/client.rs.
//
// The build gives this file and object.ts an exchange and a WASM module of their own, so that a program with no
// shared limiter loads none of that code.

import { AnswerKind, type Fault, RawClient, RawPolicy } from "#bindings";
import type { Call } from "../call.js";
import { SystemClock } from "../clock.js";
import {
  numbers,
  ok,
  putAmounts,
  putArgument,
  putAscii,
  putKey,
  putText,
  putTime,
  takeBytes,
  takeText,
} from "../exchange.js";

export interface Command {
  verb: string;
  script: string;
  name: string;
  argument: string;
}

/** Gives the store's reply, or why there is none. It never rejects. */
export type Send = (command: Command) => Promise<string | { fault: Fault; cause: unknown }>;

/** `figures` are those of a decision or a state, and are good only during the call. */
export type OnReply = (kind: AnswerKind, figures: Float64Array | Uint8Array, failure?: Error) => void;

const clock = new SystemClock();

/** `policy` names each rule's algorithm. */
export function createModel(
  policy: string,
  isDurable: boolean,
  prefix = "",
  timeoutMs = 1,
  onFailure = 0,
): RawClient {
  const parsed = ok(RawPolicy.parse(putText(policy), 0));
  try {
    return ok(RawClient.create(parsed, putText(prefix), isDurable, timeoutMs, onFailure));
  } finally {
    parsed.free();
  }
}

/** 48 random bits. A Worker has none at module scope. */
function randomSeed(): number {
  return Number(crypto.getRandomValues(new BigUint64Array(1))[0] >> 16n);
}

export class Client {
  readonly #raw: RawClient;
  readonly #callers = new Map<number, OnReply>();
  #lastCaller = 0;
  #timer: ReturnType<typeof setTimeout> | undefined;
  #isFreed = false;
  /** Whether it has calls that it will send at the end of this turn. */
  isGathering = false;

  /** It has the settings of `model`. One that `isPassing` is freed once its calls have ended. */
  constructor(
    model: RawClient,
    readonly send: Send,
    readonly isPassing: boolean,
  ) {
    this.#raw = ok(model.twin(randomSeed()));
  }

  submit({ operation, key, amounts, argument, now }: Call, onReply: OnReply): void {
    const [caller, time] = [(this.#lastCaller % 2 ** 30) + 1, clock.now()];
    const [length, cost, supplied] = [putKey(key), putAmounts(amounts), putTime(now ?? Number.NaN)];
    ok(this.#raw.submit(caller, operation, length, cost, putArgument(argument), supplied, time));
    this.#lastCaller = caller;
    this.#callers.set(caller, onReply);
    if (this.isGathering) return;
    this.isGathering = true;
    void Promise.resolve().then(() => {
      this.isGathering = false;
      this.#follow();
    });
  }

  /** `cause` is the error of a flight that has just landed. */
  #follow(cause?: unknown): void {
    const raw = this.#raw;
    for (let caller = raw.next_caller(); caller > 0; caller = raw.next_caller()) {
      const onReply = this.#callers.get(caller);
      this.#callers.delete(caller);
      const message = raw.failure() && takeText() + (cause ? `: ${cause}` : "");
      const kind = ok(raw.answer());
      const failure = message ? new Error(message, cause ? { cause } : {}) : undefined;
      onReply?.(kind, kind === AnswerKind.State ? takeBytes() : numbers(), failure);
    }
    const tickMs = raw.next_tick_ms();
    if (tickMs > 0) {
      this.#timer ??= setTimeout(() => this.#tick(), tickMs);
      const now = clock.now();
      for (let flight = raw.take_off(now); flight > 0; flight = raw.take_off(now)) this.#fly(flight);
      return;
    }
    // No timer may keep the process alive.
    clearTimeout(this.#timer);
    this.#timer = undefined;
    this.#isFreed = this.isPassing;
    if (this.#isFreed) raw.free();
  }

  #tick(): void {
    this.#timer = undefined;
    this.#raw.tick(clock.now());
    this.#follow();
  }

  async #fly(flight: number): Promise<void> {
    const [verb, script, argument, ...name] = takeText().split("\t");
    const result = await this.send({ verb, script, argument, name: name.join("\t") });
    if (this.#isFreed) return;
    const now = clock.now();
    if (typeof result === "string") this.#raw.land(flight, putAscii(result), undefined, now);
    else this.#raw.land(flight, 0, result.fault, now);
    this.#follow(typeof result === "string" ? undefined : result.cause);
  }
}
