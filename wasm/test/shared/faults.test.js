import assert from "node:assert/strict";
import { randomUUID } from "node:crypto";
import { test } from "node:test";
import { Limiter } from "tickgate";
import { RedisLimiter, StoreError } from "tickgate/redis";
import { LIBRARIES, portOf, startProxy, until } from "./clients.js";

async function admitted(limiter, calls) {
  let count = 0;
  for (let call = 0; call < calls; call++) count += await limiter.allowAsync();
  return count;
}

const recovered = (limiter) => until(async () => !(await limiter.peekAsync()).degraded);

/** A client behind a proxy, and a maker of limiters that share a prefix. */
async function setUp(t, library) {
  const proxy = await startProxy(portOf("redis"));
  const [client, close] = await LIBRARIES[library](proxy.port);
  t.after(close);
  t.after(proxy.close);
  const prefix = randomUUID();
  const limit = (policy, options) =>
    new RedisLimiter(client, policy, { prefix, timeoutMs: 30_000, ...options });
  return { proxy, client, limit };
}

function loseOneReply(proxy, to) {
  const lost = [];
  proxy.lose = (reply) => lost.length === 0 && reply.includes(to) && lost.push(reply) > 0;
  return lost;
}

// ioredis sends again what had no reply. node-redis fails it.
for (const [library, retries] of [
  ["ioredis", true],
  ["node-redis", false],
]) {
  test(`${library}: SCRIPT FLUSH`, async (t) => {
    const { client, limit } = await setUp(t, library);
    const limiter = limit("30/year");
    let total = 0;
    for (let round = 0; round < 6; round++) {
      total += await admitted(limiter, 7);
      await (client.scriptFlush?.() ?? client.script("FLUSH"));
    }
    assert.equal(total, 30);
  });

  test(`${library}: a check whose reply is lost admits no more`, async (t) => {
    const { proxy, limit } = await setUp(t, library);
    const limiter = limit("10/year", { onFailure: "deny" });
    const lost = loseOneReply(proxy, "c1,0");
    assert.equal(await limiter.allowAsync(), retries);
    assert.equal(lost.length, 1);
    await recovered(limiter);
    assert.equal(await admitted(limiter, 20), retries ? 8 : 9);
  });

  test(`${library}: a refund whose reply is lost counts once`, async (t) => {
    const { proxy, limit } = await setUp(t, library);
    const limiter = limit("10/year", { onFailure: "deny" });
    const { atNs } = await limiter.checkAsync("", { cost: 10 });
    const lost = loseOneReply(proxy, ";r3,");
    assert.equal(await limiter.refundAsync("", { cost: 3, chargedAtNs: atNs }), retries);
    assert.equal(lost.length, 1);
    await recovered(limiter);
    assert.equal(await admitted(limiter, 20), 3);
  });

  for (const outage of ["stop", "pause"]) {
    test(`${library}: ${outage}: raise is the default`, async (t) => {
      const { proxy, limit } = await setUp(t, library);
      proxy[outage]();
      const limiter = limit("1/day", { timeoutMs: 50 });
      for (const verb of ["allowAsync", "resetAsync", "statusAsync"])
        await assert.rejects(limiter[verb](), StoreError);
    });

    for (const [onFailure, verdicts] of [
      ["allow", [true, true, true]],
      ["deny", [false, false, false]],
      ["local", [true, true, false]],
      [new Limiter("1/day"), [true, false, false]],
    ]) {
      test(`${library}: ${outage}: ${onFailure.policy ?? onFailure} applies until the store is back`, async (t) => {
        const { proxy, limit } = await setUp(t, library);
        const limiter = limit("2/day", { timeoutMs: 50, onFailure });
        const end = proxy[outage]();
        const decisions = await Promise.all(verdicts.map(() => limiter.checkAsync()));
        assert.deepEqual(
          decisions.map(({ allowed, degraded }) => [allowed, degraded]),
          verdicts.map((verdict) => [verdict, true]),
        );
        assert.equal(await limiter.chargeAsync("", { cost: 0 }), false);
        end();
        await recovered(limiter);
      });
    }
  }
}

test("the local limiter gets every call", async (t) => {
  const { proxy, limit } = await setUp(t, "ioredis");
  const limiter = limit("5/day; 9 tokens/day", {
    timeoutMs: 10,
    onFailure: new Limiter("9 tokens/day; 5/day"),
  });
  proxy.pause();
  const { atNs } = await limiter.reserveAsync("a", { cost: { tokens: 6 }, maxWaitMs: 1 });
  await limiter.refundAsync("a", { cost: { tokens: 2 }, chargedAtNs: atNs });
  await limiter.chargeAsync("a", { cost: { requests: 2 } });
  assert.deepEqual(
    (await limiter.statusAsync("a")).map((rule) => rule.used),
    [4, 3],
  );
  await limiter.blockAsync("a", { durationMs: 60_000 });
  assert.equal((await limiter.peekAsync("a", { cost: { tokens: 1 } })).reason, "closed");
  await limiter.resetAsync("a");
  assert.equal((await limiter.checkAsync("a", { cost: { tokens: 1 } })).remaining, 4);
});

test("an outage does not queue every call for later", async (t) => {
  const { proxy, limit } = await setUp(t, "ioredis");
  const limiter = limit("1000/year", { timeoutMs: 50, onFailure: "deny" });
  const end = proxy.pause();
  assert.equal(await admitted(limiter, 500), 0);
  end();
  assert.ok((await limit("1000/year").peekAsync()).remaining > 900);
});

test("a decision stands when its fold gets no reply", async (t) => {
  const { client, limit } = await setUp(t, "ioredis");
  assert.equal(await admitted(limit("20/year"), 15), 15);
  const limiter = limit("20/year");
  t.mock.timers.enable({ apis: ["setTimeout"] });
  const run = client.eval.bind(client);
  const hang = () => new Promise(() => t.mock.timers.tick(30_000));
  t.mock.method(client, "eval", (script, ...rest) =>
    script.includes("KEEPTTL") ? hang() : run(script, ...rest),
  );
  assert.equal(await admitted(limiter, 20), 5);
});

test("a degraded permit refunds nothing to the store", async (t) => {
  const { proxy, limit } = await setUp(t, "ioredis");
  const [sure, limiter] = [limit("10/year"), limit("10/year", { timeoutMs: 50, onFailure: "allow" })];
  await sure.chargeAsync("", { cost: 10 });
  const end = proxy.pause();
  const permit = await limiter.acquire("", { cost: 5 });
  end();
  assert.equal(permit.decision.degraded, true);
  await permit.settle(0);
  assert.equal(await sure.allowAsync(), false);
});
