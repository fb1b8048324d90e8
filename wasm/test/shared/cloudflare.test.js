import assert from "node:assert/strict";
import { mkdtempSync, rmSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { after, before, describe, test } from "node:test";
import { DurableLimiter } from "tickgate/cloudflare";
import { startWorker } from "../support/workerd.js";
import { readFixture, SCOPES, scoped, until } from "./clients.js";

const storage = mkdtempSync(join(tmpdir(), "tickgate-objects-"));
const durableObjects = { LIMITER: "LimiterObject", OPEN: "OpenObject" };

let worker;
const start = async () => {
  worker = await startWorker(`${import.meta.dirname}/worker.js`, { durableObjects, storage });
};
before(start);
after(async () => {
  await worker.stop();
  rmSync(storage, { recursive: true });
});

const post = async (path, body = null) =>
  (await worker.fetch(path, { method: "POST", body: JSON.stringify(body) })).json();

/** Calls on one key, and commands for its object. */
async function subjectIn(scope, policy, key, { now, binding, options } = {}) {
  let name;
  const spy = {
    idFromName(given) {
      name = given;
    },
  };
  await new DurableLimiter(spy, policy, { scope, onFailure: "deny" }).resetAsync(key, { now });
  return {
    call: (verb, given) =>
      post("/call", { policy, key, verb, given, binding, options: { scope, ...options } }),
    object: (command, body) => post(`/${command}?name=${encodeURIComponent(name)}`, body),
  };
}

async function admitted({ call }, count) {
  const verdicts = await Promise.all(Array.from({ length: count }, () => call("allowAsync")));
  assert.ok(
    verdicts.every((verdict) => typeof verdict === "boolean"),
    JSON.stringify(verdicts),
  );
  return verdicts.filter(Boolean).length;
}

for (const scope of SCOPES) {
  describe(scoped(scope), () => {
    const subject = (...given) => subjectIn(scope, ...given);

    test("concurrent requests admit exactly the limit, for each key and policy", async () => {
      for (const [policy, key] of [
        ["30/year", "a"],
        ["30/year", "b".repeat(5000)],
        ["30/year sliding_log; 40/year", scope ? "c" : "a"],
      ]) {
        assert.equal(await admitted(await subject(policy, key, { binding: "LIMITER" }), 50), 30);
      }
    });

    test("a limit holds after workerd is killed and started again", async () => {
      const key = await subject("30/year", "killed", { binding: "LIMITER" });
      assert.equal(await admitted(key, 20), 20);
      await worker.stop();
      await start();
      assert.equal(await admitted(key, 20), 10);
    });

    test("a limit holds after its object is evicted", async () => {
      const key = await subject("3/year", "evicted");
      assert.equal(await admitted(key, 2), 2);
      assert.match((await key.object("evict")).error, /abort/);
      assert.equal(await admitted(key, 2), 1);
    });

    test("storage is cleared once the key is idle", async () => {
      const key = await subject("5/100ms", "idle");
      assert.equal(await admitted(key, 1), 1);
      await until(async () => Object.keys((await key.object("list")).entries).length === 0);
      assert.equal((await key.object("list")).alarm, null);
    });

    test("an alarm that comes too soon is set again, and a reset brings it forward", async () => {
      const key = await subject("1/day", "blocked");
      await key.call("blockAsync", { durationMs: 100 * 86_400_000 });
      const { entries, alarm } = await key.object("list");
      assert.ok(alarm > Date.now() + 100 * 86_400_000);
      await key.object("alarm", Date.now());
      await until(async () => (await key.object("list")).alarm === alarm);
      assert.deepEqual((await key.object("list")).entries, entries);
      await key.call("resetAsync");
      await until(async () => Object.keys((await key.object("list")).entries).length === 0);
    });

    test("the largest debt gets an alarm", async () => {
      const key = await subject("1/100 years", "debt");
      assert.equal(await key.call("chargeAsync", { cost: 999 }), true);
      assert.ok((await key.object("list")).alarm > Date.now());
    });

    test("reads and denials store nothing", async () => {
      const key = await subject("1/year", "denied");
      assert.equal((await key.call("peekAsync")).allowed, true);
      assert.deepEqual(await key.object("list"), { entries: {}, alarm: null });
      await key.call("allowAsync");
      const stored = await key.object("list");
      assert.equal(await admitted(key, 50), 0);
      assert.deepEqual(await key.object("list"), stored);
    });

    test("a released record opens, and a damaged one is left alone", async () => {
      const fixture = readFixture(`durable-object-v${scope ? 2 : 1}`);
      const key = await subject(fixture.policy, fixture.key, { now: 0, options: { onFailure: "allow" } });
      await key.object("put", fixture.entries);
      const status = await key.call("statusAsync", { nowNs: fixture.nowNs });
      assert.deepEqual(
        status.map((rule) => rule.used),
        fixture.used,
      );
      const { log } = fixture.entries.tickgate;
      for (const [tickgate, cause] of [
        [{ log: log.replace("=VEtH", "=VEtI") }, /damaged/],
        [{ log: log.slice(0, -3) }, /damaged/],
        [{ log: log.replace(/\/\d/, "/3") }, /another format version/],
        [null, /not written by tickgate/],
      ]) {
        await key.object("put", { tickgate });
        const { error } = await key.call("resetAsync", { nowNs: fixture.nowNs });
        assert.match(error, /^StoredValueError/);
        assert.match(error, cause);
        assert.deepEqual((await key.object("list")).entries, { tickgate });
      }
    });

    for (const fault of ["throw", "hang"]) {
      test(`when the object fails (${fault}), the choice applies until it is back`, async () => {
        const choosing = (onFailure) => subject("1/year", fault, { options: { onFailure, timeoutMs: 100 } });
        const raising = await choosing("raise");
        await raising.object("fault", fault);
        assert.match((await raising.call("allowAsync")).error, /^StoreError: the Durable Object/);
        for (const [choice, verdicts] of Object.entries({
          allow: [true, true],
          deny: [false],
          local: [true, false],
        })) {
          for (const verdict of verdicts) {
            const { allowed, degraded } = await (await choosing(choice)).call("checkAsync");
            assert.deepEqual([allowed, degraded], [verdict, true]);
          }
        }
        await raising.object("fault", null);
        await until(async () => !(await (await choosing("deny")).call("peekAsync")).degraded);
      });
    }

    test("waiters of different requests keep to the rate", async () => {
      const key = await subject("50/s leaky_bucket", "paced");
      const times = await Promise.all(Array.from({ length: 8 }, () => key.call("acquire")));
      const sorted = times.map(BigInt).sort();
      assert.ok(sorted.slice(1).every((time, index) => time - sorted[index] >= 20_000_000n));
    });

    test("waiters share requests to the object", async () => {
      const key = await subject("1000000/s", "many");
      assert.equal(await key.call("acquireMany", 500), 500);
      assert.ok((await key.object("requests")) < 50);
    });
  });
}

test("requests under two policies of a scope admit the larger limit between them, and share a block", async () => {
  const plans = await Promise.all(["20/year", "30/year"].map((policy) => subjectIn("api", policy, "plans")));
  const [smaller, larger] = await Promise.all(plans.map((plan) => admitted(plan, 50)));
  assert.equal(smaller + larger, 30);
  assert.ok(smaller <= 20);
  await plans[0].call("blockAsync", { durationMs: 86_400_000 });
  assert.equal((await (await subjectIn("api", "9/s", "plans")).call("checkAsync")).reason, "closed");
});

test("a flood of requests on a scoped key seldom reaches its object", async () => {
  const key = await subjectIn("api", "1/year", "flooded");
  const start = performance.now();
  for (let request = 0; request < 300; request++) assert.equal(await key.call("allowAsync"), request === 0);
  // Eight denials make a flood, and then it asks every 50 ms.
  assert.ok((await key.object("requests")) <= 11 + (performance.now() - start) / 50);
  await key.call("resetAsync");
  assert.equal(await admitted(key, 5), 1);
});

test("a missing binding is named", () => {
  assert.throws(() => new DurableLimiter(undefined, "1/s"), /namespace must be a Durable Object binding/);
});
