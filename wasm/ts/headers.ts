// A limit's headers, beside those of other layers.

import { merge_headers } from "#bindings";
import { putText } from "./exchange.js";
import { type HeaderLines, headerNames, takeHeaders } from "./header-lines.js";

export const DENIAL_TYPE = "text/plain; charset=utf-8";

export function denialBody(status: number): string {
  return status === 503 ? "Service Unavailable\n" : "Too Many Requests\n";
}

/** The names to look for, in lower case for speed. An `X-` header matters only to one of its kind. */
let sought: { all: string[]; standard: string[] } | undefined;

/** The headers to set on a response, which may have those of other middleware: `get` reads them. */
export function mergeHeaders(own: HeaderLines, get: (name: string) => unknown, isOuter: boolean) {
  if (own.length === 0) return own;
  if (sought === undefined) {
    const all = headerNames().map((name) => name.toLowerCase());
    sought = { all, standard: all.filter((name) => !name.startsWith("x-")) };
  }
  const names = own[0][0].startsWith("X-") ? sought.all : sought.standard;
  if (!names.some(get)) return own;
  const present = names.filter(get).map((name) => [name, get(name)]);
  const text = [...present, ...own].map(([name, value]) => `${name}\n${value}`).join("\n");
  return takeHeaders(merge_headers(putText(text), present.length, isOuter));
}
