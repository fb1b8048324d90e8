// `serve.js SITE` serves one site of python/tests/adapters on loopback, and prints its port.

import { once } from "node:events";
import { createServer } from "node:http";
import { join } from "node:path";
import { createClient } from "redis";
import { RedisConcurrencyLimiter, RedisLimiter } from "tickgate/redis";
import { startWorker } from "../support/workerd.js";
import { Host } from "./common.js";
import { FRAMEWORKS } from "./node.js";

const [name, inWorker] = process.argv[2].split(":");

if (inWorker) {
  const durableObjects = { LIMITER: "LimiterObject" };
  const worker = await startWorker(join(import.meta.dirname, "worker.js"), { durableObjects });
  process.once("SIGTERM", worker.stop);
  await worker.fetch(`/${inWorker}`);
  console.log(new URL(worker.url).port);
} else {
  const client = await createClient({
    url: `redis://127.0.0.1:${process.env.TICKGATE_REDIS_PORT}`,
  }).connect();
  const host = new Host(
    await FRAMEWORKS[name](name),
    (limit, options) =>
      new (typeof limit === "number" ? RedisConcurrencyLimiter : RedisLimiter)(client, limit, options),
  );
  const server = createServer(async (request, response) => {
    if (request.url === "/control") response.end(await host.obey(request.headers["x-order"]));
    else host.app(request, response);
  });
  await once(server.listen(0, "127.0.0.1"), "listening");
  console.log(`${server.address().port}`);
}
