// The installed package under Jest's jsdom, which has no TextEncoder and is a realm of its own.

import assert from "node:assert/strict";
import { spawnSync } from "node:child_process";
import { mkdirSync, readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { test } from "node:test";

const { PROJECT, RUNTIMES } = process.env;
const CASES = readFileSync(join(import.meta.dirname, "support/jsdom-cases.js"), "utf8");

for (const [extension, load, flags] of [
  ["cjs", "require(name)", []],
  ["mjs", "import(name)", ["--experimental-vm-modules"]],
]) {
  test(`Jest's jsdom runs it from .${extension}, with no polyfill`, () => {
    const cwd = join(PROJECT, `jest-${extension}`);
    mkdirSync(cwd, { recursive: true });
    writeFileSync(join(cwd, "package.json"), JSON.stringify({ jest: { testRegex: "use.test" } }));
    writeFileSync(join(cwd, `use.test.${extension}`), `const load = async (name) => ${load};\n${CASES}`);
    const jest = [join(RUNTIMES, "jest"), "--env=jsdom", "--json", "--no-watchman", "--cacheDirectory=cache"];
    const options = { cwd, encoding: "utf8", timeout: 120_000 };
    const { status, stdout, stderr } = spawnSync(process.execPath, [...flags, ...jest], options);
    assert.equal(status, 0, stderr);
    assert.equal(JSON.parse(stdout).numPassedTests, CASES.match(/^test\(/gm).length);
  });
}
