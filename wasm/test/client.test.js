// `limitFetch` and `follow` in virtual time. client-runtimes.test.js has real connections.

import assert from "node:assert/strict";
import { afterEach, beforeEach, test } from "node:test";
import { install } from "@sinonjs/fake-timers";
import { Limiter } from "tickgate";
import { limitFetch } from "tickgate/fetch";

const START = 1_700_000_000_000;
const API = "https://api.invalid/";
let clock;
let replies;
let sent;

beforeEach(() => {
  clock = install({ now: START, toFake: ["setTimeout", "clearTimeout", "Date", "performance"] });
  [replies, sent] = [[], []];
});

afterEach(() => {
  const timers = clock.countTimers();
  clock.uninstall();
  assert.equal(timers, 0);
});

/** Gives the `replies` in order, and then 200. */
async function fetch(input, init) {
  const request = new Request(input, init);
  const { url, method, headers } = request;
  sent.push({
    url,
    method,
    headers,
    second: Math.floor((Date.now() - START) / 1000),
    body: await request.text(),
  });
  const [status, lines] = replies.shift() ?? [200];
  if (status instanceof Error) throw status;
  return new Response("reply", { status, headers: lines });
}

async function settled(promise) {
  let isOver = false;
  void Promise.allSettled([promise]).then(() => (isOver = true));
  while (!isOver) await clock.nextAsync();
  return promise;
}

const statusOf = async (promise) => (await settled(promise)).status;
const each = (field) => sent.map((request) => request[field]);
const left = (remaining) => ({ "x-ratelimit-remaining": `${remaining}`, "x-ratelimit-reset": "40" });

test("a policy sets the pace of each host, and no header loosens it", async () => {
  replies = [[200, left(9000)]];
  const get = limitFetch("1/10s", { fetch });
  await settled(Promise.all([API, API, new URL(API), "https://api.invalid:8443"].map((url) => get(url))));
  assert.deepEqual(each("second"), [0, 0, 10, 20]);
});

for (const policy of [undefined, "125/10s"])
  for (const algorithm of ["fixed_window", "token_bucket"])
    test(`a thousand calls under ${policy ?? "no policy"} take the rate of a ${algorithm}`, async () => {
      const quota = new Limiter(`50/10s ${algorithm}`);
      const server = async () => {
        const decision = quota.check();
        await new Promise((resolve) => setTimeout(resolve, 30));
        return new Response(null, { status: decision.allowed ? 200 : 429, headers: decision.headers() });
      };
      const get = limitFetch(policy, { fetch: server, concurrency: 20 });
      const responses = await settled(Promise.all(Array.from({ length: 1000 }, () => get(API))));
      assert.ok(responses.every((response) => response.ok));
      assert.equal(quota.stats().denials, 0);
      assert.ok(Date.now() - START < 190_000 / 0.95);
    });

test("a refused call is sent again whole, whatever its caller has changed since", async () => {
  const bytes = new TextEncoder().encode("order");
  const calls = [
    [API, { method: "POST", body: bytes }],
    [API, { method: "POST", body: new Blob(["order"]) }],
    [new Request(API, { method: "POST", body: "order" })],
  ];
  for (const call of calls) {
    replies = [[429, { "retry-after": "20" }]];
    const response = limitFetch(undefined, { fetch })(...call);
    bytes.fill(0);
    assert.equal(await statusOf(response), 200);
    assert.ok([20, 21].includes(sent.at(-1).second - sent.at(-2).second));
  }
  assert.deepEqual(each("body"), Array(6).fill("order"));
});

test("neither a stream nor a call that may have taken effect is sent twice", async () => {
  const send = limitFetch(undefined, { fetch, concurrency: 1 });
  const streamed = () => ({ method: "POST", body: new Blob(["order"]).stream(), duplex: "half" });
  const [wait, failure] = [{ "retry-after": "1" }, new TypeError("fetch failed")];
  replies = [[429, wait], [429, wait], [503, wait], [failure], [307, { location: "/" }]];
  assert.equal(await statusOf(send(API, streamed())), 429);
  assert.equal(await statusOf(send(new Request(API, streamed()))), 429);
  assert.equal(await statusOf(send(API, { method: "POST" })), 503);
  await assert.rejects(settled(send(API)), failure);
  await assert.rejects(settled(send(API, streamed())), /stream/);
  assert.equal(sent.length, 5);
});

test("the caller gets the refusal after the last retry, or for a wait above the bound", async () => {
  replies = [[429, { "retry-after": "61" }], [429], [429]];
  assert.equal(await statusOf(limitFetch("9/s", { fetch, maxWaitMs: 60_000 })(API)), 429);
  assert.equal(await (await settled(limitFetch("9/s", { fetch, retries: 1 })(API))).text(), "reply");
  assert.deepEqual(each("second"), [0, 0, 0]);
});

test("each redirect is paced under its own host, and credentials stay at home", async () => {
  const limiter = new Limiter("5/day");
  replies = [
    [307, { location: "/moved" }],
    [303, { location: "https://other.invalid" }],
  ];
  const init = { method: "POST", body: "order", headers: { authorization: "secret" } };
  const response = await settled(limitFetch(limiter, { fetch, concurrency: 1 })(API, init));
  assert.equal(response.redirected, true);
  assert.deepEqual(
    sent.map(({ method, body, headers }) => `${method} ${body} ${headers.get("authorization")}`),
    ["POST order secret", "POST order secret", "GET  null"],
  );
  assert.deepEqual([limiter.status("api.invalid")[0].used, limiter.status("other.invalid")[0].used], [2, 1]);
});

test("redirects end as fetch would end them", async () => {
  const get = limitFetch(undefined, { fetch });
  replies = [
    [302, { location: "/" }],
    [302, { location: "data:,text" }],
    ...Array(21).fill([302, { location: "/" }]),
  ];
  assert.equal(await statusOf(get(API, { redirect: "manual" })), 302);
  await assert.rejects(settled(get(API)), /not HTTP/);
  await assert.rejects(settled(get(API)), /more than 20/);
});

test("key and cost are functions of the request", async () => {
  const limiter = new Limiter("9/day; 900 tokens/day");
  const cost = async (request) => ({ tokens: await request.json(), output_tokens: 5 });
  const send = limitFetch(limiter, { fetch, cost, key: (request) => request.method });
  await settled(send(API, { method: "PUT", body: "70" }));
  await assert.rejects(send(API, { method: "PUT", body: "901" }), /ever admit/);
  await assert.rejects(limitFetch("9/s", { fetch, key: () => undefined })(API), /key/);
  assert.deepEqual([limiter.status("PUT").map((rule) => rule.used), each("body")], [[1, 70], ["70"]]);
});

test("a streamed response holds its slot until it ends, fails or is cancelled", async () => {
  const ends = [
    (source) => source.close(),
    (source) => source.error(new Error("reset")),
    (_, body) => body.cancel(),
  ];
  for (const end of ends) {
    const sources = [];
    const streaming = async () =>
      new Response(new ReadableStream({ start: (source) => sources.push(source) }));
    const get = limitFetch(undefined, { fetch: streaming, concurrency: 1 });
    const { body } = await get(API);
    const next = get(API);
    await clock.tickAsync(60_000);
    assert.equal(sources.length, 1);
    end(sources[0], body);
    assert.equal(await statusOf(next), 200);
  }
});

test("an abort reaches a call wherever it waits, and costs no quota", async () => {
  const limiter = new Limiter("1/hour fixed_window");
  const endless = async () => new Response(new ReadableStream());
  const cases = [
    [limitFetch(limiter, { fetch }), [200]],
    [limitFetch(undefined, { fetch }), [200, left(0)]],
    [limitFetch(undefined, { fetch: endless, concurrency: 1 })],
  ];
  const aborted = async (get) => {
    const controller = new AbortController();
    const waiting = get(new Request(API, { signal: controller.signal }));
    await clock.tickAsync(1000);
    controller.abort(new Error("enough"));
    await assert.rejects(waiting, /enough/);
  };
  for (const [get, reply] of cases) {
    replies = [reply];
    await get(API);
    await aborted(get);
  }
  replies = [[429, { "retry-after": "40" }]];
  await aborted(limitFetch(undefined, { fetch }));
  assert.deepEqual([sent.length, limiter.status("api.invalid")[0].used], [3, 1]);
});

test("a bad option is refused at once", () => {
  for (const [limits, options, cause] of [
    ["fast", {}, /fast/],
    [10, {}, /limits/],
    [{ concurrency: 4 }, undefined, /limits/],
    ["5/s", { cost: 6 }, /cost/],
    ["5 tokens/s; 9/s", { cost: { token: 1 } }, /token/],
    ...Object.entries({
      concurrency: 0,
      retries: -1,
      maxWaitMs: NaN,
      key: 1.5,
      cost: "1",
      fetch: 1,
      retry: 1,
    }).map(([name, value]) => [undefined, { [name]: value }, new RegExp(name)]),
  ])
    assert.throws(() => limitFetch(limits, options), cause);
});

test("follow takes any kind of headers, and ignores bad ones", () => {
  const bad = { "retry-after": "\ud800", date: undefined, ratelimit: "x".repeat(1e6), a: "\nretry-after\n9" };
  for (const headers of [left(7), new Headers(left(7)), Object.entries(left(7)), { ...bad, ...left(7) }]) {
    const limiter = new Limiter("100/min");
    limiter.follow("a", { status: 200, headers });
    assert.deepEqual([limiter.status("a")[0].remaining, limiter.status("b")[0].remaining], [7, 100]);
  }
  const limiter = new Limiter("1/s");
  for (const options of [{ status: "429" }, { headers: null }, { chargedAtNs: 1.5 }, { header: {} }])
    assert.throws(
      () => limiter.follow("", { status: 429, headers: left(0), ...options }),
      new RegExp(Object.keys(options)[0]),
    );
  assert.ok(limiter.allow());
});

test("follow allows for calls in flight and for replies out of order", async () => {
  const [limiter, times] = [new Limiter("100/min fixed_window; 900 tokens/min fixed_window"), []];
  for (let call = 0; call < 4; call++) {
    times.push((await limiter.acquire("", { cost: { tokens: 10 } })).decision.atNs);
    clock.tick(1);
  }
  for (const call of [1, 0, 3, 2]) {
    const headers = { ...left(39 - call), "x-ratelimit-remaining-tokens": 490 - 10 * call };
    limiter.follow("", { status: 200, headers, chargedAtNs: times[call] });
    assert.deepEqual(
      limiter.status().map((rule) => rule.remaining),
      [36, 460],
    );
  }
});

test("follow holds those who are waiting already for Retry-After", async () => {
  const limiter = new Limiter("1/s");
  await limiter.acquire();
  const waiting = limiter.acquire();
  limiter.follow("", { status: 429, headers: { "Retry-After": 30 } });
  await settled(waiting);
  assert.equal(Math.floor((Date.now() - START) / 1000), 30);
});
