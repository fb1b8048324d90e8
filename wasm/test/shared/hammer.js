// `node hammer.js LIBRARY PORT cluster|single PREFIX` is one of the processes of test_processes.py.

import { createInterface } from "node:readline";
import { RedisLimiter } from "tickgate/redis";
import { LIBRARIES } from "./clients.js";

const [library, port, kind, prefix] = process.argv.slice(2);
const [client, close] = await LIBRARIES[library](Number(port), kind === "cluster");
console.log("ready");
for await (const line of createInterface(process.stdin)) {
  const { policy, scope, key, calls, maxWaitMs } = JSON.parse(line);
  const limiter = new RedisLimiter(client, policy, { scope: scope ?? undefined, prefix, timeoutMs: 60_000 });
  let admitted = 0;
  for (let call = 0; call < calls; call++)
    admitted += (await limiter.reserveAsync(key, { maxWaitMs })).allowed;
  console.log(`${admitted}`);
}
close();
