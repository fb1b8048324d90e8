// Which objects a RedisLimiter takes for a client.

import assert from "node:assert/strict";
import { execFileSync } from "node:child_process";
import { randomUUID } from "node:crypto";
import { join } from "node:path";
import { test } from "node:test";
import { Redis as Upstash } from "@upstash/redis";
import ioredis from "ioredis";
import iovalkey from "iovalkey";
import redis from "redis";
import redis4 from "redis-4";
import { RedisLimiter } from "tickgate/redis";
import { portOf } from "./clients.js";

const socket = { host: "127.0.0.1", port: portOf("redis") };
const node = { ...socket, port: portOf("cluster") };
const lazy = { lazyConnect: true };

// redis.test.js has the clients and clusters of the newest node-redis and ioredis.
for (const [name, make, pick = (client) => client] of [
  ["node-redis 4", () => redis4.createClient({ socket })],
  ["a cluster of node-redis 4", () => redis4.createCluster({ rootNodes: [{ socket: node }] })],
  [
    "the promises of a legacy client",
    () => redis4.createClient({ socket, legacyMode: true }),
    ({ v4 }) => v4,
  ],
  ["a pool of node-redis", () => redis.createClientPool({ socket })],
  ["iovalkey", () => new iovalkey.Redis({ ...socket, ...lazy })],
  ["a cluster of iovalkey", () => new iovalkey.Cluster([node], lazy)],
]) {
  test(`it runs on ${name}`, async (t) => {
    const client = make();
    await client.connect();
    t.after(() => (client.destroy ?? client.disconnect).call(client));
    const limiter = new RedisLimiter(pick(client), "1/year", { prefix: randomUUID(), timeoutMs: 30_000 });
    assert.deepEqual([await limiter.allowAsync(), await limiter.allowAsync()], [true, false]);
  });
}

test("a cluster of node-redis 4 is sent straight to each key's node", async (t) => {
  const client = redis4.createCluster({ rootNodes: [{ socket: node }], maxCommandRedirections: 0 });
  await client.connect();
  t.after(() => client.disconnect());
  const limiter = new RedisLimiter(client, "1/year", { scope: randomUUID(), timeoutMs: 30_000 });
  for (let key = 0; key < 20; key++) assert.equal(await limiter.allowAsync(key), true);
});

test("a sentinel is called as node-redis", async (t) => {
  const [sentinel, client] = [
    redis.createSentinel({ name: "a", sentinelRootNodes: [] }),
    redis.createClient({ socket }),
  ];
  await client.connect();
  t.after(() => client.destroy());
  for (const verb of ["eval", "evalSha"]) sentinel[verb] = client[verb].bind(client);
  const limiter = new RedisLimiter(sentinel, "1/year", { prefix: randomUUID(), timeoutMs: 30_000 });
  assert.deepEqual([await limiter.allowAsync(), await limiter.allowAsync()], [true, false]);
});

test("anything else is a TypeError that names what it takes", () => {
  const [tcp, http] = [new ioredis.Redis(lazy), new Upstash({ url: "http://127.0.0.1", token: "unused" })];
  const others = {
    undefined,
    null: null,
    "a URL": "redis://127.0.0.1",
    "a class": ioredis.Redis,
    "a lookalike": { eval() {}, evalsha() {}, evalSha() {} },
    "a promise": Promise.resolve(tcp),
    "node-redis multi": redis.createClient().multi(),
    "node-redis cluster multi": redis.createCluster({ rootNodes: [] }).multi(),
    "node-redis legacy": redis.createClient().legacy(),
    "node-redis 4 multi": redis4.createClient().multi(),
    "node-redis 4 legacy": redis4.createClient({ legacyMode: true }),
    "ioredis pipeline": tcp.pipeline(),
    "ioredis multi": tcp.multi(),
    "Upstash pipeline": http.pipeline(),
    "Upstash multi": http.multi(),
  };
  const expected = { name: "TypeError", message: /^client must be.*node-redis, ioredis.*@upstash\/redis/ };
  for (const [name, other] of Object.entries(others))
    assert.throws(() => new RedisLimiter(other, "1/s"), expected, name);
});

test("its types take the real clients", () => {
  const root = join(import.meta.dirname, "../../..");
  const options = "--strict --noEmit --skipLibCheck --module nodenext --target es2022 --types node".split(
    " ",
  );
  const file = join(import.meta.dirname, "typed-clients.ts");
  const output = execFileSync("node_modules/.bin/tsc", [...options, file], { cwd: root, encoding: "utf8" });
  assert.equal(output, "");
});
