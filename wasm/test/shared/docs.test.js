// Runs the JavaScript of the manual's page: the block for Node, and the one for a Worker.

import assert from "node:assert/strict";
import { execFileSync } from "node:child_process";
import { mkdtempSync, readFileSync, rmSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { test } from "node:test";
import { startWorker } from "../support/workerd.js";
import { portOf } from "./clients.js";

const root = join(import.meta.dirname, "../../..");
const page = readFileSync(join(root, "docs/shared-limits.md"), "utf8");
const [forNode, forWorker, ...others] = Array.from(
  page.matchAll(/^```js\n(.*?)^```$/gms),
  ([, code]) => code,
);

test("the block for Node", () => {
  assert.deepEqual(others, []);
  const env = { ...process.env, REDIS_URL: `redis://127.0.0.1:${portOf("redis")}` };
  const output = execFileSync(process.execPath, ["--input-type=module"], { input: forNode, cwd: root, env });
  assert.match(`${output}`, /^true 97 /);
});

test("the block for a Worker", async (t) => {
  // Inside the package, where `tickgate` resolves.
  const folder = mkdtempSync(join(root, "target/worker-"));
  t.after(() => rmSync(folder, { recursive: true }));
  // A loaded machine must neither time out nor refill.
  const patient = forWorker.replace("/minute", "/year").replace("{ scope", "{ timeoutMs: 30_000, scope");
  writeFileSync(join(folder, "worker.js"), patient);
  const worker = await startWorker(join(folder, "worker.js"), {
    durableObjects: { LIMITER: "LimiterObject" },
  });
  t.after(worker.stop);
  const responses = await Promise.all(Array.from({ length: 103 }, () => worker.fetch("/")));
  const count = (status) => responses.filter((response) => response.status === status).length;
  assert.deepEqual([count(200), count(429)], [100, 3]);
});
