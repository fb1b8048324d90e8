// A limit on work in flight that machines share: all but the sending.

import { lease_policy, Operation } from "#bindings";
import {
  checkChoice,
  checkInteger,
  checkKey,
  checkOptions,
  checkSignal,
  checkText,
  checkTimeout,
  MAX_SPAN_MS,
  ownKey,
  readTime,
} from "../arguments.js";
import type { Call } from "../call.js";
import { ok, takeText } from "../exchange.js";
import { Alarm, SteadyClock } from "../sleep.js";
import { OverloadedError, SLOTS, type Slots } from "../slot.js";
import type { ConcurrencyStatus, Key, RuleStatus, SlotOptions, TimeOptions } from "../types.js";
import { call, Lease, type Log } from "./lease.js";
import type { Link, SharedOptions } from "./link.js";

export interface LeaseOptions extends Pick<SharedOptions, "prefix" | "timeoutMs" | "onError"> {
  /** Names the limit. */
  scope: string;
  /** The time after which a slot comes back, unless it is renewed. Default: 30,000. */
  leaseMs?: number | undefined;
  /** The most slots that one key may hold. */
  perKey?: number | undefined;
  /** What a call does if the store is down or slow. Default: `raise`, with a `StoreError`. */
  onFailure?: "raise" | "allow" | "deny" | undefined;
}

const OPTIONS = ["scope", "leaseMs", "perKey", "prefix", "timeoutMs", "onFailure", "onError"];

/** A store tells nobody of a release, so a waiter asks again. Uneven pauses keep waiters out of step. */
const pauseMs = () => 10 + 40 * Math.random();

export abstract class SharedConcurrencyLimiter {
  readonly #total: Log;
  readonly #byKey: Log | undefined;
  readonly #leaseMs: number;

  /** @internal */
  constructor(limit: number, options: LeaseOptions, connect: (options: SharedOptions) => Link) {
    const { leaseMs = 30_000, perKey, prefix = "tickgate", ...rest } = checkOptions(options, OPTIONS);
    checkText(rest.scope, "scope");
    checkChoice(rest.onFailure, "onFailure", ["raise", "allow", "deny"]);
    this.#leaseMs = checkInteger(leaseMs, "leaseMs", MAX_SPAN_MS, 1);
    const log = (kind: string, most: number) => {
      const link = connect({ ...rest, prefix: `${checkText(prefix, "prefix")}:${kind}` });
      ok(lease_policy(most, leaseMs));
      return { link, policy: link.expect(takeText()) };
    };
    this.#total = log("slots", checkInteger(limit, "limit"));
    this.#byKey = perKey === undefined ? undefined : log("key-slots", checkInteger(perKey, "perKey"));
  }

  /** A lease, or `null` if there is no room now. */
  async tryAcquireAsync(key?: Key, options?: TimeOptions): Promise<Lease | null> {
    const lease = await this.#try(checkKey(key), readTime(options));
    return lease instanceof Lease ? lease : null;
  }

  /**
   * Gives a lease, or rejects with `OverloadedError`. There is no queue. With `timeoutMs` it asks again for
   * that long, in no order of arrival.
   */
  async acquire(given?: Key, options?: Omit<SlotOptions, "priority">): Promise<Lease> {
    const { timeoutMs, signal } = checkOptions(options, ["timeoutMs", "signal"]);
    const [key, clock] = [checkKey(given), new SteadyClock()];
    const [deadline, alarm] = [
      clock.now() + checkTimeout(timeoutMs ?? 0),
      new Alarm(clock, checkSignal(signal)),
    ];
    for (;;) {
      if (signal?.aborted) throw signal.reason;
      const lease = await this.#try(key, undefined);
      if (lease instanceof Lease) return lease;
      if (clock.now() >= deadline) {
        const cause = lease ? "the key has all the work in flight that perKey allows" : "every slot is taken";
        throw new OverloadedError(cause, lease, timeoutMs !== undefined);
      }
      await alarm.sleepUntil(Math.min(deadline, clock.now() + pauseMs()));
    }
  }

  /** The limit, and the slots that are taken on all machines. */
  async statusAsync(options?: TimeOptions): Promise<ConcurrencyStatus> {
    const [{ limit, used }] = await call<RuleStatus[]>(
      { ...this.#total, key: "" },
      Operation.Status,
      0,
      readTime(options),
    );
    return { limit, inFlight: used, waiting: 0 };
  }

  get [SLOTS](): Slots {
    return {
      hasPriorities: false,
      take: async (key) => {
        const lease = await this.#try(key, undefined);
        return lease instanceof Lease ? { release: () => lease.releaseAsync() } : lease;
      },
    };
  }

  /** A lease, or whether `perKey` is the cause that there is none. */
  async #try(key: Key, now: Call["now"]): Promise<Lease | boolean> {
    // The key's own limit is asked first, so that its flood takes nothing from the others.
    const byKey = this.#byKey ? [{ ...this.#byKey, key: ownKey(key) }] : [];
    const lease = new Lease([...byKey, { ...this.#total, key: "" }], this.#leaseMs);
    try {
      return (await Lease.hold(lease, now)) ?? lease;
    } catch (error) {
      await Lease.end(lease);
      throw error;
    }
  }
}
