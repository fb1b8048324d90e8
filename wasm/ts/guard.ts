// What all middleware does: ask each limiter about a request, and charge all of them or none.

import { client_key } from "#bindings";
import {
  checkCallback,
  checkChoice,
  checkInteger,
  checkKey,
  checkOptions,
  isRecord,
  wrongType,
} from "./arguments.js";
import { type AnyLimiter, BACKEND, type Backend, giveBack, type MaybePromise } from "./backend.js";
import { checkName, type Decision, HEADER_STYLES, headersOf } from "./decision.js";
import { ok, putText, takeText } from "./exchange.js";
import { Limiter } from "./limiter.js";
import type { Amounts } from "./policy.js";
import type { Cost, HeaderStyle, Key } from "./types.js";

interface Charge<Request> {
  /** Default, and if the function gives none: `client`, the client's address in its one spelling. */
  key?: Key | ((request: Request, client: string) => MaybePromise<Key | null | undefined>) | undefined;
  /** Default: 1. */
  cost?: Cost | ((request: Request) => MaybePromise<Cost>) | undefined;
}

/** One limit of several. Its `key` and `cost` replace the middleware's. */
export interface Limit<Request> extends Charge<Request> {
  /** A limiter, or the text of a policy. */
  limiter: AnyLimiter | string;
  /** What clients see it called. */
  name?: string | undefined;
}

type Item<Request> = AnyLimiter | string | Limit<Request>;

export type Limits<Request> = Item<Request> | readonly Item<Request>[];

export interface GuardOptions<Request> extends Charge<Request> {
  /** Lets a request through uncounted. */
  exempt?: ((request: Request, client: string) => MaybePromise<boolean>) | undefined;
  /** Default: `draft-10`. */
  headers?: HeaderStyle | undefined;
  /** How many proxies of yours append to `X-Forwarded-For`. Default: 0, which ignores it. */
  trustedProxies?: number | undefined;
  /** How many leading bits of an IPv6 address make a client. Default: 56. */
  ipv6Prefix?: number | undefined;
}

export interface Verdict {
  /** The decision that denies longest, if any denies. */
  denial: Decision | undefined;
  headers: Record<string, string>;
}

interface Check<Request> extends Charge<Request> {
  backend: Backend;
  name: string;
}

interface Ask {
  backend: Backend;
  key: Key;
  amounts: Amounts;
}

const OPTIONS = ["key", "cost", "exempt", "onDenied", "headers", "trustedProxies", "ipv6Prefix"];

export const DENIAL_BODY = "Too Many Requests\n";
export const DENIAL_TYPE = "text/plain; charset=utf-8";

function toCheck<Request>(item: Item<Request>, defaults: Charge<Request>, unnamed: string): Check<Request> {
  const limit = isRecord(item) && !(BACKEND in item) ? item : { limiter: item };
  const {
    limiter,
    name = unnamed,
    key = defaults.key,
    cost = defaults.cost,
  } = checkOptions(limit as Limit<Request>, ["limiter", "key", "cost", "name"]);
  const backend = (typeof limiter === "string" ? new Limiter(limiter) : limiter)?.[BACKEND];
  if (backend === undefined) throw wrongType("a limit", "a limiter or the text of a policy", limiter);
  if (typeof key !== "function") checkKey(key);
  if (typeof cost !== "function") backend.policy.toAdmit(cost);
  return { backend, name: checkName(name), key, cost };
}

function namesInHeaders({ name, backend }: Check<never>): string[] {
  const { rules } = backend.policy;
  return rules.length === 1 ? [name] : rules.map((_, index) => `${name}-${index + 1}`);
}

function waitOf(decision: Decision): number {
  return decision.allowed ? -1 : (decision.retryAfterMs ?? Infinity);
}

/** Every setting is checked when it is made, so that a mistake fails at start-up. */
export class Guard<Request> {
  readonly #checks: Check<Request>[];
  readonly #names: string[];
  readonly #exempt: GuardOptions<Request>["exempt"];
  readonly #style: number;
  readonly #trustedProxies: number;
  readonly #ipv6Prefix: number;

  constructor(
    limits: Limits<Request>,
    options: (GuardOptions<Request> & { onDenied?: unknown }) | undefined,
    more: string[] = [],
  ) {
    const given = checkOptions(options, [...OPTIONS, ...more]);
    const { exempt, onDenied, headers, trustedProxies = 0, ipv6Prefix = 56 } = given;
    checkCallback(onDenied, "onDenied");
    this.#exempt = checkCallback(exempt, "exempt");
    this.#style = checkChoice(headers, "headers", HEADER_STYLES);
    this.#trustedProxies = checkInteger(trustedProxies, "trustedProxies", 2 ** 31);
    this.#ipv6Prefix = checkInteger(ipv6Prefix, "ipv6Prefix", 128);
    const items: readonly Item<Request>[] = Array.isArray(limits) ? limits : [limits];
    if (items.length === 0) throw new RangeError("limits must have at least one item");
    this.#checks = items.map((item, index) =>
      toCheck(item, given, `default${items.length > 1 ? index + 1 : ""}`),
    );
    this.#names = this.#checks.map((check) => check.name);
    const twice = this.#checks.flatMap(namesInHeaders).find((name, index, all) => all.indexOf(name) < index);
    if (twice !== undefined)
      throw new RangeError(`each limit needs a name of its own in the headers; two have "${twice}"`);
  }

  async decide(
    request: Request,
    peer: string | null | undefined,
    forwardedFor: string | null | undefined,
  ): Promise<Verdict> {
    const client = this.#client(peer ?? "", (this.#trustedProxies > 0 && forwardedFor) || "");
    if (this.#exempt && (await this.#exempt(request, client))) return { denial: undefined, headers: {} };
    const asks: Ask[] = [];
    for (const { backend, key, cost } of this.#checks) {
      asks.push({
        backend,
        key: checkKey((typeof key === "function" ? await key(request, client) : key) ?? client),
        amounts: backend.policy.toAdmit(typeof cost === "function" ? await cost(request) : cost),
      });
    }
    const decisions = await chargeAllOrNone(asks);
    const longest = decisions.reduce((worst, next) => (waitOf(next) > waitOf(worst) ? next : worst));
    return {
      denial: longest.allowed ? undefined : longest,
      headers: headersOf(decisions, this.#names, this.#style),
    };
  }

  #client(peer: string, forwardedFor: string): string {
    const peerLength = putText(peer);
    const length = forwardedFor ? putText(`${peer}${forwardedFor}`) : peerLength;
    ok(client_key(length, peerLength, this.#trustedProxies, this.#ipv6Prefix));
    return takeText();
  }
}

/** Local limiters answer without an `await`, so no other request sees a charge that is taken back. */
async function chargeAllOrNone(asks: Ask[]): Promise<Decision[]> {
  const charged: Decision[] = [];
  let denial: Decision | undefined;
  try {
    for (const { backend, key, amounts } of asks) {
      const answer = backend.reserve(key, amounts, 0);
      const decision = answer instanceof Promise ? await answer : answer;
      if (!decision.allowed) {
        denial = decision;
        break;
      }
      charged.push(decision);
    }
  } finally {
    if (charged.length < asks.length) {
      await Promise.all(
        charged.map((decision, at) => giveBack(asks[at].backend, asks[at].key, asks[at].amounts, decision)),
      );
    }
  }
  if (denial === undefined) return charged;
  // The others report as they stand, uncharged, so that their order changes nothing.
  return Promise.all(
    asks.map(({ backend, key, amounts }, at) =>
      at === charged.length ? denial : backend.peek(key, amounts),
    ),
  );
}

/** Lists take more items, but a header of one value is left as the application set it. */
export function headersToAdd(
  headers: Record<string, string>,
  isSet: (name: string) => boolean,
): [string, string][] {
  return Object.entries(headers).filter(([name]) => name.startsWith("RateLimit") || !isSet(name));
}
