// The default key of middleware.

import { RawGuard } from "#bindings";
import { checkInteger, checkOptions, checkText } from "./arguments.js";
import { ok, putText, takeText } from "./exchange.js";

export interface AddressOptions {
  /** How many proxies of yours append to `X-Forwarded-For`. Default: 0, which ignores it. */
  trustedProxies?: number | undefined;
  /** How many leading bits of an IPv6 address make a client. Default: 56. */
  ipv6Prefix?: number | undefined;
}

type Text = string | null | undefined;

/** @internal */
export function createGuard(
  { trustedProxies = 0, ipv6Prefix = 56 }: AddressOptions,
  style: number,
  limits: number,
) {
  const proxies = checkInteger(trustedProxies, "trustedProxies", 2 ** 31);
  return ok(RawGuard.create(style, proxies, checkInteger(ipv6Prefix, "ipv6Prefix", 128), limits));
}

/** @internal The warning is empty unless many clients are likely to share the key. */
export function readClient(guard: RawGuard, peer: Text, forwardedFor: Text): [key: string, warning: string] {
  const peerLength = putText(peer ?? "");
  ok(guard.client(forwardedFor ? putText(`${peer ?? ""}${forwardedFor}`) : peerLength, peerLength));
  const text = takeText();
  const end = text.indexOf("\n");
  return [text.slice(end + 1), text.slice(0, end)];
}

/**
 * The client's address in its one spelling. `peer` is the socket's address, and `forwardedFor` every
 * `X-Forwarded-For` line, joined by commas. With no address it throws, since all such clients would share a key.
 */
export function clientKey(peer: Text, forwardedFor?: Text, options?: AddressOptions): string {
  const texts = [checkText(peer ?? "", "peer"), checkText(forwardedFor ?? "", "forwardedFor")] as const;
  const guard = createGuard(checkOptions(options, ["trustedProxies", "ipv6Prefix"]), 0, 1);
  try {
    const [key] = readClient(guard, ...texts);
    if (key !== "") return key;
    throw new RangeError("the request has no client address, from its peer or from a trusted proxy");
  } finally {
    guard.free();
  }
}
