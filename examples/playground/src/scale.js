// The timeline that all lanes share: the rule that it follows, and when each slot is.

import { limiterFor } from "./policy.js";
import { MAX_PER_PERIOD, PERIODS, SLOTS_PER_PERIOD } from "./traffic.js";
import { number } from "./words.js";

const NANOSECONDS = { day: 8.64e13, h: 3.6e12, min: 6e10, s: 1e9, ms: 1e6, us: 1e3, ns: 1 };
/** Four of these come just short of the limiter's last timestamp. */
const MAX_YEARS = 73;

/** The `rule` that sizes the timeline and the traffic, the `edges` of its periods, and their `labels`. */
export function scaleOf(rules) {
  const [rule] = rules.filter(({ capacity }) => capacity <= MAX_PER_PERIOD).sort(longestThenTightest);
  if (!rule) {
    throw new RangeError(
      `The playground draws up to ${number(MAX_PER_PERIOD)} requests a period. Raise the cost of a request.`,
    );
  }
  if (rule.periodNs > MAX_YEARS * 365 * NANOSECONDS.day) {
    throw new RangeError(`The playground draws periods of up to ${MAX_YEARS} years.`);
  }
  const edges = edgesOf(rule);
  const [time, length] = Object.entries(NANOSECONDS).find(
    ([, length]) => rule.periodNs % BigInt(length) === 0n,
  );
  const label = (edge) => `${number((edge - edges[0]) / BigInt(length))} ${time}`;
  return { rule, edges, labels: ["0", ...edges.slice(1).map(label)] };
}

/** Ties go by the rules' text, so that their order in the policy never matters. */
function longestThenTightest(a, b) {
  const text = ({ rate, options }) => `${rate} ${options}`;
  return Number(b.periodNs - a.periodNs) || a.capacity - b.capacity || text(a).localeCompare(text(b), "en");
}

/** A calendar's periods are uneven, so a limiter is asked where they end. */
function edgesOf({ rate, options, periodNs }) {
  let endFrom = (nowNs) => nowNs + periodNs;
  if (options.includes("calendar")) {
    // A limit of 0 would open no window, and a lockout would stretch it.
    const calendar = options.filter((option) => !option.startsWith("lockout"));
    const limiter = limiterFor(`1/${rate.split("/")[1]} ${calendar.join(" ")}`, "fixed_window");
    endFrom = (nowNs) => nowNs + limiter.check("", { nowNs }).resetAfterNs;
  }
  // Timestamp 0 may be in the middle of a calendar's period.
  const first = endFrom(0n);
  const edges = [first === periodNs ? 0n : first];
  while (edges.length <= PERIODS) edges.push(endFrom(edges.at(-1)));
  return edges;
}

export function periodOf({ edges }, slot) {
  const index = Math.floor(slot / SLOTS_PER_PERIOD);
  return { start: edges[index], length: edges[index + 1] - edges[index] };
}

/** The time of request `index` of `count`, which are spread evenly over their slot. */
export function timeOf(scale, slot, index = 0, count = 1) {
  const { start, length } = periodOf(scale, slot);
  const place = (slot % SLOTS_PER_PERIOD) * count + index;
  return start + (BigInt(place) * length) / BigInt(SLOTS_PER_PERIOD * count);
}

/** Where a time is on the timeline, in slots and parts of one. Later times are at its end. */
export function placeOf({ edges }, time) {
  const index = edges.findLastIndex((edge) => edge <= time);
  const part = index < PERIODS ? Number(time - edges[index]) / Number(edges[index + 1] - edges[index]) : 0;
  return (index + part) * SLOTS_PER_PERIOD;
}
