// What `clientKey` and middleware both tell the core of a request's address.

import { checkInteger } from "./arguments.js";
import { putText } from "./exchange.js";

export interface AddressOptions {
  /** How many proxies of yours append to `X-Forwarded-For`. Default: 0, which ignores it. */
  trustedProxies?: number | undefined;
  /** How many leading bits of an IPv6 address make a client. Default: 56. */
  ipv6Prefix?: number | undefined;
}

export type Text = string | null | undefined;

/** @internal */
export function readAddressOptions({ trustedProxies = 0, ipv6Prefix = 56 }: AddressOptions) {
  return [
    checkInteger(trustedProxies, "trustedProxies", 2 ** 31),
    checkInteger(ipv6Prefix, "ipv6Prefix", 128),
  ] as const;
}

/** @internal Makes the two the input, one after the other. */
export function putAddresses(peer: string, forwardedFor: string): [length: number, peerLength: number] {
  const peerLength = putText(peer);
  return [forwardedFor ? putText(peer + forwardedFor) : peerLength, peerLength];
}
