// Upstash's own client against a mock of its API, in Node, workerd and Vercel's edge runtime.

import assert from "node:assert/strict";
import { randomUUID } from "node:crypto";
import { mkdtempSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { after, before, beforeEach, describe, mock, test } from "node:test";
import { fileURLToPath } from "node:url";
import { inspect } from "node:util";
import { Redis } from "@upstash/redis";
import { createClient, kv } from "@vercel/kv";
import { RedisLimiter, StoredValueError, StoreError } from "tickgate/redis";
import { startEdge } from "../support/edge.js";
import { startWorker } from "../support/workerd.js";
import { portOf, until } from "./clients.js";
import { startUpstash, TOKEN } from "./upstash.js";
import { createApp } from "./upstash-app.js";

/** Further options for every limiter. */
const VARIANTS = [{}, { scope: "api" }];

/** The client's defaults, and the opposite of each that changes a reply or an error. */
const CLIENTS = [
  {},
  { enableAutoPipelining: false, automaticDeserialization: false, responseEncoding: "base64" },
];

const upstash = await startUpstash(portOf("redis"));
const connection = { url: upstash.url, token: TOKEN };
const folder = mkdtempSync(join(tmpdir(), "tickgate-upstash-"));
mock.method(console, "warn", () => {});
after(() => {
  upstash.close();
  rmSync(folder, { recursive: true });
});

function writeEntry(library, shared) {
  const pathOf = (name) => JSON.stringify(fileURLToPath(import.meta.resolve(name)));
  const entry = join(folder, `${randomUUID()}.js`);
  writeFileSync(
    entry,
    `import { Redis } from ${pathOf(library)};
    import { createApp } from ${pathOf("./upstash-app.js")};
    export default createApp(Redis, ${JSON.stringify(connection)}, ${JSON.stringify(shared)});`,
  );
  return entry;
}

const RUNTIMES = {
  Node(shared) {
    const app = createApp(Redis, connection, shared);
    return { fetch: (path, init) => app.fetch(new Request(`http://localhost${path}`, init)) };
  },
  workerd: (shared) =>
    startWorker(writeEntry("@upstash/redis/cloudflare", shared), { outbound: upstash.port }),
  "edge-runtime": (shared) => startEdge(writeEntry("@upstash/redis", shared)),
};

const many = async (length, make) => (await Promise.all(Array.from({ length }, make))).flat();
const tally = (decisions) =>
  ["allowed", "degraded", "error"].map((field) => decisions.filter((each) => each[field]).length);

for (const variant of VARIANTS) {
  for (const [runtime, start] of Object.entries(RUNTIMES)) {
    describe(`${runtime} with ${inspect(variant)}`, () => {
      let app;
      before(async () => {
        app = await start({ prefix: randomUUID(), ...variant });
      });
      beforeEach(() => upstash.reset());
      after(() => app.stop?.());
      const post = async (body) => {
        const response = await app.fetch("/", { method: "POST", body: JSON.stringify(body) });
        return JSON.parse(await response.text());
      };
      /** Gives a function that makes calls on a fresh limiter. */
      const limit = (policy, client, options) => {
        const limiter = { policy, client, options: { prefix: randomUUID(), ...options } };
        return (call) => post({ ...limiter, ...call });
      };

      test("a limiter made at module scope guards a handler", async () => {
        const responses = [];
        for (let request = 0; request < 4; request++) responses.push(await app.fetch("/"));
        assert.deepEqual(
          responses.map(({ status }) => status),
          [200, 200, 200, 429],
        );
        assert.ok(responses[3].headers.get("retry-after") > 0);
      });

      test("40 overlapping requests under 3/minute admit 3, though failure would allow", async () => {
        upstash.latencyMs = 50;
        assert.deepEqual(tally(await many(40, () => post({ key: "hot" }))), [3, 0, 0]);
      });

      for (const client of CLIENTS) {
        const [path, encoding] = client.responseEncoding ? ["/", "base64"] : ["/pipeline", "utf8"];

        test(`${path}: concurrent calls admit exactly the limit`, async () => {
          const call = limit("100/year", client);
          assert.deepEqual(tally(await many(30, () => call({ times: 10 }))), [100, 0, 0]);
          assert.ok(upstash.log.some((entry) => entry.path === path && entry.encoding === encoding));
        });

        test(`${path}: SCRIPT FLUSH costs nothing`, async () => {
          const call = limit("1000/year", client);
          let calls = 0;
          // Another test file may load the script again before the call.
          await until(async () => {
            await upstash.redis.script("FLUSH");
            assert.equal((await call())[0].remaining, 1000 - ++calls);
            return upstash.log.filter(({ error }) => error?.startsWith("NOSCRIPT")).length >= 2;
          });
        });

        test(`${path}: a refund that the client sends again counts once`, async () => {
          const call = limit("10/year", client);
          const [{ atNs }] = await call({ given: { cost: 10 } });
          upstash.reset().repliesToLose = 1;
          assert.deepEqual(await call({ verb: "refund", given: { cost: 3, chargedAtNs: atNs } }), [true]);
          assert.ok(upstash.log.filter(({ error }) => !error).length >= 2);
          assert.deepEqual(tally(await call({ times: 10 })), [3, 0, 0]);
        });
      }

      for (const [fault, state, client, timeoutMs, message] of [
        ["a wrong token", "up", { token: "the-wrong-token" }, 30_000, /WRONGPASS invalid password$/],
        ["a dead server", "dead", { retry: { retries: 1 } }, 30_000, /Redis failed/],
        ["a silent server", "silent", { retry: false }, 50, /50 ms/],
      ]) {
        test(`${fault} follows each onFailure`, async () => {
          upstash.state = state;
          for (const [onFailure, expected] of Object.entries({
            raise: [0, 0, 3],
            allow: [3, 3, 0],
            deny: [0, 3, 0],
            local: [2, 3, 0],
          })) {
            const answers = await limit("2/year", client, { onFailure, timeoutMs })({ times: 3 });
            assert.deepEqual(tally(answers), expected, onFailure);
            assert.doesNotMatch(JSON.stringify(answers), /the-\w+-token|evalsha/);
            if (onFailure !== "raise") continue;
            assert.match(answers[0].error, /^StoreError/);
            assert.match(answers[0].error, message);
          }
        });
      }
    });
  }

  describe(`the client in Node, with ${inspect(variant)}`, () => {
    beforeEach(() => upstash.reset());
    const limit = (client, options) =>
      new RedisLimiter(client, "2/year", { prefix: randomUUID(), timeoutMs: 30_000, ...variant, ...options });

    test("@vercel/kv works, made or lazy", async () => {
      Object.assign(process.env, { KV_REST_API_URL: upstash.url, KV_REST_API_TOKEN: TOKEN });
      for (const limiter of [limit(createClient(connection)), limit(kv)])
        assert.deepEqual(await many(3, () => limiter.allowAsync()), [true, true, false]);
    });

    test("a key that reads like an error's cause is not taken for it", async (t) => {
      const fetch = t.mock.method(globalThis, "fetch").mock;
      for (const client of CLIENTS) {
        const refused = new Redis({ ...connection, ...client, token: "wrong" });
        const limiter = limit(refused, { prefix: "NOSCRIPT The queue is full", onFailure: "allow" });
        fetch.resetCalls();
        assert.deepEqual(tally([await limiter.checkAsync("NOSCRIPT")]), [1, 1, 0]);
        assert.equal(fetch.callCount(), 1);
      }
    });

    test("a token that fetch refuses is in no error", async () => {
      const url = upstash.url.replace("//", "//default:secret@");
      for (const mistake of [{ token: "secret\nsecret" }, { url }]) {
        await assert.rejects(
          limit(new Redis({ ...connection, ...mistake, retry: false })).allowAsync(),
          (error) => {
            assert.match(error.message, /\*\*\*/);
            assert.doesNotMatch(inspect(error, { depth: null }), /secret/);
            return true;
          },
        );
      }
    });

    test("a client whose signal has aborted is an outage, not a foreign value", async () => {
      for (const client of CLIENTS) {
        await assert.rejects(
          limit(new Redis({ ...connection, ...client, signal: AbortSignal.abort() })).allowAsync(),
          (error) => error instanceof StoreError && !(error instanceof StoredValueError),
        );
      }
    });

    test("it shares a limit with a client over TCP, and leaves a foreign value alone", async () => {
      const prefix = randomUUID();
      const [overHttp, overTcp] = [new Redis(connection), upstash.redis].map((client) =>
        limit(client, { prefix }),
      );
      const verdicts = [];
      for (const limiter of [overHttp, overTcp, overHttp]) verdicts.push(await limiter.allowAsync("é"));
      assert.deepEqual(verdicts, [true, true, false]);
      for (const name of await upstash.redis.keys(`*${prefix}*`)) await upstash.redis.set(name, '{"a":1}');
      await assert.rejects(overHttp.allowAsync("é"), StoredValueError);
    });
  });
}
