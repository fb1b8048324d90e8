// Bundles ts/ and generated/ into dist/. `cargo xtask dist js` makes generated/ and then runs this.

import { execFileSync } from "node:child_process";
import { cpSync, readdirSync, readFileSync, renameSync, rmSync, writeFileSync } from "node:fs";
import { build } from "rolldown";

process.chdir(import.meta.dirname);

const RUNTIMES = ["browser", "workerd", "edge-light"].map((name) => `ts/runtime/${name}.ts`);
const STAGE = "dist.new";
const TYPES = "dist.types";
const BINDINGS = `${import.meta.dirname}/generated/bindings.js`;

/** See glue/src/split.rs. */
const PARTS = readdirSync("generated/parts").map((file) => file.replace(".wasm", ""));
const built = (part) => `generated/parts/${part}.wasm`;
const shipped = (part) => (part === "main" ? "tickgate.wasm" : `tickgate-${part}.wasm`);

const { exports } = JSON.parse(readFileSync("../package.json", "utf8"));
const entries = Object.values(exports)
  .flatMap((target) => target.import?.match(/\w+(?=\.js$)/) ?? [])
  .map((name) => `ts/${name}.ts`);

/** `part` is the one that a file of ts/runtime is to load. Where one bundle has several, their ids say. */
const modules = (part, isForNode) => ({
  name: "modules",
  resolveId(id, importer = "") {
    if (id === "#bindings") return BINDINGS;
    if (id.startsWith("./tickgate.wasm"))
      return { id: id.replace("tickgate.wasm", shipped(part)), external: true };
    if (id.startsWith("tickgate:")) return `${id}?${importer.split("?")[1] ?? part}`;
    if (!id.startsWith("#runtime")) return null;
    if (!isForNode) return { id, external: true, moduleSideEffects: false };
    return `${import.meta.dirname}/ts/runtime/node.ts?${id.split("/")[1] ?? "main"}`;
  },
  // One character beyond ASCII has Node decode the whole file into two bytes for each, module and all.
  renderChunk: (code) =>
    isForNode
      ? code.replace(/[^\0-~]/g, (char) => `\\u${char.charCodeAt(0).toString(16).padStart(4, "0")}`)
      : null,
  load(id) {
    const [path, named] = id.split("?");
    const encoding = path.match(/^tickgate:(.+)/)?.[1];
    if (encoding) return `export default ${JSON.stringify(readFileSync(built(named), encoding))};`;
    if (path === BINDINGS) return { code: bindings(), moduleType: "js" };
    return named ? { code: readFileSync(path, "utf8"), moduleType: "ts" } : null;
  },
});

/** wasm-bindgen's glue, made to call each part, shed unused classes, and assume less of a runtime. */
function bindings() {
  let glue = readFileSync(BINDINGS, "utf8");
  const edit = (pattern, replacement) => {
    if (glue.search(pattern) < 0) throw new Error(`wasm-bindgen's glue no longer has ${pattern}`);
    glue = glue.replace(pattern, replacement);
  };
  // It would try to compile a module from another realm, which is what an edge sandbox hands over.
  edit(/if \(!\(module instanceof WebAssembly\.Module\)\) \{[^}]*\}/, "");
  edit(/^if \(Symbol\.dispose\).*/gm, "");
  edit(/new FinalizationRegistry/g, "/* @__PURE__ */ $&");
  for (const part of PARTS.filter((part) => part !== "main")) {
    const names = WebAssembly.Module.exports(new WebAssembly.Module(readFileSync(built(part))));
    edit(new RegExp(`\\bwasm\\.(${names.map(({ name }) => name).join("|")})\\b`, "g"), `parts.${part}.$1`);
  }
  return `import { parts } from "../ts/runtime/parts.ts";
    import { Decoder as TextDecoder } from "../ts/runtime/text.ts";
    ${glue}`;
}

/** Each file adds to the time that Node takes to start, so all that "tickgate" needs is in one. */
const ONE_CHUNK = { groups: [{ name: "main", test: /\bts.(limiter|concurrency|client-key)\.ts$/ }] };

function bundle(input, dir, { format = "esm", part = "main", isForNode = false }) {
  return build({
    input,
    external: [/^cloudflare:/, /^node:/],
    makeAbsoluteExternalsRelative: false,
    plugins: [modules(part, isForNode)],
    platform: "neutral",
    tsconfig: false,
    preserveEntrySignatures: "allow-extension",
    transform: { target: "es2022" },
    output: {
      dir,
      format,
      chunkFileNames: "[name]-chunk.js",
      comments: { annotation: true, jsdoc: false, legal: false },
      strict: true,
      ...(isForNode && { codeSplitting: ONE_CHUNK }),
    },
  });
}

for (const folder of [STAGE, TYPES]) rmSync(folder, { recursive: true, force: true });
execFileSync("../node_modules/.bin/tsc", ["--project", "ts", "--outDir", TYPES], { stdio: "inherit" });
rmSync(`${TYPES}/runtime`, { recursive: true });
for (const folder of ["", "/node", "/cjs"]) cpSync(TYPES, STAGE + folder, { recursive: true });
rmSync(TYPES, { recursive: true });
writeFileSync(`${STAGE}/cjs/package.json`, '{ "type": "commonjs" }\n');

// The first leaves `#runtime` to the conditions in package.json. CommonJS is for Node alone: bundlers for the
// edge get the ES modules for `require` too.
await bundle(entries, STAGE, {});
await bundle(entries, `${STAGE}/node`, { isForNode: true });
await bundle(entries, `${STAGE}/cjs`, { isForNode: true, format: "cjs" });
for (const part of PARTS) {
  const folder = `${STAGE}/runtime${part === "main" ? "" : `/${part}`}`;
  await bundle(RUNTIMES, folder, { part });
  cpSync(built(part), `${folder}/${shipped(part)}`);
}

// A build that fails leaves the last good one.
rmSync("dist", { recursive: true, force: true });
renameSync(STAGE, "dist");
