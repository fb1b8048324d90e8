// What the middleware for `Request` and `Response` shares.

import { isolatesRequests } from "#runtime";
import { DENIAL_BODY, DENIAL_TYPE, headersToAdd } from "./guard.js";

/** What runtimes pass beside a request: Deno's info, Bun's server, or the bindings of Hono on Node. */
interface Connection {
  remoteAddr?: { hostname?: string };
  requestIP?(request: Request): { address: string } | null;
  server?: Connection;
  incoming?: { socket?: { remoteAddress?: string } };
}

/** The address that a request came from, where the runtime tells. */
export function peerOf(request: Request, beside: unknown): string | null | undefined {
  // Cloudflare sets this header itself. Anywhere else it is the client's own word.
  if (isolatesRequests) return request.headers.get("cf-connecting-ip");
  const connection = beside as Connection | undefined;
  return (
    connection?.remoteAddr?.hostname ??
    connection?.incoming?.socket?.remoteAddress ??
    (connection?.server ?? connection)?.requestIP?.(request)?.address
  );
}

export function denialResponse(): Response {
  return new Response(DENIAL_BODY, { status: 429, headers: { "Content-Type": DENIAL_TYPE } });
}

/** A copy, since the headers of a fetched response or a redirect cannot be changed. */
export function withHeaders(response: Response, headers: Record<string, string>): Response {
  // An upgrade and a network error cannot be copied, and Bun answers an upgrade with nothing.
  if (!(response?.status >= 200)) return response;
  const added = headersToAdd(headers, (name) => response.headers.has(name));
  if (added.length === 0) return response;
  const copy = new Response(response.body, response);
  for (const [name, value] of added) copy.headers.append(name, value);
  return copy;
}
