// The installed `limitFetch` on each runtime's own `fetch`, against a server on loopback.

import assert from "node:assert/strict";
import { execFile } from "node:child_process";
import { once } from "node:events";
import { cpSync, writeFileSync } from "node:fs";
import { createServer } from "node:http";
import { join } from "node:path";
import { text } from "node:stream/consumers";
import { test } from "node:test";
import { promisify } from "node:util";
import Anthropic from "@anthropic-ai/sdk";
import { build } from "esbuild";
import OpenAI from "openai";
import { chromium } from "playwright-core";
import { Limiter } from "tickgate";
import { limitFetch } from "tickgate/fetch";
import { startWorker } from "./support/workerd.js";

const { PROJECT, CHROMIUM, RUNTIMES } = process.env;
cpSync(join(import.meta.dirname, "support/client-calls.js"), join(PROJECT, "client-calls.js"));

function write(name, code) {
  writeFileSync(join(PROJECT, name), `import { calls, paced } from "./client-calls.js"; ${code}`);
  return join(PROJECT, name);
}

/** It refuses the first call to each path under /once, and echoes the body. */
async function startApi(t) {
  const [seen, quota] = [new Set(), new Limiter("20/s fixed_window")];
  const server = createServer(async (request, response) => {
    const [{ url }, body] = [request, await text(request)];
    if (url.startsWith("/once") && !seen.has(url)) response.writeHead(429, { "retry-after-ms": 10 });
    else if (url === "/moved") response.writeHead(307, { location: "/echo" });
    else if (url === "/endless")
      return void response.writeHead(200, { "content-type": "text/event-stream" }).write(".");
    else if (url === "/long") response.write(Buffer.alloc(5_000_000));
    else if (url === "/paced") {
      const decision = quota.check();
      response.writeHead(decision.allowed ? 200 : 429, decision.headers());
    } else response.setHeader("content-type", body ? "application/json" : "text/html");
    seen.add(url);
    response.end(body);
  });
  await once(server.listen(0, "127.0.0.1"), "listening");
  t.after(() => server.close().closeAllConnections());
  const { port } = server.address();
  return { port, quota, url: `http://127.0.0.1:${port}` };
}

const EXPECTED = {
  retried: "a",
  redirected: "b true /echo",
  behindAStream: "TimeoutError",
  afterIt: 200,
  charged: 6,
};

for (const [name, ...command] of [
  ["Node", process.execPath],
  ["Deno", join(RUNTIMES, "deno"), "run", "--allow-net=127.0.0.1"],
  ["Bun", join(RUNTIMES, "bun"), "--no-install"],
])
  test(`${name} retries, redirects and streams`, async (t) => {
    const { url } = await startApi(t);
    const script = write("client.js", `console.log(JSON.stringify(await calls("${url}")));`);
    const env = { ...process.env, DENO_NO_UPDATE_CHECK: "1", DO_NOT_TRACK: "1", no_proxy: "127.0.0.1" };
    const { stdout } = await promisify(execFile)(command[0], [...command.slice(1), script], {
      cwd: PROJECT,
      env,
    });
    assert.deepEqual(JSON.parse(stdout), EXPECTED);
  });

test("a long response that is dropped frees its slot", async (t) => {
  const { url } = await startApi(t);
  const script = write(
    "client-drops.js",
    `import { limitFetch } from "tickgate/fetch";
    const get = limitFetch(null, { concurrency: 1 });
    await get("${url}/long").then(() => setInterval(gc, 20));
    console.log((await get("${url}/echo")).status);
    process.exit();`,
  );
  const { stdout } = await promisify(execFile)(process.execPath, ["--expose-gc", script], {
    timeout: 30_000,
  });
  assert.equal(Number.parseInt(stdout, 10), 200);
});

for (const compatibilityDate of ["2023-01-01", "2025-06-01"])
  test(`workerd does too, and its requests share one pace, as of ${compatibilityDate}`, async (t) => {
    const { url, port, quota } = await startApi(t);
    const entry = write(
      "client-worker.js",
      `export default { fetch: async ({ method }) => Response.json(await (method === "GET" ? calls : paced)("${url}")) };`,
    );
    const worker = await startWorker(entry, { compatibilityDate, outbound: port });
    t.after(worker.stop);
    const get = async (method) => (await worker.fetch("/", { method })).json();
    assert.deepEqual(await get("GET"), EXPECTED);
    assert.deepEqual(await Promise.all(Array(50).fill("POST").map(get)), Array(50).fill(200));
    assert.ok(quota.stats().denials <= 2);
    assert.doesNotMatch(worker.log(), /hung|different request/);
  });

test("Chromium does too, but follows a redirect out of sight", async (t) => {
  const { url } = await startApi(t);
  const entryPoints = [write("client-page.js", "globalThis.calls = calls;")];
  const [script] = (await build({ entryPoints, bundle: true, write: false })).outputFiles;
  const browser = await chromium.launch({ executablePath: CHROMIUM, args: ["--disable-quic"] });
  t.after(() => browser.close());
  const page = await browser.newPage();
  await page.goto(url);
  await page.addScriptTag({ content: script.text });
  assert.deepEqual(await page.evaluate('calls("")'), { ...EXPECTED, charged: EXPECTED.charged - 1 });
});

test("the clients of OpenAI and Anthropic do not see a refusal", async (t) => {
  const { url } = await startApi(t);
  const options = { apiKey: "none", baseURL: `${url}/once`, maxRetries: 0, fetch: limitFetch() };
  const prompt = { model: "any", messages: [], max_tokens: 1 };
  assert.equal((await new OpenAI(options).chat.completions.create(prompt)).model, "any");
  assert.equal((await new Anthropic(options).messages.create(prompt)).model, "any");
});
