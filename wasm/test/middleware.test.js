import assert from "node:assert/strict";
import { once } from "node:events";
import { describe, test } from "node:test";
import express from "express";
import { Hono } from "hono";
import { Limiter } from "tickgate";
import { rateLimit as forExpress } from "tickgate/express";
import { rateLimit as forFetch } from "tickgate/fetch";
import { rateLimit as forHono } from "tickgate/hono";

const frozen = (policy) => new Limiter(policy, { clock: () => 0n });
const request = (headers) => new Request("http://localhost/", { headers });

/** `serve` gives a function from request headers to a response. */
const FRAMEWORKS = {
  fetch: {
    header: (incoming, name) => incoming.headers.get(name),
    onDenied: (_, decision) => new Response(decision.reason, { status: 503 }),
    serve(_, limits, options) {
      const handler = forFetch(limits, () => new Response("hello"), options);
      const failed = () => new Response(null, { status: 500 });
      return (headers) => handler(request(headers), { remoteAddr: { hostname: "127.0.0.1" } }).catch(failed);
    },
  },
  hono: {
    header: (context, name) => context.req.header(name),
    onDenied: (context, decision) => context.text(decision.reason, 503),
    serve(_, limits, options) {
      const app = new Hono().use(forHono(limits, options)).get("/", (context) => context.text("hello"));
      app.onError((_, context) => context.body(null, 500));
      return (headers) =>
        app.fetch(request(headers), { incoming: { socket: { remoteAddress: "127.0.0.1" } } });
    },
  },
  express: {
    header: (incoming, name) => incoming.get(name),
    onDenied: (_, response, decision) => response.status(503).send(decision.reason),
    serve(t, limits, options) {
      const app = express().set("env", "test").use(forExpress(limits, options));
      const server = app.get("/", (_, response) => response.send("hello")).listen(0, "127.0.0.1");
      const listening = once(server, "listening");
      t.after(() => server.close().closeAllConnections());
      return (headers) =>
        listening.then(() => fetch(`http://127.0.0.1:${server.address().port}/`, { headers }));
    },
  },
};

async function statuses(get, ...requests) {
  const found = [];
  for (const headers of requests) found.push((await get(headers)).status);
  return found;
}

const from = (...addresses) => addresses.map((address) => ({ "x-forwarded-for": address }));

for (const [framework, { serve, header, onDenied }] of Object.entries(FRAMEWORKS)) {
  describe(framework, () => {
    test("admits with headers, then denies with Retry-After", async (t) => {
      const limiter = frozen("1/1500ms");
      const get = serve(t, limiter);
      const [first, second] = [await get(), await get()];
      assert.deepEqual([await first.text(), first.headers.get("ratelimit")], ["hello", '"default";r=0;t=2']);
      assert.deepEqual(
        [second.status, second.headers.get("retry-after"), await second.text()],
        [429, "2", "Too Many Requests\n"],
      );
      assert.equal(limiter.status("127.0.0.1")[0].used, 1);
    });

    test("believes no header unless told to, and then reads from the right", async (t) => {
      assert.deepEqual(
        await statuses(serve(t, "1/day"), ...from("192.0.2.1", "192.0.2.2"), {
          "cf-connecting-ip": "192.0.2.3",
        }),
        [200, 429, 429],
      );
      const proxied = serve(t, "1/day", { trustedProxies: 1 });
      const clients = from(
        "é, 1.2.3.4",
        "9.9.9.9, ::ffff:102:304",
        "2001:db8:0:100::1",
        "[2001:db8:0:1ff::2]:80",
        "2001:db8:0:200::",
      );
      assert.deepEqual(await statuses(proxied, ...clients), [200, 429, 200, 429, 200]);
      const exact = serve(t, "1/day", { trustedProxies: 1, ipv6Prefix: 128 });
      assert.deepEqual(await statuses(exact, ...from("2001:db8::1", "2001:db8::2")), [200, 200]);
    });

    test("takes a key, a cost, an exemption, a response and a style", async (t) => {
      const get = serve(t, frozen("4/day"), {
        key: async (incoming) => header(incoming, "user"),
        cost: (incoming) => Number(header(incoming, "cost") ?? 3),
        exempt: (incoming) => header(incoming, "user") === "root",
        headers: "x-ratelimit",
        onDenied,
      });
      const [a, root] = [{ user: "a" }, { user: "root" }];
      assert.deepEqual(
        await statuses(get, a, a, {}, root, root, { ...a, cost: "x" }, { ...a, cost: "1" }),
        [200, 503, 200, 200, 200, 500, 200],
      );
      const denied = await get();
      assert.deepEqual([await denied.text(), denied.headers.get("x-ratelimit-remaining")], ["limit", "1"]);
    });

    test("charges all limits or none, whatever their order", async (t) => {
      for (const order of [
        [0, 1, 2],
        [2, 1, 0],
        [1, 0, 2],
      ]) {
        const limits = [
          { limiter: frozen("10/day"), name: "all", key: "", cost: 2 },
          { limiter: frozen("1/minute"), name: "minute" },
          { limiter: frozen("1/hour"), name: "hour" },
        ];
        const get = serve(
          t,
          order.map((index) => limits[index]),
        );
        await get();
        const { headers } = await get();
        assert.equal(headers.get("retry-after"), "3600");
        assert.deepEqual(headers.get("ratelimit").split(", ").sort(), [
          '"all";r=8;t=3600',
          '"hour";r=0;t=3600',
          '"minute";r=0;t=60',
        ]);
        assert.equal(limits[0].limiter.status("")[0].used, 2);
      }
    });

    test("fails at start-up on a mistake", (t) => {
      const twins = [
        { limiter: "1/s; 9/day", name: "a" },
        { limiter: "2/s", name: "a-2" },
      ];
      assert.throws(() => serve(t, "1/fortnight"), /fortnight/);
      assert.throws(() => serve(t, []), /at least one/);
      assert.throws(() => serve(t, [7]), /a limit must be/);
      assert.throws(() => serve(t, twins), /two have "a-2"/);
      const bad = {
        key: {},
        cost: -1,
        exempt: true,
        onDenied: 1,
        headers: "x",
        trustedProxies: true,
        ipv6Prefix: 129,
        max: 1,
      };
      for (const [name, value] of Object.entries(bad))
        assert.throws(() => serve(t, "1/s", { [name]: value }), new RegExp(name));
    });
  });
}

test("nested limits add to the lists, also on a response that cannot be changed", async () => {
  const redirect = () => Response.redirect("http://localhost/next");
  const inner = { limiter: "1/s", name: "inner" };
  const app = new Hono().use(forHono("2/s"), forHono(inner)).get("/", redirect);
  for (const handler of [forFetch("2/s", forFetch(inner, redirect)), app.fetch]) {
    const { status, headers } = await handler(request());
    assert.deepEqual([status, headers.get("ratelimit-policy")], [302, '"inner";q=1;w=1, "default";q=2;w=1']);
  }
});

test("`address` says where a request came from", async () => {
  const handler = forFetch("1/day", () => new Response(), { address: (_, peer) => peer });
  assert.deepEqual(
    await statuses((peer) => handler(request(), peer), "1.2.3.4:1", "1.2.3.4:2", "1.2.3.5"),
    [200, 429, 200],
  );
});
