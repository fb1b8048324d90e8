// What must stay readable on a small screen.

import assert from "node:assert/strict";
import { atBothWidths } from "./visitor.js";

atBothWidths("long counts stay apart, and nothing is wider than the screen", async (visitor) => {
  await visitor.goTo("#limit=10k/day&traffic=0:25000");
  assert.equal(await visitor.text("#fixed_window dd"), "10,000 15,000 10,000");
  // The longest that the page can show take seconds to count.
  await visitor.read("#sliding_counter dd", (count) => (count.textContent = "888,888"));
  for (const lane of ["#fixed_window", "#sliding_counter"]) {
    const texts = await visitor.page.$$eval(`${lane} :is(h2, dd)`, (all) =>
      all.map((element) => {
        const range = new Range();
        range.selectNodeContents(element);
        return range.getBoundingClientRect().toJSON();
      }),
    );
    const gaps = texts.slice(1).map(({ left }, index) => left - texts[index].right);
    assert.ok(Math.min(...gaps) >= 10, `${lane} has gaps of ${gaps}`);
  }
  await visitor.type(`5/${"x".repeat(200)}`);
  assert.equal(await visitor.page.evaluate(() => document.documentElement.scrollWidth), visitor.width);
});

atBothWidths("the axis and the legend are in view at the top and by the last lane", async (visitor) => {
  await visitor.pick("Small burst");
  for (const scroll of [0, 10_000]) {
    await visitor.page.evaluate((y) => scrollTo(0, y), scroll);
    const parts = await visitor.boxes(".legend li, #ticks span");
    const hidden = parts.filter(({ top, bottom }) => top < 0 || bottom > visitor.page.viewportSize().height);
    assert.deepEqual([parts.length, hidden], [11, []]);
  }
  const [axis, lane] = await visitor.boxes("#ticks, #sliding_counter .track");
  assert.deepEqual([axis.left, axis.right], [lane.left, lane.right]);
});
