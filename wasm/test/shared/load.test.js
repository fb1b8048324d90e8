// A process's own load never switches a limit off, and outages go as in every language.

import assert from "node:assert/strict";
import { randomUUID } from "node:crypto";
import { after, before, test } from "node:test";
import { setTimeout as sleep } from "node:timers/promises";
import { DurableLimiter, LimiterObject } from "tickgate/cloudflare";
import { rateLimit } from "tickgate/fetch";
import { RedisLimiter, StoredValueError, StoreError } from "tickgate/redis";
import { play } from "../support/scenarios.js";
import { LIBRARIES, portOf, SCOPES, scoped, until } from "./clients.js";

let client;
let close;
before(async () => {
  [client, close] = await LIBRARIES.ioredis(portOf("redis"));
});
after(() => close());

/** Each makes limiters whose commands first wait for `before()`, and end with its result if it has one. */
const STORES = {
  Redis(policy, options, before = () => {}) {
    const through =
      (verb) =>
      async (...given) =>
        (await before()) ?? client[verb](...given);
    const wrapped = Object.assign(Object.create(client), {
      eval: through("eval"),
      evalsha: through("evalsha"),
    });
    return new RedisLimiter(wrapped, policy, { prefix: randomUUID(), ...options });
  },
  "Durable Objects"(policy, options, before = () => {}) {
    const [storages, nothing] = [new Map(), async () => null];
    let last;
    const get = (name) => ({
      async fetch(url, init) {
        const result = await before();
        if (result) return new Response(result, { status: 409 });
        const stored = storages.get(name) ?? storages.set(name, new Map()).get(name);
        const storage = { get: (key) => stored.get(key), put: (...entry) => stored.set(...entry) };
        const object = new LimiterObject({ storage: { ...storage, getAlarm: nothing, setAlarm: nothing } });
        // The runtime lets one request in at a time.
        last = Promise.resolve(last).then(() => object.fetch(new Request(url, init)));
        return last;
      },
    });
    return new DurableLimiter({ idFromName: (name) => name, get }, policy, options);
  },
};

const many = (length, make) => Promise.all(Array.from({ length }, (_, index) => make(index)));
const tally = (decisions) =>
  ["allowed", "degraded"].map((field) => decisions.filter((each) => each[field]).length);

for (const [kind, scope] of Object.keys(STORES).flatMap((kind) => SCOPES.map((scope) => [kind, scope]))) {
  const store = `${kind} ${scoped(scope)}`;
  const limit = (policy, options, before) => STORES[kind](policy, { scope, ...options }, before);

  test(`${store}: a queue that outlasts the timeout is no outage`, async () => {
    const limiter = limit("100/year", { onFailure: "allow", timeoutMs: 400 }, () => sleep(20));
    assert.deepEqual(tally(await many(20_000, () => limiter.checkAsync())), [100, 0]);
  });

  test(`${store}: nor is an event loop that is blocked`, async () => {
    const limiter = limit("1/year", { onFailure: "allow", timeoutMs: 400 }, () => sleep(1));
    const decisions = many(10, () => limiter.checkAsync());
    await null;
    Atomics.wait(new Int32Array(new SharedArrayBuffer(4)), 0, 0, 600);
    assert.deepEqual(tally(await decisions), [1, 0]);
  });

  test(`${store}: waiters share round trips, even with no time to wait`, async () => {
    for (const timeoutMs of [60_000, 0]) {
      let trips = 0;
      const limiter = limit("1000000/s", { timeoutMs: 30_000 }, () => sleep(5, void trips++));
      const permits = await many(500, () => limiter.acquire("", { timeoutMs }));
      assert.deepEqual(tally(permits.map((permit) => permit.decision)), [500, 0]);
      assert.ok(trips < 20, `${trips}`);
    }
  });

  test(`${store}: a limited client takes no service quota from others, in either order`, async () => {
    for (const order of ["slice", "toReversed"]) {
      const [service, each] = ["100/year", "5/year"].map((policy) => limit(policy, { timeoutMs: 30_000 }));
      const limits = [{ limiter: service, key: "" }, each][order]();
      const handler = rateLimit(limits, () => new Response(), { address: (_, peer) => peer });
      const admitted = async (count, peer) =>
        (await many(count, (index) => handler(new Request("http://test/"), peer(index)))).filter(
          ({ ok }) => ok,
        ).length;
      const both = [admitted(200, () => "6.6.6.6"), admitted(95, (host) => `192.0.2.${host}`)];
      assert.deepEqual(await Promise.all(both), [5, 95]);
    }
  });
}

for (const scope of SCOPES) {
  test(`Redis ${scoped(scope)}: calls on many keys do not queue in the client`, async () => {
    const limiter = STORES.Redis("1/year", { scope, onFailure: "allow" });
    assert.deepEqual(tally(await many(40_000, (call) => limiter.checkAsync(call >> 1))), [20_000, 0]);
  });

  test(`the outage scenarios, ${scoped(scope)}`, (t) => playOutages(t, scope));
}

test("Durable Objects: one that is overloaded denies", async (t) => {
  t.mock.method(console, "warn", () => {});
  const overloaded = () =>
    Promise.reject(Object.assign(new Error("too many requests"), { overloaded: true }));
  const limiter = STORES["Durable Objects"]("1/year", { onFailure: "allow" }, overloaded);
  assert.deepEqual(tally([await limiter.checkAsync()]), [0, 1]);
});

test("the start and the end of an outage are each logged once", async (t) => {
  const warn = t.mock.method(console, "warn", () => {}).mock;
  let calls = 0;
  const limiter = STORES.Redis("9/year", { onFailure: "allow" }, () => assert.ok(++calls > 3, "refused"));
  for (let call = 0; call < 6; call++) await limiter.checkAsync();
  assert.deepEqual(
    warn.calls.map((call) => /degraded: Redis failed.*refused/.test(call.arguments[0])),
    [true, false],
  );
});

async function playOutages(t, scope) {
  t.mock.method(console, "warn", () => {});
  let [limiter, state, wasAsked] = [];
  const STATES = {
    up() {},
    down: () => Promise.reject(new Error("refused")),
    silent: () => new Promise(() => {}),
    crowded: () => Promise.reject(new Error("The queue is full")),
    foreign: () => (scope ? "1,0,1\n!" : "!"),
  };
  const spell = (result) => {
    if (result.allowed === undefined) return result[0]?.used ?? result;
    return `${result.allowed ? "yes" : `no ${result.reason}`}${result.degraded ? " degraded" : ""}`;
  };
  const failure = (error) =>
    error instanceof StoredValueError ? "bad value" : error instanceof StoreError ? "error" : error;
  const call = (verb, options) => limiter[`${verb}Async`]("", options).then(spell, failure);
  await play("outages", {
    limiter(onFailure, ...text) {
      state = "up";
      limiter = STORES.Redis(text.join(" "), { scope, onFailure, timeoutMs: 400 }, () => {
        wasAsked = true;
        return STATES[state]();
      });
    },
    store(next) {
      state = next;
    },
    asked() {
      const answer = wasAsked;
      wasAsked = false;
      return answer;
    },
    recover: () => until(async () => !(await limiter.peekAsync()).degraded),
    check: (cost) => call("check", { cost: Number(cost) }),
    peek: (cost) => call("peek", { cost: Number(cost) }),
    charge: (cost) => call("charge", { cost: Number(cost) }),
    block: () => call("block", { durationMs: 60_000 }),
    reset: () => call("reset"),
    status: () => call("status"),
  });
}
