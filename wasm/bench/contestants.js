// Each library on its fastest path for one decision. `run` is written out for each, so that no two
// share a call site.

import { readFileSync } from "node:fs";

const WINDOW_MS = 3_600_000;

export function version(name) {
  const folder = name === "tickgate" ? "" : `node_modules/${name}/`;
  return JSON.parse(readFileSync(new URL(`../../${folder}package.json`, import.meta.url))).version;
}

export function makeKey(index) {
  // Decoded from bytes, as keys from a socket are: not a chain of pieces.
  return Buffer.from(`10.${index >> 16}.${(index >> 8) & 255}.${index & 255}`).toString("latin1");
}

/** `create(module, limit)` gives `run(keys)`, which returns how many it admitted. */
export const CONTESTANTS = [
  {
    library: "tickgate",
    call: "allow",
    create({ Limiter }, limit) {
      const limiter = new Limiter(`${limit}/hour`);
      return (keys) => {
        let admitted = 0;
        for (let index = 0; index < keys.length; index++) if (limiter.allow(keys[index])) admitted++;
        return admitted;
      };
    },
  },
  {
    library: "tickgate",
    call: "check",
    create({ Limiter }, limit) {
      const limiter = new Limiter(`${limit}/hour`);
      const kept = [];
      return (keys) => {
        let admitted = 0;
        for (let index = 0; index < keys.length; index++) {
          // Kept, or the compiler could skip making it.
          kept[0] = limiter.check(keys[index]);
          if (kept[0].allowed) admitted++;
        }
        return admitted;
      };
    },
  },
  {
    library: "limiter",
    call: "TokenBucket in a Map",
    create({ TokenBucket }, limit) {
      const buckets = new Map();
      return (keys) => {
        let admitted = 0;
        for (let index = 0; index < keys.length; index++) {
          let bucket = buckets.get(keys[index]);
          if (bucket === undefined) {
            bucket = new TokenBucket({ bucketSize: limit, tokensPerInterval: limit, interval: WINDOW_MS });
            bucket.content = limit;
            buckets.set(keys[index], bucket);
          }
          if (bucket.tryRemoveTokens(1)) admitted++;
        }
        return admitted;
      };
    },
  },
  {
    library: "rate-limiter-flexible",
    call: "RateLimiterMemory",
    create({ RateLimiterMemory }, limit) {
      const limiter = new RateLimiterMemory({ points: limit, duration: WINDOW_MS / 1000 });
      return async (keys) => {
        let admitted = 0;
        for (let index = 0; index < keys.length; index++) if (await limiter.consume(keys[index])) admitted++;
        return admitted;
      };
    },
  },
  {
    library: "express-rate-limit",
    call: "MemoryStore",
    create({ MemoryStore }, limit) {
      const store = new MemoryStore();
      store.init({ windowMs: WINDOW_MS });
      return async (keys) => {
        let admitted = 0;
        for (let index = 0; index < keys.length; index++) {
          if ((await store.increment(keys[index])).totalHits <= limit) admitted++;
        }
        return admitted;
      };
    },
  },
  {
    library: "hono-rate-limiter",
    call: "MemoryStore",
    create({ MemoryStore }, limit) {
      const store = new MemoryStore();
      store.init({ windowMs: WINDOW_MS });
      return (keys) => {
        let admitted = 0;
        for (let index = 0; index < keys.length; index++)
          if (store.increment(keys[index]).totalHits <= limit) admitted++;
        return admitted;
      };
    },
  },
];
