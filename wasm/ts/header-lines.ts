// Reads the headers that ../src/guard.rs outputs.

import { header_names } from "#bindings";
import { ok, takeText } from "./exchange.js";

export type HeaderLines = readonly (readonly [name: string, value: string])[];

const ZERO = 48;

let names: string[] | undefined;

/** Every header that middleware writes. It may use the exchange's output. */
export function headerNames(): string[] {
  if (names === undefined) {
    ok(header_names());
    names = takeText().trimEnd().split("\n");
  }
  return names;
}

/** The headers that a call into WASM has output, if it succeeded. */
export function takeHeaders(succeeded: boolean): HeaderLines {
  ok(succeeded);
  return readHeaders(takeText());
}

/** Those that are `known`, and then those in `text`. */
export function readHeaders(text: string, known: HeaderLines = []): HeaderLines {
  const headers = known.slice();
  for (let start = 0, end = 0; start < text.length; start = end + 1) {
    end = text.indexOf("\n", start);
    headers.push([headerNames()[text.charCodeAt(start) - ZERO], text.slice(start + 1, end)]);
  }
  return headers;
}
