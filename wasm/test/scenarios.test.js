// The scenarios that every language plays.

import { once } from "node:events";
import { test } from "node:test";
import { install } from "@sinonjs/fake-timers";
import express from "express";
import { Hono } from "hono";
import { Limiter } from "tickgate";
import { rateLimit as forExpress } from "tickgate/express";
import { rateLimit as forFetch } from "tickgate/fetch";
import { rateLimit as forHono } from "tickgate/hono";
import { play } from "./support/scenarios.js";

test("waiting", async (t) => {
  const clock = install({ now: 1e12, toFake: ["setTimeout", "clearTimeout", "Date", "performance"] });
  t.after(() => clock.uninstall());
  const [ended, controllers] = [[], {}];
  const ENDS = { TimeoutError: ":timeout", RangeError: ":never" };
  let limiter;
  let start;
  const steps = {
    policy(...text) {
      [limiter, start] = [new Limiter(text.join(" ")), Date.now()];
    },
    acquire(name, cost, timeout) {
      controllers[name] = new AbortController();
      const record = (how) => ended.push(`${name}@${Date.now() - start}${how}`);
      const options = {
        cost: Number(cost),
        timeoutMs: timeout && Number(timeout),
        signal: controllers[name].signal,
      };
      limiter.acquire("", options).then(
        () => record(""),
        (error) => error.name === "AbortError" || record(ENDS[error.name]),
      );
    },
    cancel: (name) => controllers[name].abort(),
    charge: (cost) => limiter.charge("", { cost: Number(cost) }),
    refund: (cost) => limiter.refund("", { cost: Number(cost), chargedAtNs: 0n }),
    block: (duration) => limiter.block("", { durationMs: Number(duration) }),
    reset: () => limiter.reset(),
    advance: async (duration) => void (await clock.tickAsync(Number(duration))),
    stall: (duration) => void clock.tick(Number(duration)),
    used: () => limiter.status().at(-1).used,
  };
  await play("waiting", steps, async (used) => {
    await clock.tickAsync(0);
    return used ?? ended.splice(0).join(" ");
  });
});

/** Each sends one request through `layers`, which have the arguments of middleware, from the outside in. */
const FRAMEWORKS = {
  fetch: (layers, headers) =>
    layers.reduceRight(
      (inner, [limits, options]) => forFetch(limits, inner, options),
      () => new Response(),
    )(new Request("http://localhost/", { headers })),
  hono: (layers, headers) =>
    new Hono()
      .use(...layers.map((layer) => forHono(...layer)))
      .get("/", (context) => context.text(""))
      .request("/", { headers }),
  async express(layers, headers) {
    const app = express().use(...layers.map((layer) => forExpress(...layer)));
    const server = app.get("/", (_, response) => response.end()).listen(0, "127.0.0.1");
    await once(server, "listening");
    return fetch(`http://127.0.0.1:${server.address().port}/`, { headers }).finally(() =>
      server.close().closeAllConnections(),
    );
  },
};

for (const [framework, send] of Object.entries(FRAMEWORKS)) {
  test(`guards, in ${framework}`, async () => {
    let layers;
    let now;
    const inside = (style) => void layers.push([[], { headers: style, trustedProxies: 1 }]);
    await play("guards", {
      site(style) {
        layers = [];
        inside(style);
      },
      inside,
      limit(name, key, cost, ...text) {
        const limiter = new Limiter(text.join(" "), { clock: () => now });
        const limit = { limiter, cost: Number(cost), key: key === "all" ? key : undefined };
        layers.at(-1)[0].push(name === "-" ? limit : { ...limit, name });
      },
      dry_run() {
        layers.at(-1)[0].at(-1).dryRun = true;
      },
      async request(second, address) {
        now = BigInt(second) * 1_000_000_000n;
        const { status, headers } = await send(layers, { "x-forwarded-for": address });
        const others = ["X-RateLimit-Limit", "X-RateLimit-Remaining", "X-RateLimit-Reset", "Retry-After"];
        const rest = others.filter((name) => headers.has(name)).map((name) => `${name}=${headers.get(name)}`);
        return [status, ...(headers.get("ratelimit")?.split(", ").sort() ?? []), ...rest].join(" ");
      },
      used: (nth, key) => layers.flatMap(([limits]) => limits)[nth - 1].limiter.status(key)[0].used,
    });
  });
}
