export type { AnyLimiter } from "./backend.js";
export { clientKey } from "./client-key.js";
export type { Decision } from "./decision.js";
export { Limiter } from "./limiter.js";
export type { Permit } from "./permit.js";
export type * from "./types.js";
