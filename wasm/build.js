// Bundles ts/ and generated/ into dist/. `cargo xtask dist js` makes generated/ and then runs this.

import { execFileSync } from "node:child_process";
import { cpSync, readFileSync, renameSync, rmSync, writeFileSync } from "node:fs";
import { build } from "rolldown";

process.chdir(import.meta.dirname);

const WASM = { built: "generated/bindings_bg.wasm", shipped: "tickgate.wasm" };
const SHARED_WASM = { built: "generated/shared.wasm", shipped: "tickgate-shared.wasm" };
const RUNTIMES = ["node", "browser", "workerd", "edge-light"].map((name) => `ts/runtime/${name}.ts`);
const STAGE = "dist.new";

const { exports } = JSON.parse(readFileSync("../package.json", "utf8"));
const entries = Object.values(exports)
  .flatMap((target) => target.import?.match(/\w+(?=\.js$)/) ?? [])
  .map((name) => `ts/${name}.ts`);

// The shared limiters have their own WASM module, so that other programs load none of their code.
// This mark on an id makes a second copy of each file that holds an instance.
const SHARED = "?shared";

const INSTANCE_FILES = {
  "../exchange.js": `${import.meta.dirname}/ts/exchange.ts`,
  "#bindings": `${import.meta.dirname}/generated/bindings.js`,
  "#runtime": `${import.meta.dirname}/ts/runtime/node.ts`,
  "tickgate:base64": "tickgate:base64",
  "tickgate:latin1": "tickgate:latin1",
};

const modules = (wasm, external) => ({
  name: "modules",
  resolveId(id, importer = "") {
    const isShared = importer.endsWith(SHARED) || /shared.(client|object)\.ts$/.test(importer);
    if (id.startsWith(`./${WASM.shipped}`))
      return { id: id.replace(WASM.shipped, wasm.shipped), external: true };
    if (external.includes(id)) return { id: isShared ? `${id}-shared` : id, external: true };
    return id in INSTANCE_FILES && (isShared || !id.startsWith("."))
      ? INSTANCE_FILES[id] + (isShared ? SHARED : "")
      : null;
  },
  load(id) {
    const [path, isShared] = [id.replace(SHARED, ""), id.endsWith(SHARED)];
    const encoding = path.match(/^tickgate:(.+)/)?.[1];
    const { built } = isShared ? SHARED_WASM : wasm;
    if (encoding) return `export default ${JSON.stringify(readFileSync(built, encoding))};`;
    if (path === INSTANCE_FILES["#bindings"]) return { code: bindings(), moduleType: "js" };
    return isShared ? { code: readFileSync(path, "utf8"), moduleType: path.slice(-2) } : null;
  },
});

/** wasm-bindgen's glue, less two things that it assumes of a runtime. */
function bindings() {
  const glue = readFileSync(INSTANCE_FILES["#bindings"], "utf8");
  // It would try to compile a module from another realm, which is what an edge sandbox hands over.
  const compiling = /if \(!\(module instanceof WebAssembly\.Module\)\) \{[^}]*\}/;
  if (!compiling.test(glue)) throw new Error("wasm-bindgen's initSync has changed");
  const decoder = 'import { Decoder as TextDecoder } from "../ts/runtime/text.ts";';
  return `${decoder}\n${glue.replace(compiling, "")}`;
}

function bundle(input, dir, format, external, wasm = WASM) {
  return build({
    input,
    external: [/^cloudflare:/, /^node:/],
    makeAbsoluteExternalsRelative: false,
    plugins: [modules(wasm, external)],
    platform: "neutral",
    tsconfig: false,
    preserveEntrySignatures: "allow-extension",
    transform: { target: "es2022" },
    output: { dir, format, chunkFileNames: "[name]-chunk.js", comments: false, strict: true },
  });
}

rmSync(STAGE, { recursive: true, force: true });
execFileSync("../node_modules/.bin/tsc", ["--project", "ts", "--outDir", STAGE], { stdio: "inherit" });
rmSync(`${STAGE}/runtime`, { recursive: true });
cpSync(STAGE, `${STAGE}.cjs`, { recursive: true });
renameSync(`${STAGE}.cjs`, `${STAGE}/cjs`);
writeFileSync(`${STAGE}/cjs/package.json`, '{ "type": "commonjs" }\n');

// The ES modules leave `#runtime` to the conditions in package.json. CommonJS is for Node alone:
// bundlers for the edge get the ES modules for `require` too.
await bundle(entries, STAGE, "esm", ["#runtime"]);
await bundle(entries, `${STAGE}/cjs`, "cjs", []);
for (const [folder, wasm] of Object.entries({ runtime: WASM, "runtime/shared": SHARED_WASM })) {
  await bundle(RUNTIMES, `${STAGE}/${folder}`, "esm", [], wasm);
  cpSync(wasm.built, `${STAGE}/${folder}/${wasm.shipped}`);
}

// A build that fails leaves the last good one.
rmSync("dist", { recursive: true, force: true });
renameSync(STAGE, "dist");
