import type { Context, Env, MiddlewareHandler } from "hono";
import { checkCallback, wrongType } from "./arguments.js";
import type { MaybePromise } from "./backend.js";
import type { Decision } from "./decision.js";
import { Guard } from "./guard.js";
import type { GuardOptions, Limits } from "./guard-options.js";
import { DENIAL_BODY } from "./headers.js";
import { hungUpResponse, originOf, withHeaders } from "./web.js";

export type { Limit, LimitDecision, Limits } from "./guard-options.js";

declare module "hono" {
  interface ContextVariableMap {
    /** The decision that binds, unless the request is exempt. */
    tickgate: Decision | undefined;
  }
}

export interface RateLimitOptions<E extends Env = Env> extends GuardOptions<Context<E>> {
  /** Replaces the plain 429. The context already has that status, and the response gets the limit's headers. */
  onDenied?: ((context: Context<E>, decision: Decision) => MaybePromise<Response>) | undefined;
  /** The address that a request came from, on a runtime other than Workers, Node, Deno and Bun. */
  address?: ((context: Context<E>) => MaybePromise<string | null | undefined>) | undefined;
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
  const onDenied = options?.onDenied ?? ((context: Context<E>) => context.text(DENIAL_BODY));
  return async (context, next) => {
    const origin = originOf(context.req.raw, context.env, address && [await address(context)]);
    const verdict = await guard.decide(context, origin);
    if (verdict === undefined) return hungUpResponse();
    const { denial, headers } = verdict;
    context.set("tickgate", verdict.decision);
    if (denial) {
      context.status(429);
      const response = await onDenied(context, denial);
      if (!response) throw wrongType("the result of onDenied", "a Response", response);
      context.res = response;
    } else {
      await next();
    }
    if (!context.finalized) return;
    // Hono turns what a handler throws into a response. With any status but 500, that is one way to answer.
    if (verdict.settle && !(context.error && context.res.status === 500))
      await verdict.settle(context.res.status);
    const response = withHeaders(context.res, headers);
    // Otherwise Hono would copy the old headers over the new.
    context.res = undefined;
    context.res = response;
  };
}
