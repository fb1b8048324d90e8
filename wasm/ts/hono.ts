import type { Context, Env, MiddlewareHandler } from "hono";
import { checkCallback, wrongType } from "./arguments.js";
import type { MaybePromise } from "./backend.js";
import type { Decision } from "./decision.js";
import { Guard } from "./guard.js";
import type { GuardOptions, Limits } from "./guard-options.js";
import { denialBody } from "./headers.js";
import { holdUntilSent, hungUpResponse, originOf, withHeaders } from "./web.js";

export type { Limit, LimitDecision, Limits } from "./guard-options.js";

declare module "hono" {
  interface ContextVariableMap {
    /** The decision that binds, unless the request is exempt. */
    tickgate: Decision | undefined;
  }
}

export interface RateLimitOptions<E extends Env = Env> extends GuardOptions<Context<E>> {
  /** Replaces the plain 429 or 503. The context already has that status, and the response gets the limit's headers. */
  onDenied?: ((context: Context<E>, decision: Decision) => MaybePromise<Response>) | undefined;
  /** The address that a request came from, on a runtime other than Workers, Node, Deno and Bun. */
  address?: ((context: Context<E>) => MaybePromise<string | null | undefined>) | undefined;
}

/**
 * Hono middleware that answers a request over any of `limits` with a 429 or 503.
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
  const onDenied = options?.onDenied;
  return async (context, next) => {
    const origin = originOf(
      context.req.raw,
      context.env,
      guard.trustsProxies,
      address && [await address(context)],
    );
    const decided = guard.decide(context, origin);
    const verdict = decided instanceof Promise ? await decided : decided;
    if (verdict === undefined) return hungUpResponse();
    const { denial, headers, holding, status } = verdict;
    context.set("tickgate", verdict.decision);
    try {
      if (denial) {
        context.status(status as 429 | 503);
        const response = onDenied ? await onDenied(context, denial) : context.text(denialBody(status));
        if (!response) throw wrongType("the result of onDenied", "a Response", response);
        context.res = response;
      } else {
        await next();
      }
      if (!context.finalized) return holding?.abandon();
      // Hono turns what a handler throws into a response. With any status but 500, that is one way to answer.
      if (context.error && context.res.status === 500) holding?.fail(context.error);
      else if (verdict.settle) await verdict.settle(context.res.status);
      const held = holding ? holdUntilSent(context.req.raw, context.res, holding, origin) : context.res;
      // Otherwise Hono would copy the old headers over the new.
      context.res = undefined;
      context.res = withHeaders(held, headers);
    } catch (error) {
      holding?.fail(error);
      throw error;
    }
  };
}
