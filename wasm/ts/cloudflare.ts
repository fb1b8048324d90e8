import { Fault, StoreKind } from "#bindings";
import { wrongType } from "./arguments.js";
import type { Send } from "./shared/client.js";
import { SharedLimiter } from "./shared/limiter.js";
import { Link, type SharedOptions } from "./shared/link.js";
import { REFUSED } from "./shared/object.js";

export { StoredValueError, StoreError } from "./shared/errors.js";
export { LimiterObject } from "./shared/object.js";
export type { SharedOptions };

/** The part of `DurableObjectNamespace` that is used. */
interface Namespace {
  idFromName(name: string): unknown;
  get(id: never): { fetch(url: string, init: { method: string; body: string }): Promise<Reply> };
}

interface Reply {
  status: number;
  text(): Promise<string>;
}

async function post(namespace: Namespace, name: string, body: string): ReturnType<Send> {
  try {
    const object = namespace.get(namespace.idFromName(name) as never);
    const response = await object.fetch("https://tickgate.invalid/", { method: "POST", body });
    const [{ status }, text] = [response, await response.text()];
    if (status === 200) return text;
    if (status === REFUSED) return { fault: Fault.Refused, cause: text };
    return { fault: Fault.Error, cause: `it answered ${status}; is its class LimiterObject?` };
  } catch (cause) {
    // The runtime marks the errors of an object that has too many requests.
    return { fault: (cause as { overloaded?: boolean })?.overloaded ? Fault.Crowded : Fault.Error, cause };
  }
}

/**
 * A rate limit shared by every isolate of a Worker, with a `LimiterObject` for each key.
 *
 * ```js
 * export { LimiterObject } from "tickgate/cloudflare";
 * const limiter = new DurableLimiter(env.LIMITER, "100/minute", { scope: "api" });
 * ```
 */
export class DurableLimiter extends SharedLimiter {
  constructor(namespace: Namespace, policy: string, options?: SharedOptions) {
    if (typeof namespace?.idFromName !== "function") {
      throw wrongType("namespace", "a Durable Object binding", namespace);
    }
    // With a scope, each call names its own policy.
    const link: Link = new Link(StoreKind.DurableObject, options, ({ names, argument }) =>
      post(namespace, names[0], `${link.isScoped ? "" : this.policy}\n${argument}`),
    );
    super(link, policy);
  }
}
