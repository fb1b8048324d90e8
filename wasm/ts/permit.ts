import { Operation } from "#bindings";
import { type Backend, giveBack } from "./backend.js";
import type { Decision } from "./decision.js";
import type { Amounts } from "./policy.js";
import type { Cost, Key } from "./types.js";

function isZero(amounts: Amounts): boolean {
  return ![amounts].flat().some(Boolean);
}

/** The turn that `acquire` waited for. It needs no release. A shared limiter's settles with a promise. */
export class Permit<Settled extends void | Promise<void> = void> {
  /** The decision that admitted the call. */
  readonly decision: Decision;
  readonly #backend: Backend;
  readonly #key: Key;
  #booked: Amounts | undefined;

  /** @internal */
  constructor(backend: Backend, key: Key, booked: Amounts, decision: Decision) {
    this.decision = decision;
    this.#backend = backend;
    this.#key = key;
    this.#booked = booked;
  }

  /** Refunds or charges the difference to the actual cost, once. A unit left out stays as booked. */
  settle(cost: Cost): Settled {
    if (this.#booked === undefined) throw new Error("the permit is already settled");
    const backend = this.#backend;
    const [refund, charge] = backend.policy.toSettle(this.#booked, cost);
    this.#booked = undefined;
    // The charge comes first, or a waiter could take the refund before it lands.
    const calls = [
      isZero(charge) ||
        backend.apply({ operation: Operation.Charge, key: this.#key, amounts: charge, argument: 0 }),
      isZero(refund) || giveBack(backend, this.#key, refund, this.decision),
    ];
    return (backend.isRemote ? Promise.all(calls).then(() => {}) : undefined) as Settled;
  }
}
