// Compiled and never run.

import express from "express";
import fastify from "fastify";
import { Hono } from "hono";
import { ConcurrencyLimiter } from "tickgate";
import { rateLimit as forExpress } from "tickgate/express";
import { rateLimit as forFastify, rateLimitHook } from "tickgate/fastify";
import { rateLimit as forFetch, type Limit, type Limits, type RateLimitOptions } from "tickgate/fetch";
import { rateLimit as forHono } from "tickgate/hono";

interface Env {
  PLANS: { get(user: string): Promise<string | null> };
}

export const worker = forFetch(
  [{ limiter: "1/s", policy: (request, env: Env) => env.PLANS.get(request.url) }, "9/s"],
  (request, _env: Env) => Response.json(request.tickgate?.remaining),
  { key: (_, client, env) => env.PLANS.get(client), settle: (_, status) => Number(status === 401) },
);

// Limits that say nothing of `env` leave its type to the handler.
const limits: Limits<Request> = [{ limiter: "1/s", key: (request) => request.url } satisfies Limit<Request>];
const options: RateLimitOptions = { cost: (request) => request.url.length };
type Handler = (request: Request, env: Env) => Promise<Response>;
export const handlers: Handler[] = [
  forFetch(limits, (_, env: Env) => Response.json(env)),
  forFetch(limits, (_: Request, env: Env) => Response.json(env), options),
  forFetch([{ limiter: "1/s", key: (request) => request.url }], (_, env) => Response.json(env.PLANS)),
];
const inferred = forFetch([{ limiter: "1/s", key: (request) => request.url }], (_, env: Env) =>
  Response.json(env),
);
// @ts-expect-error
inferred(new Request(""), 5);
const declared = forFetch(limits, (_, env: Env) => Response.json(env));
declared(new Request(""), {} as Env);

export const withoutEnv = forFetch("1/s", (request: Request) => new Response(request.url), {
  onDecision: (_, { name, decision, dryRun }) => [name.length, decision.allowed, dryRun],
  // @ts-expect-error
  dryRun: "true",
});

// A wrapper of any handler may give functions that ignore its extra arguments, or ones that take them.
export function limited<Rest extends unknown[]>(handler: (request: Request, ...rest: Rest) => Response) {
  const ignoring: RateLimitOptions<Rest> = {
    key: (request, client) => request.method + client,
    cost: (request) => request.url.length,
    exempt: () => false,
    onDenied: (_, decision) => Response.json(decision.remaining),
  };
  const taking: RateLimitOptions<Rest> = {
    onDenied: (request, _, ...rest) => handler(request, ...rest),
    // @ts-expect-error
    cost: (request) => request.url,
  };
  return [forFetch("1/s", handler, ignoring), forFetch("1/s", handler, taking)];
}

new Hono<{ Bindings: Env }>()
  .use(forHono<{ Bindings: Env }>("1/s", { policy: (context) => context.env.PLANS.get("") }))
  .get("/", (context) => context.text(`${context.get("tickgate")?.remaining}`));

express()
  .use(forExpress("1/s", { policy: (request) => request.get("plan") }))
  .get("/", (request, response) => void response.json(request.tickgate?.remaining));

fastify()
  .register(forFastify, { limits: "1/s", key: (request) => request.hostname })
  .get(
    "/",
    { onRequest: rateLimitHook("1/s"), preHandler: [rateLimitHook("1/s")] },
    (request) => request.tickgate?.remaining,
  );

// @ts-expect-error
fastify().register(forFastify, { max: 5 });

const pool = new ConcurrencyLimiter("auto", { queue: 50 });
express().use(forExpress(["1/s", { limiter: pool, priority: (request) => Number(request.path === "/pay") }]));
export const rows: Promise<string> = pool.run(async () => "rows", { key: 1, timeoutMs: 200 });
// @ts-expect-error
pool.tryAcquire()?.release("fine");
