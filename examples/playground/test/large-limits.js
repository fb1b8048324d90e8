// Large limits must not hold up typing. Work is measured in calls to the limiter, never in real time.

import assert from "node:assert/strict";
import { addProbe, atBothWidths } from "./visitor.js";

/** Counts the verdicts asked of the WASM module, and gives the page a clock on which each takes 1 µs. */
await addProbe(function countCalls() {
  const calls = { total: 0, mostInTask: 0 };
  let inTask = 0;
  const count = () => {
    if (inTask === 0) queueMicrotask(() => (inTask = 0));
    calls.total++;
    calls.mostInTask = Math.max(calls.mostInTask, ++inTask);
  };
  const { Instance } = WebAssembly;
  WebAssembly.Instance = class {
    constructor(module, imports) {
      this.exports = { ...new Instance(module, imports).exports };
      const [name, allow] = Object.entries(this.exports).find(([name]) => name.endsWith("allow"));
      this.exports[name] = (...args) => {
        count();
        return allow(...args);
      };
    }
  };
  performance.now = () => calls.total / 1000;
  window.calls = calls;
});

atBothWidths(
  "100k/day is counted in short tasks, and the next keystroke drops that work",
  async (visitor) => {
    // The page itself types on, so that it does so at a known point of the work.
    const { wasBusy, calls, atKeystroke } = await visitor.page.evaluate(async () => {
      const type = (value) =>
        Object.assign(document.querySelector("#policy"), { value }).dispatchEvent(new Event("input"));
      const nextTask = () => new Promise((resolve) => setTimeout(resolve));
      type("100k/day");
      while (calls.total < 50_000) await nextTask();
      const [wasBusy, atKeystroke] = [document.querySelector("#board").ariaBusy, calls.total];
      type("5/second");
      for (let task = 0; task < 5; task++) await nextTask();
      return { wasBusy, calls, atKeystroke };
    });
    assert.equal(wasBusy, "true");
    assert.ok(calls.mostInTask <= 10_000, `${calls.mostInTask} calls in one task`);
    assert.equal(calls.total - atKeystroke, 6 * 26);
    assert.equal(await visitor.figures("peak"), "8 3 9 5 5 6");
  },
  "countCalls",
);

atBothWidths("above 100,000, requests go in batches or a shorter rule is drawn", async (visitor) => {
  await visitor.type("1M/day");
  assert.equal(await visitor.value("#costs input"), "10000");
  assert.match(await visitor.text("#notes"), /stands for a batch/);
  assert.equal(await visitor.text("#fixed_window [data-count=peak]"), "199");
  await visitor.page.fill("#costs input", "1");
  assert.match(await visitor.text("#error"), /up to 100,000 requests a period/);
  await visitor.type("100/s; 1M/day");
  assert.match(await visitor.text("#notes"), /follow 100\/s\./);
});
