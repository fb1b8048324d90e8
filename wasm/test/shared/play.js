// `node play.js valkey|upstash|workerd SCOPE SCRIPT` prints the answers to a conformance script. SCOPE may be empty.

import { readFileSync } from "node:fs";
import { Redis } from "@upstash/redis";
import { RedisLimiter } from "tickgate/redis";
import { startWorker } from "../support/workerd.js";
import { LIBRARIES, portOf } from "./clients.js";
import { play } from "./player.js";
import { startUpstash, TOKEN } from "./upstash.js";

const [store, scope, path] = process.argv.slice(2);
const script = readFileSync(path, "utf8");

async function openUpstash() {
  const { url, close } = await startUpstash(portOf("redis"));
  return [new Redis({ url, token: TOKEN }), close];
}

if (store === "workerd") {
  const worker = await startWorker(`${import.meta.dirname}/worker.js`, {
    durableObjects: { LIMITER: "LimiterObject" },
  });
  const answers = worker
    .fetch(`/play?scope=${scope}`, { method: "POST", body: script })
    .then((response) => response.text());
  process.stdout.write(await answers.finally(worker.stop));
} else {
  const [client, close] = await (store === "upstash"
    ? openUpstash()
    : LIBRARIES["node-redis"](portOf(store)));
  process.stdout.write(
    await play(script, scope, (policy, options) => new RedisLimiter(client, policy, options)).finally(close),
  );
}
