// Runs a Worker in the real workerd, on loopback.

import { spawn } from "node:child_process";
import { once } from "node:events";
import { cpSync, mkdirSync, mkdtempSync, rmSync, writeFileSync } from "node:fs";
import { createRequire } from "node:module";
import { tmpdir } from "node:os";
import { basename, join } from "node:path";
import { createInterface } from "node:readline";
import { build } from "esbuild";

const { default: WORKERD } = createRequire(import.meta.url)("workerd");

/** Bundles into `folder` as wrangler does, and returns the names of the WASM modules. */
export async function bundleWorker(entry, folder, options = {}) {
  const modules = [];
  const collectWasm = (bundler) =>
    bundler.onResolve({ filter: /\.wasm$/ }, ({ path, resolveDir }) => {
      cpSync(join(resolveDir, path), join(folder, basename(path)));
      modules.push(basename(path));
      return { path: `./${basename(path)}`, external: true };
    });
  await build({
    entryPoints: [entry],
    outfile: join(folder, "worker.js"),
    bundle: true,
    format: "esm",
    target: "es2022",
    conditions: ["workerd", "worker", "browser"],
    external: ["cloudflare:*"],
    plugins: [{ name: "wasm", setup: collectWasm }],
    ...options,
  });
  return modules;
}

/**
 * Starts the Worker whose source is the file `entry`.
 *
 * `durableObjects` maps binding names to SQLite classes. `storage` is a folder for their data that
 * outlives the run. Every `fetch` goes to the loopback port `outbound`, or else nowhere.
 * Returns `url`, `fetch(path, init)`, `log()` and `stop()`.
 */
export async function startWorker(
  entry,
  { compatibilityDate = "2025-06-01", durableObjects = {}, storage, outbound } = {},
) {
  const folder = mkdtempSync(join(tmpdir(), "tickgate-workerd-"));
  const disk = storage ?? join(folder, "storage");
  mkdirSync(disk, { recursive: true });
  const modules = (await bundleWorker(entry, folder)).map(
    (name) => `, (name = "${name}", wasm = embed "${name}")`,
  );
  const bindings = Object.entries(durableObjects).map(
    ([name, type]) => `(name = "${name}", durableObjectNamespace = "${type}")`,
  );
  const namespaces = [...new Set(Object.values(durableObjects))].map(
    (type) => `(className = "${type}", uniqueKey = "${type}", enableSql = true)`,
  );
  const internet = outbound
    ? `external = (address = "127.0.0.1:${outbound}", http = ())`
    : "network = (allow = [])";
  writeFileSync(
    join(folder, "config.capnp"),
    `using Workerd = import "/workerd/workerd.capnp";
    const config :Workerd.Config = (
      services = [
        (name = "main", worker = (
          modules = [(name = "worker.js", esModule = embed "worker.js")${modules.join("")}],
          compatibilityDate = "${compatibilityDate}",
          bindings = [${bindings}],
          durableObjectNamespaces = [${namespaces}],
          durableObjectStorage = (localDisk = "disk"))),
        (name = "disk", disk = (path = ${JSON.stringify(disk)}, writable = true)),
        (name = "internet", ${internet})],
      sockets = [(name = "http", address = "127.0.0.1:0", http = (), service = "main")]);`,
  );
  const child = spawn(WORKERD, ["serve", join(folder, "config.capnp"), "--control-fd=3", "--verbose"], {
    stdio: ["ignore", "pipe", "pipe", "pipe"],
  });
  let log = "";
  for (const stream of [child.stdout, child.stderr]) {
    stream.on("data", (chunk) => {
      log += chunk;
    });
  }
  const closed = once(child, "close").then(() => rmSync(folder, { recursive: true }));
  const [line] = await Promise.race([
    once(createInterface(child.stdio[3]), "line"),
    closed.then(() => Promise.reject(new Error(`workerd did not start:\n${log}`))),
  ]);
  const url = `http://127.0.0.1:${JSON.parse(line).port}`;
  return {
    url,
    fetch: (path, init) => fetch(url + path, init),
    log: () => log,
    stop: () => {
      child.kill("SIGKILL");
      return closed;
    },
  };
}
