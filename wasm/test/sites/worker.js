// The sites in workerd. A first request names the framework in its path.

import { env } from "cloudflare:workers";
import * as hono from "hono";
import * as cors from "hono/cors";
import * as exceptions from "hono/http-exception";
import { DurableLimiter } from "tickgate/cloudflare";
import { Host } from "./common.js";
import { onFetch, onHono } from "./web.js";

export { LimiterObject } from "tickgate/cloudflare";

const FRAMEWORKS = { fetch: onFetch, hono: onHono(hono, cors, exceptions) };
let host;

export default {
  async fetch(request, ...rest) {
    const path = new URL(request.url).pathname.slice(1);
    if (path === "") return host.app(request, ...rest);
    if (path === "control") return new Response(await host.obey(request.headers.get("x-order")));
    host = new Host(FRAMEWORKS[path], (policy, options) => new DurableLimiter(env.LIMITER, policy, options));
    return new Response();
  },
};
