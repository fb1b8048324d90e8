// Plays a file of core/tests/scenarios, whose first lines say what its steps are.

import assert from "node:assert/strict";
import { readFileSync } from "node:fs";

/** `steps` has a function for each first word. It gets the other words, and gives what should follow `=>`. */
export async function play(name, steps, after = (answer) => answer) {
  const text = readFileSync(new URL(`../../../core/tests/scenarios/${name}.txt`, import.meta.url), "utf8");
  const lines = [...text.split("\n").entries()].filter(([, line]) => line && !line.startsWith("#"));
  assert.ok(lines.length > 50);
  for (const [index, line] of lines) {
    const [step, expected = ""] = line.split(" => ");
    const [verb, ...words] = step.split(" ");
    assert.equal(
      `${(await after(await steps[verb](...words))) ?? ""}`,
      expected,
      `line ${index + 1}: ${step}`,
    );
  }
}
