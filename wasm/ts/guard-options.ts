// The options of all middleware, and their checks. A mistake in one fails at start-up.

import type { AddressOptions } from "./address.js";
import { checkCallback, checkKey, checkOptions, checkTimeout, isRecord, wrongType } from "./arguments.js";
import { type AnyLimiter, BACKEND, type Backend, type MaybePromise } from "./backend.js";
import { checkName, type Decision } from "./decision.js";
import { Limiter } from "./limiter.js";
import { type AnyConcurrencyLimiter, checkPriority, SLOTS, type Slots } from "./slot.js";
import type { Cost, HeaderStyle, Key } from "./types.js";

/** What one limit said of a request. In a dry run, a denial is one that would have been. */
export interface LimitDecision {
  name: string;
  key: Key;
  decision: Decision;
  dryRun: boolean;
}

type Optional<T> = MaybePromise<T | null | undefined>;

/**
 * A function that ignores `Rest`, which TypeScript otherwise refuses where `Rest` is generic. The second
 * signature keeps this type out of the inference of an arrow function's parameters.
 */
export interface IgnoringRest<Own extends unknown[], Result> {
  (...own: Own): Result;
  <_>(...own: Own): Result;
}

/** `Rest` is what a fetch handler gets after the request, such as a Worker's `env`. */
interface LimitOptions<Request, Rest extends unknown[]> {
  /** Default, and if the function gives none: `client`, the client's address in its one spelling. */
  key?:
    | Key
    | ((request: Request, client: string, ...rest: Rest) => Optional<Key>)
    | IgnoringRest<[Request, string], Optional<Key>>
    | undefined;
  /** What a request is charged before its handler runs. Default: 1. */
  cost?:
    | Cost
    | ((request: Request, ...rest: Rest) => MaybePromise<Cost>)
    | IgnoringRest<[Request], MaybePromise<Cost>>
    | undefined;
  /** Gives the text of the request's policy, or none for the limiter's own. */
  policy?: ((request: Request, ...rest: Rest) => Optional<string>) | undefined;
  /** Decides, charges and reports, but denies nobody and sends no headers. */
  dryRun?: boolean | undefined;
  /** Gives the real cost from the response's status, or none for the booked one. */
  settle?: ((request: Request, status: number, ...rest: Rest) => Optional<Cost>) | undefined;
  /** Hears what each limit said. An error in it is logged, and changes no verdict. */
  onDecision?: ((request: Request, record: LimitDecision, ...rest: Rest) => unknown) | undefined;
  /** For a `ConcurrencyLimiter`, which sheds the lower first. Default, and if the function gives none: 0. */
  priority?: number | ((request: Request, ...rest: Rest) => Optional<number>) | undefined;
  /** The longest that a request waits in a `ConcurrencyLimiter`'s queue. Default: 10,000. */
  queueTimeoutMs?: number | undefined;
}

/** One limit of several. Its options replace the middleware's. */
export interface LimitWith<Request, Rest extends unknown[]> extends LimitOptions<Request, Rest> {
  /** A limiter, or the text of a policy. */
  limiter: AnyLimiter | AnyConcurrencyLimiter | string;
  /** What clients see it called. */
  name?: string | undefined;
}

type Item<Request, Rest extends unknown[]> =
  AnyLimiter | AnyConcurrencyLimiter | string | LimitWith<Request, Rest>;

export type LimitsWith<Request, Rest extends unknown[]> =
  Item<Request, Rest> | readonly Item<Request, Rest>[];

export type Limit<Request> = LimitWith<Request, []>;
export type Limits<Request> = LimitsWith<Request, []>;

export interface GuardOptions<Request, Rest extends unknown[] = []>
  extends LimitOptions<Request, Rest>,
    AddressOptions {
  /** Lets a request through uncounted. */
  exempt?:
    | ((request: Request, client: string, ...rest: Rest) => MaybePromise<boolean>)
    | IgnoringRest<[Request, string], MaybePromise<boolean>>
    | undefined;
  /** Default: `draft-10`. */
  headers?: HeaderStyle | undefined;
}

/** A limit, with the middleware's options where it has none of its own. */
export type Check<Request, Rest extends unknown[]> = LimitOptions<Request, Rest> & {
  name: string | undefined;
  dryRun: boolean;
} & ({ backend: Backend; slots?: never } | { backend?: never; slots: Slots; queueTimeoutMs: number });

/** Not every runtime tells of a client that has hung up. After this long, most have. */
const QUEUE_TIMEOUT_MS = 10_000;

const FOR_RATES = ["cost", "policy", "settle"] as const;
const FOR_SLOTS = ["priority", "queueTimeoutMs"] as const;
const LIMIT_OPTIONS = ["key", "dryRun", "onDecision", ...FOR_RATES, ...FOR_SLOTS] as const;
const OPTIONS = [...LIMIT_OPTIONS, "exempt", "onDenied", "headers", "trustedProxies", "ipv6Prefix"];

/** `more` names the options that are the adapter's own. */
export function readChecks<Request, Rest extends unknown[]>(
  limits: LimitsWith<Request, Rest>,
  options: GuardOptions<Request, Rest> & { onDenied?: unknown },
  more: string[],
): Check<Request, Rest>[] {
  checkOptions(options, [...OPTIONS, ...more]);
  checkCallback(options.onDenied, "onDenied");
  checkCallback(options.exempt, "exempt");
  const items: readonly Item<Request, Rest>[] = Array.isArray(limits) ? limits : [limits];
  const checks = items.map((item) => toCheck(item, options));
  const rates = checks.filter(({ backend }) => backend).length;
  if (options.policy !== undefined && rates > 1)
    throw new TypeError("with several limits, policy goes on the limit that it is for");
  if (checks.length > 0 && rates === 0) refuse(options, FOR_RATES, "a rate, and there is none");
  return checks;
}

function refuse<Options>(options: Options, names: readonly (keyof Options & string)[], use: string): void {
  const name = names.find((name) => options[name] !== undefined);
  if (name) throw new TypeError(`${name} is for ${use}`);
}

function toCheck<Request, Rest extends unknown[]>(
  item: Item<Request, Rest>,
  defaults: LimitOptions<Request, Rest>,
): Check<Request, Rest> {
  const limit = (
    isRecord(item) && !(BACKEND in item || SLOTS in item) ? item : { limiter: item }
  ) as LimitWith<Request, Rest>;
  const { limiter, name } = checkOptions(limit, ["limiter", "name", ...LIMIT_OPTIONS]);
  const chosen: LimitOptions<Request, Rest> = Object.fromEntries(
    LIMIT_OPTIONS.map((option) => [option, limit[option] === undefined ? defaults[option] : limit[option]]),
  );
  const { key, cost, policy, priority, queueTimeoutMs = QUEUE_TIMEOUT_MS, dryRun = false } = chosen;
  const { [BACKEND]: backend, [SLOTS]: slots }: Partial<AnyLimiter & AnyConcurrencyLimiter> =
    typeof limiter === "string" ? new Limiter(limiter) : Object(limiter);
  if (typeof key !== "function") checkKey(key);
  // The text "false", as an environment variable gives it, would switch the limit off.
  if (typeof dryRun !== "boolean") throw wrongType("dryRun", "a boolean", dryRun);
  checkCallback(chosen.onDecision, "onDecision");
  const check = { ...chosen, name: name === undefined ? name : checkName(name), dryRun };
  if (slots) {
    refuse(limit, FOR_RATES, "a rate, not a limit on work in flight");
    if (!slots.hasPriorities) refuse(limit, FOR_SLOTS, "a ConcurrencyLimiter in this process");
    if (typeof priority !== "function") checkPriority(priority);
    checkTimeout(queueTimeoutMs, "queueTimeoutMs");
    return { ...check, slots, settle: undefined, queueTimeoutMs: dryRun ? 0 : queueTimeoutMs };
  }
  if (backend === undefined) throw wrongType("a limit", "a limiter or the text of a policy", limiter);
  refuse(limit, FOR_SLOTS, "a ConcurrencyLimiter, not a rate");
  if (typeof cost !== "function") backend.policy.toAdmit(cost);
  checkCallback(chosen.settle, "settle");
  // A shared limiter with no scope refuses.
  if (checkCallback(policy, "policy")) backend.withPolicy(backend.policy.text);
  return { ...check, backend };
}
