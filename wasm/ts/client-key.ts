// The default key of middleware.

import { client_key } from "#bindings";
import { compile } from "#runtime/extras";
import { type AddressOptions, putAddresses, readAddressOptions, type Text } from "./address.js";
import { checkOptions, checkText } from "./arguments.js";
import { link, ok, takeText } from "./exchange.js";

/**
 * The client's address in its one spelling. `peer` is the socket's address, and `forwardedFor` every
 * `X-Forwarded-For` line, joined by commas. With no address it throws, since all such clients would share a key.
 */
export function clientKey(peer: Text, forwardedFor?: Text, options?: AddressOptions): string {
  const texts = [checkText(peer ?? "", "peer"), checkText(forwardedFor ?? "", "forwardedFor")] as const;
  const settings = readAddressOptions(checkOptions(options, ["trustedProxies", "ipv6Prefix"]));
  link("extras", compile);
  ok(client_key(...settings, ...putAddresses(...texts)));
  const key = takeText();
  if (key !== "") return key;
  throw new RangeError("the request has no client address, from its peer or from a trusted proxy");
}
