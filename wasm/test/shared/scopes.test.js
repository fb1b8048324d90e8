// Limiters of one scope share their keys, whatever their policies, and deny a flood without Redis.

import assert from "node:assert/strict";
import { randomUUID } from "node:crypto";
import { after, before, beforeEach, test } from "node:test";
import { setTimeout as sleep } from "node:timers/promises";
import { limitFetch, rateLimit } from "tickgate/fetch";
import { RedisLimiter, StoreError } from "tickgate/redis";
import { LIBRARIES, portOf } from "./clients.js";

let client;
let close;
let prefix;
before(async () => {
  [client, close] = await LIBRARIES.ioredis(portOf("redis"));
});
beforeEach(() => {
  prefix = randomUUID();
});
after(() => close());

const limit = (policy, options, through = client) =>
  new RedisLimiter(through, policy, { scope: "api", prefix, timeoutMs: 30_000, ...options });

async function admitted(limiter, calls) {
  let count = 0;
  for (let call = 0; call < calls; call++) count += await limiter.allowAsync();
  return count;
}

const admittedAtOnce = async (limiter, length, keys) =>
  (await Promise.all(Array.from({ length }, (_, call) => limiter.allowAsync(call % keys)))).filter(Boolean)
    .length;

test("usage and blocks outlast a change of policy", async () => {
  const [free, elsewhere] = [limit("3/year"), limit("5/year fixed_window")];
  assert.equal(await admitted(free, 20), 3);
  assert.equal(await admitted(elsewhere, 20), 2);
  const pro = free.withPolicy("6/year");
  assert.ok(pro instanceof RedisLimiter);
  assert.equal(await admitted(pro, 20), 1);
  assert.equal(await free.allowAsync(), false);
  await free.blockAsync("banned", { durationMs: 3_600_000 });
  free.setPolicy("10/year");
  assert.deepEqual([free.rules[0].limit, pro.rules[0].limit], [10, 6]);
  assert.equal(await admitted(free, 20), 4);
  for (const limiter of [free, elsewhere])
    assert.equal((await limiter.checkAsync("banned")).reason, "closed");
});

test("scopes stay apart though their policies are equal", async () => {
  const scopes = [undefined, "api", "API", "api=", "api:", "{api}", "é", "\0", "a".repeat(200)];
  for (const verdict of [true, false])
    for (const scope of scopes) assert.equal(await limit("1/day", { scope }).allowAsync(), verdict);
  for (const scope of ["", "a".repeat(201), 7, null]) assert.throws(() => limit("1/day", { scope }), /scope/);
});

for (const method of ["setPolicy", "withPolicy"]) {
  test(`${method} needs a scope and a good policy`, async () => {
    assert.throws(() => limit("1/day", { scope: undefined })[method]("2/day"), {
      name: "TypeError",
      message: /needs .* scope/,
    });
    const limiter = limit("1/day");
    assert.throws(() => limiter[method]("1/fortnight"), /fortnight/);
    assert.throws(() => limiter[method]("1001/day sliding_log"), /at most 1,000/);
    assert.equal(await admitted(limiter, 3), 1);
  });
}

test("more policies than are kept, with their calls in flight together", async () => {
  const limiter = limit("1/year");
  const calls = Array.from({ length: 600 }, (_, index) =>
    limiter.withPolicy(`${index + 2}/year`).checkAsync(index),
  );
  assert.deepEqual(
    (await Promise.all(calls)).map(({ remaining }) => remaining),
    calls.map((_, index) => index + 1),
  );
  assert.equal(await admitted(limiter, 3), 1);
});

test("a waiter goes when the limit is raised", async () => {
  const limiter = limit("1/year");
  await limiter.acquire();
  const waiting = limiter.acquire("", { timeoutMs: 60_000 });
  assert.equal(await limiter.allowAsync(), false);
  limiter.setPolicy("3/year");
  assert.equal((await waiting).decision.remaining, 1);
});

test("middleware follows a change of policy", async () => {
  const limiter = limit("1/year");
  const handler = rateLimit(limiter, () => new Response(), { key: "a" });
  const status = async () => (await handler(new Request("http://test/"))).status;
  assert.deepEqual([await status(), await status()], [200, 429]);
  limiter.setPolicy("2/year");
  assert.deepEqual([await status(), await status()], [200, 429]);
});

test("a flood writes nothing and seldom asks", async (t) => {
  const limiter = limit("1000/year sliding_log");
  await limiter.allowAsync("", { cost: 1000 });
  const value = await client.get(`${prefix}:api=`);
  const [requests, start] = [t.mock.method(client, "evalsha").mock, performance.now()];
  assert.equal(await admitted(limiter, 5000), 0);
  // Eight denials make a flood, and then it asks every 50 ms.
  assert.ok(requests.callCount() <= 10 + (performance.now() - start) / 50);
  assert.equal(await client.get(`${prefix}:api=`), value);
});

test("in a flood this process sees its own changes at once", async () => {
  const [limiter, neighbour] = [limit("2/year"), limit("2/year")];
  const { atNs } = await limiter.checkAsync();
  assert.equal(await admitted(limiter, 50), 1);
  await neighbour.refundAsync("", { chargedAtNs: atNs });
  assert.equal(await admitted(limiter, 50), 1);
  await neighbour.resetAsync();
  assert.equal(await admitted(limiter, 50), 2);
  limiter.setPolicy("5/year");
  assert.equal(await admitted(limiter, 50), 3);
});

test("in a flood a change made elsewhere, or an outage, shows after a tenth of a second", async (t) => {
  const limiter = limit("2/year");
  assert.equal(await admitted(limiter, 50), 2);
  await client.del(`${prefix}:api=`);
  await sleep(102);
  assert.equal(await limiter.allowAsync(), true);
  assert.equal(await admitted(limiter, 50), 1);
  t.mock.method(client, "evalsha", () => Promise.reject(new Error("refused")));
  await sleep(102);
  await assert.rejects(limiter.allowAsync(), StoreError);
});

test("calls on many keys share commands", async (t) => {
  const requests = t.mock.method(client, "evalsha").mock;
  assert.equal(await admittedAtOnce(limit("2/year"), 1500, 500), 1000);
  assert.ok(requests.callCount() < 100, `${requests.callCount()}`);
});

test("a server that refuses keys of several slots gets them one by one", async () => {
  const refusing =
    (verb) =>
    (script, keyCount, ...rest) =>
      keyCount > 1
        ? Promise.reject(new Error("CROSSSLOT Keys in request don't hash to the same slot"))
        : client[verb](script, keyCount, ...rest);
  const sharded = Object.assign(Object.create(client), {
    eval: refusing("eval"),
    evalsha: refusing("evalsha"),
  });
  assert.equal(await admittedAtOnce(limit("2/year", {}, sharded), 300, 100), 200);
});

test("what one limiter follows holds for the others", async () => {
  const [ours, theirs] = [limit("100/hour fixed_window"), limit("100/hour fixed_window")];
  const { decision } = await ours.acquire();
  await sleep(2);
  await ours.acquire();
  const reply = { status: 200, headers: { "x-ratelimit-remaining": 30, "x-ratelimit-reset": 3000 } };
  assert.equal(await ours.followAsync("", { ...reply, chargedAtNs: decision.atNs }), true);
  assert.equal((await theirs.statusAsync())[0].remaining, 29);
  await Promise.all(Array.from({ length: 50 }, () => ours.followAsync("many", reply)));
  assert.equal((await theirs.statusAsync("many"))[0].remaining, 30);
  await ours.followAsync("", { status: 429, headers: { "retry-after": 600 } });
  assert.equal((await theirs.checkAsync()).reason, "closed");
});

test("limitFetch shares its count and its Retry-After", async () => {
  const [ours, theirs] = [limit("100/hour fixed_window"), limit("100/hour fixed_window")];
  const replies = [{ status: 200 }, { status: 429, headers: { "retry-after": "200" } }];
  const get = limitFetch(ours, {
    key: "",
    retries: 0,
    fetch: async () => new Response(null, replies.shift()),
  });
  const responses = await Promise.all([get("http://api.invalid"), get("http://api.invalid")]);
  assert.deepEqual([responses[0].status, responses[1].status], [200, 429]);
  assert.deepEqual([(await theirs.statusAsync())[0].used, (await theirs.checkAsync()).reason], [2, "closed"]);
});
