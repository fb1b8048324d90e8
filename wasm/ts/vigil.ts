// Notices requests that a Worker has ended in mid-flight, which run no `finally`. Their timers stop too.

import { SteadyClock } from "./sleep.js";

const BEAT_MS = 250;

/** A live request misses this many beats only if the isolate is stuck. */
const SILENCE_MS = 8 * BEAT_MS;

const clock = /* @__PURE__ */ new SteadyClock();

/** Each vigil's callback and its last beat, oldest first. */
const beats = new Map<() => void, number>();

/** Calls `onEnded` if the present request ends first, from a later call of `sweep`. Returns how to stop. */
export function keepVigil(onEnded: () => void): () => void {
  const beat = () => {
    setTimeout(() => beats.delete(onEnded) && beat(), BEAT_MS);
    beats.set(onEnded, clock.now());
  };
  try {
    beat();
  } catch {
    // Module scope has no timers, and is no request.
  }
  // The timer is left to lapse, since another request may be the one that stops it.
  return () => void beats.delete(onEnded);
}

export function sweep(): void {
  for (const [onEnded, lastBeat] of beats) {
    if (clock.now() < lastBeat + SILENCE_MS) return;
    beats.delete(onEnded);
    onEnded();
  }
}
