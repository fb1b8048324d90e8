/** A longer timer fires at once. */
const MAX_TIMER_MS = 2 ** 31 - 1;

/** A timer can fire about a millisecond early, by the clock's rounding. */
const TIMER_SLACK_MS = 2;

/** Milliseconds for waits and timeouts. Unlike a limiter's clock, it ignores steps of the wall clock. */
export class SteadyClock {
  #offset = 0;
  #last = 0;

  now(): number {
    const now = performance.now() + this.#offset;
    if (now < this.#last) this.#offset += this.#last - now;
    else this.#last = now;
    return this.#last;
  }

  /** Takes the word of a timer that has fired, as fake timers may leave `performance` alone. */
  reach(time: number): void {
    if (time > this.now() + TIMER_SLACK_MS) this.#last = time;
  }
}

type Wake = () => void;

/** Sleepers by signal, each with one listener: adding one to an `EventTarget` takes linear time. */
const sleepers = new WeakMap<AbortSignal, Set<Wake>>();

function sleepersOn(signal: AbortSignal): Set<Wake> {
  const known = sleepers.get(signal);
  if (known) return known;
  const added = new Set<Wake>();
  sleepers.set(signal, added);
  signal.addEventListener("abort", () => added.forEach((wake) => void wake()), { once: true });
  return added;
}

/** One waiter's timer, which an abort or a call to `wake` cuts short. */
export class Alarm {
  readonly #clock: SteadyClock;
  readonly #signal: AbortSignal | undefined;
  #ring: Wake | undefined;

  constructor(clock: SteadyClock, signal: AbortSignal | undefined) {
    this.#clock = clock;
    this.#signal = signal;
  }

  /** Sleeps until about `time`, which may be infinite. Callers check why they woke. */
  sleepUntil(time: number): Promise<void> {
    return new Promise((resolve) => {
      if (this.#signal?.aborted) return resolve();
      const onAbort = this.#signal && sleepersOn(this.#signal);
      const ring = () => {
        clearTimeout(timer);
        onAbort?.delete(ring);
        this.#ring = undefined;
        resolve();
      };
      const now = this.#clock.now();
      const ms = Math.min(Math.ceil(time - now), MAX_TIMER_MS);
      const expire = () => {
        this.#clock.reach(now + ms);
        ring();
      };
      const timer = time < Infinity ? setTimeout(expire, ms) : undefined;
      onAbort?.add(ring);
      this.#ring = ring;
    });
  }

  wake(): void {
    this.#ring?.();
  }
}
