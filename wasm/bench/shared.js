// `node shared.js admit|flood` prints table rows: tickgate/redis beside rate-limiter-flexible, on the Redis at
// TICKGATE_REDIS_PORT.

import assert from "node:assert/strict";
import { readFileSync } from "node:fs";
import { RateLimiterRedis, RateLimiterUnion } from "rate-limiter-flexible";
import { RedisLimiter } from "tickgate/redis";
import { LIBRARIES, portOf } from "../test/shared/clients.js";
import { median } from "./timing.js";

const IS_FLOOD = process.argv[2] === "flood";
// The fixed window is all that the peer has.
const LIMIT = IS_FLOOD ? 1 : 100_000_000;
const SECONDS = [3600, 86_400, 2_592_000];
// A round of a flood has to span several of the times that tickgate asks Redis again.
const [ROUNDS, ROUND_MS] = IS_FLOOD ? [5, 250] : [25, 60];
const CASES = [
  { keyCount: 1, ruleCount: 1, scope: "api" },
  { keyCount: 80, ruleCount: 1, scope: "api" },
  ...(IS_FLOOD
    ? []
    : [
        { keyCount: 80, ruleCount: 3, scope: "api" },
        { keyCount: 80, ruleCount: 1 },
      ]),
];

const version = (name) =>
  JSON.parse(readFileSync(new URL(`../../node_modules/${name}/package.json`, import.meta.url))).version;
const whole = (value) => Math.round(value).toLocaleString("en");

/** Bytes to and from Redis in a flood, or else round trips. */
async function costSoFar(client) {
  const counts = IS_FLOOD
    ? (await client.info("stats")).matchAll(/total_net_(?:in|out)put_bytes:(\d+)/g)
    : (await client.info("commandstats")).matchAll(/cmdstat_eval\w*:calls=(\d+)/g);
  return [...counts].reduce((sum, [, count]) => sum + Number(count), 0);
}

/** Each takes `next()`, which gives a key or nothing, and counts its admissions. */
function contestants(client, library, { ruleCount, scope }) {
  const periods = SECONDS.slice(0, ruleCount);
  const policy = periods.map((seconds) => `${LIMIT}/${seconds}s fixed_window`).join("; ");
  const ours = new RedisLimiter(client, policy, { scope });
  const each = periods.map(
    (duration) =>
      new RateLimiterRedis({
        storeClient: client,
        useRedisPackage: library === "node-redis",
        keyPrefix: `peer${duration}`,
        points: LIMIT,
        duration,
      }),
  );
  const theirs = ruleCount === 1 ? each[0] : new RateLimiterUnion(...each);
  return [
    async (next) => {
      let admitted = 0;
      for (let key = next(); key; key = next()) admitted += (await ours.checkAsync(key)).allowed;
      return admitted;
    },
    async (next) => {
      let admitted = 0;
      for (let key = next(); key; key = next()) {
        try {
          await theirs.consume(key);
          admitted++;
        } catch (denial) {
          if (denial instanceof Error) throw denial;
        }
      }
      return admitted;
    },
  ];
}

/** Decisions a second, the cost of each, and the share that were admitted. */
async function measure(client, caller, callers, keys, ms) {
  const [cost, start] = [await costSoFar(client), performance.now()];
  let calls = 0;
  const next = () =>
    calls % 16 === 0 && performance.now() - start > ms ? undefined : keys[calls++ % keys.length];
  const counts = await Promise.all(Array.from({ length: callers }, () => caller(next)));
  const rate = (calls * 1000) / (performance.now() - start);
  const admitted = counts.reduce((sum, count) => sum + count) / calls;
  return { rate, cost: ((await costSoFar(client)) - cost) / calls, admitted };
}

for (const [library, name] of [
  ["ioredis", "ioredis"],
  ["node-redis", "redis"],
]) {
  const [client, close] = await LIBRARIES[library](portOf("redis"));
  for (const callers of [1, 32]) {
    for (const { keyCount, ruleCount, scope } of CASES) {
      await (client.flushall ?? client.flushAll).call(client);
      const keys = Array.from({ length: keyCount }, (_, index) => `user${index}`);
      const [ours, theirs] = contestants(client, library, { ruleCount, scope });
      const round = async (ms) => [
        await measure(client, ours, callers, keys, ms),
        await measure(client, theirs, callers, keys, ms),
      ];
      // V8 takes some thousands of calls to compile either side.
      await round(IS_FLOOD ? 500 : 1000);
      const rounds = [];
      while (rounds.length < ROUNDS) rounds.push(await round(ROUND_MS));
      assert.ok(rounds.flat().every(({ admitted }) => admitted === (IS_FLOOD ? 0 : 1)));
      const [rate, peerRate] = [0, 1].map((side) => median(rounds.map((pair) => pair[side].rate)));
      const cells = [
        `${library} ${version(name)}`,
        callers,
        keyCount,
        `${ruleCount} rule${ruleCount > 1 ? "s" : ""}${scope ? "" : ", no scope"}`,
        whole(rate),
        rounds.reduce((sum, [own]) => sum + own.cost / ROUNDS, 0).toFixed(2),
        whole(peerRate),
        median(rounds.map(([own, peer]) => own.rate / peer.rate)).toFixed(2),
      ];
      console.log(`| ${cells.join(" | ")} |`);
    }
  }
  close();
}
