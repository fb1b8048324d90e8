import { Operation } from "#bindings";
import { type Ask, giveBack, start } from "./backend.js";
import type { Decision } from "./decision.js";
import type { Amounts } from "./policy.js";
import type { Cost } from "./types.js";

function isZero(amounts: Amounts): boolean {
  return ![amounts].flat().some(Boolean);
}

/** The turn that `acquire` waited for. It needs no release. A shared limiter's settles with a promise. */
export class Permit<Settled extends void | Promise<void> = void> {
  /** The decision that admitted the call. */
  readonly decision: Decision;
  #booked: Ask | undefined;

  /** @internal */
  constructor(booked: Ask, decision: Decision) {
    this.decision = decision;
    this.#booked = booked;
  }

  /** Refunds or charges the difference to the actual cost, once. A unit left out stays as booked. */
  settle(cost: Cost): Settled {
    const booked = this.#booked;
    if (booked === undefined) throw new Error("the permit is already settled");
    const [refund, charge] = booked.policy.toSettle(booked.amounts, cost);
    this.#booked = undefined;
    // The charge comes first, or a waiter could take the refund before it lands.
    const calls = [
      isZero(charge) || start({ ...booked, amounts: charge }, Operation.Charge),
      isZero(refund) || giveBack({ ...booked, amounts: refund }, this.decision),
    ];
    return (booked.backend.isRemote ? Promise.all(calls).then(() => {}) : undefined) as Settled;
  }
}
