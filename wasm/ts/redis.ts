import { Fault, StoreKind } from "#bindings";
import type { Command, Send } from "./shared/client.js";
import { type LeaseOptions, SharedConcurrencyLimiter } from "./shared/concurrency.js";
import { SharedLimiter } from "./shared/limiter.js";
import { Link, type SharedOptions } from "./shared/link.js";
import { type RedisClient, type ScriptRunner, scriptRunner } from "./shared/redis-clients.js";

export { StoredValueError, StoreError } from "./shared/errors.js";
export type { Lease } from "./shared/lease.js";
export type { LeaseOptions, SharedOptions };

/** Only the start of a message counts, as the rest may quote a key. Upstash's pipelines put words before it. */
const NO_SCRIPT = /^(Command [^:]*failed: )?(ERR )?NOSCRIPT\b/;

const CROSS_SLOT = /^(Command [^:]*failed: )?(ERR )?CROSSSLOT\b/;

/** node-redis says this at its `commandsQueueMaxLength`. */
const CROWDED = /^The queue is full/;

async function send(runner: ScriptRunner, { verb, script, names, argument }: Command): ReturnType<Send> {
  try {
    return String(await runner.run(verb, script, names, argument));
  } catch (cause) {
    const message = `${(cause as Error | undefined)?.message ?? cause}`;
    if (NO_SCRIPT.test(message)) return { fault: Fault.NoScript, cause };
    if (CROSS_SLOT.test(message)) return { fault: Fault.CrossSlot, cause };
    return { fault: CROWDED.test(message) ? Fault.Crowded : Fault.Error, cause };
  }
}

function connect(client: RedisClient, options: SharedOptions | undefined): Link {
  const runner = scriptRunner(client);
  const store = runner.isCluster ? StoreKind.RedisCluster : StoreKind.Redis;
  return new Link(store, options, (command) => send(runner, command));
}

/**
 * A rate limit in Redis or Valkey, shared by every process, in JavaScript or Python, with the same
 * scope. It takes your own client of node-redis, ioredis or Upstash. Time comes from
 * the server.
 *
 * ```js
 * const limiter = new RedisLimiter(client, "100/minute", { scope: "api" });
 * if (await limiter.allowAsync("alice")) serve();
 * ```
 */
export class RedisLimiter extends SharedLimiter {
  constructor(client: RedisClient, policy: string, options?: SharedOptions) {
    super(connect(client, options), policy);
  }
}

/**
 * A limit of at most 1,000 on work in flight, shared by every process with the same scope. A slot is a
 * lease, so those of a process that dies come back.
 *
 * ```js
 * const pool = new RedisConcurrencyLimiter(client, 10, { scope: "db", leaseMs: 30_000 });
 * const lease = await pool.acquire("alice", { timeoutMs: 5000 });
 * ```
 */
export class RedisConcurrencyLimiter extends SharedConcurrencyLimiter {
  constructor(client: RedisClient, limit: number, options: LeaseOptions) {
    super(limit, options, (its) => connect(client, its));
  }
}
