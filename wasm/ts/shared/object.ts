import { RawSharedPolicy } from "#bindings";
import { outOfMemory, putText, takeText } from "../exchange.js";
import { sharedPolicy } from "./client.js";

/** The part of `DurableObjectStorage` that is used. */
interface Storage {
  get(key: string): Promise<unknown>;
  put(key: string, value: unknown): Promise<void>;
  deleteAll(): Promise<void>;
  getAlarm(): Promise<number | null>;
  setAlarm(time: number): Promise<void>;
}

/** What is stored under `RECORD`. The log has the version. */
interface Stored {
  log?: unknown;
  expiresAtMs?: number;
}

const RECORD = "tickgate";

/** The status of a response whose body says why the stored value cannot be used. */
export const REFUSED = 409;

/** A debt can last longer than an alarm may be set for, so the alarm is set again each year. */
const LONGEST_ALARM_MS = 365 * 86_400_000;

/**
 * The reply to `calls` and any new log. If `expiresAtMs` is negative, the reply says why `stored` is no use.
 * The `policy` of a scoped key is empty.
 */
function serve(policy: string, stored: string | undefined, calls: string) {
  const unscoped = policy ? sharedPolicy(policy) : undefined;
  const [now, length] = [Date.now(), putText((stored ?? "") + calls)];
  const storedLength = stored === undefined ? stored : length - calls.length;
  const expiresAtMs = unscoped
    ? unscoped.serve(length, storedLength, now)
    : RawSharedPolicy.serve_scoped(length, storedLength, now);
  const [reply, log] = takeText().split("\t");
  if (!reply) throw outOfMemory();
  return { reply, log, expiresAtMs };
}

/**
 * The Durable Object that holds one key of a `DurableLimiter`. Export it from your Worker, and
 * bind it. It stores a change before it answers, and deletes its storage once the key is idle.
 */
export class LimiterObject {
  readonly #storage: Storage;

  constructor(state: { storage: Storage }) {
    this.#storage = state.storage;
  }

  /** For `DurableLimiter` alone. */
  async fetch(request: Request): Promise<Response> {
    const [policy, calls] = (await request.text()).split("\n");
    // From here on only storage is awaited, so the runtime lets no other request in between.
    const stored = (await this.#storage.get(RECORD)) as Stored | null | undefined;
    const { reply, log, expiresAtMs } = serve(
      policy,
      stored === undefined ? stored : `${stored?.log}`,
      calls,
    );
    if (expiresAtMs < 0) return new Response(reply, { status: REFUSED });
    if (log) {
      // Setting an alarm is billed as a write, so one that comes too soon is left to set the next.
      const alarm = await this.#storage.getAlarm();
      await Promise.all([
        this.#storage.put(RECORD, { log, expiresAtMs }),
        (alarm === null || alarm > expiresAtMs) && this.#wakeAt(expiresAtMs),
      ]);
    }
    return new Response(reply);
  }

  /** For the runtime alone. */
  async alarm(): Promise<void> {
    const expiresAtMs = ((await this.#storage.get(RECORD)) as Stored | null | undefined)?.expiresAtMs;
    if (typeof expiresAtMs !== "number") return;
    await (Date.now() < expiresAtMs ? this.#wakeAt(expiresAtMs) : this.#storage.deleteAll());
  }

  #wakeAt(time: number): Promise<void> {
    return this.#storage.setAlarm(Math.min(time, Date.now() + LONGEST_ALARM_MS));
  }
}
