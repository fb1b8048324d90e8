export type { AnyLimiter } from "./backend.js";
export { clientKey } from "./client-key.js";
export { ConcurrencyLimiter, type Slot } from "./concurrency.js";
export type { Decision } from "./decision.js";
export { Limiter } from "./limiter.js";
export type { Permit } from "./permit.js";
export { OverloadedError } from "./slot.js";
export type * from "./types.js";
