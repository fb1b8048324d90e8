import assert from "node:assert/strict";
import { test } from "node:test";
import { setTimeout as sleep } from "node:timers/promises";
import { startWorker } from "./support/workerd.js";

// The first has no FinalizationRegistry, and no handling of promises across requests.
for (const compatibilityDate of ["2023-01-01", "2025-06-01"]) {
  test(`waiters of different requests keep their order as some vanish, as of ${compatibilityDate}`, async (t) => {
    const worker = await startWorker(`${import.meta.dirname}/support/waiting-worker.js`, {
      compatibilityDate,
    });
    t.after(worker.stop);
    const get = async (path) => (await worker.fetch(path)).json();
    assert.equal(await get("/take"), true);
    const answers = {};
    for (const path of ["vanish/x", "wait/a", "vanish/y", "wait/late/30", "wait/b", "wait/c"]) {
      const name = path.split("/")[1];
      answers[name] = get(`/${path}`);
      while (!(await get("/state")).arrived.includes(name)) await sleep(5);
    }
    assert.equal(await answers.late, "TimeoutError");
    for (const name of ["a", "b", "c"]) {
      await get("/free");
      assert.equal(
        await Promise.race(["a", "b", "c"].filter((other) => other >= name).map((other) => answers[other])),
        name,
      );
    }
    assert.deepEqual((await get("/state")).admitted, ["a", "b", "c"]);

    const times = (await Promise.all(Array.from({ length: 20 }, () => get("/pace")))).sort().map(BigInt);
    assert.ok(times.every((time, index) => index === 0 || time - times[index - 1] >= 20_000_000n));
    assert.doesNotMatch(worker.log(), /hung|different request/);
  });

  test(`requests share slots, and get those of one that has ended, as of ${compatibilityDate}`, async (t) => {
    const worker = await startWorker(`${import.meta.dirname}/support/waiting-worker.js`, {
      compatibilityDate,
    });
    t.after(worker.stop);
    const get = async (path) => (await worker.fetch(path)).json();
    await get("/abandon");
    await get("/work");
    while ((await get("/slots")).inFlight > 0) await sleep(20);
    const seen = await Promise.all(Array.from({ length: 50 }, () => get("/work")));
    assert.equal(Math.max(...seen), 2);
    assert.deepEqual(await get("/slots"), { limit: 2, inFlight: 0, waiting: 0 });
    assert.doesNotMatch(worker.log(), /hung|different request/);
  });
}
