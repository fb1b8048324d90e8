// Every verdict on the page comes from the tickgate package, called here with supplied timestamps.

import { Limiter } from "tickgate";
import { PERIODS, SLOTS_PER_PERIOD } from "./traffic.js";

const MAX_LIMIT = 100_000;
const DAY_MS = 86_400_000;
const NANOSECONDS = { day: 8.64e13, h: 3.6e12, min: 6e10, s: 1e9, ms: 1e6, us: 1e3, ns: 1 };

export const algorithms = {
  token_bucket: "Saves up for a burst, then refills steadily.",
  leaky_bucket: "Lets requests through evenly spaced.",
  fixed_window: "Counts afresh in each window.",
  sliding_window: "Counts the last ten slices of the period.",
  sliding_log: "Remembers each request for one period.",
  sliding_counter: "Estimates from this window and the last.",
};

/** A limiter for each algorithm, or the error with which it refuses the policy. */
function limitersFor(policy) {
  return Object.keys(algorithms).map((algorithm) => {
    try {
      return { algorithm, limiter: new Limiter(policy, { algorithm, maxKeys: 1 }) };
    } catch (error) {
      return { algorithm, error };
    }
  });
}

/**
 * The page's scale: the rule with the longest period, the `edges` of its periods, and a label for each.
 * Throws if no algorithm takes the policy.
 */
export function scaleOf(policy) {
  const tried = limitersFor(policy);
  const { limiter } = tried.find(({ limiter }) => limiter) ?? {};
  if (!limiter) throw tried[0].error;
  const rule = limiter.rules.reduce((longest, rule) => (rule.periodNs > longest.periodNs ? rule : longest));
  if (rule.limit > MAX_LIMIT) {
    throw new RangeError(`The playground draws limits of up to ${MAX_LIMIT.toLocaleString("en")}.`);
  }
  const edges = edgesOf(limiter, rule);
  const [time, length] = Object.entries(NANOSECONDS).find(
    ([, length]) => rule.periodNs % BigInt(length) === 0n,
  );
  const label = (edge) => `${((edge - edges[0]) / BigInt(length)).toLocaleString("en")} ${time}`;
  return { ...rule, edges, labels: ["0", ...edges.slice(1).map(label)] };
}

/** Where the page's periods start and end. A calendar's are uneven, so the limiter is asked for them. */
function edgesOf(limiter, rule) {
  const mayBeCalendar = rule.algorithm === "fixed_window" && rule.periodMs % DAY_MS === 0;
  const endFrom = (nowNs) => {
    if (!mayBeCalendar) return nowNs + rule.periodNs;
    limiter.reset("", { nowNs });
    limiter.charge("", { cost: oneOfEachUnit(limiter), nowNs });
    const { resetAfterMs } = limiter.status("", { nowNs })[limiter.rules.indexOf(rule)];
    // A limit of 0 opens no window, and a limit of 1 may have started a longer lockout.
    const isPeriod = resetAfterMs > 0 && 30 * resetAfterMs <= 31 * rule.periodMs;
    return nowNs + (isPeriod ? BigInt(Math.round(resetAfterMs)) * 1_000_000n : rule.periodNs);
  };
  // Timestamp 0 may be in the middle of a calendar's period.
  const first = endFrom(0n);
  const edges = [first === rule.periodNs ? 0n : first];
  while (edges.length <= PERIODS) edges.push(endFrom(edges.at(-1)));
  return edges;
}

function oneOfEachUnit(limiter) {
  return Object.fromEntries(limiter.rules.map(({ unit }) => [unit, 1]));
}

/** For each algorithm, its verdicts slot by slot and their totals, or the `problem` that it has. */
export function simulate(policy, scale, traffic) {
  const arrivals = traffic.map((count, slot) =>
    Array.from({ length: count }, (_, index) => timeOf(scale, slot, index, count)),
  );
  return limitersFor(policy).map(({ algorithm, limiter, error }) => {
    if (error) return { problem: error.message };
    if (!limiter.rules.some((rule) => rule.algorithm === algorithm)) {
      return { problem: "The policy names another algorithm. Leave the name out to compare all six." };
    }
    const cost = oneOfEachUnit(limiter);
    const admissions = [];
    const slots = arrivals.map((times, slot) => {
      const { remaining } = limiter.peek("", { cost, nowNs: timeOf(scale, slot) });
      const admitted = times.filter((nowNs) => limiter.allow("", { cost, nowNs }));
      for (const time of admitted) admissions.push({ time, slot });
      // An empty leaky bucket takes one call of any size, but only one.
      const room = algorithm === "leaky_bucket" ? Math.min(remaining, 1) : remaining;
      return { admitted: admitted.length, denied: times.length - admitted.length, room };
    });
    const admitted = admissions.length;
    return { slots, admitted, denied: sum(traffic) - admitted, ...busiestPeriod(admissions, scale) };
  });
}

/** The time of request `index` of `count`, which are spread evenly over their slot. */
function timeOf(scale, slot, index = 0, count = 1) {
  const { start, length } = periodOf(scale, slot);
  const place = (slot % SLOTS_PER_PERIOD) * count + index;
  return start + (BigInt(place) * length) / BigInt(SLOTS_PER_PERIOD * count);
}

function periodOf({ edges }, slot) {
  const number = Math.floor(slot / SLOTS_PER_PERIOD);
  return { start: edges[number], length: edges[number + 1] - edges[number] };
}

/** A span is as long as the period in which it starts. */
function busiestPeriod(admissions, scale) {
  let [peak, peakSlot, first] = [0, 0, 0];
  admissions.forEach(({ time }, last) => {
    while (time - admissions[first].time >= periodOf(scale, admissions[first].slot).length) first++;
    if (last - first >= peak) [peak, peakSlot] = [last - first + 1, admissions[first].slot];
  });
  return { peak, peakSlot };
}

export function sum(numbers) {
  return numbers.reduce((total, number) => total + number, 0);
}
