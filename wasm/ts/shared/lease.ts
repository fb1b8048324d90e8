// One piece of work's hold on a shared limit: see core/src/store/lease.rs.

import { Operation } from "#bindings";
import { readTime } from "../arguments.js";
import type { Call } from "../call.js";
import type { Decision } from "../decision.js";
import type { Policy } from "../policy.js";
import { checkOutcome } from "../slot.js";
import type { Key, Outcome, TimeOptions } from "../types.js";
import type { Link } from "./link.js";

/** @internal Where leases are counted: all of them, or those of each key. */
export interface Log {
  link: Link;
  policy: Policy;
}

/** A lease's entry in one log. It is refunded at most once, as others may share its time. */
interface Charge extends Log {
  key: Key;
  atNs?: bigint | null;
}

/** One slot of a limit that machines share. It ends by itself when its time is up, unless it is renewed. */
export class Lease {
  readonly #charges: Charge[];
  readonly #lengthMs: number;
  /** The renewal that is under way. */
  #holding: Promise<boolean | undefined> | undefined;
  #isReleased = false;
  #now: Call["now"];
  #endsAt = Infinity;

  /** @internal */
  constructor(charges: Charge[], lengthMs: number) {
    this.#charges = charges;
    this.#lengthMs = lengthMs;
  }

  /** @internal Gives nothing if it holds the slot. Otherwise it has ended: whether `perKey` is the cause. */
  static async hold(lease: Lease, now: Call["now"]): Promise<boolean | undefined> {
    const start = performance.now();
    for (const charge of lease.#charges) {
      // Calls of one turn go in one line of the log.
      void lease.#refund(charge, now);
      const decision = await call<Decision>(charge, Operation.Reserve, 0, now);
      charge.atNs = decision.degraded ? null : decision.atNs;
      lease.#now = now;
      if (decision.allowed) continue;
      await Lease.end(lease, now);
      return charge !== lease.#charges.at(-1) && !decision.degraded;
    }
    lease.#endsAt = start + lease.#lengthMs;
  }

  /** @internal */
  static end(lease: Lease, now = lease.#now): Promise<unknown> {
    lease.#isReleased = true;
    if (now === undefined && performance.now() > lease.#endsAt)
      console.warn(
        `tickgate: a lease of ${lease.#lengthMs} ms ran out before its work ended, so the limit may have been passed`,
      );
    lease.#endsAt = Infinity;
    return Promise.all(lease.#charges.map((charge) => lease.#refund(charge, now)));
  }

  /** Starts its time again. False means that it is released, or ran out and another has the slot. */
  async renewAsync(options?: TimeOptions): Promise<boolean> {
    const now = readTime(options);
    if (this.#isReleased) return false;
    this.#holding ??= Lease.hold(this, now).finally(() => {
      this.#holding = undefined;
    });
    return (await this.#holding) === undefined && !this.#isReleased;
  }

  /**
   * Frees the slot. Only the first call does anything, and gives true. If the store fails, that is logged,
   * and the slot comes back when its time is up. A shared limit is fixed, and learns nothing from `outcome`.
   */
  async releaseAsync(outcome?: Outcome, options?: TimeOptions): Promise<boolean> {
    const now = readTime(options);
    checkOutcome(outcome);
    if (this.#isReleased) return false;
    this.#isReleased = true;
    if (this.#holding) await Promise.allSettled([this.#holding]);
    await Lease.end(this, now);
    return true;
  }

  async #refund(charge: Charge, now: Call["now"]): Promise<void> {
    const { atNs } = charge;
    if (typeof atNs !== "bigint") return;
    charge.atNs = null;
    try {
      await call(charge, Operation.Refund, atNs, now);
    } catch (error) {
      console.warn(`tickgate: a slot was not freed, and comes back when its lease ends: ${error}`);
    }
  }
}

/** @internal */
export function call<T>(
  { link, policy, key }: Charge,
  operation: Operation,
  argument: Call["argument"],
  now: Call["now"],
) {
  return link.apply<T>({ operation, key, policy, amounts: 1, argument, now, isForLease: true });
}
