// On Node, Hono's adapter puts a lighter class in the place of `Response`. It writes a body of text or bytes
// straight to the socket, but once anything has read `body` it makes a stream, which is far slower.

import { isBytes } from "./arguments.js";
import type { HeaderLines } from "./header-lines.js";
import { mergeHeaders } from "./headers.js";

/** Under it, that class keeps the status, the body and the headers. This is not documented. */
let cacheKey: symbol | undefined;

/**
 * A copy with `headers`, if the response is of that class and needs no stream. The original will not do:
 * it shares its headers with whoever made it, and forgets changes to them when `body` is read.
 */
export function copyUnstreamed(response: Response, headers: HeaderLines): Response | undefined {
  // Node's own class extends nothing.
  if (Object.getPrototypeOf(Response) === Function.prototype) return;
  cacheKey ??= Object.getOwnPropertySymbols(response).find(({ description }) => description === "cache");
  const body = cacheKey && Reflect.get(response, cacheKey)?.[1];
  if (typeof body !== "string" && !isBytes(body)) return;
  // The adapter hands a plain object to Node as it is.
  const fields: Record<string, string> = {};
  for (const [name, value] of response.headers) {
    // It cannot hold several cookies.
    if (name in fields) return;
    fields[name] = value;
  }
  for (const [name, value] of mergeHeaders(headers, (name) => fields[name], true))
    fields[name.toLowerCase()] = value;
  return new Response(body as BodyInit, { status: response.status, headers: fields });
}
