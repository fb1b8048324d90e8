// What one request costs in each unit of the policy.

import { limiterFor, spell } from "./policy.js";
import { MAX_PER_PERIOD } from "./traffic.js";
import { number } from "./words.js";

const MAX_COST = 999_999_999_999_999;
/** How many requests a default cost lets into a period: few enough to count, and round. */
const FITS = [10, 5, 2, 1];
const BATCHES_PER_PERIOD = 100;

/** A map from each unit whose cost the visitor may set, to a cost at which its rules bind. */
export function defaultCosts(rules) {
  const costs = new Map();
  for (const unit of [...new Set(rules.map((rule) => rule.unit))].sort()) {
    const own = rules.filter((rule) => rule.unit === unit);
    // Requests cost 1, unless there would be too many to send one by one.
    if (unit === "requests" && own.some(({ limit }) => limit <= MAX_PER_PERIOD)) continue;
    const fits = (rule) => (unit === "requests" ? BATCHES_PER_PERIOD : fewerThanOthers(rule, rules));
    const shares = own.map((rule) => Math.ceil(rule.limit / fits(rule)));
    costs.set(unit, Math.max(1, Math.min(...shares, ...own.map(largestCost))));
  }
  return costs;
}

/** A number of requests in the period of `rule` that is well under what the rules of other units allow. */
function fewerThanOthers({ unit, periodMs }, rules) {
  const allowed = rules.map((other) => {
    if (other.unit === "requests") return (other.limit * periodMs) / other.periodMs;
    // A longer rule sets the traffic, at a default cost of its own.
    return other.unit !== unit && other.periodMs > periodMs
      ? (FITS[0] * periodMs) / other.periodMs
      : Infinity;
  });
  return FITS.find((count) => 2 * count <= Math.min(...allowed)) ?? 1;
}

/** A burst or a cap may hold less than the limit. */
function largestCost(rule) {
  return limiterFor(spell(rule)).peek("", { nowNs: 0n }).remaining || rule.limit;
}

/** Gives each rule its `cost`, from a map of texts by unit, and its `capacity` in requests. */
export function withCosts(rules, texts) {
  return rules.map((rule) => {
    const cost = texts.has(rule.unit) ? readCost(texts.get(rule.unit), rule.unit) : 1;
    return { ...rule, cost, capacity: Math.floor(rule.limit / cost) };
  });
}

function readCost(text, unit) {
  const cost = /^(\d+|\d{1,3}(,\d{3})+)$/.test(text.trim()) ? Number(text.replaceAll(",", "")) : 0;
  if (cost >= 1 && cost <= MAX_COST) return cost;
  throw new RangeError(`The cost in ${unit} must be a whole number from 1 to ${number(MAX_COST)}.`);
}
