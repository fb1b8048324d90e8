// Opens the page at a phone's width and a laptop's, and does what a visitor would.

import assert from "node:assert/strict";
import { join } from "node:path";
import { after, test } from "node:test";
import { pathToFileURL } from "node:url";
import { chromium } from "playwright-core";

const { SITE, CHROMIUM } = process.env;
const PAGE = pathToFileURL(join(SITE, "index.html")).href;
const SCREENS = [
  { viewport: { width: 375, height: 667 }, isMobile: true, hasTouch: true },
  { viewport: { width: 1280, height: 780 } },
];

const browser = await chromium.launch({
  executablePath: CHROMIUM,
  // The address bar's pop-ups are pages too, and take a share of the processor even when headless.
  args: ["--disable-gpu", "--disable-quic", "--disable-features=WebUIOmniboxPopup,WebUIOmniboxAimPopup"],
});
after(() => browser.close());

class Visitor {
  errors = [];
  /** Whether the page is loaded, with no probe in it. */
  canStartOver = false;
  #visits = 0;

  constructor(page, { hasTouch }) {
    this.page = page;
    this.hasTouch = hasTouch;
    this.width = page.viewportSize().width;
    page.on("pageerror", (error) => this.errors.push(error.message));
    page.on("console", (message) => message.type() === "error" && this.errors.push(message.text()));
  }

  /** A new query makes the browser load the page afresh. `probe` names one from `addProbe`. */
  async load(probe = "") {
    await this.page.goto(`${PAGE}?visit=${this.#visits++}&probe=${probe}`);
  }

  /** Goes to a fragment in the open page, as pasting an address does. */
  goTo(hash) {
    return this.page.evaluate(
      (hash) =>
        new Promise((resolve) => {
          addEventListener("hashchange", () => resolve(), { once: true });
          location.hash = hash;
        }),
      hash,
    );
  }

  /** Gets back to the first picture, in a fraction of the time that loading takes. */
  async startOver() {
    await this.goTo(`#visit=${this.#visits++}`);
    await this.read("#modes [checked]", (add) => (add.checked = true));
  }

  hash() {
    return this.page.evaluate(() => location.hash);
  }

  /** Waits until the lanes have been counted, then calls `reader` in the page on each element. */
  read(selector, reader) {
    return this.page.evaluate(`(async () => {
      while (document.querySelector("#board").ariaBusy === "true") await new Promise(requestAnimationFrame);
      return [...document.querySelectorAll(${JSON.stringify(selector)})].map(${reader});
    })()`);
  }

  texts(selector) {
    return this.read(selector, (each) => each.textContent);
  }

  async text(selector) {
    return (await this.texts(selector)).join(" ");
  }

  async value(selector) {
    return (await this.read(selector, (each) => each.value)).join(" ");
  }

  /** A figure from each lane: token, leaky, fixed, sliding window, log and counter. */
  figures(name) {
    return this.text(`[data-count=${name}]`);
  }

  slots(selector) {
    return this.read(selector, (each) => Number(each.dataset.slot));
  }

  boxes(selector) {
    return this.read(selector, (each) => each.getBoundingClientRect().toJSON());
  }

  /** All that is drawn and counted. */
  async picture() {
    return (await this.read("#ticks, .track, dl", (each) => each.innerHTML)).join("\n");
  }

  /** Pastes over the limit. */
  async type(policy) {
    await this.read("#policy", (field) => [field.focus(), field.select()]);
    await this.page.keyboard.insertText(policy);
  }

  /** Presses the button or the label with this text. */
  pick(text) {
    return this.#press(`//*[self::button or self::label][. = "${text}"]`, 0.5);
  }

  pressSlot(row, slot) {
    return this.#press(`//*[@id = "${row}"]/*[@class = "track"]`, (slot + 0.5) / 80);
  }

  /** Playwright's own click waits for frames, which would double the time that the tests take. */
  async #press(xpath, across) {
    const { x, y, width, height } = await this.page.evaluate((xpath) => {
      const element = document.evaluate(xpath, document).iterateNext();
      element.scrollIntoView({ block: "center" });
      return element.getBoundingClientRect().toJSON();
    }, xpath);
    const point = [x + across * width, y + height / 2];
    await (this.hasTouch ? this.page.touchscreen.tap(...point) : this.page.mouse.click(...point));
  }

  async screenshot(name) {
    await this.page.screenshot({ path: join(SITE, `../${name}-${this.width}.png`), fullPage: true });
  }
}

const visitors = await Promise.all(
  SCREENS.map(async (screen) => new Visitor(await browser.newPage(screen), screen)),
);

/** Runs `probe` before the page's own script, in each visit that names it. */
export async function addProbe(probe) {
  const script = `if (new URLSearchParams(location.search).get("probe") === "${probe.name}") (${probe})()`;
  for (const { page } of visitors) await page.addInitScript(script);
}

/** A test for each width, which starts from the first picture and must log no error. */
export function atBothWidths(name, body, probe) {
  test(name, { concurrency: true }, async (context) => {
    const run = async (visitor) => {
      await (probe || !visitor.canStartOver ? visitor.load(probe) : visitor.startOver());
      visitor.canStartOver = !probe;
      await body(visitor);
      assert.deepEqual(visitor.errors.splice(0), []);
    };
    await Promise.all(visitors.map((visitor) => context.test(`${visitor.width} px`, () => run(visitor))));
  });
}
