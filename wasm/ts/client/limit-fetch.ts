import {
  checkCallback,
  checkInteger,
  checkKey,
  checkOptions,
  checkSignal,
  checkTimeout,
  isRecord,
  MAX_COST,
  wrongType,
} from "../arguments.js";
import { type AnyLimiter, BACKEND, type Backend, type MaybePromise } from "../backend.js";
import { Limiter } from "../limiter.js";
import { MAX_RULES } from "../policy.js";
import { outcomeOfError } from "../slot.js";
import type { Cost, Key } from "../types.js";
import { neverFits } from "../waiting.js";
import { asRequest, firstHop, type Hop, nextHop } from "./hop.js";
import { discard, type Exchange, Pacer } from "./pacer.js";
import { holdUntilRead, Pools, withOrigin } from "./pools.js";

type OfRequest<T> = T | ((request: Request) => MaybePromise<T>);
type Fetch = (input: string | URL | Request, init?: RequestInit) => Promise<Response>;

export interface LimitFetchOptions {
  /** What is paced together. Default: the host. */
  key?: OfRequest<Key> | undefined;
  /** A number, or amounts by unit such as `{ tokens: 500 }`. A function may read the request's body. Default: 1. */
  cost?: OfRequest<Cost> | undefined;
  /** The most calls in flight for each key. A call holds its slot until its body has been read or cancelled. */
  concurrency?: number | "auto" | undefined;
  /** How many times a refused call is sent again. Default: 3. */
  retries?: number | undefined;
  /** If the server asks for a longer wait, the caller gets its refusal. Default: 300,000. */
  maxWaitMs?: number | undefined;
  /** The one that sends. Default: the global one, as it is now. */
  fetch?: Fetch | undefined;
}

const OPTIONS = ["key", "cost", "concurrency", "retries", "maxWaitMs", "fetch"];

/**
 * A `fetch` that paces its calls by `limits` and by the server's headers, and retries refused ones. `limits` is a
 * policy's text or any limiter. With none, it goes by the server alone.
 *
 * ```js
 * const get = limitFetch("10/s", { concurrency: 4 });
 * const response = await get("https://api.example.com/items");
 * ```
 */
export function limitFetch(limits?: string | AnyLimiter | null, options?: LimitFetchOptions): Fetch {
  const {
    key,
    cost = 1,
    concurrency,
    retries = 3,
    maxWaitMs = 300_000,
    fetch,
  } = checkOptions(options, OPTIONS);
  const backend = (typeof limits === "string" ? new Limiter(limits) : limits)?.[BACKEND];
  if (limits != null && !backend)
    throw wrongType("limits", "a policy's text, a limiter or undefined", limits);
  const send = checkCallback(fetch, "fetch") ?? globalThis.fetch;
  const pools = concurrency === undefined ? undefined : new Pools(concurrency);
  const pacer = new Pacer(
    !!backend,
    checkInteger(retries, "retries", 2 ** 32 - 1),
    checkTimeout(maxWaitMs, "maxWaitMs"),
  );
  if (typeof key !== "function") checkKey(key);
  if (typeof cost !== "function") priced(backend, "", cost);

  async function make(hop: Hop): Promise<Response> {
    const given = typeof key === "function" ? await key(asRequest(hop)) : (key ?? hop.url.host);
    if (given === undefined) throw wrongType("key", "a string, an integer or a Uint8Array", given);
    const exchange: Exchange = {
      ...priced(backend, checkKey(given), typeof cost === "function" ? await cost(asRequest(hop)) : cost),
      method: hop.init.method,
      isReplayable: hop.isReplayable,
      signal: checkSignal(hop.init.signal ?? undefined),
      send: () => send(hop.input, hop.init),
    };
    const slot = await pools?.take(exchange.key, exchange.signal);
    try {
      const [response, outcome] = await pacer.send(exchange);
      return slot ? holdUntilRead(response, slot, outcome) : response;
    } catch (error) {
      slot?.release(outcomeOfError(error));
      throw error;
    }
  }

  return async (input, init) => {
    for (let hop = await firstHop(input, init); ; ) {
      const response = await make(hop);
      let next: Hop | undefined = hop;
      try {
        next = nextHop(hop, response);
      } finally {
        if (next) discard(response);
      }
      if (!next)
        return hop.redirects
          ? withOrigin(response, { url: response.url, redirected: true, type: response.type })
          : response;
      hop = next;
    }
  };
}

/** The whole cost is for the server's limits, and the part that its policy counts for the user's limiter. */
function priced(
  backend: Backend | undefined,
  key: Key,
  given: unknown,
): Pick<Exchange, "key" | "cost" | "ask"> {
  if (typeof given !== "number" && !isRecord(given))
    throw wrongType("cost", "a number or an object of amounts by unit", given);
  const policy = backend?.policy;
  const named =
    typeof given === "number" ? [[policy?.units[0] ?? "requests", given] as const] : Object.entries(given);
  // One name too many is enough for the core's error.
  const cost = named
    .slice(0, MAX_RULES + 1)
    .map(([unit, amount]): [string, number] => [unit, checkInteger(amount, "cost", MAX_COST)]);
  if (!backend || !policy) return { key, cost, ask: undefined };
  const counted = cost.filter(([unit]) => policy.units.includes(unit));
  const amounts = policy.toAdmit(typeof given === "number" ? given : Object.fromEntries(counted));
  if (!policy.fits(amounts)) throw neverFits();
  return { key, cost, ask: { backend, key, policy, amounts } };
}
