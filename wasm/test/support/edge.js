// Runs a Worker's source in Vercel's edge runtime, with WASM compilation off as it is in production.

import { readFileSync } from "node:fs";
import { join } from "node:path";
import { EdgeRuntime } from "edge-runtime";
import { build } from "esbuild";

/**
 * Starts the file `entry`, whose default export has a `fetch`. Returns `fetch(path, init)`,
 * `evaluate(code)`, and the names of the WASM `modules` that it imports.
 */
export async function startEdge(entry, { conditions = ["edge-light", "browser"] } = {}) {
  const modules = {};
  // As on Vercel, each module is compiled outside the sandbox and handed in.
  const handInWasm = (bundler) => {
    bundler.onResolve({ filter: /\.wasm\?module$/ }, ({ path, resolveDir }) => {
      const name = path.slice("./".length, -"?module".length);
      modules[name] = new WebAssembly.Module(readFileSync(join(resolveDir, name)));
      return { path: name, namespace: "wasm" };
    });
    bundler.onLoad({ filter: /./, namespace: "wasm" }, ({ path }) => ({
      contents: `export default WASM_MODULES[${JSON.stringify(path)}];`,
    }));
  };
  const { outputFiles } = await build({
    entryPoints: [entry],
    write: false,
    bundle: true,
    globalName: "entry",
    target: "es2022",
    conditions,
    plugins: [{ name: "wasm", setup: handInWasm }],
  });
  const runtime = new EdgeRuntime({
    codeGeneration: { strings: false, wasm: false },
    extend: (context) => Object.assign(context, { WASM_MODULES: modules, process: { env: {} } }),
    initialCode: `${outputFiles[0].text}
      addEventListener("fetch", (event) => event.respondWith(entry.default.fetch(event.request)));`,
  });
  return {
    fetch: (path, init) => runtime.dispatchFetch(`http://localhost${path}`, init),
    evaluate: (code) => runtime.evaluate(code),
    modules: Object.keys(modules).sort(),
  };
}
