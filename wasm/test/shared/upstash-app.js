// Lets tests call a RedisLimiter on Upstash's client, in any runtime.

import { rateLimit } from "tickgate/fetch";
import { RedisLimiter } from "tickgate/redis";

/** `connection` is for the client, and `shared` is for every limiter. Call it at module scope. */
export function createApp(Redis, connection, shared) {
  const limit = (policy, options, client) =>
    new RedisLimiter(new Redis({ ...connection, ...client }), policy, {
      timeoutMs: 30_000,
      ...shared,
      ...options,
    });
  const atStart = limit("3/minute", { onFailure: "allow" });
  const guarded = rateLimit(atStart, () => new Response("hello"), { key: "guarded" });
  const limiters = new Map();

  async function call({ policy, options, client, verb = "check", key = "", given = {}, times = 1 }) {
    const id = JSON.stringify([policy, options, client]);
    if (!limiters.has(id)) limiters.set(id, policy ? limit(policy, options, client) : atStart);
    if (given.chargedAtNs) given.chargedAtNs = BigInt(given.chargedAtNs);
    const once = () =>
      limiters
        .get(id)
        [`${verb}Async`](key, given)
        .then(
          (result) => (result.toJSON ? { ...result.toJSON(), atNs: `${result.atNs}` } : result),
          (error) => ({ error: `${error}`, cause: `${error.cause?.stack}` }),
        );
    return await Promise.all(Array.from({ length: times }, once));
  }

  return {
    fetch: async (request) =>
      request.method === "GET" ? guarded(request) : Response.json(await call(await request.json())),
  };
}
