// Upstash's REST API on loopback, in front of a real Redis: a command in the body, or /pipeline.

import { once } from "node:events";
import { createServer } from "node:http";
import { json } from "node:stream/consumers";
import { setTimeout as sleep } from "node:timers/promises";
import { LIBRARIES } from "./clients.js";

export const TOKEN = "the-right-token";

/** With base64, every string is encoded but `OK`. */
function encode(reply, encoding) {
  if (Array.isArray(reply)) return reply.map((item) => encode(item, encoding));
  if (!Buffer.isBuffer(reply)) return reply;
  return reply.toString(`${reply}` === "OK" ? "utf8" : encoding);
}

/**
 * Gives `url`, `port`, `close()`, the `redis` behind it, and a `log` of each command that ran.
 * Set `latencyMs`; `state` to `"dead"` or `"silent"`; or `repliesToLose`, which counts only successes.
 */
export async function startUpstash(redisPort) {
  const [redis, disconnect] = await LIBRARIES.ioredis(redisPort);

  async function answer(request) {
    if (request.headers.authorization !== `Bearer ${TOKEN}`)
      return [401, { error: "WRONGPASS invalid password" }];
    const { method, url: path } = request;
    if (method !== "POST" || !["/", "/pipeline"].includes(path))
      return [400, { error: "ERR not in the mock" }];
    const encoding = request.headers["upstash-encoding"] ?? "utf8";
    const run = async ([verb, ...rest]) => {
      const reply = await redis.callBuffer(verb, ...rest).then(
        (result) => ({ result: encode(result, encoding) }),
        (error) => ({ error: error.message }),
      );
      mock.log.push({ path, encoding, verb, ...reply });
      return reply;
    };
    const body = await json(request);
    // A pipeline succeeds even if its commands fail.
    if (path === "/pipeline") return [200, await Promise.all(body.map(run))];
    const reply = await run(body);
    return [reply.error ? 400 : 200, reply];
  }

  const server = createServer(async (request, response) => {
    if (mock.state === "dead") return response.destroy();
    if (mock.state === "silent") return;
    const [status, body] = await answer(request).catch(({ message }) => [400, { error: `ERR ${message}` }]);
    if (mock.latencyMs) await sleep(mock.latencyMs);
    if (mock.repliesToLose > 0 && ![body].flat().some(({ error }) => error)) {
      mock.repliesToLose--;
      return response.destroy();
    }
    response.writeHead(status, { "content-type": "application/json" }).end(JSON.stringify(body));
  });
  // Closing an idle connection can race with a client that reuses it.
  server.keepAliveTimeout = 0;
  await once(server.listen(0, "127.0.0.1"), "listening");
  const { port } = server.address();
  const mock = {
    url: `http://127.0.0.1:${port}`,
    port,
    redis,
    reset: () => Object.assign(mock, { log: [], state: "up", latencyMs: 0, repliesToLose: 0 }),
    close() {
      server.close().closeAllConnections();
      disconnect();
    },
  };
  return mock.reset();
}
