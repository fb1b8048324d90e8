import assert from "node:assert/strict";
import { test } from "node:test";
import { inspect } from "node:util";
import { runInNewContext } from "node:vm";
import { Limiter } from "tickgate";

test("rules describe the policy, and cannot be changed", () => {
  const { rules } = new Limiter("3/1500us; 10k Tokens/year fixed_window calendar", {
    algorithm: "sliding_log",
  });
  assert.deepEqual(rules, [
    { limit: 3, periodMs: 1.5, periodNs: 1_500_000n, unit: "requests", algorithm: "sliding_log" },
    {
      limit: 10_000,
      periodMs: 31_536e6,
      periodNs: 31_536n * 10n ** 12n,
      unit: "tokens",
      algorithm: "fixed_window",
    },
  ]);
  assert.ok([rules, ...rules].every(Object.isFrozen));
  assert.equal(new Limiter("1/3153599999999999999ns").rules[0].periodNs, 3_153_599_999_999_999_999n);
});

test("a decision logs, and passes through JSON", () => {
  const limiter = new Limiter("3/s; 10 tokens/minute fixed_window");
  const decision = limiter.check("a", { cost: { tokens: 4 }, now: 7 });
  assert.deepEqual(JSON.parse(JSON.stringify(decision)), {
    allowed: true,
    remaining: 2,
    retryAfterMs: 0,
    resetAfterMs: 60_000,
    delayMs: 0,
    reason: null,
    rule: 0,
    degraded: false,
    rules: [
      { unit: "requests", limit: 3, remaining: 2 },
      { unit: "tokens", limit: 10, remaining: 6 },
    ],
  });
  assert.match(inspect(decision), /allowed: true,\s+remaining: 2/);
  assert.equal(decision.atNs, 7_000_000n);
});

test("milliseconds are rounded up, and nanoseconds are exact", () => {
  const limiter = new Limiter("3/s burst=1");
  const nowNs = 2n ** 62n + 1n;
  limiter.allow("a", { nowNs });
  const denied = limiter.check("a", { nowNs });
  assert.deepEqual(
    [denied.retryAfterMs, denied.retryAfterNs, denied.atNs, denied.reason],
    [334, 333_333_334n, null, "limit"],
  );
  const booked = limiter.reserve("a", { nowNs, maxWaitMs: 334 });
  assert.deepEqual([booked.delayMs, booked.delayNs, booked.atNs], [334, 333_333_334n, nowNs + 333_333_334n]);
  assert.equal(limiter.check("a", { nowNs }).reason, "closed");
  const never = limiter.check("b", { nowNs, cost: 2 });
  assert.deepEqual([never.retryAfterMs, never.retryAfterNs, never.reason], [null, null, "never"]);
});

test("headers come in each style, also after later calls", () => {
  const limiter = new Limiter("1/minute fixed_window");
  const [first, second] = [1000, 1500].map((now) => limiter.check("a", { now }));
  assert.deepEqual(first.headers({ name: 'a"b' }), {
    "RateLimit-Policy": '"a\\"b";q=1;w=60',
    RateLimit: '"a\\"b";r=0;t=60',
  });
  assert.deepEqual(second.headers({ style: "x-ratelimit" }), {
    "X-RateLimit-Limit": "1",
    "X-RateLimit-Remaining": "0",
    "X-RateLimit-Reset": "61",
    "Retry-After": "60",
  });
  assert.deepEqual(first.headers({ style: "retry-after" }), {});
  assert.throws(() => first.headers({ name: "a\r\nb" }), /name must be printable/);
});

test("spellings of a key are one key, and other keys differ", () => {
  const bytes = (text) => new TextEncoder().encode(text);
  const long = "é".repeat(5000);
  const groups = [
    [1, "1", 1n, bytes("1"), runInNewContext("Uint8Array.of(49)")],
    [-5, "-5"],
    [undefined, "", bytes("")],
    [0, -0, "0"],
    ["01"],
    ["é", Buffer.from("é")],
    [Uint8Array.of(0xe9)],
    ["\u0161"],
    ["a"],
    ["a\0"],
    ["😀", bytes("😀")],
    ["\ud800", Uint8Array.of(0xed, 0xa0, 0x80)],
    ["\ud801"],
    ["\ufffd"],
    ["\ude00\ud83d"],
    [long, bytes(long)],
    [`${long}\ud800`],
    [`${long}\udc00`],
    ...[3, 4, 5, 8, 9, 15, 16, 17, 48, 49, 256, 257].flatMap((length) =>
      ["x", "y"].map((end) => end.padStart(length, "abcdefg")).map((key) => [key, bytes(key)]),
    ),
  ];
  const limiter = new Limiter("1/day");
  for (const group of groups) {
    assert.deepEqual(
      group.map((key) => limiter.allow(key)),
      group.map((_, index) => index === 0),
      inspect(group),
    );
  }
});

test("bad input names the argument and changes nothing", () => {
  const limiter = new Limiter("5/day");
  const before = limiter.snapshot();
  const calls = {
    allow: {},
    check: {},
    peek: {},
    charge: {},
    reserve: { maxWaitMs: 1 },
    refund: { chargedAtNs: 0n },
  };
  const refuses = (verb, name, value, rest) =>
    assert.throws(
      () => limiter[verb]("a", { ...rest, [name]: value }),
      (error) =>
        error instanceof
          (typeof value === (name.endsWith("Ns") ? "bigint" : "number") ? RangeError : TypeError) &&
        error.message.includes(name),
      `${verb} ${name} ${inspect(value)}`,
    );
  for (const value of [
    NaN,
    Infinity,
    -1,
    0.5,
    2 ** 53,
    1e15,
    "1",
    -1n,
    2n ** 63n,
    null,
    true,
    [1],
    Symbol(),
  ]) {
    for (const [verb, rest] of Object.entries(calls))
      for (const name of ["cost", "now", "nowNs"]) refuses(verb, name, value, rest);
    refuses("reserve", "maxWaitMs", value);
    refuses("block", "durationMs", value);
    refuses("refund", "chargedAtNs", value);
  }
  for (const key of [null, {}, 1.5, NaN, 2 ** 53, true, new Uint16Array(1)])
    assert.throws(() => limiter.allow(key), /key must/);
  assert.throws(() => limiter.allow("a", 3), /options must/);
  assert.throws(() => limiter.allow("a", { costs: 3 }), /unknown option "costs"/);
  assert.throws(() => limiter.allow("a", { cost: { tokens: 1 } }), /cost names a unit.*tokens/);
  assert.throws(() => limiter.allow("a", { now: 1, nowNs: 1n }), /not both/);
  assert.throws(() => limiter.reserve("a"), /maxWaitMs/);
  assert.deepEqual(limiter.snapshot(), before);
  assert.equal(limiter.allow("a", { cost: 5, now: 0 }), true);
});

test("bad settings fail at once", () => {
  assert.throws(() => new Limiter("10/fortnight"), { name: "RangeError", message: /fortnight/ });
  assert.throws(() => new Limiter(10), { name: "TypeError", message: /policy/ });
  const bad = {
    maxKeys: 0,
    maxBytes: 1,
    onFull: "drop",
    algorithm: "magic",
    snapshot: "text",
    clock: 5,
    maxkeys: 1,
  };
  for (const [name, value] of Object.entries(bad))
    assert.throws(() => new Limiter("1/s", { [name]: value }), new RegExp(name));
  const snapshot = new Limiter("2/s").snapshot();
  assert.throws(() => new Limiter("1/s", { snapshot }), /"2\/s token_bucket".*"1\/s token_bucket"/);
  assert.throws(() => new Limiter("2/s", { snapshot: snapshot.subarray(0, 30) }), /cut short/);
});

test("each algorithm can be the default", () => {
  for (const algorithm of [
    "token_bucket",
    "leaky_bucket",
    "fixed_window",
    "sliding_window",
    "sliding_log",
    "sliding_counter",
  ]) {
    assert.equal(new Limiter("1/s", { algorithm }).policy, new Limiter(`1/s ${algorithm}`).policy);
  }
});

test("costs name their units", () => {
  const limiter = new Limiter("5/day; 100 tokens/day");
  assert.throws(() => limiter.allow("a"), /leaves out.*tokens/);
  assert.throws(() => limiter.allow("a", { cost: 1 }), /cost must be an object/);
  assert.throws(() => limiter.allow("a", { cost: { "tokens,requests": 1 } }), /does not count/);
  limiter.charge("a", { cost: { tokens: 30 } });
  assert.deepEqual(
    limiter.status("a").map((rule) => rule.used),
    [0, 30],
  );
});

test("a clock and supplied timestamps do not mix", () => {
  const [onClock, supplied] = [new Limiter("5/s"), new Limiter("5/s")];
  assert.ok(Math.abs(Number(onClock.check().atNs / 1_000_000n) - Date.now()) < 60_000);
  assert.throws(() => onClock.allow("a", { now: 1 }), /runs on its clock/);
  supplied.allow("a", { now: 1 });
  assert.throws(() => supplied.allow("a"), /runs on supplied timestamps/);
});

test("the user's clock and getters may call another limiter", () => {
  const other = new Limiter("9/s; 9 bytes/s");
  const meddle = (value) => other.check("other", { cost: { bytes: 1 }, nowNs: 5n }) && value;
  const limiter = new Limiter("5/day; 100 tokens/day", { clock: () => meddle(42n) });
  const decision = limiter.check("a", {
    cost: {
      get tokens() {
        return meddle(60);
      },
    },
  });
  assert.deepEqual([decision.atNs, limiter.status("a")[1].used], [42n, 60]);
});

test("the clock catches up with a snapshot from the future", () => {
  const source = new Limiter("1/day");
  const now = Date.now() + 1e10;
  source.allow("a", { now });
  const denied = new Limiter("1/day", { snapshot: source.snapshot() }).check("a");
  assert.ok(!denied.allowed && denied.retryAfterMs <= 86_400_000);
});

test("status, stats and a full table", () => {
  const limiter = new Limiter("10/s sliding_window slices=2", { maxKeys: 1, onFull: "deny" });
  limiter.allow("a", { cost: 3, now: 0 });
  limiter.allow("a", { now: 500 });
  assert.deepEqual(limiter.status("a", { now: 500 }), [
    { unit: "requests", limit: 10, used: 4, remaining: 6, resetAfterMs: 1000, rate: 4, slices: [3, 1] },
  ]);
  assert.equal(limiter.check("b", { now: 500 }).reason, "full");
  assert.throws(() => limiter.block("b", { durationMs: 1, now: 500 }), /table is full/);
  assert.deepEqual(limiter.stats(), { keys: 1, admissions: 2, denials: 1, evictions: 0, refusals: 2 });
});

test("keys outlast the growth of memory, and the seeding of the hash", () => {
  const limiter = new Limiter("1/day");
  for (let key = 0; key < 90_000; key++) assert.equal(limiter.check(`key${key}`).allowed, true);
  const copy = new Limiter("1/day", { snapshot: limiter.snapshot() });
  for (let key = 0; key < 90_000; key++)
    assert.equal(limiter.allow(`key${key}`) || copy.allow(`key${key}`), false);
});

test("a timestamp is exact, whatever its bits would mean as a float", () => {
  for (const nowNs of [1n, 2n ** 31n, 2n ** 32n - 1n, 0x7ff0_0000_0000_0001n]) {
    const decision = new Limiter("1/s").check("a", { nowNs });
    const reset = decision.headers({ style: "x-ratelimit" })["X-RateLimit-Reset"];
    assert.deepEqual([decision.atNs, BigInt(reset)], [nowNs, (nowNs + 1_999_999_999n) / 1_000_000_000n]);
  }
});
