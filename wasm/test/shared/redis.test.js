import assert from "node:assert/strict";
import { randomUUID } from "node:crypto";
import { createRequire } from "node:module";
import { after, before, describe, test } from "node:test";
import { Limiter } from "tickgate";
import { rateLimit } from "tickgate/fetch";
import { RedisLimiter, StoredValueError } from "tickgate/redis";
import { LIBRARIES, portOf, readFixture, SCOPES, scoped } from "./clients.js";

const POLICY = "5/s burst=8; 30/10s sliding_window strict; 90 tokens/7s sliding_log";

const figures = (answer) =>
  answer?.toJSON ? [answer.toJSON(), answer.atNs, answer.resetAfterNs, answer.headers()] : (answer ?? true);

/** Calls of every kind on three keys, as a verb and its arguments. */
function* calls(count) {
  for (let step = 0; step < count; step++) {
    const nowNs = 1_800_000_000_000_000_000n + BigInt(step) * 37_000_001n;
    const cost = { requests: step % 3, tokens: (step * 7) % 20 };
    const others = [
      ["allow", { cost }],
      ["peek", { cost }],
      ["reserve", { cost, maxWaitMs: 2000 }],
      ["charge", { cost: { tokens: 9 } }],
      ["refund", { cost, chargedAtNs: nowNs - 3n * 37_000_001n }],
      ["block", { durationMs: 300 }],
      ["status", {}],
      ["reset", {}],
    ];
    const [verb, options] = others[step % 23] ?? ["check", { cost }];
    yield [verb, ["a", 7, "\ud800"][(step >> 1) % 3], { ...options, nowNs }];
  }
}

for (const [library, open] of Object.entries(LIBRARIES)) {
  for (const [kind, scope] of ["redis", "valkey", "cluster"].flatMap((kind) =>
    SCOPES.map((scope) => [kind, scope]),
  )) {
    describe(`${library} on ${kind}, ${scoped(scope)}`, () => {
      const fixture = readFixture(scope ? "redis-v2" : "redis-v1");
      let client;
      let close;
      before(async () => {
        [client, close] = await open(portOf(kind), kind === "cluster");
      });
      after(() => close());
      const limit = (policy, options) =>
        new RedisLimiter(client, policy, { scope, prefix: randomUUID(), timeoutMs: 30_000, ...options });

      test("every call agrees with a local limiter", async () => {
        const [shared, local] = [limit(POLICY), new Limiter(POLICY)];
        assert.deepEqual(shared.rules, local.rules);
        for (const [verb, ...given] of calls(300)) {
          assert.deepEqual(figures(await shared[`${verb}Async`](...given)), figures(local[verb](...given)));
        }
      });

      test("calls that are not awaited keep their order", async () => {
        const [shared, local, all] = [limit(POLICY), new Limiter(POLICY), [...calls(900)]];
        const answers = await Promise.all(all.map(([verb, ...given]) => shared[`${verb}Async`](...given)));
        assert.deepEqual(
          answers.map(figures),
          all.map(([verb, ...given]) => figures(local[verb](...given))),
        );
      });

      test("a released value opens", async () => {
        const prefix = randomUUID();
        await client.set(prefix + fixture.name, fixture.value);
        const status = await limit(fixture.policy, { prefix }).statusAsync(fixture.key, {
          nowNs: BigInt(fixture.nowNs),
        });
        assert.deepEqual(
          status.map((rule) => rule.used),
          fixture.used,
        );
      });

      test("a foreign or damaged value is left alone", async () => {
        const prefix = randomUUID();
        const limiter = limit(fixture.policy, { prefix, onFailure: "allow" });
        for (const [value, cause] of [
          ["42", /not written by tickgate/],
          [fixture.value.slice(0, -1), /damaged/],
        ]) {
          await client.set(prefix + fixture.name, value);
          const call = limiter.resetAsync(fixture.key, { now: 0 });
          await assert.rejects(
            call,
            (error) => error instanceof StoredValueError && cause.test(error.message),
          );
          assert.equal(await client.get(prefix + fixture.name), value);
        }
      });
    });
  }
}

for (const scope of SCOPES) {
  describe(`on one server, ${scoped(scope)}`, () => {
    let client;
    let close;
    before(async () => {
      [client, close] = await LIBRARIES.ioredis(portOf("redis"));
    });
    after(() => close());
    const limit = (policy, prefix = randomUUID()) =>
      new RedisLimiter(client, policy, { scope, prefix, timeoutMs: 30_000 });

    test("a flood on one key admits the limit, in few requests and a small value", async (t) => {
      const prefix = randomUUID();
      const limiter = limit("1000/year", prefix);
      const requests = t.mock.method(client, "evalsha").mock;
      const verdicts = await Promise.all(Array.from({ length: 20_000 }, () => limiter.allowAsync("hot")));
      assert.equal(verdicts.lastIndexOf(true), 999);
      assert.equal(verdicts.indexOf(false), 1000);
      assert.ok(requests.callCount() < 200);
      const [name] = await client.keys(`${prefix}:*`);
      assert.ok((await client.strlen(name)) < (scope ? 8000 : 700));
      assert.ok((await client.pttl(name)) > 0);
    });

    test("the longest log", async () => {
      const limiter = limit("1000/year sliding_log");
      let admitted = 0;
      for (let call = 0; call < 1020; call++) admitted += await limiter.allowAsync();
      assert.equal(admitted, 1000);
    });

    test("keys of any length and content stay apart", async () => {
      const limiter = limit("1/day");
      const keys = ["", " ", "\0", "{a}", "a\r\nb", "\ud800", "\ud801", Uint8Array.of(255), "é", 1, "01", -1];
      keys.push("x".repeat(1e6), `${"x".repeat(1e6)}y`);
      for (const key of keys) assert.equal(await limiter.allowAsync(key), true);
      for (const key of [...keys, "1", 1n]) assert.equal(await limiter.allowAsync(key), false);
    });

    test("bad arguments reach no store", async () => {
      const prefix = randomUUID();
      const limiter = limit("1/day", prefix);
      await assert.rejects(limiter.allowAsync(1.5), { name: "RangeError", message: /key/ });
      await assert.rejects(limiter.checkAsync("a", { cost: Number.NaN }), /cost/);
      await assert.rejects(limiter.reserveAsync("a", {}), /maxWaitMs/);
      await assert.rejects(limiter.refundAsync("a", { chargedAtNs: null }), /chargedAtNs/);
      await assert.rejects(limiter.blockAsync("a", { duration: 1 }), /unknown option/);
      assert.deepEqual(await client.keys(`${prefix}:*`), []);
      await limiter.checkAsync();
      await assert.rejects(limiter.checkAsync("a", { now: 1 }), /runs on its clock/);
    });

    test("bad options", () => {
      assert.throws(() => new RedisLimiter(Promise.resolve(client), "1/s"), /client must be.*got Promise/);
      assert.throws(() => limit("1001/day sliding_log"), /sliding_window strict/);
      assert.throws(() => limit("1/s", 5), /prefix/);
      assert.throws(() => new RedisLimiter(client, "1/s", { onError: "log" }), /onError/);
      assert.throws(() => new RedisLimiter(client, "1/s", { timeoutMs: 0 }), /timeoutMs/);
      assert.throws(() => new RedisLimiter(client, "1/s", { onFailure: "ignore" }), /onFailure/);
      assert.throws(
        () => new RedisLimiter(client, "1/s", { onFailure: new Limiter("1 tokens/s") }),
        /must count/,
      );
    });

    test("require works too", async () => {
      const required = createRequire(import.meta.url)("tickgate/redis");
      const limiter = new required.RedisLimiter(client, "1/day", {
        scope,
        prefix: randomUUID(),
        timeoutMs: 30_000,
      });
      assert.deepEqual([await limiter.allowAsync(), await limiter.allowAsync()], [true, false]);
    });

    test("middleware refunds a shared limit when another denies", async () => {
      const everyone = limit("10/year");
      const handler = rateLimit([{ limiter: everyone, key: "" }, limit("2/year")], () => new Response(), {
        key: "a",
      });
      const statuses = [];
      for (let request = 0; request < 4; request++)
        statuses.push((await handler(new Request("http://test/"))).status);
      assert.deepEqual(statuses, [200, 200, 429, 429]);
      assert.equal((await everyone.peekAsync()).remaining, 8);
    });

    test("waiters go in order, and never ahead of the rate", async () => {
      const limiter = limit("100/s leaky_bucket");
      const permits = await Promise.all(Array.from({ length: 20 }, () => limiter.acquire()));
      const times = permits.map((permit) => permit.decision.atNs);
      assert.ok(times.slice(1).every((time, index) => time - times[index] >= 10_000_000n));
    });

    test("a waiter sees a settlement made elsewhere, and giving up costs nothing", async () => {
      const prefix = randomUUID();
      const [here, elsewhere] = [limit("10/year", prefix), limit("10/year", prefix)];
      const permit = await elsewhere.acquire("", { cost: 10 });
      await assert.rejects(here.acquire("", { timeoutMs: 20 }), { name: "TimeoutError" });
      const waiting = here.acquire("", { cost: 4, timeoutMs: 60_000 });
      await permit.settle(5);
      assert.equal((await waiting).decision.remaining, 1);
    });
  });
}
