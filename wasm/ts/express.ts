import type { Request, RequestHandler, Response } from "express";
import type { Decision } from "./decision.js";
import { DENIAL_BODY, DENIAL_TYPE, Guard, type GuardOptions, type Limits } from "./guard.js";

export type { Limit, Limits } from "./guard.js";

export interface RateLimitOptions extends GuardOptions<Request> {
  /** Replaces the plain 429. The response already has that status, and the limit's headers. */
  onDenied?: ((request: Request, response: Response, decision: Decision) => unknown) | undefined;
}

function deny(_: Request, response: Response): void {
  response.setHeader("Content-Type", DENIAL_TYPE).end(DENIAL_BODY);
}

/**
 * Express middleware that answers a request over any of `limits` with a 429.
 *
 * ```js
 * app.use(rateLimit("100/minute"));
 * ```
 */
export function rateLimit(limits: Limits<Request>, options?: RateLimitOptions): RequestHandler {
  const guard = new Guard(limits, options);
  const onDenied = options?.onDenied ?? deny;
  const admit = async (request: Request, response: Response) => {
    const forwardedFor = request.headers["x-forwarded-for"]?.toString();
    const { denial, headers } = await guard.decide(request, request.socket.remoteAddress, forwardedFor);
    for (const [name, value] of Object.entries(headers)) {
      // Lists take more items. Of other headers, the limit nearest the route has the last word.
      const earlier = name.startsWith("RateLimit") && response.getHeader(name);
      response.setHeader(name, earlier ? `${earlier}, ${value}` : value);
    }
    if (denial === undefined) return true;
    response.statusCode = 429;
    await onDenied(request, response, denial);
    return false;
  };
  // Express 4 does not catch a rejected promise.
  return (request, response, next) =>
    void admit(request, response).then((admitted) => admitted && next(), next);
}
