// redis-clients.test.js checks the types of this file, and never runs it.

import { Redis as Upstash } from "@upstash/redis";
import { Redis as UpstashOnCloudflare } from "@upstash/redis/cloudflare";
import { kv } from "@vercel/kv";
import { Cluster, Redis } from "ioredis";
import { Redis as Valkey, Cluster as ValkeyCluster } from "iovalkey";
import { createClient, createClientPool, createCluster, createSentinel } from "redis";
import { createClient as createClient4, createCluster as createCluster4 } from "redis-4";
import { RedisLimiter } from "tickgate/redis";

new RedisLimiter(createClient(), "1/s");
new RedisLimiter(createClientPool(), "1/s");
new RedisLimiter(createCluster({ rootNodes: [] }), "1/s");
new RedisLimiter(createSentinel({ name: "a", sentinelRootNodes: [] }), "1/s");
new RedisLimiter(createClient4(), "1/s");
new RedisLimiter(createCluster4({ rootNodes: [] }), "1/s");
new RedisLimiter(new Redis(), "1/s");
new RedisLimiter(new Cluster([]), "1/s");
new RedisLimiter(new Valkey(), "1/s");
new RedisLimiter(new ValkeyCluster([]), "1/s");
new RedisLimiter(Upstash.fromEnv(), "1/s");
new RedisLimiter(UpstashOnCloudflare.fromEnv(), "1/s");
new RedisLimiter(kv, "1/s");

// @ts-expect-error
new RedisLimiter(createClient().connect(), "1/s");
// @ts-expect-error
new RedisLimiter(createClient().multi(), "1/s");
// @ts-expect-error
new RedisLimiter(new Redis().pipeline(), "1/s");
// @ts-expect-error
new RedisLimiter(Upstash.fromEnv().pipeline(), "1/s");
