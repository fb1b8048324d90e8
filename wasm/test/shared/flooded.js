// `node flooded.js LIBRARY REDIS_PORT PREFIX POLICY [SCOPE]` is a server of test_flood.py. It prints its port.

import express from "express";
import { rateLimit } from "tickgate/express";
import { RedisLimiter } from "tickgate/redis";
import { LIBRARIES } from "./clients.js";

const [library, port, prefix, policy, scope] = process.argv.slice(2);
const [client] = await LIBRARIES[library](Number(port));
const app = express().use(rateLimit(new RedisLimiter(client, policy, { scope, prefix, onFailure: "allow" })));
app.get("/", (_, response) => response.end());
const server = app.listen(0, "127.0.0.1", 2048, () => console.log(`${server.address().port}`));
server.keepAliveTimeout = 120_000;
