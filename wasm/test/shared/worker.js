// Lets tests call a DurableLimiter, and see inside its objects.

import { DurableLimiter, LimiterObject } from "tickgate/cloudflare";
import { play } from "./player.js";

export { LimiterObject };

/** A LimiterObject that can be read, written, evicted and made to fail. */
export class OpenObject extends LimiterObject {
  constructor(state) {
    super(state);
    this.state = state;
  }

  async fetch(request) {
    const { pathname } = new URL(request.url);
    const { storage } = this.state;
    if (pathname === "/") {
      this.requests = (this.requests ?? 0) + 1;
      if (this.fault === "throw") throw new Error("broken");
      if (this.fault === "hang") await scheduler.wait(600_000);
      return super.fetch(request);
    }
    const given = await request.json();
    if (pathname === "/put") await storage.put(given);
    if (pathname === "/fault") this.fault = given;
    if (pathname === "/alarm") await storage.setAlarm(given);
    if (pathname === "/requests") return Response.json(this.requests);
    if (pathname === "/evict") this.state.abort();
    return Response.json({
      entries: Object.fromEntries(await storage.list()),
      alarm: await storage.getAlarm(),
    });
  }
}

const limiters = new Map();

async function call(env, { binding = "OPEN", policy, options, verb, key, given }) {
  const id = JSON.stringify([binding, policy, options]);
  if (!limiters.has(id))
    limiters.set(id, new DurableLimiter(env[binding], policy, { timeoutMs: 30_000, ...options }));
  if (verb === "acquireMany") {
    const permits = await Promise.all(Array.from({ length: given }, () => limiters.get(id).acquire(key)));
    return permits.filter((permit) => !permit.decision.degraded).length;
  }
  const result = await limiters
    .get(id)
    [verb](key, given?.nowNs ? { ...given, nowNs: BigInt(given.nowNs) } : given);
  return verb === "acquire" ? `${result.decision.atNs}` : result;
}

export default {
  async fetch(request, env) {
    const { pathname, searchParams } = new URL(request.url);
    if (pathname === "/play") {
      const make = (policy, options) => new DurableLimiter(env.LIMITER, policy, options);
      return new Response(await play(await request.text(), searchParams.get("scope"), make));
    }
    try {
      if (pathname === "/call") return Response.json(await call(env, await request.json()));
      return await env.OPEN.get(env.OPEN.idFromName(searchParams.get("name"))).fetch(request);
    } catch (error) {
      return Response.json({ error: `${error}` });
    }
  },
};
