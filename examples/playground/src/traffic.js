// Traffic is an array with the number of requests in each slot of time.

export const SLOTS_PER_PERIOD = 20;
export const PERIODS = 4;
export const SLOTS = SLOTS_PER_PERIOD * PERIODS;
/** The largest limit, in requests, to which a pattern is scaled. */
export const MAX_PER_PERIOD = 100_000;
/** More than any pattern sends, and few enough to count in seconds. */
export const MAX_REQUESTS = 1_000_000;

export const sum = (traffic) => traffic.reduce((total, count) => total + count, 0);

/** Traffic from bursts of `[first slot, slots, requests]`, each spread evenly from its first slot on. */
function spread(...bursts) {
  const traffic = new Array(SLOTS).fill(0);
  for (const [first, slots, requests] of bursts) {
    const before = (slot) => Math.ceil((slot * requests) / slots);
    for (let slot = 0; slot < slots; slot++) traffic[first + slot] += before(slot + 1) - before(slot);
  }
  return traffic;
}

/** Each pattern is scaled to the limit, so that it tells the same story for 5/s and 1000/day. */
export const patterns = {
  steady: (limit) => spread([0, SLOTS, 2 * limit * PERIODS]),
  bursts: (limit) => spread([2, 4, 2 * limit], [15, 2, limit], [38, 6, 2 * limit], [66, 3, limit]),
  // One request opens a fixed window. The rest come just before it ends and just after.
  boundary: (limit) =>
    spread([0, 1, 1], [17, 3, limit], [20, 3, limit], [30, 2, limit], [57, 3, limit], [60, 3, limit]),
  empty: () => spread(),
};
