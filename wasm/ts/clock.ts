/** How often the wall clock is read. Reading it on every call would double the cost. */
const WALL_CLOCK_INTERVAL_MS = 10;

const realDateNow = Date.now;

/**
 * Monotonic time plus an offset that starts at Unix time and only rises, in milliseconds.
 *
 * It reads nothing until it is asked, since a Worker has no time at module scope.
 */
export class SystemClock {
  #offset = Number.NEGATIVE_INFINITY;
  #elapsed = 0;
  #nextWallReading = 0;
  /** Node's global is a getter, too slow for every call. */
  #performance: { now(): number } | undefined;
  #floor: number;

  /** The clock will show no time before `floor`. */
  constructor(floor = 0) {
    this.#floor = floor;
  }

  now(): number {
    // Fake timers may move only the date, or replace `performance` with one that starts at 0.
    if (this.#performance === undefined || Date.now !== realDateNow) return this.#followWallClock();
    const elapsed = this.#performance.now();
    if (elapsed >= this.#nextWallReading || elapsed < this.#elapsed) return this.#followWallClock();
    this.#elapsed = elapsed;
    return elapsed + this.#offset;
  }

  #followWallClock(): number {
    // The wall is read first, so a pause between the two readings cannot put the clock ahead.
    const least = Math.max(Date.now(), this.#elapsed + this.#offset, this.#floor);
    const elapsed = performance.now();
    this.#performance = Date.now === realDateNow ? performance : undefined;
    this.#offset = Math.max(this.#offset, least - elapsed);
    this.#elapsed = elapsed;
    this.#nextWallReading = elapsed + WALL_CLOCK_INTERVAL_MS;
    return Math.max(least, elapsed + this.#offset);
  }
}
