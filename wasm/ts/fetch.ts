import { checkCallback, wrongType } from "./arguments.js";
import type { MaybePromise } from "./backend.js";
import type { Decision } from "./decision.js";
import { Guard, type GuardOptions, type Limits } from "./guard.js";
import { denialResponse, hungUpResponse, originOf, withHeaders } from "./web.js";

export type { Limit, Limits } from "./guard.js";

export interface RateLimitOptions<Rest extends unknown[] = unknown[]> extends GuardOptions<Request> {
  /** Replaces the plain 429. Its response gets the limit's headers. */
  onDenied?: ((request: Request, decision: Decision) => MaybePromise<Response>) | undefined;
  /** The address that a request came from, on a runtime other than Workers, Deno and Bun. */
  address?: ((request: Request, ...rest: Rest) => MaybePromise<string | null | undefined>) | undefined;
}

/**
 * Wraps a fetch handler, so that a request over any of `limits` gets a 429.
 *
 * ```js
 * export default { fetch: rateLimit("100/minute", (request) => new Response("hello")) };
 * ```
 */
export function rateLimit<Incoming extends Request, Rest extends unknown[]>(
  limits: Limits<Request>,
  handler: (request: Incoming, ...rest: Rest) => MaybePromise<Response>,
  options?: RateLimitOptions<Rest>,
): (request: Incoming, ...rest: Rest) => Promise<Response> {
  const guard = new Guard(limits, options, ["address"]);
  if (typeof handler !== "function") throw wrongType("handler", "a function", handler);
  const address = checkCallback(options?.address, "address");
  const onDenied = options?.onDenied ?? denialResponse;
  return async function (this: unknown, request, ...rest) {
    const origin = originOf(request, rest[0], address && [await address(request, ...rest)]);
    const verdict = await guard.decide(request, origin);
    if (verdict === undefined) return hungUpResponse();
    const { denial, headers } = verdict;
    const response = denial ? onDenied(request, denial) : handler.call(this, request, ...rest);
    return withHeaders(await response, headers);
  };
}
