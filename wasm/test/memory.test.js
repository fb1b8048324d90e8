import assert from "node:assert/strict";
import { execFileSync } from "node:child_process";
import { test } from "node:test";

/** Runs `program` in a process of its own, and returns its result. */
function alone(program, ...flags) {
  const source = `import * as tickgate from "tickgate";
    const turn = () => { gc(); return new Promise((resolve) => setTimeout(resolve)); };
    const used = () => { gc(); const { heapUsed, external } = process.memoryUsage(); return heapUsed + external; };
    console.log(JSON.stringify(await (${program})({ ...tickgate, turn, used })));`;
  return JSON.parse(
    execFileSync(process.execPath, ["--expose-gc", ...flags, "--input-type=module", "-e", source]),
  );
}

test("a million checks leave memory flat", () => {
  const growth = alone(({ Limiter, used }) => {
    const limiter = new Limiter("100/s; 1000/day");
    const run = (calls) => {
      for (let call = 0; call < calls; call++) limiter.check(call % 1000);
      return used();
    };
    return -run(50_000) + run(1_000_000);
  });
  assert.ok(growth < 500_000, `${growth} bytes`);
});

test("so do calls to `acquire` that never yield to the event loop", () => {
  const growth = alone(async ({ Limiter, used }) => {
    const limiter = new Limiter("1000M/s");
    const run = async (calls) => {
      for (let call = 0; call < calls; call++) await limiter.acquire(call % 10);
      return used();
    };
    return -(await run(10_000)) + (await run(50_000));
  });
  assert.ok(growth < 1_000_000, `${growth} bytes`);
});

test("memory plateaus as limiters and waiters come and go, and survivors keep their state", () => {
  const { growth, verdicts, headers } = alone(async ({ Limiter, turn, used }) => {
    const survivor = new Limiter("1/day");
    survivor.allow("a");
    const orphan = new Limiter("7/minute").check();
    const churn = async (turns) => {
      for (let count = 0; count < turns; count++) {
        for (let made = 0; made < 100; made++) {
          const limiter = new Limiter("5/s");
          for (let key = 0; key < 100; key++) limiter.allow(key);
          await limiter.acquire();
        }
        await turn();
      }
      await turn();
      return used();
    };
    const growth = -(await churn(10)) + (await churn(40));
    return { growth, verdicts: [survivor.allow("a"), survivor.allow("b")], headers: orphan.headers() };
  });
  // A leak would be over 20 MB.
  assert.ok(growth < 3_000_000, `${growth} bytes`);
  assert.deepEqual(verdicts, [false, true]);
  assert.equal(headers["RateLimit-Policy"], '"default";q=7;w=60');
});

test("policies that nobody holds or uses are freed, with no turn of the event loop", () => {
  const growth = alone(({ Limiter, used }) => {
    const limiter = new Limiter("1/s");
    let now = 0;
    const churn = (policies) => {
      for (let count = 0; count < policies; count++) {
        now += 100;
        limiter.setPolicy(`${now}/s`);
        limiter.allow(now % 7, { now });
        limiter.withPolicy(`${now}/2s fixed_window`).allow(now, { now });
      }
      return used();
    };
    return -churn(1_000) + churn(10_000);
  });
  // A leak would be 18 MB.
  assert.ok(growth < 2_000_000, `${growth} bytes`);
});

test("a key that there is no memory to carry is denied, and keeps its state", () => {
  const outcome = alone(({ Limiter }) => {
    const free = new Limiter("1/day", { maxKeys: 1e7, maxBytes: 1e9, onFull: "deny" });
    const large = free.withPolicy("50k/day sliding_log");
    let keys = 0;
    while (free.allow(keys)) keys++;
    const attempts = [
      () => large.check(0).reason,
      () => large.peek(0).reason,
      () => large.status(0),
      () => free.allow(0),
    ];
    return attempts.map((attempt) => {
      try {
        return attempt();
      } catch (error) {
        return `${error}`;
      }
    });
  }, "--wasm-max-mem-pages=64");
  assert.deepEqual(outcome, ["full", "full", "RangeError: tickgate's WebAssembly memory is full", false]);
});

test("running out of WASM memory is a denial or an error, never a trap", () => {
  const outcome = alone(async ({ Limiter }) => {
    const limiter = new Limiter("1/day", { maxKeys: 1e7, maxBytes: 1e9, onFull: "deny" });
    let keys = 0;
    while (limiter.allow(keys)) keys++;
    const hoard = [];
    const attempts = [
      () => limiter.snapshot(),
      () => limiter.allow("x".repeat(1e6)),
      () => new Limiter("1/s", { snapshot: new Uint8Array(1e6) }),
      () => {
        for (;;) hoard.push(new Limiter("1/s"));
      },
      () => limiter.acquire(0),
    ];
    const errors = [];
    for (const attempt of attempts) await (async () => attempt())().catch((error) => errors.push(`${error}`));
    limiter.reset(1);
    return { keys, errors, verdicts: [limiter.allow(0), limiter.allow(1)] };
  }, "--wasm-max-mem-pages=64");
  assert.ok(outcome.keys > 10_000);
  assert.deepEqual(outcome.errors, Array(5).fill("RangeError: tickgate's WebAssembly memory is full"));
  assert.deepEqual(outcome.verdicts, [false, true]);
});
