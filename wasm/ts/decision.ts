import { decision_headers } from "#bindings";
import { checkChoice, checkOptions, checkText } from "./arguments.js";
import { halves, numbers, putText } from "./exchange.js";
import { takeHeaders } from "./header-lines.js";
import type { Policy } from "./policy.js";
import type { HeaderOptions, HeaderStyle, Reason, RuleDecision } from "./types.js";

// The layout of ../src/decision.rs. A span takes two slots: its milliseconds, rounded up, and the
// nanoseconds that rounding added. A timestamp is the two halves of one. So a decision is exact, yet makes no
// bigint until it is asked.
const VERDICT = 0;
const REMAINING = 1;
const RULE = 2;
const WAIT = 3;
const RESET_AFTER = 5;
const NOW = 7;
const AT = 8;
const RULES = 9;
const PER_RULE = 4;

const REASONS = [null, "limit", "closed", "never", "full"] as const;

export const HEADER_STYLES: readonly HeaderStyle[] = ["draft-10", "x-ratelimit", "retry-after"];

const NO_POLICY = { rules: [], ruleCount: 0 } as unknown as Policy;

function exact(ms: number, added: number): bigint {
  return BigInt(ms) * 1_000_000n - BigInt(added);
}

/** V8 puts a number from a `Float64Array` in a box of its own, unless it is seen to be a small integer. */
function unboxed(value: number): number {
  return (value | 0) === value ? value | 0 : value;
}

function readRules(slots: Float64Array, count: number): number[] {
  const rules = [];
  for (let slot = RULES; slot < RULES + PER_RULE * count; slot++) rules.push(slots[slot]);
  return rules;
}

/** A verdict, and the key's state after the call. Like any object it is truthy: test `allowed`. */
export class Decision {
  /** Whether the call may go ahead, after `delayMs` if it was a booking. */
  declare readonly allowed: boolean;
  /** The least that any rule has left. */
  declare readonly remaining: number;
  /** The wait until the same call is admitted: 0 if it was, and `null` for never. */
  declare readonly retryAfterMs: number | null;
  /** The wait until the key is as good as new. */
  declare readonly resetAfterMs: number;
  /** The wait for the turn that `reserve` booked. Otherwise 0. */
  declare readonly delayMs: number;
  declare readonly reason: Reason | null;
  /** The index in `rules` of the one that denies longest or, if none denies, has least left. */
  declare readonly rule: number;
  /** Whether a shared limiter's store failed, so that the verdict is its fallback's. */
  declare readonly degraded: boolean;

  readonly #policy: Policy;
  readonly #waitAdded: number;
  readonly #resetAdded: number;
  readonly #nowLow: number;
  readonly #nowHigh: number;
  readonly #atLow: number;
  readonly #atHigh: number;
  readonly #hint: number;
  /** The slots of each rule, if there are several. */
  readonly #rules: number[] | undefined;

  /** @internal Reads the decision that WASM has just made. */
  constructor(policy: Policy, degraded = false, ruleCount = policy.ruleCount) {
    const slots = numbers();
    const bits = halves();
    const verdict = slots[VERDICT] | 0;
    const wait = unboxed(slots[WAIT]);
    this.allowed = verdict === 0;
    this.remaining = unboxed(slots[REMAINING]);
    this.retryAfterMs = verdict === 0 ? 0 : wait < 0 ? null : wait;
    this.resetAfterMs = unboxed(slots[RESET_AFTER]);
    this.delayMs = verdict === 0 ? wait : 0;
    this.reason = REASONS[verdict];
    this.rule = slots[RULE] | 0;
    this.degraded = degraded;
    this.#policy = policy;
    this.#waitAdded = slots[WAIT + 1] | 0;
    this.#resetAdded = slots[RESET_AFTER + 1] | 0;
    this.#nowLow = bits[2 * NOW];
    this.#nowHigh = bits[2 * NOW + 1];
    this.#atLow = bits[2 * AT];
    this.#atHigh = bits[2 * AT + 1];
    this.#hint = slots[RULES + 3] | 0;
    if (ruleCount > 1) this.#rules = readRules(slots, ruleCount);
  }

  /** @internal Hands a decision back to WASM, and returns its policy. */
  static put(decision: Decision): Policy {
    const slots = numbers();
    slots[VERDICT] = REASONS.indexOf(decision.reason);
    slots[RULE] = decision.rule;
    slots[WAIT] = decision.allowed ? decision.delayMs : (decision.retryAfterMs ?? -1);
    slots[WAIT + 1] = decision.#waitAdded;
    halves()[2 * NOW] = decision.#nowLow;
    halves()[2 * NOW + 1] = decision.#nowHigh;
    const lone = [decision.remaining, decision.resetAfterMs, decision.#resetAdded, decision.#hint >>> 0];
    const rules = decision.#rules ?? lone;
    for (let slot = 0; slot < rules.length; slot++) slots[RULES + slot] = rules[slot];
    return decision.#policy;
  }

  get retryAfterNs(): bigint | null {
    if (this.retryAfterMs === null) return null;
    return this.allowed ? 0n : exact(this.retryAfterMs, this.#waitAdded);
  }

  get resetAfterNs(): bigint {
    return exact(this.resetAfterMs, this.#resetAdded);
  }

  get delayNs(): bigint {
    return this.allowed ? exact(this.delayMs, this.#waitAdded) : 0n;
  }

  /** The time of the charge, which `refund` takes as `chargedAtNs`. `null` if denied. */
  get atNs(): bigint | null {
    return this.allowed ? (BigInt(this.#atHigh) << 32n) | BigInt(this.#atLow >>> 0) : null;
  }

  /** Each rule's figures, in the policy's order. */
  get rules(): RuleDecision[] {
    return this.#policy.rules.map(({ unit, limit }, index) => ({
      unit,
      limit,
      remaining: this.#rules?.[PER_RULE * index] ?? this.remaining,
    }));
  }

  /** Response headers that describe the limit, with `Retry-After` if a wait would help. */
  headers(options?: HeaderOptions): Record<string, string> {
    const { style, name = "default" } = checkOptions(options, ["style", "name"]);
    const [text, index] = [checkName(name), checkChoice(style, "style", HEADER_STYLES)];
    if (this.#policy === NO_POLICY)
      return this.retryAfterMs ? { "Retry-After": `${this.retryAfterMs / 1000}` } : {};
    return Object.fromEntries(takeHeaders(decision_headers(Decision.put(this).raw, index, putText(text))));
  }

  /** The fields and `rules`, without the bigints that JSON cannot hold. */
  toJSON(): Record<string, unknown> {
    return { ...(this as object), rules: this.rules };
  }
}

/** Reads the decision that WASM has just made of a request's slot. It has no rules. */
export function slotDecision(): Decision {
  return new Decision(NO_POLICY);
}

export function checkName(name: unknown): string {
  const text = checkText(name, "name");
  if (/[^ -~]/.test(text)) throw new RangeError(`name must be printable ASCII; got ${JSON.stringify(text)}`);
  return text;
}
