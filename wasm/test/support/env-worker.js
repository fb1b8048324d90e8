// A Worker whose plans come from a binding. A denial lists the functions that were given `env`.

import { DurableObject } from "cloudflare:workers";
import { rateLimit } from "tickgate/fetch";

export class Plans extends DurableObject {
  policy() {
    return "1/day";
  }
}

const seen = new Set();
const see = (name, env, context) => void (env.PLANS && context.waitUntil && seen.add(name));

export default {
  fetch: rateLimit("9/second", () => new Response(), {
    exempt: (_request, _client, ...rest) => see("exempt", ...rest),
    key: (_request, _client, ...rest) => see("key", ...rest),
    cost: (_request, ...rest) => see("cost", ...rest) ?? 1,
    policy: (_request, env, context) =>
      see("policy", env, context) ?? env.PLANS.get(env.PLANS.idFromName("all")).policy(),
    onDecision: (_request, _record, ...rest) => see("onDecision", ...rest),
    settle: (_request, _status, ...rest) => see("settle", ...rest),
    onDenied: (_request, _decision, ...rest) => see("onDenied", ...rest) ?? Response.json([...seen]),
  }),
};
