// What the page says in words: how it treated the policy, and why a lane looks as it does.

import { MAX_PER_PERIOD } from "./traffic.js";
import { list, number } from "./words.js";

const nameOf = ({ rate, limit }) => rate.replace(/^\d+/, number(limit));
const names = (rules) => list([...rules].map(nameOf).sort());

/** Sentences about all lanes. */
export function policyNotes(rules, scale) {
  const notes = [];
  if (rules.length > 1) notes.push(`The timeline, the traffic and the peak follow ${nameOf(scale.rule)}.`);
  if (new Set(rules.map(asDeployed)).size > 1) {
    notes.push("This limit mixes algorithms, but a lane runs all rules under one.");
  }
  if (rules.some(({ unit, cost }) => unit === "requests" && cost > 1)) {
    notes.push(`Above ${number(MAX_PER_PERIOD)} a period, each request here stands for a batch.`);
  }
  const tooSmall = rules.filter(({ limit, capacity }) => limit > 0 && capacity === 0);
  if (tooSmall.length > 0) notes.push(`One request costs more than all of ${names(tooSmall)}.`);
  return notes;
}

const asDeployed = ({ algorithm, isNamed, options }) =>
  isNamed || options.length > 0 ? algorithm : "token_bucket";

/** Sentences about one of `lanes`. */
export function laneNotes(lane, lanes, rules) {
  if (lane.error) return [];
  const notes = rules.flatMap((rule) => ruleNote(rule, lane.algorithm, rules.length > 1) ?? []);
  return rules.length > 1 ? [...notes, bindingNote(lane, lanes)] : notes;
}

function ruleNote(rule, laneAlgorithm, isOneOfSeveral) {
  const { algorithm, isNamed, options } = rule;
  const choice = [...(isNamed ? [algorithm] : []), ...options].join(" ");
  if (!choice) return undefined;
  const what = isOneOfSeveral ? `“${choice}” on ${nameOf(rule)}` : `“${choice}”`;
  if (algorithm === laneAlgorithm) return `${what} applies in this lane.`;
  return isNamed ? `Without ${what}.` : `Without ${what}, which is for ${algorithm}.`;
}

function bindingNote(lane, lanes) {
  const isTwin = (other) =>
    other !== lane && other.slots?.every(({ admitted }, slot) => admitted === lane.slots[slot].admitted);
  if (lane.denied === 0) return "No rule denies anything.";
  const twins = lanes.filter(isTwin).map(({ algorithm }) => algorithm);
  const denials = `Denials come from ${names(lane.binding)}`;
  if (twins.length === 0) return `${denials}.`;
  return `${denials}, and match ${twins.length === lanes.length - 1 ? "every other lane" : list(twins)}.`;
}

/** Why an algorithm cannot take rules that another can. */
export function refusal({ algorithm, error }) {
  if (algorithm === "sliding_log") {
    return "A log sets aside an entry for each unit of its limit, so it takes no limit above 100,000.";
  }
  if (algorithm === "sliding_window") return "A period under 10 ns is too short to cut into ten slices.";
  return error.message;
}

export function peakLegend({ rule }) {
  const period = rule.rate.split("/")[1].replace(/^\d*/, (count) => `${count || 1} `);
  return {
    peak: `peak: the most admitted within ${period}`,
    over: `orange: over the limit of ${number(rule.capacity)}${rule.cost > 1 ? " at this cost" : ""}`,
  };
}
