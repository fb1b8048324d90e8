// Talks to Redis. A key has one request in flight, and the calls that come meanwhile share the
// next. Each reply holds the calls before it, so a burst sent call by call would cost its square.

import APPEND_SCRIPT from "../../../core/src/bindings/shared/append.lua";
import FOLD_SCRIPT from "../../../core/src/bindings/shared/fold.lua";
import { DONE, FOLD, RESEND } from "./codec.js";
import { StoreError } from "./errors.js";
import type { Link, Result } from "./limiter.js";

const MAX_BATCH = 128;

/** Runs a script, given by its text or its SHA-1, with one key and one argument. */
export interface Scripts {
  eval(script: string, key: string, argument: string): Promise<unknown>;
  evalSha(sha: string, key: string, argument: string): Promise<unknown>;
}

interface Pending {
  text: string;
  resolve: (result: Result) => void;
  reject: (error: unknown) => void;
  timer: ReturnType<typeof setTimeout>;
  expired: boolean;
  /** Known, but held back while the fold is sent. */
  result: Result | undefined;
  /** On the last call of a batch in flight: lets the next batch go. */
  onExpiry: (() => void) | undefined;
}

let appendSha: string | undefined;

async function sha1(text: string): Promise<string> {
  const digest = new Uint8Array(await crypto.subtle.digest("SHA-1", new TextEncoder().encode(text)));
  return Array.from(digest, (byte) => byte.toString(16).padStart(2, "0")).join("");
}

export class Batches {
  readonly #scripts: Scripts;
  readonly #link: Link;
  /** For each key with a request in flight, the calls that wait. */
  readonly #queues = new Map<string, Pending[]>();

  constructor(scripts: Scripts, link: Link) {
    this.#scripts = scripts;
    this.#link = link;
  }

  readonly ask = (name: string, text: string): Promise<Result> =>
    new Promise((resolve, reject) => {
      if (!this.#link.codec.mayAsk()) {
        throw new StoreError("Redis keeps timing out, so this call did not wait for it");
      }
      const timer = setTimeout(() => this.#expire(call), this.#link.timeoutMs);
      const call: Pending = {
        text,
        resolve,
        reject,
        timer,
        expired: false,
        result: undefined,
        onExpiry: undefined,
      };
      const queue = this.#queues.get(name);
      if (queue) {
        queue.push(call);
      } else {
        this.#queues.set(name, []);
        this.#send(name, [call]);
      }
    });

  #expire(call: Pending): void {
    call.expired = true;
    if (call.result) call.resolve(call.result);
    else call.reject(this.#silence());
    if (call.onExpiry) {
      this.#link.codec.timedOut();
      call.onExpiry();
    }
  }

  #silence(): StoreError {
    return new StoreError(`Redis gave no reply within ${this.#link.timeoutMs} ms`);
  }

  /** Never rejects. */
  async #send(name: string, batch: Pending[]): Promise<void> {
    const last = batch[batch.length - 1];
    last.onExpiry = () => this.#sendNext(name);
    try {
      const { codec } = this.#link;
      const started = performance.now();
      let next = RESEND;
      let argument = codec.request(batch.map((call) => call.text));
      while (next === RESEND && !last.expired) {
        const reply = String(await this.#append(name, argument));
        [next, argument] = codec.read(name, reply, performance.now() - started);
      }
      if (next !== DONE && next !== FOLD) throw this.#silence();
      batch.forEach((call, index) => {
        call.result = this.#link.result(index);
      });
      // The results stand without it, but a process that ends with them might never send it.
      if (next === FOLD) await this.#scripts.eval(FOLD_SCRIPT, name, argument).catch(() => {});
      for (const call of batch) call.resolve(call.result as Result);
    } catch (error) {
      for (const call of batch) call.reject(error);
    }
    for (const call of batch) clearTimeout(call.timer);
    if (!last.expired) this.#sendNext(name);
  }

  #sendNext(name: string): void {
    const queue = this.#queues.get(name) ?? [];
    while (queue.length > 0) {
      const batch = queue.splice(0, MAX_BATCH).filter((call) => !call.expired);
      if (batch.length > 0) return void this.#send(name, batch);
    }
    this.#queues.delete(name);
  }

  async #append(name: string, request: string): Promise<unknown> {
    appendSha ??= await sha1(APPEND_SCRIPT);
    try {
      try {
        return await this.#scripts.evalSha(appendSha, name, request);
      } catch (error) {
        if (!String(error).includes("NOSCRIPT")) throw error;
        return await this.#scripts.eval(APPEND_SCRIPT, name, request);
      }
    } catch (cause) {
      throw new StoreError(`Redis failed: ${cause}`, { cause });
    }
  }
}
