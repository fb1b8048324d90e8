// The address as a way to keep and share a picture.

import assert from "node:assert/strict";
import { addProbe, atBothWidths } from "./visitor.js";

atBothWidths("the address brings back the limit, the cost and the requests", async (visitor) => {
  // Earlier tests typed faster than the page writes its address.
  await visitor.load();
  await visitor.pick("LLM tokens");
  assert.equal(await visitor.hash(), "#limit=500/minute;+30k+tokens/minute&cost.tokens=3000&traffic=bursts");
  await visitor.type("9 tokens/day calendar offset=+01:00");
  await visitor.page.fill("#costs input", "2");
  await visitor.pressSlot("requests", 50);
  const [hash, picture] = [await visitor.hash(), await visitor.picture()];

  await visitor.page.reload();
  assert.equal(await visitor.picture(), picture);
  await visitor.goTo("#limit=3/min&traffic=4:2,79:1");
  assert.deepEqual(await visitor.slots("g.sent"), [4, 79]);
  await visitor.goTo(hash);
  assert.equal(await visitor.picture(), picture);
  assert.equal(await visitor.value("#policy"), "9 tokens/day calendar offset=+01:00");
  assert.equal(await visitor.value("#costs input"), "2");
});

atBothWidths("a default cost from an address goes on following the limit", async (visitor) => {
  await visitor.goTo("#limit=30k+tokens/min&cost.tokens=3000");
  await visitor.type("1k tokens/min");
  assert.equal(await visitor.value("#costs input"), "100");
});

atBothWidths("a damaged, huge or hostile address gives a message or the first picture", async (visitor) => {
  const first = await visitor.picture();
  for (const [hash, message] of [
    ["#%E0%A4%A&&=", /^$/],
    ["#cost.__proto__=1&cost.constructor=2", /^$/],
    ["#traffic=constructor", /damaged/],
    ["#traffic=3:1,80:1", /damaged/],
    ["#traffic=3:-1", /damaged/],
    ["#traffic=3:999999,3:999999", /damaged/],
    [`#limit=${"9".repeat(50_000)}`, /damaged/],
    ["#limit=<img+src=x>", /<img src=x>/],
    ["#limit=5+tokens/s&cost.tokens=<img+src=x>", /whole number/],
  ]) {
    await visitor.goTo(hash);
    assert.match(await visitor.text("#error"), message);
    assert.equal(await visitor.picture(), first);
  }
  assert.deepEqual(await visitor.texts("img"), []);
});

/** Notes when the address is changed, on a clock that moves only by `advance`. */
await addProbe(function virtualClock() {
  const timers = new Map();
  let [now, lastId] = [Date.now(), 0];
  Date.now = performance.now = () => now;
  window.setTimeout = (callback, delay, ...args) => {
    timers.set(++lastId, { at: now + delay, run: () => callback(...args) });
    return lastId;
  };
  window.clearTimeout = (id) => timers.delete(id);
  window.advance = (ms) => {
    now += ms;
    for (const [id, { at, run }] of [...timers]) if (at <= now && timers.delete(id)) run();
  };
  window.writes = 0;
  history.replaceState = (...args) => {
    writes++;
    History.prototype.replaceState.apply(history, args);
  };
});

atBothWidths(
  "30 seconds of fast typing add no history, and stay within Safari's 100 changes of address",
  async (visitor) => {
    const { added, writes } = await visitor.page.evaluate(() => {
      const before = history.length;
      for (let key = 1; key <= 120; key++) {
        Object.assign(document.querySelector("#policy"), { value: `${key}` }).dispatchEvent(
          new Event("input"),
        );
        advance(250);
      }
      advance(500);
      return { added: history.length - before, writes };
    });
    assert.equal(added, 0);
    assert.ok(writes < 100, `${writes} changes`);
    assert.equal(await visitor.hash(), "#limit=120&traffic=boundary");
  },
  "virtualClock",
);
