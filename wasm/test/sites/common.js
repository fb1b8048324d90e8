// What every JavaScript site of python/tests/adapters shares. sites/common.py there is the same for Python.

import { ConcurrencyLimiter, Limiter } from "tickgate";

export const ORIGIN = "https://app.example";
export const EXPOSED = ["RateLimit", "RateLimit-Policy", "Retry-After"];

const camelCase = (name) => name.replace(/_(.)/g, (_, letter) => letter.toUpperCase());
const sleep = (ms) => new Promise((resolve) => setTimeout(resolve, ms));

class Site {
  events = [];
  limiters = [];
  isOpen = false;

  constructor({ limits, cors, ...options }, framework, share) {
    this.framework = framework;
    this.hasCors = cors;
    this.limits = limits.map(({ limiter: policy, store, ...own }) => {
      const shared = {
        scope: store === "scoped" ? "api" : undefined,
        prefix: crypto.randomUUID(),
        timeoutMs: 60_000,
      };
      if (typeof policy === "object") {
        const { limit, ...terms } = this.read(policy);
        this.limiters.push(
          store ? share(limit, { ...shared, ...terms }) : new ConcurrencyLimiter(limit, terms),
        );
      } else {
        this.limiters.push(store ? share(policy, shared) : new Limiter(policy, { clock: () => 0n }));
      }
      return { limiter: this.limiters.at(-1), ...this.read(own) };
    });
    this.options = this.read(options);
  }

  read(options) {
    const read = (value) => {
      if (typeof value !== "object") return value;
      const call = this[camelCase(value.call)].bind(this);
      return value.is_async ? (...given) => sleep(0).then(() => call(...given)) : call;
    };
    const entry = ([name, value]) =>
      name === "queue_timeout" ? ["queueTimeoutMs", 1000 * value] : [camelCase(name), read(value)];
    return Object.fromEntries(Object.entries(options).map(entry));
  }

  user(request) {
    return this.framework.header(request, "x-user");
  }

  plan(request) {
    return this.framework.header(request, "x-plan");
  }

  rank(request) {
    return JSON.parse(this.framework.header(request, "x-rank") ?? null);
  }

  isRoot(request) {
    return this.user(request) === "root";
  }

  failures(_, status) {
    this.events.push(["settle", status]);
    return Number(status === 401);
  }

  realCost(request) {
    return JSON.parse(this.framework.header(request, "x-cost"));
  }

  record(_, { name, key, decision, dryRun }) {
    this.events.push(["decision", name, key, decision.allowed, dryRun]);
  }

  fail() {
    throw new Error("the function failed");
  }

  nothing() {}

  custom(...given) {
    const decision = given.find((each) => each?.retryAfterMs);
    return this.framework.respond({ wait: decision.retryAfterMs / 1000 }, 503, ...given);
  }

  /** What to do, with which status, and the body. */
  async handle(request, decision) {
    const header = (name) => this.framework.header(request, name);
    this.events.push(["enter"]);
    if (header("x-do") === "raise") throw new Error("the handler failed");
    if (header("x-do") === "time out") throw Object.assign(new Error("too slow"), { name: "TimeoutError" });
    if (header("x-hold")) await this.opened();
    const body = { decision: decision ? [decision.allowed, decision.remaining] : null };
    return [header("x-do"), Number(header("x-status") ?? 200), body];
  }

  // In a Worker, one request cannot wake another.
  async opened() {
    while (!this.isOpen) await sleep(5);
  }

  stream() {
    return new ReadableStream({
      start: (controller) => controller.enqueue(new TextEncoder().encode("first\n")),
      pull: async (controller) => {
        await this.opened();
        controller.enqueue(new TextEncoder().encode("last\n"));
        controller.close();
      },
    });
  }
}

/** Answers the test's orders, and holds the app of the latest site. */
export class Host {
  constructor(framework, share) {
    this.framework = framework;
    this.share = share;
  }

  async obey(text) {
    const [order, ...given] = JSON.parse(text);
    return JSON.stringify((await this[order](...given)) ?? null);
  }

  async build(spec) {
    console.error = (message) =>
      `${message}`.startsWith("tickgate") && this.site.events.push(["log", message]);
    try {
      this.site = new Site(spec, this.framework, this.share);
      this.app = await this.framework.build(this.site);
    } catch (mistake) {
      return mistake.message;
    }
  }

  async used(index, key) {
    const limiter = this.site.limiters[index];
    return (await (limiter.status?.(key) ?? limiter.statusAsync(key)))[0].used;
  }

  async slots(index) {
    const limiter = this.site.limiters[index];
    return Object.values(await (limiter.status?.() ?? limiter.statusAsync()));
  }

  open() {
    this.site.isOpen = true;
  }

  events() {
    return this.site.events;
  }
}
