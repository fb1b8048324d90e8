import type { Context, Env, MiddlewareHandler } from "hono";
import { checkCallback } from "./arguments.js";
import type { MaybePromise } from "./backend.js";
import type { Decision } from "./decision.js";
import { DENIAL_BODY, Guard, type GuardOptions, headersToAdd, type Limits } from "./guard.js";
import { peerOf } from "./web.js";

export type { Limit, Limits } from "./guard.js";

export interface RateLimitOptions<E extends Env = Env> extends GuardOptions<Context<E>> {
  /** Replaces the plain 429. Its response gets the limit's headers. */
  onDenied?: ((context: Context<E>, decision: Decision) => MaybePromise<Response>) | undefined;
  /** The address that a request came from, on a runtime other than Workers, Node, Deno and Bun. */
  address?: ((context: Context<E>) => string | null | undefined) | undefined;
}

/**
 * Hono middleware that answers a request over any of `limits` with a 429.
 *
 * ```js
 * app.use(rateLimit("100/minute"));
 * ```
 */
export function rateLimit<E extends Env = Env>(
  limits: Limits<Context<E>>,
  options?: RateLimitOptions<E>,
): MiddlewareHandler<E> {
  const guard = new Guard(limits, options, ["address"]);
  const address = checkCallback(options?.address, "address");
  const onDenied = options?.onDenied ?? ((context: Context<E>) => context.text(DENIAL_BODY, 429));
  return async (context, next) => {
    const peer = address ? address(context) : peerOf(context.req.raw, context.env);
    const { denial, headers } = await guard.decide(context, peer, context.req.header("x-forwarded-for"));
    if (denial) context.res = await onDenied(context, denial);
    else await next();
    // An upgrade's response cannot be copied, as Hono does to change it.
    if (!context.finalized || context.res.status < 200) return;
    for (const [name, value] of headersToAdd(headers, (name) => context.res.headers.has(name))) {
      context.header(name, value, { append: true });
    }
  };
}
