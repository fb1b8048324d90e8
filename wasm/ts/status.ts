import { takeBytes } from "./exchange.js";
import type { Policy } from "./policy.js";
import type { RuleStatus } from "./types.js";

/** Reads the status that WASM has just output. */
export function takeStatus(policy: Policy): RuleStatus[] {
  const floats = new Float64Array(takeBytes().buffer);
  let end = 0;
  const take = (count: number) => {
    end += count;
    return [...floats.subarray(end - count, end)];
  };
  return policy.rules.map(({ unit, limit }) => {
    const [used, remaining, resetAfterMs, rate, slices] = take(5);
    return { unit, limit, used, remaining, resetAfterMs, rate, slices: slices > 0 ? take(slices) : null };
  });
}
