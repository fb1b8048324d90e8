// Drives the built page in SITE with the browser at CHROMIUM. `cargo xtask test playground` sets both.

import assert from "node:assert/strict";
import { join } from "node:path";
import { after, afterEach, beforeEach, test } from "node:test";
import { pathToFileURL } from "node:url";
import { chromium } from "playwright-core";

const { SITE, CHROMIUM } = process.env;
const browser = await chromium.launch({
  executablePath: CHROMIUM,
  args: ["--disable-gpu", "--disable-quic"],
});
const page = await browser.newPage({ viewport: { width: 1200, height: 740 } });
const errors = [];
page.on("pageerror", (error) => errors.push(error.message));
page.on("console", (message) => message.type() === "error" && errors.push(message.text()));

beforeEach(() => page.goto(pathToFileURL(join(SITE, "index.html")).href));
afterEach(() => assert.deepEqual(errors.splice(0), []));
after(() => browser.close());

/** A figure from each lane: token, leaky, fixed, sliding window, log and counter. */
const figures = async (name) => (await page.locator(`[data-count=${name}]`).allTextContents()).join(" ");
const slots = (selector) =>
  page.locator(selector).evaluateAll((all) => all.map((g) => Number(g.dataset.slot)));
const pick = (name) => page.getByRole("button", { name }).click();
const type = (policy) => page.getByLabel("Limit", { exact: true }).fill(policy);

async function clickSlot(row, slot, modifiers = []) {
  const track = page.locator(`#${row} .track`);
  const { width } = await track.boundingBox();
  await track.click({ position: { x: ((slot + 0.5) * width) / 80, y: 20 }, modifiers });
}

test("it opens on the window boundary, where a fixed window admits almost twice its limit", async () => {
  const [, , fixed, , log] = (await figures("peak")).split(" ");
  assert.deepEqual([fixed, log], ["9", "5"]);
  await page.screenshot({ path: join(SITE, "../screenshot.png"), fullPage: true });
});

test("steady traffic at twice the limit is cut to the limit, plus a bucket's first burst", async () => {
  await pick("Steady");
  assert.equal(await page.locator("#sent").textContent(), "40");
  assert.match(await figures("admitted"), /^24 20 20 20 20 \d+$/);
  assert.match(await figures("denied"), /^16 20 20 20 20 \d+$/);
});

test("patterns follow the limit", async () => {
  await pick("Bursts");
  await type("1000/day");
  assert.equal(await page.locator("#sent").textContent(), "6,000");
  assert.equal(await page.locator("#ticks span").last().textContent(), "4 day");
  assert.equal((await figures("peak")).split(" ")[4], "1,000");
  await pick("Steady");
  assert.match(await figures("admitted"), /^4,999 4,000 4,000 /);
});

test("the timeline follows a calendar's own periods", async () => {
  const labels = async () => (await page.locator("#ticks span").allTextContents()).join(", ");
  for (const [period, expected] of [
    ["month fixed_window calendar", "0, 28 day, 59 day, 89 day, 120 day"],
    ["week calendar offset=-08:00", "0, 7 day, 14 day, 21 day, 28 day"],
  ]) {
    await type(`5/${period}`);
    await pick("Steady");
    assert.equal(await labels(), expected);
    assert.equal(await figures("admitted"), "– – 20 – – –");
  }
});

test("a lockout holds past its window", async () => {
  await pick("Steady");
  for (const [limit, admitted] of [
    [5, 10],
    [1, 2],
  ]) {
    await type(`${limit}/day fixed_window lockout=2day`);
    assert.equal(await page.locator("#ticks span").last().textContent(), "4 day");
    assert.equal(await figures("admitted"), `– – ${admitted} – – –`);
  }
});

test("clicks add requests, and each verdict is drawn under its request", async () => {
  await type("2/s");
  await pick("Clear");
  for (const slot of [10, 10, 25]) await clickSlot("requests", slot);
  await clickSlot("sliding_log", 30);
  assert.equal(await figures("admitted"), "4 2 3 3 3 3");
  assert.deepEqual(await slots("#sliding_log g.admitted"), [10, 30]);
  assert.deepEqual(await slots("#sliding_log g.denied"), [25]);
  const lefts = await page
    .locator("[data-slot='25']")
    .evaluateAll((all) => all.map((g) => g.getBoundingClientRect().x));
  assert.deepEqual([lefts.length, new Set(lefts).size], [7, 1]);

  await clickSlot("requests", 10, ["Shift"]);
  assert.deepEqual(await slots("#sliding_log g.denied"), []);
});

test("the keyboard edits the traffic too", async () => {
  await pick("Clear");
  for (const key of ["Tab", "Enter", "ArrowRight", "Enter", "ArrowLeft", "Delete"])
    await page.keyboard.press(key);
  assert.deepEqual(await slots("g.sent"), [1]);
});

test("a wrong policy shows the parser's message as text, until it is mended", async () => {
  await type("5/<img src=x>");
  assert.match(await page.getByRole("alert").textContent(), /</);
  assert.equal(await page.locator("img").count(), 0);
  await type("1M/s");
  assert.match(await page.getByRole("alert").textContent(), /up to 100,000/);
  await type("5/s; 9 tokens/2s");
  assert.equal(await page.locator("#error").textContent(), "");
  assert.equal(await page.locator(".lane svg").count(), 6);
});

test("an algorithm that the policy rules out says why", async () => {
  for (const [policy, why] of [
    ["5/s burst=2", /burst/],
    ["5/s token_bucket", /names another algorithm/],
  ]) {
    await type(policy);
    assert.match(await figures("admitted"), /^\d+ – – – – –$/);
    assert.match(await page.locator("#sliding_log .track").textContent(), why);
  }
});
