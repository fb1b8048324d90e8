// What the middleware for `Request` and `Response` shares.

import { isCloudflare } from "#runtime";
import type { HeaderLines } from "./decision.js";
import type { Origin } from "./guard.js";
import { DENIAL_BODY, DENIAL_TYPE, mergeHeaders } from "./headers.js";

/** What runtimes pass beside a request: Deno's info, Bun's server, or the bindings of Hono on Node. */
interface Connection {
  remoteAddr?: { hostname?: string };
  requestIP?(request: Request): { address: string } | null;
  server?: Connection;
  incoming?: { socket?: Origin["socket"] & { remoteAddress?: string } };
}

/** The address that a request came from, where the runtime tells. */
function peerOf(request: Request, beside: unknown): string | null | undefined {
  // Cloudflare sets this header itself. Anywhere else it is the client's own word.
  if (isCloudflare) return request.headers.get("cf-connecting-ip");
  const connection = beside as Connection | undefined;
  return (
    connection?.remoteAddr?.hostname ??
    connection?.incoming?.socket?.remoteAddress ??
    (connection?.server ?? connection)?.requestIP?.(request)?.address
  );
}

/** `address` is what the user's function gave, in a list, if there is such a function. */
export function originOf(request: Request, beside: unknown, address?: [Origin["peer"]]): Origin {
  return {
    peer: address ? address[0] : peerOf(request, beside),
    forwardedFor: request.headers.get("x-forwarded-for"),
    socket: (beside as Connection | undefined)?.incoming?.socket,
  };
}

/** For a client that has hung up, and will not see it. */
export function hungUpResponse(): Response {
  return new Response(null, { status: 400 });
}

export function denialResponse(): Response {
  return new Response(DENIAL_BODY, { status: 429, headers: { "Content-Type": DENIAL_TYPE } });
}

/** A copy, since the headers of a fetched response or a redirect cannot be changed. */
export function withHeaders(response: Response, headers: HeaderLines): Response {
  // An upgrade and a network error cannot be copied, and Bun answers an upgrade with nothing.
  if (!(response?.status >= 200) || headers.length === 0) return response;
  const copy = new Response(response.body, response);
  for (const [name, value] of mergeHeaders(headers, (name) => copy.headers.get(name), true))
    copy.headers.set(name, value);
  return copy;
}
