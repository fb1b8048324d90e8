/**
 * Who is being limited. Text is its UTF-8 and an integer its decimal text, so `1`, `1n` and `"1"`
 * are one key.
 */
export type Key = string | number | bigint | Uint8Array;

/** A number if the policy has one unit, or amounts by unit, such as `{ tokens: 500 }`. */
export type Cost = number | Readonly<Record<string, number>>;

export type Algorithm =
  "token_bucket" | "leaky_bucket" | "fixed_window" | "sliding_window" | "sliding_log" | "sliding_counter";

/** Why a call was denied: a rule, a block or booking, a cost that cannot fit, or a full table. */
export type Reason = "limit" | "closed" | "never" | "full";

/** `RateLimit` and `RateLimit-Policy`, the `X-RateLimit-*` headers, or `Retry-After` alone. */
export type HeaderStyle = "draft-10" | "x-ratelimit" | "retry-after";

export interface LimiterOptions {
  /** The algorithm of rules that name none. Default: `token_bucket`. */
  algorithm?: Algorithm | undefined;
  /** Default: 100,000. */
  maxKeys?: number | undefined;
  /** Default: 32,000,000. */
  maxBytes?: number | undefined;
  /** What a full table does for a new key: forget a little-used one (the default), or deny it. */
  onFull?: "evict" | "deny" | undefined;
  /** The state to start from, made by `snapshot()` in any language under the same policy. */
  snapshot?: Uint8Array | undefined;
  /** Opens a snapshot of any policy. What each key has used comes with it. */
  carry?: boolean | undefined;
  /** Replaces the default clock. It returns nanoseconds. */
  clock?: (() => bigint) | undefined;
}

/** A limiter runs either on its clock or on supplied timestamps, whichever it meets first. */
export interface TimeOptions {
  /** The time in whole milliseconds, from any origin. */
  now?: number | undefined;
  /** The time in nanoseconds. */
  nowNs?: bigint | undefined;
}

export interface CallOptions extends TimeOptions {
  /** Default: 1. */
  cost?: Cost | undefined;
}

export interface ReserveOptions extends CallOptions {
  /** How far ahead to book. */
  maxWaitMs: number;
}

export interface RefundOptions extends CallOptions {
  /** The `atNs` of the decision that admitted the cost. A denial's `null` is an error. */
  chargedAtNs: bigint | null;
}

export interface BlockOptions extends TimeOptions {
  durationMs: number;
}

export interface FollowOptions extends TimeOptions {
  /** The response's. */
  status: number;
  /** A `Headers`, pairs of names and values, or an object such as Node's `message.headers`. */
  headers: Iterable<readonly [string, unknown]> | Readonly<Record<string, unknown>>;
  /** The `atNs` of the call's permit. With it, later calls are allowed for. */
  chargedAtNs?: bigint | null | undefined;
}

export interface AcquireOptions {
  /** Default: 1. */
  cost?: Cost | undefined;
  /** When to give up, with an error named `TimeoutError`. Default: never. */
  timeoutMs?: number | undefined;
  /** Gives up with the signal's reason. */
  signal?: AbortSignal | undefined;
}

export interface HeaderOptions {
  /** Default: `draft-10`. */
  style?: HeaderStyle | undefined;
  /** What clients see the limit called. Default: `default`. */
  name?: string | undefined;
}

/** One rule of a policy. */
export interface Rule {
  readonly limit: number;
  /** For a calendar's month this is 30 days, and for its year 365. */
  readonly periodMs: number;
  readonly periodNs: bigint;
  readonly unit: string;
  readonly algorithm: Algorithm;
}

/** One rule's part in a decision. */
export interface RuleDecision {
  unit: string;
  limit: number;
  remaining: number;
}

/** One rule's state for one key. */
export interface RuleStatus extends RuleDecision {
  /** What still counts. For a bucket, what has yet to refill or drain. */
  used: number;
  resetAfterMs: number;
  /** `used` over the rule's period, per second. */
  rate: number;
  /** The count of each slice of a sliding window, oldest first. */
  slices: number[] | null;
}

export interface Stats {
  /** Keys held now, including idle ones that have not yet been taken back. */
  keys: number;
  admissions: number;
  denials: number;
  /** Keys forgotten while they were not idle. */
  evictions: number;
  /** New keys turned away by a full table. */
  refusals: number;
}

/** How the work in a slot ended: `overloaded` is a timeout or a 503, and `ignored` teaches `auto` nothing. */
export type Outcome = "ok" | "overloaded" | "ignored";

/** Each figure is at most 1,000,000. */
export interface ConcurrencyOptions {
  /** The most slots that one key may hold. */
  perKey?: number | undefined;
  /** The most callers that may wait. Default: 0, so that nobody waits. */
  queue?: number | undefined;
  /** The least that `auto` falls to. Default: 1. */
  minLimit?: number | undefined;
  /** The most that `auto` rises to. Default: 10,000. */
  maxLimit?: number | undefined;
  /** Gives nanoseconds, in place of the system's clock. */
  clock?: (() => bigint) | undefined;
}

export interface SlotOptions {
  /** A greater one goes first, and is shed last. Default: 0. */
  priority?: number | undefined;
  /** The longest wait. After it, the `OverloadedError` has the name `TimeoutError`. */
  timeoutMs?: number | undefined;
  /** Ends the wait, with the signal's reason. */
  signal?: AbortSignal | undefined;
}

export interface ConcurrencyStatus {
  limit: number;
  /** It may be above the limit just after that has fallen. */
  inFlight: number;
  waiting: number;
}
