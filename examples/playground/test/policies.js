// How the page takes the text of a limit: options, named algorithms, several rules, units and mistakes.

import assert from "node:assert/strict";
import { atBothWidths } from "./visitor.js";

const lanes = (visitor) => visitor.boxes(".lane svg").then(({ length }) => length);

atBothWidths("an option or a named algorithm applies in its own lane only", async (visitor) => {
  await visitor.type("100/s");
  const [plain, ...others] = await visitor.texts("[data-count=admitted]");
  await visitor.type("100/s burst=20");
  const [burst, ...unchanged] = await visitor.texts("[data-count=admitted]");
  assert.ok(Number(burst) < Number(plain));
  assert.deepEqual(unchanged, others);
  assert.deepEqual(await visitor.texts(".lane .note"), [
    "“burst=20” applies in this lane.",
    ...Array(5).fill("Without “burst=20”, which is for token_bucket."),
  ]);

  await visitor.type("100/s gcra");
  assert.deepEqual(await visitor.texts("[data-count=admitted]"), [plain, ...others]);
  assert.equal(await visitor.text("#token_bucket .note"), "“token_bucket” applies in this lane.");

  await visitor.type("10/second; 1000/day sliding_window");
  assert.equal(await visitor.figures("peak"), "1,749 386 1,999 1,000 1,000 1,598");
  assert.match(await visitor.text("#sliding_window .note"), /^“sliding_window” on 1,000\/day applies in/);
  assert.match(await visitor.text("#fixed_window .note"), /^Without “sliding_window” on 1,000\/day\./);
  assert.match(await visitor.text("#notes"), /mixes algorithms/);
});

atBothWidths("a lane says which rule denies, and which lanes look the same", async (visitor) => {
  await visitor.pick("Steady");
  await visitor.type("1/s; 400/min");
  assert.match(await visitor.text("#leaky_bucket .note"), /^Denials come from 1\/s\b/);
  assert.match(await visitor.text("#fixed_window .note"), /^Denials come from 1\/s, and match .*sliding_log/);
  await visitor.type("0/s; 5/min");
  assert.deepEqual(
    await visitor.texts(".lane .note"),
    Array(6).fill("Denials come from 0/s, and match every other lane."),
  );
});

atBothWidths("the order of rules changes nothing", async (visitor) => {
  for (const rules of [
    ["5/s", "20/s"],
    ["50/min", "30k tokens/min"],
    ["5/30day", "5/month fixed_window calendar"],
  ]) {
    await visitor.type(rules.join("; "));
    const picture = await visitor.picture();
    await visitor.type(rules.toReversed().join("; "));
    assert.equal(await visitor.picture(), picture);
    assert.equal(await visitor.text("#error"), "");
  }
});

atBothWidths("a rule in tokens binds, at a cost that the visitor can change", async (visitor) => {
  const cost = visitor.page.getByLabel("tokens");
  assert.equal(await visitor.page.isVisible("#costs"), false);
  await visitor.type("50/minute; 30k tokens/minute");
  assert.equal(await cost.inputValue(), "3000");
  assert.equal(await visitor.text("#sliding_log [data-count=peak]"), "10");
  assert.match(await visitor.text("#sliding_log .note"), /^Denials come from 30,000 tokens\/min\b/);

  await cost.fill("");
  assert.match(await visitor.text("#error"), /cost in tokens must be a whole number/);
  await visitor.page.keyboard.type("100");
  assert.equal(await visitor.text("#sliding_log [data-count=peak]"), "50");
  assert.match(await visitor.text("#sliding_log .note"), /^Denials come from 50\/min\b/);
  await cost.fill("30,001");
  assert.equal(await visitor.figures("admitted"), "0 0 0 0 0 0");
  assert.match(await visitor.text("#notes"), /costs more than all of 30,000 tokens\/min/);

  // The default is under a burst, and high enough to bind before the rules of other units.
  for (const [policy, expected] of [
    ["30k bytes/s burst=500", "500"],
    ["4/s; 30k bytes/s", "15000"],
    ["9k words/h; 30k bytes/min", "30000"],
  ]) {
    await visitor.type(policy);
    assert.equal(await visitor.page.getByLabel("bytes").inputValue(), expected);
  }
});

atBothWidths("an algorithm that cannot take the limit says why", async (visitor) => {
  for (const [policy, lane, why] of [
    ["1M tokens/min", "sliding_log", /takes no limit above 100,000/],
    ["5/5ns", "sliding_window", /too short to cut into ten slices/],
  ]) {
    await visitor.type(policy);
    assert.match(await visitor.text(`#${lane} .track`), why);
    assert.equal(await visitor.text(`#${lane} dd`), "– – –");
    assert.equal(await lanes(visitor), 5);
  }
});

atBothWidths("a limit may be pasted with non-breaking and zero-width spaces", async (visitor) => {
  await visitor.type("7 per 2 seconds");
  const picture = await visitor.picture();
  await visitor.type("\ufeff7\u00a0per\u202f2\u2009sec\u200bonds\u00a0");
  assert.equal(await visitor.text("#error"), "");
  assert.equal(await visitor.picture(), picture);
});

atBothWidths("a wrong policy shows a message as text, until it is mended", async (visitor) => {
  for (const [policy, message] of [
    ["5/<img src=x>", /<img/],
    ["5/s slices=0", /slices must be 1 to 1,000/],
    ["5/s burst=2 aligned", /A rule has one algorithm/],
    ["5/100years", /periods of up to 73 years/],
  ]) {
    await visitor.type(policy);
    assert.match(await visitor.text("[role=alert]"), message);
  }
  assert.equal(await visitor.page.locator("img").count(), 0);
  await visitor.type("5/73years; 9 tokens/2s");
  assert.equal(await visitor.text("#error"), "");
  assert.equal(await lanes(visitor), 6);
});

atBothWidths("the page says what it is for, and each example draws six lanes", async (visitor) => {
  assert.match(await visitor.page.title(), /rate limit/);
  assert.match(await visitor.text("header"), /rate limit/);
  const pictures = new Set();
  for (const example of await visitor.texts("#examples button")) {
    await visitor.pick(example);
    pictures.add(await visitor.picture());
    assert.equal(await lanes(visitor), 6);
    assert.doesNotMatch(await visitor.figures("denied"), /\b0\b/);
  }
  assert.equal(pictures.size, 6);
  assert.equal(await visitor.page.getByLabel("Rate limit").inputValue(), "500/minute; 30k tokens/minute");
});
