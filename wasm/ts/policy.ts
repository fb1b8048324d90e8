import { Purpose, RawPolicy } from "#bindings";
import { checkChoice, checkInteger, checkText, isRecord, MAX_COST, wrongType } from "./arguments.js";
import type { Call } from "./call.js";
import { numbers, ok, putAmounts, putText, takeText } from "./exchange.js";
import type { Algorithm, Rule } from "./types.js";

/** In the core's order. */
const ALGORITHMS: readonly Algorithm[] = [
  "token_bucket",
  "leaky_bucket",
  "fixed_window",
  "sliding_window",
  "sliding_log",
  "sliding_counter",
];

export const MAX_RULES = 8;

/** A checked cost: a number if the policy has one unit, or else one for each unit. */
export type Amounts = number | readonly number[];

/** Reads a line that `describe` has output. */
function readRule(line: string): Rule {
  const [limit, period, unit, algorithm] = line.split(" ");
  // Scaling the text rounds once, so a whole number of milliseconds is exact.
  const periodMs = Number(`${period}e-6`);
  return Object.freeze({
    limit: Number(limit),
    periodMs,
    periodNs: BigInt(period),
    unit,
    algorithm: algorithm as Algorithm,
  });
}

/** A parsed policy. Whatever holds one can use it. */
export class Policy {
  #raw: RawPolicy | undefined;
  #address = 0;
  /** The policy in its one spelling. */
  readonly text: string;
  readonly rules: readonly Rule[];
  /** Each once, in the order of amounts. */
  readonly units: readonly string[];
  readonly unitCount: number;
  readonly ruleCount: number;

  constructor(text: unknown, algorithm?: unknown) {
    const fallback = checkChoice(algorithm, "algorithm", ALGORITHMS);
    this.#raw = ok(RawPolicy.parse(putText(checkText(text, "policy")), fallback));
    ok(this.raw.describe());
    const [printed, ...rules] = takeText().split("\n");
    this.text = printed;
    this.rules = Object.freeze(rules.map(readRule));
    this.units = [...new Set(this.rules.map((rule) => rule.unit))];
    this.unitCount = this.units.length;
    this.ruleCount = rules.length;
  }

  /** @internal It may use the exchange's input, so read it before staging any. */
  get raw(): RawPolicy {
    this.#raw ??= ok(RawPolicy.parse(putText(this.text), 0));
    return this.#raw;
  }

  /** Where `raw` has its plan. It is good until `release`, and is read with the same care. */
  get address(): number {
    this.#address ||= this.raw.address();
    return this.#address;
  }

  /** Frees its WASM memory until it is next used. */
  release(): void {
    this.#raw?.free();
    this.#raw = undefined;
    this.#address = 0;
  }

  /** The cost of a check, peek, reserve or acquire. */
  toAdmit(cost: unknown): Amounts {
    if (this.unitCount === 1) {
      if (cost === undefined) return 1;
      if (typeof cost === "number") return checkInteger(cost, "cost", MAX_COST);
    }
    return this.#resolve(Purpose.Admit, cost === undefined ? {} : cost, 0);
  }

  /** The cost of a charge or refund. */
  toAdjust(cost: unknown): Amounts {
    return this.unitCount === 1 && !isRecord(cost)
      ? this.toAdmit(cost)
      : this.#resolve(Purpose.Adjust, cost, 0);
  }

  /** What to refund and what to charge, when a call that was `booked` turns out to cost `actual`. */
  toSettle(booked: Amounts, actual: unknown): [refund: Amounts, charge: Amounts] {
    const isLone = this.unitCount === 1 && typeof actual === "number";
    const named = isLone ? { [this.rules[0].unit]: checkInteger(actual, "cost", MAX_COST) } : actual;
    return [this.#resolve(Purpose.Settle, named, booked), this.#takeAmounts(this.unitCount)];
  }

  /** @internal The cost of a call that was made ready under another policy. */
  translate({ policy, operation, amounts }: Call): Amounts {
    ok(this.raw.translate(policy.raw, operation, putAmounts(amounts)));
    return this.#takeAmounts(0);
  }

  /** Whether any wait would admit this cost. */
  fits(amounts: Amounts): boolean {
    return this.raw.fits(putAmounts(amounts));
  }

  #resolve(purpose: Purpose, cost: unknown, booked: Amounts): Amounts {
    if (!isRecord(cost)) {
      throw wrongType(
        "cost",
        `${this.unitCount === 1 ? "a number or " : ""}an object of amounts by unit`,
        cost,
      );
    }
    // One name too many is enough for the core's error. Commas end names, and are in no unit.
    const units = Object.keys(cost).slice(0, MAX_RULES + 1);
    const amounts = units.map((unit) => checkInteger(cost[unit], `cost.${unit}`, MAX_COST));
    const { raw } = this;
    const length = putText(units.map((unit) => `${unit.replaceAll(",", "?")},`).join(""));
    numbers().set(typeof booked === "number" ? [booked] : booked);
    numbers().set(amounts, MAX_RULES);
    ok(raw.resolve(purpose, length));
    return this.#takeAmounts(0);
  }

  #takeAmounts(first: number): Amounts {
    const slots = numbers();
    if (this.unitCount === 1) return slots[first];
    const amounts = [];
    for (let unit = 0; unit < this.unitCount; unit++) amounts.push(slots[first + unit]);
    return amounts;
  }
}
