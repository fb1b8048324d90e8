// One algorithm's run. Every verdict on the page comes from the tickgate package, called here.

import { limiterFor, spell } from "./policy.js";
import { periodOf, placeOf } from "./scale.js";

export class Lane {
  /** For each slot: how many were `admitted` and `denied`, and the `room` for more at its start. */
  slots = [];
  admitted = 0;
  denied = 0;
  /** The most admitted in one period, and the places `from` and `to` which that period runs. */
  peak = 0;
  peakSpan;
  /** The places between which the timeline's rule had each window open, in the fixed_window lane. */
  windows = [];
  /** The rules that denied a request. */
  binding = new Set();

  #rules;
  #scale;
  #limiter;
  #cost;
  /** The times of the admissions, of which those from `#oldest` on are within one period. */
  #admissions;
  #oldest = 0;
  #peakStart;
  /** The timeline's rule alone, as a decision under several rules does not say when one's window ends. */
  #windowLimiter;

  /** Throws if the algorithm cannot take the rules. `requests` is how many will be sent. */
  constructor(algorithm, rules, scale, requests) {
    this.algorithm = algorithm;
    this.#rules = rules;
    this.#scale = scale;
    this.#limiter = limiterFor(rules.map((rule) => spell(rule, algorithm)).join("; "));
    const costs = new Map(rules.map(({ unit, cost }) => [unit, cost]));
    // The package takes a number much faster than an object.
    this.#cost = costs.size === 1 ? rules[0].cost : Object.fromEntries(costs);
    this.#admissions = new BigInt64Array(requests);
    if (algorithm === "fixed_window") this.#windowLimiter = limiterFor(spell(scale.rule, algorithm));
  }

  startSlot(nowNs) {
    const room = Math.min(...this.#roomByRule(nowNs));
    // An empty leaky bucket takes one call of any size, but only one.
    const most = this.algorithm === "leaky_bucket" ? 1 : Infinity;
    this.slots.push({ admitted: 0, denied: 0, room: Math.min(room, most) });
  }

  send(nowNs) {
    if (this.#limiter.allow("", { cost: this.#cost, nowNs })) this.#admit(nowNs);
    else this.#deny(nowNs);
  }

  /** Turns the times that were kept into places on the timeline. */
  finish() {
    const span = (start, end) => ({ from: placeOf(this.#scale, start), to: placeOf(this.#scale, end) });
    this.windows = this.windows.map(({ start, end }) => span(start, end));
    if (this.peak) this.peakSpan = span(this.#peakStart, this.#periodAfter(this.#peakStart));
    this.#admissions = this.#limiter = this.#windowLimiter = undefined;
  }

  #roomByRule(nowNs) {
    const { rules } = this.#limiter.peek("", { cost: this.#cost, nowNs });
    return rules.map(({ remaining }, index) => Math.floor(remaining / this.#rules[index].cost));
  }

  #admit(nowNs) {
    this.slots.at(-1).admitted++;
    this.#admissions[this.admitted++] = nowNs;
    while (this.#periodAfter(this.#admissions[this.#oldest]) <= nowNs) this.#oldest++;
    if (this.admitted - this.#oldest > this.peak) {
      this.peak = this.admitted - this.#oldest;
      this.#peakStart = this.#admissions[this.#oldest];
    }
    if (this.#windowLimiter) this.#followWindow(nowNs);
  }

  #deny(nowNs) {
    this.slots.at(-1).denied++;
    this.denied++;
    if (this.binding.size === this.#rules.length) return;
    this.#roomByRule(nowNs).forEach((room, index) => {
      if (room === 0) this.binding.add(this.#rules[index]);
    });
  }

  /** Only a fixed window knows the calendar. Its span is as long as the period in which it starts. */
  #periodAfter(time) {
    const scale = this.#scale;
    if (!this.#windowLimiter) return time + scale.rule.periodNs;
    const index = scale.edges.findLastIndex((edge) => edge <= time);
    return time + scale.edges[index + 1] - scale.edges[index];
  }

  #followWindow(nowNs) {
    const { cost, options } = this.#scale.rule;
    const end = nowNs + this.#windowLimiter.check("", { cost, nowNs }).resetAfterNs;
    const last = this.windows.at(-1);
    if (last && nowNs < last.end) {
      // A lockout moves the end.
      last.end = end;
      return;
    }
    const followsClock = options.includes("aligned") || options.includes("calendar");
    const start = followsClock ? periodOf(this.#scale, this.slots.length - 1).start : nowNs;
    this.windows.push({ start: last?.end > start ? last.end : start, end });
  }
}
