import { Fault } from "#bindings";
import { wrongType } from "./arguments.js";
import type { Command, Send } from "./shared/client.js";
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

function isNodeRedis(client: NodeRedis | IoRedis): client is NodeRedis {
  return typeof (client as NodeRedis)?.evalSha === "function";
}

function run(client: NodeRedis | IoRedis, { verb, script, name, argument }: Command): Promise<unknown> {
  if (isNodeRedis(client))
    return client[verb === "EVAL" ? "eval" : "evalSha"](script, { keys: [name], arguments: [argument] });
  return client[verb === "EVAL" ? "eval" : "evalsha"](script, 1, name, argument);
}

async function send(client: NodeRedis | IoRedis, command: Command): ReturnType<Send> {
  try {
    return String(await run(client, command));
  } catch (cause) {
    if (`${cause}`.includes("NOSCRIPT")) return { fault: Fault.NoScript, cause };
    // node-redis says this at its `commandsQueueMaxLength`.
    return { fault: `${cause}`.includes("The queue is full") ? Fault.Crowded : Fault.Error, cause };
  }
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
    if (!isNodeRedis(client) && typeof client?.evalsha !== "function")
      throw wrongType("client", "a client of node-redis or ioredis", client);
    super(policy, options, false, (command) => send(client, command));
  }
}
