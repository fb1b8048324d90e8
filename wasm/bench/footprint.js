// `node --expose-gc footprint.js INDEX` prints one contestant's start-up time and bytes a key.

import { CONTESTANTS, makeKey } from "./contestants.js";

const KEYS = 100_000;
const { library, create } = CONTESTANTS[process.argv[2]];

function bytesInUse() {
  globalThis.gc();
  globalThis.gc();
  // WASM memory counts as external.
  const { heapUsed, external } = process.memoryUsage();
  return heapUsed + external;
}

const start = performance.now();
globalThis.run = create(await import(library), 100);
await globalThis.run(["first"]);
const startUpMs = performance.now() - start;

const before = bytesInUse();
await globalThis.run(Array.from({ length: KEYS }, (_, index) => makeKey(index)));
await new Promise(setImmediate);
console.log(JSON.stringify({ startUpMs, bytesPerKey: (bytesInUse() - before) / KEYS }));
process.exit();
