// The TypeScript half of ../../src/shared.rs.
//
// Only this file calls that code. The build gives it an exchange and a WASM module of its own, so
// that a program with no shared limiter loads none of it.

import { RawPolicy, RawShared } from "#bindings";
import {
  numbers,
  ok,
  outOfMemory,
  putAmounts,
  putAscii,
  putKey,
  putText,
  putTime,
  takeBytes,
  takeText,
  times,
} from "../exchange.js";
import type { Amounts } from "../policy.js";
import type { Key } from "../types.js";
import { StoredValueError } from "./errors.js";

// The verbs.
export const RESERVE = 0;
export const PEEK = 1;
export const CHARGE = 2;
export const REFUND = 3;
export const BLOCK = 4;
export const RESET = 5;
export const STATUS = 6;

// What follows a reply.
export const DONE = 1;
export const FOLD = 2;
export const RESEND = 3;

/** A checked call. */
export interface Call {
  verb: number;
  key: Key;
  amounts: Amounts;
  /** `maxWaitMs`, `chargedAtNs` or `durationMs`. */
  argument: number | bigint;
  /** A supplied timestamp, in milliseconds or nanoseconds. */
  now: number | bigint | undefined;
}

/** The numbers of a decision; a timestamp and then a snapshot, for `STATUS`; or else true. */
export type Answer = Float64Array | Uint8Array | true;

export class Codec {
  readonly #raw: RawShared;

  /** `policy` names each rule's algorithm. `seed` is random, if refunds can be sent twice. */
  constructor(policy: string, seed: number) {
    const parsed = ok(RawPolicy.parse(putText(policy), 0));
    try {
      this.#raw = ok(RawShared.create(parsed, seed));
    } finally {
      parsed.free();
    }
  }

  /** The key's name in the store, less the prefix, and the call as text. */
  spell({ verb, key, amounts, argument, now }: Call): [name: string, text: string] {
    if (typeof argument === "bigint") times()[1] = argument;
    const spanMs = typeof argument === "number" ? argument : 0;
    ok(this.#raw.spell(putKey(key), verb, putAmounts(amounts), spanMs, putTime(now ?? 0), now !== undefined));
    const text = takeText();
    const space = text.indexOf(" ");
    return [text.slice(0, space), text.slice(space + 1)];
  }

  /** The append script's argument for calls on one key. */
  request(calls: readonly string[]): string {
    ok(this.#raw.request(putText(calls.join(";"))));
    return takeText();
  }

  /** Replays the reply for the key `name`. Returns what follows, and the argument for that. */
  read(name: string, reply: string, waitedMs: number): [next: number, argument: string] {
    const next = this.#raw.read(putAscii(reply), waitedMs);
    if (next === DONE) return [next, ""];
    const argument = takeText();
    if (next === 0) throw argument ? refusal(name, argument) : outOfMemory();
    return [next, argument];
  }

  /** The answer to a call of the reply that was last read. It is good until the next use of a codec. */
  answer(index: number): Answer {
    const kind = this.#raw.answer(index);
    return kind === 1 ? numbers() : kind === 2 ? takeBytes() : true;
  }

  /** The numbers of the decision of a limiter that was told to allow, or to deny. */
  withoutStore({ amounts, now }: Call, allow: boolean): Float64Array {
    this.#raw.without_store(putAmounts(amounts), allow, putTime(now ?? Date.now()));
    return numbers();
  }

  /** The Durable Object's part: its reply and any new log, or else why the `stored` log is no use. */
  serve(
    stored: string | undefined,
    call: string,
  ): { reply: string; log?: string; expiresAtMs: number } | string {
    const length = putText((stored ?? "") + call);
    const expiresAtMs = this.#raw.serve(
      length,
      stored === undefined ? stored : length - call.length,
      Date.now(),
    );
    const [reply, log] = takeText().split("\t");
    if (!reply) throw outOfMemory();
    return expiresAtMs < 0 ? reply : { reply, log, expiresAtMs };
  }

  /** False while a store that keeps timing out is being left alone. */
  mayAsk(): boolean {
    return this.#raw.may_ask(performance.now());
  }

  timedOut(): void {
    this.#raw.timed_out(performance.now());
  }
}

export function refusal(name: string, cause: string): StoredValueError {
  return new StoredValueError(`key ${JSON.stringify(name)}: ${cause}`);
}
