// What all middleware shares: the user's functions, and the calls that core/src/guard asks for.

import { GuardStep, guard_header_names, guard_merge, Operation, RawGuard } from "#bindings";
import {
  checkCallback,
  checkChoice,
  checkInteger,
  checkKey,
  checkOptions,
  isRecord,
  wrongType,
} from "./arguments.js";
import {
  type AnyLimiter,
  type Ask,
  BACKEND,
  type Backend,
  giveBack,
  type MaybePromise,
  start,
} from "./backend.js";
import { checkName, Decision, HEADER_STYLES, type HeaderLines, takeHeaders } from "./decision.js";
import { numbers, ok, putAmounts, putText, takeText } from "./exchange.js";
import { Limiter } from "./limiter.js";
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
  headers: HeaderLines;
}

/** Where a request came from. */
export interface Origin {
  peer: string | null | undefined;
  forwardedFor: string | null | undefined;
  /** Its socket, on Node. */
  socket?: { destroyed?: boolean; localAddress?: string | undefined } | undefined;
}

interface Check<Request> extends Charge<Request> {
  backend: Backend;
  name: string | undefined;
}

/** One limit's part in a request. */
interface Part extends Ask {
  decision?: Decision;
}

const OPTIONS = ["key", "cost", "exempt", "onDenied", "headers", "trustedProxies", "ipv6Prefix"];

export const DENIAL_BODY = "Too Many Requests\n";
export const DENIAL_TYPE = "text/plain; charset=utf-8";

function toCheck<Request>(item: Item<Request>, defaults: Charge<Request>): Check<Request> {
  const limit = isRecord(item) && !(BACKEND in item) ? item : { limiter: item };
  const given = checkOptions(limit as Limit<Request>, ["limiter", "key", "cost", "name"]);
  const { limiter, name, key = defaults.key, cost = defaults.cost } = given;
  const backend = (typeof limiter === "string" ? new Limiter(limiter) : limiter)?.[BACKEND];
  if (backend === undefined) throw wrongType("a limit", "a limiter or the text of a policy", limiter);
  if (typeof key !== "function") checkKey(key);
  if (typeof cost !== "function") backend.policy.toAdmit(cost);
  return { backend, name: name === undefined ? name : checkName(name), key, cost };
}

/** Every setting is checked when it is made, so that a mistake fails at start-up. */
export class Guard<Request> {
  readonly #checks: Check<Request>[];
  readonly #exempt: GuardOptions<Request>["exempt"];
  readonly #raw: RawGuard;
  readonly #isRemote: boolean;
  #hasWarned = false;

  constructor(
    limits: Limits<Request>,
    options: (GuardOptions<Request> & { onDenied?: unknown }) | undefined,
    more: string[] = [],
  ) {
    const given = checkOptions(options, [...OPTIONS, ...more]);
    const { exempt, onDenied, headers, trustedProxies = 0, ipv6Prefix = 56 } = given;
    checkCallback(onDenied, "onDenied");
    this.#exempt = checkCallback(exempt, "exempt");
    const style = checkChoice(headers, "headers", HEADER_STYLES);
    const proxies = checkInteger(trustedProxies, "trustedProxies", 2 ** 31);
    const items: readonly Item<Request>[] = Array.isArray(limits) ? limits : [limits];
    this.#raw = ok(
      RawGuard.create(style, proxies, checkInteger(ipv6Prefix, "ipv6Prefix", 128), items.length),
    );
    this.#checks = items.map((item) => toCheck(item, given));
    this.#isRemote = this.#checks.some(({ backend }) => backend.isRemote);
    for (const { name, backend } of this.#checks) {
      const { raw } = backend.policy;
      ok(this.#raw.add(putText(name ?? "default"), name !== undefined, raw, backend.isRemote));
    }
  }

  /** Gives nothing if the client has hung up, and taken with it the address that would be its key. */
  async decide(request: Request, { peer, forwardedFor, socket }: Origin): Promise<Verdict | undefined> {
    const peerLength = putText(peer ?? "");
    ok(this.#raw.client(forwardedFor ? putText(`${peer ?? ""}${forwardedFor}`) : peerLength, peerLength));
    const text = takeText();
    const warning = text.slice(0, text.indexOf("\n"));
    const client = text.slice(warning.length + 1);
    // A Unix socket has no address at either end. TCP that has been reset still has its own.
    const hasHungUp = client === "" && (socket?.destroyed || socket?.localAddress);
    if (this.#exempt && (await this.#exempt(request, client))) return { denial: undefined, headers: [] };
    const asks: Part[] = [];
    for (const { backend, key, cost } of this.#checks) {
      const own = typeof key === "function" ? await key(request, client) : key;
      // A function that takes the address is likely to put it in its key.
      if (own === undefined || own === null || (typeof key === "function" && key.length > 1)) {
        if (hasHungUp) return undefined;
        if (warning && !this.#hasWarned) console.warn(`tickgate: ${warning} (trustedProxies).`);
        this.#hasWarned ||= warning !== "";
      }
      const given = typeof cost === "function" ? await cost(request) : cost;
      const { policy } = backend;
      asks.push({ backend, policy, amounts: policy.toAdmit(given), key: checkKey(own ?? client) });
    }
    return await this.#pass(asks);
  }

  /** Local limiters answer without an `await`, so no other request comes in between. */
  async #pass(asks: Part[]): Promise<Verdict> {
    const passage = ok(this.#raw.begin());
    const charged: Part[] = [];
    const answer = (decision: Decision, limit: number) => {
      asks[limit].decision = decision;
      passage.answer(limit, Decision.put(decision).raw);
    };
    try {
      for (const { policy, amounts } of asks) ok(passage.add(policy.raw, putAmounts(amounts)));
      for (;;) {
        const step = passage.step(this.#raw);
        const limit = numbers()[0];
        if (step === GuardStep.Peek) {
          const calls = asks.map((ask) => start(ask, Operation.Peek));
          (this.#isRemote ? await Promise.all(calls) : (calls as Decision[])).forEach(answer);
        } else if (step === GuardStep.Check) {
          const call = start(asks[limit], Operation.Reserve);
          answer(call instanceof Promise ? await call : call, limit);
          charged.push(asks[limit]);
        } else {
          const headers = takeHeaders(this.#raw.headers(passage));
          if (step !== GuardStep.Admit) return { denial: asks[limit].decision as Decision, headers };
          charged.length = 0;
          return { denial: undefined, headers };
        }
      }
    } finally {
      passage.free();
      const refunds = charged.map((ask) => giveBack(ask, ask.decision));
      if (this.#isRemote) await Promise.allSettled(refunds);
    }
  }
}

let headerNames: HeaderLines | undefined;

/** The headers to set on a response, which may have those of other middleware: `get` reads them. */
export function mergeHeaders(own: HeaderLines, get: (name: string) => unknown, isOuter: boolean) {
  headerNames ??= takeHeaders(guard_header_names());
  const present = headerNames.filter(([name]) => get(name)).map(([name]) => [name, get(name)]);
  if (present.length === 0 || own.length === 0) return own;
  const text = [...present, ...own].map(([name, value]) => `${name}\n${value}`).join("\n");
  return takeHeaders(guard_merge(putText(text), present.length, isOuter));
}
