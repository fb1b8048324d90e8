import assert from "node:assert/strict";
import { once } from "node:events";
import { connect } from "node:net";
import { test } from "node:test";
import { setImmediate as nextTurn } from "node:timers/promises";
import { setFlagsFromString } from "node:v8";
import { runInNewContext } from "node:vm";
import { install } from "@sinonjs/fake-timers";
import express from "express";
import { ConcurrencyLimiter, OverloadedError } from "tickgate";
import { rateLimit as forExpress } from "tickgate/express";
import { rateLimit } from "tickgate/fetch";

const counts = (pool) => [pool.status().inFlight, pool.status().waiting];

async function until(condition) {
  while (!condition()) await nextTurn();
}

test("bad input names its cause, and changes nothing", async () => {
  const pool = new ConcurrencyLimiter("auto");
  const slot = pool.tryAcquire("", { now: 0 });
  for (const [cause, call] of [
    [/limit must be an integer from 0 to 1000000/, () => new ConcurrencyLimiter(-1)],
    [/limit must be a number or "auto"/, () => new ConcurrencyLimiter("10")],
    [/unknown option "per_key"/, () => new ConcurrencyLimiter(1, { per_key: 1 })],
    [/queue must be/, () => new ConcurrencyLimiter(1, { queue: Infinity })],
    [/minLimit must be 1 to maxLimit/, () => new ConcurrencyLimiter("auto", { minLimit: 9, maxLimit: 5 })],
    [/priority must be/, () => pool.tryAcquire("", { priority: 0.5, now: 0 })],
    [/needs now or nowNs/, () => pool.tryAcquire()],
    [/timeoutMs must be/, () => pool.acquire("", { timeoutMs: -1 })],
    [/work must be a function/, () => pool.run(Promise.resolve())],
    [/outcome must be one of/, () => slot.release("fine")],
  ])
    await assert.rejects(async () => call(), cause);
  assert.deepEqual(counts(pool), [1, 0]);
});

test("no second release or step back in time makes a slot, and a limit of 0 admits nothing", async () => {
  const pool = new ConcurrencyLimiter("auto", { maxLimit: 2 });
  const [first, second, third] = [9, 1, 0].map((now) => pool.tryAcquire("", { now }));
  assert.deepEqual([third, first.release("ok", { nowNs: 0n })], [null, true]);
  const next = pool.tryAcquire("", { now: 0 });
  assert.deepEqual([first.release(), pool.tryAcquire("", { now: 0 })], [false, null]);
  assert.ok(second.release() && next.release());
  await assert.rejects(new ConcurrencyLimiter(0, { queue: 1 }).acquire(), {
    name: "OverloadedError",
    isKeyLimit: false,
  });
  await assert.rejects(new ConcurrencyLimiter(1, { perKey: 0 }).acquire(), {
    isKeyLimit: true,
    message: /perKey/,
  });
});

test("a dropped slot comes back when it is collected", async () => {
  setFlagsFromString("--expose-gc");
  const [pool, collect] = [new ConcurrencyLimiter(1, { queue: 1 }), runInNewContext("gc")];
  pool.tryAcquire();
  const waiter = pool.acquire();
  await until(() => collect() ?? pool.status().waiting === 0);
  assert.ok((await waiter).release());
  assert.deepEqual(counts(pool), [0, 0]);
});

test("a thousand callers go in order, but for those that gave up", async (t) => {
  const clock = install({ toFake: ["setTimeout", "clearTimeout", "Date", "performance"] });
  t.after(() => clock.uninstall());
  const [pool, went] = [new ConcurrencyLimiter(1, { queue: 999 }), []];
  const [held, early, late] = [pool.tryAcquire(), new AbortController(), new AbortController()];
  const options = {
    3: { signal: early.signal },
    7: { timeoutMs: 1000 },
    500: { priority: 1, signal: late.signal },
    600: { priority: 1 },
  };
  const ends = Promise.allSettled(
    Array.from({ length: 1000 }, (_, at) => pool.run(() => went.push(at), options[at])),
  );
  early.abort();
  await clock.tickAsync(1000);
  assert.deepEqual(counts(pool), [1, 997]);
  // It has its slot by the time that it gives up.
  held.release();
  late.abort();
  const errors = (await ends).flatMap(({ reason }, at) =>
    reason ? [[at, reason.name, reason instanceof OverloadedError]] : [],
  );
  assert.deepEqual(errors, [
    [3, "AbortError", false],
    [7, "TimeoutError", true],
    [500, "AbortError", false],
    [999, "OverloadedError", true],
  ]);
  assert.deepEqual(went, [600, ...[...Array(999).keys()].filter((at) => ![3, 7, 500, 600].includes(at))]);
  assert.deepEqual([...counts(pool), clock.countTimers()], [0, 0, 0]);
});

test("only a timeout teaches an automatic limit", async () => {
  for (const [error, falls] of [
    [new TypeError("a bug"), false],
    [undefined, false],
    [new DOMException("late", "TimeoutError"), true],
    [new TypeError("fetch failed", { cause: { code: "ETIMEDOUT" } }), true],
  ]) {
    let now = 0n;
    const pool = new ConcurrencyLimiter("auto", { clock: () => now });
    const atFirst = pool.status().limit;
    const work = () => {
      now += 1_000_000n;
      throw error;
    };
    for (let call = 0; call < 500; call++) await assert.rejects(pool.run(work), (thrown) => thrown === error);
    assert.ok(falls ? pool.status().limit < atFirst / 2 : pool.status().limit === atFirst);
  }
});

test("a response that nobody reads, or whose stream fails or is cancelled, frees its slot", async () => {
  const pool = new ConcurrencyLimiter(1);
  const serve = (body) =>
    rateLimit(pool, () => new Response(body), { key: "" })(new Request("http://localhost/"));
  const unread = await serve("hello");
  await until(() => pool.status().inFlight === 0);
  assert.equal(await unread.text(), "hello");
  await assert.rejects(
    (await serve(new ReadableStream({ pull: () => Promise.reject(new Error("broken")) }))).text(),
  );
  const endless = await serve(
    new ReadableStream({ pull: (controller) => controller.enqueue(new Uint8Array(1)) }),
  );
  assert.equal((await serve("hello")).status, 503);
  await endless.body.cancel();
  assert.deepEqual(counts(pool), [0, 0]);
});

test("pipelined requests free their slots when the connection closes", async (t) => {
  const pool = new ConcurrencyLimiter(20, { queue: 20 });
  const kept = [];
  const server = express()
    .use(forExpress(pool), (_, response) => kept.push(response))
    .listen(0, "127.0.0.1");
  t.after(() => server.close());
  await once(server, "listening");
  const client = connect(server.address().port, "127.0.0.1");
  client.write("GET / HTTP/1.1\r\nHost: localhost\r\n\r\n".repeat(30));
  await until(() => pool.status().waiting === 10);
  client.destroy();
  await until(() => `${counts(pool)}` === "0,0");
  assert.equal(kept.length, 20);
});
