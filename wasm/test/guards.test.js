// Middleware never lets a request through by mistake, and says when its keys are in doubt.

import assert from "node:assert/strict";
import { once } from "node:events";
import { createServer } from "node:http";
import { connect } from "node:net";
import { test } from "node:test";
import express from "express";
import fastify from "fastify";
import { Hono } from "hono";
import { Hono as OldHono } from "hono-4.6";
import { rateLimit as forExpress } from "tickgate/express";
import { rateLimit as forFastify } from "tickgate/fastify";
import { rateLimit as forFetch } from "tickgate/fetch";
import { rateLimit as forHono } from "tickgate/hono";

async function listen(t, listener) {
  const server = createServer(listener).listen(0, "127.0.0.1");
  t.after(() => server.close().closeAllConnections());
  await once(server, "listening");
  return server.address().port;
}

/** Each makes a listener that waits for `slow(request)` before its limit, and then calls `handle`. */
const ON_NODE = {
  express: (slow, options, handle) =>
    express()
      .use((request, _, next) => slow(request).then(() => next()))
      .use(forExpress("5/hour", options), (_, response) => response.end(handle())),
  fastify(slow, options, handle) {
    const app = fastify().register(forFastify, { limits: "5/hour", ...options });
    const ready = app.get("/", async () => handle()).ready();
    return async (request, response) => {
      await ready;
      await slow(request);
      app.routing(request, response);
    };
  },
  hono(slow, options, handle) {
    const app = new Hono().use(forHono("5/hour", options)).get("/", (context) => context.text(handle()));
    return async (incoming, outgoing) => {
      await slow(incoming);
      outgoing.writeHead((await app.fetch(new Request("http://localhost/"), { incoming })).status).end();
    };
  },
};

for (const [framework, serve] of Object.entries(ON_NODE)) {
  for (const key of [undefined, (_, client) => `${client} /`]) {
    test(`${framework}: a client that hangs up early gets no second key, ${key ? "with a" : "with no"} function`, async (t) => {
      let [calls, onArrival] = [0, undefined];
      const slow = async ({ socket }) => onArrival?.(socket);
      const port = await listen(
        t,
        serve(slow, { key }, () => `${++calls}`),
      );
      for (let request = 0; request < 6; request++) await fetch(`http://127.0.0.1:${port}/`);
      for (const hangUp of ["destroy", "resetAndDestroy"].flatMap((how) => [how, how, how])) {
        const client = connect(port, "127.0.0.1");
        client.write("GET / HTTP/1.1\r\nHost: test\r\n\r\n");
        await new Promise((resolve) => {
          onArrival = async (socket) => {
            client[hangUp]();
            // A reset takes the address away before Node has noticed it.
            if (hangUp === "destroy") await once(socket, "close");
            setImmediate(resolve);
          };
        });
      }
      assert.equal(calls, 5);
    });
  }
}

test("clients that fall into one key are warned of once", async (t) => {
  const warn = t.mock.method(console, "warn", () => {}).mock;
  for (const [peer, options, cause] of [
    [undefined, {}, /no client address/],
    ["10.0.0.1", {}, /X-Forwarded-For/],
    ["10.0.0.1", { trustedProxies: 1 }],
    ["10.0.0.1", { key: () => "alice" }],
    ["8.8.8.8", {}],
  ]) {
    warn.resetCalls();
    const handler = forFetch("5/hour", () => new Response(), { address: async () => peer, ...options });
    for (let request = 0; request < 3; request++)
      await handler(new Request("http://localhost/", { headers: { "x-forwarded-for": "1.2.3.4" } }));
    assert.deepEqual(
      warn.calls.map((call) => cause.test(call.arguments[0])),
      cause ? [true] : [],
    );
  }
});

for (const [version, App] of Object.entries({ current: Hono, 4.6: OldHono })) {
  const statusOf = async (onDenied) => {
    const app = new App().use(forHono("0/hour", { key: "", onDenied }));
    return (await app.onError((_, context) => context.body(null, 500)).request("/")).status;
  };

  test(`Hono ${version}: a denial is a 429 unless it is given another status`, async () => {
    assert.equal(await statusOf((context) => context.json({ error: "slow down" })), 429);
    assert.equal(await statusOf((context) => context.json({}, 503)), 503);
    assert.equal(await statusOf(() => {}), 500);
  });

  test(`Hono ${version}: a redirect gets the headers`, async () => {
    const app = new App()
      .use(forHono("2/s", { key: "" }))
      .get("/", () => Response.redirect("http://localhost/next"));
    const { status, headers } = await app.request("/");
    assert.deepEqual(
      [status, headers.get("location"), headers.get("ratelimit")],
      [302, "http://localhost/next", '"default";r=1;t=1'],
    );
  });
}

test("Express: a key that throws no error object admits nothing", async (t) => {
  for (const thrown of [undefined, "route"]) {
    const app = express().set("env", "test");
    app.use(forExpress("5/hour", { key: () => Promise.reject(thrown) }), (_, response) => response.end());
    assert.equal((await fetch(`http://127.0.0.1:${await listen(t, app)}/`)).status, 500);
  }
});

test("Express: a response that has begun is served within the limit, and ended beyond it", async (t) => {
  const errors = [];
  const app = express()
    .use((_, response, next) => next(response.flushHeaders()))
    .use(forExpress("1/hour"), (_, response) => response.end("served"))
    .use((error, _request, response, _next) => response.end(`${errors.push(error)}`));
  const port = await listen(t, app);
  const text = async () => (await fetch(`http://127.0.0.1:${port}/`)).text();
  assert.deepEqual([await text(), await text(), errors], ["served", "", []]);
});
