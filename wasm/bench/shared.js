// Prints table rows: tickgate/redis beside rate-limiter-flexible, on the Redis at TICKGATE_REDIS_PORT.

import { readFileSync } from "node:fs";
import { RateLimiterRedis, RateLimiterUnion } from "rate-limiter-flexible";
import { RedisLimiter } from "tickgate/redis";
import { LIBRARIES, portOf } from "../test/shared/clients.js";

// The fixed window is all that the peer has. No call is denied.
const LIMIT = 100_000_000;
const SECONDS = [60, 3600, 86_400];
const ROUNDS = 5;

const version = (name) =>
  JSON.parse(readFileSync(new URL(`../../node_modules/${name}/package.json`, import.meta.url))).version;
const median = (values) => values.toSorted((a, b) => a - b)[values.length >> 1];
const whole = (value) => Math.round(value).toLocaleString("en");

async function scriptsRun(client) {
  const counts = (await client.info("commandstats")).matchAll(/cmdstat_eval\w*:calls=(\d+)/g);
  return [...counts].reduce((sum, [, count]) => sum + Number(count), 0);
}

function contestants(client, library, ruleCount) {
  const periods = SECONDS.slice(0, ruleCount);
  const ours = new RedisLimiter(
    client,
    periods.map((seconds) => `${LIMIT}/${seconds}s fixed_window`).join("; "),
  );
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
  return [(key) => ours.checkAsync(key), (key) => theirs.consume(key)];
}

/** Decisions a second, and round trips a decision. */
async function measure(client, decide, callers, keys) {
  const calls = callers === 1 ? 1280 : 5120;
  const [scripts, start] = [await scriptsRun(client), performance.now()];
  let next = 0;
  const caller = async () => {
    while (next < calls) await decide(keys[next++ % keys.length]);
  };
  await Promise.all(Array.from({ length: callers }, caller));
  return {
    rate: (calls * 1000) / (performance.now() - start),
    trips: ((await scriptsRun(client)) - scripts) / calls,
  };
}

for (const [library, name] of [
  ["ioredis", "ioredis"],
  ["node-redis", "redis"],
]) {
  const [client, close] = await LIBRARIES[library](portOf("redis"));
  for (const callers of [1, 32]) {
    for (const ruleCount of [1, 3]) {
      for (const keyCount of [1, 80]) {
        const keys = Array.from({ length: keyCount }, (_, index) => `user${index}`);
        const [ours, theirs] = contestants(client, library, ruleCount);
        const rounds = [];
        for (let round = 0; round <= ROUNDS; round++) {
          rounds.push([
            await measure(client, ours, callers, keys),
            await measure(client, theirs, callers, keys),
          ]);
        }
        // The first round warms up.
        const [rate, peerRate] = [0, 1].map((side) => median(rounds.slice(1).map((pair) => pair[side].rate)));
        const trips = rounds.slice(1).reduce((sum, [own]) => sum + own.trips / ROUNDS, 0);
        const peer = `rate-limiter-flexible ${version("rate-limiter-flexible")}`;
        const cells = [
          `${library} ${version(name)}`,
          callers,
          ruleCount,
          keyCount,
          whole(rate),
          trips.toFixed(2),
          peer,
          whole(peerRate),
          (rate / peerRate).toFixed(2),
        ];
        console.log(`| ${cells.join(" | ")} |`);
      }
    }
  }
  close();
}
