// A limit's headers, beside those of other layers.

import { guard_header_names, guard_merge } from "#bindings";
import { type HeaderLines, takeHeaders } from "./decision.js";
import { putText } from "./exchange.js";

export const DENIAL_TYPE = "text/plain; charset=utf-8";

export function denialBody(status: number): string {
  return status === 503 ? "Service Unavailable\n" : "Too Many Requests\n";
}

let headerNames: HeaderLines | undefined;

/** The headers to set on a response, which may have those of other middleware: `get` reads them. */
export function mergeHeaders(own: HeaderLines, get: (name: string) => unknown, isOuter: boolean) {
  headerNames ??= takeHeaders(guard_header_names());
  const present = headerNames.filter(([name]) => get(name)).map(([name]) => [name, get(name)]);
  if (present.length === 0 || own.length === 0) return own;
  const text = [...present, ...own].map(([name, value]) => `${name}\n${value}`).join("\n");
  return takeHeaders(guard_merge(putText(text), present.length, isOuter));
}
