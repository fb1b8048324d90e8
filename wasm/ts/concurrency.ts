import { RawPool } from "#bindings";
import { compile } from "#runtime/extras";
import {
  checkCallback,
  checkInteger,
  checkKey,
  checkOptions,
  checkSignal,
  checkTime,
  checkTimeout,
  readTime,
  wrongType,
} from "./arguments.js";
import { link, numbers, ok } from "./exchange.js";
import { NO_WAIT, Pool, type Token } from "./pool.js";
import { checkOutcome, checkPriority, outcomeOfError, SLOTS, type Slots } from "./slot.js";
import type {
  ConcurrencyOptions,
  ConcurrencyStatus,
  Key,
  Outcome,
  SlotOptions,
  TimeOptions,
} from "./types.js";

const MAX_SLOTS = 1_000_000;

/** One slot of a `ConcurrencyLimiter`. If it is dropped unreleased, it comes back when it is collected. */
export class Slot {
  readonly #pool: Pool;
  #token: Token | undefined;

  /** @internal */
  constructor(pool: Pool, slot: number) {
    this.#pool = pool;
    this.#token = pool.lend(slot);
  }

  /** Frees the slot. Only the first call does anything, and gives true. The default outcome is `ok`. */
  release(outcome?: Outcome, options?: TimeOptions): boolean {
    const isFirst = this.#pool.release(
      this.#token,
      checkOutcome(outcome),
      options === undefined ? options : readTime(options),
    );
    this.#token = undefined;
    return isFirst;
  }
}

/**
 * A limit on how much work runs at once. Under overload, lower priorities are shed first, and the keys of
 * one priority get equal shares.
 *
 * ```js
 * const pool = new ConcurrencyLimiter(10, { perKey: 3, queue: 50 });
 * const rows = await pool.run(() => db.query(sql), { key: "alice", timeoutMs: 200 });
 * ```
 */
export class ConcurrencyLimiter {
  readonly #pool: Pool;

  /** `limit` is the number of slots, or `auto` to find it from the latency and throughput of the work. */
  constructor(limit: number | "auto", options?: ConcurrencyOptions) {
    const given = checkOptions(options, ["perKey", "queue", "minLimit", "maxLimit", "clock"]);
    if (limit !== "auto" && typeof limit !== "number") throw wrongType("limit", 'a number or "auto"', limit);
    const read = (name: "perKey" | "queue" | "minLimit" | "maxLimit") =>
      given[name] === undefined ? undefined : checkInteger(given[name], name, MAX_SLOTS);
    const fixed = limit === "auto" ? undefined : checkInteger(limit, "limit", MAX_SLOTS);
    const clock = checkCallback(given.clock, "clock");
    link("extras", compile);
    const raw = RawPool.create(fixed, read("perKey"), read("queue") ?? 0, read("minLimit"), read("maxLimit"));
    this.#pool = new Pool(ok(raw), clock);
  }

  /** A slot, or `null` if there is no room now. */
  tryAcquire(key?: Key, options?: Pick<SlotOptions, "priority"> & TimeOptions): Slot | null {
    const { priority, now, nowNs } = checkOptions(options, ["priority", "now", "nowNs"]);
    const slot = this.#pool.enter(checkKey(key), checkPriority(priority), NO_WAIT, checkTime(now, nowNs));
    return slot > 0 ? new Slot(this.#pool, slot) : null;
  }

  /** Waits in the queue if need be. It rejects with `OverloadedError` if that has no room, or sheds it. */
  async acquire(key?: Key, options?: SlotOptions): Promise<Slot> {
    return this.#acquire(key, checkOptions(options, ["priority", "timeoutMs", "signal"]));
  }

  /** Does `work` in a slot. If it throws, a timeout counts as `overloaded`, and all else as `ignored`. */
  async run<T>(work: () => T, options?: SlotOptions & { key?: Key | undefined }): Promise<Awaited<T>> {
    if (typeof work !== "function") throw wrongType("work", "a function", work);
    const given = checkOptions(options, ["key", "priority", "timeoutMs", "signal"]);
    const acquired = this.#acquire(given.key, given);
    const slot = acquired instanceof Slot ? acquired : await acquired;
    try {
      const result = await work();
      slot.release();
      return result;
    } catch (error) {
      slot.release(outcomeOfError(error));
      throw error;
    }
  }

  /** The limit, the slots that are taken, and the callers that wait. */
  status(): ConcurrencyStatus {
    const [limit, inFlight, waiting] = this.#pool.status();
    return { limit, inFlight, waiting };
  }

  get [SLOTS](): Slots {
    const pool = this.#pool;
    const taken = (slot: number) => (slot > 0 ? new Slot(pool, slot) : numbers()[0] === 1);
    return {
      hasPriorities: true,
      take(key, priority, timeoutMs, watch) {
        const entry = pool.enter(key, priority, timeoutMs);
        return entry < 0 ? pool.wait(-entry, timeoutMs, watch, taken) : taken(entry);
      },
    };
  }

  #acquire(key: unknown, { priority, timeoutMs, signal }: SlotOptions): Slot | Promise<Slot> {
    const timeout = checkTimeout(timeoutMs);
    if (checkSignal(signal)?.aborted) throw signal?.reason;
    const entry = this.#pool.enter(checkKey(key), checkPriority(priority), timeout);
    return entry < 0
      ? this.#pool.wait(-entry, timeout, signal, (slot) => this.#slot(slot))
      : this.#slot(entry);
  }

  #slot(number: number): Slot {
    if (number === 0) throw this.#pool.refusal();
    return new Slot(this.#pool, number);
  }
}
