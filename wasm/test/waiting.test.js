import assert from "node:assert/strict";
import { getEventListeners } from "node:events";
import { afterEach, beforeEach, test } from "node:test";
import { install } from "@sinonjs/fake-timers";
import { Limiter } from "tickgate";

const START = 1_700_000_000_000;
let clock;
let events;

const fake = (...more) => install({ now: START, toFake: ["setTimeout", "clearTimeout", "Date", ...more] });

beforeEach(() => {
  clock = fake("performance");
  events = [];
});

afterEach(() => {
  const timers = clock.countTimers();
  clock.uninstall();
  assert.equal(timers, 0);
});

/** Starts a waiter, which records when and how it ends. */
function wait(limiter, name, options, key = "key") {
  const record = (suffix) => events.push(`${name}@${Date.now() - START}${suffix}`);
  limiter.acquire(key, options).then(
    () => record(""),
    (error) => record(` ${error.name}`),
  );
}

async function expectEvents(...expected) {
  await clock.runAllAsync();
  assert.deepEqual(events, expected);
}

test("first come, first served: small costs do not starve a large one", async () => {
  const limiter = new Limiter("10/s");
  wait(limiter, "first", { cost: 8 }, 1);
  wait(limiter, "large", { cost: 10 }, "1");
  wait(limiter, "small", { cost: 1 }, Uint8Array.of(49));
  wait(limiter, "other", { cost: 1 }, 2);
  await expectEvents("first@0", "other@0", "large@800", "small@900");
});

test("a rate above one a millisecond is kept, in order, and never passed", async () => {
  const limiter = new Limiter("4000/s leaky_bucket");
  for (let index = 0; index < 400; index++) wait(limiter, index);
  await expectEvents(...Array.from({ length: 400 }, (_, index) => `${index}@${Math.ceil(index / 4)}`));
});

test("a timeout or an abort loses nothing", async () => {
  const limiter = new Limiter("1/s");
  const controller = new AbortController();
  wait(limiter, "a");
  wait(limiter, "head", { timeoutMs: 300 });
  wait(limiter, "behind", { timeoutMs: 100 });
  wait(limiter, "atOnce", { timeoutMs: 0 });
  wait(limiter, "aborted", { signal: controller.signal });
  wait(limiter, "last", { timeoutMs: 1000 });
  setTimeout(() => controller.abort(), 500);
  await expectEvents(
    "a@0",
    "atOnce@0 TimeoutError",
    "behind@100 TimeoutError",
    "head@300 TimeoutError",
    "aborted@500 AbortError",
    "last@1000",
  );
});

test("an abort after the booking refunds it", async () => {
  const limiter = new Limiter("1/s");
  const controller = new AbortController();
  limiter.allow("key");
  wait(limiter, "booked", { signal: controller.signal });
  wait(limiter, "next");
  setTimeout(() => controller.abort(), 998);
  await expectEvents("booked@998 AbortError", "next@1000");
});

test("many waiters put one listener on a signal, and get its reason", async () => {
  const limiter = new Limiter("1/s");
  const controller = new AbortController();
  limiter.allow();
  const waiters = Promise.allSettled(
    Array.from({ length: 50 }, () => limiter.acquire("", { signal: controller.signal })),
  );
  assert.equal(getEventListeners(controller.signal, "abort").length, 1);
  controller.abort("stop");
  assert.deepEqual(await waiters, Array(50).fill({ status: "rejected", reason: "stop" }));
});

test("those who stay keep their order when most of the line leaves", async () => {
  const limiter = new Limiter("1/s");
  const controller = new AbortController();
  for (let index = 0; index < 40; index++) {
    if (index % 10 === 9) wait(limiter, index);
    else limiter.acquire("key", { signal: controller.signal }).catch(() => {});
  }
  setTimeout(() => controller.abort(), 10);
  await expectEvents("9@1000", "19@2000", "29@3000", "39@4000");
});

test("what cannot succeed fails at once, even behind others", async () => {
  const limiter = new Limiter("2/s");
  wait(limiter, "early", { signal: AbortSignal.abort() });
  wait(limiter, "a", { cost: 2 });
  wait(limiter, "b", { cost: 2 });
  wait(limiter, "huge", { cost: 3 });
  wait(limiter, "nan", { timeoutMs: NaN });
  wait(limiter, "signal", { signal: {} });
  await expectEvents(
    "early@0 AbortError",
    "a@0",
    "huge@0 RangeError",
    "nan@0 RangeError",
    "signal@0 TypeError",
    "b@1000",
  );
});

test("a settlement, a refund and a reset wake waiters, and a block holds them", async () => {
  const limiter = new Limiter("10/day; 100 tokens/day fixed_window");
  const permit = await limiter.acquire("key", { cost: { tokens: 100 } });
  for (const name of ["settled", "refunded", "reset"])
    wait(limiter, name, { cost: { tokens: 50 }, timeoutMs: 5000 });
  setTimeout(() => permit.settle({ tokens: 50 }), 100);
  setTimeout(() => {
    limiter.block("key", { durationMs: 700 });
    limiter.refund("key", { cost: { tokens: 50 }, chargedAtNs: permit.decision.atNs });
  }, 200);
  setTimeout(() => limiter.reset("key"), 2000);
  await expectEvents("settled@100", "refunded@900", "reset@2000");
});

test("a permit settles once, in either direction", async () => {
  const limiter = new Limiter("100 tokens/day");
  const [more, less] = [await limiter.acquire("", { cost: 10 }), await limiter.acquire("", { cost: 10 })];
  assert.throws(() => more.settle(-1), /cost/);
  more.settle(25);
  less.settle({ tokens: 4 });
  assert.throws(() => less.settle(4), /already settled/);
  assert.equal(limiter.status()[0].used, 29);
});

test("a wait may be longer than 2^31 ms", async () => {
  const limiter = new Limiter("1/year");
  wait(limiter, "a");
  wait(limiter, "b");
  wait(limiter, "c", { timeoutMs: 2 ** 32 });
  await expectEvents("a@0", `c@${2 ** 32} TimeoutError`, `b@${365 * 86_400_000}`);
});

test("the clock never steps back, and follows a jump ahead", () => {
  const limiter = new Limiter("1/s");
  limiter.allow();
  clock.setSystemTime(START - 3_600_000);
  clock.tick(400);
  assert.equal(limiter.check().retryAfterMs, 600);
  clock.setSystemTime(START + 1000);
  assert.equal(limiter.allow(), true);
});

test("fake timers that leave `performance` alone move the clock too", async () => {
  clock.uninstall();
  clock = fake();
  const limiter = new Limiter("1/hour");
  limiter.allow("key");
  wait(limiter, "a");
  await clock.tickAsync(3_500_000);
  assert.equal(events.length, 0);
  await clock.tickAsync(100_010);
  assert.equal(events.length, 1);
});

test("a step of the wall clock times nobody out", async () => {
  const limiter = new Limiter("1/day");
  limiter.allow("key");
  wait(limiter, "a", { timeoutMs: 1000 });
  await clock.tickAsync(100);
  clock.setSystemTime(START + 3_600_100);
  limiter.refund("key", { cost: 0, chargedAtNs: 0n });
  await expectEvents("a@3601000 TimeoutError");
});
