import { wrongType } from "./arguments.js";
import { Batches, type Scripts } from "./shared/batches.js";
import { SharedLimiter, type SharedOptions } from "./shared/limiter.js";

export { StoredValueError, StoreError } from "./shared/errors.js";
export type { SharedOptions };

interface ScriptInput {
  keys: string[];
  arguments: string[];
}

/** A client or cluster of node-redis. */
interface NodeRedis {
  eval(script: string, input: ScriptInput): Promise<unknown>;
  evalSha(sha: string, input: ScriptInput): Promise<unknown>;
}

/** A client or cluster of ioredis. */
interface IoRedis {
  eval(script: string, keyCount: number, key: string, argument: string): Promise<unknown>;
  evalsha(sha: string, keyCount: number, key: string, argument: string): Promise<unknown>;
}

function scriptsOf(client: NodeRedis | IoRedis): Scripts {
  if (typeof (client as NodeRedis)?.evalSha === "function") {
    const nodeRedis = client as NodeRedis;
    return {
      eval: (script, key, argument) => nodeRedis.eval(script, { keys: [key], arguments: [argument] }),
      evalSha: (sha, key, argument) => nodeRedis.evalSha(sha, { keys: [key], arguments: [argument] }),
    };
  }
  const ioRedis = client as IoRedis;
  if (typeof ioRedis?.evalsha !== "function")
    throw wrongType("client", "a client of node-redis or ioredis", client);
  return {
    eval: (script, key, argument) => ioRedis.eval(script, 1, key, argument),
    evalSha: (sha, key, argument) => ioRedis.evalsha(sha, 1, key, argument),
  };
}

/**
 * A rate limit in Redis or Valkey, shared by every process, in JavaScript or Python, with the same
 * policy and prefix. It takes your own client of node-redis or ioredis. Time comes from the server.
 *
 * ```js
 * const limiter = new RedisLimiter(client, "100/minute", { prefix: "api" });
 * if (await limiter.allowAsync("alice")) serve();
 * ```
 */
export class RedisLimiter extends SharedLimiter {
  constructor(client: NodeRedis | IoRedis, policy: string, options?: SharedOptions) {
    const scripts = scriptsOf(client);
    const seed = Number(crypto.getRandomValues(new BigUint64Array(1))[0] >> 16n);
    super(policy, options, seed, (link) => new Batches(scripts, link).ask);
  }
}
