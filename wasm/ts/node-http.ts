// What the middleware for Node's own requests and responses shares.

import type { IncomingMessage, ServerResponse } from "node:http";
import type { Origin, Verdict } from "./guard.js";

export function originOf({ socket, headers }: IncomingMessage): Origin {
  return { peer: socket.remoteAddress, forwardedFor: headers["x-forwarded-for"]?.toString(), socket };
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
