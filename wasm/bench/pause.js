// Prints the longest calls in milliseconds: while a table fills, and from `setPolicy` until all is carried.
// It needs a process of its own, as memory that an earlier table has freed would hide any growth.

import assert from "node:assert/strict";
import { Limiter } from "tickgate";
import { makeKey } from "./contestants.js";

const keys = Array.from({ length: 1_000_000 }, (_, index) => makeKey(index));
const limiter = new Limiter("20/day", { maxKeys: keys.length, maxBytes: 512_000_000 });

function longestCall(calls) {
  let longest = 0;
  for (const key of calls) {
    const start = performance.now();
    const allowed = limiter.allow(key);
    longest = Math.max(longest, performance.now() - start);
    assert(allowed);
  }
  return longest;
}

// The keys and the first calls leave work for the collector and the compiler.
longestCall(keys.slice(0, 1_000));
globalThis.gc();
const filling = longestCall(keys);
const start = performance.now();
limiter.setPolicy("50/day");
const carrying = Math.max(performance.now() - start, longestCall(keys));
console.log(JSON.stringify({ filling, carrying }));
