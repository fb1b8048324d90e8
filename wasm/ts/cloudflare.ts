import { wrongType } from "./arguments.js";
import { refusal } from "./shared/codec.js";
import { StoredValueError, StoreError } from "./shared/errors.js";
import { type Link, type Result, SharedLimiter, type SharedOptions } from "./shared/limiter.js";
import { REFUSED } from "./shared/object.js";

export { LimiterObject } from "./shared/object.js";
export type { SharedOptions };
export { StoredValueError, StoreError };

/** The part of `DurableObjectNamespace` that is used. */
interface Namespace {
  idFromName(name: string): unknown;
  get(id: never): { fetch(url: string, init: { method: string; body: string }): Promise<Reply> };
}

interface Reply {
  status: number;
  text(): Promise<string>;
}

async function post(
  namespace: Namespace,
  name: string,
  body: string,
): Promise<[status: number, text: string]> {
  try {
    const object = namespace.get(namespace.idFromName(name) as never);
    const response = await object.fetch("https://tickgate.invalid/", { method: "POST", body });
    return [response.status, await response.text()];
  } catch (cause) {
    throw new StoreError(`the Durable Object failed: ${cause}`, { cause });
  }
}

async function ask(namespace: Namespace, link: Link, name: string, call: string): Promise<Result> {
  const { codec, policy, timeoutMs } = link;
  let timer: ReturnType<typeof setTimeout> | undefined;
  const silence = new Promise<never>((_, reject) => {
    timer = setTimeout(
      () => reject(new StoreError(`the Durable Object gave no reply within ${timeoutMs} ms`)),
      timeoutMs,
    );
  });
  const replied = post(namespace, name, `${policy}\n${call}`);
  const [status, reply] = await Promise.race([replied, silence]).finally(() => clearTimeout(timer));
  if (status === REFUSED) throw refusal(name, reply);
  if (status !== 200)
    throw new StoreError(`the Durable Object answered ${status}; is its class LimiterObject?`);
  // Nothing follows, as the object folds its own log.
  codec.read(name, reply, 0);
  return link.result(0);
}

/**
 * A rate limit shared by every isolate of a Worker, with a `LimiterObject` for each key.
 *
 * ```js
 * export { LimiterObject } from "tickgate/cloudflare";
 * const limiter = new DurableLimiter(env.LIMITER, "100/minute");
 * ```
 */
export class DurableLimiter extends SharedLimiter {
  constructor(namespace: Namespace, policy: string, options?: SharedOptions) {
    if (typeof namespace?.idFromName !== "function") {
      throw wrongType("namespace", "a Durable Object binding", namespace);
    }
    super(policy, options, 0, (link) => (name, call) => ask(namespace, link, name, call));
  }
}
