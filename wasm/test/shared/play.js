// `node play.js valkey|workerd SCRIPT` prints the answers to a conformance script.

import { readFileSync } from "node:fs";
import { RedisLimiter } from "tickgate/redis";
import { startWorker } from "../support/workerd.js";
import { LIBRARIES, portOf } from "./clients.js";
import { play } from "./player.js";

const [store, path] = process.argv.slice(2);
const script = readFileSync(path, "utf8");

if (store === "workerd") {
  const worker = await startWorker(`${import.meta.dirname}/worker.js`, {
    durableObjects: { LIMITER: "LimiterObject" },
  });
  const answers = worker.fetch("/play", { method: "POST", body: script }).then((response) => response.text());
  process.stdout.write(await answers.finally(worker.stop));
} else {
  const [client, close] = await LIBRARIES["node-redis"](portOf(store));
  process.stdout.write(
    await play(script, (policy, options) => new RedisLimiter(client, policy, options)).finally(close),
  );
}
