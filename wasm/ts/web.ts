// What the middleware for `Request` and `Response` shares.

import type { IncomingMessage, ServerResponse } from "node:http";
import { isCloudflare } from "#runtime";
import type { Origin } from "./guard.js";
import type { HeaderLines } from "./header-lines.js";
import { DENIAL_TYPE, denialBody, mergeHeaders } from "./headers.js";
import type { Holding } from "./holding.js";
import { copyUnstreamed } from "./light-response.js";
import { forwardedFor, onClose } from "./node-http.js";

/** What runtimes pass beside a request: Deno's info, Bun's server, or the bindings of Hono on Node. */
interface Connection {
  remoteAddr?: { hostname?: string };
  requestIP?(request: Request): { address: string } | null;
  server?: Connection;
  incoming?: IncomingMessage;
  outgoing?: ServerResponse;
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
export function originOf(
  request: Request,
  beside: unknown,
  trustsProxies: boolean,
  address?: [Origin["peer"]],
): Origin {
  const { incoming, outgoing } = (beside ?? {}) as Connection;
  return {
    peer: address ? address[0] : peerOf(request, beside),
    // On Node, `request.headers` is made when it is first read. That takes too long for a mere warning.
    forwardedFor:
      incoming?.headers && !trustsProxies ? forwardedFor(incoming) : request.headers.get("x-forwarded-for"),
    socket: incoming?.socket,
    watch(callback) {
      if (incoming?.socket && outgoing) onClose(incoming, outgoing, callback);
      else if (request.signal.aborted) callback();
      else request.signal.addEventListener("abort", callback);
    },
  };
}

/** For a client that has hung up, and will not see it. */
export function hungUpResponse(): Response {
  return new Response(null, { status: 400 });
}

export function denialResponse(status: number): Response {
  return new Response(denialBody(status), { status, headers: { "Content-Type": DENIAL_TYPE } });
}

/** A copy that frees the slots when its body ends, fails or is cancelled. */
export function holdUntilSent(
  request: Request,
  response: Response,
  holding: Holding,
  origin: Origin,
): Response {
  if (!(response?.status >= 200 && response.body && request.method !== "HEAD")) {
    holding.finish(response?.status || 500);
    return response;
  }
  const reader = response.body.getReader();
  const source: UnderlyingDefaultSource<Uint8Array> = {
    async pull(controller) {
      try {
        const { done, value } = await reader.read();
        if (!done) return controller.enqueue(value);
        holding.finish(response.status);
        controller.close();
      } catch (error) {
        holding.fail(error);
        throw error;
      }
    },
    cancel(reason) {
      holding.abandon();
      return reader.cancel(reason);
    },
  };
  // Node's adapter may drop a body uncancelled. Deno aborts a request's signal while its body is still being sent.
  if (origin.socket) origin.watch(holding.abandon);
  // It reads one chunk ahead, so a body that is whole in memory needs no reader to free them.
  return new Response(new ReadableStream(source, { highWaterMark: 2 }), response);
}

function addTo(response: Response, headers: HeaderLines): Response {
  const target = response.headers;
  for (const [name, value] of mergeHeaders(headers, (name) => target.get(name), true))
    target.set(name, value);
  return response;
}

/** The response itself if it can take them, since a copy takes longer than all the rest. */
export function withHeaders(response: Response, headers: HeaderLines): Response {
  // An upgrade and a network error cannot be copied, and Bun answers an upgrade with nothing.
  if (!(response?.status >= 200) || headers.length === 0) return response;
  const light = copyUnstreamed(response, headers);
  if (light) return light;
  // One with no body may be a constant, which serves other requests too.
  if (response.body) {
    try {
      return addTo(response, headers);
    } catch {
      // The headers of a fetched response cannot be changed.
    }
  }
  return addTo(new Response(response.body, response), headers);
}
