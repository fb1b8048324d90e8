// A request's slots, from its admission to the end of its response.

import { guard_outcome } from "#bindings";
import { OUTCOMES, outcomeOfError, type Taken } from "./slot.js";
import type { Outcome } from "./types.js";

/** A limit on one route that sheds says nothing of the whole service, though its status is 503. */
export const shedRequests: WeakSet<object> = new WeakSet();

/** Of its three ways to free the slots, only the first call counts. */
export class Holding {
  readonly #request: object;
  readonly #slots: Exclude<Taken, boolean>[] = [];

  constructor(request: object) {
    this.#request = request;
  }

  add(slot: Exclude<Taken, boolean>): void {
    this.#slots.push(slot);
  }

  /** A response with this status has been sent in full. */
  finish(status: number): void {
    this.#free(shedRequests.has(this.#request) ? "ignored" : OUTCOMES[guard_outcome(status)]);
  }

  fail(error: unknown): void {
    this.#free(outcomeOfError(error));
  }

  readonly abandon = (): void => this.#free("ignored");

  #free(outcome: Outcome): void {
    for (const slot of this.#slots.splice(0)) slot.release(outcome);
  }
}
