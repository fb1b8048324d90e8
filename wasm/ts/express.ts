import type { Request, RequestHandler, Response } from "express";
import type { Decision } from "./decision.js";
import { Guard } from "./guard.js";
import type { GuardOptions, Limits } from "./guard-options.js";
import { DENIAL_TYPE, denialBody, mergeHeaders } from "./headers.js";
import { holdUntilSent, originOf, proceed, settleWithStatus } from "./node-http.js";

export type { Limit, LimitDecision, Limits } from "./guard-options.js";

declare global {
  namespace Express {
    interface Request {
      /** The decision that binds, unless the request is exempt. */
      tickgate?: Decision | undefined;
    }
  }
}

export interface RateLimitOptions extends GuardOptions<Request> {
  /** Replaces the plain 429 or 503. The response already has that status, and the limit's headers. */
  onDenied?: ((request: Request, response: Response, decision: Decision) => unknown) | undefined;
}

const layers = new WeakMap<Request, object>();

/** Express changes each request's prototype, after which V8 takes microseconds to add a property to it. */
function layersOf(request: Request): object {
  const known = layers.get(request) ?? {};
  layers.set(request, known);
  return known;
}

function deny(_: Request, response: Response): void {
  response.setHeader("Content-Type", DENIAL_TYPE).end(denialBody(response.statusCode));
}

/**
 * Express middleware that answers a request over any of `limits` with a 429 or 503.
 *
 * ```js
 * app.use(rateLimit("100/minute"));
 * ```
 */
export function rateLimit(limits: Limits<Request>, options?: RateLimitOptions): RequestHandler {
  const guard = new Guard(limits, options);
  const onDenied = options?.onDenied ?? deny;
  const admit = async (request: Request, response: Response) => {
    const origin = originOf(request, response);
    origin.layers = layersOf(request);
    const verdict = await guard.decide(request, origin);
    if (verdict === undefined) {
      response.destroy();
      return false;
    }
    const { denial, headers } = verdict;
    holdUntilSent(request, response, verdict);
    request.tickgate = verdict.decision;
    // Earlier middleware has begun the response, so a denial can only end it.
    if (response.headersSent) {
      if (denial) response.end();
      return !denial;
    }
    for (const [name, value] of mergeHeaders(headers, (name) => response.getHeader(name), false))
      response.setHeader(name, value);
    settleWithStatus(response, verdict);
    if (denial === undefined) return true;
    response.statusCode = verdict.status;
    await onDenied(request, response, denial);
    return false;
  };
  // Express 4 does not catch a rejected promise.
  return (request, response, next) => proceed(admit(request, response), next);
}
