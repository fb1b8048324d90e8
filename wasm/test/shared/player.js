// Plays conformance steps on a shared limiter. core/tests/support/script.rs describes them.

import { parseCost, spell } from "../support/player.js";

/** One line for each step of `script`. `make(policy, options)` gives a limiter. */
export async function play(script, scope, make) {
  let limiter;
  let answers = "";
  for (const step of script.split("\n").slice(0, -1)) {
    const [, verb, policy] = /^(\w*policy) (.*)/.exec(step) ?? [];
    if (verb === "policy")
      limiter = make(policy, { scope: scope || undefined, prefix: crypto.randomUUID(), timeoutMs: 60_000 });
    else if (verb === "set_policy") limiter.setPolicy(policy);
    else if (verb === "with_policy") limiter = limiter.withPolicy(policy);
    answers += `${verb ? "ok" : await answer(limiter, step)}\n`;
  }
  return answers;
}

async function answer(limiter, step) {
  const [verb, now, key, first, second] = step.split(" ");
  const millis = (nanos) => Number(BigInt(nanos) / 1_000_000n);
  const options = { nowNs: BigInt(now) };
  if (verb === "block") options.durationMs = millis(first);
  else if (verb !== "reset") options.cost = parseCost(first);
  if (verb === "reserve") options.maxWaitMs = millis(second);
  if (verb === "refund") options.chargedAtNs = BigInt(second);
  const result = await limiter[`${verb}Async`](key, options);
  return result === true ? "ok" : spell(result);
}
