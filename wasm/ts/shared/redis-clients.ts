// The Redis clients that a limiter takes. Each spells a script's keys and arguments in its own way.

import { wrongType } from "../arguments.js";

interface ScriptInput {
  keys: string[];
  arguments: string[];
}

/** A client, cluster, sentinel or pool of node-redis. */
export interface NodeRedis {
  eval(script: string, input: ScriptInput): Promise<unknown>;
  evalSha(sha: string, input: ScriptInput): Promise<unknown>;
}

/** A client or cluster of ioredis or iovalkey. */
export interface IoRedis {
  eval(script: string, keyCount: number, ...keysAndArguments: string[]): Promise<unknown>;
  evalsha(sha: string, keyCount: number, ...keysAndArguments: string[]): Promise<unknown>;
}

/** A client of `@upstash/redis` or `@vercel/kv`. */
export interface UpstashRedis {
  eval(script: string, keys: string[], args: string[]): Promise<unknown>;
  evalsha(sha: string, keys: string[], args: string[]): Promise<unknown>;
}

export type RedisClient = NodeRedis | IoRedis | UpstashRedis;

export interface ScriptRunner {
  /** Whether all the keys of a script must be in one slot. */
  isCluster: boolean;
  /**
   * `script` is the digest for `EVALSHA`. Upstash's client parses any reply that is JSON, so a
   * script must return a number, or text that is not JSON.
   */
  run(verb: "EVAL" | "EVALSHA", script: string, keys: string[], argument: string): Promise<unknown>;
}

const ACCEPTED = "a client of node-redis, ioredis, iovalkey, @upstash/redis or @vercel/kv";

/** Throws a `TypeError` for any other object, as a wrong guess would look like an outage. */
export function scriptRunner(client: RedisClient): ScriptRunner {
  // Only reads get through the proxies of Upstash and Vercel: `in` and `instanceof` do not.
  const members = client as unknown as Record<string, unknown> | null | undefined;
  const has = (method: string) => typeof members?.[method] === "function";
  if (has("evalsha") && has("createScript")) return upstash(client as UpstashRedis);
  // A pipeline has every command, but cannot connect.
  if (has("evalsha") && has("defineCommand") && has("connect"))
    return ioRedis(client as IoRedis, members?.isCluster === true);
  if (has("evalSha") && has("sendCommand") && !has("exec")) {
    // Legacy mode takes callbacks. In version 4 it adds lower-case names; later it is a wrapper with no connection.
    const isLegacy = has("evalsha") || (has("multi") && !has("connect") && !has("release"));
    if (has("getSlotMaster") && has("commandsExecutor"))
      return version4Cluster(client as unknown as Version4Cluster);
    if (!isLegacy) return nodeRedis(client as NodeRedis, has("getSlotMaster"));
  }
  throw wrongType("client", `${ACCEPTED}, and no promise, pipeline, multi or legacy-mode client`, client);
}

function nodeRedis(client: NodeRedis, isCluster: boolean): ScriptRunner {
  const send: ScriptRunner["run"] = (verb, script, keys, argument) =>
    client[verb === "EVAL" ? "eval" : "evalSha"](script, { keys, arguments: [argument] });
  let batches = 0;
  let written: Promise<unknown>;
  return {
    isCluster,
    // It writes a turn's commands at once, so Redis answers them at once, and each side is idle while the
    // other works. With every other batch a turn behind, the two overlap.
    run(verb, script, keys, argument) {
      if (keys.length === 1) return send(verb, script, keys, argument);
      if (++batches % 2 === 0) return written.then(() => send(verb, script, keys, argument));
      const reply = send(verb, script, keys, argument);
      if (batches === 1) {
        written = new Promise((resolve) => setImmediate(resolve)).then(() => {
          batches = 0;
        });
      }
      return reply;
    },
  };
}

interface Version4Cluster {
  sendCommand(key: string, isReadOnly: boolean, command: string[]): Promise<unknown>;
}

/** Its own `evalSha` does not find the key, and tries nodes in turn until it is right or gives up. */
function version4Cluster(client: Version4Cluster): ScriptRunner {
  return {
    isCluster: true,
    run: (verb, script, keys, argument) =>
      client.sendCommand(keys[0], false, [verb, script, `${keys.length}`, ...keys, argument]),
  };
}

function ioRedis(client: IoRedis, isCluster: boolean): ScriptRunner {
  return {
    isCluster,
    run: (verb, script, keys, argument) =>
      client[verb === "EVAL" ? "eval" : "evalsha"](script, keys.length, ...keys, argument),
  };
}

function upstash(client: UpstashRedis): ScriptRunner {
  return {
    isCluster: false,
    async run(verb, script, keys, argument) {
      try {
        const reply = await client[verb === "EVAL" ? "eval" : "evalsha"](script, keys, [argument]);
        // Once its `signal` has aborted, the client makes up a reply.
        if (reply === null) throw new Error("the request was aborted");
        return reply;
      } catch (error) {
        throw withoutSecrets(error);
      }
    },
  };
}

/** The client quotes every command of a failed request, and `fetch` quotes a header or URL that it refuses. */
function withoutSecrets(error: unknown): unknown {
  const { name, message } = Object(error) as Partial<Error>;
  const safe = message
    ?.replace(/, command was: .*/s, "")
    .replace(/Bearer .*/s, "Bearer ***")
    .replace(/\/\/\S*@/g, "//***@");
  // The old error cannot be its cause, since logs print that too.
  return safe === message ? error : Object.assign(new Error(safe), { name });
}
