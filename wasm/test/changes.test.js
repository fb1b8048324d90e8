// What JavaScript adds to a change of policy. The vectors have the arithmetic.

import assert from "node:assert/strict";
import { test } from "node:test";
import { install } from "@sinonjs/fake-timers";
import { Limiter } from "tickgate";
import { rateLimit } from "tickgate/fetch";

const DAY = 86_400_000;

function admitted(limiter, tries = 200) {
  return Array.from({ length: tries }, () => limiter.allow("acme")).filter(Boolean).length;
}

const WAYS = {
  setPolicy: (limiter, policy) => limiter.setPolicy(policy) ?? limiter,
  withPolicy: (limiter, policy) => limiter.withPolicy(policy),
  carry: (limiter, policy) => new Limiter(policy, { snapshot: limiter.snapshot(), carry: true }),
};

for (const [name, change] of Object.entries(WAYS)) {
  test(`what is used comes along through ${name}`, () => {
    for (const [policy, more] of Object.entries({ "19/day": 0, "50/day": 30, "50/day fixed_window": 30 })) {
      const old = new Limiter("20/day");
      assert.equal(admitted(old), 20);
      const limiter = change(old, policy);
      assert.deepEqual(
        [limiter.policy, limiter.rules],
        [new Limiter(policy).policy, new Limiter(policy).rules],
      );
      assert.equal(admitted(limiter), more);
    }
  });

  test(`a bad policy given to ${name} changes nothing`, () => {
    const limiter = new Limiter("2/day");
    limiter.allow("acme");
    const before = [limiter.policy, limiter.snapshot()];
    assert.throws(() => change(limiter, "10/fortnight"), /^RangeError: .*expected a time/);
    assert.throws(() => change(limiter, "5/7min fixed_window calendar"), /^RangeError: .*calendar/);
    assert.throws(() => change(limiter, undefined), /^TypeError: policy must be a string/);
    assert.deepEqual([limiter.policy, limiter.snapshot()], before);
    assert.equal(admitted(limiter), 1);
  });
}

test("a policy that the bounds cannot hold is refused, each time", () => {
  const limiter = new Limiter("2/day", { maxBytes: 100_000 });
  for (const method of ["setPolicy", "withPolicy", "setPolicy"])
    assert.throws(() => limiter[method]("100k/day sliding_log"), /maxBytes must hold at least one key/);
  assert.equal(admitted(limiter), 2);
});

test("carry is asked for in so many words", () => {
  const snapshot = new Limiter("1/s").snapshot();
  assert.throws(() => new Limiter("2/s", { snapshot }), /carry: true/);
  assert.throws(() => new Limiter("2/s", { snapshot, carry: "no" }), /carry must be a boolean/);
});

test("handles share keys and time, and keep their own policies", () => {
  const free = new Limiter("2/day", { algorithm: "sliding_log" });
  const handles = [free, free.withPolicy("5/day"), free.withPolicy("5/day")];
  free.setPolicy("3/day");
  handles[2].setPolicy("9/day");
  assert.deepEqual(
    handles.map((each) => each.policy),
    [3, 5, 9].map((limit) => `${limit}/day sliding_log`),
  );
  assert.deepEqual(
    [...handles, free].map((each) => admitted(each)),
    [3, 2, 4, 0],
  );
  assert.deepEqual(handles[1].stats(), { keys: 1, admissions: 9, denials: 791, evictions: 0, refusals: 0 });
  assert.throws(() => handles[1].allow("acme", { now: 0 }), /runs on its clock/);
  const reopened = new Limiter(handles[1].policy, { snapshot: handles[1].snapshot() });
  assert.equal(reopened.status("acme")[0].used, 9);
});

test("a call with no cost is still checked after a change to several units", () => {
  const limiter = new Limiter("1000/day");
  admitted(limiter);
  limiter.setPolicy("1000/day; 5 tokens/day");
  assert.throws(() => limiter.allow("acme"), /leaves out a unit/);
  assert.throws(() => limiter.withPolicy("1/s; 5 tokens/day").check("acme"), /leaves out a unit/);
});

test("handles and decisions outlast the policies that a limiter keeps at hand", () => {
  const limiter = new Limiter("1/day");
  const handles = Array.from({ length: 1_000 }, (_, index) =>
    limiter.withPolicy(`${index + 1}/day fixed_window`),
  );
  const decisions = handles.map((each) => each.check("acme", { cost: { requests: 1 } }));
  for (let limit = 1; limit <= 600; limit++) limiter.withPolicy(`${limit}/hour`);
  assert.ok(decisions.every((decision) => decision.allowed && decision.remaining === 0));
  assert.equal(decisions[6].headers({ name: "plan" })["RateLimit-Policy"], '"plan";q=7;w=86400');
  assert.equal(handles[999].status("acme")[0].used, 1_000);
});

/** Runs `scenario` in virtual time, with a function that starts a waiter and tells how it has ended. */
function waiting(name, scenario) {
  test(name, async (t) => {
    const clock = install({
      now: 1_700_000_000_000,
      toFake: ["setTimeout", "clearTimeout", "Date", "performance"],
    });
    t.after(() => clock.uninstall());
    await scenario(clock, (limiter, key, cost) => {
      const waiter = {};
      limiter.acquire(key, { cost }).then(
        (permit) => Object.assign(waiter, { permit }),
        (error) => Object.assign(waiter, { error }),
      );
      return waiter;
    });
  });
}

waiting("waiters of every key see a rise at once", async (clock, wait) => {
  const limiter = new Limiter("1/day");
  const waiters = Array.from({ length: 1_000 }, (_, index) => wait(limiter, Math.floor(index / 100)));
  await clock.tickAsync(0);
  assert.equal(waiters.filter(({ permit }) => permit).length, 10);
  limiter.setPolicy("60/day");
  await clock.tickAsync(0);
  assert.ok(waiters.every(({ permit }, index) => Boolean(permit) === index % 100 < 60));
});

waiting("a cut holds waiters, and fails those that cannot fit", async (clock, wait) => {
  const limiter = new Limiter("10/10s");
  limiter.allow("", { cost: 10 });
  const [large, small] = [wait(limiter, "", 5), wait(limiter, "", 1)];
  limiter.setPolicy("2/10s");
  await clock.tickAsync(8_999);
  assert.match(`${large.error}`, /can ever admit/);
  assert.equal(small.permit, undefined);
  await clock.tickAsync(2);
  assert.ok(small.permit);
});

waiting("handles share one line", async (clock, wait) => {
  const free = new Limiter("1/day fixed_window");
  const pro = free.withPolicy("3/day fixed_window");
  const chargedAtNs = pro.check("", { cost: 3 }).atNs;
  const waiters = [pro, free, pro].map((each) => wait(each, ""));
  const limits = () => waiters.map(({ permit }) => permit?.decision.rules[0].limit);
  free.refund("", { chargedAtNs });
  await clock.tickAsync(0);
  assert.deepEqual(limits(), [3, undefined, undefined]);
  await clock.tickAsync(DAY + 1);
  assert.deepEqual(limits(), [3, 1, 3]);
});

waiting("waiters and permits keep their costs when units change", async (clock, wait) => {
  const limiter = new Limiter("100 tokens/day; 9 bytes/day");
  const [first, second] = [80, 50].map((tokens) => wait(limiter, "", { tokens, bytes: 1 }));
  limiter.setPolicy("7/day; 200 tokens/day");
  await clock.tickAsync(0);
  first.permit.settle({ tokens: 10, bytes: 9 });
  second.permit.settle({ tokens: 55 });
  assert.deepEqual(
    limiter.status().map(({ used }) => used),
    [1, 65],
  );
  const stuck = wait(limiter, "", { tokens: 200 });
  limiter.setPolicy("5 images/day");
  await clock.tickAsync(0);
  assert.match(`${stuck.error}`, /images/);
});

test("middleware tells of the policy of the moment", async () => {
  const limiter = new Limiter("1/day");
  const limits = [
    { limiter, name: "plan" },
    { limiter: "9/day", name: "all" },
  ];
  const handler = rateLimit(limits, () => new Response(), { key: "k" });
  const get = async () => {
    const { status, headers } = await handler(new Request("http://localhost/"));
    return `${status} ${headers.get("RateLimit-Policy").replaceAll(";w=86400", "")}`;
  };
  assert.deepEqual([await get(), await get()], ['200 "plan";q=1, "all";q=9', '429 "plan";q=1, "all";q=9']);
  limiter.setPolicy("2/day; 5/day sliding_log");
  assert.equal(await get(), '200 "plan-1";q=2, "plan-2";q=5, "all";q=9');
});
