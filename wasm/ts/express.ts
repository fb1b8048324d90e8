import type { Request, RequestHandler, Response } from "express";
import type { Decision } from "./decision.js";
import { DENIAL_BODY, DENIAL_TYPE, Guard, type GuardOptions, type Limits, mergeHeaders } from "./guard.js";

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
    const [{ socket }, forwardedFor] = [request, request.headers["x-forwarded-for"]?.toString()];
    const verdict = await guard.decide(request, { peer: socket.remoteAddress, forwardedFor, socket });
    if (verdict === undefined) return void response.destroy();
    const { denial, headers } = verdict;
    // Earlier middleware has begun the response, so a denial can only end it.
    if (response.headersSent) return denial === undefined || void response.end();
    for (const [name, value] of mergeHeaders(headers, (name) => response.getHeader(name), false))
      response.setHeader(name, value);
    if (denial === undefined) return true;
    response.statusCode = 429;
    await onDenied(request, response, denial);
    return false;
  };
  // Express 4 does not catch a rejected promise.
  return (request, response, next) =>
    void admit(request, response).then((admitted) => admitted && next(), next);
}
