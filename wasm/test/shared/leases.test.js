// Limits on work in flight over Redis.

import assert from "node:assert/strict";
import { randomUUID } from "node:crypto";
import { test } from "node:test";
import { RedisConcurrencyLimiter, StoreError } from "tickgate/redis";
import { LIBRARIES, portOf, startProxy } from "./clients.js";

/** Gives a function that makes limiters of one scope. */
async function pools(t, port = portOf("redis"), library = "ioredis", isCluster = false) {
  const [[client, close], prefix] = [await LIBRARIES[library](port, isCluster), randomUUID()];
  t.after(close);
  return (limit, options) =>
    new RedisConcurrencyLimiter(client, limit, { scope: "db", prefix, timeoutMs: 30_000, ...options });
}

const inFlight = async (pool, options) => (await pool.statusAsync(options)).inFlight;

for (const library of Object.keys(LIBRARIES)) {
  for (const kind of ["valkey", "cluster"]) {
    test(`a lease runs out unless it is renewed, with ${library} on ${kind}`, async (t) => {
      const pool = await pools(t, portOf(kind), library, kind === "cluster");
      const [here, there] = [pool(2), pool(2)];
      const [renewed, lapsed] = await Promise.all([0, 0].map((now) => here.tryAcquireAsync("", { now })));
      for (const now of [10_000, 20_000]) assert.ok(await renewed.renewAsync({ now }));
      assert.equal(await there.tryAcquireAsync("", { now: 29_999 }), null);
      const [taken, at] = [await there.tryAcquireAsync("", { now: 30_000 }), { now: 30_000 }];
      assert.deepEqual(
        [await lapsed.renewAsync(at), await lapsed.releaseAsync(), await inFlight(here, at)],
        [false, false, 2],
      );
      assert.deepEqual(
        [await renewed.releaseAsync(), await renewed.releaseAsync(), await inFlight(here, at)],
        [true, false, 1],
      );
      assert.deepEqual(
        [await taken.releaseAsync(), await taken.renewAsync(at), await inFlight(here, at)],
        [true, false, 0],
      );
    });
  }
}

test("a thousand leases renew at once beside a crowd, and none is lost or leaked", async (t) => {
  const pool = await pools(t);
  const [own, rivals] = [pool(1000), pool(1000)];
  const crowd = (limiter, length) => Promise.all(Array.from({ length }, () => limiter.tryAcquireAsync()));
  const leases = (await crowd(own, 1200)).filter(Boolean);
  assert.equal(leases.length, 1000);
  // One call in front, so that the end of a line falls on a refund.
  const [, renewals, taken] = await Promise.all([
    own.tryAcquireAsync(),
    Promise.all([...leases, ...leases].map((lease) => lease.renewAsync())),
    crowd(rivals, 2000),
  ]);
  assert.ok(renewals.every(Boolean) && !taken.some(Boolean));
  await Promise.all(leases.flatMap((lease) => [lease.renewAsync(), lease.releaseAsync()]));
  assert.equal(await inFlight(rivals), 0);
});

test("a key has a limit of its own, and a caller may wait", async (t) => {
  const limiter = (await pools(t))(2, { perKey: 1 });
  const alice = await limiter.acquire("alice");
  await limiter.acquire("bob");
  await assert.rejects(limiter.acquire("alice"), { name: "OverloadedError", isKeyLimit: true });
  await assert.rejects(limiter.acquire("carol", { timeoutMs: 20 }), {
    name: "TimeoutError",
    isKeyLimit: false,
  });
  await assert.rejects(
    limiter.acquire("carol", { timeoutMs: 60_000, signal: AbortSignal.timeout(5) }),
    DOMException,
  );
  const waiter = limiter.acquire("carol", { timeoutMs: 60_000 });
  await alice.releaseAsync();
  assert.ok(await (await waiter).renewAsync());
});

test("an outage, and bad options", async (t) => {
  const proxy = await startProxy(portOf("redis"));
  t.after(() => proxy.close());
  const pool = await pools(t, proxy.port);
  const warn = t.mock.method(console, "warn", () => {});
  const lease = await pool(1, { timeoutMs: 300 }).acquire();
  proxy.pause();
  await assert.rejects(pool(1, { timeoutMs: 20 }).tryAcquireAsync(), StoreError);
  assert.equal(await pool(1, { timeoutMs: 20, onFailure: "deny" }).tryAcquireAsync(), null);
  assert.ok(await (await pool(1, { timeoutMs: 20, onFailure: "allow" }).acquire()).releaseAsync());
  assert.ok(await lease.releaseAsync());
  assert.match(warn.mock.calls.at(-1).arguments[0], /comes back when its lease ends/);
  assert.throws(() => pool(1001), /at most 1,000/);
  assert.throws(() => pool(1, { scope: undefined }), /scope must be/);
  assert.throws(() => pool(1, { onFailure: "local" }), /onFailure must be/);
});
