// Plays conformance steps on the public API. core/tests/support/script.rs describes them.

import { Limiter } from "tickgate";

export function parseCost(text) {
  if (!text.includes(":")) return Number(text);
  return Object.fromEntries(text.split(",").map((part) => [part.split(":")[0], Number(part.split(":")[1])]));
}

export function spell(decision) {
  const wait = decision.allowed ? decision.delayNs : (decision.retryAfterNs ?? "never");
  return `${decision.allowed ? "yes" : "no"} ${decision.remaining} ${wait} ${decision.resetAfterNs}`;
}

const BOUNDS = { maxKeys: 1_000_000, maxBytes: 512_000_000 };

const millis = (nanos) => Number(BigInt(nanos) / 1_000_000n);

/** The answer to a step that calls `limiter`. */
export function call(limiter, step) {
  const [verb, now, key, cost, last] = step.split(" ");
  const nowNs = BigInt(now);
  if (verb === "check" || verb === "peek") return spell(limiter[verb](key, { cost: parseCost(cost), nowNs }));
  if (verb === "reserve")
    return spell(limiter.reserve(key, { cost: parseCost(cost), maxWaitMs: millis(last), nowNs }));
  if (verb === "charge") limiter.charge(key, { cost: parseCost(cost), nowNs });
  else if (verb === "refund")
    limiter.refund(key, { cost: parseCost(cost), chargedAtNs: BigInt(last), nowNs });
  else if (verb === "block") limiter.block(key, { durationMs: millis(cost), nowNs });
  else limiter[verb](key, { nowNs });
  return "ok";
}

/** One line for each step of `script`. */
export function play(script) {
  let limiter;
  const answer = (step) => {
    if (step.startsWith("same ")) {
      const tab = step.lastIndexOf("\t");
      return new Limiter(step.slice(5, tab)).policy === new Limiter(step.slice(tab + 1)).policy
        ? "yes"
        : "no";
    }
    const [verb] = step.split(" ", 1);
    const text = step.slice(verb.length + 1);
    if (verb === "set_policy") limiter.setPolicy(text);
    else if (verb === "with_policy") limiter = limiter.withPolicy(text);
    else if (verb === "carry")
      limiter = new Limiter(text, { ...BOUNDS, snapshot: limiter.snapshot(), carry: true });
    else if (verb === "policy") {
      limiter = undefined;
      limiter = new Limiter(text, BOUNDS);
    } else return call(limiter, step);
    return "ok";
  };
  const lines = script
    .split("\n")
    .slice(0, -1)
    .map((step) => {
      try {
        return answer(step);
      } catch (error) {
        return error instanceof RangeError || error instanceof TypeError ? "error" : `${error}`;
      }
    });
  return `${lines.join("\n")}\n`;
}
