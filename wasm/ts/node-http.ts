// What the middleware for Node's own requests and responses shares.

import type { IncomingMessage, ServerResponse } from "node:http";
import type { Origin, Verdict } from "./guard.js";

/** For each socket, the callbacks of pipelined responses. They get no event of their own if it closes. */
const pipelined = new WeakMap<object, Set<() => void>>();

export function originOf(request: IncomingMessage, response: ServerResponse): Origin {
  const { socket } = request;
  const watch = (callback: () => void) => onClose(request, response, callback);
  return { peer: socket.remoteAddress, forwardedFor: forwardedFor(request), socket, watch };
}

export function forwardedFor({ headers }: IncomingMessage): string | undefined {
  return headers["x-forwarded-for"]?.toString();
}

/** Calls back, perhaps twice, once the response has been sent or its client is gone. */
export function onClose({ socket }: IncomingMessage, response: ServerResponse, callback: () => void): void {
  if (socket.destroyed || response.closed) {
    callback();
    return;
  }
  response.once("finish", callback).once("close", callback);
  if (response.socket !== null) return;
  const callbacks = pipelined.get(socket) ?? new Set();
  if (!pipelined.has(socket)) socket.once("close", () => callbacks.forEach((each) => void each()));
  pipelined.set(socket, callbacks.add(callback));
  response.once("close", () => callbacks.delete(callback));
}

/** Nothing tells when a handler stops, so a hang-up frees the slots at once. */
export function holdUntilSent(
  request: IncomingMessage,
  response: ServerResponse,
  { holding }: Verdict,
): void {
  if (holding === undefined) return;
  onClose(request, response, () =>
    response.writableEnded ? holding.finish(response.statusCode) : holding.abandon(),
  );
}

/**
 * Settles when the status is written. No event marks that: `finish` waits for the end of a stream, and at
 * the `close` of a client that hangs up, `statusCode` is a 200 that nobody chose.
 */
export function settleWithStatus(response: ServerResponse, { settle }: Verdict): void {
  if (settle === undefined) return;
  const { writeHead } = response;
  response.writeHead = function (this: ServerResponse, ...given: unknown[]) {
    // A second call throws, so this settles once.
    const result = Reflect.apply(writeHead, this, given);
    // A framework turns what its handler throws into a 500, and does not say so.
    if (this.statusCode !== 500) void settle(this.statusCode);
    return result;
  };
}

/** Calls `next` once the request is admitted, or with an error. */
export function proceed(admission: Promise<boolean>, next: (error?: Error) => void): void {
  // To `next`, a thrown `undefined` or "route" would mean to go on.
  const fail = (cause: unknown) =>
    next(
      typeof cause === "object" && cause !== null ? (cause as Error) : new Error(String(cause), { cause }),
    );
  admission.then((isAdmitted) => isAdmitted && next(), fail);
}
