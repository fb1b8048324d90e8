// What the lanes count and draw.

import assert from "node:assert/strict";
import { atBothWidths } from "./visitor.js";

/** The fixed window's frames, as slots from and to. */
async function windows(visitor) {
  const spans = await visitor.read("#fixed_window rect.window", ({ x, width }) => [
    x.baseVal.value,
    x.baseVal.value + width.baseVal.value,
  ]);
  return spans.map((span) => span.map((x) => Math.round(x / 10)).join("-")).join(" ");
}

atBothWidths("it opens where a fixed window admits almost twice its limit", async (visitor) => {
  assert.equal(await visitor.figures("peak"), "8 3 9 5 5 6");
  await visitor.screenshot("first");
});

atBothWidths("patterns follow the limit, and steady traffic is cut to it", async (visitor) => {
  await visitor.pick("Steady");
  assert.equal(await visitor.text("#sent"), "40");
  assert.match(await visitor.figures("admitted"), /^24 20 20 20 20 \d+$/);
  assert.match(await visitor.figures("denied"), /^16 20 20 20 20 \d+$/);
  await visitor.type("1000/day");
  assert.match(await visitor.figures("admitted"), /^4,999 4,000 4,000 /);
  await visitor.pick("Bursts");
  assert.equal(await visitor.text("#sent"), "6,000");
  assert.equal(await visitor.text("#ticks span:last-child"), "4 day");
  assert.equal(await visitor.text("#sliding_log [data-count=peak]"), "1,000");
});

atBothWidths("the timeline follows a calendar's periods, and a lockout outlasts one", async (visitor) => {
  await visitor.pick("Steady");
  for (const [policy, labels, admitted, frames] of [
    ["5/month fixed_window calendar", "0 28 day 59 day 89 day 120 day", "20", "0-20 20-40 40-60 60-80"],
    ["5/week calendar offset=-08:00", "0 7 day 14 day 21 day 28 day", "20", "0-20 20-40 40-60 60-80"],
    ["5/day fixed_window lockout=2day", "0 1 day 2 day 3 day 4 day", "10", "0-48 48-80"],
    ["1/day fixed_window lockout=2day", "0 1 day 2 day 3 day 4 day", "2", "0-40 40-80"],
  ]) {
    await visitor.type(policy);
    assert.equal(await visitor.text("#ticks span"), labels);
    assert.equal(await visitor.text("#fixed_window [data-count=admitted]"), admitted);
    assert.equal(await windows(visitor), frames);
    // A log's period is 30 days even in a month of 31.
    assert.equal(await visitor.text("#sliding_log [data-count=peak]"), policy[0]);
  }
});

atBothWidths("the only upright lines are a fixed window's true edges", async (visitor) => {
  assert.equal(await windows(visitor), "0-20 20-40 57-77");
  assert.equal((await visitor.boxes("rect.window")).length, 3);
  const lines = await visitor.boxes("svg path:not(.room, .peak)");
  assert.deepEqual([lines.length, lines.filter(({ height }) => height > 1)], [7, []]);
  await visitor.type("5/s aligned");
  assert.equal(await windows(visitor), "0-20 20-40 40-60 60-80");
});

atBothWidths("a peak is orange only above the limit, as the legend says", async (visitor) => {
  assert.equal(await visitor.text(".legend .peak"), "peak: the most admitted within 1 s");
  assert.equal(await visitor.text(".legend .over"), "orange: over the limit of 5");
  const isOrange = await visitor.page.evaluate(() => {
    const orange = getComputedStyle(document.querySelector(".legend .over"), "::before").borderTopColor;
    const has = (selector, property) =>
      [...document.querySelectorAll(selector)].map((each) => getComputedStyle(each)[property] === orange);
    return [has("path.peak", "stroke"), has("[data-count=peak]", "color")];
  });
  assert.deepEqual(isOrange, Array(2).fill([true, false, true, false, false, true]));
});
