import type { FastifyInstance, FastifyReply, FastifyRequest } from "fastify";
import { checkChoice, isRecord } from "./arguments.js";
import type { Decision } from "./decision.js";
import { Guard } from "./guard.js";
import type { GuardOptions, Limits } from "./guard-options.js";
import { DENIAL_TYPE, denialBody, mergeHeaders } from "./headers.js";
import { holdUntilSent, originOf, proceed, settleWithStatus } from "./node-http.js";

export type { Limit, LimitDecision, Limits } from "./guard-options.js";

declare module "fastify" {
  interface FastifyRequest {
    /** The decision that binds, unless the request is exempt. */
    tickgate?: Decision | undefined;
  }
}

export interface RateLimitOptions extends GuardOptions<FastifyRequest> {
  /** Sends or returns the body of a denial. The reply already has its status, and the limit's headers. */
  onDenied?: ((request: FastifyRequest, reply: FastifyReply, decision: Decision) => unknown) | undefined;
}

interface PluginOptions extends RateLimitOptions {
  limits: Limits<FastifyRequest>;
  /** Default: `onRequest`, before the body is read. Choose a later one for a key from the body. */
  hook?: (typeof HOOKS)[number] | undefined;
}

const HOOKS = ["onRequest", "preValidation", "preHandler"] as const;

function deny(_: FastifyRequest, reply: FastifyReply): unknown {
  return reply.type(DENIAL_TYPE).send(denialBody(reply.statusCode));
}

/**
 * A hook that answers a request to one route with a 429 or 503, if it is over any of `limits`.
 *
 * ```js
 * app.post("/login", { preHandler: rateLimitHook("5/minute") }, login);
 * ```
 */
export function rateLimitHook(
  limits: Limits<FastifyRequest>,
  options?: RateLimitOptions,
): (request: FastifyRequest, reply: FastifyReply, done: (error?: Error) => void) => void {
  const guard = new Guard(limits, options);
  const onDenied = options?.onDenied ?? deny;
  const admit = async (request: FastifyRequest, reply: FastifyReply) => {
    const verdict = await guard.decide(request, originOf(request.raw, reply.raw));
    if (verdict === undefined) {
      reply.hijack().raw.destroy();
      return false;
    }
    holdUntilSent(request.raw, reply.raw, verdict);
    request.tickgate = verdict.decision;
    for (const [name, value] of mergeHeaders(verdict.headers, (name) => reply.getHeader(name), false))
      reply.header(name, value);
    settleWithStatus(reply.raw, verdict);
    if (verdict.denial === undefined) return true;
    // To await a reply gives nothing, so a body is one that has yet to be sent.
    const body = await onDenied(request, reply.code(verdict.status), verdict.denial);
    if (body !== undefined) reply.send(body);
    return false;
  };
  // After an async hook Fastify would run the handler, unless the denial had been sent in full by then.
  return (request, reply, done) => proceed(admit(request, reply), done);
}

/**
 * A plugin that answers a request over any of `limits` with a 429 or 503, on every route of its context.
 *
 * ```js
 * await app.register(rateLimit, { limits: "100/minute" });
 * ```
 */
export const rateLimit = /* @__PURE__ */ Object.assign(
  async (app: FastifyInstance, given: PluginOptions): Promise<void> => {
    if (!isRecord(given)) throw new TypeError('use it as app.register(rateLimit, { limits: "100/minute" })');
    const { limits = [], hook, ...options } = given;
    app.addHook(HOOKS[checkChoice(hook, "hook", HOOKS)] as "onRequest", rateLimitHook(limits, options));
  },
  // Without this, Fastify would give the plugin a context of its own, in which there is no route.
  { [Symbol.for("skip-override")]: true, [Symbol.for("fastify.display-name")]: "tickgate" },
);
