// How middleware gets its headers onto a `Response`. Hono's adapter for Node replaces that class for the
// whole process, so its tests come last.

import assert from "node:assert/strict";
import { once } from "node:events";
import { createServer } from "node:http";
import { test } from "node:test";
import { getRequestListener } from "@hono/node-server";
import { Hono } from "hono";
import { Limiter } from "tickgate";
import { rateLimit as forFetch } from "tickgate/fetch";
import { rateLimit as forHono } from "tickgate/hono";

const frozen = (policy) => new Limiter(policy, { clock: () => 0n });
const request = () => new Request("http://localhost/");
const left = (remaining) => `"default";r=${remaining};t=1`;

/** Gives the server's URL. */
async function listen(t, listener) {
  const server = createServer(listener).listen(0, "127.0.0.1");
  t.after(() => server.close().closeAllConnections());
  await once(server, "listening");
  return `http://127.0.0.1:${server.address().port}`;
}

test("a constant response keeps nothing of one request for the next", async () => {
  const constant = new Response(null, { status: 204 });
  const handler = forFetch(frozen("5/5s"), () => constant, { key: "" });
  for (const remaining of [4, 3])
    assert.equal((await handler(request())).headers.get("ratelimit"), left(remaining));
  assert.deepEqual([...constant.headers], []);
});

test("a fetched response gets the headers", async (t) => {
  const url = await listen(t, (_, response) => response.end("upstream"));
  const response = await forFetch(frozen("5/5s"), () => fetch(url), { key: "" })(request());
  assert.deepEqual([await response.text(), response.headers.get("ratelimit")], ["upstream", left(4)]);
});

test("the headers follow a change of policy", async () => {
  const limiter = frozen("5/5s");
  const handler = forFetch(limiter, () => new Response("hello"), { key: "" });
  const quota = async () => (await handler(request())).headers.get("ratelimit-policy");
  assert.deepEqual([await quota(), await quota()], Array(2).fill('"default";q=5;w=5'));
  limiter.setPolicy("9/minute");
  assert.equal(await quota(), '"default";q=9;w=60');
});

test("under Hono's adapter for Node", async (t) => {
  const shared = new Headers({ "x-shared": "yes" });
  const cookies = [
    ["set-cookie", "a=1"],
    ["set-cookie", "b=2"],
  ];
  const app = new Hono()
    .use("/late", async (context, next) => {
      await next();
      context.header("x-late", "yes");
    })
    .use(forHono(frozen("5/5s"), { key: (context) => context.req.path }))
    .get("/shared", () => new Response("hello", { headers: shared }))
    .get("/cookies", () => new Response("hello", { headers: cookies }))
    .get("/nested", forHono({ limiter: frozen("2/2s"), name: "inner" }), (context) => context.text("hello"))
    .get("*", (context) => context.json("hello", 201));
  const url = await listen(t, getRequestListener(app.fetch));
  const header = async (path, name) => (await fetch(url + path)).headers.get(name);

  await t.test("a body of text is not streamed", async () => {
    const response = await fetch(url);
    const headers = ["content-length", "content-type", "ratelimit"].map((name) => response.headers.get(name));
    assert.deepEqual(
      [response.status, await response.json(), ...headers],
      [201, "hello", "7", "application/json", left(4)],
    );
  });

  await t.test("the handler's own `Headers` stay as they are", async () => {
    for (const remaining of [4, 3]) assert.equal(await header("/shared", "ratelimit"), left(remaining));
    assert.deepEqual([...shared.keys()], ["x-shared"]);
  });

  await t.test("cookies, inner limits and outer middleware lose nothing", async () => {
    const { headers } = await fetch(`${url}/cookies`);
    assert.deepEqual([headers.getSetCookie(), headers.get("ratelimit")], [["a=1", "b=2"], left(4)]);
    assert.equal(await header("/nested", "ratelimit"), `"inner";r=1;t=1, ${left(4)}`);
    assert.equal(await header("/late", "ratelimit"), left(4));
  });
});
