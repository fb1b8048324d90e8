// The tarball as users get it: PROJECT is a folder outside the checkout with nothing else installed.

import assert from "node:assert/strict";
import { execFileSync } from "node:child_process";
import { cpSync, readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { test } from "node:test";
import { chromium } from "playwright-core";
import { build, createServer, preview } from "vite";
import { startEdge } from "./support/edge.js";
import { bundleWorker, startWorker } from "./support/workerd.js";

const { PROJECT, CHROMIUM, RUNTIMES } = process.env;
const ROOT = join(import.meta.dirname, "../..");

function write(name, text) {
  writeFileSync(join(PROJECT, name), text);
  return join(PROJECT, name);
}

function run(program, ...args) {
  const env = { ...process.env, DENO_NO_UPDATE_CHECK: "1", DO_NOT_TRACK: "1", NO_COLOR: "1" };
  return execFileSync(program, args, { cwd: PROJECT, env, encoding: "utf8", timeout: 120_000 }).trim();
}

const IMPORTS = 'import { Limiter } from "tickgate"; import { rateLimit } from "tickgate/fetch";';
const REQUIRES = 'const { Limiter } = require("tickgate"); const { rateLimit } = require("tickgate/fetch");';
const USE = `
const limiter = new Limiter("1/day");
const paced = new Limiter("1/20ms");
async function use() {
  const verdicts = [limiter.allow("a"), limiter.check("a").reason];
  const permits = await Promise.all([paced.acquire(), paced.acquire()]);
  const response = await rateLimit(limiter, () => new Response(), { key: "a" })(new Request("http://localhost/"));
  return [...verdicts, permits[1].decision.atNs - permits[0].decision.atNs >= 20000000n, response.status].join();
}`;
const EXPECTED = "true,limit,true,429";
const PRINT = "use().then(console.log);";

// Each process also has to end by itself, so no timer is left.
test("Node imports and requires it", () => {
  assert.equal(run("node", write("use.mjs", IMPORTS + USE + PRINT)), EXPECTED);
  const script = write("use.cjs", REQUIRES + USE + PRINT);
  assert.equal(run("node", script), EXPECTED);
  assert.equal(run("node", "--no-experimental-require-module", script), EXPECTED);
});

test("Deno and Bun run it, and tell the middleware who the client is", () => {
  const script = write(
    "serve.mjs",
    `${IMPORTS}${USE}
    const handler = rateLimit(limiter, (request) => new Response(request.tickgate.allowed));
    const options = { hostname: "127.0.0.1", port: 0 };
    const server = globalThis.Deno?.serve({ ...options, onListen() {} }, handler) ?? Bun.serve({ ...options, fetch: handler });
    const body = await (await fetch("http://127.0.0.1:" + (server.port ?? server.addr.port))).text();
    console.log(await use(), limiter.status("127.0.0.1")[0].used, body);
    await (server.shutdown?.() ?? server.stop(true));`,
  );
  assert.equal(run(join(RUNTIMES, "deno"), "run", "--allow-net=127.0.0.1", script), `${EXPECTED} 1 true`);
  assert.equal(run(join(RUNTIMES, "bun"), "--no-install", script), `${EXPECTED} 1 true`);
});

test("workerd runs it", async (t) => {
  const worker = await startWorker(
    write(
      "use-worker.js",
      `${IMPORTS}${USE} export default { fetch: async () => new Response(await use()) };`,
    ),
  );
  t.after(worker.stop);
  assert.equal(await (await worker.fetch("/")).text(), EXPECTED);
});

const SERVE = "export default { fetch: async () => new Response(await use()) };";

test("the edge runtime runs it, and would refuse to compile it", async () => {
  const entry = write("use-edge.js", IMPORTS + USE + SERVE);
  const edge = await startEdge(entry);
  assert.equal(await (await edge.fetch("/")).text(), EXPECTED);
  assert.deepEqual(edge.modules, [
    "tickgate-extras.wasm",
    "tickgate-guard.wasm",
    "tickgate-pacer.wasm",
    "tickgate.wasm",
  ]);
  const refusal = /Wasm code generation disallowed/;
  assert.throws(
    () => edge.evaluate("new WebAssembly.Module(Uint8Array.of(0, 97, 115, 109, 1, 0, 0, 0))"),
    refusal,
  );
  await assert.rejects(startEdge(entry, { conditions: ["browser"] }), refusal);
});

test("a bundle has only the parts of the module that it uses", async () => {
  for (const [names, entry, parts] of [
    ["Limiter", "tickgate", []],
    ["ConcurrencyLimiter", "tickgate", ["-extras"]],
    ["rateLimit", "tickgate/hono", ["-guard"]],
    ["rateLimit", "tickgate/fetch", ["-guard"]],
    ["RedisLimiter", "tickgate/redis", ["-store"]],
  ]) {
    await bundleWorker(write("part.js", `export { ${names} } from "${entry}";`), PROJECT);
    const found = readFileSync(join(PROJECT, "worker.js"), "utf8").match(
      /(?<="\.\/tickgate)[\w-]*(?=\.wasm")/g,
    );
    assert.deepEqual(found.sort(), ["", ...parts]);
  }
});

test("the edge runtime does not believe CF-Connecting-IP", async () => {
  const source = (options) =>
    `${IMPORTS} export default { fetch: rateLimit("1/day", () => new Response(), ${options}) };`;
  for (const [options, header, second] of [
    ["{}", "cf-connecting-ip", 429],
    ["{ trustedProxies: 1 }", "x-forwarded-for", 200],
  ]) {
    const edge = await startEdge(write("address-edge.js", source(options)));
    const statusOf = async (client) => (await edge.fetch("/", { headers: { [header]: client } })).status;
    assert.deepEqual([await statusOf("192.0.2.1"), await statusOf("192.0.2.2")], [200, second]);
  }
});

for (const [runtime, start] of Object.entries({ workerd: startWorker, "the edge runtime": startEdge })) {
  test(`${runtime} requires every entry point, and gets the copy that it imports`, async (t) => {
    const { exports } = JSON.parse(readFileSync(join(ROOT, "package.json"), "utf8"));
    const names = Object.keys(exports)
      .filter((path) => !path.endsWith(".json"))
      .map((path) => `"tickgate${path.slice(1)}"`);
    write(
      "required.cjs",
      `${REQUIRES}${USE} module.exports = [use, ${names.map((name) => `require(${name})`)}];`,
    );
    const entry = write(
      "mixed.js",
      `import all from "./required.cjs";
      ${names.map((name, index) => `import * as entry${index} from ${name};`).join("")}
      const [use, ...required] = all;
      const same = [${names.map((_, index) => `entry${index}`)}].map((imported, index) =>
        Object.keys(imported).every((name) => imported[name] === required[index][name]));
      export default { fetch: async () => Response.json([await use(), same]) };`,
    );
    const app = await start(entry);
    t.after(() => app.stop?.());
    assert.deepEqual(JSON.parse(await (await app.fetch("/")).text()), [EXPECTED, names.map(() => true)]);
  });
}

test("the example Worker limits each client", async (t) => {
  const example = join(ROOT, "examples/worker");
  cpSync(join(example, "worker.js"), join(PROJECT, "example.js"));
  const [, compatibilityDate] = readFileSync(join(example, "wrangler.toml"), "utf8").match(
    /compatibility_date = "(.*)"/,
  );
  const worker = await startWorker(join(PROJECT, "example.js"), { compatibilityDate });
  t.after(worker.stop);
  const post = (path, client) =>
    worker.fetch(path, { method: "POST", headers: { "cf-connecting-ip": client } });
  const responses = [];
  for (const path of ["/", "/", "/", "/health"]) responses.push(await post(path, "192.0.2.1"));
  responses.push(await post("/", "192.0.2.2"));
  assert.deepEqual(
    responses.map((response) => response.status),
    [200, 200, 429, 200, 200],
  );
  assert.ok(responses[2].headers.get("retry-after") > 0);
  assert.match(responses[0].headers.get("ratelimit"), /^"client";r=5;t=6, "isolate"/);
});

test("Chromium runs it through Vite, in development and built", async (t) => {
  write("index.html", '<script type="module" src="/page.js"></script>');
  write("page.js", `${IMPORTS}${USE} use().then((text) => { document.title = text; });`);
  const loopback = { host: "127.0.0.1", port: 0 };
  const config = () => ({
    root: PROJECT,
    configFile: false,
    logLevel: "warn",
    server: loopback,
    preview: loopback,
  });
  await build(config());
  const browser = await chromium.launch({ executablePath: CHROMIUM, args: ["--disable-quic"] });
  t.after(() => browser.close());
  for (const start of [() => preview(config()), async () => (await createServer(config())).listen()]) {
    const server = await start();
    t.after(() => server.close());
    const page = await browser.newPage();
    page.on("pageerror", (error) => t.diagnostic(`${error}`));
    await page.goto(server.resolvedUrls.local[0]);
    await page.waitForFunction("document.title");
    assert.equal(await page.title(), EXPECTED);
  }
});

test("its types check in a strict project, and catch mistakes", () => {
  const source = `${IMPORTS}
    const limiter = new Limiter("1/s", { onFull: "deny" });
    const decision = limiter.check("a", { cost: { requests: 1 } });
    limiter.refund("a", { chargedAtNs: decision.atNs });
    export const handler = rateLimit([limiter, "5/s"], () => new Response(), { key: (request) => request.headers.get("user") });
    // @ts-expect-error
    limiter.reserve("a", {});`;
  const files = [write("typed.mts", source), write("typed.cts", source)];
  run(
    join(ROOT, "node_modules/.bin/tsc"),
    "--strict",
    "--noEmit",
    "--module",
    "node16",
    "--target",
    "es2022",
    ...files,
  );
});
