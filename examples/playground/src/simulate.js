// Sends the same requests through a lane for each algorithm.

import { Lane } from "./lane.js";
import { timeOf } from "./scale.js";
import { sum } from "./traffic.js";

const REQUESTS_PER_STEP = 50;

export const algorithms = {
  token_bucket: "Saves up for a burst, then refills steadily.",
  leaky_bucket: "Lets requests through evenly spaced.",
  fixed_window: "Counts afresh in each window.",
  sliding_window: "Counts the last period in slices, ten by default.",
  sliding_log: "Remembers each request for one period.",
  sliding_counter: "Estimates from this window and the last.",
};

/**
 * Yields the part that is done after each small step, so that the caller can pause or give up.
 * Returns each algorithm's `Lane`, or the `error` with which it refuses the rules.
 */
export function* simulate(rules, scale, traffic) {
  const requests = sum(traffic);
  const results = Object.keys(algorithms).map((algorithm) => {
    try {
      return new Lane(algorithm, rules, scale, requests);
    } catch (error) {
      return { algorithm, error };
    }
  });
  const lanes = results.filter(({ error }) => !error);
  let sent = 0;
  for (const [slot, count] of traffic.entries()) {
    for (const lane of lanes) lane.startSlot(timeOf(scale, slot));
    for (let index = 0; index < count; index++) {
      const nowNs = timeOf(scale, slot, index, count);
      for (const lane of lanes) lane.send(nowNs);
      if (++sent % REQUESTS_PER_STEP === 0) yield sent / requests;
    }
  }
  for (const lane of lanes) lane.finish();
  return results;
}
