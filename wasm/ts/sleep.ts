/** A longer timer fires at once. */
const MAX_TIMER_MS = 2 ** 31 - 1;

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
  readonly #signal: AbortSignal | undefined;
  #ring: Wake | undefined;

  constructor(signal: AbortSignal | undefined) {
    this.#signal = signal;
  }

  /** Sleeps for about `ms`, which may be infinite. Callers check why they woke. */
  sleep(ms: number): Promise<void> {
    return new Promise((resolve) => {
      if (this.#signal?.aborted) return resolve();
      const onAbort = this.#signal && sleepersOn(this.#signal);
      const ring = () => {
        clearTimeout(timer);
        onAbort?.delete(ring);
        this.#ring = undefined;
        resolve();
      };
      const timer = ms < Infinity ? setTimeout(ring, Math.min(Math.ceil(ms), MAX_TIMER_MS)) : undefined;
      onAbort?.add(ring);
      this.#ring = ring;
    });
  }

  wake(): void {
    this.#ring?.();
  }
}
