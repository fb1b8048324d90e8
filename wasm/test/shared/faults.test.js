import assert from "node:assert/strict";
import { randomUUID } from "node:crypto";
import { test } from "node:test";
import { Limiter } from "tickgate";
import { RedisLimiter, StoreError } from "tickgate/redis";
import { LIBRARIES, portOf, SCOPES, scoped, startProxy, until } from "./clients.js";

async function admitted(limiter, calls) {
  let count = 0;
  for (let call = 0; call < calls; call++) count += await limiter.allowAsync();
  return count;
}

const recovered = (limiter) => until(async () => !(await limiter.peekAsync()).degraded);

/** A client behind a proxy, and a maker of limiters that share a prefix. */
async function setUp(t, library, scope) {
  const proxy = await startProxy(portOf("redis"));
  const [client, close] = await LIBRARIES[library](proxy.port);
  t.after(close);
  t.after(proxy.close);
  const prefix = randomUUID();
  const limit = (policy, options) =>
    new RedisLimiter(client, policy, { scope, prefix, timeoutMs: 30_000, ...options });
  return { proxy, client, limit };
}

function loseOneReply(proxy, to) {
  const lost = [];
  proxy.lose = (request, reply) =>
    lost.length === 0 && request.includes(to) && !reply.startsWith("-") && lost.push(reply) > 0;
  return lost;
}

// ioredis sends again what had no reply. node-redis fails it.
for (const [library, retries, scope] of SCOPES.flatMap((scope) => [
  ["ioredis", true, scope],
  ["node-redis", false, scope],
])) {
  const name = `${library} ${scoped(scope)}`;

  test(`${name}: SCRIPT FLUSH`, async (t) => {
    const { client, limit } = await setUp(t, library, scope);
    const limiter = limit("30/year");
    let total = 0;
    for (let round = 0; round < 6; round++) {
      total += await admitted(limiter, 7);
      await (client.scriptFlush?.() ?? client.script("FLUSH"));
    }
    assert.equal(total, 30);
  });

  test(`${name}: a check whose reply is lost admits no more`, async (t) => {
    const { proxy, limit } = await setUp(t, library, scope);
    const limiter = limit("10/year", { onFailure: "deny" });
    const lost = loseOneReply(proxy, "c1,0");
    assert.equal(await limiter.allowAsync(), retries);
    assert.equal(lost.length, 1);
    await recovered(limiter);
    assert.equal(await admitted(limiter, 20), retries ? 8 : 9);
  });

  test(`${name}: a refund whose reply is lost counts once`, async (t) => {
    const { proxy, limit } = await setUp(t, library, scope);
    const limiter = limit("10/year", { onFailure: "deny" });
    const { atNs } = await limiter.checkAsync("", { cost: 10 });
    const lost = loseOneReply(proxy, "r3,");
    assert.equal(await limiter.refundAsync("", { cost: 3, chargedAtNs: atNs }), retries);
    assert.equal(lost.length, 1);
    await recovered(limiter);
    assert.equal(await admitted(limiter, 20), 3);
  });

  for (const outage of ["stop", "pause"]) {
    test(`${name}: ${outage}: raise is the default`, async (t) => {
      const { proxy, limit } = await setUp(t, library, scope);
      proxy[outage]();
      const errors = [];
      const limiter = limit("1/day", { timeoutMs: 50, onError: (error) => errors.push(error) });
      for (const verb of ["allowAsync", "resetAsync", "statusAsync"])
        await assert.rejects(
          limiter[verb](),
          (error) => error instanceof StoreError && error === errors.pop(),
        );
    });

    for (const [onFailure, verdicts] of [
      ["allow", [true, true, true]],
      ["deny", [false, false, false]],
      ["local", [true, true, false]],
      [new Limiter("1/day"), [true, false, false]],
    ]) {
      test(`${name}: ${outage}: ${onFailure.policy ?? onFailure} applies until the store is back`, async (t) => {
        const { proxy, limit } = await setUp(t, library, scope);
        const errors = [];
        const limiter = limit("2/day", { timeoutMs: 50, onFailure, onError: (error) => errors.push(error) });
        const end = proxy[outage]();
        const decisions = await Promise.all(verdicts.map(() => limiter.checkAsync()));
        assert.deepEqual(
          decisions.map(({ allowed, degraded }) => [allowed, degraded]),
          verdicts.map((verdict) => [verdict, true]),
        );
        assert.equal(await limiter.chargeAsync("", { cost: 0 }), false);
        assert.deepEqual(
          errors.map((error) => error instanceof StoreError),
          [true, true, true, true],
        );
        end();
        await recovered(limiter);
      });
    }
  }
}

for (const scope of SCOPES) {
  test(`the local limiter gets every call, ${scoped(scope)}`, async (t) => {
    const { proxy, limit } = await setUp(t, "ioredis", scope);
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

  test(`an outage does not queue every call for later, ${scoped(scope)}`, async (t) => {
    const { proxy, limit } = await setUp(t, "ioredis", scope);
    const limiter = limit("1000/year", { timeoutMs: 50, onFailure: "deny" });
    const end = proxy.pause();
    assert.equal(await admitted(limiter, 500), 0);
    end();
    assert.ok((await limit("1000/year").peekAsync()).remaining > 900);
  });

  test(`a degraded permit refunds nothing to the store, ${scoped(scope)}`, async (t) => {
    const { proxy, limit } = await setUp(t, "ioredis", scope);
    const [sure, limiter] = [limit("10/year"), limit("10/year", { timeoutMs: 50, onFailure: "allow" })];
    await sure.chargeAsync("", { cost: 10 });
    const end = proxy.pause();
    const permit = await limiter.acquire("", { cost: 5 });
    end();
    assert.equal(permit.decision.degraded, true);
    await permit.settle(0);
    assert.equal(await sure.allowAsync(), false);
  });
}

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

test("scoped calls stand when the fold after a reset fails", async (t) => {
  const { client, limit } = await setUp(t, "ioredis", "api");
  const limiter = limit("5/year");
  let folds = 0;
  for (const verb of ["eval", "evalsha"]) {
    const run = client[verb].bind(client);
    t.mock.method(client, verb, (...given) =>
      given.at(-1).includes("\n=") && ++folds ? Promise.reject(new Error("refused")) : run(...given),
    );
  }
  assert.equal(await admitted(limiter, 6), 5);
  assert.equal(await limiter.resetAsync(), true);
  assert.equal(await admitted(limiter, 6), 5);
  assert.equal(folds, 1);
});

test("onError gets the client's own error, and cannot change a decision", async (t) => {
  const { client, limit } = await setUp(t, "ioredis", "api");
  const warn = t.mock.method(console, "warn", () => {}).mock;
  const refusal = new Error("NOPERM");
  t.mock.method(client, "evalsha", () => Promise.reject(refusal));
  const causes = [];
  const onError = async ({ cause }) => assert.fail(`broken ${causes.push(cause)}`);
  assert.equal(await limit("1/day", { onFailure: "allow", onError }).allowAsync(), true);
  assert.deepEqual(causes, [refusal]);
  await until(() => warn.calls.some((call) => /onError failed.*broken 1/.test(call.arguments.join())));
});
