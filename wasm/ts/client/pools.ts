// A limit on calls in flight for each key, so that a host which stalls holds up no other.

import { checkInteger, wrongType } from "../arguments.js";
import { ConcurrencyLimiter, type Slot } from "../concurrency.js";
import { outcomeOfError } from "../slot.js";
import type { Key, Outcome } from "../types.js";
import { identify } from "../waiting.js";

const MOST = 1_000_000;

/** Of more keys than this, those with nothing in flight are forgotten. */
const KEPT = 256;

/** A body up to this long frees its slot though nobody reads it, as many callers want only the status. */
const READ_AHEAD_BYTES = 65_536;

export class Pools {
  readonly #limit: number | "auto";
  readonly #byKey = new Map<string, ConcurrencyLimiter>();
  #sweepAt = KEPT;

  constructor(limit: unknown) {
    if (limit !== "auto" && typeof limit !== "number")
      throw wrongType("concurrency", 'a number or "auto"', limit);
    this.#limit = limit === "auto" ? limit : checkInteger(limit, "concurrency", MOST, 1);
  }

  take(key: Key, signal: AbortSignal | undefined): Promise<Slot> {
    if (this.#byKey.size >= this.#sweepAt) {
      for (const [id, pool] of this.#byKey) if (pool.status().inFlight === 0) this.#byKey.delete(id);
      this.#sweepAt = Math.max(KEPT, 2 * this.#byKey.size);
    }
    const id = identify(key);
    const pool = this.#byKey.get(id) ?? new ConcurrencyLimiter(this.#limit, { queue: MOST });
    this.#byKey.set(id, pool);
    return pool.acquire("", { signal });
  }
}

/** A copy that frees the slot when its body ends, fails or is cancelled. */
export function holdUntilRead(response: Response, slot: Slot, outcome: Outcome): Response {
  // No copy can have another status, and other libraries' bodies are not web streams.
  if (!response.body?.getReader || response.status < 200 || response.status > 599) {
    slot.release(outcome);
    return response;
  }
  const reader = response.body.getReader();
  releaseOnError(reader, typeof WeakRef === "function" ? new WeakRef(slot) : { deref: () => slot });
  const source: UnderlyingDefaultSource<Uint8Array> = {
    async pull(controller) {
      const { done, value } = await reader.read();
      if (!done) return controller.enqueue(value);
      slot.release(outcome);
      controller.close();
    },
    cancel(reason) {
      slot.release("ignored");
      return reader.cancel(reason);
    },
  };
  const ahead = { highWaterMark: READ_AHEAD_BYTES, size: (chunk: Uint8Array) => chunk.byteLength };
  return withOrigin(new Response(new ReadableStream(source, ahead), response), response);
}

/** The open connection must not keep the slot from the collector, if the caller drops the response. */
function releaseOnError(reader: ReadableStreamDefaultReader, weak: { deref(): Slot | undefined }): void {
  reader.closed.catch((error) => weak.deref()?.release(outcomeOfError(error)));
}

/** Gives `copy` and its clones what no constructor takes. */
export function withOrigin(copy: Response, origin: Pick<Response, "url" | "redirected" | "type">): Response {
  const { url, redirected, type } = origin;
  const { clone } = Object.getPrototypeOf(copy);
  const fields = {
    url,
    redirected,
    type,
    clone: () => withOrigin(clone.call(copy), { url, redirected, type }),
  };
  for (const [name, value] of Object.entries(fields))
    Object.defineProperty(copy, name, { value, configurable: true });
  return copy;
}
