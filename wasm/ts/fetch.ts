import { checkCallback, wrongType } from "./arguments.js";
import type { MaybePromise } from "./backend.js";
import type { Decision } from "./decision.js";
import { Guard } from "./guard.js";
import type { GuardOptions, IgnoringRest, LimitsWith, LimitWith } from "./guard-options.js";
import { denialResponse, holdUntilSent, hungUpResponse, originOf, withHeaders } from "./web.js";

export { type LimitFetchOptions, limitFetch } from "./client/limit-fetch.js";
export type { LimitDecision } from "./guard-options.js";

// biome-ignore lint/suspicious/noExplicitAny: limits come before the handler, and would fix the type of its `env`.
type Unchecked = any[];
export type Limit<Request> = LimitWith<Request, Unchecked>;
export type Limits<Request> = LimitsWith<Request, Unchecked>;

interface Decided {
  /** The decision that binds, unless the request is exempt. */
  tickgate?: Decision | undefined;
}

/** After its own arguments, each function gets those that the handler has after the request, such as `env`. */
export interface RateLimitOptions<Rest extends unknown[] = unknown[]> extends GuardOptions<Request, Rest> {
  /** Replaces the plain 429 or 503. Its response gets the limit's headers. */
  onDenied?:
    | ((request: Request, decision: Decision, ...rest: Rest) => MaybePromise<Response>)
    | IgnoringRest<[Request, Decision], MaybePromise<Response>>
    | undefined;
  /** The address that a request came from, on a runtime other than Workers, Deno and Bun. */
  address?: ((request: Request, ...rest: Rest) => MaybePromise<string | null | undefined>) | undefined;
}

/**
 * Wraps a fetch handler, so that a request over any of `limits` gets a 429 or 503.
 *
 * ```js
 * export default { fetch: rateLimit("100/minute", (request) => new Response("hello")) };
 * ```
 */
export function rateLimit<Incoming extends Request, Rest extends unknown[]>(
  limits: Limits<Request>,
  handler: (request: Incoming & Decided, ...rest: Rest) => MaybePromise<Response>,
  options?: RateLimitOptions<Rest>,
): (request: Incoming, ...rest: Rest) => Promise<Response> {
  const guard = new Guard<Request, Rest>(limits as LimitsWith<Request, Rest>, options, ["address"]);
  if (typeof handler !== "function") throw wrongType("handler", "a function", handler);
  const address = checkCallback(options?.address, "address");
  const onDenied = options?.onDenied;
  return async function (this: unknown, request: Incoming & Decided, ...rest) {
    const origin = originOf(
      request,
      rest[0],
      guard.trustsProxies,
      address && [await address(request, ...rest)],
    );
    const verdict = await guard.decide(request, origin, ...rest);
    if (verdict === undefined) return hungUpResponse();
    const { denial, headers, holding } = verdict;
    request.tickgate = verdict.decision;
    if (denial)
      return withHeaders(
        onDenied ? await onDenied(request, denial, ...rest) : denialResponse(verdict.status),
        headers,
      );
    try {
      const response = await handler.call(this, request, ...rest);
      // Bun answers an upgrade with nothing, and a network error has the status 0.
      if (verdict.settle && response?.status) await verdict.settle(response.status);
      return withHeaders(holding ? holdUntilSent(request, response, holding, origin) : response, headers);
    } catch (error) {
      holding?.fail(error);
      throw error;
    }
  };
}
