// What only one adapter does. python/tests/adapters has what all do, under their real servers.

import assert from "node:assert/strict";
import { execFileSync } from "node:child_process";
import { join } from "node:path";
import { test } from "node:test";
import { setImmediate as nextTurn } from "node:timers/promises";
import fastify from "fastify";
import { Hono } from "hono";
import { clientKey, Limiter } from "tickgate";
import { rateLimit, rateLimitHook } from "tickgate/fastify";
import { rateLimit as forFetch } from "tickgate/fetch";
import { rateLimit as forHono } from "tickgate/hono";
import { startWorker } from "./support/workerd.js";

async function statuses(app, ...requests) {
  const found = [];
  for (const request of requests) found.push((await app.inject(request)).statusCode);
  return found;
}

test("Fastify: the plugin holds every route of its context, whenever it was declared", async () => {
  const app = fastify().get("/free", async () => "");
  app.register(async (api) => {
    api.get("/before", async () => "");
    api.register(async (child) => child.get("/child", async () => ""));
    api.register(rateLimit, { limits: "3/hour" });
    api.get("/after", async () => "");
  });
  const paths = ["/before", "/child", "/after", "/free"];
  assert.deepEqual(await statuses(app, ...paths, ...paths), [200, 200, 200, 200, 429, 429, 429, 200]);
});

test("Fastify: a later hook sees the body, and a route's own limit adds to the plugin's", async () => {
  const app = fastify().register(rateLimit, {
    limits: "2/hour",
    hook: "preHandler",
    key: ({ body }) => body.user,
  });
  app.post("/", { preHandler: rateLimitHook("9/hour") }, async (request) => request.tickgate.remaining);
  const as = (user) => ({ method: "POST", url: "/", body: { user } });
  const { body, headers } = await app.inject(as("a"));
  assert.deepEqual([body, headers.ratelimit], ["1", '"default";r=1;t=1800, "default2";r=8;t=400']);
  assert.deepEqual(await statuses(app, as("a"), as("a"), as("b")), [200, 429, 200]);
});

test("Fastify: the handler does not run behind a denial that is slow to be sent", async () => {
  const later = (_, reply) => void setImmediate(() => reply.send("busy"));
  for (const onDenied of [() => "busy", async (_, reply) => reply.send("busy"), later]) {
    let calls = 0;
    const app = fastify().register(rateLimit, { limits: "0/hour", onDenied });
    app.addHook("onSend", () => nextTurn()).get("/", async () => ++calls);
    const { statusCode, body } = await app.inject("/");
    assert.deepEqual([statusCode, body, calls], [429, "busy", 0]);
  }
});

test("Fastify: a function that rejects with nothing admits nothing", async () => {
  const app = fastify().register(rateLimit, { limits: "5/hour", key: () => Promise.reject() });
  assert.deepEqual(
    await statuses(
      app.get("/", async () => ""),
      "/",
    ),
    [500],
  );
});

test("Fastify: a mistake stops it from starting", async () => {
  const start = async (...given) => await fastify().register(...given);
  await assert.rejects(start(rateLimit), /at least one/);
  await assert.rejects(start(rateLimit, { limits: "1/s", hook: "onSend" }), /hook/);
  await assert.rejects(start(rateLimit, { max: 5 }), /"max"/);
  await assert.rejects(rateLimit("1/s"), /app\.register/);
});

test("of nested layers, a handler sees the tightest that is enforced", async () => {
  for (const [outer, inner] of [
    ["3/hour", "9/hour"],
    ["9/hour", "3/hour"],
  ]) {
    const layers = [[outer], [inner], ["1/hour", { dryRun: true }], ["0/hour", { exempt: () => true }]];
    const app = new Hono().use(...layers.map(([limit, options]) => forHono(limit, { key: "", ...options })));
    app.get("/", (context) => context.json(context.get("tickgate").remaining));
    assert.deepEqual([await (await app.request("/")).json(), await (await app.request("/")).json()], [2, 1]);
  }
});

test("a request that is sent again has no decision left from the last time", async () => {
  const respond = (request) => Response.json(request.tickgate.remaining);
  const handler = forFetch("1/day", respond, { key: "", policy: (_, plan) => plan });
  const request = new Request("http://localhost/");
  assert.deepEqual(
    [await (await handler(request)).json(), await (await handler(request, "9/day")).json()],
    [0, 7],
  );
});

test("more plans than are kept lose no usage, even between booking and settling", async () => {
  const limiter = new Limiter("1/day fixed_window");
  const options = { key: "", cost: 2, policy: (_, limit) => `${limit}/day fixed_window`, settle: () => 1 };
  const handler = forFetch(limiter, () => nextTurn().then(() => new Response()), options);
  await Promise.all(
    Array.from({ length: 1000 }, (_, plan) => handler(new Request("http://localhost/"), 5000 + plan)),
  );
  assert.equal(limiter.withPolicy("5000/day fixed_window").status("")[0].used, 1000);
});

test("in a Worker, every function reaches env and the context", async (t) => {
  const entry = join(import.meta.dirname, "support/env-worker.js");
  const worker = await startWorker(entry, { durableObjects: { PLANS: "Plans" } });
  t.after(worker.stop);
  assert.equal((await worker.fetch("/")).headers.get("ratelimit-policy"), '"default";q=1;w=86400');
  const seen = await (await worker.fetch("/")).json();
  assert.deepEqual(seen, ["exempt", "key", "cost", "policy", "onDecision", "settle", "onDenied"]);
});

test("the default key is there for other frameworks", () => {
  assert.equal(clientKey("[::ffff:1.2.3.4]:80", "6.6.6.6"), "1.2.3.4");
  assert.equal(
    clientKey(null, "6.6.6.6, 2001:db8::1", { trustedProxies: 1, ipv6Prefix: 64 }),
    "2001:db8::/64",
  );
  assert.throws(() => clientKey(undefined, "6.6.6.6"), /no client address/);
  assert.throws(() => clientKey({}), /peer/);
  assert.throws(() => clientKey("::1", { trustedProxies: 1 }), /forwardedFor/);
  assert.throws(() => clientKey("::1", "", { trustProxy: 1 }), /trustProxy/);
});

test("the types fit each framework's own", () => {
  const root = join(import.meta.dirname, "../..");
  const options = ["--strict", "--noEmit", "--skipLibCheck", "--module", "node16", "--target", "es2022"];
  execFileSync("node_modules/.bin/tsc", [...options, "wasm/test/support/typed-adapters.ts"], {
    cwd: root,
    stdio: "inherit",
  });
});
