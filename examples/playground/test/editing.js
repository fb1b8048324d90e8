// Adding and removing requests.

import assert from "node:assert/strict";
import { atBothWidths } from "./visitor.js";

atBothWidths("clicks and taps add requests, and each verdict is under its request", async (visitor) => {
  await visitor.type("2/s");
  await visitor.pick("Clear");
  for (const slot of [10, 10, 25]) await visitor.pressSlot("requests", slot);
  await visitor.pressSlot("sliding_log", 30);
  assert.equal(await visitor.figures("admitted"), "4 2 3 3 3 3");
  assert.deepEqual(await visitor.slots("#sliding_log g.admitted"), [10, 30]);
  assert.deepEqual(await visitor.slots("#sliding_log g.denied"), [25]);
  const lefts = (await visitor.boxes("[data-slot='25']")).map(({ x }) => x);
  assert.deepEqual([lefts.length, new Set(lefts).size], [7, 1]);

  await visitor.page.keyboard.down("Shift");
  await visitor.pressSlot("requests", 10);
  await visitor.page.keyboard.up("Shift");
  assert.deepEqual(await visitor.slots("#sliding_log g.denied"), []);
});

atBothWidths("with Remove, a press takes the nearest request and needs no key", async (visitor) => {
  await visitor.pick("Remove");
  await visitor.pressSlot("requests", 45);
  assert.equal(await visitor.text("#sent"), "26");
  await visitor.pressSlot("requests", 2);
  assert.deepEqual([await visitor.text("#sent"), (await visitor.slots("g.sent"))[0]], ["25", 17]);
  await visitor.pick("Add");
  await visitor.pressSlot("requests", 2);
  assert.equal((await visitor.slots("g.sent"))[0], 2);
});

atBothWidths("the keys are shown, and edit the traffic", async (visitor) => {
  assert.deepEqual(await visitor.texts("kbd"), ["Shift", "←", "→", "Enter", "Delete"]);
  assert.ok((await visitor.boxes("kbd")).every(({ width, right }) => width > 0 && right < visitor.width));
  await visitor.pick("Clear");
  await visitor.page.focus("#modes :checked");
  const start = Number(await visitor.page.getAttribute("[role=slider]", "aria-valuenow"));
  for (const key of ["Tab", "Enter", "ArrowRight", "Enter", "ArrowLeft", "Delete", "Delete"]) {
    await visitor.page.keyboard.press(key);
  }
  assert.deepEqual([await visitor.text("#sent"), await visitor.slots("g.sent")], ["1", [start + 1]]);
});
