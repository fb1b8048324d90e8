// `cargo xtask bench js [-- speed footprint size waiters plans slots]` prints Markdown tables.

import assert from "node:assert/strict";
import { execFileSync } from "node:child_process";
import { mkdtempSync, readFileSync, rmSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { gzipSync } from "node:zlib";
import { build } from "esbuild";
import pLimit from "p-limit";
import { ConcurrencyLimiter, Limiter } from "tickgate";
import { bundleWorker } from "../test/support/workerd.js";
import { CONTESTANTS, makeKey, version } from "./contestants.js";

const CALLS = 200_000;
const ROUNDS = 9;

/** High enough that every call is admitted. */
const LIMIT = 10_000_000;

const median = (values) => values.toSorted((a, b) => a - b)[values.length >> 1];
const label = ({ library, call }) => `${library} ${version(library)}, \`${call}\``;

function table(title, header, rows) {
  const lines = [header, header.map((_, column) => (column ? "--:" : "---")), ...rows];
  console.log(`${title}\n\n${lines.map((cells) => `| ${cells.join(" | ")} |`).join("\n")}\n`);
}

/** The keys of `CALLS` calls, in a seeded random order. */
function draw(count) {
  const keys = Array.from({ length: count }, (_, index) => makeKey(index));
  let state = 1;
  return Array.from({ length: CALLS }, () => {
    state = (state * 48_271) % 0x7fffffff;
    return keys[state % count];
  }).concat(keys);
}

async function speed() {
  const counts = [1, 10_000, 100_000];
  const columns = [];
  for (const keys of counts.map(draw)) {
    const runs = await Promise.all(
      CONTESTANTS.map(async ({ library, create }) => create(await import(library), LIMIT)),
    );
    const times = runs.map(() => []);
    for (let round = -2; round < ROUNDS; round++) {
      for (const [index, run] of runs.entries()) {
        const start = performance.now();
        assert.equal(await run(keys), keys.length);
        if (round >= 0) times[index].push(((performance.now() - start) * 1e6) / keys.length);
      }
    }
    columns.push(times.map(median));
  }
  table(
    `Nanoseconds a call in Node ${process.version}, clock included, and as a multiple of \`allow\`:`,
    ["Library", ...counts.map((count) => `${count.toLocaleString("en")} key${count > 1 ? "s" : ""}`)],
    CONTESTANTS.map((contestant, index) => [
      label(contestant),
      ...columns.map((times) => `${times[index].toFixed(0)} (${(times[index] / times[0]).toFixed(2)}×)`),
    ]),
  );
}

/** What a script prints in a fresh process. */
function alone(script, ...args) {
  return JSON.parse(
    execFileSync(process.execPath, ["--expose-gc", join(import.meta.dirname, script), ...args]),
  );
}

function footprint() {
  const rounds = Array.from({ length: 5 }, () =>
    CONTESTANTS.map((_, index) => alone("footprint.js", `${index}`)),
  );
  table(
    "Memory at 100,000 keys, JS heap and WASM together, and the time from import to first decision:",
    ["Library", "Bytes a key", "Start-up, ms"],
    CONTESTANTS.map((contestant, index) => [
      label(contestant),
      median(rounds.map((round) => round[index].bytesPerKey)).toFixed(0),
      median(rounds.map((round) => round[index].startUpMs)).toFixed(1),
    ]),
  );
}

async function size() {
  const folder = mkdtempSync(join(tmpdir(), "tickgate-size-"));
  const kB = (names) =>
    (
      names.reduce((sum, name) => sum + gzipSync(readFileSync(join(folder, name)), { level: 9 }).length, 0) /
      1000
    ).toFixed(1);
  const rows = [];
  for (const name of ["tickgate", "tickgate/hono", "tickgate/redis"]) {
    const wasm = await bundleWorker(name, folder, { minify: true });
    await build({
      entryPoints: [name],
      outfile: join(folder, "page.js"),
      bundle: true,
      minify: true,
      format: "esm",
    });
    rows.push([`\`${name}\``, kB(wasm), kB(["worker.js"]), kB([...wasm, "worker.js"]), kB(["page.js"])]);
  }
  rmSync(folder, { recursive: true });
  table(
    "Size in kB, minified and gzipped:",
    ["Import", "WASM", "Script", "Both, in a Worker", "Both, inline for a browser"],
    rows,
  );
}

/** Microseconds for each of `count` waiters, who leave by `leave`. */
async function waiterCost(count, leave) {
  const limiter = new Limiter(`${count}/year fixed_window`);
  limiter.allow("key", { cost: count });
  const controllers = Array.from({ length: count }, () => new AbortController());
  const signals = controllers.map((controller) => controller.signal);
  const start = performance.now();
  const waiters = Promise.allSettled(
    signals.map((signal) => limiter.acquire("key", { signal, timeoutMs: 60_000 })),
  );
  leave(limiter, controllers);
  await waiters;
  return ((performance.now() - start) * 1000) / count;
}

async function waiters() {
  const counts = [1_000, 10_000, 100_000];
  const ways = {
    Admitted: (limiter) => limiter.reset("key"),
    "Aborted, out of order": (_, all) =>
      all.map((_, index) => all[(index * 7_919) % all.length].abort("stop")),
  };
  const rows = [];
  for (const [name, leave] of Object.entries(ways)) {
    const costs = counts.map(() => []);
    for (let round = 0; round < 3; round++) {
      for (const [index, count] of counts.entries()) costs[index].push(await waiterCost(count, leave));
    }
    rows.push([name, ...costs.map((rounds) => median(rounds).toFixed(1))]);
  }
  table(
    "Microseconds a waiter, each with a timeout and a signal, by the length of the line:",
    ["Waiters", ...counts.map((count) => count.toLocaleString("en"))],
    rows,
  );
}

/** Each key keeps to one plan, and every call is admitted. */
function planned(count, keys) {
  const base = new Limiter(`${LIMIT}/s`);
  const handles = Array.from({ length: count }, (_, nth) =>
    count === 1 ? base : base.withPolicy(`${LIMIT + 1 + nth}/s`),
  );
  const byKey = new Map([...new Set(keys)].map((key, nth) => [key, handles[nth % count]]));
  return keys.map((key) => byKey.get(key));
}

function plans() {
  const [counts, keys] = [[1, 3, 10_000], draw(10_000)];
  const contenders = counts.map((count) => planned(count, keys));
  const ways = {
    allow: (handles) => keys.every((key, call) => handles[call].allow(key)),
    check: (handles) => keys.every((key, call) => handles[call].check(key).allowed),
  };
  const rows = Object.entries(ways).map(([name, run]) => {
    const times = counts.map(() => []);
    for (let round = -2; round < ROUNDS; round++) {
      for (const [index, handles] of contenders.entries()) {
        const start = performance.now();
        assert(run(handles));
        if (round >= 0) times[index].push(((performance.now() - start) * 1e6) / keys.length);
      }
    }
    const medians = times.map(median);
    return [
      `\`${name}\``,
      ...medians.map((time) => `${time.toFixed(0)} (${(time / medians[0]).toFixed(2)}×)`),
    ];
  });
  table("Nanoseconds a call over 10,000 keys:", ["Call", "One policy", "3 plans", "10,000 plans"], rows);
  const runs = [1, 2, 3].map(() => alone("pause.js"));
  const [carrying, filling] = ["carrying", "filling"].map((phase) =>
    median(runs.map((run) => run[phase])).toFixed(1),
  );
  console.log(
    `From \`setPolicy\` until 1,000,000 keys are carried, the longest call takes ${carrying} ms. While that table fills, ${filling} ms.\n`,
  );
}

async function slots() {
  const [limit, pool, automatic] = [pLimit(10), new ConcurrencyLimiter(10), new ConcurrencyLimiter("auto")];
  const [work, options] = [() => true, { key: makeKey(1) }];
  const contenders = {
    [`p-limit ${version("p-limit")}, \`await limit(work)\``]: () => limit(work),
    "`await pool.run(work)`": () => pool.run(work),
    'The same, with a key and `"auto"`': () => automatic.run(work, options),
    "`await pool.acquire()`, then `release`": async () => (await pool.acquire()).release(),
    "`pool.tryAcquire()`, then `release`": () => pool.tryAcquire().release(),
  };
  const times = Object.values(contenders).map(() => []);
  for (let round = -2; round < ROUNDS; round++) {
    for (const [index, run] of Object.values(contenders).entries()) {
      const start = performance.now();
      for (let call = 0; call < CALLS; call++) assert(await run());
      if (round >= 0) times[index].push(((performance.now() - start) * 1e6) / CALLS);
    }
  }
  const medians = times.map(median);
  table(
    "Nanoseconds to take and free a slot that nobody else wants, with an `await`:",
    ["Call", "Time", "Times as fast as p-limit"],
    Object.keys(contenders).map((name, index) => [
      name,
      medians[index].toFixed(0),
      (medians[0] / medians[index]).toFixed(1),
    ]),
  );
}

// The peers' timers keep their keys alive, which would slow whatever came after `speed`.
const PARTS = { footprint, size, waiters, plans, slots, speed };
for (const name of process.argv.length > 2 ? process.argv.slice(2) : Object.keys(PARTS)) {
  assert(Object.hasOwn(PARTS, name), `the parts are ${Object.keys(PARTS).join(", ")}`);
  await PARTS[name]();
}
