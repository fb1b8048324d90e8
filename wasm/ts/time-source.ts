import { checkNanos } from "./arguments.js";
import { SystemClock } from "./clock.js";
import { putTime } from "./exchange.js";

/** Where a limiter's time comes from: its clock or its callers, whichever it meets first. */
export class TimeSource {
  readonly #system: SystemClock;
  readonly #custom: (() => bigint) | undefined;
  #isSupplied: boolean | undefined;

  constructor(custom: (() => bigint) | undefined, floor: number) {
    this.#system = new SystemClock(floor);
    this.#custom = custom;
  }

  /** The default clock, if the limiter has settled on it. */
  get systemClock(): SystemClock | undefined {
    return this.#isSupplied === false && this.#custom === undefined ? this.#system : undefined;
  }

  /**
   * Stages the time of a call, and returns the argument that stands for it. Stage it before the
   * rest, as a user's clock could call a limiter. A call that `changes` nothing settles no choice.
   */
  put(supplied: number | bigint | undefined, changes: boolean): number {
    this.choose(supplied, false);
    const custom = this.#custom;
    const time = supplied ?? (custom ? checkNanos(custom(), "the clock's time") : this.#system.now());
    if (changes) this.#isSupplied = supplied !== undefined;
    return putTime(time);
  }

  /** Like `put`, for a call whose time is read elsewhere. */
  choose(supplied: number | bigint | undefined, changes: boolean): void {
    if (this.#isSupplied === (supplied === undefined)) {
      throw new TypeError(
        this.#isSupplied
          ? "this limiter runs on supplied timestamps, so every call needs now or nowNs"
          : "this limiter runs on its clock, so it takes no now or nowNs",
      );
    }
    if (changes) this.#isSupplied = supplied !== undefined;
  }
}
