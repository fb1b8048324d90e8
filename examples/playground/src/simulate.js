// Every verdict on the page comes from the tickgate package, called here with supplied timestamps.

import { Limiter } from "tickgate";
import { SLOTS_PER_PERIOD } from "./traffic.js";

const MAX_LIMIT = 100_000;
const NANOSECONDS = { ns: 1, us: 1e3, ms: 1e6, s: 1e9, min: 6e10, h: 3.6e12, day: 8.64e13 };

export const algorithms = {
  token_bucket: "Saves up for a burst, then refills steadily.",
  leaky_bucket: "Lets requests through evenly spaced.",
  fixed_window: "Counts afresh in each window.",
  sliding_window: "Counts the last ten slices of the period.",
  sliding_log: "Remembers each request for one period.",
  sliding_counter: "Estimates from this window and the last.",
};

/** The rules of a limiter, from the one spelling in which it prints them. */
function rulesOf(limiter) {
  return limiter.policy.split("; ").map((text) => {
    const [, limit, unit, number, time, algorithm] = /^(\d+)(?: (\w+))?\/(\d*)([a-z]+) (\w+)/.exec(text);
    const count = BigInt(number || 1);
    const periodNs = count * BigInt(NANOSECONDS[time]);
    return { limit: Number(limit), unit: unit ?? "requests", count, time, periodNs, algorithm };
  });
}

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

/** The rule with the longest period, which sets the page's scale. Throws if no algorithm takes the policy. */
export function scaleOf(policy) {
  const tried = limitersFor(policy);
  const { limiter } = tried.find(({ limiter }) => limiter) ?? {};
  if (!limiter) throw tried[0].error;
  const rule = rulesOf(limiter).reduce((longest, rule) =>
    rule.periodNs > longest.periodNs ? rule : longest,
  );
  if (rule.limit > MAX_LIMIT) {
    throw new RangeError(`The playground draws limits of up to ${MAX_LIMIT.toLocaleString("en")}.`);
  }
  return rule;
}

/** For each algorithm, its verdicts slot by slot and their totals, or the `problem` that it has. */
export function simulate(policy, scale, traffic) {
  const arrivals = traffic.map((count, slot) =>
    Array.from({ length: count }, (_, index) => timeOf(scale, slot, index, count)),
  );
  return limitersFor(policy).map(({ algorithm, limiter, error }) => {
    if (error) return { problem: error.message };
    const rules = rulesOf(limiter);
    if (!rules.some((rule) => rule.algorithm === algorithm)) {
      return { problem: "The policy names another algorithm. Leave the name out to compare all six." };
    }
    const cost = Object.fromEntries(rules.map(({ unit }) => [unit, 1]));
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
    return { slots, admitted, denied: sum(traffic) - admitted, ...busiestPeriod(admissions, scale.periodNs) };
  });
}

/** The time of request `index` of `count`, which are spread evenly over their slot. */
function timeOf({ periodNs }, slot, index = 0, count = 1) {
  return (BigInt(slot * count + index) * periodNs) / BigInt(SLOTS_PER_PERIOD * count);
}

function busiestPeriod(admissions, periodNs) {
  let [peak, peakSlot, first] = [0, 0, 0];
  admissions.forEach(({ time }, last) => {
    while (time - admissions[first].time >= periodNs) first++;
    if (last - first >= peak) [peak, peakSlot] = [last - first + 1, admissions[first].slot];
  });
  return { peak, peakSlot };
}

export function sum(numbers) {
  return numbers.reduce((total, number) => total + number, 0);
}
