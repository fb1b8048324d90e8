// Runs each ```js block of the docs as a module. A line that ends in `// => VALUE` is checked.

import assert from "node:assert/strict";
import { execFileSync } from "node:child_process";
import { existsSync, readdirSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { test } from "node:test";

const ROOT = join(import.meta.dirname, "../..");

// The blocks of shared-limits.md need stores, so the shared limiters' tests run them.
const pages = [
  "README.md",
  "wasm/README.md",
  ...readdirSync(join(ROOT, "docs")).map((name) => `docs/${name}`),
].filter((page) => page.endsWith(".md") && page !== "docs/shared-limits.md" && existsSync(join(ROOT, page)));

const blocks = pages.flatMap((page) =>
  [...readFileSync(join(ROOT, page), "utf8").matchAll(/^```js\n(.*?)^```/gms)].map(([, code], index) => ({
    name: `${page}, block ${index + 1}`,
    code,
  })),
);

test("the docs have code", () => assert.ok(blocks.length > 0));

for (const { name, code } of blocks) {
  test(name, () => {
    const checked = code.replace(/^(.+);\s*\/\/ => (.+)$/gm, "expectEqual($1, $2);");
    const input = `import { deepStrictEqual as expectEqual } from "node:assert";\n${checked}`;
    execFileSync(process.execPath, ["--input-type=module"], { input, cwd: ROOT, timeout: 60_000 });
  });
}
