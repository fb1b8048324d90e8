// `cargo xtask bench js [-- footprint size waiters plans slots middleware speed]` prints Markdown tables.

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
import { interleave, median } from "./timing.js";

const CALLS = 200_000;

/** High enough that every call is admitted. */
const LIMIT = 10_000_000;

const label = ({ library, call }) => `${library} ${version(library)}, \`${call}\``;

function table(title, header, rows) {
  const lines = [header, header.map((_, column) => (column ? "--:" : "---")), ...rows];
  console.log(`${title}\n\n${lines.map((cells) => `| ${cells.join(" | ")} |`).join("\n")}\n`);
}

/** The median nanoseconds a call of each run, which makes `calls`. */
async function nanosACall(runs, calls) {
  return (await interleave(runs)).map((times) => (median(times) * 1e6) / calls);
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
    const checked = runs.map((run) => async () => assert.equal(await run(keys), keys.length));
    columns.push(await nanosACall(checked, keys.length));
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
  const entries = ["", "/hono", "/fetch", "/redis"].map((path) => ["*", `tickgate${path}`]);
  for (const [names, name] of [["{ Limiter }", "tickgate"], ...entries]) {
    const stdin = { contents: `export ${names} from "${name}";`, resolveDir: import.meta.dirname };
    const found = await bundleWorker(undefined, folder, { entryPoints: [], stdin, minify: true });
    const wasm = found.filter((file) => readFileSync(join(folder, "worker.js"), "utf8").includes(file));
    await build({ stdin, outfile: join(folder, "page.js"), bundle: true, minify: true, format: "esm" });
    const sizes = [wasm, ["worker.js"], [...wasm, "worker.js"], ["page.js"]].map(kB);
    rows.push([names === "*" ? `All of \`${name}\`` : "`Limiter` alone", ...sizes]);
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

async function plans() {
  const [counts, keys] = [[1, 3, 10_000], draw(10_000)];
  const contenders = counts.map((count) => planned(count, keys));
  const ways = {
    allow: (handles) => keys.every((key, call) => handles[call].allow(key)),
    check: (handles) => keys.every((key, call) => handles[call].check(key).allowed),
  };
  const rows = [];
  for (const [name, run] of Object.entries(ways)) {
    const times = await nanosACall(
      contenders.map((handles) => () => assert(run(handles))),
      keys.length,
    );
    rows.push([
      `\`${name}\``,
      ...times.map((time) => `${time.toFixed(0)} (${(time / times[0]).toFixed(2)}×)`),
    ]);
  }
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
  const repeated = (run) => async () => {
    for (let call = 0; call < CALLS; call++) assert(await run());
  };
  const medians = await nanosACall(Object.values(contenders).map(repeated), CALLS);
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

function middleware() {
  const stacks = [
    ["hono", "Hono, by `app.fetch`", "hono-rate-limiter"],
    ["hono-node", "Hono, in Node's server", "hono-rate-limiter"],
    ["express", "Express", "express-rate-limit"],
  ];
  table(
    "Microseconds of processor time that middleware adds to a request, and to a denial in the place of one:",
    ["Stack and peer", "With none", "Admitted: tickgate", "The peer", "Denied: tickgate", "The peer"],
    stacks.map(([stack, name, peer]) => [
      `${name}; ${peer} ${version(peer)}`,
      ...alone("middleware.js", stack).map((time) => time.toFixed(1)),
    ]),
  );
}

// The peers' timers keep their keys alive, which would slow whatever came after `speed`.
const PARTS = { footprint, size, waiters, plans, slots, middleware, speed };
for (const name of process.argv.length > 2 ? process.argv.slice(2) : Object.keys(PARTS)) {
  assert(Object.hasOwn(PARTS, name), `the parts are ${Object.keys(PARTS).join(", ")}`);
  await PARTS[name]();
}
